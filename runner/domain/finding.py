"""What `tfmatrix why` found out about two cells. Every part is empty unless a run confirmed it."""

from enum import StrEnum

from msgspec import Struct

from runner.domain.result import Result


class Difference(StrEnum):
    NONE = "none"
    ROUNDING = "rounding"
    VALUES = "values"
    FAILURE = "failure"
    SYMPTOM = "symptom"
    GROWN_ROUNDING = "grown-rounding"
    """Each statement gives the same result from the same inputs but for rounding, and the outputs still part."""
    CHANCE = "chance"
    """With the same random draws, initial weights and clock, the cells agree."""
    FLAKY = "flaky"
    """It goes wrong now and then, and the runs do not show that it does so more often in one cell."""
    UNKNOWN = "unknown"


class Line(Struct, frozen=True, omit_defaults=True):
    """A statement of the user's code."""

    file: str
    line: int
    statement: str
    operation: str = ""
    layer: str = ""
    values: str = ""
    """Its result against the reference's, from the same inputs."""
    is_taken_away: bool = False
    """Whether the run agreed with the reference, once this line and its fellow causes gave the reference's results."""
    rewritten_with: tuple[int, ...] = ()
    """Lines that a graph merges with it. The difference goes when their own results are fetched."""


class Switch(Struct, frozen=True):
    name: str
    """A Grappler pass as TensorFlow's options name it, `xla`, `onednn`, `tf32`, `legacy_keras` or a variable."""
    words: str
    way_out: str
    """A line to paste."""
    where: str
    """Where it is pasted."""


class Package(Struct, frozen=True):
    name: str
    agrees: str
    """The version with which the run agrees with the reference."""
    differs: str
    adjacent: bool = False
    """Whether no release of the package lies between those two."""


class WayOut(Struct, frozen=True):
    line: str
    where: str
    together_with: "tuple[WayOut, ...]" = ()

    def __str__(self) -> str:
        return " and ".join([self.line, *map(str, self.together_with)])


class Finding(Struct, frozen=True, kw_only=True):
    reference: Result
    other: Result
    difference: Difference
    detail: str = ""
    """Where their outputs part, with both values."""
    neighbours: tuple[Result, Result] | None = None
    """The last release that agrees with the reference, and the next that was seen not to."""
    untold: tuple[str, ...] = ()
    """Releases between those two that gave no answer."""
    changes_again: bool = False
    """Whether that next release does not behave as `other` does either."""
    package: Package | None = None
    suspects: tuple[str, ...] = ()
    """Packages that remove the difference when they are swapped together, where no single one was found."""
    switches: tuple[Switch, ...] = ()
    """The difference goes when all of them are set, and stays when one is left out."""
    lines: tuple[Line, ...] = ()
    """The causes, in the order in which they run."""
    fails_at: Line | None = None
    begins_at: Line | None = None
    """Where chance or rounding first shows. It is no cause."""
    ways_out: tuple[WayOut, ...] = ()
    """The smallest change first."""

    @property
    def line(self) -> Line | None:
        return self.lines[0] if self.lines else self.fails_at
