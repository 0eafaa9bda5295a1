"""The one order in which cells are planned, stored and shown.

`cell_order` is a sort key for anything that is `InCell`: a cell, a result or a saved model's row.
"""

from typing import Protocol

from runner.domain.axes import (
    MODE_RANK,
    Mode,
    Platform,
    Target,
    Variant,
    place_order,
    release_order,
    variant_order,
)

SortKey = tuple[object, ...]


class InCell(Protocol):
    """Anything that has the axes of a cell. A saved model's row keeps its variant as text."""

    @property
    def tensorflow(self) -> str: ...

    @property
    def target(self) -> Target: ...

    @property
    def platform(self) -> Platform: ...

    @property
    def mode(self) -> Mode: ...

    @property
    def variant(self) -> Variant | str: ...


def cell_order(cell: InCell, card: str = "") -> SortKey:
    """Returns the key that sorts by release, then by variant, hardware and mode.

    The oldest release, the plain variant, the CPU and the mode `as-written` come first.
    `card` is the name of a GPU, for callers that keep the results of different cards apart.
    """
    return (
        release_order(cell.tensorflow),
        _variant_key(cell.variant),
        place_order((cell.target, cell.platform)),
        card,
        MODE_RANK[cell.mode],
    )


def cell_order_by_variant(cell: InCell, card: str = "") -> SortKey:
    """Returns the key that keeps each variant's cells together, and sorts those by `cell_order`."""
    return _variant_key(cell.variant), cell_order(cell, card)


def _variant_key(variant: Variant | str) -> SortKey:
    return (variant,) if isinstance(variant, str) else variant_order(variant)
