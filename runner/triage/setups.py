"""Turns the versions that a report names into cells that can be run.

An `OwnSetup` is such a cell, with the ways in which it differs from what the reporter had.
"""

from collections.abc import Collection, Iterator, Sequence

from msgspec import Struct
from packaging.version import Version

from runner.catalog.keras import LAST_WITH_KERAS_2
from runner.catalog.packages import display_name
from runner.catalog.releases import DAY, Releases
from runner.domain.axes import Cell, Minor, Mode, Target, minor_of, version_of
from runner.domain.environment import Lock
from runner.domain.result import Verdict
from runner.intake.candidates import Program, Setup
from runner.lab.cells import Cells
from runner.lab.lab import Lab
from runner.lab.release_search import release_meant
from runner.lab.search import middle
from runner.reports.phrases import listing

_DAYS_AHEAD = 14
"""Keras and TFP are often published a few days before the TensorFlow that they are made for."""
_MINORS_BACK_WITH_A_DATE = (0, 1, 2, 4)
_MINORS_BACK_WITH_A_PYTHON = (2, 0, 4, 6, 8, 10)
_MINORS_BACK_WITH_NO_DATE = (4, 7, 2, 10, 13, 16, 19, 21)
"""The minors to guess, in the order in which they are tried. They count back from the newest."""
_MADE_FOR_ONE_RELEASE = (
    "tensorflow-probability",
    "tf-keras",
    "keras",
    "tensorflow-addons",
    "tensorflow-text",
)


class OwnSetup(Struct, frozen=True):
    """The reporter's set-up, or the nearest that we can build."""

    cell: Cell
    differences: tuple[str, ...] = ()
    """What the reporter had and this cell has not, such as "a nightly build"."""


def reported_release(setup: Setup, releases: Releases) -> Version | None:
    """Returns the release that is named, or else the one that a named package was made for."""
    if setup.release:
        return release_meant(setup.release, releases.stable())
    named = dict(setup.packages)
    for package in _MADE_FOR_ONE_RELEASE:
        if package in named and (version := _published(releases, package, named[package])):
            uploaded = releases.index.versions(package)[version].uploaded
            known_then = _released_by(releases, uploaded + _DAYS_AHEAD * DAY)
            return _first_of_its_minor(max(known_then), releases) if known_then else None
    return None


def own_setups(
    lab: Lab,
    cells: Cells,
    setup: Setup,
    program: Program,
    target: Target,
    *,
    any_python: bool,
) -> list[OwnSetup]:
    """Returns the cells to try, the most faithful first. The last has no pins.

    The list is empty if the report names no release.
    """
    release = reported_release(setup, cells.releases)
    if release is None:
        return []
    plain = cells.cell(str(release), target, Mode.AS_WRITTEN)
    usual = lab.lock(plain)
    wanted = {}
    if isinstance(usual, Lock):
        wanted = _unusual_versions(setup, usual, program.header.dependencies)
    if any_python:
        wanted.pop("python", None)
    choices = []
    for pins in _pins_to_try(wanted, cells.releases):
        cell = cells.planner.with_forced_pins(plain, pins) if pins else plain
        if pins and _cannot_be_installed(lab, cell):
            continue
        differences = [*_other_build(setup, release), *setup.unmatched]
        left_out = [f"{display_name(name)} {wanted[name]}" for name in wanted if name not in pins]
        if left_out:
            differences.append(listing(left_out))
        choices.append(OwnSetup(cell, tuple(differences)))
    return choices


def before_nightly(cells: Cells, setup: Setup, own: OwnSetup) -> list[Cell]:
    """Returns the minor before a reported nightly, or an empty list for any other report.

    A nightly is named after the minor that it leads to, which may already hold the fix.
    """
    if not (setup.release and Version(setup.release).is_devrelease):
        return []
    own_minor = _minor_of(own.cell)
    older = [release for release in cells.releases.stable() if minor_of(release) < own_minor]
    if not older:
        return []
    first = _first_of_its_minor(older[-1], cells.releases)
    return [cells.cell(str(first), own.cell.target, own.cell.mode)]


def guessed_cells(lab: Lab, cells: Cells, setup: Setup, newest: Cell) -> list[Cell]:
    """Returns releases to try for a report that names none.

    They count back from that of its date, or else from the latest. If its traceback shows a
    Python, they are only releases that run on it.
    """
    known = (
        _released_by(cells.releases, setup.written) if setup.written else cells.releases.stable()
    )
    minors = [minor for minor in _minors_of(known) if (2, 0) <= minor <= _minor_of(newest)]
    steps: Sequence[int] = _MINORS_BACK_WITH_A_DATE if setup.written else _MINORS_BACK_WITH_NO_DATE
    python = setup.python or setup.python_in_paths
    if python and (fitting := _minors_on(python, minors, cells)):
        minors = fitting
        steps = steps if setup.written else _MINORS_BACK_WITH_A_PYTHON
    chosen = [minors[-1 - step] for step in steps if step < len(minors)]
    guesses = [_cell_in_minor(lab, cells, minor, newest) for minor in chosen]
    return [cell for cell in guesses if cell != newest]


def _minors_on(python: str, minors: Sequence[Minor], cells: Cells) -> list[Minor]:
    """Returns those of the minors that have a wheel for a Python."""
    newest_patches = {minor_of(release): release for release in cells.releases.stable()}
    return [
        minor for minor in minors if python in cells.planner.pythons_of(str(newest_patches[minor]))
    ]


def cells_between(lab: Lab, cells: Cells, older: Cell, newer: Cell) -> list[Cell]:
    """Returns one release of each minor that lies between the two, oldest first."""
    return [
        _cell_in_minor(lab, cells, minor, newer)
        for minor in _minors_of(cells.releases.stable())
        if _minor_of(older) < minor < _minor_of(newer)
    ]


def likeliest_to_run(cells: Sequence[Cell]) -> int:
    """Returns the index of the last release with Keras 2, or else of the middle one.

    That release is the last to run most old scripts.
    """
    minors = [_minor_of(cell) for cell in cells]
    return minors.index(LAST_WITH_KERAS_2) if LAST_WITH_KERAS_2 in minors else middle(cells)


def _cell_in_minor(lab: Lab, cells: Cells, minor: Minor, like: Cell) -> Cell:
    """Returns a patch of that minor that is built already, or else its first."""
    patches = [release for release in cells.releases.stable() if minor_of(release) == minor]
    listed = [cells.cell(str(release), like.target, like.mode) for release in patches]
    for cell in listed:
        if lab.is_built(cell):
            return cell
    return listed[0]


def _minor_of(cell: Cell) -> Minor:
    """Returns the minor of a cell's release. A custom build counts as older than all."""
    return minor_of(version_of(cell.tensorflow) or Version("0.0"))


def _minors_of(releases: Sequence[Version]) -> list[Minor]:
    return list(dict.fromkeys(minor_of(release) for release in releases))


def _first_of_its_minor(release: Version, releases: Releases) -> Version:
    return next(other for other in releases.stable() if minor_of(other) == minor_of(release))


def _released_by(releases: Releases, moment: float) -> list[Version]:
    listed = releases.index.versions("tensorflow")
    return [release for release in releases.stable() if listed[str(release)].uploaded <= moment]


def _other_build(setup: Setup, release: Version) -> list[str]:
    """Names the reporter's TensorFlow if `release` only stands in for it."""
    named = Version(setup.release) if setup.release else release
    if named.is_devrelease:
        return ["a nightly build"]
    if named.is_prerelease or not _fits(str(release), str(named)):
        return [f"TensorFlow {named}"]
    return []


def _unusual_versions(setup: Setup, usual: Lock, imported: Collection[str]) -> dict[str, str]:
    """Returns the named versions that the release does not come with, of packages that matter."""
    named = {}
    if setup.python:
        # Python's patch is left out, since it would only cost builds.
        named["python"] = ".".join(setup.python.split(".")[:2])
    for name, version in setup.packages:
        if usual.version_of(name) or name in imported:
            named[name] = version
    return {name: named[name] for name in named if not _fits(usual.version_of(name), named[name])}


def _pins_to_try(wanted: dict[str, str], releases: Releases) -> Iterator[dict[str, str]]:
    """Yields all the pins; then the packages alone, as the Python may have no wheel; then none."""
    packages = {}
    for name, version in wanted.items():
        if name != "python" and (exact := _published(releases, name, version)):
            packages[name] = exact
    if "python" in wanted:
        yield {"python": wanted["python"], **packages}
    if packages:
        yield packages
    yield {}


def _cannot_be_installed(lab: Lab, cell: Cell) -> bool:
    """Says whether the pins conflict. A fault of the network is left for the run to report."""
    lock = lab.lock(cell)
    return not isinstance(lock, Lock) and lock.verdict is Verdict.UNSUPPORTED


def _published(releases: Releases, package: str, named: str) -> str | None:
    """Returns the first version on the index that fits. `0.14` gives 0.14.0."""
    fitting = [version for version in releases.index.versions(package) if _fits(version, named)]
    return min(fitting, key=Version, default=None)


def _fits(version: str | None, named: str) -> bool:
    """Says whether `version` is the one that is named, perhaps with fewer parts."""
    have, want = version_of(version or ""), version_of(named)
    if have is None or want is None:
        return False
    starts_alike = have.release[: len(want.release)] == want.release
    return have == want or (starts_alike and not have.is_prerelease)
