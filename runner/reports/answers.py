"""Puts a conclusion into words, for the terminal, the table, the page, a badge and a comment. It decides nothing."""

import shlex
from collections import Counter, defaultdict
from collections.abc import Sequence

from runner.domain.axes import Mode, release_order, version_of
from runner.domain.background import Reported, Resource
from runner.domain.result import Result, Verdict
from runner.domain.symptom import Tolerance
from runner.judge import errors
from runner.judge.conclusion import (
    LEGACY_KERAS,
    NEVER_STARTED,
    Conclusion,
    Fate,
    Findings,
    Status,
    Turn,
    says_no,
)
from runner.judge.ranges import Hardware, Ranges, hardware_of
from runner.reports.history import history, name_change, package_history
from runner.reports.outputs import NameCells, number_clauses
from runner.reports.phrases import (
    CaseScope,
    Scope,
    capitalised,
    counted,
    failure_of,
    for_any_release,
    idle_patches,
    listing,
    lowered,
    quoted,
    sentence,
    setup_name,
    shortened,
    with_variant,
)

_MOST_VARIANTS = 8
_MOST_FAILURES = 4
_LONGEST_LINE = 160
_NO_SYMPTOM = "no symptom is declared, so the call is yours"
_FORCED_MODES = frozenset((Mode.EAGER, Mode.GRAPH, Mode.XLA))
_NEEDS = {
    Resource.CUDA: ("an NVIDIA GPU", "run this on a machine with one: {triage} --target cuda"),
    Resource.METAL: (
        "a Mac with Metal",
        "read the script, and run this on one: {triage} --target metal --backend native",
    ),
    Resource.WINDOWS: (
        "Windows",
        "run the saved case there, where tfmatrix does not run: python repro.py",
    ),
    Resource.NETWORK: (
        "the network",
        "read the script, and run it outside Docker: {triage} --backend native",
    ),
    Resource.FILES: (
        "a file or a package that the report does not hold",
        "name the package with `--with`, or put the file into a copy of the saved case's folder, and run: "
        "tfmatrix triage FOLDER",
    ),
    Resource.MEMORY: ("more memory", "run this on a larger machine: {triage}"),
}


def answer(conclusion: Conclusion) -> str:
    """Plain text. Each variant, and each long quotation, has a line of its own."""
    if report := conclusion.case.report:
        lines = [*_for_a_report(conclusion, report), _beyond_the_report(conclusion)]
    else:
        lines = _for_a_case(conclusion, CaseScope(conclusion))
    return "\n".join(filter(None, lines))


def _for_a_case(conclusion: Conclusion, names: CaseScope) -> list[str]:
    """Each variant gets an answer of its own, and variants with the same answer share it."""
    groups = names.grouped_by(lambda findings, scope: _for_a_variant(conclusion, findings, scope))
    if names.is_plain:
        return list(groups)
    ran = [result for findings in conclusion.by_variant.values() for result in findings.ran]
    if any(result.has_no_symptom for result in ran) and not conclusion.fates:
        breaks = names.grouped_by(lambda findings, scope: "; ".join(_breaks(findings, scope)))
        return [
            _what_it_does(
                _NO_SYMPTOM, _behaviours(ran, names.name_cells, conclusion.case.tolerance, "fails")
            ),
            *(
                sentence([f"{names.name_variants(own)}, {text}"])
                for text, own in breaks.items()
                if text
            ),
        ]
    said = list(groups.items())
    if len(said) > _MOST_VARIANTS:
        said.sort(key=lambda group: not conclusion.by_variant[group[1][0]].affected)
    lines = [
        f"{capitalised(names.name_variants(own))}: {lowered(text)}"
        for text, own in said[:_MOST_VARIANTS]
    ]
    if left_out := sum(len(variants) for _, variants in said[_MOST_VARIANTS:]):
        lines.append(f"The table has {counted(left_out, 'more variant')}.")
    return lines + [sentence([clause]) for clause in package_history(conclusion)[:_MOST_VARIANTS]]


def _for_a_variant(conclusion: Conclusion, findings: Findings, scope: Scope) -> str:
    if not findings.results:
        return "No results."
    if not findings.ran:
        return _nothing_ran(findings.results)
    tolerance = conclusion.case.tolerance
    if not findings.has_answers:
        lead = (
            _NO_SYMPTOM
            if any(result.has_no_symptom for result in findings.ran)
            else "no verdict on the bug"
        )
        does = _what_it_does(
            lead, _behaviours(findings.ran, scope.ran.name_cells, tolerance, "fails")
        )
        return "\n".join(
            filter(
                None, [does, sentence([*_breaks(findings, scope), *_unanswered(findings, scope)])]
            )
        )
    if findings.affected:
        first = [
            f"reproduces {'; '.join(_sightings(findings, scope))}",
            *_never_affected(findings, scope),
        ]
        second = [
            *history(findings, scope, conclusion.case.explanations),
            *_fate_beyond_the_history(findings.fates[0], findings),
            *_in_latest(conclusion, findings),
            *_figure(findings),
            *_flakiness(findings, scope),
        ]
    else:
        cleared = _name_cleared(
            [result for result in findings.ran if result.shows_bug is False], scope
        )
        first, second = [f"{'not' if conclusion.fates else 'never'} reproduced on {cleared}"], []
    failures = _behaviours(
        findings.inconclusive, scope.ran.name_cells, tolerance, "fails in another way"
    )
    headline = f"{sentence(first)} {sentence([*second, *_unanswered(findings, scope)])}".rstrip()
    return "\n".join([headline, *(sentence([clause]) for clause in failures)])


def _nothing_ran(results: list[Result]) -> str:
    counts = Counter(result.verdict for result in results)
    tally = listing([f"{counts[verdict]} {verdict}" for verdict in Verdict if verdict in counts])
    first = f"No answer from {counted(len(results), 'cell')}: {tally}."
    if len({result.reason for result in results}) == 1:
        return f"{first} {sentence([quoted(results[0].reason)])}"
    reasons = Counter(map(for_any_release, results)).most_common(_MOST_FAILURES)
    return "\n".join(
        [first, *(sentence([f"{counted(count, 'cell')}: {quoted(why)}"]) for why, count in reasons)]
    )


def _sightings(findings: Findings, scope: Scope) -> list[str]:
    series_at: dict[Hardware, list[Ranges]] = defaultdict(list)
    for ranges in findings.series:
        series_at[ranges.hardware].append(ranges)
    places_of: dict[tuple[tuple[str, ...], str], list[Hardware]] = defaultdict(list)
    for place, series in series_at.items():
        for releases, agreeing in _agreeing_modes(series):
            places_of[tuple(releases), _in_modes(scope, releases, agreeing, series)].append(place)
    return [
        f"on {scope.name_releases(releases, places)}{scope.with_places(places)}{modes}"
        for (releases, modes), places in places_of.items()
    ]


def _agreeing_modes(series: list[Ranges]) -> list[tuple[list[str], list[Ranges]]]:
    """Modes share a clause if they differ only where one of them has no answer."""
    groups: list[tuple[list[str], list[Ranges]]] = []
    for affected, ranges in sorted(
        ((ranges.affected, ranges) for ranges in series), key=lambda pair: -len(pair[0])
    ):
        if not affected:
            break
        for releases, agreeing in groups:
            if [release for release in releases if release in ranges.answers] == affected:
                agreeing.append(ranges)
                break
        else:
            groups.append((affected, [ranges]))
    return groups


def _in_modes(
    scope: Scope, releases: list[str], agreeing: list[Ranges], series: list[Ranges]
) -> str:
    if scope.modes == [Mode.AS_WRITTEN]:
        return ""
    yes = [mode for mode in scope.modes if any(ranges.mode is mode for ranges in agreeing)]
    no = [
        ranges.mode
        for ranges in series
        if all(ranges.answers.get(release) is False for release in releases)
    ]
    if no and set(no) == _FORCED_MODES.union(ranges.mode for ranges in series).difference(yes):
        text = f", {listing(yes)} only"
    else:
        text = f", in {listing(yes)} {'mode' if len(yes) == 1 else 'modes'}"
        text += f" but not {' or '.join(no)}" if no else ""
    gaps = [
        f"{ranges.mode} on {scope.name_releases(missing, [ranges.hardware])}"
        for ranges in agreeing[1:]
        if (missing := [release for release in releases if release not in ranges.answers])
    ]
    return f"{text} (no answer for {', or for '.join(gaps)})" if gaps else text


def _never_affected(findings: Findings, scope: Scope) -> list[str]:
    """Custom builds stand apart here: a bug in a fork leaves the releases beside it never affected."""
    affected = {ranges.hardware for ranges in findings.series if ranges.windows}
    cleared = [
        result
        for result in findings.ran
        if result.shows_bug is False
        and hardware_of(result) not in affected
        and version_of(result.tensorflow)
    ]
    return [f"never reproduced on {_name_cleared(cleared, scope)}"] if cleared else []


def _name_cleared(cleared: list[Result], scope: Scope) -> str:
    """Named within all that was asked for, so that hardware and modes that gave no answer are not read as cleared."""
    modes = scope.modes
    speaks_for_itself = modes == [Mode.AS_WRITTEN] or _FORCED_MODES.issubset(modes)
    tried = (
        ""
        if speaks_for_itself
        else f", having tried {listing(modes)} {'mode' if len(modes) == 1 else 'modes'}"
    )
    sole_place = scope.with_places(scope.places) if len(scope.places) == 1 else ""
    return f"{scope.name_cells(cleared)}{sole_place}{tried}"


def _fate_beyond_the_history(fate: Fate, findings: Findings) -> list[str]:
    """A fix may come later than the change that ended the symptom, and a change later than a fix."""
    if fate.proof is None or not says_no(fate.proof):
        return []
    turn = Turn.FIXED if fate.status is Status.FIXED else Turn.CHANGED
    told = {(change.turn, change.boundary.after.tensorflow) for change in findings.changes}
    if (turn, fate.proof.tensorflow) in told and fate.sighting in findings.results:
        return []
    return [
        f"{turn} by {setup_name(fate.proof) if _is_legacy(fate.proof) else fate.proof.tensorflow}"
    ]


def _in_latest(conclusion: Conclusion, findings: Findings) -> list[str]:
    latest, variant = conclusion.latest, findings.results[0].variant
    # A pin that was tried on one old release need not say that the latest is unknown.
    is_side_check = variant and len(conclusion.by_variant) > 1
    if not latest or (
        is_side_check and all(result.tensorflow != latest for result in findings.results)
    ):
        return []
    status = conclusion.status_on(latest, variant)
    if status is Status.PRESENT:
        return ["present in the latest release"]
    still_open = any(ranges.windows and not ranges.windows[-1].fixed for ranges in findings.series)
    return (
        [f"not known for the latest release, {latest}"]
        if still_open and status is Status.UNDECIDED
        else []
    )


def _figure(findings: Findings) -> list[str]:
    newest = next(
        (result for result in reversed(findings.ran) if result.shows_bug and result.measurement),
        None,
    )
    if newest is None or newest.measurement is None:
        return []
    if figure := newest.measurement.figure:
        return [
            f"on {newest.tensorflow} {'it takes' if newest.measurement.ratio else 'its memory'} {figure}"
        ]
    return [f"on {newest.tensorflow} {lowered(quoted(newest.reason))}"]


def _flakiness(findings: Findings, scope: Scope) -> list[str]:
    flaky = [
        result for result in findings.ran if result.verdict is Verdict.FLAKY and result.shows_bug
    ]
    if not flaky:
        return []
    seen, runs = (
        sum(result.runs_reproduced for result in flaky),
        sum(result.runs for result in flaky),
    )
    return [f"flaky on {scope.ran.name_cells(flaky)}, in {seen} of {runs} runs"]


def _unanswered(findings: Findings, scope: Scope) -> list[str]:
    """Releases on which nothing ran, unless the hardware that did run could not have run them."""
    settled = {result.tensorflow for result in findings.ran} | idle_patches(findings.results)
    settled.update(
        result.tensorflow
        for result in findings.results
        if result.verdict is Verdict.UNSUPPORTED and hardware_of(result) in scope.ran.places
    )
    missed = {result.tensorflow for result in findings.results if not result.is_real} - settled
    if findings.affected:
        # A custom build that was not run matters only while it may be the one place where the bug lives.
        missed = set(filter(version_of, missed))
    return [f"no answer on {scope.name_releases(missed, scope.places)}"] if missed else []


def _breaks(findings: Findings, scope: Scope) -> list[str]:
    has_several_series = len(scope.ran.places) > 1 or len(scope.ran.modes) > 1
    return [
        f"{name_change(change)} for {scope.name_series(change.series)}"
        if has_several_series
        else name_change(change)
        for change in findings.breaks[-_MOST_FAILURES:]
    ]


def _what_it_does(lead: str, clauses: Sequence[str]) -> str:
    text = sentence([f"{lead}: it {clauses[0]}", *clauses[1:]])
    return text if len(text) <= _LONGEST_LINE else sentence([f"{lead}: it " + ";\n".join(clauses)])


def _behaviours(
    results: list[Result], name_cells: NameCells, tolerance: Tolerance | None, fails: str
) -> list[str]:
    """What the results that say neither yes nor no do. Each clause goes on from "it"."""
    clauses = number_clauses(
        [result for result in results if result.has_no_symptom], name_cells, tolerance
    )
    groups: dict[tuple[Verdict, str], list[Result]] = defaultdict(list)
    for result in results:
        if not result.has_no_symptom:
            groups[
                result.verdict, "" if result.verdict is Verdict.COMPLETED else result.signature
            ].append(result)
    for (verdict, _), group in list(groups.items())[-_MOST_FAILURES:]:
        if verdict is Verdict.COMPLETED:
            clauses.append(
                f"has no verdict on {name_cells(group)}: {lowered(quoted(group[-1].reason))}"
            )
        else:
            verb = "varies from run to run" if verdict is Verdict.FLAKY else fails
            clauses.append(f"{verb} on {name_cells(group)}{_manner(group[-1])}")
    if len(groups) > _MOST_FAILURES:
        clauses.append(f"has {counted(len(groups) - _MOST_FAILURES, 'more outcome')}")
    return clauses


def _manner(result: Result) -> str:
    if errors.is_for_people(result.signature):
        place = errors.failing_place(result.observation) if result.observation else ""
        # A script's own line is plain to see in its output. In a project, the file is not.
        at = f" at {place}" if "/" in place and place not in failure_of(result) else ""
        return f"{at} with {failure_of(result)}" if result.signature else ""
    return f" by {errors.printing(result.observation)}" if result.observation else ""


def _for_a_report(conclusion: Conclusion, report: Reported) -> list[str]:
    """The answer to a report leads with what became of its bug, and speaks of the reporter's own set-up."""
    own = conclusion.own
    if conclusion.fate:
        return [
            " ".join(
                [
                    sentence(_seen(conclusion, report, conclusion.fate)),
                    *_caveats(conclusion, report),
                ]
            )
        ]
    if conclusion.status is Status.NEEDS:
        return [_needs(report)]
    if conclusion.status is Status.NOT_SEEN and own:
        return [
            f"Not seen in the reporter's set-up ({setup_name(own)}){_nor_elsewhere(conclusion)}."
        ]
    lines = [sentence([f"no answer: {_why_undecided(conclusion, report)}"])]
    ran = [result for result in conclusion.results if result.verdict not in NEVER_STARTED]
    if len(ran) > 1 and not conclusion.case.symptom:
        lines += _for_a_case(conclusion, CaseScope(conclusion))
    return lines


def _beyond_the_report(conclusion: Conclusion) -> str:
    """Sightings in modes or variants that the triage did not ask about, where its answer would hide them."""
    newest = max(
        (release_order(fate.sighting.tensorflow) for fate in conclusion.fates), default=None
    )
    others = [
        result
        for result in conclusion.results
        if result.shows_bug and (newest is None or release_order(result.tensorflow) > newest)
    ]
    return (
        f"Beyond what the report asks, it reproduces on {CaseScope(conclusion).name_cells(others)}."
        if others
        else ""
    )


def _seen(conclusion: Conclusion, report: Reported, fate: Fate) -> list[str]:
    """A range is drawn over the releases as they come, so a sighting under the reporter's pins stands apart."""
    main, last = conclusion.main, fate.sighting
    scope = Scope(main.results)
    clauses = [
        *history(main, scope, conclusion.case.explanations),
        *_fate_beyond_the_history(fate, main),
    ]
    oldest = next(result for result in conclusion.results if result.shows_bug)
    name = setup_name(last) if _is_legacy(last) else last.tensorflow
    is_latest = last.tensorflow == conclusion.latest
    is_present = fate.status is Status.PRESENT and bool(is_latest or report.cannot_run)
    if last is conclusion.own and last not in main.results:
        seen = f"seen in the reporter's set-up ({setup_name(last)})"
        if any(
            result.shows_bug is False and result.tensorflow == last.tensorflow
            for result in main.results
        ):
            seen += f", but not on {last.tensorflow} as it comes"
        clauses.append(seen)
    elif not clauses and not is_present:
        where = "; ".join(_sightings(main, scope)) if last in main.results else f"on {name}"
        clauses.append(f"reproduces {where}")
    elif not clauses and oldest.tensorflow != last.tensorflow:
        clauses.append(f"seen as far back as {oldest.tensorflow}")
    if is_present and is_latest:
        return [*clauses, f"still present in the latest release, {name}"]
    if is_present and _is_legacy(last):
        clauses.append(f"still present in {name}")
    elif is_present:
        clauses.append(f"still present in {name}, the newest release tried that runs the script")
    in_latest = [result for result in fate.later if result.tensorflow == conclusion.latest]
    if not conclusion.latest or any(map(says_no, in_latest)):
        return clauses
    failed = [
        result
        for result in conclusion.results
        if (result.tensorflow, result.mode, result.verdict)
        == (conclusion.latest, last.mode, Verdict.OTHER_FAILURE)
    ]
    return [
        *clauses,
        f"not known for the latest release, {conclusion.latest}{_where_it(failed[0]) if failed else ''}",
    ]


def _where_it(failed: Result) -> str:
    if failed.observation and failed.observation.timed_out:
        return ", where it runs out of time"
    if not errors.is_for_people(failed.signature):
        return ", where it prints something else"
    return ", where it fails in another way"


def _caveats(conclusion: Conclusion, report: Reported) -> list[str]:
    notes = []
    fate, own = conclusion.fate, conclusion.own
    if (
        fate
        and fate.status is Status.CHANGED
        and any(result.shows_bug is False for result in fate.later)
    ):
        notes.append("Whether the new output is right is your call.")
    if report.stand_ins:
        notes.append(f"It was seen with stand-in data for {listing(report.stand_ins)}.")
    nearest = "the nearest to " if report.differences else ""
    if own and own.shows_bug is False:
        notes.append(f"It was not seen in {nearest}the reporter's set-up ({setup_name(own)}).")
    elif own and own.verdict in NEVER_STARTED:
        notes.append(f"The reporter's set-up ({setup_name(own)}) could not be run.")
    if report.error_is_assumed:
        notes.append(
            "The report quotes no error, so the failure in its set-up is taken to be the bug."
        )
    if report.variant:
        notes.append(f"The releases were run {with_variant(report.variant)}.")
    return notes


def _needs(report: Reported) -> str:
    first = report.needs[0]
    lacking = listing([_NEEDS[need.resource][0] for need in report.needs])
    lead = "Needs" if first.is_certain else "Not seen here, and may need"
    how = _NEEDS[first.resource][1].format(triage=shlex.join(["tfmatrix", "triage", report.source]))
    return (
        f'{lead} {lacking} ("{shortened(quoted(first.words), _LONGEST_LINE)}"). To settle it, {how}'
    )


def _why_undecided(conclusion: Conclusion, report: Reported) -> str:
    if not (own := conclusion.own or next(reversed(conclusion.main.results), None)):
        return "nothing was run"
    where = f"on {setup_name(own)}"
    if conclusion.own and not report.differences:
        where = f"in the reporter's set-up ({setup_name(own)})"
    seen = own.observation
    if own.verdict in NEVER_STARTED:
        return f"the script could not be run {where}: {quoted(seen.fault if seen and seen.fault else own.reason)}"
    if seen and seen.timed_out:
        return f"the script ran out of time {where}; --timeout gives it more"
    if seen and not seen.ran_to_end:
        return f"{where} the script fails in a way that the report does not describe: {failure_of(own)}"
    if not report.has_claim:
        return "the script runs, and none of what it does could be matched with the report"
    if conclusion.case.symptom and own.verdict is not Verdict.NOT_REPRODUCED:
        return f"{where}, {lowered(quoted(own.reason))}"
    if not report.absence_counts and (conclusion.own or not conclusion.case.symptom):
        return f"{where} the script runs, but what it does could not be matched with the report"
    if conclusion.own and report.differences:
        return f"not seen {where}{_nor_elsewhere(conclusion)}, but the reporter had {listing(report.differences)}"
    if conclusion.own:
        return f"not seen {where}{_nor_elsewhere(conclusion)}, but {listing(report.stand_ins)} was stand-in data"
    clean = _clean_releases(conclusion) or [own.tensorflow]
    return f"not seen on {listing(clean)}, and the reporter's own release is not known"


def _nor_elsewhere(conclusion: Conclusion) -> str:
    others = [
        name
        for name in _clean_releases(conclusion)
        if not (conclusion.own and name == conclusion.own.tensorflow)
    ]
    return f", nor on {listing(others)}" if others else ""


def _clean_releases(conclusion: Conclusion) -> list[str]:
    return list(
        dict.fromkeys(
            result.tensorflow for result in conclusion.main.results if result.shows_bug is False
        )
    )


def _is_legacy(result: Result) -> bool:
    return LEGACY_KERAS in result.env.items()
