"""Sets a command up: this machine, the user's project, the planner, the lab and a result folder."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from runner.catalog.index import Index
from runner.catalog.releases import Releases
from runner.cli import folders
from runner.cli.progress import Progress, notify
from runner.domain.axes import Mode, Target
from runner.domain.result import CaseInfo
from runner.domain.run import Options
from runner.lab.computer import Computer, WhoseCode, open_computer
from runner.lab.lab import Lab
from runner.matrix.config import Given, Matrix, Selection
from runner.matrix.planning import Planner
from runner.matrix.values import InputText
from runner.store.folder import ResultFolder
from runner.suite.surroundings import Surroundings
from runner.system.cache import Cache
from runner.system.files import note_input

NO_MATRIX = Matrix(path=Path("matrix.yaml"), axes=Selection())
_NOTHING_GIVEN = Given()


@dataclass(frozen=True)
class Command:
    """All that a command works with. `open_command` makes one."""

    options: Options
    matrix: Matrix
    computer: Computer
    planner: Planner
    surroundings: Surroundings
    progress: Progress

    @property
    def cache(self) -> Cache:
        return self.computer.cache

    @property
    def releases(self) -> Releases:
        return self.planner.releases

    @property
    def latest(self) -> str:
        """The newest release that is known without asking the index again."""
        return self.releases.latest(refresh=False)

    @contextlib.contextmanager
    def lab(self) -> Iterator[Lab]:
        """Opens the lab in which scripts are run, and shows its progress until the block ends."""
        with self.progress, Lab(self.computer, self.planner, self.options, self.progress) as lab:
            yield lab

    def open_results(self, out: Path, cases: Sequence[CaseInfo] = ()) -> ResultFolder:
        """Opens a result folder for writing. One that cannot be written fails before any run."""
        folder = folders.result_folder(out)
        folder.open_for_writing(cases, self.latest)
        return folder

    def publish(self, folder: ResultFolder) -> None:
        """Writes the folder's table, and makes it the folder that `show` and `find` read first."""
        folders.note_written(self.cache, folder.path)
        folders.write_table(folder)


def open_command(
    whose_code: WhoseCode,
    options: Options,
    given: Given = _NOTHING_GIVEN,
    matrix: Matrix = NO_MATRIX,
    *,
    runs_the_matrix: bool = False,
    for_tests: bool = False,
    results: Path | None = None,
) -> Command:
    """Sets up a command that runs code. It raises if a stranger's code would run with no Docker.

    Unless `runs_the_matrix`, the matrix lends only its builds and settings, and the command has
    one cell by default: the usual release, on the CPU, as written. `for_tests` installs what the
    project's tests need. `results` is left out of the project's copy.
    """
    # The guard comes first, since reading a project may already run its build.
    computer = open_computer(whose_code, options.backend, matrix.settings, Cache())
    for path in given.data:
        note_input(path)  # Before a result folder is made, which could lie within it.
    releases = Releases(Index(computer.cache, notify))
    surroundings = Surroundings(given, computer, notify, for_tests=for_tests, results=results)
    if not runs_the_matrix:
        release = surroundings.usual_release(releases, computer.platform_of(Target.CPU))
        one_cell = Selection(
            (InputText(release, "--tf"),), (Target.CPU,), (Mode.AS_WRITTEN,), matrix.axes.cases
        )
        matrix = replace(matrix, axes=one_cell, include=(), exclude=())
    planner = Planner(
        matrix, releases, computer.platform_of, surroundings.own, computer.other_platform
    )
    return Command(options, matrix, computer, planner, surroundings, Progress(computer.cache))
