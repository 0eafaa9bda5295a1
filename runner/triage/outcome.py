"""All that a triage found, and the sentences that say it. Plain text."""

from collections.abc import Iterable
from itertools import groupby

from msgspec import Struct
from packaging.version import Version

from runner.judge.ranges import shows_bug_on
from runner.model.axes import minor_of, release_order, version_of
from runner.model.result import Result, Verdict
from runner.reports.answers import answer_from, history
from runner.reports.findings import Findings
from runner.reports.phrases import listing, sentence
from runner.reports.sightings import sightings
from runner.triage.culprit import Inquiry


class Outcome(Struct, frozen=True, kw_only=True):
    results: tuple[Result, ...]
    """The releases as they come, in the modes that were asked for. Only these draw a boundary."""
    releases: tuple[Version, ...]
    """Every release that there is, oldest first."""
    other_modes: tuple[Result, ...] = ()
    inquiries: tuple[Inquiry, ...] = ()

    @property
    def latest(self) -> str:
        return str(self.releases[-1])

    @property
    def environments(self) -> int:
        swapped = [swap.result for inquiry in self.inquiries for swap in inquiry.swaps]
        return len({result.lock_hash for result in (*self.results, *swapped) if result.lock_hash})


def headline(outcome: Outcome) -> str:
    findings = Findings(outcome.results, outcome.latest)
    if not findings.affected:
        return answer_from(findings)
    in_latest = shows_bug_on(outcome.latest, findings.series)
    clauses = history(findings)
    if not clauses and not in_latest:
        clauses.append(f"reproduces {'; '.join(sightings(findings))}")
    oldest = min((release for ranges in findings.affected for release in ranges.affected), key=release_order)
    if not clauses and release_order(oldest) < release_order(outcome.latest):
        clauses.append(f"seen as far back as {oldest}")
    if in_latest:
        clauses.append(f"still present in the latest release, {outcome.latest}")
    elif in_latest is None:
        verdicts = {result.verdict for result in outcome.results if result.tensorflow == outcome.latest}
        why = ", where it fails in another way" if Verdict.OTHER_FAILURE in verdicts else ""
        clauses.append(f"not known for the latest release, {outcome.latest}{why}")
    return sentence(clauses)


def not_tried(outcome: Outcome) -> str:
    tried = {version_of(result.tensorflow) for result in outcome.results}
    tried_minors = {minor_of(version) for version in tried if version}
    minors = list(dict.fromkeys(map(minor_of, outcome.releases)))
    parts = _spans((f"{major}.{minor}", (major, minor) not in tried_minors) for major, minor in minors)
    for minor, patches in groupby(outcome.releases, key=minor_of):
        if minor in tried_minors:
            parts += _spans((str(patch), patch not in tried) for patch in patches)
    parts.sort(key=lambda span: Version(span.partition(" ")[0]))
    return f"Not tried: {', '.join(parts)}." if parts else ""


def blame(inquiry: Inquiry) -> str:
    before, after = inquiry.boundary.before, inquiry.boundary.after
    lead = f"From {before.tensorflow} to {after.tensorflow}"
    if swap := inquiry.decisive:
        side = after if swap.result.tensorflow == after.tensorflow else before
        # A pin can draw other packages after it, and then any of them may be the one.
        held = swap.result.packages
        moved = [name for name in side.packages if held.get(name, side.packages[name]) != side.packages[name]]
        who = moved[0] if len(moved) == 1 else "a dependency"
        pins = listing([f"{name} {pin} in place of {side.packages[name]}" for name, pin in swap.pins.items()])
        if drawn := [name for name in moved if name not in swap.pins]:
            pins += f" (which also changes {_some(drawn)})"
        effect = "has the bug" if swap.result.shows_bug else "does not have the bug"
        return f"{lead}, {who} moved the verdict: with {pins}, TensorFlow {side.tensorflow} {effect}."
    if not inquiry.changed:
        return f"{lead}, TensorFlow moved the verdict: no other package changed."
    rest = [name for name in inquiry.changed if name not in inquiry.cleared]
    if not inquiry.cleared:
        return f"{lead}, the cause is not known: {_some(rest)} changed too, and no swap gave an answer."
    swapped = f"swapping {_some(inquiry.cleared)} changed nothing"
    if not rest:
        return f"{lead}, TensorFlow moved the verdict: {swapped}."
    return f"{lead}, the verdict moved with TensorFlow or what was not swapped ({_some(rest)}): {swapped}."


def _spans(items: Iterable[tuple[str, bool]]) -> list[str]:
    runs = [[name for name, _ in run] for wanted, run in groupby(items, key=lambda item: item[1]) if wanted]
    return [run[0] if len(run) == 1 else f"{run[0]} to {run[-1]}" for run in runs]


def _some(names: list[str]) -> str:
    shown = names[:4]
    more = len(names) - len(shown)
    return listing([*shown, f"{more} more packages"] if more > 1 else names)
