"""The events with which a command reports its progress. `cli.progress` shows them."""

import contextlib
from collections.abc import Callable, Iterator

from msgspec import Struct

from runner.domain.result import Result


class Notice(Struct, frozen=True):
    """A line for the user."""

    text: str


class Began(Struct, frozen=True):
    """So many more results are now expected."""

    results: int


class WillBuild(Struct, frozen=True):
    """Environments are about to be built."""

    environments: int
    download_bytes: int


class Activity(Struct, frozen=True):
    """Something has begun or ended. A slow one gets a line even where there is no terminal."""

    subject: str
    doing: str | None
    """None when it is over."""
    is_slow: bool = False


class Finished(Struct, frozen=True):
    """Some of the expected results have come."""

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
