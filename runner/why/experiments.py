"""Runs one script, as it is or changed, and asks the judge whether two of its results agree."""

import copy
import re
from collections.abc import Callable, Mapping
from functools import partial

from msgspec.structs import replace

from runner.domain.axes import Cell
from runner.domain.case import OUR_FOLDER, Script
from runner.domain.events import Notice, activity
from runner.domain.printed import Comparison
from runner.domain.result import Result, Verdict
from runner.domain.symptom import Symptom
from runner.judge.flakiness import shows_more_often
from runner.lab import repeats
from runner.lab.lab import Lab
from runner.lab.outcomes import goes_wrong
from runner.lab.trials import Conditions
from runner.matrix.cases import changed

_CHANCY = re.compile(rb"random|shuffle|thread|time|parallel", re.IGNORECASE)
_SLOWDOWN_WHEN_WATCHED = 5


class Experiments:
    """Runs the script for `why`: as it is, with files changed, or with its values watched."""

    def __init__(self, lab: Lab, script: Script, file_name: str) -> None:
        """`file_name` is what the user calls the script's own file."""
        symptom = script.header.symptom
        if symptom and symptom.differs:
            # The first cell is the reference here, whatever the header names.
            script = changed(script, header=replace(script.header, symptom=None, correct=None))
        self.lab = lab
        self._trials = lab.trials(script, Conditions(forked_repeats=True))
        self.sources = {name: text for name, text in script.files if _is_the_users_code(name)}
        self._file_name = file_name
        self._ignores_libraries = False
        """Set once the difference is known to be in the script's own output, and not only in a progress bar."""

    @property
    def script(self) -> Script:
        return self._trials.script

    @property
    def is_flaky(self) -> bool:
        """Whether the script goes wrong only now and then."""
        return self._trials.is_flaky

    def say(self, text: str) -> None:
        self.lab.emit(Notice(text))

    def shown(self, file: str) -> str:
        return self._file_name if file == self.script.file_name else file

    def with_files(self, files: Mapping[str, bytes]) -> "Experiments":
        """Experiments on the script in which `files` replace its own, or join them."""
        other = copy.copy(self)
        other._trials = self._trials.with_files(files)
        other.sources = {name: files.get(name, text) for name, text in self.sources.items()}
        return other

    def first_results(self, reference: Cell, other: Cell) -> tuple[Result, Result]:
        """Both cells, with the repeats that it takes to tell a difference from chance."""

        def both(question: Callable[[Cell], Result]) -> tuple[Result, Result]:
            results = []
            for cell in (reference, other):
                with activity(self.lab.emit, str(cell), "running"):
                    results.append(question(cell))
            return results[0], results[1]

        pair = both(self._trials.result)
        if not all(one.is_answer for one in pair) or any(one.measurement for one in pair):
            return pair
        if all(one.has_no_symptom for one in pair) and not self.compare(*pair).agrees:
            pair = both(partial(self._trials.result, runs=1, inspect=True))
            if all(one.has_no_symptom for one in pair):
                own = [_without_libraries(one) for one in pair]
                self._ignores_libraries = not self.compare(own[1], own[0]).agrees
                return pair
        if any(map(_CHANCY.search, self.sources.values())):
            pair = both(self._trials.confirm)
        elif any(map(goes_wrong, pair)):
            pair = both(partial(self._trials.result, runs=repeats.SECOND_LOOK))
        if flaky := next((one for one in pair if one.verdict is Verdict.FLAKY), None):
            runs = repeats.RUNS_FOR_A_RATE
            self.say(f"It goes wrong only now and then, so each cell gets {runs} runs.")
            self._count_as_symptom(flaky)
            both(partial(self._trials.result, runs=runs))
            # Only now is the rate known, and with it the runs that a clean cell needs.
            pair = both(partial(self._trials.result, runs=runs))
        return pair

    def _count_as_symptom(self, flaky: Result) -> None:
        """The judge counts the runs that show a symptom, and not those that merely fail."""
        if seen := None if self.script.header.symptom else flaky.observation:
            error = seen.exceptions[0].name if seen.exceptions else None
            symptom = Symptom(raises=error, signal=seen.signal, hangs=seen.timed_out)
            if symptom != Symptom():
                header = replace(self.script.header, symptom=symptom)
                self._trials = self._trials.with_script(changed(self.script, header=header))

    def run(
        self,
        cell: Cell,
        files: Mapping[str, bytes] | None = None,
        *,
        inspect: bool = False,
        keeping: str = "",
    ) -> Result:
        """`files` replace the script's own, or join them. `keeping` names a file to bring back from a watched run."""
        trials = self._trials.with_files(files) if files else self._trials
        if keeping:
            timeout = trials.timeout * _SLOWDOWN_WHEN_WATCHED
            trials = trials.under(kept_files=keeping, timeout=timeout)
        with activity(self.lab.emit, str(cell), "running"):
            return trials.result(cell, runs=1, inspect=inspect)

    def agrees(
        self, cell: Cell, reference: Result, files: Mapping[str, bytes] | None = None
    ) -> bool:
        return self.compare(self.run(cell, files), reference).agrees

    def compare(self, ours: Result, reference: Result) -> Comparison:
        if self._ignores_libraries:
            ours, reference = _without_libraries(ours), _without_libraries(reference)
        return self._trials.compare(ours, reference)


def is_beyond_chance(reference: Result, other: Result) -> bool:
    """Says whether `other` shows the symptom more often than `reference`."""
    return shows_more_often(
        other.runs_reproduced, other.runs, reference.runs_reproduced, reference.runs
    )


def _without_libraries(result: Result) -> Result:
    if result.values is None:
        return result
    own = tuple(one for one in result.values.prints if one.writer not in ("library", "log"))
    return replace(result, values=replace(result.values, prints=own))


def _is_the_users_code(name: str) -> bool:
    return name.endswith(".py") and not name.startswith(f"{OUR_FOLDER}/")
