"""All that a triage found. Its status is `conclude`'s, as for any stored results."""

from functools import cached_property

from msgspec import Struct
from packaging.version import Version

from runner.domain.axes import Cell, release_order
from runner.domain.case import Header
from runner.domain.observation import Observation
from runner.domain.result import CaseInfo, Result
from runner.domain.symptom import Candidate
from runner.intake.candidates import Program
from runner.judge.conclusion import Conclusion, Status, conclude
from runner.lab.culprit import Inquiry, Swap


class Upgrade(Struct, frozen=True):
    """The smallest change to a user's own packages that fixes the bug."""

    proof: Result | None
    """The run with the upgrade, which behaves as the report wants. None where no upgrade was found."""
    install: dict[str, str]
    """All that differs from the user's packages in that run, Python included."""
    tried: tuple[Swap, ...]


class Outcome(Struct, frozen=True, kw_only=True, dict=True):
    """What running a report showed. An `Investigation` makes it, and the comment and the JSON are worded from it."""

    case: CaseInfo
    """With the facts of the report, so that its stored results give the same answer."""
    program: Program
    header: Header
    """With the symptom that the results were judged by, if there is one."""
    origin: str = ""
    """Where the report speaks of the symptom, such as "the log". Empty for one that was stated."""
    reported: Result | None = None
    """In the reporter's own set-up, or the nearest to it."""
    results: tuple[Result, ...]
    """The releases as they come, in the modes that were asked for."""
    legacy: Result | None = None
    """The newest release with legacy Keras, where it cannot run the script without."""
    releases: tuple[Version, ...]
    """Every release that there is, oldest first."""
    observations: dict[Cell, Observation] = {}
    """With more of their output than a result keeps."""
    cells: dict[Cell, Cell] = {}
    """The cell in which each result was run, by `Result.cell`, which has digests for secrets."""
    candidates: tuple[Candidate, ...] = ()
    """What the script was seen to do, for a reader to pick from. They are numbered from 1."""
    other_modes: tuple[Result, ...] = ()
    inquiries: tuple[Inquiry, ...] = ()
    upgrade: Upgrade | None = None

    @cached_property
    def conclusion(self) -> Conclusion:
        return conclude(self.case, self.concluded_from, self.latest)

    @property
    def status(self) -> Status:
        return self.conclusion.status

    @property
    def source(self) -> str:
        """The report as a published command may name it."""
        return self.case.report.source if self.case.report else ""

    @property
    def latest(self) -> str:
        return str(self.releases[-1])

    @property
    def tried(self) -> list[Result]:
        """`reported`, `results` and `legacy`, oldest release first."""
        by_cell = {
            result.cell: result for result in (self.reported, *self.results, self.legacy) if result
        }
        return sorted(by_cell.values(), key=lambda result: release_order(result.tensorflow))

    @property
    def concluded_from(self) -> list[Result]:
        return list({result.cell: result for result in (*self.other_modes, *self.tried)}.values())

    @property
    def environments(self) -> int:
        swaps = [swap for inquiry in self.inquiries for swap in inquiry.swaps]
        swaps += self.upgrade.tried if self.upgrade else ()
        return len(
            {
                result.lock_hash
                for result in (*self.tried, *(swap.result for swap in swaps))
                if result.lock_hash
            }
        )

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
