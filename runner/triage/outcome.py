"""`Outcome` holds all that a triage found. Its status comes from `conclude`, like any other."""

from functools import cached_property

from msgspec import Struct
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from runner.domain.axes import Cell, release_order
from runner.domain.background import Reported
from runner.domain.case import Header
from runner.domain.observation import Observation
from runner.domain.result import CaseInfo, Result
from runner.domain.symptom import Candidate
from runner.intake.candidates import Program
from runner.judge.conclusion import Conclusion, Status, conclude
from runner.lab.packages import Swap
from runner.lab.swaps import SwapReport


class Upgrade(Struct, frozen=True):
    """The smallest change to a user's own packages that fixes the bug."""

    proof: Result | None
    """The run with the upgrade, which does what the report wants. None if none was found."""
    install: dict[str, str]
    """Each version that differs from the user's in that run, Python's included."""
    tried: tuple[Swap, ...]


class Outcome(Struct, frozen=True, kw_only=True, dict=True):
    """What running a report showed. The comment and the JSON are made from it alone."""

    case: CaseInfo
    """It has the facts of the report too, so that its stored results give the same answer."""
    program: Program
    header: Header
    """The program's header, with the symptom that the results were judged by, if there is one."""
    origin: str = ""
    """Where the report speaks of the symptom, such as "the log". Empty if the user stated it."""
    reported: Result | None = None
    """The result in the reporter's own set-up, or in the nearest to it."""
    results: tuple[Result, ...]
    """The results of the releases with their usual packages, in the modes that were asked for."""
    legacy: Result | None = None
    """The result of the newest release with legacy Keras, if it cannot run the script without."""
    releases: tuple[Version, ...]
    """Every release that there is, oldest first."""
    observations: dict[Cell, Observation] = {}
    """The run behind each result, with more of its output than the result keeps."""
    cells: dict[Cell, Cell] = {}
    """The cell in which each result was run, by `Result.cell`, which has digests for secrets."""
    candidates: tuple[Candidate, ...] = ()
    """What the script was seen to do, for a reader to pick from. They are numbered from 1."""
    other_modes: tuple[Result, ...] = ()
    swap_reports: tuple[SwapReport, ...] = ()
    """What swapping packages showed at each boundary, oldest first."""
    upgrade: Upgrade | None = None

    @cached_property
    def conclusion(self) -> Conclusion:
        return conclude(self.case, self.concluded_from, self.latest)

    @property
    def status(self) -> Status:
        return self.conclusion.status

    @property
    def report(self) -> Reported:
        """What is known of the report beyond its results."""
        return self.case.report or Reported()

    @property
    def latest(self) -> str:
        return str(self.releases[-1])

    @property
    def imported_packages(self) -> list[str]:
        """The names of the packages that the script depends on."""
        return [canonicalize_name(Requirement(text).name) for text in self.header.dependencies]

    @property
    def tried(self) -> list[Result]:
        """`reported`, `results` and `legacy` together, oldest release first."""
        results = (self.reported, *self.results, self.legacy)
        by_cell = {result.cell: result for result in results if result}
        return sorted(by_cell.values(), key=lambda result: release_order(result.tensorflow))

    @property
    def concluded_from(self) -> list[Result]:
        """All the results that are stored. Swaps are not among them."""
        by_cell = {result.cell: result for result in (*self.other_modes, *self.tried)}
        return list(by_cell.values())

    @property
    def swaps(self) -> list[Swap]:
        """The runs that looked for a package to blame."""
        return [swap for report in self.swap_reports for swap in report.swaps]

    @property
    def environments(self) -> int:
        """How many different environments were used."""
        upgrades = self.upgrade.tried if self.upgrade else ()
        results = [*self.tried, *(swap.result for swap in (*self.swaps, *upgrades))]
        return len({result.lock_hash for result in results if result.lock_hash})

    def decisive_cells(self) -> list[Cell]:
        """Returns the very cells on which the answer rests, with all their pins and variables.

        They are both sides of the newest boundary, or else the last sighting and its fix. The list
        is empty if the bug was not seen.
        """
        fate, main = self.conclusion.fate, self.conclusion.main
        if fate is None:
            return []
        results = [fate.sighting]
        if fate.proof and fate.status is Status.FIXED:
            results.append(fate.proof)
        if main.changes:
            # No boundary is drawn to legacy Keras or to the reporter's pins, so those are kept too.
            boundary = main.changes[-1].boundary
            apart = [result for result in results if result not in main.results]
            results = [boundary.before, boundary.after, *apart]
        return [self.cells[result.cell] for result in results]
