"""The Markdown comment to paste into the issue."""

import shlex
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from itertools import groupby, zip_longest

from msgspec.structs import replace
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from runner.catalog.packages import display_name
from runner.domain.axes import Cell, Mode, Target, minor_of, version_of
from runner.domain.environment import usual_name
from runner.domain.observation import Observation
from runner.domain.result import Cause, Result, Verdict
from runner.judge import errors
from runner.judge.conclusion import Conclusion, Status, Turn
from runner.judge.ranges import hardware_of
from runner.judge.values.groups import group_by_behaviour
from runner.lab.culprit import Inquiry, moved_packages
from runner.reports.answers import answer
from runner.reports.commands import case_words
from runner.reports.escaping import code, fenced, table_row, text
from runner.reports.history import moved_requirements
from runner.reports.outputs import ends_of, output_blocks, output_lines
from runner.reports.phrases import (
    counted,
    failure_of,
    listing,
    lowered,
    place_name,
    quoted,
    setup_name,
    shortened,
)
from runner.triage.outcome import Outcome

_ALWAYS_SHOWN = ("python", "keras", "numpy")
_COMPARED_LINES = 8
_MOST_OUTPUTS = 5
_OUTPUT_LINES = 30
_LONGEST_CELL = 160
_LONGEST_LINE = 300
_LONGEST_SCRIPT = 20_000
"""GitHub refuses a comment of more than 65,536 characters."""

_Groups = list[list[Result]]


def comment(outcome: Outcome, rerun: str, small_script: str = "") -> str:
    """`small_script` is a shrunk script that gives the same verdicts."""
    conclusion = outcome.conclusion
    asked = [
        result
        for result in conclusion.results
        if result is conclusion.own or result not in outcome.other_modes
    ]
    results = sorted(asked, key=lambda result: (result.target, result.mode))
    alike = [] if outcome.header.symptom else group_by_behaviour(results, outcome.case.tolerance)
    groups = [group.results for group in alike]
    headline, *details = answer(conclusion).splitlines()
    paragraphs = [
        f"**{text(headline)}**",
        "\\\n".join(map(text, details)),
        _method(outcome, results),
        _results_table(outcome, conclusion, results, groups),
        _side_by_side(outcome, conclusion, groups),
        *_candidates(outcome, rerun),
        "\n".join(f"- {note}" for note in _notes(outcome, conclusion, results, groups) if note),
        small_script and f"A smaller script with the same verdicts:\n\n{_script(small_script)}",
        _folded("The script that ran", _script(outcome.program.script)),
        _folded("What it printed", _outputs(outcome, conclusion, groups)),
        fenced(rerun, "sh"),
        _upgrade(outcome),
    ]
    return "\n\n".join(filter(None, paragraphs)) + "\n"


def not_tried(outcome: Outcome) -> str:
    tried = {version_of(result.tensorflow) for result in outcome.conclusion.results}
    tried_minors = {minor_of(version) for version in tried if version}
    minors = list(dict.fromkeys(map(minor_of, outcome.releases)))
    parts = _spans(
        (f"{major}.{minor}", (major, minor) not in tried_minors) for major, minor in minors
    )
    for minor, patches in groupby(outcome.releases, key=minor_of):
        if minor in tried_minors:
            parts += _spans((str(patch), patch not in tried) for patch in patches)
    parts.sort(key=lambda span: Version(span.partition(" ")[0]))
    return f"Not tried: {', '.join(parts)}." if parts else ""


def blame(inquiry: Inquiry) -> str:
    lead = f"From {inquiry.boundary.before.tensorflow} to {inquiry.boundary.after.tensorflow}"
    if swap := inquiry.decisive:
        side = inquiry.side_of(swap)
        moved = moved_packages(side, swap.result)
        who = moved[0] if len(moved) == 1 else "a dependency"
        if culprit := inquiry.culprit:
            nearest = culprit.after if side is inquiry.boundary.before else culprit.before
            swap = next(
                one for one in inquiry.swaps if one.moved and one.pins == {culprit.package: nearest}
            )
        pins = listing(
            [f"{name} {pin} in place of {side.packages[name]}" for name, pin in swap.pins.items()]
        )
        if drawn := [name for name in moved if name not in swap.pins]:
            pins += f" (which also changes {_some(drawn)})"
        effect = "has the bug" if swap.result.shows_bug else "does not have the bug"
        return (
            f"{lead}, {who} moved the verdict: with {pins}, TensorFlow {side.tensorflow} {effect}."
        )
    rest = [name for name in (*inquiry.changed, *inquiry.one_sided) if name not in inquiry.cleared]
    if not inquiry.cleared:
        if not rest:
            return f"{lead}, TensorFlow moved the verdict: no other package changed."
        return f"{lead}, the cause is not known: {_some(rest)} changed too, and no swap gave an answer."
    swapped = f"swapping {_some(inquiry.cleared)} changed nothing"
    if not rest:
        return f"{lead}, TensorFlow moved the verdict: {swapped}."
    return f"{lead}, the verdict moved with TensorFlow or what was not swapped ({_some(rest)}): {swapped}."


def _method(outcome: Outcome, results: list[Result]) -> str:
    header = outcome.header
    modes = listing(list(dict.fromkeys(result.mode.value for result in results)))
    how = "as written" if modes == Mode.AS_WRITTEN else f"in {modes} mode"
    machines = [
        f"{one.target} ({', '.join(filter(None, (one.card, one.platform, one.backend)))})"
        for one in results
    ]
    origin = f", from {text(outcome.origin)}" if outcome.origin else ""
    sentences = [
        header.symptom and f"Symptom: {code(quoted(str(header.symptom)))}{origin}.",
        header.correct and f"Correct: {code(quoted(str(header.correct)))}.",
        f"Run {how} on {text(listing(list(dict.fromkeys(machines))))}.",
    ]
    return " ".join(part for part in sentences if part)


def _results_table(
    outcome: Outcome, conclusion: Conclusion, results: list[Result], groups: _Groups
) -> str:
    def release(result: Result) -> str:
        if result is conclusion.own:
            return f"{result.tensorflow} ({'nearest to the report' if _differences(outcome) else 'as reported'})"
        return (
            f"{result.tensorflow} (legacy Keras)" if result == outcome.legacy else result.tensorflow
        )

    columns = {"TensorFlow": list(map(release, results))}
    axes = {
        "Target": [place_name(hardware_of(one)) for one in results],
        "Mode": [one.mode.value for one in results],
    }
    columns |= {title: values for title, values in axes.items() if len(set(values)) > 1}
    labels = {
        result.cell: f"group {number}" for number, group in enumerate(groups, 1) for result in group
    }
    labels |= {
        cell: "changed"
        for (cell, _), doubt in conclusion.unproven().items()
        if doubt is Turn.CHANGED
    }
    columns["Behaviour" if groups else "Verdict"] = [
        labels.get(one.cell) or _verdict(one) for one in results
    ]
    versions = [
        {usual_name(name): version for name, version in result.packages.items()}
        for result in results
    ]
    imported = [
        canonicalize_name(Requirement(dependency).name)
        for dependency in outcome.header.dependencies
    ]
    pinned = [name for result in results for name in result.pins]
    guilty = [
        name for one in outcome.inquiries if one.decisive for name in list(one.decisive.pins)[:2]
    ]
    for name in dict.fromkeys([*_ALWAYS_SHOWN, *imported, *pinned, *guilty]):
        if name != "tensorflow" and any(name in held for held in versions):
            columns[display_name(name)] = [held.get(name, "") for held in versions]
    return _table(
        [[text(value) for value in row] for row in (columns, *zip(*columns.values(), strict=True))]
    )


def _table(rows: Sequence[Sequence[str]]) -> str:
    """Its columns are aligned, for it is read in a terminal too. The cells must be Markdown already."""
    widths = [max(3, *map(len, column)) for column in zip(*rows, strict=True)]
    lines = [rows[0], ["-" * width for width in widths], *rows[1:]]
    return "\n".join(table_row(map(str.ljust, line, widths)) for line in lines)


def _verdict(result: Result) -> str:
    if result.cause is Cause.IS_REFERENCE:
        return "the reference"
    if result.verdict is Verdict.FLAKY and result.runs_reproduced:
        return f"flaky, {result.runs_reproduced} of {result.runs} runs"
    return f"{result.verdict}, {result.runs} runs" if result.runs > 1 else result.verdict.value


def _side_by_side(outcome: Outcome, conclusion: Conclusion, groups: _Groups) -> str:
    """The lines that differ between two runs, where a reader must say which of them is right."""
    fate, ran = conclusion.fate, conclusion.main.ran
    if fate and fate.proof and fate.status is Status.CHANGED:
        sides = fate.sighting, fate.proof
    elif conclusion.status is Status.UNDECIDED and not fate and ran:
        first = conclusion.own or ran[0]
        sides = (
            first,
            next((group[-1] for group in reversed(groups) if first not in group), ran[-1]),
        )
    else:
        return ""
    seen = [outcome.observations.get(side.cell) for side in sides]
    if None in seen:
        return ""
    old, new = (_compared_lines(one) if one else [] for one in seen)
    changes = [
        change for change in SequenceMatcher(None, old, new).get_opcodes() if change[0] != "equal"
    ]
    pairs = [
        pair for _, a, b, c, d in changes for pair in zip_longest(old[a:b], new[c:d], fillvalue="")
    ]
    rows = [
        [code(shortened(line, _LONGEST_CELL)) for line in pair] for pair in pairs[:_COMPARED_LINES]
    ]
    if len(pairs) > _COMPARED_LINES:
        rows.append([f"and {counted(len(pairs) - _COMPARED_LINES, 'more line')}", ""])
    return _table([[text(setup_name(side)) for side in sides], *rows]) if rows else ""


def _compared_lines(seen: Observation) -> list[str]:
    error = errors.quote(seen) if seen.exceptions else ""
    return [*_printed_lines(seen), error] if error else output_lines(seen)


def _printed_lines(seen: Observation) -> list[str]:
    """What a run that raised had printed until then."""
    return output_lines(replace(seen, exceptions=(), exit_code=0, signal=None))


def _candidates(outcome: Outcome, rerun: str) -> list[str]:
    if not outcome.candidates:
        return []
    lines = [
        f"{number}. On {text(listing(one.releases))}: {code(quoted(str(one.symptom)))}"
        for number, one in enumerate(outcome.candidates, 1)
    ]
    last = case_words(outcome.case)
    return [
        "The script was seen to do these things:",
        "\n".join(lines),
        "If number N is the bug, this settles it. Add `--right M` if number M is the right behaviour.",
        fenced(f"{rerun.removesuffix(last).rstrip()} --pick N {last}".rstrip(), "sh"),
    ]


def _notes(
    outcome: Outcome, conclusion: Conclusion, results: list[Result], groups: _Groups
) -> Iterator[str]:
    fate = conclusion.fate
    if fate and fate.proof and fate.status is Status.FIXED:
        last = fate.sighting
        yield text(
            f"The fix rests on {counted(fate.proof.runs, 'run')} on {setup_name(fate.proof)} without the symptom, "
            f"against {last.runs_reproduced} of {last.runs} with it on {setup_name(last)}."
        )
    if fate and fate.sighting.measurement:
        yield text(f"On {setup_name(fate.sighting)}, {lowered(fate.sighting.reason)}")
    yield from (text(blame(inquiry)) for inquiry in outcome.inquiries)
    yield _other_modes(outcome.other_modes)
    yield from _reasons(
        [result for result in results if not any(result in group for group in groups)]
    )
    if differences := _differences(outcome):
        yield text(f"The reporter had {listing(differences)}, and these runs did not.")
    yield from (
        text(f"The report's code: {note.rstrip('.')}.") for note in outcome.program.notes[:10]
    )
    yield from map(text, moved_requirements(results))
    yield text(not_tried(outcome))


def _differences(outcome: Outcome) -> tuple[str, ...]:
    return outcome.case.report.differences if outcome.case.report else ()


def _reasons(results: Sequence[Result]) -> list[str]:
    alike: dict[tuple[Verdict, str], list[Result]] = defaultdict(list)
    for result in results:
        if result.shows_bug is None and result.cause is not Cause.IS_REFERENCE:
            alike[result.verdict, result.signature or result.reason].append(result)
    return [
        f"{'A different failure' if verdict is Verdict.OTHER_FAILURE else 'No answer'} on "
        f"{text(listing(list(dict.fromkeys(result.tensorflow for result in group))))}: {_why(group[-1])}"
        for (verdict, _), group in alike.items()
    ]


def _why(result: Result) -> str:
    if result.verdict is Verdict.OTHER_FAILURE and (failure := failure_of(result)):
        return code(failure)
    return text(quoted(result.reason))


def _other_modes(results: Sequence[Result]) -> str:
    alike: dict[str, list[str]] = defaultdict(list)
    for result in results:
        detail = ""
        if result.verdict in (Verdict.OTHER_FAILURE, Verdict.ERROR, Verdict.UNSUPPORTED):
            detail = f" ({_why(result)})"
        alike[result.verdict + detail].append(result.mode)
    verdicts = "; ".join(f"{listing(modes)} {verdict}" for verdict, modes in alike.items())
    return f"Other modes on {results[0].tensorflow}: {verdicts}." if results else ""


def _outputs(outcome: Outcome, conclusion: Conclusion, groups: _Groups) -> str:
    """One result of each behaviour, or else the last sighting, its reference, and the first and the newest after it."""
    blocks = output_blocks([result for group in groups for result in group], outcome.case.tolerance)
    numbers = {result.cell: number for number, group in enumerate(groups, 1) for result in group}
    shown = {
        f"Group {numbers[first.cell]}, on {setup_name(first)}": first.cell
        for (first, *_), _ in blocks
    }
    if not groups:
        fate, results = conclusion.fate, conclusion.main.results or conclusion.results
        first = fate.sighting if fate else conclusion.own or results[0]
        later = fate.later if fate else results[-1:]
        shown[f"On {setup_name(first)}"] = first.cell
        if reference := _reference_of(first, outcome.observations):
            shown[f"On the reference, {reference}"] = reference
        shown |= {
            f"On {setup_name(one)}": one.cell
            for one in (*later[:1], *later[-1:])
            if one.cell != reference
        }
    seen = [
        (title, outcome.observations[cell])
        for title, cell in shown.items()
        if cell in outcome.observations
    ]
    return "\n\n".join(f"{text(title)}{_output(run)}" for title, run in seen[:_MOST_OUTPUTS])


def _reference_of(result: Result, cells: Iterable[Cell]) -> Cell | None:
    name = result.measurement.reference if result.measurement else ""
    if name in list(Mode):
        reference = replace(result.cell, mode=Mode(name))
    elif name in list(Target):
        reference = replace(result.cell, target=Target(name))
    else:
        reference = replace(result.cell, tensorflow=name)
    return reference if reference in cells else None


def _output(seen: Observation) -> str:
    # A traceback ends with the error itself, which is then not shown twice.
    printed = _printed_lines(seen) if seen.exceptions and seen.traceback else output_lines(seen)
    lines = [*ends_of(printed, _OUTPUT_LINES), *ends_of(seen.traceback.splitlines(), _OUTPUT_LINES)]
    if not lines:
        return ", it runs to its end and prints nothing."
    return ":\n\n" + fenced(
        "\n".join(line if len(line) <= _LONGEST_LINE else quoted(line) for line in lines)
    )


def _script(script: str) -> str:
    cut = "\n# The rest is in the saved case." if len(script) > _LONGEST_SCRIPT else ""
    return fenced(script[:_LONGEST_SCRIPT].strip("\n") + cut, "python")


def _folded(summary: str, body: str) -> str:
    return f"<details><summary>{summary}</summary>\n\n{body}\n\n</details>" if body else ""


def _upgrade(outcome: Outcome) -> str:
    upgrade = outcome.upgrade
    if upgrade is None:
        return ""
    if upgrade.proof is None:
        tried = counted(len(upgrade.tried), "package version")
        return f"No upgrade that was tried fixes it ({tried}, and the releases above)."
    python = upgrade.install.get("python")
    where = f", on Python {'.'.join(python.split('.')[:2])}" if python else ""
    packages = [
        f"{name}=={version}" for name, version in upgrade.install.items() if name != "python"
    ]
    lead = f"The smallest upgrade that fixes it, in {counted(upgrade.proof.runs, 'run')} of {upgrade.proof.runs}{where}:"
    return f"{lead}\n\n{fenced(shlex.join(['pip', 'install', *packages]), 'sh')}"


def _spans(items: Iterable[tuple[str, bool]]) -> list[str]:
    runs = [
        [name for name, _ in run]
        for wanted, run in groupby(items, key=lambda item: item[1])
        if wanted
    ]
    return [run[0] if len(run) == 1 else f"{run[0]} to {run[-1]}" for run in runs]


def _some(names: list[str]) -> str:
    shown = names[:4]
    more = len(names) - len(shown)
    return listing([*shown, f"{more} more packages"] if more > 1 else names)
