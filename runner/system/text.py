"""Reads users' text files however their editor saved them, and makes their text safe to show."""

import logging
import re
from pathlib import Path

from runner.domain.errors import InputError
from runner.system.files import note_input

_WINDOWS = "cp1252"
# Marks that are no part of the text: a byte-order mark that was doubled or that is all there is
# (the library needs four bytes to see one), and the Ctrl-Z that `copy` on Windows appends.
_STRAY_MARK = re.compile(r"\A\ufeff+|\A\xff\xfe\Z|\x1a\Z")
_COLOUR_CODE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
# Control characters, what XML forbids, and the marks that reorder the text after them.
_UNPRINTABLE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


# The library warns of an empty file too. `decode` has its own message for what it cannot read.
logging.getLogger("bs4.dammit").disabled = True


def read_limited(path: Path, limit: int) -> bytes:
    """Reads one of the command's input files, and refuses it if it has more than `limit` bytes."""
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
    """Reads an input file as text."""
    return decode(read_limited(path, limit), str(path))


def decode(data: bytes, where: str, other_encoding: str | None = None) -> str:
    """Returns the text of `data`, with plain newlines.

    A byte-order mark decides the encoding. Without one it is UTF-8, or else `other_encoding`,
    which by default is Windows-1252.
    """
    from bs4 import UnicodeDammit  # It is slow to import, and not every command reads text.

    reading = UnicodeDammit(data, user_encodings=["utf-8", other_encoding or _WINDOWS])
    text = reading.unicode_markup
    if text is None or "\0" in text or (text and reading.contains_replacement_characters):
        raise InputError(
            "is not text in an encoding that we know", where=where, hint="Save it as UTF-8."
        )
    return _STRAY_MARK.sub("", _with_plain_newlines(text))


def without_colour(text: str) -> str:
    """Removes a terminal's codes for colours and cursor movements."""
    return _COLOUR_CODE.sub("", text)


def printable(text: str) -> str:
    """Returns text that cannot steer a terminal or break a document. Tabs and newlines stay."""
    return _UNPRINTABLE.sub("\ufffd", _with_plain_newlines(without_colour(text)))


def _with_plain_newlines(text: str) -> str:
    # Python on Windows writes "\r\r\n" when it is given "\r\n".
    return re.sub(r"\r{1,2}\n|\r", "\n", text)
