"""Failures that the user is told about in a sentence, never with a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class RunnerError(Exception):
    def __init__(self, message: str, *, where: str = "", hint: str = "") -> None:
        super().__init__(message)
        self.message = message
        self.where = where
        self.hint = hint

    def __str__(self) -> str:
        text = f"{self.where}: {self.message}" if self.where else self.message
        return f"{text}. {self.hint}" if self.hint else text


class InputError(RunnerError):
    """What the user gave us cannot be used. `where` is `file:line` or an option's name."""


class MachineError(RunnerError):
    """The network, the engine, the disk or a build let us down."""


class UnsupportedError(RunnerError):
    """The environment that was asked for cannot exist."""


class CancelledError(Exception):
    """The run was told to stop."""


def spelling_hint(word: str, choices: Iterable[str]) -> str:
    known = list(choices)
    close = get_close_matches(word.lower(), known, n=1)
    if close:
        return f"Did you mean '{close[0]}'?"
    return f"Choose from: {', '.join(known[:20])}{', ...' if len(known) > 20 else ''}."
