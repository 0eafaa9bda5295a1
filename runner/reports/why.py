"""Words what `tfmatrix why` found, on one screen and beginning with what to do."""

import re
import textwrap
from collections.abc import Iterator

from runner.catalog.packages import display_name
from runner.domain.axes import Mode, Target, release_order
from runner.domain.background import Explanation
from runner.domain.finding import Difference, Finding, Line, Package
from runner.domain.result import Result, Verdict
from runner.reports.phrases import capitalised, failure_of, listing, shortened

_WIDTH, _LABEL = 118, 10
_MOST_LINES_SHOWN = 3


def why_text(finding: Finding) -> str:
    rows = [
        textwrap.fill(
            text, _WIDTH, initial_indent=f"{label:<{_LABEL}}", subsequent_indent=" " * _LABEL
        )
        for label, text in _rows(finding)
    ]
    return "\n".join([*_advice(finding), *(["", *rows] if rows else [])])


def why_json(finding: Finding) -> dict[str, object]:
    """The first six keys are always there, and null where they are not known."""
    line, package = finding.line, finding.package
    return {
        "releases": [one.tensorflow for one in _oldest_first(finding.neighbours)]
        if finding.neighbours
        else None,
        "package": package and package.name,
        "switch": ",".join(switch.name for switch in finding.switches) or None,
        "file": line and line.file,
        "line": line and line.line,
        "way_out": str(finding.ways_out[0]) if finding.ways_out else None,
        "difference": finding.difference,
        "package_versions": package and {"agrees": package.agrees, "differs": package.differs},
        "causes": finding.lines,
        "fails_at": finding.fails_at,
    }


def explanation(finding: Finding) -> Explanation | None:
    """What is stored with the case. None if no cause was confirmed."""
    line, package = finding.line, finding.package
    if finding.difference is Difference.FLAKY or not (line or package or finding.switches):
        return None
    before, after = _oldest_first(finding.neighbours or (finding.reference, finding.other))
    old, new = sorted((package.agrees, package.differs), key=release_order) if package else ("", "")
    return Explanation(
        before=before.cell,
        after=after.cell,
        package=package.name if package else "",
        versions=(old, new) if package else None,
        adjacent=bool(package and package.adjacent),
        switch=listing([switch.words for switch in finding.switches]) if finding.switches else "",
        file=line.file if line else "",
        line=line.line if line else 0,
        way_out=str(finding.ways_out[0]) if finding.ways_out else "",
    )


def _oldest_first(pair: tuple[Result, Result]) -> list[Result]:
    return sorted(pair, key=lambda result: release_order(result.tensorflow))


def _advice(finding: Finding) -> Iterator[str]:
    ours, theirs = _names(finding)
    match finding.difference:
        case Difference.NONE if finding.other.verdict in (
            Verdict.OTHER_FAILURE,
            Verdict.REPRODUCED,
        ):
            yield f"Name a cell in which it works, as the first: it goes wrong alike {theirs} and {ours}."
        case Difference.NONE:
            yield f"There is nothing to do: it does the same {theirs} and {ours}."
        case Difference.ROUNDING:
            yield f"There is nothing to do: it does the same {theirs} and {ours}, but for rounding."
        case Difference.CHANCE:
            yield f"Give it fixed inputs and weights: with the same draws, it does the same {theirs} and {ours}."
        case Difference.FLAKY:
            yield "Look for the chance in the script: the runs do not show that the cell makes it go wrong."
        case Difference.UNKNOWN:
            yield f"It cannot be told whether it does the same {theirs} and {ours}."
        case Difference.GROWN_ROUNDING:
            yield "Make the computation less sensitive, or allow a tolerance: the difference is rounding that grows."
        case _ if finding.ways_out:
            way = finding.ways_out[0]
            yield from (f"To get {ours} what you get {theirs}, {way.where}:", "", f"    {way.line}")
            for more in way.together_with:
                yield from ("", f"and {more.where}:", "", f"    {more.line}")
        case _ if finding.line:
            yield f"Look at {_place(finding.line)}. No setting was found that removes the difference."
        case _:
            yield f"It does otherwise {ours} than {theirs}, and no cause could be confirmed."


def _rows(finding: Finding) -> Iterator[tuple[str, str]]:
    if seen := _what_was_seen(finding):
        yield "Seen", seen
    if finding.neighbours:
        yield "Release", _releases(finding, *finding.neighbours)
    if finding.package:
        yield "Package", _package(finding.package)
    elif finding.suspects:
        yield "Packages", f"It follows {listing(finding.suspects)}, when they are swapped together."
    if finding.switches:
        names = listing([switch.words for switch in finding.switches])
        yield (
            "Switch",
            f"{capitalised(names)}. Without {'it' if len(finding.switches) == 1 else 'them'}, the two agree.",
        )
    yield from _lines(finding)
    is_shown = finding.difference is not Difference.GROWN_ROUNDING
    for way in finding.ways_out[1:] if is_shown else finding.ways_out:
        yield "Or", str(way)


def _lines(finding: Finding) -> Iterator[tuple[str, str]]:
    for number, line in enumerate(finding.lines[:_MOST_LINES_SHOWN]):
        yield "Also" if number else "Line", _statement(line)
        what = f"The layer {line.layer}" if line.layer else f"`{shortened(line.operation, 70)}`"
        yield "", f"{what} gives another result from the same inputs."
        yield "", f"{_against(finding)}: {shortened(line.values, 200)}."
        if line.rewritten_with:
            yield "", f"A graph merges it with line {listing(list(map(str, line.rewritten_with)))}."
    if rest := finding.lines[_MOST_LINES_SHOWN:]:
        yield "Also", listing(list(map(_place, rest)))
    if finding.lines and finding.lines[0].is_taken_away:
        yield "", "With the reference's result put in there, the rest of the run agrees."
    elif finding.lines:
        yield "", "It was not shown to be the only cause."
    if finding.fails_at:
        yield "Fails at" if finding.lines else "Line", _statement(finding.fails_at)
    if finding.begins_at:
        yield (
            "Chance" if finding.difference is Difference.CHANCE else "Rounding",
            f"From {_statement(finding.begins_at)}",
        )
    elif not finding.line and finding.difference in (
        Difference.VALUES,
        Difference.SYMPTOM,
        Difference.FAILURE,
    ):
        yield "Line", "Not known."


def _what_was_seen(finding: Finding) -> str:
    ours, theirs = _names(finding)
    pairs = ((ours, finding.other), (theirs, finding.reference))
    if finding.difference in (Difference.NONE, Difference.ROUNDING):
        return (
            _did(finding.other)
            if finding.other.verdict in (Verdict.OTHER_FAILURE, Verdict.REPRODUCED)
            else ""
        )
    if finding.detail and all(result.has_no_symptom for _, result in pairs):
        detail = finding.detail.partition(", but ")[0] if finding.lines else finding.detail
        return f"{_against(finding)}: {shortened(detail, 300)}."
    return " ".join(f"{capitalised(name)}: {_did(result)}" for name, result in pairs)


def _did(result: Result) -> str:
    if result.has_no_symptom:
        return "It runs to its end."
    if result.verdict is Verdict.OTHER_FAILURE:
        return f"{shortened(failure_of(result), 240).rstrip('.')}."
    if result.verdict is Verdict.NOT_REPRODUCED and result.runs > 5:
        return f"Not seen in {result.runs} runs."
    return shortened(result.reason, 240)


def _releases(finding: Finding, agrees: Result, differs: Result) -> str:
    older, newer = _oldest_first((agrees, differs))
    text = f"It changes between {older.tensorflow} and {newer.tensorflow}."
    if finding.untold:
        text += f" {listing(finding.untold)} gave no answer."
    if finding.changes_again:
        text += f" It changes again between {differs.tensorflow} and {finding.other.tensorflow}."
    return text


def _package(package: Package) -> str:
    name = display_name(package.name)
    old, new = sorted((package.agrees, package.differs), key=release_order)
    if package.adjacent:
        return f"{name} {new}, with TensorFlow held. {name} {old} is the last before the change."
    return f"{name}, between {old} and {new}."


def _statement(line: Line) -> str:
    return f"{_place(line)}: {shortened(line.statement, 90)}"


def _place(line: Line) -> str:
    return f"{line.file}:{line.line}"


def _names(finding: Finding) -> tuple[str, str]:
    return _name(finding.other, finding.reference), _name(finding.reference, finding.other)


def _against(finding: Finding) -> str:
    """Such as "Graph mode against eager mode", which is the order of the values that follow."""
    return capitalised(
        " against ".join(re.sub("^(on|in|with) ", "", name) for name in _names(finding))
    )


def _name(result: Result, beside: Result) -> str:
    """Such as "on 2.18.0" or "in graph mode": what sets the result's cell apart from the other's."""
    if result.tensorflow != beside.tensorflow:
        return f"on {result.tensorflow}"
    if result.mode is not beside.mode:
        return {Mode.AS_WRITTEN: "as written", Mode.XLA: "with XLA"}.get(
            result.mode, f"in {result.mode} mode"
        )
    if result.target is not beside.target:
        return {Target.CPU: "on the CPU", Target.CUDA: "on CUDA", Target.METAL: "on Metal"}[
            result.target
        ]
    pins = [
        f"{name} {version}"
        for name, version in result.pins.items()
        if beside.pins.get(name) != version
    ]
    variables = [
        f"{name}={value}" for name, value in result.env.items() if beside.env.get(name) != value
    ]
    return f"with {listing(pins + variables)}" if pins or variables else "as it comes"
