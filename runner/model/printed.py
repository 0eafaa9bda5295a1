"""What a script printed, as values. The harness records it, and `judge.values` compares it."""

from msgspec import Struct

PLACEHOLDER = "\ufffc"
"""Stands in a print's text for each of its values."""


class Value(Struct, frozen=True, omit_defaults=True):
    """A tensor, an array, a number or a list of numbers, at full precision."""

    dtype: str
    """NumPy's name for it, or `string`. Python's own numbers are `float` and `int`."""
    shape: tuple[int, ...] = ()
    data: bytes | None = None
    """The elements, little-endian, with `bfloat16` as float32; for `string`, a JSON list. None past the limit."""
    checksum: int = 0
    path: str = ""
    """Its place within a printed list, dictionary, or ragged or sparse tensor, such as `['loss'][0]`."""


class Computation(Struct, frozen=True, omit_defaults=True):
    """What is known of the operations that ran before a print, which tells how far rounding can go."""

    floats: tuple[str, ...] = ()
    largest_operand: float = 0.0
    longest_sum: int = 0
    hazards: tuple[str, ...] = ()
    """Steps that can make two right runs disagree: any of `decomposition`, `threshold` and `random`."""


class Print(Struct, frozen=True, omit_defaults=True):
    """One call of `print`, or one line that reached the output in another way.

    Its items are its words, then its values, then each number in its text. The last three fields list items by their
    place in that order, and are known once the script has been inspected.
    """

    line: int
    """Of the script, or 0 where that is not known."""
    text: str
    values: tuple[Value, ...] = ()
    computation: Computation = Computation()
    varying: tuple[int, ...] = ()
    """They came out otherwise when the script was run again."""
    drawn: tuple[int, ...] = ()
    """They came out otherwise when the script was given other random draws."""
    timings: tuple[int, ...] = ()
    """They followed the clock when it was sped up."""


class Printed(Struct, frozen=True, omit_defaults=True):
    prints: tuple[Print, ...] = ()
    cut_short: bool = False
    """It printed more than is kept."""
    lines_traced: tuple[int, ...] = ()
    """Lines that printed while a function was traced. That happens once for each trace and shows no values."""
    inspected: bool = False
    """The script was run again with its operations watched."""
    eager_draws: int = 0
    """A checksum of the random numbers that were drawn eagerly."""
    draws_in_graph: bool = False
