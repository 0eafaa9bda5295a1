"""What is stored with a case beside its results.

- `Reported` describes the report that the case came from, and a `Need` is something that it lacks.
- An `Explanation` holds the causes that runs confirmed.
"""

from enum import StrEnum

from msgspec import Struct
from msgspec.structs import replace

from runner.domain.axes import Cell, Mode, Variant
from runner.domain.culprit import Culprit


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
    """What a triage knows of a report, beyond what its results hold.

    With it, stored results give the same answer as the triage did.
    """

    source: str = ""
    """The report as a published command may name it."""
    cell: Cell | None = None
    """The reporter's own set-up, or the nearest to it. None if the report names no release."""
    differences: tuple[str, ...] = ()
    """What the reporter had and `cell` has not, such as "a nightly build"."""
    variant: Variant = Variant()
    """The variant in which the other releases were run."""
    modes: tuple[Mode, ...] = (Mode.AS_WRITTEN,)
    """The modes that were asked about. Results in other modes take no part in the status."""
    cannot_run: tuple[Cell, ...] = ()
    """Newer releases that fail before the statement in question. The status leaves them out."""
    needs: tuple[Need, ...] = ()
    has_claim: bool = True
    """Whether the report was found to say what goes wrong."""
    absence_counts: bool = False
    """Whether a clean run in `cell` got far enough to have shown what the report claims."""
    error_is_assumed: bool = False
    """The report quotes no error, so the failure in its set-up was taken to be the bug."""
    stand_ins: tuple[str, ...] = ()
    """The data sets for which made-up data of the same shapes was supplied."""
    still_wrong_in: tuple[Cell, ...] = ()
    """Cells that lack the reported error, and still print values that the report complains of."""
    is_comparable: bool = False
    """With no symptom: whether the run in `cell` can stand for the reporter's own."""
    doubt: str = ""
    """If it cannot, a clause that says why."""
    other_hardware: tuple[str, ...] = ()
    """What the report mentions in passing, such as "a GPU", and the runs did not have."""


class Explanation(Struct, frozen=True, omit_defaults=True, kw_only=True):
    """Why two cells disagree. Each part is empty unless a run confirmed it."""

    before: Cell
    after: Cell
    """Along releases, these are the neighbours between which the behaviour changes."""
    package: str = ""
    versions: tuple[str, str] | None = None
    adjacent: bool = False
    """These three are the stored form of a `Culprit`. Use `culprit` and `with_culprit`."""
    commit: str = ""
    """The hash of the package's commit that changes the result."""
    switch: str = ""
    """What the two agree without, in words such as "Grappler's arithmetic_optimization pass"."""
    file: str = ""
    line: int = 0
    way_out: str = ""
    """A line to paste."""
    shown_to_differ: tuple[Cell, Cell] | None = None
    """Two cells whose output alone does not say that they differ, where a watched line did."""

    @property
    def culprit(self) -> Culprit | None:
        """The package that is to blame, if one is."""
        if self.versions is None:
            return None
        older, newer = self.versions
        return Culprit(self.package, older, newer, self.adjacent)

    def with_culprit(self, culprit: Culprit) -> "Explanation":
        """Returns a copy that blames the culprit."""
        versions = (culprit.older, culprit.newer)
        return replace(self, package=culprit.package, versions=versions, adjacent=culprit.adjacent)
