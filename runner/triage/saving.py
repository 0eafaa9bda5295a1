"""Makes a case of what was understood of a report, and writes it with its comment and its results."""

from itertools import chain, count

from msgspec.structs import replace

from runner.domain.case import Header, Script
from runner.domain.result import CaseInfo
from runner.intake.candidates import Program
from runner.lab.lab import Lab
from runner.matrix.cases import script_from_text
from runner.matrix.header import header_text
from runner.store.folder import ResultFolder
from runner.store.writing import Writer
from runner.triage.outcome import Outcome

CASES = "triaged"


def case_text(program: Program, header: Header) -> str:
    """The header goes last, so that each line keeps the number that it has in the user's file, whatever the symptom."""
    code = "\n" * program.lines_above + program.script.rstrip("\n")
    return f"{code}\n\n{header_text(replace(header, untrusted=True))}"


def script_of(name: str, program: Program, header: Header) -> Script:
    return script_from_text(name, case_text(program, header), program.files)


def save_case_and_comment(writer: Writer, name: str, outcome: Outcome, markdown: str) -> str:
    """Returns the name that they got. A case that is its own source, or that the user has edited, keeps its place."""
    names = chain([name], (f"{name}-{number}" for number in count(2)))
    free = next(one for one in names if _is_free(writer, one))
    files = {
        **dict(outcome.program.files),
        "repro.py": case_text(outcome.program, outcome.header).encode(errors="replace"),
    }
    writer.remove(f"{CASES}/{free}")
    for file, content in files.items():
        writer.write(f"{CASES}/{free}/{file}", content)
    writer.write(f"{CASES}/{free}.md", markdown)
    return free


def save_results(lab: Lab, folder: ResultFolder, outcome: Outcome) -> CaseInfo:
    """Stores the very case and results that the answer was concluded from, so that `report` gives it too."""
    (info,) = folder.open_for_writing([outcome.case], outcome.latest)
    lab.save(folder, outcome.concluded_from)
    return info


def _is_free(writer: Writer, name: str) -> bool:
    present = (path for path in (writer.root / CASES / name).rglob("*") if not path.is_dir())
    names = [f"{CASES}/{name}.md", *(path.relative_to(writer.root).as_posix() for path in present)]
    return all(map(writer.can_write, names))
