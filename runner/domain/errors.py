"""Failures that the user is told about in a sentence, never with a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches

_MOST_CHOICES_LISTED = 20


class RunnerError(Exception):
    """An error that is shown as `where: message. hint`."""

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


def close_match(word: str, choices: Iterable[str]) -> str | None:
    """Returns the choice of which `word` looks like a misspelling, if there is one."""
    matches = get_close_matches(word.lower(), list(choices), n=1)
    return matches[0] if matches else None


def spelling_hint(word: str, choices: Iterable[str]) -> str:
    """Returns the hint for a word that is none of the choices: the likely one, or else a list."""
    known = list(choices)
    if meant := close_match(word, known):
        return f"Did you mean '{meant}'?"
    more = ", ..." if len(known) > _MOST_CHOICES_LISTED else ""
    return f"Choose from: {', '.join(known[:_MOST_CHOICES_LISTED])}{more}."
