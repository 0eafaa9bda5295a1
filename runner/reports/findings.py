"""What the results of one case's repro add up to. The answer and every report are worded from this."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from msgspec import Struct

from runner.judge.boundaries import Boundary
from runner.judge.ranges import Ranges, affected_ranges
from runner.model.axes import Mode, Place, Target, in_mode_order, minor_of, version_of
from runner.model.case import Role
from runner.model.result import Result, Verdict
from runner.reports.phrases import Scope, listing, name_places, places_in

NEVER_STARTED = frozenset((Verdict.NOT_RUN, Verdict.UNSUPPORTED, Verdict.ERROR))


class Turn(Struct, frozen=True):
    """A boundary, and every series that has it."""

    boundary: Boundary
    series: list[Ranges]


def idle_patches(results: Collection[Result]) -> set[str]:
    """Releases that are here only because a minor that ran means another patch on hardware where nothing did."""
    # Unlike in `Findings.ran`, an error counts: its row must show.
    ran = [result for result in results if result.verdict not in (Verdict.NOT_RUN, Verdict.UNSUPPORTED)]
    places = places_in(ran)
    asked = {result.tensorflow for result in results if (result.target, result.platform) in places}
    minors = {minor_of(version) for name in {result.tensorflow for result in ran} if (version := version_of(name))}
    others = {result.tensorflow for result in results} - asked
    return {name for name in others if (version := version_of(name)) and minor_of(version) in minors}


class Findings:
    def __init__(self, results: Iterable[Result], latest: str | None = None) -> None:
        self.results = [result for result in results if result.script is Role.REPRO]
        self.ran = [result for result in self.results if result.verdict not in NEVER_STARTED]
        self.latest = latest
        self.scope = Scope(self.results)
        self.ran_scope = self.scope if len(self.ran) == len(self.results) else self.scope.narrowed_to(self.ran)
        self.idle_patches = idle_patches(self.results)
        self.series = affected_ranges(self.results)
        self.affected = [ranges for ranges in self.series if any(ranges.answers.values())]
        self.turns = self._turns()

    def with_places(self, places: Iterable[Place]) -> str:
        """Such as " with cuda". Empty where all that ran was on one kind of CPU."""
        ran = self.ran_scope.places
        if len(ran) == 1 and ran[0][0] is Target.CPU:
            return ""
        return f" with {name_places(places)}"

    def name_series(self, series: Sequence[Ranges]) -> str:
        modes_of: dict[Place, list[Mode]] = defaultdict(list)
        for ranges in series:
            modes_of[ranges.place].append(ranges.mode)
        places_of: dict[str, list[Place]] = defaultdict(list)
        for place, modes in modes_of.items():
            places_of[listing(in_mode_order(modes))].append(place)
        return ", and ".join(modes + self.with_places(places) for modes, places in places_of.items())

    def name_turn(self, turn: Turn) -> str:
        """Limited to its own modes and places, unless it holds wherever a release shows the bug."""
        if len(turn.series) == sum(1 for ranges in self.affected if ranges.windows):
            return str(turn.boundary)
        return f"{turn.boundary} for {self.name_series(turn.series)}"

    def _turns(self) -> list[Turn]:
        turns: dict[tuple[int, int, str, str], Turn] = {}
        for ranges in self.affected:
            for edge in ranges.boundaries:
                after, before = self.scope.rank(edge.after.tensorflow), self.scope.rank(edge.before.tensorflow)
                key = after, before, str(edge), str(edge.also_changed)
                turns.setdefault(key, Turn(edge, [])).series.append(ranges)
        return [turns[key] for key in sorted(turns)]
