"""Reads the user's own packages: a `pip freeze` or a requirements file as people have them, and `--with`."""

import os
import re
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from urllib.parse import unquote

from msgspec.structs import replace
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import InvalidWheelFilename, canonicalize_name, parse_wheel_filename

from runner.domain.environment import LocalPackage, usual_name
from runner.domain.errors import InputError
from runner.domain.own_packages import OwnPackages
from runner.environments.sources import ARCHIVES, checkout_digest, file_digest, is_a_wheels_name
from runner.matrix.values import InputText
from runner.system.checkout import read_checkout
from runner.system.files import digest
from runner.system.secrets import redact
from runner.system.text import read_text

MAX_BYTES = 4 * 2**20
MAX_LINES = 2000
_INCLUDE = re.compile(r"(-r|-c|--requirement|--constraint)[= ]*(.+)")
_PER_LINE_OPTION = re.compile(r"\s+--(?:hash|config-settings|global-option|install-option)[= ].*")
_CONDA_LINE = re.compile(r"([\w.-]+)=([\w.+!]+)(?:=\S+)?")
_PIP_LIST_LINE = re.compile(r"([\w.-]+) +(\d[\w.+!]*)")
_PATH_LINE = re.compile(
    r"(?P<editable>(?:-e|--editable)[= ]*)?(?:[\w.-]{1,200} ?@ ?)?(?P<scheme>file:(?://)?)?"
    r"[\"']?(?P<path>[^#\[\"']{1,4000})[\"']?(?:\[[\w, -]*\])?(?:#.*)?"
)
_FROM_A_REPOSITORY = re.compile(
    r"^(?:-e |--editable )?(?:([\w.-]+) ?@ ?git\+|git\+\S*[#&]egg=([\w.-]+))"
)
_OTHER_PLATFORMS = re.compile(
    r"tensorflow-(intel|metal|directml.*)|pywin32.*|pywinpty|appnope|pkg-resources"
)


def read_requirements(path: Path) -> tuple[OwnPackages, list[str]]:
    """With a sentence for each line that was passed over."""
    requirements: list[Requirement] = []
    constraints: dict[str, Requirement] = {}
    local: dict[str, LocalPackage] = {}
    unfetched: set[str] = set()
    passed_over = []
    for count, (line, where, is_constraint) in enumerate(_lines(path, ())):
        if count == MAX_LINES:
            raise InputError(f"has more than {MAX_LINES:,} requirements", where=str(path))
        found = _package_at(line, path.parent, where) or _requirement(line, where)
        if isinstance(found, LocalPackage):
            local[found.path] = found
        elif isinstance(found, str):
            passed_over.append(f"{where}: passed over '{redact(line)[:80]}': {found}.")
            unfetched.update(
                canonicalize_name(name)
                for names in _FROM_A_REPOSITORY.findall(line)
                for name in names
                if name
            )
        elif is_constraint:
            constraints[found.name] = found
        else:
            requirements.append(found)
    if not requirements and not local:
        raise InputError(
            "names no package",
            where=str(path),
            hint="Write it with `pip freeze > requirements.txt`.",
        )
    for requirement in requirements:
        requirement.specifier &= (
            constraints[requirement.name].specifier if requirement.name in constraints else ""
        )
    ours = [one for one in requirements if usual_name(one.name) == "tensorflow"]
    tensorflow = max(ours, key=lambda one: "==" in str(one.specifier), default=None)
    lines = tuple(sorted({str(one) for one in requirements if one not in ours}))
    named = f"{tensorflow.name}{tensorflow.specifier}" if tensorflow else ""
    own = OwnPackages(
        label=f"{path.name} {digest(lines, named)[:8]}", requirements=lines, tensorflow=named
    )
    return replace(
        own, local=tuple(local[at] for at in sorted(local)), unfetched=tuple(sorted(unfetched))
    ), passed_over


def with_packages(
    own: OwnPackages | None, words: Sequence[InputText], folder: Path = Path()
) -> OwnPackages | None:
    """Adds what `--with` names: requirements, wheels and checkouts. Paths are relative to `folder`."""
    if not words:
        return own
    own = own or OwnPackages()
    found = [_package(word, folder) for word in words]
    added = {*own.added, *(one for one in found if isinstance(one, str))}
    local = {one.path: one for one in (*own.local, *found) if isinstance(one, LocalPackage)}
    return replace(
        own, added=tuple(sorted(added)), local=tuple(local[path] for path in sorted(local))
    )


def _package(word: InputText, folder: Path) -> str | LocalPackage:
    """As for pip, a bare name is the index's package, even beside a folder of that name."""
    text = word.text.strip()
    if _is_a_path(text):
        if "://" in text:
            hint = "Clone or download it, and name the folder or the wheel."
            raise InputError(f"'{redact(text)[:80]}' is an address", where=word.where, hint=hint)
        return _local_package(text, folder, word.where)
    try:
        requirement = Requirement(text)
    except InvalidRequirement as error:
        hint = "Write, for example, tqdm, 'keras>=3.7' or ../keras."
        raise InputError(
            f"'{redact(text)[:80]}' is not a requirement", where=word.where, hint=hint
        ) from error
    requirement.name = canonicalize_name(requirement.name)
    if requirement.url:
        raise InputError(f"'{redact(text)[:80]}' is an address", where=word.where)
    _check_replaceable(requirement.name, word.where)
    return str(requirement)


def _is_a_path(text: str) -> bool:
    return text.startswith((".", "~")) or text.endswith(ARCHIVES) or "/" in text


def _is_a_checkout(folder: Path) -> bool:
    return any((folder / name).is_file() for name in ("pyproject.toml", "setup.py"))


def _local_package(text: str, folder: Path, where: str) -> LocalPackage:
    path = (folder / os.path.expanduser(text)).resolve()
    shown = _shown(path)
    if path.is_dir():
        if not _is_a_checkout(path):
            hint = "Name the folder that holds the package's pyproject.toml or setup.py."
            raise InputError(f"{text} is not the checkout of a package", where=where, hint=hint)
        return LocalPackage(str(path), shown, checkout_digest(read_checkout(path)))
    if not path.is_file():
        raise InputError(f"there is no wheel or folder at {text}", where=where)
    if not is_a_wheels_name(path.name) or not zipfile.is_zipfile(path):
        hint = "Name a wheel, as its build named it, or the folder of a checkout or of an unpacked source package."
        raise InputError(f"{text} is not a wheel", where=where, hint=hint)
    _check_replaceable(parse_wheel_filename(path.name)[0], where)
    return LocalPackage(str(path), shown, file_digest(path))


def _shown(path: Path) -> str:
    """The way from the working folder, so that a rerun command can name it and no result holds a home folder."""
    relative, home = os.path.relpath(path), Path(os.path.expanduser("~"))
    if path.is_relative_to(home) and not Path.cwd().is_relative_to(home):
        return f"~/{path.relative_to(home)}"
    return relative if relative == "." or relative.split("/")[0] == ".." else f"./{relative}"


def _check_replaceable(package: str, where: str) -> None:
    if usual_name(package) == "tensorflow":
        hint = "Choose a release with --tf, or name a wheel under `builds` in matrix.yaml."
        raise InputError("cannot choose TensorFlow", where=where, hint=hint)
    if package == "python":
        raise InputError(
            "cannot choose Python", where=where, hint="Write, for example, --pin python==3.11."
        )


def _lines(
    path: Path, including: tuple[Path, ...], is_constraint: bool = False
) -> Iterator[tuple[str, str, bool]]:
    if path.resolve() in including:
        raise InputError("includes itself", where=str(path))
    unfinished, first = "", 0
    for number, raw in enumerate(
        [*read_text(path, MAX_BYTES).replace("\xa0", " ").split("\n"), ""], 1
    ):
        text, first = (
            unfinished + re.sub(r"(^|\s)#.*", "", raw).rstrip(),
            first if unfinished else number,
        )
        unfinished = text[:-1] if text.endswith("\\") else ""
        if unfinished or not (line := text.strip()):
            continue
        included = _INCLUDE.fullmatch(line)
        if included and "://" not in included[2]:
            other = path.parent / included[2].strip("\"' ").replace("\\", "/")
            if not other.is_file():
                raise InputError(f"includes {other}, which does not exist", where=f"{path}:{first}")
            yield from _lines(
                other, (*including, path.resolve()), is_constraint or "c" in included[1][:3]
            )
        elif not re.fullmatch(r"Package +Version.*|-+ +-[- ]+", line):
            yield line, f"{path}:{first}", is_constraint


def _package_at(line: str, folder: Path, where: str) -> LocalPackage | str | None:
    """The wheel or the checkout that a line names, if it is on this machine, or why it is passed over."""
    found = _PATH_LINE.fullmatch(_PER_LINE_OPTION.sub("", line))
    if found is None or "://" in found["path"]:
        return None
    text = unquote(found["path"]) if found["scheme"] else found["path"]
    # pip reads a path from the working folder, and people write it from the file's.
    places = ((start / os.path.expanduser(text)).resolve() for start in (Path.cwd(), folder))
    path = next((place for place in places if os.path.exists(place)), None)
    if path is None or not (found["editable"] or found["scheme"] or _is_a_path(text)):
        return None
    if path == Path.cwd() or folder.resolve().is_relative_to(path):
        return "it is the project itself, which --project brings"
    if path.is_dir() and not _is_a_checkout(path):
        return "the folder holds no pyproject.toml or setup.py"
    if (
        path.name.endswith(".whl")
        and usual_name(canonicalize_name(path.name.partition("-")[0])) == "tensorflow"
    ):
        return None
    return _local_package(str(path), folder, where)


def _requirement(line: str, where: str) -> Requirement | str:
    """Or why the line is passed over."""
    if line.startswith(("-e", "--editable", ".", "~", "/", "git+", "http:", "https:", "file:")):
        return "it is neither on the index nor on this machine"
    if line.startswith("-"):
        return "pip's options are not used"
    line = _PER_LINE_OPTION.sub("", line)
    listed = _CONDA_LINE.fullmatch(line) or _PIP_LIST_LINE.fullmatch(line)
    try:
        requirement = Requirement(f"{listed[1]}=={listed[2]}" if listed else line)
    except InvalidRequirement as error:
        hint = "Write, for example, keras==3.6.0."
        raise InputError(
            f"'{redact(line)[:80]}' is not a requirement", where=where, hint=hint
        ) from error
    requirement.name = canonicalize_name(requirement.name)
    if _OTHER_PLATFORMS.fullmatch(requirement.name) or requirement.name == "python":
        return "it belongs to the machine, not to the environment"
    if requirement.url is None:
        return requirement
    try:
        return Requirement(
            f"{requirement.name}=={parse_wheel_filename(requirement.url.partition('#')[0].rpartition('/')[2])[1]}"
        )
    except InvalidWheelFilename:
        return "it names a folder and no version (`pip list --format=freeze` writes versions)"
