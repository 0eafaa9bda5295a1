"""Words for where a bug came and went, for its confirmed causes, and for the gaps in what was tried."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from packaging.version import Version

from runner.catalog.packages import COMPANIONS, display_name
from runner.domain.axes import Cell, Variant, release_order
from runner.domain.background import Explanation
from runner.domain.result import Result
from runner.judge.conclusion import Change, Conclusion, Findings, Turn
from runner.judge.ranges import TENSORFLOW, Boundary, Precision, Ranges, Series
from runner.reports.phrases import CaseScope, Scope, counted, listing, release_name, sentence

_MOST_CHANGES = 6


def name_change(change: Change) -> str:
    """Such as "fixed in 2.1.0" or "broke after Keras 3.6.0, by 3.16.0": as exact as the versions that were run."""
    boundary = change.boundary
    if boundary.package == TENSORFLOW:
        package, (before, after) = "", map(release_name, boundary.versions)
    else:
        package, (before, after) = f"{display_name(boundary.package)} ", boundary.versions
    if change.turn is Turn.UNSURE:
        was, became = ("flaky", "not seen") if boundary.is_fix else ("not seen", "flaky")
        return f"{was} on {package}{before}, then {became} on {after}"
    if boundary.precision is Precision.SPAN:
        return f"{change.turn} after {package}{before}, by {after}"
    return f"{change.turn} in {package}{_release_or_minor(boundary)}"


def limits_of(change: Change, findings: Findings, scope: Scope) -> str:
    """Such as " for xla". Empty for a change that holds wherever a release shows the bug."""
    if len(change.series) == sum(1 for ranges in findings.series if ranges.windows):
        return ""
    return f" for {scope.name_series(change.series)}"


def history(
    findings: Findings, scope: Scope, explanations: Sequence[Explanation] = ()
) -> list[str]:
    """A clause for each of the newest changes of one variant, oldest first."""

    def kind(change: Change) -> tuple[bool, str]:
        return change.turn is Turn.FIXED and change.boundary.is_within_a_minor, limits_of(
            change, findings, scope
        )

    clauses = []
    if len(findings.changes) > _MOST_CHANGES:
        clauses.append(counted(len(findings.changes) - _MOST_CHANGES, "earlier change"))
    for (in_patches, limits), neighbours in groupby(findings.changes[-_MOST_CHANGES:], key=kind):
        changes = list(neighbours)
        if in_patches and len(changes) > 1:
            patches = listing([_release_or_minor(change.boundary) for change in changes])
            clauses.append(f"fixed in the patches {patches}{limits}")
        else:
            clauses += [
                (_by_its_package(change, explanations) or name_change(change)) + limits
                for change in changes
            ]
    return list(dict.fromkeys(clauses))


def case_history(conclusion: Conclusion, names: CaseScope) -> list[str]:
    """`history` for every variant, then `package_history`."""
    groups = names.grouped_by(
        lambda findings, scope: "; ".join(history(findings, scope, conclusion.case.explanations))
    )
    along_releases = [
        _in_variants(names, variants, text) for text, variants in groups.items() if text
    ]
    return [*along_releases, *package_history(conclusion)]


def package_history(conclusion: Conclusion) -> list[str]:
    """The changes along each pinned package: "with TensorFlow held at 2.18.0, fixed in Keras 3.13.0"."""
    changes_of: dict[tuple[str, Series], list[Change]] = defaultdict(list)
    for change in conclusion.package_changes:
        changes_of[change.boundary.package, change.series[0].held].append(change)
    cells_of: dict[tuple[Variant, str], list[Result]] = defaultdict(list)
    for (_, series), changes in changes_of.items():
        story = "; ".join(map(_with_what_else_changed, changes[-_MOST_CHANGES:]))
        cells_of[series.variant, story].append(changes[-1].boundary.after)
    clauses = []
    scope = Scope(conclusion.results).ran
    for (variant, story), cells in cells_of.items():
        held = f"{scope.name_cells(cells)} and {variant}" if variant else scope.name_cells(cells)
        clauses.append(f"with TensorFlow held at {held}, {story}")
    return clauses


def history_lines(conclusion: Conclusion, names: CaseScope) -> list[str]:
    """Every change and gap, a sentence each."""
    variants_of: dict[str, list[Variant]] = defaultdict(list)
    for variant, findings in conclusion.by_variant.items():
        for clause in (
            *_changes(findings, names.scopes[variant]),
            *_gaps(findings, names.scopes[variant]),
        ):
            variants_of[clause].append(variant)
    along_releases = [
        _in_variants(names, variants, clause) for clause, variants in variants_of.items()
    ]
    clauses = [*along_releases, *package_history(conclusion)]
    return [*(sentence([clause]) for clause in clauses), *moved_requirements(conclusion.results)]


def explained(explanation: Explanation) -> str:
    """A sentence with all that `why` or a triage confirmed. Empty if that is nothing."""
    clauses = []
    if explanation.package:
        clauses.append(f"it comes with {_package_versions(explanation)}")
    if explanation.switch:
        clauses.append(f"the two agree without {explanation.switch}")
    if explanation.line:
        place = (
            f"{explanation.file}:{explanation.line}"
            if explanation.file
            else f"line {explanation.line}"
        )
        clauses.append(f"it first shows at {place}")
    if explanation.way_out:
        clauses.append(f"a way out is `{explanation.way_out}`")
    between = f"between {_apart_from(explanation.before, explanation.after)}"
    between += f" and {_apart_from(explanation.after, explanation.before)}"
    return sentence([f"{between}, {clauses[0]}", *clauses[1:]]) if clauses else ""


def moved_requirements(results: Iterable[Result]) -> list[str]:
    """A sentence for each environment in which any of the user's requirements could not be kept."""
    lines = {}
    for result in sorted(
        (one for one in results if one.moved), key=lambda one: release_order(one.tensorflow)
    ):
        changes = [
            f"{line} → {result.packages.get(name, 'left out')}"
            for name, line in result.moved.items()
        ]
        lines[result.lock_hash] = (
            f"On {result.tensorflow}, these requirements had to move: {', '.join(changes)}."
        )
    return list(lines.values())


def also_changed(boundary: Boundary) -> str:
    """The main packages that came with the new version, and so may be the cause."""
    old, new = boundary.before.packages, boundary.after.packages
    return ", ".join(
        f"{display_name(name)} {old.get(name, 'none')} → {new.get(name, 'none')}"
        for name in COMPANIONS
        if old and new and name != boundary.package and old.get(name) != new.get(name)
    )


def _release_or_minor(boundary: Boundary) -> str:
    _, after = boundary.versions
    version = Version(after)
    return (
        after
        if boundary.precision is Precision.RELEASE
        else f"{version.major}.{version.minor} (by {after})"
    )


def _by_its_package(change: Change, explanations: Sequence[Explanation]) -> str:
    """Such as "fixed in Keras 3.1.0, which changes between TensorFlow 2.16.1 and 2.16.2", if a run confirmed that."""
    before, after = change.boundary.before.cell, change.boundary.after.cell
    for one in explanations:
        if (
            one.versions
            and {one.before, one.after} == {before, after}
            and change.turn is not Turn.UNSURE
        ):
            name, (old, new) = display_name(one.package), one.versions
            if not one.adjacent:
                return f"{name_change(change)}, through {name} ({old} to {new})"
            releases = f"between TensorFlow {before.tensorflow} and {after.tensorflow}"
            return f"{change.turn} in {name} {new}, which changes {releases}"
    return ""


def _package_versions(explanation: Explanation) -> str:
    name = display_name(explanation.package)
    if explanation.versions is None:
        return name
    old, new = explanation.versions
    return f"{name} {new}" if explanation.adjacent else f"{name}, after {old} and by {new}"


def _apart_from(cell: Cell, other: Cell) -> str:
    """Names a cell by its release, and by whatever else tells it from the other."""
    axes = [(cell.target, other.target), (cell.mode, other.mode), (cell.variant, other.variant)]
    return " ".join(
        [cell.tensorflow, *(str(own) or "as released" for own, theirs in axes if own != theirs)]
    )


def _in_variants(names: CaseScope, variants: list[Variant], clause: str) -> str:
    return clause if names.is_plain else f"{names.name_variants(variants)}, {clause}"


def _with_what_else_changed(change: Change) -> str:
    changed = also_changed(change.boundary)
    return (
        f"{name_change(change)} (which also changed {changed})" if changed else name_change(change)
    )


def _changes(findings: Findings, scope: Scope) -> Iterator[str]:
    for change in findings.changes:
        clause = name_change(change) + limits_of(change, findings, scope)
        changed = also_changed(change.boundary)
        yield (
            f"{clause}. Also changed from {change.boundary.before.tensorflow}: {changed}"
            if changed
            else clause
        )


def _gaps(findings: Findings, scope: Scope) -> Iterator[str]:
    answering = [ranges for ranges in findings.series if ranges.answers]
    series_of: dict[str, list[Ranges]] = defaultdict(list)
    for ranges in answering:
        if ranges.untried:
            series_of[f"minors not tried: {listing(ranges.untried)}"].append(ranges)
        if ranges.unanswered:
            unanswered = scope.name_releases(ranges.unanswered, [ranges.hardware])
            series_of[f"tried, with no answer: {unanswered}"].append(ranges)
    for gap, series in series_of.items():
        yield gap if len(series) == len(answering) else f"{gap}, for {scope.name_series(series)}"
