"""Runs one script, as it is or changed, and asks the judge whether two of its results agree."""

import copy
import math
import re
from collections.abc import Mapping

from msgspec.structs import replace

from runner.domain.axes import Cell
from runner.domain.case import OUR_FOLDER, Script
from runner.domain.events import Notice, activity
from runner.domain.printed import Agreement, Comparison
from runner.domain.result import Result, Verdict
from runner.domain.symptom import Symptom
from runner.engine.engine import Engine
from runner.judge.values.groups import compare_results
from runner.matrix.cases import changed

_CHANCY = re.compile(rb"random|shuffle|thread|time|parallel", re.IGNORECASE)
_RUNS_OF_A_FAILURE, _RUNS_IF_CHANCY, _RUNS_FOR_A_RATE, _MOST_RUNS = 2, 5, 20, 60
_CHANCE_OF_BEING_WRONG, _SIGNIFICANCE = 0.01, 0.025
_SLOWDOWN_WHEN_WATCHED = 5


class Trials:
    """Every run goes through the cache, so a search that was interrupted gets back to its place without running."""

    def __init__(self, engine: Engine, script: Script, file_name: str) -> None:
        """`file_name` is what the user calls the script's own file."""
        symptom = script.header.symptom
        if symptom and symptom.differs:
            # The first cell is the reference here, whatever the header names.
            script = changed(script, header=replace(script.header, symptom=None, correct=None))
        self.engine = engine
        self.script = script
        self.sources = {name: text for name, text in script.files if _is_the_users_code(name)}
        self._file_name = file_name
        self._ignores_libraries = False
        """Set once the difference is known to be in the script's own output, and not only in a progress bar."""
        self.runs_to_agree = 1
        """More than one where the script goes wrong only now and then."""

    def say(self, text: str) -> None:
        self.engine.emit(Notice(text))

    def shown(self, file: str) -> str:
        return self._file_name if file == self.script.file_name else file

    def with_files(self, files: Mapping[str, bytes]) -> "Trials":
        """Trials of the script in which `files` replace its own, or join them."""
        other = copy.copy(self)
        other.script = changed(
            self.script, files=tuple((dict(self.script.files) | dict(files)).items())
        )
        other.sources = {name: files.get(name, text) for name, text in self.sources.items()}
        return other

    def first_results(self, reference: Cell, other: Cell) -> tuple[Result, Result]:
        """Both cells, with the repeats that it takes to tell a difference from chance."""

        def both(runs: int = 0, *, inspect: bool = False) -> tuple[Result, Result]:
            return self.run(reference, runs=runs, inspect=inspect), self.run(
                other, runs=runs, inspect=inspect
            )

        pair = both(self.engine.options.repeat or self.script.header.repeat or 0)
        if not all(one.is_answer for one in pair) or any(one.measurement for one in pair):
            return pair
        if all(one.has_no_symptom for one in pair) and not self.compare(*pair).agrees:
            pair = both(inspect=True)
            if all(one.has_no_symptom for one in pair):
                own = [_without_libraries(one) for one in pair]
                self._ignores_libraries = not self.compare(own[1], own[0]).agrees
                return pair
        is_slow = any(one.observation and one.observation.timed_out for one in pair)
        is_chancy = any(map(_CHANCY.search, self.sources.values())) and not is_slow
        if is_chancy or any(map(goes_wrong, pair)):
            pair = both(_RUNS_IF_CHANCY if is_chancy else _RUNS_OF_A_FAILURE)
        if flaky := next((one for one in pair if one.verdict is Verdict.FLAKY), None):
            self.say(f"It goes wrong only now and then, so each cell gets {_RUNS_FOR_A_RATE} runs.")
            self._count_as_symptom(flaky)
            pair = both(_RUNS_FOR_A_RATE)
            rate = max(one.runs_reproduced / one.runs for one in pair)
            needed = math.log(_CHANCE_OF_BEING_WRONG) / math.log(1 - rate) if 0 < rate < 1 else 1
            self.runs_to_agree = min(math.ceil(needed), _MOST_RUNS)
            pair = both(self.runs_to_agree)
        return pair

    def _count_as_symptom(self, flaky: Result) -> None:
        """The judge counts the runs that show a symptom, and not those that merely fail."""
        if seen := None if self.script.header.symptom else flaky.observation:
            error = seen.exceptions[0].name if seen.exceptions else None
            symptom = Symptom(raises=error, signal=seen.signal, hangs=seen.timed_out)
            if symptom != Symptom():
                self.script = changed(
                    self.script, header=replace(self.script.header, symptom=symptom)
                )

    def run(
        self,
        cell: Cell,
        files: Mapping[str, bytes] | None = None,
        *,
        runs: int = 0,
        inspect: bool = False,
        keeping: str = "",
    ) -> Result:
        """`files` replace the script's own, or join them. `keeping` names a file to bring back from a watched run."""
        run = self.engine.run_of(self.with_files(files).script if files else self.script, cell)
        if keeping:
            recording = replace(run.recording, kept_files=keeping)
            run = replace(run, recording=recording, timeout=run.timeout * _SLOWDOWN_WHEN_WATCHED)
        with activity(self.engine.emit, str(cell), "running"):
            return self.engine.evaluate_run(run, 1, at_least=runs, inspect=inspect)

    def trial(
        self, cell: Cell, reference: Result, files: Mapping[str, bytes] | None = None
    ) -> Result:
        """A result that agrees with the reference has had enough runs for a flaky failure to show."""
        result = self.run(cell, files)
        if self.runs_to_agree > 1 and self.compare(result, reference).agrees:
            return self.run(cell, files, runs=self.runs_to_agree)
        return result

    def agrees(
        self, cell: Cell, reference: Result, files: Mapping[str, bytes] | None = None
    ) -> bool:
        return self.compare(self.trial(cell, reference, files), reference).agrees

    def compare(self, ours: Result, reference: Result) -> Comparison:
        if not (ours.is_answer and reference.is_answer):
            return Comparison(Agreement.CANNOT_TELL, (reference if ours.is_answer else ours).reason)
        if ours.shows_bug is not None and reference.shows_bug is not None:
            return Comparison(
                Agreement.IDENTICAL
                if ours.shows_bug == reference.shows_bug
                else Agreement.DIFFERENT
            )
        if ours.has_no_symptom and reference.has_no_symptom:
            if self._ignores_libraries:
                ours, reference = _without_libraries(ours), _without_libraries(reference)
            return compare_results(ours, reference, self.script.header.tolerance)
        is_alike = (
            goes_wrong(ours) and goes_wrong(reference) and ours.signature == reference.signature
        )
        return Comparison(Agreement.IDENTICAL if is_alike else Agreement.DIFFERENT)


def is_beyond_chance(reference: Result, other: Result) -> bool:
    """Whether `other` shows the symptom more often than `reference`, by Fisher's exact test."""
    sightings = reference.runs_reproduced + other.runs_reproduced
    ways = sum(
        math.comb(other.runs, count) * math.comb(reference.runs, sightings - count)
        for count in range(other.runs_reproduced, sightings + 1)
    )
    return ways / math.comb(reference.runs + other.runs, sightings) <= _SIGNIFICANCE


def goes_wrong(result: Result) -> bool:
    return result.verdict in (Verdict.REPRODUCED, Verdict.OTHER_FAILURE, Verdict.FLAKY)


def _without_libraries(result: Result) -> Result:
    if result.values is None:
        return result
    own = tuple(one for one in result.values.prints if one.writer not in ("library", "log"))
    return replace(result, values=replace(result.values, prints=own))


def _is_the_users_code(name: str) -> bool:
    return name.endswith(".py") and not name.startswith(f"{OUR_FOLDER}/")
