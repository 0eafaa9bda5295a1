"""The symptoms `leaks` and `slower`. docs/values.md has the rules and their reasons."""

from collections.abc import Sequence
from itertools import pairwise

from msgspec import Struct

from runner.domain.measurement import Measurement, Pass
from runner.domain.result import Cause, Verdict

PASSES = 3
_LEAK_MEGABYTES = 12
_LEVEL_MEGABYTES = 1.5
_SHORTEST_TELLING_SECONDS = 0.5
_SLOWER, _NOT_SLOWER = 2.5, 1.5
_SLOWER_WHILE_WAITING = 5
"""Wall time alone: a busy machine has been seen to stretch it 3.5 times."""
_CLEARLY_MORE_SECONDS = 0.5
_NEGLIGIBLE_SECONDS = 0.1
_HELD_MEGABYTES, _HELD_RISES = 24, 6


class Assessment(Struct, frozen=True):
    """What a measurement says of its symptom."""

    cause: Cause
    reason: str
    measurement: Measurement = Measurement()

    @property
    def verdict(self) -> Verdict:
        answers = {Cause.SYMPTOM_SEEN: Verdict.REPRODUCED, Cause.CORRECT: Verdict.NOT_REPRODUCED}
        return answers.get(self.cause, Verdict.COMPLETED)


def judge_memory(passes: Sequence[Pass]) -> Assessment:
    """A healthy script can grow by hundreds of megabytes. What it does not do is keep more after every pass."""
    kept = [after.megabytes_after - before.megabytes_after for before, after in pairwise(passes)]
    last = passes[-1]
    rises = [later - earlier for earlier, later in pairwise(last.megabytes)][1:]
    growth = sum(rises)
    is_steady = (
        growth >= _LEAK_MEGABYTES / 2
        and sum(rise >= growth / len(rises) / 4 for rise in rises) >= len(rises) - 1
    )
    measurement = Measurement(passes=tuple(passes))
    if is_steady and min(kept) >= _LEAK_MEGABYTES and kept[-1] >= kept[0] / 2:
        figure = f"grows {_rounded(kept[-1] / max(last.seconds, 0.01))} MB/s"
        reason = f"Its memory {figure}, and each pass leaves {kept[-1]:.0f} MB more."
        return Assessment(
            Cause.SYMPTOM_SEEN, reason, Measurement(figure=figure, passes=tuple(passes))
        )
    if last.seconds < _SHORTEST_TELLING_SECONDS:
        return Assessment(
            Cause.CANNOT_TELL,
            f"Cannot tell: {last.seconds:.2g} s is too short to show a leak.",
            measurement,
        )
    if kept[-1] >= _LEAK_MEGABYTES / 2:
        reason = (
            f"Cannot tell: the last pass leaves {kept[-1]:.0f} MB more, but not by steady growth."
        )
        return Assessment(Cause.CANNOT_TELL, reason, measurement)
    if is_steady and rises[-1] >= _LEVEL_MEGABYTES:
        reason = (
            f"Cannot tell: its memory grows by {growth:.0f} MB, which is freed with its variables."
        )
        return Assessment(Cause.CANNOT_TELL, reason, measurement)
    if last.megabytes_held >= _HELD_MEGABYTES and last.rises >= _HELD_RISES:
        reason = f"Cannot tell: its memory grows by {last.megabytes_held:.0f} MB for a while, and stays there to its end."
        return Assessment(Cause.CANNOT_TELL, reason, measurement)
    reason = f"Its memory levels off: the last of {len(passes)} passes leaves {max(kept[-1], 0):.0f} MB more."
    return Assessment(Cause.CORRECT, reason, measurement)


def judge_time(ours: Sequence[Pass], theirs: Sequence[Pass], reference: str) -> Assessment:
    """Goes by each side's quickest run, which has the least of the machine's noise in it."""
    cpu = [max(0.001, min(one.cpu_seconds for one in side)) for side in (ours, theirs)]
    wall = [max(0.001, min(one.seconds for one in side)) for side in (ours, theirs)]

    def exceeds(times: list[float], ratio: float, seconds: float) -> bool:
        return times[0] >= ratio * times[1] and times[0] - times[1] >= seconds

    # More CPU time alone may be more threads, and more wall time alone a busy machine.
    computes_longer = exceeds(cpu, _SLOWER, _CLEARLY_MORE_SECONDS) and exceeds(wall, _NOT_SLOWER, 0)
    waits_longer = not computes_longer and exceeds(
        wall, _SLOWER_WHILE_WAITING, 2 * _CLEARLY_MORE_SECONDS
    )
    times, kind = (wall, "wall time") if waits_longer else (cpu, "CPU time")
    ratio = times[0] / times[1]
    measurement = Measurement(
        figure=f"{ratio:.1f}x {reference}", reference=reference, ratio=round(ratio, 2)
    )
    figures = f"{measurement.figure}: {times[0]:.2f} s against {times[1]:.2f} s of {kind}, the best of {len(ours)} runs"
    if computes_longer or waits_longer:
        return Assessment(Cause.SYMPTOM_SEEN, f"It takes {figures}.", measurement)
    if exceeds(cpu, _NOT_SLOWER, _NEGLIGIBLE_SECONDS) or exceeds(
        wall, _SLOWER, _CLEARLY_MORE_SECONDS
    ):
        return Assessment(
            Cause.CANNOT_TELL,
            f"Cannot tell: it takes {figures}, and noise can do that.",
            measurement,
        )
    if max(wall) < _NEGLIGIBLE_SECONDS:
        reason = f"Cannot tell: {max(wall):.2g} s is too short to time."
        return Assessment(Cause.CANNOT_TELL, reason, Measurement(reference=reference))
    return Assessment(Cause.CORRECT, f"It takes {figures}.", measurement)


def _rounded(number: float) -> str:
    return f"{number:.0f}" if number >= 10 else f"{number:.1f}"
