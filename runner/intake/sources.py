"""Reads whatever `triage` is given: a report, a script, a notebook, a case folder or an issue's URL."""

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import asdict, replace

from runner.intake.blocks import Block, split_blocks
from runner.intake.candidates import Claim, ClaimKind, Program, Report
from runner.intake.report import NoCodeError, read_blocks, read_script
from runner.matrix.cases import load_case
from runner.matrix.header import split_header
from runner.model.case import Header
from runner.model.errors import InputError
from runner.system.text import read_text

if TYPE_CHECKING:
    from runner.intake.github import Issue

MAX_TEXT_BYTES = 2**20
MAX_NOTEBOOK_BYTES = 32 * 2**20
_MOST_GISTS = 3


def is_url(source: str) -> bool:
    return source.lower().startswith(("http://", "https://"))


def read_report(source: str) -> Report:
    with _naming(source):
        if is_url(source):
            from runner.intake.github import fetch_issue

            return read_issue(fetch_issue(source))
        path = Path(source)
        readers = {".py": _read_script, ".ipynb": _read_notebook}
        return _with_safe_name(
            _read_case_folder(path) if path.is_dir() else readers.get(path.suffix.lower(), _read_text)(path)
        )


def read_issue(issue: "Issue") -> Report:
    """Where the opening post has no code, that of a gist that it links, of a comment, or of a gist in a comment."""
    title, post = " ".join(issue.title.split()), split_blocks(issue.body)
    with _naming(issue.url):
        try:
            report = read_blocks(issue.name, post, title=title)
        except NoCodeError:
            found = (_with_code_from(place, blocks, issue, post) for place, blocks in _code_elsewhere(issue))
            if (elsewhere := next(filter(None, found), None)) is None:
                raise
            report = elsewhere
        return _with_safe_name(_with_own_headers(report, Header(title=title, issue=issue.url)))


def _code_elsewhere(issue: "Issue") -> Iterator[tuple[str, list[Block]]]:
    from runner.intake import github

    def in_gists(text: str) -> Iterator[tuple[str, list[Block]]]:
        for gist in github.linked_gists(text)[:_MOST_GISTS]:
            with contextlib.suppress(InputError):
                for name, content in github.fetch_gist(gist).items():
                    if name.endswith((".py", ".ipynb")) and len(content) <= MAX_TEXT_BYTES:
                        yield (
                            "a linked gist",
                            _notebook_blocks(content)
                            if name.endswith(".ipynb")
                            else [Block(tuple(content.split("\n")), fenced=True)],
                        )

    yield from in_gists(issue.body)
    with contextlib.suppress(InputError):
        for comment in github.fetch_comments(issue):
            yield "a comment", split_blocks(comment)
            yield from in_gists(comment)


def _with_code_from(place: str, blocks: list[Block], issue: "Issue", post: list[Block]) -> Report | None:
    try:
        prose = [replace(block, foreign=True) if block.fenced else block for block in post]
        report = read_blocks(issue.name, [*prose, *blocks], title=" ".join(issue.title.split()))
    except InputError:
        return None
    return replace(
        report, programs=tuple(replace(one, notes=(f"took it from {place}", *one.notes)) for one in report.programs)
    )


def _read_text(path: Path) -> Report:
    text = read_text(path, MAX_TEXT_BYTES)
    first = text.lstrip().partition("\n")[0].strip()
    is_heading, first = first.startswith("# "), first.removeprefix("# ").strip()
    is_title = (
        (is_heading or first[:1].isalnum()) and first.count(" ") >= 2 and len(first) <= 250 and not first.endswith(":")
    )
    report = read_blocks(path.stem, split_blocks(text), title=first * is_title)
    return _with_own_headers(report, Header(title=first * (is_title and first not in report.programs[0].script)))


def _read_notebook(path: Path) -> Report:
    blocks = _notebook_blocks(read_text(path, MAX_NOTEBOOK_BYTES))
    if sum(len(line) + 1 for block in blocks for line in block.lines) > MAX_TEXT_BYTES:
        raise InputError(f"holds more than {MAX_TEXT_BYTES // 2**20} MiB of code and text")
    return _with_own_headers(read_blocks(path.stem, blocks, one_program=True), Header())


def _notebook_blocks(text: str) -> list[Block]:
    from runner.intake.notebooks import notebook_blocks  # nbformat is slow to import.

    return notebook_blocks(text)


def _read_script(path: Path) -> Report:
    own, code = split_header(read_text(path, MAX_TEXT_BYTES), str(path))
    name = path.resolve().parent.name if own and path.name == "repro.py" else path.stem
    report = read_script(name, code, must_run=not (own and own.symptom))
    return _as_stated(replace(report, programs=tuple(_under(own, program) for program in report.programs)))


def _read_case_folder(path: Path) -> Report:
    case = load_case(path)
    repro = case.scripts[0]
    files = {name: content for script in case.scripts for name, content in script.files if name != repro.file_name}
    script = split_header(repro.source.decode(), str(path))[1]
    program = Program(script=script, header=Header(), files=tuple(files.items()))
    return Report(name=case.name, programs=(_under(case.header, program),))


def _with_own_headers(report: Report, known: Header) -> Report:
    programs = []
    for program in report.programs:
        own, code = split_header(program.script, "its script")
        programs.append(_under(own, _under(known, replace(program, script=code))))
    return _as_stated(replace(report, programs=tuple(programs)))


def _under(own: Header | None, program: Program) -> Program:
    """What a script's header states overrides what was inferred."""
    if own is None:
        return program
    header = replace(program.header, **{key: value for key, value in asdict(own).items() if value and key != "symptom"})
    program = replace(program, header=header, unknown_modules=() if own.dependencies else program.unknown_modules)
    if own.symptom is None:
        return program
    stated = Claim(
        kind=ClaimKind.STATED, words=str(own.symptom), source="the header", symptom=own.symptom, correct=own.correct
    )
    return replace(program, header=replace(header, timeout=own.timeout), claims=(stated,))


def _as_stated(report: Report) -> Report:
    first = report.programs[0]
    return replace(report, programs=(first,)) if first.claims and first.claims[0].kind is ClaimKind.STATED else report


def _with_safe_name(report: Report) -> Report:
    return replace(report, name=re.sub(r"[^\w.-]+", "-", report.name)[:80].strip("._-") or "report")


@contextlib.contextmanager
def _naming(source: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        error.where = error.where or source
        raise
