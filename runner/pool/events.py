"""What the engine tells whoever is watching."""

from collections.abc import Callable

from msgspec import Struct

from runner.model.result import Result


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


Event = Notice | Began | WillBuild | Activity | Finished
Emit = Callable[[Event], None]
