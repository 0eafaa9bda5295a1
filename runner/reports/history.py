"""Where a bug came and went, and the gaps in what was tried."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby

from runner.judge.boundaries import Boundary
from runner.judge.ranges import Ranges, affected_ranges
from runner.model.axes import Variant
from runner.model.result import Result
from runner.reports.boundaries import also_changed, name_backports, name_boundary
from runner.reports.findings import Findings, SharedBoundary
from runner.reports.phrases import Scope, counted, listing, sentence
from runner.reports.requirements import moved_requirements
from runner.reports.variants import CaseFindings

_MOST_BOUNDARIES = 6


def history(findings: Findings) -> list[str]:
    """A clause for each of the newest boundaries of one variant, oldest first."""

    def kind(shared: SharedBoundary) -> tuple[bool, str]:
        edge = shared.boundary
        return edge.is_fix and edge.is_certain and edge.is_within_a_minor, findings.limits_of(shared)

    clauses = []
    for (in_patches, limits), neighbours in groupby(findings.boundaries[-_MOST_BOUNDARIES:], key=kind):
        edges = [shared.boundary for shared in neighbours]
        names = [name_backports(edges)] if in_patches and len(edges) > 1 else map(name_boundary, edges)
        clauses += [name + limits for name in names]
    earlier = len(findings.boundaries) - _MOST_BOUNDARIES
    return [*([counted(earlier, "earlier change")] if earlier > 0 else []), *dict.fromkeys(clauses)]


def case_history(case: CaseFindings) -> list[str]:
    """`history` for every variant, then `package_history`."""
    groups = case.grouped_by(lambda findings: "; ".join(history(findings)))
    along_releases = [_in_variants(case, variants, text) for text, variants in groups.items() if text]
    return [*along_releases, *package_history(case)]


def package_history(case: CaseFindings) -> list[str]:
    """The boundaries along each pinned package: "with TensorFlow held at 2.18.0, fixed in Keras 3.13.0"."""
    clauses = []
    for package in sorted({package for variant in case.by_variant for package, _ in variant.pins}):
        cells_of: dict[tuple[Variant, str], list[Result]] = defaultdict(list)
        for ranges in affected_ranges(case.results, along=package):
            if edges := ranges.boundaries:
                story = "; ".join(map(_with_what_else_changed, edges[-_MOST_BOUNDARIES:]))
                cells_of[ranges.held.variant, story].append(edges[-1].after)
        scope = Scope([result for findings in case.by_variant.values() for result in findings.ran])
        for (variant, story), cells in cells_of.items():
            held = f"{scope.name_cells(cells)} and {variant}" if variant else scope.name_cells(cells)
            clauses.append(f"with TensorFlow held at {held}, {story}")
    return clauses


def history_lines(case: CaseFindings) -> list[str]:
    """Every boundary and gap, a sentence each."""
    variants_of: dict[str, list[Variant]] = defaultdict(list)
    for variant, findings in case.by_variant.items():
        for clause in (*_boundaries(findings), *_gaps(findings)):
            variants_of[clause].append(variant)
    along_releases = [_in_variants(case, variants, clause) for clause, variants in variants_of.items()]
    return [sentence([clause]) for clause in (*along_releases, *package_history(case))] + moved_requirements(
        case.results
    )


def _in_variants(case: CaseFindings, variants: list[Variant], clause: str) -> str:
    return clause if case.is_plain else f"{case.name_variants(variants)}, {clause}"


def _with_what_else_changed(edge: Boundary) -> str:
    changed = also_changed(edge)
    return f"{name_boundary(edge)} (which also changed {changed})" if changed else name_boundary(edge)


def _boundaries(findings: Findings) -> Iterator[str]:
    for shared in findings.boundaries:
        edge = shared.boundary
        clause = name_boundary(edge) + findings.limits_of(shared)
        changed = also_changed(edge)
        yield f"{clause}. Also changed from {edge.before.tensorflow}: {changed}" if changed else clause


def _gaps(findings: Findings) -> Iterator[str]:
    answering = [ranges for ranges in findings.series if ranges.answers]
    series_of: dict[str, list[Ranges]] = defaultdict(list)
    for ranges in answering:
        if ranges.untried:
            series_of[f"minors not tried: {listing(ranges.untried)}"].append(ranges)
        if ranges.unanswered:
            unanswered = findings.scope.name_releases(ranges.unanswered, [ranges.place])
            series_of[f"tried, with no answer: {unanswered}"].append(ranges)
    for gap, series in series_of.items():
        yield gap if len(series) == len(answering) else f"{gap}, for {findings.name_series(series)}"
