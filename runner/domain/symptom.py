"""How a run is known to show a bug."""

from msgspec import Struct


class Symptom(Struct, frozen=True, omit_defaults=True):
    """Behaviour to look for. Every part that is given must hold."""

    raises: str | None = None
    message: str | None = None
    prints: str | None = None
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
        return self.differs or self.slower

    @property
    def is_measured(self) -> bool:
        """Whether it takes further runs to tell. Such a symptom has no other part."""
        return bool(self.reference or self.leaks)

    def __str__(self) -> str:
        parts = []
        if self.raises:
            parts.append(f"raises {self.raises}")
        if self.signal:
            parts.append(f"dies of {self.signal}")
        if self.hangs:
            parts.append("hangs")
        if self.message:
            parts.append(f'{"saying" if parts else "fails saying"} "{self.message}"')
        if self.at:
            parts.append(f'at "{" ".join(self.at.split())}"')
        if self.warns:
            parts.append(f'warns "{self.warns}"')
        if self.prints:
            parts.append(f'prints "{self.prints}"')
        if self.shows:
            parts.append(
                "shows " + " and ".join(f'"{" ".join(values.split())}"' for values in self.shows)
            )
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
    """Something that a script was seen to do, which a reader may pick as the bug or as the right behaviour."""

    symptom: Symptom
    releases: tuple[str, ...]


class Tolerance(Struct, frozen=True, omit_defaults=True):
    """The user's own limit for rounding: two numbers agree within `atol + rtol * abs(reference)`."""

    rtol: float = 0.0
    atol: float = 0.0
