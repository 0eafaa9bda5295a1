"""What reading a report proposes. None of it is known to be true until it has been run.

A `Report` holds its text as `Line`s, the `Setup`s that it names, and the `Program`s in its code.
"""

from msgspec import Struct

from runner.domain.background import Need
from runner.domain.case import Header


class Line(Struct, frozen=True):
    """A line of a report that is not code."""

    text: str
    verbatim: bool
    """Pasted from a program, not written as prose."""
    block: int
    """The number of its fence, or of the text between two. It is negative within a script."""


class Setup(Struct, frozen=True, kw_only=True):
    """The versions that the reporter names, as written: `2.9` or `2.9.1`.

    The version of a nightly ends in `.dev0`.
    """

    release: str | None = None
    python: str | None = None
    python_in_paths: str | None = None
    """The Python in its tracebacks' paths. It only narrows the search for an unnamed release."""
    packages: tuple[tuple[str, str], ...] = ()
    """Name and version of Keras, TFP, NumPy and the like."""
    worked_on: str | None = None
    """A release that the report says was fine."""
    unmatched: tuple[str, ...] = ()
    """What the reporter had that no cell has, such as "a build from source"."""
    written: float | None = None
    """When the report was written, in POSIX time, if that is known."""


class Program(Struct, frozen=True, kw_only=True):
    """One script that the report may be about."""

    script: str
    header: Header
    """How to run it. It has a symptom only if the script came with one."""
    notes: tuple[str, ...] = ()
    """Every line that was mended, added or left out."""
    unknown_modules: tuple[str, ...] = ()
    """Imported, with no package known to hold them."""
    files: tuple[tuple[str, bytes], ...] = ()
    """The rest of its case folder, if it came from one."""
    stand_ins: tuple[str, ...] = ()
    """The data sets that it asks for, and gets made-up data of the same shapes for."""
    cut_short: bool = False
    """The report breaks off inside its code, so what shows the bug may be missing."""
    lines_above: int = 0
    """How many lines its header took. With them, a line of `script` is that of the user's file."""


class Report(Struct, frozen=True, kw_only=True):
    """A bug report as it was read.

    `sources.read_report` makes it, and triage runs its programs in the reporter's set-up to see
    which claim holds. It always has at least one program, and every program parses.
    """

    name: str
    title: str = ""
    lines: tuple[Line, ...] = ()
    """All that is not code, in order. For a script, its comments and loose strings."""
    setup: Setup = Setup()
    other_setups: tuple[Setup, ...] = ()
    """Further versions that it names, and does not say to have worked."""
    needs: tuple[Need, ...] = ()
    programs: tuple[Program, ...]
    """A few, the likeliest first."""
