"""Makes a case of what was understood of a report: in memory to run it, and as a folder to keep it."""

from pathlib import Path

from runner.intake.candidates import Program
from runner.matrix.cases import script_from_text
from runner.matrix.header import header_text
from runner.model.case import Header, Script
from runner.system.files import remove_tree, write_atomically


def script_of(name: str, program: Program, header: Header) -> Script:
    """The header goes last, so that a line keeps its number whichever symptom is tried."""
    return script_from_text(name, f"{program.script}\n{header_text(header)}", program.files)


def case_text(program: Program, header: Header) -> str:
    return header_text(header) + program.script


def save_case(program: Program, header: Header, folder: Path, *, is_its_source: bool = False) -> None:
    """Files of an earlier case of the same name would become this one's data, so they are moved to `.replaced`."""
    files = {**dict(program.files), "repro.py": case_text(program, header).encode(errors="replace")}
    present = {path.relative_to(folder).as_posix() for path in folder.rglob("*") if not path.is_dir()}
    if present - files.keys() and not is_its_source:
        aside = folder.parent / ".replaced" / folder.name
        remove_tree(aside)
        aside.parent.mkdir(exist_ok=True)
        folder.rename(aside)
    for name, content in files.items():
        write_atomically(folder / name, content)
