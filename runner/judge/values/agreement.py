"""How far two printed things agree."""

from enum import IntEnum

from msgspec import Struct


class Agreement(IntEnum):
    """Of several, the highest speaks for all."""

    IDENTICAL = 0
    ROUNDING = 1
    CANNOT_TELL = 2
    DIFFERENT = 3


class Comparison(Struct, frozen=True):
    agreement: Agreement
    detail: str = ""
    """Where they part, with both values, or why it cannot be told."""
    gap: float = 0.0
    """The largest difference, relative to the size of the values."""

    @property
    def agrees(self) -> bool:
        return self.agreement <= Agreement.ROUNDING
