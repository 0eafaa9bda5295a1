"""The sentence or two that answer "where does this bug happen?" for one case."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from runner.judge.ranges import shows_bug_on
from runner.judge.signatures import printing
from runner.model.axes import version_of
from runner.model.result import Result, Verdict
from runner.reports.findings import Findings
from runner.reports.phrases import counted, listing, sentence
from runner.reports.sightings import never_reproduced, places_never_affected, sightings

_MOST_TURNS = 6
_MOST_GROUPS = 4
_LONGEST_QUOTE = 160


def answer(results: Sequence[Result], latest: str | None = None) -> str:
    """Plain text on one line. A workaround's results are ignored."""
    return answer_from(Findings(results, latest))


def answer_from(findings: Findings) -> str:
    if not findings.results:
        return "No results."
    if not findings.ran:
        return _nothing_ran(findings.results)
    if findings.affected:
        first = [f"reproduces {'; '.join(sightings(findings))}", *places_never_affected(findings)]
        second = [*history(findings), *_in_latest(findings), *_flakiness(findings), *_other_failures(findings)]
    elif any(ranges.answers for ranges in findings.series):
        first, second = [never_reproduced(findings)], _other_failures(findings)
    else:
        undeclared = any(result.verdict is Verdict.COMPLETED for result in findings.ran)
        lead = "no symptom is declared, so the call is yours" if undeclared else "no verdict on the bug"
        first, second = [f"{lead}: it {'; '.join(_behaviours(findings, findings.ran, 'fails'))}"], []
    return f"{sentence(first)} {sentence([*second, *_unanswered(findings)])}".rstrip()


def history(findings: Findings) -> list[str]:
    """Where the bug came and went, oldest first."""
    named = list(dict.fromkeys(findings.name_turn(turn) for turn in findings.turns[-_MOST_TURNS:]))
    earlier = len(findings.turns) - _MOST_TURNS
    return [counted(earlier, "earlier change"), *named] if earlier > 0 else named


def _nothing_ran(results: list[Result]) -> str:
    counts = Counter(result.verdict for result in results)
    tally = listing([f"{counts[verdict]} {verdict}" for verdict in Verdict if verdict in counts])
    reasons = {result.reason for result in results}
    why = sentence([_quote(reasons.pop())]) if len(reasons) == 1 else ""
    return f"No answer from {counted(len(results), 'cell')}: {tally}. {why}".rstrip()


def _flakiness(findings: Findings) -> list[str]:
    flaky = [result for result in findings.ran if result.verdict is Verdict.FLAKY and result.shows_bug]
    if not flaky:
        return []
    seen, runs = sum(result.runs_reproduced for result in flaky), sum(result.runs for result in flaky)
    return [f"flaky on {findings.ran_scope.name_cells(flaky)}, in {seen} of {runs} runs"]


def _other_failures(findings: Findings) -> list[str]:
    affected = {release for ranges in findings.affected for release in ranges.affected}
    unclear = [result for result in findings.ran if result.shows_bug is None and result.tensorflow not in affected]
    return _behaviours(findings, unclear, "fails in another way")


def _behaviours(findings: Findings, results: list[Result], fails: str) -> list[str]:
    groups: dict[tuple[Verdict, str], list[Result]] = defaultdict(list)
    for result in sorted(results, key=lambda result: (findings.scope.rank(result.tensorflow), result.key)):
        groups[result.verdict, result.signature].append(result)
    outputs = sum(verdict is Verdict.COMPLETED for verdict, _ in groups)
    clauses = []
    for (verdict, signature), group in list(groups.items())[-_MOST_GROUPS:]:
        verb = {Verdict.COMPLETED: "runs to its end", Verdict.FLAKY: "varies from run to run"}.get(verdict, fails)
        tells_apart = signature and (verdict is not Verdict.COMPLETED or outputs > 1)
        detail = f" {_manner(group[-1])}" if tells_apart else ""
        clauses.append(f"{verb} on {findings.ran_scope.name_cells(group)}{detail}")
    if (more := len(groups) - _MOST_GROUPS) > 0:
        clauses.append(f"has {counted(more, 'more outcome')}")
    return clauses


def _manner(result: Result) -> str:
    if result.verdict is Verdict.OTHER_FAILURE and result.observation and result.observation.ran_to_end:
        return f"by {printing(result.observation)}"
    return f"with {_quote(result.signature)}"


def _unanswered(findings: Findings) -> list[str]:
    """Releases on which nothing ran, unless the hardware that did run could not have run them."""
    settled = {result.tensorflow for result in findings.ran} | findings.idle_patches
    settled.update(
        result.tensorflow
        for result in findings.results
        if result.verdict is Verdict.UNSUPPORTED and (result.target, result.platform) in findings.ran_scope.places
    )
    missed = {result.tensorflow for result in findings.results if not result.verdict.is_real} - settled
    if findings.affected:
        # A custom build that was not run matters only while it may be the one place where the bug lives.
        missed = set(filter(version_of, missed))
    return [f"no answer on {findings.scope.name_releases(missed, findings.scope.places)}"] if missed else []


def _in_latest(findings: Findings) -> list[str]:
    if not findings.latest:
        return []
    shows_bug = shows_bug_on(findings.latest, findings.series)
    if shows_bug:
        return ["present in the latest release"]
    still_open = any(ranges.windows and not ranges.windows[-1].fixed for ranges in findings.affected)
    return [f"not known for the latest release, {findings.latest}"] if still_open and shows_bug is None else []


def _quote(line: str) -> str:
    line = " ".join(line.split()).rstrip(".")
    return line if len(line) <= _LONGEST_QUOTE else f"{line[: _LONGEST_QUOTE - 1]}…"
