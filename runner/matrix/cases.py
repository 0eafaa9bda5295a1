"""Finds and loads cases."""

import hashlib
import os
import re
import unicodedata
from collections.abc import Collection, Iterable
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from runner.domain.case import Case, Header, Role, Script
from runner.domain.errors import InputError
from runner.matrix.header import split_header
from runner.matrix.values import InputText
from runner.system.data import check_not_circular
from runner.system.files import digest
from runner.system.text import read_limited, read_text

MAX_SCRIPT_BYTES = 2**20
MAX_DATA_BYTES = 32 * 2**20
_NOT_DATA = ("repro.py", "workaround.py", "readme.md", "matrix.yaml")
_CODING = re.compile(r"\A((?:.*\n)?[ \t\f]*#.*?coding[:=][ \t]*)[-\w.]+")


class CasePath(NamedTuple):
    """Where a case is: a script or a folder, or the file of a test with the rest of its id."""

    path: Path
    test: str = ""

    @classmethod
    def of(cls, text: str) -> "CasePath":
        """A test's parameters may hold any text, so only what precedes them is read as a path."""
        file, colons, test = text.partition(".py::")
        return cls(Path(f"{file}.py"), test) if colons else cls(Path(text))


def case_paths(folder: Path, paths: Iterable[InputText]) -> dict[str, CasePath]:
    """The cases at or in `paths`, by name and in the order of their names."""
    found: dict[str, CasePath] = {}
    for word in paths:
        written = CasePath.of(word.text)
        path = _existing(folder, InputText(str(written.path), word.where))
        if written.test:
            found[word.text] = CasePath(path, written.test)
            continue
        members = [path] if is_case(path) else [child for child in _visible(path) if is_case(child)]
        if not members:
            hint = "A case is NAME.py, or a folder NAME/ with repro.py in it."
            raise InputError(f"there is no case in {path}", where=word.where, hint=hint)
        for member in members:
            other = found.setdefault(_name(member), CasePath(member)).path
            if not other.samefile(member):
                raise InputError(
                    f"{other} and {member} are both named '{_name(member)}'", where=word.where
                )
    return dict(sorted(found.items()))


def script_path(case: Path, role: Role) -> Path:
    return next((child for child in _visible(case) if child.name.lower() == f"{role}.py"), case)


def load_case(path: Path, leave_out: Collection[Path] = ()) -> Case:
    """`leave_out` is the large data, which is not read here even if it lies in the case's folder."""
    if not is_case(path):
        raise InputError(
            "is not a case",
            where=str(path),
            hint="A case is NAME.py, or a folder with repro.py in it.",
        )
    members = (
        {child.name.lower(): child for child in _visible(path)}
        if path.is_dir()
        else {"repro.py": path}
    )
    data = (
        _data_files(path, {Path(os.path.abspath(one)) for one in leave_out})
        if path.is_dir()
        else ()
    )
    repro = members["repro.py"]
    scripts = [
        script_from_text(_name(path), read_text(repro, MAX_SCRIPT_BYTES), data, where=str(repro))
    ]
    if workaround := members.get("workaround.py"):
        text = _as_utf8(read_text(workaround, MAX_SCRIPT_BYTES))
        own, code = split_header(text, str(workaround))
        scripts.append(
            _script(
                _name(path), Role.WORKAROUND, text, code, _inherited(scripts[0].header, own), data
            )
        )
    if executables := tuple(name for name, _ in data if (path / name).stat().st_mode & 0o100):
        scripts = [changed(one, executables=executables) for one in scripts]
    if repro.resolve().parent.parent.name == "triaged":
        scripts = [replace(one, header=replace(one.header, untrusted=True)) for one in scripts]
    return Case(_name(path), tuple(scripts), _readme(members.get("readme.md")))


def _readme(path: Path | None) -> str:
    """It only adds to the reports, so one that cannot be read must not stop a run."""
    try:
        return read_text(path, MAX_SCRIPT_BYTES) if path else ""
    except InputError:
        return ""


def script_from_text(
    case: str, text: str, data: Iterable[tuple[str, bytes]] = (), where: str = ""
) -> Script:
    """The repro of a case that is held in memory: its text, header included, and its data files by name."""
    text, where = _as_utf8(text), where or f"{case}.py"
    header, code = split_header(text, where)
    script = _script(case, Role.REPRO, text, code, header or Header(), tuple(data))
    _check_traced(script.header, text, where)
    return script


def changed(script: Script, *, text: str | None = None, **fields: Any) -> Script:
    """The script with another text, or with other `files`, `file_name`, `header`, `data` and so on, and new hashes.

    Whatever is not named stays, so an edited script still runs in its project, with its data and its arguments.
    """
    script = replace(script, **fields)
    if text is not None:
        files = {**dict(script.files), script.file_name: _as_utf8(text).encode()}
        script = replace(script, files=tuple(files.items()))
    return _hashed(
        script, split_header(script.source.decode(errors="replace"), script.file_name)[1]
    )


def _hashed(script: Script, without_header: str) -> Script:
    header = script.header
    code, lines_not_run = _code_of(script.source.decode(errors="replace"), without_header)
    others = [
        (name, hashlib.sha256(content).hexdigest())
        for name, content in script.files
        if name != script.file_name
    ]
    # What is not set is left out of the hashes, so that results stored before there was such a field stay current.
    place = (
        [script.file_name, script.import_path, script.executables]
        if script.file_name != f"{script.role}.py" or script.import_path or script.executables
        else []
    )
    data = [(one.name, one.digest) for one in script.data]
    what_runs = digest(
        script.role, code, others, header.trace, header.args, header.env, *place, *data
    )
    judged_by = (header.dependencies, header.requires_python, header.symptom, header.correct)
    tolerance = [header.tolerance] if header.tolerance else []
    case_hash = digest(what_runs, judged_by, header.timeout, header.repeat, *tolerance)
    return replace(script, content_hash=what_runs, case_hash=case_hash, lines_not_run=lines_not_run)


def _code_of(text: str, without_header: str) -> tuple[str, tuple[int, ...]]:
    """The text without its header and the blank lines around the code, and the numbers of those before its end."""
    lines, kept = text.split("\n"), without_header.split("\n")
    start = next((index for index, line in enumerate(kept) if line != lines[index]), len(kept))
    header = range(start + 1, start + 1 + len(lines) - len(kept))
    # Python ignores no other space, so a leading one or a trailing no-break space makes another script.
    blank = len(list(takewhile(lambda line: not line.strip(" \t"), kept)))
    numbers = [number for number in range(1, len(lines) + 1) if number not in header]
    return "\n".join(kept[blank:]).rstrip(" \t\n"), tuple(sorted([*header, *numbers[:blank]]))


def _script(
    case: str, role: Role, text: str, code: str, header: Header, data: tuple[tuple[str, bytes], ...]
) -> Script:
    return _hashed(
        Script(case, role, f"{role}.py", ((f"{role}.py", text.encode()), *data), header, "", ""),
        code,
    )


def _inherited(case: Header, own: Header | None) -> Header:
    """A workaround may say how it is run, but it is judged by its case's symptom."""
    own = own or Header()
    return Header(
        dependencies=own.dependencies or case.dependencies,
        requires_python=own.requires_python or case.requires_python,
        symptom=case.symptom,
        untrusted=own.untrusted or case.untrusted,
        correct=own.correct or case.correct,
        trace=own.trace or case.trace,
        args=own.args or case.args,
        env=own.env or case.env,
        timeout=own.timeout or case.timeout,
        repeat=own.repeat or case.repeat,
        tolerance=own.tolerance or case.tolerance,
    )


def _as_utf8(text: str) -> str:
    """It is run as UTF-8, however it was saved."""
    return _CODING.sub(r"\1utf-8", text.encode(errors="replace").decode())


def _check_traced(header: Header, text: str, file: str) -> None:
    for name in header.trace:
        if not re.search(rf"^[ \t]*def\s+{re.escape(name)}\s*\(", text, re.MULTILINE):
            line = next(
                (
                    n
                    for n, line in enumerate(text.split("\n"), 1)
                    if re.match(r"(?i)\s*#\s*trace\b", line)
                ),
                1,
            )
            raise InputError(
                f"`trace` names '{name}', which the script does not define", where=f"{file}:{line}"
            )


def _data_files(folder: Path, leave_out: set[Path]) -> tuple[tuple[str, bytes], ...]:
    files = []
    size = 0
    for parent, folders, names in os.walk(folder, followlinks=True):
        check_not_circular(Path(parent), folder)
        left_out = {one.name for one in leave_out if one.parent == Path(os.path.abspath(parent))}
        folders[:] = sorted(
            name for name in {*folders} - left_out if _may_hold_data(Path(parent, name))
        )
        for path in (Path(parent, name) for name in sorted({*names} - left_out) if name[0] != "."):
            relative = path.relative_to(folder).as_posix()
            if not path.exists():
                raise InputError(
                    f"is a link to {path.readlink()}, which does not exist", where=str(path)
                )
            if relative.lower() not in _NOT_DATA and path.is_file():
                size += path.stat().st_size
                if size > MAX_DATA_BYTES:
                    message = f"holds more than {MAX_DATA_BYTES // 2**20} MiB of data"
                    raise InputError(
                        message,
                        where=str(folder),
                        hint=f"Pass large files with --data, such as {path}.",
                    )
                files.append((relative, read_limited(path, MAX_DATA_BYTES)))
    return tuple(files)


def _may_hold_data(folder: Path) -> bool:
    """Results written into a case's own folder are not its input."""
    return (
        folder.name[0] != "."
        and folder.name != "__pycache__"
        and not any(folder.glob("data/*/case.json"))
    )


def _existing(folder: Path, word: InputText) -> Path:
    text = os.path.expanduser(word.text)
    forms = (
        text,
        text.replace("\\", "/"),
        unicodedata.normalize("NFC", text),
        unicodedata.normalize("NFD", text),
    )
    found = next((folder / form for form in forms if os.path.exists(folder / form)), None)
    if found is None:
        hint = "Paths under `cases` are relative to the matrix file."
        raise InputError(f"{folder / text} does not exist", where=word.where, hint=hint)
    return found


def _visible(folder: Path) -> list[Path]:
    return (
        sorted(child for child in folder.iterdir() if child.name[0] not in "._")
        if folder.is_dir()
        else []
    )


def is_case(path: Path) -> bool:
    if path.is_dir():
        return any(child.name.lower() == "repro.py" and child.is_file() for child in _visible(path))
    return path.suffix.lower() == ".py" and path.is_file()


def _name(path: Path) -> str:
    name = Path(os.path.abspath(path)).name if path.is_dir() else path.stem
    return unicodedata.normalize("NFC", name.encode(errors="replace").decode())
