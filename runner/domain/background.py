"""What is stored with a case beside its results: the report that it came from, and the causes that runs confirmed."""

from enum import StrEnum

from msgspec import Struct

from runner.domain.axes import Cell, Mode, Variant


class Resource(StrEnum):
    CUDA = "cuda"
    METAL = "metal"
    WINDOWS = "windows"
    NETWORK = "network"
    FILES = "files"
    MEMORY = "memory"


class Need(Struct, frozen=True):
    """Something beyond an offline CPU cell that the bug seems to depend on."""

    resource: Resource
    words: str
    """The words of the report, or of a run's error, that suggest it."""
    is_certain: bool = True
    """False for a mere sign, which counts only once the bug has failed to show without it."""


class Reported(Struct, frozen=True, omit_defaults=True, kw_only=True):
    """What a triage knows of a report and its results do not hold. With it, stored results give the triage's answer."""

    source: str = ""
    """The report as a published command may name it."""
    cell: Cell | None = None
    """The reporter's own set-up, or the nearest to it, as its result has it. None if the report names no release."""
    differences: tuple[str, ...] = ()
    """What the reporter had and `cell` has not, such as "a nightly build"."""
    variant: Variant = Variant()
    """The variant in which the other releases were run."""
    modes: tuple[Mode, ...] = (Mode.AS_WRITTEN,)
    """The modes that were asked about. Results in other modes take no part in the status."""
    cannot_run: tuple[Cell, ...] = ()
    """Newer releases that fail before the statement in question. The status is for the newest one that runs it."""
    needs: tuple[Need, ...] = ()
    has_claim: bool = True
    """Whether the report was found to say what goes wrong."""
    absence_counts: bool = False
    """Whether a clean run in `cell` got to the statement in question, and would have shown what the report claims."""
    error_is_assumed: bool = False
    """The report quotes no error, so the failure in its set-up was taken to be the bug."""
    stand_ins: tuple[str, ...] = ()
    """The data sets for which made-up data of the same shapes was supplied."""


class Explanation(Struct, frozen=True, omit_defaults=True, kw_only=True):
    """Why two cells disagree. Each part is empty unless a run confirmed it."""

    before: Cell
    after: Cell
    """Along releases, `before` and `after` are the neighbours between which the behaviour changes, oldest first."""
    package: str = ""
    versions: tuple[str, str] | None = None
    """The nearest two versions of `package` that disagree, oldest first."""
    adjacent: bool = False
    """Whether no release of the package lies between those two."""
    switch: str = ""
    """What the two agree without, in words such as "Grappler's arithmetic_optimization pass"."""
    file: str = ""
    line: int = 0
    way_out: str = ""
    """A line to paste."""
