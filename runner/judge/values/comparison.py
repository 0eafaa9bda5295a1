"""Compares all that two runs wrote. Whatever is not the same on both sides needs a known reason, or it counts."""

import re
import struct
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from decimal import Decimal
from itertools import groupby

from msgspec.structs import replace

from runner.domain.printed import (
    PLACEHOLDER,
    STDERR,
    STDOUT,
    Agreement,
    Comparison,
    Computation,
    Print,
    Printed,
    Value,
)
from runner.domain.symptom import Tolerance

WORDS = 0
"""The place of a print's words among its items."""
VERSIONS, DEVICE, TIMINGS = "versions", "the device's name", "timings"
"""Some of what `Comparison.left_out` can name."""
NUMBER = re.compile(
    r"(?<![\w.])[-+]?(?:(?:\d++(?:\.\d*+)?|\.\d++)(?:[eE][-+]?\d{1,3})?(?!\w*\d|\.\d|x)|(?:nan|inf)\b)"
)

_ELIDED = re.compile(
    r"""\[[^\[\]]*(?:[\d.'"j]|nan|inf|True|False),? +\.\.\.,?\s|\],?\s+\.\.\.,?\s+\[|^ +\.\.\.,?$"""
    r"|^\[\d+ rows x \d+ columns\]|Length: \d+, dtype"
)
_NOT_OF_THE_FORM = re.compile(
    rf"""b?'[^']*'(?=[\s,\]])|{NUMBER.pattern}j?|True|False|\.\.\.|…\d+|[\s,\[\]+-]"""
)
_MERE_SPELLING = re.compile(r"np\.\w+\(\)|np\._|id=|shape=\(\)")
"""What some versions of NumPy and TensorFlow add to a value's text."""
_SYMBOLIC = re.compile(r"""Tensor\(["']|Tensor '|Tensor\(\w+=|<KerasTensor""")
_BARE_BAR = re.compile(r"\d+/\d+\n")
_BRIEF_SPELLING = re.compile(r"…\d{10}")
_TRACES = "what is printed while a function is traced"
_LONGEST_SHOWN = 100


def compare(ours: Printed, theirs: Printed, tolerance: Tolerance | None = None) -> Comparison:
    """`theirs` is the reference. Nothing is called different unless both were inspected."""
    if not (ours.whole and theirs.whole):
        return _compare_with_an_old_record(ours, theirs, tolerance)
    found = _Pair(ours, theirs, tolerance).compare()
    if found.agrees or not (ours.without_tf32 or theirs.without_tf32):
        return found
    ours, theirs = (
        replace(side, prints=side.without_tf32 or side.prints) for side in (ours, theirs)
    )
    exact = _Pair(ours, theirs, tolerance).compare()
    return (
        replace(exact, agreement=Agreement.ROUNDING, gap=found.gap, tf32=True)
        if exact.agrees
        else exact
    )


def compare_prints(
    ours: Print, theirs: Print, tolerance: Tolerance | None = None
) -> Iterator[tuple[int, Comparison]]:
    """Each item that is not identical, with its place. Where the words differ, there is only that."""
    if (ours.text, ours.values) == (theirs.text, theirs.values):
        return
    from runner.judge.values.arrays import compare_values  # NumPy is slow to import.

    if [value.path for value in ours.values] != [value.path for value in theirs.values]:
        ours, theirs = (replace(one, text=one.written, values=()) for one in (ours, theirs))
    our_numbers, their_numbers = NUMBER.findall(ours.text), NUMBER.findall(theirs.text)
    if _words(ours, our_numbers == their_numbers) != _words(theirs, our_numbers == their_numbers):
        yield WORDS, Comparison(Agreement.DIFFERENT, f": {_contrast(ours, theirs)}")
        return
    computation = _either(ours.computation, theirs.computation)
    for place, (one, other) in enumerate(zip(ours.values, theirs.values, strict=True), start=1):
        if one != other:
            yield (
                place,
                _with_spelling(compare_values(one, other, computation, tolerance), one, other),
            )
    for place, texts in enumerate(
        zip(our_numbers, their_numbers, strict=True), start=len(ours.values) + 1
    ):
        if texts[0] != texts[1]:
            one, other = map(_number, texts)
            found = compare_values(one, other, computation, tolerance, max(map(_last_place, texts)))
            if found.agreement is Agreement.IDENTICAL:
                found = Comparison(
                    Agreement.CANNOT_TELL, f": {texts[0]} against {texts[1]}, but they are equal"
                )
            context = "" if ours.text.strip() == texts[0] else f', in "{_shown(ours.written)}"'
            yield place, replace(found, detail=context + found.detail)


def briefly_spelled(value: Value) -> Value:
    """A long text gives way to its form and a checksum, which is all that is compared of it."""
    if len(value.text) <= _LONGEST_SHOWN:
        return value
    return replace(value, text=f"{_form_of(value.text)}…{zlib.crc32(value.text.encode()):010}")


class _Pair:
    """The records of two runs, during their comparison."""

    def __init__(self, ours: Printed, theirs: Printed, tolerance: Tolerance | None) -> None:
        self._ours, self._theirs, self._tolerance = ours, theirs, tolerance
        self._left_out = {*ours.left_out, *theirs.left_out}
        self._are_inspected = ours.inspected and theirs.inspected
        unread = ours.draws_in_graph or theirs.draws_in_graph
        self._same_draws = (
            self._are_inspected and ours.eager_draws == theirs.eager_draws and not unread
        )
        self._has_rounded = False
        self._unpaired_traces: list[Comparison] = []

    def compare(self) -> Comparison:
        found = list(self._findings())
        worst = max(found, key=lambda one: one.agreement, default=Comparison(Agreement.IDENTICAL))
        if worst.agrees:
            left_out = sorted(self._left_out.union(*(one.left_out for one in found)))
            return Comparison(
                worst.agreement,
                gap=max((one.gap for one in found), default=0),
                left_out=tuple(left_out),
            )
        if worst.agreement is Agreement.DIFFERENT and not self._are_inspected:
            return _doubted(worst, "that was not confirmed by running both again")
        return worst

    def _findings(self) -> Iterator[Comparison]:
        ours, theirs = self._without_idle_bars(self._ours.prints, self._theirs.prints)
        ours, theirs = self._without_traces(ours, theirs)
        our_channels, their_channels = _by_channel(ours), _by_channel(theirs)
        for channel in sorted({*our_channels, *their_channels}):
            yield from self._compare_channel(our_channels[channel], their_channels[channel])
        yield from self._unpaired_traces
        if self._ours.cut_short or self._theirs.cut_short:
            yield Comparison(Agreement.CANNOT_TELL, "it writes more than is kept")
        elif [key for key, _ in groupby(map(_channel, ours))] != [
            key for key, _ in groupby(map(_channel, theirs))
        ]:
            yield Comparison(
                Agreement.CANNOT_TELL, "its own lines and a library's come in another order"
            )

    def _without_idle_bars(self, *sides: Sequence[Print]) -> list[Sequence[Print]]:
        """`predict` draws a bar with no figures, and in old releases none at all."""
        kept = [
            [p for p in side if not (p.writer == "library" and _BARE_BAR.fullmatch(p.text))]
            for side in sides
        ]
        has_bars = [len(rest) < len(side) for rest, side in zip(kept, sides, strict=True)]
        return list(sides if all(has_bars) else kept)

    def _without_traces(self, ours: Sequence[Print], theirs: Sequence[Print]) -> list[list[Print]]:
        """Takes out the lines that one side prints once while tracing, and the other at each call."""
        our_traced, their_traced = (
            {one.origin for one in side if one.traced} for side in (ours, theirs)
        )
        origins = our_traced ^ their_traced
        for origin in sorted(origins):
            sides = [[one for one in side if one.origin == origin] for side in (ours, theirs)]
            traced, eager = sides if origin in our_traced else reversed(sides)
            shows_no_values = all(one.traced for one in traced) and any(
                _SYMBOLIC.search(one.text) for one in traced
            )
            if eager and (
                shows_no_values or {one.written for one in traced} == {one.written for one in eager}
            ):
                self._left_out.add(_TRACES)
            else:
                detail = f': it prints "{_shown(traced[0].written)}", but only one side does so while tracing'
                self._unpaired_traces.append(
                    _placed(Comparison(Agreement.CANNOT_TELL, detail), traced[0])
                )
        return [[one for one in side if one.origin not in origins] for side in (ours, theirs)]

    def _compare_channel(self, ours: list[Print], theirs: list[Print]) -> Iterator[Comparison]:
        for one, other in zip(ours, theirs, strict=False):
            parts_ways = bool(one.line and other.line) and one.origin != other.origin
            for place, found in self._compare_prints(one, other):
                is_out_of_step = parts_ways or (place == WORDS and len(ours) != len(theirs))
                doubt = self._doubt(place, one, other) or (
                    self._doubt_of_the_way() if is_out_of_step else ""
                )
                yield _placed(_doubted(found, doubt) if doubt and not found.agrees else found, one)
                if is_out_of_step and not found.agrees:
                    return
                self._has_rounded = self._has_rounded or found.agreement is not Agreement.IDENTICAL
            if _ELIDED.search(one.text):
                detail = ": an array is written as text, with its middle left out"
                yield _placed(Comparison(Agreement.CANNOT_TELL, detail), one)
        if len(ours) != len(theirs) and not (self._ours.cut_short or self._theirs.cut_short):
            extra = max(ours, theirs, key=len)[min(len(ours), len(theirs))]
            text = f'"{_shown(extra.written)}"' if extra.written else "a file"
            detail = (
                f": {text} against nothing"
                if len(ours) > len(theirs)
                else f": nothing against {text}"
            )
            found = Comparison(Agreement.DIFFERENT, detail)
            doubt = self._doubt(WORDS, extra, extra) or self._doubt_of_the_way()
            yield _placed(_doubted(found, doubt) if doubt else found, extra)

    def _compare_prints(self, one: Print, other: Print) -> Iterator[tuple[int, Comparison]]:
        if (one.text, one.values) == (other.text, other.values):
            return
        if one.at_fixed_clock and other.at_fixed_clock:
            self._left_out.add(TIMINGS)
            one, other = one.at_fixed_clock, other.at_fixed_clock
        yield from compare_prints(*self._without_cell_names(one, other), self._tolerance)

    def _without_cell_names(self, one: Print, other: Print) -> tuple[Print, Print]:
        """A text is a version only where each side has written its own version of the same package."""
        ours, theirs = self._ours.cell_names, self._theirs.cell_names
        for name in sorted(ours.keys() & theirs.keys(), key=lambda name: (-len(ours[name]), name)):
            patterns = [
                re.compile(rf"(?<![\d.]){re.escape(side[name])}(?!\.?\d)")
                for side in (ours, theirs)
            ]
            if (
                ours[name] != theirs[name]
                and patterns[0].search(one.text)
                and patterns[1].search(other.text)
            ):
                our_text, their_text = _without_names(one.text, other.text, *patterns)
                one, other = replace(one, text=our_text), replace(other, text=their_text)
                self._left_out.add(DEVICE if name == "device" else VERSIONS)
        return one, other

    def _doubt(self, place: int, one: Print, other: Print) -> str:
        """Why a difference in this item may not be one between the cells."""
        places = {min(place, len(one.values) + 1), WORDS}
        hazards = {*one.computation.hazards, *other.computation.hazards}

        def is_among(*marked: int) -> bool:
            return bool(marked) if place == WORDS else not places.isdisjoint(marked)

        if is_among(*one.varying, *other.varying) or bool(one.at_fixed_clock) != bool(
            other.at_fixed_clock
        ):
            return "it does not repeat from run to run"
        if not self._same_draws and ("random" in hazards or is_among(*one.drawn, *other.drawn)):
            return "it depends on random draws, which differ between modes and releases"
        if "decomposition" in hazards:
            return "a matrix decomposition ran, whose signs and order are free"
        is_binary = any(value.dtype == "bytes" for value in one.values)
        if place == WORDS and (one.writer == other.writer == "library" or is_binary):
            return "the form of a library's output changes between releases"
        return ""

    def _doubt_of_the_way(self) -> str:
        """Why the two runs may have come to other lines."""
        if self._ours.lines_vary or self._theirs.lines_vary:
            return "it does not write the same lines from run to run"
        if self._unpaired_traces or _TRACES in self._left_out:
            return "one side prints while a function is traced"
        return "rounding may have sent the script another way" if self._has_rounded else ""


def _compare_with_an_old_record(
    ours: Printed, theirs: Printed, tolerance: Tolerance | None
) -> Comparison:
    """Such a record lacks part of the output. Its values can still show a difference, as they did when it was made."""
    same_draws = ours.eager_draws == theirs.eager_draws and not (
        ours.draws_in_graph or theirs.draws_in_graph
    )
    if ours.inspected and theirs.inspected and same_draws:
        for one, other in zip(
            *([p for p in side.prints if p.values] for side in (ours, theirs)), strict=False
        ):
            doubts = (
                p.varying or p.timings or "decomposition" in p.computation.hazards
                for p in (one, other)
            )
            if one.line != other.line or any(doubts):
                continue
            bare = [replace(p, text=PLACEHOLDER * len(p.values)) for p in (one, other)]
            for place, found in compare_prints(bare[0], bare[1], tolerance):
                if place != WORDS and found.agreement is Agreement.DIFFERENT:
                    return _placed(found, one)
    return Comparison(
        Agreement.CANNOT_TELL, "an earlier tfmatrix kept only part of its output, so run it again"
    )


def _without_names(
    ours: str, theirs: str, our_name: re.Pattern[str], their_name: re.Pattern[str]
) -> tuple[str, str]:
    """Masks the places at which each text has its own name. A name that both texts have there is only quoted."""
    either = re.compile(f"({our_name.pattern}|{their_name.pattern})")
    our_parts, their_parts = either.split(ours), either.split(theirs)
    for index in range(1, min(len(our_parts), len(their_parts)), 2):
        if our_name.fullmatch(our_parts[index]) and their_name.fullmatch(their_parts[index]):
            our_parts[index] = their_parts[index] = "<version>"
    return "".join(our_parts), "".join(their_parts)


def _with_spelling(found: Comparison, one: Value, other: Value) -> Comparison:
    """Equal elements are not all: the text around them says what holds them, and may name it."""
    if not found.agrees or one.text == other.text:
        return found
    our_form, their_form = (_MERE_SPELLING.sub("", _form_of(value.text)) for value in (one, other))
    is_other_kind = one.dtype != other.dtype and bool(
        one.shape or "int" in (one.dtype, other.dtype)
    )
    if our_form != their_form or is_other_kind or one.dtype == "string":
        texts = f'"{_shown(one.text)}" against "{_shown(other.text)}"'
        return Comparison(Agreement.CANNOT_TELL, f"{one.path}: {texts}, but their elements agree")
    if found.agreement is Agreement.IDENTICAL and one.dtype == other.dtype:
        return replace(found, left_out=("how the same numbers are written",))
    return replace(found, agreement=Agreement.ROUNDING)


def _form_of(spelling: str) -> str:
    """What a value's text says beyond its elements, such as `tf.Tensor(shape=()dtype=float32)`."""
    return _NOT_OF_THE_FORM.sub("", spelling)


def _words(one: Print, with_spaces: bool) -> list[str]:
    """The text between its numbers. Columns are padded to the width of their numbers, so other numbers move them."""
    parts = NUMBER.split(one.text)
    return parts if with_spaces else [part.strip(" ") for part in parts]


def _number(text: str) -> Value:
    if re.fullmatch(r"[-+]?\d{1,18}", text):
        return Value("int", data=struct.pack("<q", int(text)))
    if re.fullmatch(r"[-+]?\d+", text):
        return Value("string", data=f'["{text}"]'.encode())
    return Value("float", data=struct.pack("<d", float(text)))


def _last_place(text: str) -> float:
    """One unit of a fraction's last digit."""
    exponent = Decimal(text).as_tuple().exponent
    return 10.0 ** max(-300, min(exponent, 300)) if isinstance(exponent, int) and exponent else 0.0


def _channel(one: Print) -> tuple[bool, bool, str]:
    """Lines are paired within a channel, so that one more line from a library shifts none of the script's."""
    return one.writer == "library", one.stream != STDOUT, one.stream


def _by_channel(prints: Sequence[Print]) -> dict[tuple[bool, bool, str], list[Print]]:
    channels = defaultdict(list)
    for one in prints:
        channels[_channel(one)].append(one)
    return channels


def _placed(found: Comparison, one: Print) -> Comparison:
    line = (f"{one.file}:{one.line}" if one.file else f"line {one.line}") if one.line else ""
    stream = {STDOUT: "" if line else "the output", STDERR: "standard error"}.get(
        one.stream, one.stream
    )
    where = ", in ".join(filter(None, (line, stream)))
    detail = where + (
        found.detail if found.detail.startswith((":", ",")) else f", at {found.detail}"
    )
    return replace(found, detail=detail, file=one.file, line=one.line)


def _doubted(found: Comparison, doubt: str) -> Comparison:
    if found.agreement is Agreement.CANNOT_TELL:
        found = replace(found, detail=found.detail.rpartition(", but ")[0] or found.detail)
    return replace(found, agreement=Agreement.CANNOT_TELL, detail=f"{found.detail}, but {doubt}")


def _contrast(ours: Print, theirs: Print) -> str:
    """Both texts, from a little before the first character in which they differ."""
    one, other = ours.written, theirs.written
    alike = next(
        (at for at, (a, b) in enumerate(zip(one, other, strict=False)) if a != b),
        min(len(one), len(other)),
    )
    if alike > _LONGEST_SHOWN - 20:
        one, other = (f"…{text[alike - 20 :]}" for text in (one, other))
    if _shown(one) == _shown(other):
        return f"{one[:_LONGEST_SHOWN]!r} against {other[:_LONGEST_SHOWN]!r}"
    return f'"{_shown(one)}" against "{_shown(other)}"'


def _shown(text: str) -> str:
    text = " ".join("[…]" if _BRIEF_SPELLING.search(word) else word for word in text.split())
    return text if len(text) <= _LONGEST_SHOWN else f"{text[: _LONGEST_SHOWN - 1]}…"


def _either(one: Computation, other: Computation) -> Computation:
    return Computation(
        floats=tuple({*one.floats, *other.floats}),
        largest_operand=max(one.largest_operand, other.largest_operand),
        longest_sum=max(one.longest_sum, other.longest_sum),
        hazards=tuple({*one.hazards, *other.hazards}),
    )
