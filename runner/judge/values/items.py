"""Takes a print apart into the items that are compared one by one."""

import re
import struct
from decimal import Decimal

from msgspec import Struct

from runner.judge.printed_values import Number, PrintedLine
from runner.model.printed import PLACEHOLDER, Print, Value

_OF_THE_CELL = re.compile(r"\d+\.\d+\.\d.*|/.*")
"""Versions, devices and paths."""


class Item(Struct, frozen=True):
    value: Value
    last_place: float | None = None
    """For a number that was read from text: one unit of its last digit."""

    @property
    def is_plain_number(self) -> bool:
        return self.value.shape == () and self.value.dtype in ("float", "int") and self.value.data is not None

    @property
    def number(self) -> float:
        return float(struct.unpack("<d" if self.value.dtype == "float" else "<q", self.value.data or b"")[0])


Words = tuple[object, ...]


def items_of(one: Print) -> tuple[Words, list[Item]]:
    """Prints with equal words have items that belong together, place by place."""
    line = PrintedLine.of(one.text.replace(PLACEHOLDER, " "))
    numbers = [_item(value) for value in line.values if isinstance(value, Number)]
    texts = [value for value in line.values if isinstance(value, str)]
    words = [word for word in (*line.words, *texts) if not _OF_THE_CELL.fullmatch(word)]
    layout = (tuple(value.path for value in one.values), len(numbers), line.shapes, line.dtypes)
    return (*words, layout), [*map(Item, one.values), *numbers]


def is_elided(one: Print) -> bool:
    """NumPy leaves the middle of a large array out of its text."""
    return bool(re.search(r"\d[\],\s]+\.\.\.[,\s\[]+-?\d", one.text))


def shown(one: Print) -> str:
    text = " ".join(one.text.replace(PLACEHOLDER, "<value>").split())
    return text if len(text) <= 100 else f"{text[:99]}…"


def _item(number: Number) -> Item:
    if re.fullmatch(r"[-+]?\d{1,18}", number.text):
        return Item(Value("int", data=struct.pack("<q", int(number.text))), 0.0)
    exponent = Decimal(number.text).as_tuple().exponent
    last_place = 10.0 ** max(-300, min(exponent, 300)) if isinstance(exponent, int) else 0.0
    return Item(Value("float", data=struct.pack("<d", number.value)), last_place)
