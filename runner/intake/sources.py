"""Reads whatever `triage` is given: a report, a script, a notebook, a case folder or an issue's URL."""

import re
from collections.abc import Callable
from pathlib import Path

from msgspec.structs import asdict, replace

from runner.intake import candidates
from runner.intake.blocks import Block, plain_lines, split_blocks
from runner.intake.report import Report, read_blocks, read_script
from runner.matrix.cases import load_case
from runner.matrix.header import split_header
from runner.model.case import Header
from runner.model.errors import InputError
from runner.system.text import read_text

MAX_TEXT_BYTES = 2**20
MAX_NOTEBOOK_BYTES = 32 * 2**20
_HANG_SECONDS = 30


def is_url(source: str) -> bool:
    return source.lower().startswith(("http://", "https://"))


def read_report(source: str) -> candidates.Report:
    old = read_source(source)
    claim = candidates.Claim(
        kind=candidates.ClaimKind.QUOTED,
        words=str(old.header.symptom),
        source=old.symptom_source,
        symptom=old.header.symptom,
        correct=old.header.correct,
    )
    program = candidates.Program(
        script=old.script,
        header=replace(old.header, symptom=None, correct=None),
        claims=(claim,) if claim.symptom else (),
        notes=old.notes,
        unknown_modules=old.unknown_modules,
        files=old.files,
    )
    return candidates.Report(name=old.name, setup=candidates.Setup(release=old.version), programs=(program,))


def read_source(source: str) -> Report:
    try:
        report = _read_issue(source) if is_url(source) else _read_path(Path(source))
    except InputError as error:
        error.where = error.where or source
        raise
    return replace(report, name=re.sub(r"[^\w.-]+", "-", report.name)[:80].strip("._-") or "report")


def _read_issue(url: str) -> Report:
    from runner.intake.github import fetch_issue

    issue = fetch_issue(url)
    # A title often quotes the error, cut short, so the body speaks first.
    blocks = [*split_blocks(issue.body), Block(plain_lines(issue.title), foreign=True)]
    report = _with_own_header(read_blocks(issue.name, blocks))
    return replace(report, header=replace(report.header, title=" ".join(issue.title.split()), issue=issue.url))


def _read_path(path: Path) -> Report:
    if path.is_dir():
        return _read_case_folder(path)
    reader: Callable[[Path], Report] = {".py": _read_script, ".ipynb": _read_notebook}.get(
        path.suffix.lower(), _read_text
    )
    return reader(path)


def _read_text(path: Path) -> Report:
    text = read_text(path, MAX_TEXT_BYTES)
    report = _with_own_header(read_blocks(path.stem, split_blocks(text)))
    first = text.lstrip().partition("\n")[0].removeprefix("# ").strip()
    is_title = first[:1].isalnum() and first.count(" ") >= 3 and len(first) <= 200 and first not in report.script
    title = report.header.title or (first if is_title and not first.endswith(":") else "")
    return replace(report, header=replace(report.header, title=title))


def _read_notebook(path: Path) -> Report:
    from runner.intake.notebooks import notebook_blocks

    blocks = notebook_blocks(read_text(path, MAX_NOTEBOOK_BYTES))
    if sum(len(line) + 1 for block in blocks for line in block.lines) > MAX_TEXT_BYTES:
        raise InputError(f"holds more than {MAX_TEXT_BYTES // 2**20} MiB of code and text")
    return _with_own_header(read_blocks(path.stem, blocks, one_program=True))


def _read_script(path: Path) -> Report:
    own, code = split_header(read_text(path, MAX_TEXT_BYTES), str(path))
    name = path.resolve().parent.name if own and path.name == "repro.py" else path.stem
    return _under(own, read_script(name, code, must_run=not (own and own.symptom)))


def _read_case_folder(path: Path) -> Report:
    case = load_case(path)
    repro = case.scripts[0]
    files = {name: content for script in case.scripts for name, content in script.files if name != repro.file_name}
    script = split_header(repro.source.decode(), str(path))[1]
    return Report(
        name=case.name, script=script, header=case.header, symptom_source="the header", files=tuple(files.items())
    )


def _with_own_header(report: Report) -> Report:
    own, code = split_header(report.script, "its script")
    return _under(own, replace(report, script=code))


def _under(own: Header | None, report: Report) -> Report:
    """What a script's header states goes before what was inferred."""
    inferred = report.header
    if inferred.symptom and inferred.symptom.hangs and not (own and own.symptom):
        inferred = replace(inferred, timeout=_HANG_SECONDS)
    if own is None:
        return replace(report, header=inferred)
    return replace(
        report,
        header=replace(inferred, **{key: value for key, value in asdict(own).items() if value}),
        symptom_source="the header" if own.symptom else report.symptom_source,
        unknown_modules=() if own.dependencies else report.unknown_modules,
    )
