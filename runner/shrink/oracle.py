"""Says whether a candidate still has the same bug."""

import math
import re
from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from runner.domain.axes import Cell
from runner.domain.case import Header, Script
from runner.domain.errors import MachineError, UnsupportedError
from runner.domain.observation import Observation
from runner.domain.result import Verdict
from runner.domain.run import Obstacle
from runner.judge import errors
from runner.lab import repeats
from runner.lab.lab import Lab
from runner.lab.trials import Conditions, Trial
from runner.matrix.cases import changed

_FRAME = re.compile(r'^  File "([^"\n]*)"', re.MULTILINE)
_OF_SIX = ("<string>", "/six.py")
_OF_TENSORFLOW = re.compile(r"-packages/(tensorflow|keras|tf_keras)")

_LARGER_SAMPLE = 3


class Attempt(Trial, frozen=True):
    """One run of one text, with the facts about its failure that shrinking must keep."""

    @property
    def ending(self) -> tuple[object, ...]:
        seen = self.observation
        is_idle = seen.timed_out and seen.cpu_seconds < seen.seconds / 2
        return seen.signal, seen.timed_out, is_idle, [link.name for link in seen.exceptions[:1]]

    @property
    def message(self) -> str:
        """Its error without the numbers, which shrink with the script."""
        return (
            re.sub(r"[\d.]+", "", errors.normalised(errors.quote(self.observation)))
            if self.observation.exceptions
            else ""
        )

    @property
    def lines(self) -> list[int]:
        """The script's lines that its failure passed through, the innermost last."""
        seen = self.observation
        if seen.side_errors and not seen.traceback:
            seen = replace(
                seen,
                traceback=seen.side_errors[0].traceback,
                exceptions=seen.side_errors[0].exceptions,
            )
        return errors.script_lines(seen) if seen.exceptions else errors.script_lines(seen)[::-1]

    @property
    def fails_outside_tensorflow(self) -> bool:
        """Whether Python or another library raised its error, which may then be the echo of a wrong value."""
        # Old releases raise through six, whose frame has no file.
        frames = [
            file
            for file in _FRAME.findall(self.observation.traceback)
            if not file.endswith(_OF_SIX)
        ]
        return bool(self.observation.exceptions and frames) and not _OF_TENSORFLOW.search(
            frames[-1]
        )


class Held(Struct, frozen=True):
    """A cell, and what the original script does there."""

    cell: Cell
    trial: Attempt
    rate: float = 1.0
    """How often it shows the bug, if it does."""

    @property
    def shows_bug(self) -> bool:
        return self.trial.verdict is Verdict.REPRODUCED


class Runner(Struct, frozen=True):
    """Runs texts as the script of one case. Nothing that it runs goes into the cache."""

    lab: Lab
    original: Script
    header: Header
    timeout: float | None = None

    def script(self, code: str) -> Script:
        return changed(self.original, text=code, header=self.header_for(code))

    def header_for(self, code: str) -> Header:
        """The header, without the `trace` and `args` that the code no longer uses."""
        header = self.header
        trace = tuple(name for name in header.trace if re.search(rf"def {re.escape(name)}\(", code))
        reads_arguments = (
            re.search(r"argv|argparse|flags|click|fire", code) or len(self.original.files) > 1
        )
        return replace(header, trace=trace, args=header.args if reads_arguments else ())

    def trials(
        self, code: str, cell: Cell, count: int = 1, *, fresh: bool = False
    ) -> list[Attempt]:
        script = self.script(code)
        trials = self.lab.trials(script, Conditions(cached=False, fresh_process=fresh))
        trials = trials.under(timeout=min(trials.timeout, self.timeout or math.inf))
        if script.header.symptom and script.header.symptom.differs:
            results = [trials.result(cell, runs=1) for _ in range(count)]
            no_run = Observation(process="fresh", seconds=0)
            return [Attempt(one.verdict, one.reason, one.observation or no_run) for one in results]
        runs = trials.new_runs(cell, count)
        if isinstance(runs, Obstacle):
            error = UnsupportedError if runs.verdict is Verdict.UNSUPPORTED else MachineError
            raise error(runs.reason, where=str(cell), hint=runs.remedy)
        return [Attempt(one.verdict, one.reason, one.observation) for one in runs]


class Oracle(Struct, frozen=True):
    """A candidate passes if it does in every held cell what the original does. Those that show the bug come first."""

    runner: Runner
    held: Sequence[Held]
    raises_itself: bool
    """Whether the original's exception comes from a `raise` or an `assert` of its own."""

    def passes(self, code: str, runs: int = 1) -> bool:
        """The search's test, which asks for `runs` sightings in a row, and for one clean run where there is no bug."""
        return all(
            self._holds(code, held, runs if held.shows_bug else 1, is_final=False)
            for held in self.held
        )

    def confirms(self, code: str, runs: int) -> bool:
        """The final test. Every cell gets `runs` runs, the first in a fresh process, so that luck does not pass it."""
        return all(self._holds(code, held, runs, is_final=True) for held in self.held)

    def _holds(self, code: str, held: Held, runs: int, is_final: bool) -> bool:
        # With no cell in which the script works, only the whole message tells the bug from a plain mistake.
        keeps_message = all(one.shows_bug for one in self.held)

        def is_same(trial: Attempt) -> bool:
            is_alike = trial.verdict is held.trial.verdict and (
                trial.ending == held.trial.ending or not held.shows_bug
            )
            if not (is_alike and held.shows_bug):
                return is_alike
            is_same_error = not keeps_message or trial.message == held.trial.message
            return is_same_error and ends_in_own_check(code, trial) == self.raises_itself

        rarest = min(one.rate for one in self.held)
        sample = repeats.to_compare_rates(rarest)
        if held.rate < 1:
            # The final sample is new and larger, and leaves room for the chance in the original's own rate.
            count, share = (sample * _LARGER_SAMPLE, 0.5) if is_final else (sample, 1)
            return (
                sum(map(is_same, self.runner.trials(code, held.cell, count)))
                >= share * held.rate * count
            )
        count = max(runs, sample) if is_final and rarest < 1 else runs
        trials = (
            self.runner.trials(code, held.cell, fresh=is_final and not index)[0]
            for index in range(count)
        )
        return all(map(is_same, trials))


def ends_in_own_check(code: str, trial: Attempt) -> bool:
    """An error that a script raises itself can be had without the bug, by cutting away the test before it."""
    lines = code.split("\n")
    innermost = next(
        (lines[number - 1] for number in reversed(trial.lines) if number <= len(lines)), ""
    )
    names = [link.name for link in trial.observation.exceptions]
    return "AssertionError" in names or bool(
        re.search(r"\b(raise|assert\w*|check_numerics|abort|kill|exit)\b", innermost)
    )
