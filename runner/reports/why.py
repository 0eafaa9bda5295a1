"""Turns the `Diagnosis` of `tfmatrix why` into text, JSON and a stored `Explanation`.

The text fits one screen. It begins with what to do, and a row for each piece of evidence follows.
"""

import re
import textwrap
from collections.abc import Iterator

from msgspec.structs import replace

from runner.catalog.packages import display_name
from runner.domain.axes import release_order
from runner.domain.background import Explanation
from runner.domain.culprit import Culprit
from runner.domain.diagnosis import CommitSearch, Diagnosis, Difference, Line, WayOut
from runner.domain.printed import Agreement
from runner.domain.result import Result, Verdict
from runner.domain.training import Sameness
from runner.judge.comparisons import CellComparison
from runner.reports.answers.trainings import training_lines
from runner.reports.cell_names import contrast_name
from runner.reports.culprits import culprit_words
from runner.reports.phrases import capitalised, counted, failure_of, listing, shortened

_WIDTH = 118
_LABEL_WIDTH = 10
_MOST_LINES_SHOWN = 3
_MOST_RUNS_UNMENTIONED = 5
"""A clean result with more runs than this was run so often to rule out a flaky bug."""
_GOES_WRONG = (Verdict.OTHER_FAILURE, Verdict.REPRODUCED)
_REAL_DIFFERENCES = (Difference.VALUES, Difference.SYMPTOM, Difference.FAILURE, Difference.TRAINING)
_SETTLED_BY_A_TRAINING = (
    Difference.TRAINING,
    Difference.DRIFT,
    Difference.NONE,
    Difference.ROUNDING,
    Difference.UNKNOWN,
)
_LONGEST_STATEMENT = 200
"""A whole model is often made on one line."""

_TO_PASTE = "to paste"
"""The label of a row that is shown with none, and is never broken into lines."""

Row = tuple[str, str]
"""A label and its text. A row with no label goes on from the one before."""


def why_text(diagnosis: Diagnosis) -> str:
    """Returns the answer for a terminal."""
    rows = [_laid_out(label, text) for label, text in _rows(diagnosis)]
    advice = _advice(diagnosis)
    return "\n".join([advice, "", *rows]) if rows else advice


def why_json(diagnosis: Diagnosis) -> dict[str, object]:
    """Returns the `why` of `--json`. Every key is always there, and is null if it is not known."""
    line, culprit = diagnosis.line, diagnosis.culprit
    training, departure = diagnosis.training, diagnosis.departure
    search = diagnosis.commit_search
    releases = None
    if diagnosis.neighbours:
        releases = [result.tensorflow for result in _oldest_first(diagnosis.neighbours)]
    return {
        "releases": releases,
        "package": culprit and culprit.package,
        "commit": (search and search.commit) or None,
        "switch": ",".join(switch.name for switch in diagnosis.switches) or None,
        "file": line and line.file,
        "line": line and line.line,
        "way_out": str(diagnosis.ways_out[0]) if diagnosis.ways_out else None,
        "ways_out": diagnosis.ways_out,
        "difference": diagnosis.difference,
        "package_versions": culprit and {"agrees": culprit.good, "differs": culprit.bad},
        "commit_search": search and {"steps": search.steps, "candidates": search.candidates},
        "causes": diagnosis.lines,
        "fails_at": diagnosis.fails_at,
        "training": training and training.sameness,
        "part": departure and departure.part,
        "where": departure and departure.where,
    }


def explanation(diagnosis: Diagnosis) -> Explanation | None:
    """Returns what is stored with the case, or None if no cause was confirmed."""
    line, culprit = diagnosis.line, diagnosis.culprit
    if diagnosis.difference is Difference.FLAKY or not (line or culprit or diagnosis.switches):
        return None
    before, after = _oldest_first(diagnosis.neighbours or (diagnosis.reference, diagnosis.other))
    stored = Explanation(
        before=before.cell,
        after=after.cell,
        commit=diagnosis.commit_search.commit if diagnosis.commit_search else "",
        switch=_switch_words(diagnosis) if diagnosis.switches else "",
        file=line.file if line else "",
        line=line.line if line else 0,
        way_out=str(diagnosis.ways_out[0]) if diagnosis.ways_out else "",
    )
    if (
        diagnosis.difference is Difference.VALUES
        and diagnosis.comparison.agreement is Agreement.CANNOT_TELL
    ):
        stored = replace(stored, shown_to_differ=(diagnosis.reference.cell, diagnosis.other.cell))
    return stored.with_culprit(culprit) if culprit else stored


def _laid_out(label: str, text: str) -> str:
    indent = " " * _LABEL_WIDTH
    if label == _TO_PASTE:
        return f"{indent}    {text}"
    opening = label.ljust(_LABEL_WIDTH)
    return textwrap.fill(text, _WIDTH, initial_indent=opening, subsequent_indent=indent)


def _advice(diagnosis: Diagnosis) -> str:
    """Returns the opening of the answer, which says what to do."""
    ours, theirs = _names(diagnosis)
    in_both = f"{theirs} and {ours}"
    sameness = diagnosis.training and diagnosis.training.sameness
    match diagnosis.difference:
        case Difference.NONE | Difference.ROUNDING | Difference.DRIFT if sameness is Sameness.SAME:
            return f"There is nothing to do: it trains the same {in_both}."
        case Difference.UNKNOWN if sameness is Sameness.SAME:
            return f"It trains the same {in_both}."
        case Difference.TRAINING if diagnosis.ways_out:
            return f"To train {ours} as {theirs}, {_to_paste(diagnosis.ways_out[0])}"
        case Difference.NONE if diagnosis.other.verdict in _GOES_WRONG:
            return f"First name a release or mode that works: it goes wrong alike {in_both}."
        case Difference.NONE:
            return f"There is nothing to do: it does the same {in_both}."
        case Difference.ROUNDING:
            return f"There is nothing to do: it does the same {in_both}, but for rounding."
        case Difference.CHANCE:
            return (
                "Give it fixed inputs and weights: "
                f"with the same draws, it does the same {in_both}."
            )
        case Difference.FLAKY:
            return (
                "Look for the chance in the script: "
                "the runs do not show that the release or mode makes it go wrong."
            )
        case Difference.UNKNOWN:
            return f"It cannot be told whether it does the same {in_both}."
        case Difference.GROWN_ROUNDING:
            return (
                "Make the computation less sensitive, or allow a tolerance: "
                "the difference is rounding that grows."
            )
    if diagnosis.ways_out:
        return f"To get {ours} what you get {theirs}, {_to_paste(diagnosis.ways_out[0])}"
    if diagnosis.line:
        place = _place(diagnosis.line)
        return f"Look at {place}. No setting was found that removes the difference."
    return f"It does otherwise {ours} than {theirs}, and no cause could be confirmed."


def _to_paste(way: WayOut) -> str:
    steps = [f"{_instruction(step)}:\n\n    {step.line}" for step in (way, *way.together_with)]
    return "\n\nand ".join(steps)


def _instruction(step: WayOut) -> str:
    return f"{step.where}, {step.proviso}" if step.proviso else step.where


def _rows(diagnosis: Diagnosis) -> Iterator[Row]:
    yield from _rows_of_the_training(diagnosis)
    if observed := _what_was_seen(diagnosis):
        yield "Seen", observed
    if diagnosis.neighbours:
        yield "Release", _about_releases(diagnosis, *diagnosis.neighbours)
    if diagnosis.culprit:
        yield "Package", _about_culprit(diagnosis.culprit)
    elif diagnosis.suspects:
        suspects = listing(diagnosis.suspects)
        yield "Packages", f"It follows {suspects}, when they are swapped together."
    if diagnosis.commit_search:
        yield from _rows_of_the_commit(diagnosis.commit_search)
    if diagnosis.switches:
        them = "it" if len(diagnosis.switches) == 1 else "them"
        yield "Switch", f"{capitalised(_switch_words(diagnosis))}. Without {them}, the two agree."
    yield from _rows_of_causes(diagnosis)
    yield from _rows_of_other_lines(diagnosis)
    # The advice has given the first way out, unless it is about rounding.
    is_rounding = diagnosis.difference is Difference.GROWN_ROUNDING
    for way in diagnosis.ways_out if is_rounding else diagnosis.ways_out[1:]:
        for number, step in enumerate((way, *way.together_with)):
            yield "" if number else "Or", f"{'and ' if number else ''}{_instruction(step)}:"
            yield _TO_PASTE, step.line


def _rows_of_the_commit(search: CommitSearch) -> Iterator[Row]:
    if search.commit:
        yield "Commit", f"{search.commit[:10]} {shortened(search.subject, 100)}"
        yield "", f"It and its parent differ. The search took {counted(search.steps, 'step')}."
        if search.is_only_in_older:
            yield "", "Only the older version has it: it is on that release's own branch."
    elif search.candidates:
        first, last = search.candidates[0][:10], search.candidates[-1][:10]
        count = len(search.candidates)
        yield "Commit", f"One of {count}, from {first} to {last}. Skips keep it from being told."
    else:
        yield "Commit", f"Not known: {search.doubt}."


def _rows_of_the_training(diagnosis: Diagnosis) -> Iterator[Row]:
    """Yields the answer of `tfmatrix run`, less its opening, which names the cells otherwise."""
    training = diagnosis.training
    if training is None:
        return
    sides = " as ".join(_names(diagnosis))
    match training.sameness:
        case Sameness.DIFFERS:
            yield "Training", f"It does not train the same {sides}."
        case Sameness.SAME:
            yield "Training", "It is the same."
        case Sameness.UNDECIDED:
            yield "Training", f"Cannot tell whether it trains the same {sides}: {training.doubt}."
    if not _is_about_results(diagnosis):
        pair = CellComparison(diagnosis.reference, diagnosis.other, diagnosis.comparison, training)
        for text in training_lines([pair], lambda _: "")[1:]:
            yield "", text


def _is_about_results(diagnosis: Diagnosis) -> bool:
    """Says whether the answer is about something other than a training."""
    return diagnosis.training is None or diagnosis.difference not in _SETTLED_BY_A_TRAINING


def _rows_of_causes(diagnosis: Diagnosis) -> Iterator[Row]:
    if not diagnosis.lines:
        return
    for number, line in enumerate(diagnosis.lines[:_MOST_LINES_SHOWN]):
        yield "Also" if number else "Line", _statement(line)
        if not line.values:  # It made the layer, loss or optimizer at which a training parts.
            if line.operation and line.operation not in _statement(line):
                yield "", f"It is made by `{shortened(line.operation, _LONGEST_STATEMENT)}`."
            continue
        what = f"The layer {line.layer}" if line.layer else f"`{shortened(line.operation, 70)}`"
        yield "", f"{what} gives another result from the same inputs."
        yield "", f"{_against(diagnosis)}: {shortened(line.values, 200)}."
        if line.made_at and _place(line.made_at) != _place(line):
            yield "", f"It is made at {_statement(line.made_at)}"
        if line.rewritten_with:
            merged = listing([str(other) for other in line.rewritten_with])
            yield "", f"A graph merges it with line {merged}."
    if rest := diagnosis.lines[_MOST_LINES_SHOWN:]:
        yield "Also", listing([_place(line) for line in rest])
    if diagnosis.lines[0].is_taken_away:
        yield "", "With the reference's result put in there, the rest of the run agrees."
    elif diagnosis.difference is not Difference.TRAINING:
        yield "", "It was not shown to be the only cause."


def _rows_of_other_lines(diagnosis: Diagnosis) -> Iterator[Row]:
    """Yields the line that fails, and the one at which chance or rounding begins."""
    if diagnosis.fails_at:
        yield "Fails at" if diagnosis.lines else "Line", _statement(diagnosis.fails_at)
    if diagnosis.begins_at:
        label = "Chance" if diagnosis.difference is Difference.CHANCE else "Rounding"
        yield label, f"From {_statement(diagnosis.begins_at)}"
    elif not diagnosis.line and diagnosis.difference in _REAL_DIFFERENCES:
        yield "Line", "Not known."


def _what_was_seen(diagnosis: Diagnosis) -> str:
    reference, other, comparison = diagnosis.reference, diagnosis.other, diagnosis.comparison
    if not _is_about_results(diagnosis):
        return ""
    if diagnosis.difference in (Difference.NONE, Difference.ROUNDING):
        return _what_it_did(other) if other.verdict in _GOES_WRONG else ""
    if comparison.detail and reference.has_no_symptom and other.has_no_symptom:
        # A line that is the cause settles whatever doubt the judge had.
        detail = comparison.difference if diagnosis.lines else comparison.detail
        return f"{_against(diagnosis)}: {shortened(detail, 300)}."
    ours, theirs = map(capitalised, _names(diagnosis))
    return f"{ours}: {_what_it_did(other)} {theirs}: {_what_it_did(reference)}"


def _what_it_did(result: Result) -> str:
    if result.has_no_symptom:
        return "It runs to its end."
    if result.verdict is Verdict.OTHER_FAILURE:
        return f"{shortened(failure_of(result), 240).rstrip('.')}."
    if result.verdict is Verdict.NOT_REPRODUCED and result.runs > _MOST_RUNS_UNMENTIONED:
        return f"Not seen in {result.runs} runs."
    return shortened(result.reason, 240)


def _about_releases(diagnosis: Diagnosis, agrees: Result, differs: Result) -> str:
    older, newer = _oldest_first((agrees, differs))
    text = f"It changes between {older.tensorflow} and {newer.tensorflow}."
    if diagnosis.untold:
        text += f" {listing(diagnosis.untold)} gave no answer."
    if diagnosis.changes_again:
        text += f" It changes again between {differs.tensorflow} and {diagnosis.other.tensorflow}."
    return text


def _about_culprit(culprit: Culprit) -> str:
    if not culprit.adjacent:
        return f"{culprit_words(culprit)}."
    last = f"{display_name(culprit.package)} {culprit.older}"
    return f"{culprit_words(culprit)}, with TensorFlow held. {last} is the last before the change."


def _switch_words(diagnosis: Diagnosis) -> str:
    return listing([switch.words for switch in diagnosis.switches])


def _statement(line: Line) -> str:
    return f"{_place(line)}: {shortened(line.statement, _LONGEST_STATEMENT)}"


def _place(line: Line) -> str:
    return f"{line.file}:{line.line}"


def _oldest_first(pair: tuple[Result, Result]) -> list[Result]:
    return sorted(pair, key=lambda result: release_order(result.tensorflow))


def _names(diagnosis: Diagnosis) -> tuple[str, str]:
    """Returns names such as "on 2.18.0" for the other cell and for the reference."""
    other, reference = diagnosis.other, diagnosis.reference
    return contrast_name(other, reference), contrast_name(reference, other)


def _against(diagnosis: Diagnosis) -> str:
    """Returns a heading such as "Graph mode against eager mode", for values in that order."""
    ours, theirs = (re.sub("^(on|in|with) ", "", name) for name in _names(diagnosis))
    return capitalised(f"{ours} against {theirs}")
