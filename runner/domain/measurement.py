"""The figures behind `differs`, `leaks` and `slower`."""

from msgspec import Struct


class Pass(Struct, frozen=True, omit_defaults=True):
    """One of the executions of a script that a process makes. Its times leave out all imports."""

    seconds: float
    cpu_seconds: float
    megabytes: tuple[float, ...] = ()
    """The least resident memory in each of eight equal spans of time."""
    megabytes_after: float = 0.0
    """Resident memory once the script's variables are gone and freed memory is given back."""
    megabytes_held: float = 0.0
    """What it gains step by step and still holds at its end, less the largest step."""
    rises: int = 0
    """The number of those steps. One allocation is one step, however large."""


class Measurement(Struct, frozen=True, omit_defaults=True, kw_only=True):
    """What a result keeps of the runs that measured its symptom."""

    figure: str = ""
    """In a few words, such as "grows 14 MB/s" or "3.3x 2.7.0"."""
    reference: str = ""
    """The mode, target or exact release of the reference cell."""
    ratio: float | None = None
    """For `slower`: its time over the reference cell's, from runs that took turns on a machine."""
    passes: tuple[Pass, ...] = ()
    """For `leaks`: the memory curve."""
