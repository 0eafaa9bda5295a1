"""How a run is known to show a bug: a `Symptom`, and the user's `Tolerance` for rounding."""

from msgspec import Struct


class Symptom(Struct, frozen=True, omit_defaults=True):
    """Behaviour to look for. Every part that is given must hold.

    Each field is a key of the header, which reads it by the field's type: a text, a switch, or a
    list of texts. `judge.symptoms` says when it holds.
    """

    raises: str | None = None
    """The name of the exception's class, or of one of its bases."""
    message: str | None = None
    """A piece of the exception's message, or of the log of a crash or a hang."""
    prints: str | None = None
    """A piece of the output, on either stream."""
    signal: str | None = None
    hangs: bool = False
    completes: bool = False
    shows: tuple[str, ...] = ()
    """Values that are printed, however they are spaced or rounded."""
    differs: str | None = None
    """The mode, target or release of the reference cell, as is `slower`."""
    leaks: bool = False
    slower: str | None = None
    warns: str | None = None
    """A piece of a warning, or of an error that is only logged."""
    at: str | None = None
    """The text of the statement that raises, or a piece of it."""

    @property
    def reference(self) -> str | None:
        """What a `differs` or a `slower` is measured against."""
        return self.differs or self.slower

    @property
    def is_measured(self) -> bool:
        """Whether it takes further runs to tell. Such a symptom has no other part."""
        return bool(self.reference or self.leaks)

    @property
    def ends_without_exception(self) -> bool:
        """Whether it is about a failure that raises nothing. `message` is then in the log."""
        return bool(self.signal or self.hangs)

    @property
    def names_a_failure(self) -> bool:
        """Whether it is about an exception, a crash or a hang."""
        return bool(self.raises or self.message or self.ends_without_exception)

    def __str__(self) -> str:
        """Returns a phrase that goes on from "it", such as "raises KeyError"."""
        parts = []
        if self.raises:
            parts.append(f"raises {self.raises}")
        if self.signal:
            parts.append(f"dies of {self.signal}")
        if self.hangs:
            parts.append("hangs")
        if self.message:
            verb = "saying" if parts else "fails saying"
            parts.append(f'{verb} "{self.message}"')
        if self.at:
            parts.append(f"at {_quoted(self.at)}")
        if self.warns:
            parts.append(f'warns "{self.warns}"')
        if self.prints:
            parts.append(f'prints "{self.prints}"')
        if self.shows:
            parts.append("shows " + " and ".join(map(_quoted, self.shows)))
        if self.completes:
            parts.append("runs to its end without an error")
        if self.differs:
            parts.append(f"prints other values than {self.differs}")
        if self.leaks:
            parts.append("leaks memory")
        if self.slower:
            parts.append(f"is slower than {self.slower}")
        return ", ".join(parts)


class Candidate(Struct, frozen=True):
    """Something that a script was seen to do, which a user may pick as the bug or as correct."""

    symptom: Symptom
    releases: tuple[str, ...]


class Tolerance(Struct, frozen=True, omit_defaults=True):
    """The user's limit for rounding: two numbers agree within `atol + rtol * abs(reference)`."""

    rtol: float = 0.0
    atol: float = 0.0


def _quoted(text: str) -> str:
    on_one_line = " ".join(text.split())
    return f'"{on_one_line}"'
