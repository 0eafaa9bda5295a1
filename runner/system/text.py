"""Reads users' text files however their editor saved them, and makes their text safe to show."""

import math
import re
from pathlib import Path

from runner.domain.errors import InputError
from runner.system.files import note_input

_UNICODE = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32"]
_CODING_LINE = re.compile(rb"\A(?:.*\n)?[ \t\f]*#.*?coding[:=][ \t]*([-\w.]+)")
_COLOUR_CODE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
# Control characters, what XML forbids, and the marks that reorder the text after them.
_UNPRINTABLE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


def read_limited(path: Path, limit: int) -> bytes:
    note_input(path)
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise InputError(f"cannot be read ({error.strerror})", where=str(path)) from error
    if len(data) > limit:
        raise InputError(f"is larger than the limit of {limit // 2**20} MiB", where=str(path))
    return data


def read_text(path: Path, limit: int) -> str:
    return decode(read_limited(path, limit), str(path))


def decode(data: bytes, where: str) -> str:
    """The text of `data`, with plain newlines. A Python script may also be in the encoding that it declares.

    What is valid UTF-8 is read as that, however odd its characters look.
    """
    from charset_normalizer import from_bytes

    declared = [
        name.decode() for name in _CODING_LINE.findall(data[:1000]) if b"utf" not in name.lower()
    ]
    encodings = _UNICODE + (declared or ["cp1252"])
    readings = from_bytes(
        data, cp_isolation=encodings, preemptive_behaviour=False, threshold=math.inf
    )
    found = min(
        readings,
        key=lambda one: ("\0" in str(one), "utf_8" not in one.could_be_from_charset),
        default=None,
    )
    if found is None or "\0" in str(found):
        raise InputError(
            "is not text in an encoding that we know", where=where, hint="Save it as UTF-8."
        )
    return _with_plain_newlines(str(found)).lstrip("\ufeff").removesuffix("\x1a")


def without_colour(text: str) -> str:
    return _COLOUR_CODE.sub("", text)


def printable(text: str) -> str:
    """Text that cannot steer a terminal or break a document. Tabs and newlines stay."""
    return _UNPRINTABLE.sub("\ufffd", _with_plain_newlines(without_colour(text)))


def _with_plain_newlines(text: str) -> str:
    return re.sub(r"\r{1,2}\n|\r", "\n", text)
