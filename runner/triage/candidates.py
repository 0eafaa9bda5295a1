"""Lists what a report's script was seen to do, for a reader to pick the bug from."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from runner.domain.axes import Cell, Mode, release_order
from runner.domain.observation import Observation
from runner.domain.symptom import Candidate, Symptom
from runner.intake.candidates import Program, Report
from runner.judge import errors, symptoms
from runner.triage.claims.account import back_end_of
from runner.triage.claims.error_claim import symptom_of
from runner.triage.claims.printing import as_shown, own_output
from runner.triage.runs import ReportRuns

_MOST_CANDIDATES = 12
_LAST_LINES_CONSIDERED = 4 * _MOST_CANDIDATES
_MOST_WARNINGS = 3


def list_candidates(
    runs: ReportRuns, report: Report, program: Program, cells: Sequence[Cell]
) -> tuple[Candidate, ...]:
    """Returns what the program does in those cells, on other back ends, and in eager mode."""
    ordered = sorted(dict.fromkeys(cells), key=lambda cell: release_order(cell.tensorflow))
    oldest = ordered[0]
    places = {f"{cell.tensorflow} {cell.variant}".rstrip(): (program, cell) for cell in ordered}
    for other in report.programs:
        if back_end_of(other) != back_end_of(program):
            places.setdefault(f"{oldest.tensorflow} on {back_end_of(other)}", (other, oldest))
    observations = {}
    for name, place in places.items():
        if first := runs.first_run(*place):
            second = runs.second_run(*place)
            observations[name] = [first, second] if second else [first]
    return (*candidates_in(observations), *_difference_from_eager(runs, program, oldest))


def candidates_in(runs: Mapping[str, Sequence[Observation]]) -> tuple[Candidate, ...]:
    """Returns what the script does, given its runs on each release.

    What tells the releases apart comes first, and what they have in common fills the rest.
    """
    symptoms_seen: list[Symptom] = []
    for runs_on_a_release in runs.values():
        symptoms_seen += _steady_symptoms(runs_on_a_release)
    telling, common = [], []
    for symptom in dict.fromkeys(symptoms_seen):
        releases = tuple(name for name in runs if symptoms.shows(runs[name][0], symptom))
        if 0 < len(releases) < len(runs):
            telling.append(Candidate(symptom, releases))
        elif releases and not symptom.warns:  # A warning that every release logs is just noise.
            common.append(Candidate(symptom, releases))
    if len(telling) > _MOST_CANDIDATES:
        return _fair_share(telling, list(runs))
    room = _MOST_CANDIDATES - len(telling)
    return (*telling, *common[max(0, len(common) - room) :])


def _fair_share(candidates: Sequence[Candidate], releases: Sequence[str]) -> tuple[Candidate, ...]:
    """Keeps as many for each release. They are its last, since a script ends with its results."""
    share = max(1, _MOST_CANDIDATES // len(releases))
    kept = set()
    for release in releases:
        own = [candidate for candidate in candidates if candidate.releases[0] == release]
        kept.update(own[-share:])
    return tuple(candidate for candidate in candidates if candidate in kept)


def _steady_symptoms(runs: Sequence[Observation]) -> list[Symptom]:
    """Returns what the first run did and the others did too: warnings, output, and its ending."""
    first, *others = runs
    pieces = [errors.stable_piece([warning]) for warning in symptoms.warnings_in(first)]
    warnings = [Symptom(warns=piece) for piece in pieces if piece and " " in piece]
    lines = own_output(first)
    printed = [Symptom(shows=(as_shown(line, lines),)) for line in lines[-_LAST_LINES_CONSIDERED:]]
    steady = []
    for symptom in (*warnings[:_MOST_WARNINGS], *printed, _ending_of(first)):
        if symptom and all(symptoms.shows(run, symptom) for run in others):
            steady.append(symptom)
    return steady


def _ending_of(run: Observation) -> Symptom | None:
    if run.signal:
        return Symptom(signal=run.signal)
    if run.timed_out:
        return Symptom(hangs=True)
    if run.exceptions:
        return symptom_of(run)
    return Symptom(completes=True) if run.ran_to_end else None


def _difference_from_eager(runs: ReportRuns, program: Program, cell: Cell) -> list[Candidate]:
    """Returns a candidate if a script that traces a function prints other values when eager."""
    run = runs.first_run(program, cell)
    if run is None or not run.ran_to_end or not run.traced:
        return []
    if not any(line.values for line in own_output(run)):
        return []
    symptom = Symptom(differs=Mode.EAGER.value)
    result = runs.of(program, replace(program.header, symptom=symptom, correct=None)).run(cell)
    return [Candidate(symptom, (cell.tensorflow,))] if result.shows_bug else []
