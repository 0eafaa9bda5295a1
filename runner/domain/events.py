"""What a command tells whoever is watching."""

import contextlib
from collections.abc import Callable, Iterator

from msgspec import Struct

from runner.domain.result import Result


class Notice(Struct, frozen=True):
    text: str


class Began(Struct, frozen=True):
    results: int


class WillBuild(Struct, frozen=True):
    environments: int
    download_bytes: int


class Activity(Struct, frozen=True):
    subject: str
    doing: str | None
    """None when it is over."""
    is_slow: bool = False


class Finished(Struct, frozen=True):
    results: tuple[Result, ...]


class Answered(Struct, frozen=True):
    """One of the things counted by `Began` is done, where those are not results."""

    text: str


Event = Notice | Began | WillBuild | Activity | Finished | Answered
Emit = Callable[[Event], None]


@contextlib.contextmanager
def activity(emit: Emit, subject: str, doing: str, *, is_slow: bool = False) -> Iterator[None]:
    emit(Activity(subject, doing, is_slow))
    try:
        yield
    finally:
        emit(Activity(subject, None))
