"""Reads whatever `triage` is given: a report, a script, a notebook, a case folder or an issue's URL."""

import contextlib
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import asdict, replace

from runner.domain.case import Header
from runner.domain.errors import InputError
from runner.intake.blocks import Block, notebook_blocks, plain_lines, split_blocks
from runner.intake.candidates import Program, Report
from runner.intake.completing import stand_ins
from runner.intake.report import NoCodeError, read_blocks, read_script
from runner.matrix.cases import load_case
from runner.matrix.header import split_header
from runner.system.syntax import read_python
from runner.system.text import read_text

if TYPE_CHECKING:
    from runner.intake.github import GitHub, Issue

MAX_TEXT_BYTES = 2**20
MAX_NOTEBOOK_BYTES = 32 * 2**20
_MOST_GISTS = 3


def is_url(source: str) -> bool:
    return source.lower().startswith(("http://", "https://"))


def read_report(source: str, notify: Callable[[str], None] = lambda _: None) -> Report:
    with _naming(source):
        if is_url(source):
            from runner.intake.github import GitHub  # requests is slow to import.

            github = GitHub(notify)
            return read_issue(github, github.issue(source))
        path = Path(source)
        readers = {".py": _read_script, ".ipynb": _read_notebook}
        return _finished(
            _read_case_folder(path)
            if path.is_dir()
            else readers.get(path.suffix.lower(), _read_text)(path)
        )


def read_issue(github: "GitHub", issue: "Issue") -> Report:
    """Where the opening post has no code, it is taken from a gist that it links, a comment, or a gist in a comment."""
    with _naming(issue.url):
        post = _within_the_limit(split_blocks(issue.body))
        try:
            report = read_blocks(issue.name, post, title=issue.title)
        except NoCodeError as error:
            report = _with_code_from_elsewhere(github, issue, post, error)
    setup, *others = (
        replace(one, written=issue.written or one.written)
        for one in (report.setup, *report.other_setups)
    )
    return _finished(
        replace(report, setup=setup, other_setups=tuple(others)),
        Header(title=issue.title, issue=issue.url),
    )


def _with_code_from_elsewhere(
    github: "GitHub", issue: "Issue", post: list[Block], no_code: NoCodeError
) -> Report:
    """Raises the error of a gist or a comment that could not be had, since the code may be there."""
    prose = [replace(block, foreign=True) if block.fenced else block for block in post]
    failures: list[InputError] = []
    left = MAX_TEXT_BYTES
    for place, blocks in _texts_elsewhere(github, issue, failures):
        with contextlib.suppress(InputError):
            report = read_blocks(
                issue.name,
                [*prose, *blocks],
                title=issue.title,
                one_program=place == "a linked notebook",
            )
            programs = (
                replace(one, notes=(f"took it from {place}", *one.notes)) for one in report.programs
            )
            return replace(report, programs=tuple(programs))
        left -= len(issue.body) + _size(blocks)
        if left < 0:
            break
    raise failures[0] if failures else no_code


def _texts_elsewhere(
    github: "GitHub", issue: "Issue", failures: list[InputError]
) -> Iterator[tuple[str, list[Block]]]:
    from runner.intake.github import linked_gists

    def in_gists(text: str) -> Iterator[tuple[str, list[Block]]]:
        for gist in linked_gists(text)[:_MOST_GISTS]:
            try:
                for name, content in github.gist(gist, (".py", ".ipynb")):
                    if name.endswith(".ipynb"):
                        yield "a linked notebook", _within_the_limit(notebook_blocks(content))
                    else:
                        yield (
                            "a linked gist",
                            _within_the_limit([Block(plain_lines(content), fenced=True)]),
                        )
            except InputError as error:
                failures.append(
                    type(error)(f"its gist {gist} cannot be read: {error.message}", hint=error.hint)
                )

    yield from in_gists(issue.body)
    try:
        for comment in github.comments(issue):
            yield "a comment", _within_the_limit(split_blocks(comment))
            yield from in_gists(comment)
    except InputError as error:
        failures.append(
            type(error)(
                f"holds no Python code, and its comments cannot be read: {error.message}",
                hint=error.hint,
            )
        )


def _read_text(path: Path) -> Report:
    text = read_text(path, MAX_TEXT_BYTES)
    first = text.lstrip().partition("\n")[0].strip()
    is_heading, first = first.startswith("# "), first.removeprefix("# ").strip()
    is_a_sentence = first.count(" ") >= 2 and len(first) <= 250 and not first.endswith(":")
    title = first if is_a_sentence and (is_heading or first[:1].isalnum()) else ""
    report = read_blocks(path.stem, split_blocks(text), title=title)
    if title in report.programs[0].script:
        return report
    return replace(
        report, programs=tuple(_under(Header(title=title), one) for one in report.programs)
    )


def _read_notebook(path: Path) -> Report:
    return read_blocks(
        path.stem,
        _within_the_limit(notebook_blocks(read_text(path, MAX_NOTEBOOK_BYTES))),
        one_program=True,
    )


def _read_script(path: Path) -> Report:
    text = read_python(path, MAX_TEXT_BYTES)
    own, code = split_header(text, str(path))
    name = path.resolve().parent.name if own and path.name == "repro.py" else path.stem
    report = read_script(name, code, is_a_case=bool(own and own.symptom))
    above = text.count("\n") - code.count("\n")
    return replace(
        report,
        programs=tuple(replace(_under(own, one), lines_above=above) for one in report.programs),
    )


def _read_case_folder(path: Path) -> Report:
    case = load_case(path)
    repro = case.scripts[0]
    files = {
        name: content
        for script in case.scripts
        for name, content in script.files
        if name != repro.file_name
    }
    text = repro.source.decode()
    script = split_header(text, str(path))[1]
    program = Program(
        script=script,
        header=case.header,
        files=tuple(files.items()),
        stand_ins=stand_ins(script, list(files)),
        lines_above=text.count("\n") - script.count("\n"),
    )
    return Report(name=case.name, title=case.header.title, programs=(program,))


def _finished(report: Report, known: Header | None = None) -> Report:
    """A script that was pasted with its header keeps it. If that states a symptom, no other program is tried."""
    programs = []
    for program in report.programs:
        own, code = split_header(program.script, "its script")
        programs.append(_under(own, _under(known, replace(program, script=code))))
    name = re.sub(r"[^\w.-]+", "-", report.name)[:80].strip("._-") or "report"
    return replace(
        report, name=name, programs=tuple(programs[:1] if programs[0].header.symptom else programs)
    )


def _under(own: Header | None, program: Program) -> Program:
    """What a script's header states overrides what was inferred."""
    if own is None:
        return program
    header = replace(program.header, **{key: value for key, value in asdict(own).items() if value})
    return replace(
        program, header=header, unknown_modules=() if own.dependencies else program.unknown_modules
    )


def _within_the_limit(blocks: list[Block]) -> list[Block]:
    if _size(blocks) > MAX_TEXT_BYTES + len(blocks):
        raise InputError(f"holds more than {MAX_TEXT_BYTES // 2**20} MiB of code and text")
    return blocks


def _size(blocks: list[Block]) -> int:
    return sum(len(line) + 1 for block in blocks for line in block.lines)


@contextlib.contextmanager
def _naming(source: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        error.where = error.where or source
        raise
