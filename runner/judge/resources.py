"""Judges the symptoms `leaks` and `slower`. docs/values.md has the rules and their reasons.

Both go by `Pass`es, which are measured executions of a script, and both give an `Assessment`.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from msgspec import Struct

from runner.domain.measurement import Measurement, Pass
from runner.domain.result import Cause, Verdict

PASSES = 3
"""The first pass warms up, and the others show whether what is kept goes on growing."""

_LEAK_MEGABYTES = 12
"""A leak leaves at least this much more behind after each pass. Half of it raises a doubt."""
_LEVEL_MEGABYTES = 1.5
"""Memory has levelled off if the last span of a pass adds less than this."""
_HELD_MEGABYTES = 24
_HELD_RISES = 6
"""With the line above: growth by so much, in so many steps, is more than one large allocation."""
_SHORTEST_TELLING_SECONDS = 0.5

_SLOWER = 2.5
_NOT_SLOWER = 1.5
"""Between these two ratios of time, we cannot tell."""
_SLOWER_WHILE_WAITING = 5
"""The ratio for wall time alone: a busy machine has been seen to stretch that 3.5 times."""
_CLEARLY_MORE_SECONDS = 0.5
_NEGLIGIBLE_SECONDS = 0.1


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
    """Says whether a script leaks, from several passes in one process.

    A healthy script can grow by hundreds of megabytes. What it does not do is keep more after every
    pass, and gain that steadily.
    """
    last = passes[-1]
    kept = [after.megabytes_after - before.megabytes_after for before, after in pairwise(passes)]
    # The first rise of a pass is the script setting itself up.
    rises = [later - earlier for earlier, later in pairwise(last.megabytes)][1:]
    keeps_more_each_pass = min(kept) >= _LEAK_MEGABYTES and kept[-1] >= kept[0] / 2
    if keeps_more_each_pass and _grows_steadily(rises):
        figure = f"grows {_rounded(kept[-1] / max(last.seconds, 0.01))} MB/s"
        reason = f"Its memory {figure}, and each pass leaves {kept[-1]:.0f} MB more."
        measurement = Measurement(figure=figure, passes=tuple(passes))
        return Assessment(Cause.SYMPTOM_SEEN, reason, measurement)

    measurement = Measurement(passes=tuple(passes))
    if doubt := _why_it_may_leak(last, kept[-1], rises):
        return Assessment(Cause.CANNOT_TELL, f"Cannot tell: {doubt}.", measurement)
    left = f"the last of {len(passes)} passes leaves {max(kept[-1], 0):.0f} MB more"
    return Assessment(Cause.CORRECT, f"Its memory levels off: {left}.", measurement)


def _grows_steadily(rises: Sequence[float]) -> bool:
    """Says whether all spans of a pass but one add at least a quarter of their even share."""
    growth = sum(rises)
    if growth < _LEAK_MEGABYTES / 2:
        return False
    even_share = growth / len(rises)
    return sum(rise < even_share / 4 for rise in rises) <= 1


def _why_it_may_leak(last: Pass, kept: float, rises: Sequence[float]) -> str:
    """Returns why the last pass does not rule a leak out, or "" if it does."""
    if last.seconds < _SHORTEST_TELLING_SECONDS:
        return f"{last.seconds:.2g} s is too short to show a leak"
    if kept >= _LEAK_MEGABYTES / 2:
        return f"the last pass leaves {kept:.0f} MB more, but not by steady growth"
    if _grows_steadily(rises) and rises[-1] >= _LEVEL_MEGABYTES:
        return f"its memory grows by {sum(rises):.0f} MB, which is freed with its variables"
    if last.megabytes_held >= _HELD_MEGABYTES and last.rises >= _HELD_RISES:
        held = last.megabytes_held
        return f"its memory grows by {held:.0f} MB for a while, and stays there to its end"
    return ""


class _Times(NamedTuple):
    """The seconds of each side's quickest run, which has the least of the machine's noise in it."""

    ours: float
    theirs: float

    def exceed(self, *, ratio: float, by_seconds: float) -> bool:
        return self.ours >= ratio * self.theirs and self.ours - self.theirs >= by_seconds


def judge_time(ours: Sequence[Pass], theirs: Sequence[Pass], reference: str) -> Assessment:
    """Says whether a cell is slower than the one named `reference`, whose passes are `theirs`."""
    (our_cpu, our_wall), (their_cpu, their_wall) = _best_times(ours), _best_times(theirs)
    cpu, wall = _Times(our_cpu, their_cpu), _Times(our_wall, their_wall)
    # More CPU time alone may be more threads, and more wall time alone a busy machine.
    uses_more_cpu = cpu.exceed(ratio=_SLOWER, by_seconds=_CLEARLY_MORE_SECONDS)
    computes_longer = uses_more_cpu and wall.exceed(ratio=_NOT_SLOWER, by_seconds=0)
    waits_longer = wall.exceed(ratio=_SLOWER_WHILE_WAITING, by_seconds=2 * _CLEARLY_MORE_SECONDS)

    times, kind = cpu, "CPU time"
    if waits_longer and not computes_longer:
        times, kind = wall, "wall time"
    ratio = times.ours / times.theirs
    figure = f"{ratio:.1f}x {reference}"
    measurement = Measurement(figure=figure, reference=reference, ratio=round(ratio, 2))
    takes = (
        f"takes {figure}: {times.ours:.2f} s against {times.theirs:.2f} s of {kind}, "
        f"the best of {len(ours)} runs"
    )

    if computes_longer or waits_longer:
        return Assessment(Cause.SYMPTOM_SEEN, f"It {takes}.", measurement)
    may_compute_longer = cpu.exceed(ratio=_NOT_SLOWER, by_seconds=_NEGLIGIBLE_SECONDS)
    if may_compute_longer or wall.exceed(ratio=_SLOWER, by_seconds=_CLEARLY_MORE_SECONDS):
        reason = f"Cannot tell: it {takes}, and noise can do that."
        return Assessment(Cause.CANNOT_TELL, reason, measurement)
    if max(wall) < _NEGLIGIBLE_SECONDS:
        reason = f"Cannot tell: {max(wall):.2g} s is too short to time."
        return Assessment(Cause.CANNOT_TELL, reason, Measurement(reference=reference))
    return Assessment(Cause.CORRECT, f"It {takes}.", measurement)


def _best_times(passes: Sequence[Pass]) -> tuple[float, float]:
    """Returns the least CPU time and the least wall time. Neither is 0, so both can divide."""
    cpu = min(one.cpu_seconds for one in passes)
    wall = min(one.seconds for one in passes)
    return max(cpu, 0.001), max(wall, 0.001)


def _rounded(number: float) -> str:
    return f"{number:.0f}" if number >= 10 else f"{number:.1f}"
