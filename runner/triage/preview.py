"""Shows the user what was understood of a report, before any of its code is run."""

import shlex

from msgspec.structs import replace

from runner.catalog.packages import display_name
from runner.domain.secret_arguments import shell_words
from runner.domain.secret_names import digest_if_secret
from runner.intake.candidates import Report, Setup
from runner.matrix.header import header_text
from runner.reports.commands import case_words
from runner.reports.phrases import listing, quoted
from runner.system.secret_text import quotable_code
from runner.triage.outcome import Outcome
from runner.triage.sighting import what_to_look_for

_SCRIPT_LINES_SHOWN = 40
_LONGEST_LINE = 200
_LONGEST_QUOTATION = 80
_MODULES_NAMED = 10


def understanding(report: Report) -> str:
    """Returns a labelled line for each thing that was read: versions, symptom, needs and so on."""
    program = report.programs[0]
    header = program.header
    rows = [
        ("Reported on", _versions(report.setup)),
        ("Symptom", _symptom(report)),
        ("Correct", str(header.correct or "")),
    ]
    for need in report.needs:
        label = "Needs" if need.is_certain else "May need"
        rows.append((label, f"{need.resource} ({need.words[:_LONGEST_QUOTATION]!r})"))
    variables = [f"{name}={digest_if_secret(name, value)}" for name, value in header.env]
    rows += [
        ("Packages", ", ".join(header.dependencies)),
        ("Arguments", shell_words(header.args)),
        ("Variables", shlex.join(variables)),
    ]
    rows += [("Note", note) for note in program.notes]
    if program.unknown_modules:
        modules = ", ".join(program.unknown_modules[:_MODULES_NAMED])
        rows.append(("Note", f"no package is known for {modules}: name it with --with"))
    return "\n".join(f"{label + ':':<13}{value}" for label, value in rows if value) + "\n"


def excerpt(report: Report) -> str:
    """Returns the likeliest script, indented. The middle of a long one is left out."""
    lines = quotable_code(report.programs[0].script).strip("\n").split("\n")
    if len(lines) > _SCRIPT_LINES_SHOWN:
        half = _SCRIPT_LINES_SHOWN // 2
        gap = f"... {len(lines) - 2 * half} more lines: --dry-run prints them all ..."
        lines = [*lines[:half], gap, *lines[-half:]]
    return "".join(f"    {line[:_LONGEST_LINE]}".rstrip() + "\n" for line in lines)


def whole_case(report: Report) -> str:
    """Returns the likeliest script as a case, with the symptom that the report's words suggest."""
    program = report.programs[0]
    header = replace(what_to_look_for(report, program).header, untrusted=True)
    return header_text(header) + program.script


def _versions(setup: Setup) -> str:
    versions = [setup.release or "no version found"]
    if setup.python:
        versions.append(f"{display_name('python')} {setup.python}")
    versions += [f"{display_name(name)} {version}" for name, version in setup.packages]
    return ", ".join(versions)


def _symptom(report: Report) -> str:
    criteria = what_to_look_for(report, report.programs[0]).criteria
    if not criteria.symptom:
        return "to be chosen from what the runs do"
    if criteria.origin:
        return f"{criteria.symptom} (from {criteria.origin})"
    return str(criteria.symptom)


def candidates(outcome: Outcome, rerun: str) -> str:
    """Numbers what the script was seen to do, and says how to pick the bug among that.

    It is for whoever runs the triage, and so is no part of the comment.
    """
    if not outcome.candidates:
        return ""
    lines = ["The script was seen to do these things:"]
    for number, candidate in enumerate(outcome.candidates, 1):
        lines.append(
            f"  {number}. On {listing(candidate.releases)}: {quoted(str(candidate.symptom))}"
        )
    # The command may end with `-- ARGS`, and the new option must stand before that.
    ending = case_words(outcome.case)
    picking = f"{rerun.removesuffix(ending).rstrip()} --pick N {ending}".rstrip()
    lines.append("If number N is the bug, this settles it. Add `--right M` if number M is right.")
    return "\n".join([*lines, f"  {picking}"])
