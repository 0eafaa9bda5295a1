"""Says whether a candidate still has the same bug.

- A `CandidateRunner` runs any text in the place of the script.
- A `Baseline` is what the original script does in one cell.
- The `Oracle` compares a candidate's runs with the baselines.
"""

import math
import re
from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from runner.domain.axes import Cell
from runner.domain.case import Header, Script
from runner.domain.observation import Observation
from runner.domain.result import Verdict
from runner.domain.run import Obstacle
from runner.judge import errors, signatures
from runner.judge.failure import failure_in, is_same_ending
from runner.lab import repeats
from runner.lab.lab import Lab
from runner.lab.trials import Conditions, Trial
from runner.matrix.cases import changed

_READS_ARGUMENTS = re.compile(r"argv|argparse|flags|click|fire")

# The last candidate of a flaky bug gets a larger sample. Half of the original's rate is enough
# there, since that rate was itself measured in few runs.
_FINAL_SAMPLE_FACTOR = 3
_FINAL_SHARE_OF_RATE = 0.5


class Baseline(Struct, frozen=True):
    """A cell, and what the original script does there."""

    cell: Cell
    trial: Trial
    """A run that shows the bug, if any did."""
    rate: float = 1.0
    """The share of runs that show the bug, if any do."""

    @property
    def shows_bug(self) -> bool:
        return self.trial.verdict is Verdict.REPRODUCED

    @property
    def works(self) -> bool:
        """Whether the script is without the bug here, and does not fail in another way either."""
        return self.trial.verdict is Verdict.NOT_REPRODUCED


class CandidateRunner(Struct, frozen=True):
    """Runs texts as the script of one case. Nothing that it runs goes into the cache."""

    lab: Lab
    original: Script
    header: Header
    timeout: float | None = None
    """Shortens the script's own time-out."""

    def script(self, code: str) -> Script:
        return changed(self.original, text=code, header=self.header_for(code))

    def header_for(self, code: str) -> Header:
        """Returns the header, without the `trace` and `args` that the code no longer uses."""
        header = self.header
        trace = tuple(name for name in header.trace if f"def {name}(" in code)
        has_other_files = len(self.original.files) > 1
        needs_arguments = has_other_files or _READS_ARGUMENTS.search(code)
        return replace(header, trace=trace, args=header.args if needs_arguments else ())

    def run(self, code: str, cell: Cell, *, fresh: bool = False) -> Trial:
        """Runs the code once. With `fresh`, its process imports TensorFlow itself."""
        return self.runs(code, cell, 1, fresh=fresh)[0]

    def runs(self, code: str, cell: Cell, count: int, *, fresh: bool = False) -> list[Trial]:
        """Runs the code `count` times. It raises if the cell cannot run anything."""
        trials = self.lab.trials(self.script(code), Conditions(cached=False, fresh_process=fresh))
        trials = trials.under(timeout=min(trials.timeout, self.timeout or math.inf))
        if self.header.symptom and self.header.symptom.differs:
            # One run has no such verdict. A result has, since it runs the reference too.
            results = [trials.result(cell, runs=1) for _ in range(count)]
            no_run = Observation(process="fresh", seconds=0)
            return [
                Trial(result.verdict, result.reason, result.observation or no_run)
                for result in results
            ]
        runs = trials.new_runs(cell, count)
        if isinstance(runs, Obstacle):
            raise runs.as_error(str(cell))
        return runs

    def ends_in_own_check(self, code: str, trial: Trial) -> bool:
        """Says whether a run of the code failed on purpose, as by `raise` or `assert`."""
        failure = failure_in(trial.observation)
        return failure is not None and failure.ends_in_own_check({self.original.file_name: code})


class Oracle(Struct, frozen=True):
    """A candidate passes if it does in every cell what the original does there."""

    runner: CandidateRunner
    baselines: Sequence[Baseline]
    """Those that show the bug come first, since most candidates fail there."""
    raises_itself: bool
    """Whether the original ends in its own check."""

    def passes(self, code: str, runs: int = 1) -> bool:
        """Tests a candidate for the search: `runs` sightings in a row, and one clean run."""
        for baseline in self.baselines:
            if baseline.rate < 1:
                is_kept = self._keeps_rate(code, baseline, self._sample, baseline.rate)
            else:
                is_kept = self._always_same(code, baseline, runs if baseline.shows_bug else 1)
            if not is_kept:
                return False
        return True

    def confirms(self, code: str, runs: int) -> bool:
        """Tests the last candidate, so strictly that luck does not pass it.

        Every cell gets at least `runs` runs, and the first is in a fresh process.
        """
        if self._rarest_rate < 1:
            # A clean cell must have had the chance to show it.
            runs = max(runs, repeats.to_rule_out(self._rarest_rate))
        for baseline in self.baselines:
            if baseline.rate < 1:
                sample = self._sample * _FINAL_SAMPLE_FACTOR
                rate = baseline.rate * _FINAL_SHARE_OF_RATE
                is_kept = self._keeps_rate(code, baseline, sample, rate)
            else:
                is_kept = self._always_same(code, baseline, runs, first_is_fresh=True)
            if not is_kept:
                return False
        return True

    @property
    def _rarest_rate(self) -> float:
        return min(baseline.rate for baseline in self.baselines)

    @property
    def _sample(self) -> int:
        """The runs from which a flaky bug's rate is judged."""
        return repeats.to_compare_rates(self._rarest_rate)

    def _keeps_rate(self, code: str, baseline: Baseline, runs: int, rate: float) -> bool:
        trials = self.runner.runs(code, baseline.cell, runs)
        return sum(self._is_same(code, trial, baseline) for trial in trials) >= rate * runs

    def _always_same(
        self, code: str, baseline: Baseline, runs: int, *, first_is_fresh: bool = False
    ) -> bool:
        """Runs one at a time, and stops at the first run that is not the same."""
        for number in range(runs):
            trial = self.runner.run(code, baseline.cell, fresh=first_is_fresh and number == 0)
            if not self._is_same(code, trial, baseline):
                return False
        return True

    def _is_same(self, code: str, trial: Trial, baseline: Baseline) -> bool:
        """Says whether one run of a candidate does what the original does in that cell."""
        if trial.verdict is not baseline.trial.verdict:
            return False
        if not baseline.shows_bug:
            return True
        run, original = trial.observation, baseline.trial.observation
        if not ends_alike(run, original):
            return False
        # With no cell in which the script works, only the message tells the bug from a mistake.
        has_no_clean_cell = all(other.shows_bug for other in self.baselines)
        if has_no_clean_cell and _message_of(run) != _message_of(original):
            return False
        # An error of the script's own can be had without the bug, by cutting the test before it.
        return self.runner.ends_in_own_check(code, trial) == self.raises_itself


def ends_alike(run: Observation, original: Observation) -> bool:
    """Says whether two runs have the same ending, and a deadlock has not become a busy loop."""
    return is_same_ending(run, original) and _hangs_idle(run) == _hangs_idle(original)


def _hangs_idle(run: Observation) -> bool:
    return run.timed_out and run.cpu_seconds < run.seconds / 2


def _message_of(run: Observation) -> str:
    """Returns a run's error without its numbers, which shrink with the script."""
    if not run.exceptions:
        return ""
    return re.sub(r"[\d.]+", "", errors.normalised(signatures.quote(run)))
