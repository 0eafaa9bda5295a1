"""What a script printed, as values. The harness records it, and `judge.values` compares it."""

from msgspec import Struct

PLACEHOLDER = "\ufffc"
"""Stands in a print's text for each of its values."""


class Value(Struct, frozen=True, omit_defaults=True):
    """A tensor, an array, a number or a list of numbers, at full precision."""

    dtype: str
    """NumPy's name for it, or `string`. Python's own numbers are `float`, `int`, `bool` and `complex`."""
    shape: tuple[int, ...] = ()
    data: bytes | None = None
    """The elements, little-endian; for `string` and `int`, a JSON list. None past the limit of what is kept."""
    checksum: int | None = None
    """Of the elements, where they were read but not kept."""
    path: str = ""
    """Its place within a printed list, dictionary, or ragged or sparse tensor, such as `['loss'][0]`."""


class Print(Struct, frozen=True, omit_defaults=True):
    """One call of `print`, or one line that reached standard output in another way."""

    line: int
    """Of the script, or 0 where that is not known."""
    text: str
    values: tuple[Value, ...] = ()
    varies: bool = False
    """It came out otherwise when the script was run again."""
    follows_draws: bool = False
    """It came out otherwise when the script was given other random draws."""


class Computation(Struct, frozen=True, omit_defaults=True):
    """What is known of the operations that ran, which tells how far rounding can go."""

    floats: tuple[str, ...] = ()
    """The floating-point types that they used."""
    largest_operand: float = 0.0
    longest_sum: int = 0
    draws: int = 0
    """A checksum of the random numbers that were drawn eagerly, or 0 for none."""
    hazards: dict[str, int] = {}
    """Each kind of step that can make two right runs disagree, with the number of prints that came before it."""


class Printed(Struct, frozen=True, omit_defaults=True):
    prints: tuple[Print, ...] = ()
    computation: Computation = Computation()
    cut_short: bool = False
    """It printed more than is kept."""
    printed_while_tracing: bool = False
    """Such prints happen once for each trace and show no values, so they are left out."""
    repeated: bool = False
    """The script was run again, so `varies` and `follows_draws` are known."""
