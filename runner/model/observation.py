"""What one run of one script did, before anyone says what it means."""

from typing import Literal

from msgspec import Struct


class Raised(Struct, frozen=True):
    """One link of an exception chain."""

    types: tuple[str, ...]
    """Dotted names of the class and its bases, the class itself first."""
    message: str

    @property
    def name(self) -> str:
        return self.types[0].rpartition(".")[2]


class Recording(Struct, frozen=True, omit_defaults=True, kw_only=True):
    """What the harness should look for in a run, beyond how it ends. Each field reaches it under the same name."""

    needles: tuple[str, ...] = ()
    """Texts to find in the output as it streams by."""

    def covers(self, wanted: "Recording") -> bool:
        """Whether a run that was recorded this way also serves `wanted`. Needles are looked for in its kept output."""
        pairs = ((getattr(self, name), getattr(wanted, name)) for name in self.__struct_fields__ if name != "needles")
        return all(have == want or have is True for have, want in pairs)


class Observation(Struct, frozen=True, omit_defaults=True, kw_only=True):
    process: Literal["fresh", "forked"]
    seconds: float
    """Less TensorFlow's import."""
    exit_code: int | None = None
    signal: str | None = None
    timed_out: bool = False
    fault: str | None = None
    """Why this run says nothing about the script: a limit of ours, or a lost harness."""
    exceptions: tuple[Raised, ...] = ()
    """The uncaught exception, then its causes."""
    traceback: str = ""
    stdout: str = ""
    stderr: str = ""
    stdout_digest: str = ""
    """Of the whole of standard output, where only its end was kept."""
    truncated: bool = False
    """Only the end of the output was kept; `searched` then says what the whole of it held."""
    searched: tuple[tuple[str, bool], ...] = ()
    traced: int = 0
    compiled: int = 0
    ran_eagerly: bool = False
    overrides: tuple[str, ...] = ()
    """How the script took the choice of mode or device away from the cell."""
    outside_code: bool = False
    """It may have run code from outside its case and its environment, which can change unseen. It is never reused."""

    @property
    def ran_to_end(self) -> bool:
        return self.exit_code == 0 and not self.timed_out
