"""A case: plain scripts, and the symptom by which their bug is known."""

from enum import StrEnum

from msgspec import Struct


class Role(StrEnum):
    REPRO = "repro"
    WORKAROUND = "workaround"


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
        if self.prints:
            parts.append(f'prints "{self.prints}"')
        if self.shows:
            parts.append("shows " + " and ".join(f'"{" ".join(values.split())}"' for values in self.shows))
        if self.completes:
            parts.append("runs to its end without an error")
        if self.differs:
            parts.append(f"prints other values than {self.differs}")
        if self.leaks:
            parts.append("leaks memory")
        if self.slower:
            parts.append(f"is slower than {self.slower}")
        return ", ".join(parts)


class Tolerance(Struct, frozen=True, omit_defaults=True):
    """The user's own limit for rounding: two numbers agree within `atol + rtol * abs(reference)`."""

    rtol: float = 0.0
    atol: float = 0.0


class Header(Struct, frozen=True):
    """A script's PEP 723 block."""

    dependencies: tuple[str, ...] = ()
    requires_python: str = ""
    title: str = ""
    issue: str = ""
    symptom: Symptom | None = None
    correct: Symptom | None = None
    trace: tuple[str, ...] = ()
    args: tuple[str, ...] = ()
    env: tuple[tuple[str, str], ...] = ()
    timeout: float | None = None
    repeat: int | None = None
    tolerance: Tolerance | None = None


class Script(Struct, frozen=True):
    """One runnable script of a case, with all that is copied into its working folder."""

    case: str
    role: Role
    file_name: str
    files: tuple[tuple[str, bytes], ...]
    header: Header
    content_hash: str
    """Covers what decides how a run goes: the code, the data files, `trace`, `args` and `env`."""
    case_hash: str
    """Covers `content_hash` and what decides how a run is judged."""

    @property
    def source(self) -> bytes:
        return dict(self.files)[self.file_name]


class Case(Struct, frozen=True):
    name: str
    scripts: tuple[Script, ...]
    """The repro first."""
    readme: str = ""

    @property
    def header(self) -> Header:
        return self.scripts[0].header
