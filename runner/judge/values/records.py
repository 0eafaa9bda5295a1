"""Makes the record of what a script printed: from one run, with what further runs add, and cut down to be stored."""

from msgspec.structs import replace

from runner.judge import signatures
from runner.judge.values.comparison import WORDS, compare_prints
from runner.judge.values.items import Item, items_of
from runner.model.case import Script
from runner.model.observation import Observation
from runner.model.printed import Print, Printed

MOST_STORED_BYTES = 256 * 2**10
_OVERHEAD_BYTES = 100
_FASTER_CLOCK = 50
"""The inspection's clock runs 10,000 times as fast, and watching the operations cannot slow a run by that much."""


def printed_in(observation: Observation, script: Script) -> Printed:
    """The script's own prints and those of `tf.print`. If it made none, whatever a library wrote to standard output."""
    printed = observation.printed or Printed()
    lines = signatures.own_lines(observation.stderr) if b"tf.print" in script.source else []
    if not printed.prints and not printed.lines_traced:
        lines = signatures.normalised_output(observation.stdout.splitlines()) + lines
    more = tuple(Print(0, line) for line in lines if line not in observation.quoted)
    cut_short = printed.cut_short or (bool(more) and observation.truncated)
    return replace(printed, prints=printed.prints + more, cut_short=cut_short)


def has_drawn(inspected: Printed) -> bool:
    return bool(inspected.eager_draws or inspected.draws_in_graph)


def with_inspection(first: Printed, again: Printed, with_other_draws: Printed | None) -> Printed:
    """`again` ran with its operations watched and a faster clock."""
    prints = []
    last = max((one.computation for one in again.prints), key=lambda known: known.largest_operand, default=None)
    for index, one in enumerate(first.prints):
        repeated = _counterpart(first, index, again)
        varying, timings = _changed_items(one, repeated)
        drawn = _changed_items(one, _counterpart(first, index, with_other_draws))[0] if with_other_draws else ()
        computation = repeated.computation if repeated and one.line else last or one.computation
        prints.append(replace(one, computation=computation, varying=varying, drawn=drawn, timings=timings))
    draws = {"eager_draws": again.eager_draws, "draws_in_graph": again.draws_in_graph}
    return replace(first, prints=tuple(prints), inspected=True, **draws)


def for_storing(printed: Printed) -> Printed:
    """Values past the limit keep only their checksum."""
    room = MOST_STORED_BYTES
    prints: list[Print] = []
    for one in printed.prints:
        room -= len(one.text) + _OVERHEAD_BYTES * (1 + len(one.values))
        if room < 0:
            return replace(printed, prints=tuple(prints), cut_short=True)
        values = []
        for value in one.values:
            fits = value.data is not None and len(value.data) <= room
            room -= len(value.data or b"") * fits
            values.append(value if fits else replace(value, data=None))
        prints.append(replace(one, values=tuple(values)))
    return replace(printed, prints=tuple(prints))


def _counterpart(first: Printed, index: int, other: Printed) -> Print | None:
    """None if the other run went another way, anywhere, since its prints then cannot be paired with these."""
    is_paired = len(first.prints) == len(other.prints) and other.prints[index].line == first.prints[index].line
    return other.prints[index] if is_paired else None


def _changed_items(one: Print, other: Print | None) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """Those that changed for no known reason, and those that followed the clock."""
    if other is None:
        return (WORDS,), ()
    changed = {place: (a, b) for place, a, b, found in compare_prints(one, other) if not found.agrees}
    timings = tuple(place for place, (a, b) in changed.items() if a and b and _follows_the_clock(a, b))
    varying = set(changed) - set(timings)
    if any(place > len(one.values) for place in varying):
        # The hour of a date stays the same in a repeat, and its microseconds do not.
        varying |= set(range(len(one.values) + 1, len(items_of(one)[1]) + 1))
    return tuple(sorted(varying)), timings


def _follows_the_clock(one: Item, other: Item) -> bool:
    """A duration grows with a faster clock, and a rate shrinks."""
    if not (one.is_plain_number and other.is_plain_number):
        return False
    low, high = sorted((abs(one.number), abs(other.number)))
    return high > _FASTER_CLOCK * low
