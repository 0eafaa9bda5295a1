"""Words where a bug came and went, its confirmed causes, and the gaps in what was tried.

Most functions here return clauses, with no capital and no full stop. `phrases.sentence` adds those.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from packaging.version import Version

from runner.catalog.packages import COMPANIONS, display_name
from runner.domain.axes import Variant, release_order
from runner.domain.background import Explanation
from runner.domain.environment import usual_name
from runner.domain.result import Result
from runner.judge.conclusion import Change, Conclusion, Findings, Turn
from runner.judge.ranges import TENSORFLOW, Boundary, Precision, Ranges, Series
from runner.reports.cell_names import label_beside, release_name
from runner.reports.culprits import culprit_words
from runner.reports.phrases import counted, listing, sentence
from runner.reports.scopes import CaseScope, Scope

_MOST_CHANGES = 6


def name_change(change: Change) -> str:
    """Words a change as exactly as the versions that were run locate it.

    For example "fixed in 2.1.0", or "broke after Keras 3.6.0, by 3.16.0".
    """
    boundary = change.boundary
    if boundary.package == TENSORFLOW:
        package = ""
        before, after = map(release_name, boundary.versions)
    else:
        package = f"{display_name(boundary.package)} "
        before, after = boundary.versions
    if change.turn is Turn.UNSURE:
        if boundary.is_fix:
            return f"flaky on {package}{before}, then not seen on {after}"
        return f"not seen on {package}{before}, then flaky on {after}"
    if boundary.precision is Precision.SPAN:
        return f"{change.turn} after {package}{before}, by {after}"
    return f"{change.turn} in {package}{_release_or_minor(boundary)}"


def limits_of(change: Change, findings: Findings, scope: Scope) -> str:
    """Returns a suffix such as " for xla", or "" if the change holds wherever the bug has shown."""
    affected_series = [ranges for ranges in findings.series if ranges.windows]
    if len(change.series) == len(affected_series):
        return ""
    return f" for {scope.name_series(change.series)}"


def history(
    findings: Findings, scope: Scope, explanations: Sequence[Explanation] = ()
) -> list[str]:
    """Returns a clause for each of the newest changes of one variant, oldest first.

    A fix that was backported to several minors gets one clause for them all.
    """

    def kind_and_limits(change: Change) -> tuple[bool, str]:
        is_backport = change.turn is Turn.FIXED and change.boundary.is_within_a_minor
        return is_backport, limits_of(change, findings, scope)

    clauses = []
    if len(findings.changes) > _MOST_CHANGES:
        clauses.append(counted(len(findings.changes) - _MOST_CHANGES, "earlier change"))
    newest = findings.changes[-_MOST_CHANGES:]
    for (are_backports, limits), neighbours in groupby(newest, key=kind_and_limits):
        changes = list(neighbours)
        if are_backports and len(changes) > 1:
            patches = listing([_release_or_minor(change.boundary) for change in changes])
            clauses.append(f"fixed in the patches {patches}{limits}")
        else:
            clauses += [_with_its_culprit(change, explanations) + limits for change in changes]
    return list(dict.fromkeys(clauses))


def case_history(conclusion: Conclusion, names: CaseScope) -> list[str]:
    """Returns the `history` of every variant, and then the `package_history`."""

    def story_of(findings: Findings, scope: Scope) -> str:
        return "; ".join(history(findings, scope, conclusion.case.explanations))

    clauses = []
    for story, variants in names.grouped_by(story_of).items():
        if story:
            clauses.append(_in_variants(names, variants, story))
    return clauses + package_history(conclusion)


def package_history(conclusion: Conclusion) -> list[str]:
    """Words the changes along each pinned package. Cells with the same story share a clause.

    For example "with TensorFlow held at 2.18.0, fixed in Keras 3.13.0".
    """
    if not conclusion.package_changes:
        return []
    changes_of: dict[tuple[str, Series], list[Change]] = defaultdict(list)
    for change in conclusion.package_changes:
        changes_of[change.boundary.package, change.series[0].held].append(change)

    cells_of: dict[tuple[Variant, str], list[Result]] = defaultdict(list)
    for (_, series), changes in changes_of.items():
        story = "; ".join(map(_with_what_else_changed, changes[-_MOST_CHANGES:]))
        cells_of[series.variant, story].append(changes[-1].boundary.after)

    scope = Scope(conclusion.results).ran
    clauses = []
    for (other_pins, story), cells in cells_of.items():
        held = scope.name_cells(cells)
        if other_pins:
            held += f" and {other_pins}"
        clauses.append(f"with TensorFlow held at {held}, {story}")
    return clauses


def history_lines(conclusion: Conclusion, names: CaseScope) -> list[str]:
    """Returns a sentence for every change, every gap and every requirement that had to move."""
    variants_of: dict[str, list[Variant]] = defaultdict(list)
    for variant, findings in conclusion.by_variant.items():
        scope = names.scopes[variant]
        for clause in (*_every_change(findings, scope), *_gaps(findings, scope)):
            variants_of[clause].append(variant)
    clauses = [_in_variants(names, variants, clause) for clause, variants in variants_of.items()]
    clauses += package_history(conclusion)
    return [sentence([clause]) for clause in clauses] + moved_requirements(conclusion.results)


def explained(explanation: Explanation) -> str:
    """Returns a sentence with all that `why` or a triage confirmed, or "" if that is nothing."""
    clauses = []
    if explanation.culprit:
        clauses.append(f"it comes with {culprit_words(explanation.culprit)}")
    if explanation.commit:
        clauses.append(f"the commit is {explanation.commit[:10]}")
    if explanation.switch:
        clauses.append(f"the two agree without {explanation.switch}")
    if explanation.line and explanation.file:
        clauses.append(f"it first shows at {explanation.file}:{explanation.line}")
    elif explanation.line:
        clauses.append(f"it first shows at line {explanation.line}")
    if explanation.way_out:
        clauses.append(f"a workaround is `{explanation.way_out}`")
    if not clauses:
        return ""
    before, after = explanation.before, explanation.after
    between = f"between {label_beside(before, after)} and {label_beside(after, before)}"
    return sentence([f"{between}, {clauses[0]}", *clauses[1:]])


def moved_requirements(results: Iterable[Result]) -> list[str]:
    """Returns a sentence for each environment that could not keep the user's requirements."""
    with_moves = [result for result in results if result.moved]
    sentence_of_lock = {}
    for result in sorted(with_moves, key=lambda result: release_order(result.tensorflow)):
        # Beside a nightly, a package such as tf-keras is installed under another name.
        installed = {usual_name(package): version for package, version in result.packages.items()}
        moves = ", ".join(
            f"{requirement} → {installed.get(usual_name(package), 'left out')}"
            for package, requirement in result.moved.items()
        )
        sentence_of_lock[result.lock_hash] = (
            f"On {result.tensorflow}, these requirements had to move: {moves}."
        )
    return list(sentence_of_lock.values())


def also_changed(boundary: Boundary) -> str:
    """Lists the main packages that came with the new version, and so may be the real cause."""
    old, new = boundary.before.packages, boundary.after.packages
    if not (old and new):
        return ""
    return ", ".join(
        f"{display_name(package)} {old.get(package, 'none')} → {new.get(package, 'none')}"
        for package in COMPANIONS
        if package != boundary.package and old.get(package) != new.get(package)
    )


def _release_or_minor(boundary: Boundary) -> str:
    """Returns "2.1.0" if that very release brought the change, and else "2.1 (by 2.1.4)"."""
    _, after = boundary.versions
    if boundary.precision is Precision.RELEASE:
        return after
    version = Version(after)
    return f"{version.major}.{version.minor} (by {after})"


def _with_its_culprit(change: Change, explanations: Sequence[Explanation]) -> str:
    """Words a change by the package that brought it, if a run confirmed one.

    For example "fixed in Keras 3.1.0, which changes between TensorFlow 2.16.1 and 2.16.2".
    """
    before, after = change.boundary.before.cell, change.boundary.after.cell
    culprits = [
        explanation.culprit
        for explanation in explanations
        if explanation.culprit and {explanation.before, explanation.after} == {before, after}
    ]
    if not culprits or change.turn is Turn.UNSURE:
        return name_change(change)
    culprit = culprits[0]
    if not culprit.adjacent:
        return f"{name_change(change)}, through {culprit_words(culprit, brief=True)}"
    releases = f"between TensorFlow {before.tensorflow} and {after.tensorflow}"
    return f"{change.turn} in {culprit_words(culprit)}, which changes {releases}"


def _in_variants(names: CaseScope, variants: list[Variant], clause: str) -> str:
    return clause if names.is_plain else f"{names.name_variants(variants)}, {clause}"


def _with_what_else_changed(change: Change) -> str:
    if others := also_changed(change.boundary):
        return f"{name_change(change)} (which also changed {others})"
    return name_change(change)


def _every_change(findings: Findings, scope: Scope) -> Iterator[str]:
    for change in findings.changes:
        clause = name_change(change) + limits_of(change, findings, scope)
        if others := also_changed(change.boundary):
            clause += f". Also changed from {change.boundary.before.tensorflow}: {others}"
        yield clause


def _gaps(findings: Findings, scope: Scope) -> Iterator[str]:
    """Yields a clause for the minors that were skipped, and for the releases with no answer."""
    answering = [ranges for ranges in findings.series if ranges.answers]
    series_with: dict[str, list[Ranges]] = defaultdict(list)
    for ranges in answering:
        if ranges.untried:
            series_with[f"minors not tried: {listing(ranges.untried)}"].append(ranges)
        if ranges.unanswered:
            unanswered = scope.name_releases(ranges.unanswered, [ranges.hardware])
            series_with[f"tried, with no answer: {unanswered}"].append(ranges)
    for gap, series in series_with.items():
        if len(series) == len(answering):
            yield gap
        else:
            yield f"{gap}, for {scope.name_series(series)}"
