"""Turns the versions that a report names into cells that can be run."""

from collections.abc import Collection, Iterator, Sequence

from msgspec import Struct
from packaging.version import Version

from runner.catalog.packages import display_name
from runner.catalog.releases import DAY, Releases
from runner.domain.axes import Cell, Minor, Mode, Target, minor_of, version_of
from runner.domain.environment import Lock
from runner.domain.result import Verdict
from runner.intake.candidates import Program, Setup
from runner.lab.cells import Cells
from runner.lab.lab import Lab
from runner.lab.search import release_meant
from runner.reports.phrases import listing

_DAYS_AHEAD = 14
"""Keras and TFP are often published a few days before the TensorFlow that they are made for."""
_MINORS_BACK = (4, 7, 2)
"""Counted from the latest release, in the order in which they are tried."""
_LAST_WITH_KERAS_2 = (2, 15)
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
    """The release that is named, or else the one that a named package was made for."""
    stable = releases.stable()
    if setup.release:
        return release_meant(setup.release, stable)
    named = dict(setup.packages)
    for name in _MADE_FOR_ONE_RELEASE:
        if name in named and (version := _published(releases, name, named[name])):
            out = _out_by(
                releases, releases.index.versions(name)[version].uploaded + _DAYS_AHEAD * DAY
            )
            return release_meant("{}.{}".format(*minor_of(max(out))), stable) if out else None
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
    """The cells to try, the most faithful first. Empty if the report names no release."""
    release = reported_release(setup, cells.releases)
    if release is None:
        return []
    plain = cells.cell(str(release), target, Mode.AS_WRITTEN)
    other_build = (*_other_build(setup, release), *setup.unmatched)
    lock = lab.lock(plain)
    wanted = _lacking(setup, lock, program.header.dependencies) if isinstance(lock, Lock) else {}
    setups = []
    for pins in _pins_to_try(wanted, cells.releases, any_python=any_python):
        cell = cells.planner.with_forced_pins(plain, pins) if pins else plain
        outcome = lab.lock(cell)
        if not pins or isinstance(outcome, Lock) or outcome.verdict is not Verdict.UNSUPPORTED:
            waived = {*pins, *["python"] * any_python}
            left_out = [
                f"{display_name(name)} {version}"
                for name, version in wanted.items()
                if name not in waived
            ]
            setups.append(
                OwnSetup(cell, (*other_build, *([listing(left_out)] if left_out else [])))
            )
    return setups


def before_nightly(cells: Cells, setup: Setup, own: OwnSetup) -> list[Cell]:
    """A nightly is named after the minor that it leads to, which may hold the fix. The minor before may not."""
    if not (setup.release and Version(setup.release).is_devrelease):
        return []
    stable = cells.releases.stable()
    older = [
        release for release in stable if minor_of(release) < minor_of(Version(own.cell.tensorflow))
    ]
    first = release_meant("{}.{}".format(*minor_of(older[-1])), stable) if older else None
    return [cells.cell(str(first), own.cell.target, own.cell.mode)] if first else []


def guessed_cells(lab: Lab, cells: Cells, setup: Setup, newest: Cell) -> list[Cell]:
    """For a report that names no release: that of its date and the one before, or else a few older ones."""
    stable = cells.releases.stable()
    known = _out_by(cells.releases, setup.written) if setup.written else stable
    minors = [
        minor
        for minor in dict.fromkeys(map(minor_of, known))
        if (2, 0) <= minor <= _minor_of(newest)
    ]
    steps = (0, 1) if setup.written else _MINORS_BACK
    chosen = [minors[-1 - step] for step in steps if step < len(minors)]
    return [cell for minor in chosen if (cell := _cell_of(lab, cells, minor, newest)) != newest]


def cells_between(lab: Lab, cells: Cells, older: Cell, newer: Cell) -> list[Cell]:
    """One release of each minor that lies between the two, oldest first."""
    minors = dict.fromkeys(map(minor_of, cells.releases.stable()))
    return [
        _cell_of(lab, cells, minor, newer)
        for minor in minors
        if _minor_of(older) < minor < _minor_of(newer)
    ]


def likeliest_to_run(between: Sequence[Cell]) -> int:
    """The index of the last release with Keras 2, where most old scripts stop running, or else of the middle one."""
    minors = [_minor_of(cell) for cell in between]
    return minors.index(_LAST_WITH_KERAS_2) if _LAST_WITH_KERAS_2 in minors else len(between) // 2


def _cell_of(lab: Lab, cells: Cells, minor: Minor, like: Cell) -> Cell:
    """A patch of that minor that is built already, or else its first."""
    patches = [release for release in cells.releases.stable() if minor_of(release) == minor]
    listed = [cells.cell(str(release), like.target, like.mode) for release in patches]
    return next(filter(lab.is_built, listed), listed[0])


def _minor_of(cell: Cell) -> Minor:
    return minor_of(version_of(cell.tensorflow) or Version("0.0"))


def _out_by(releases: Releases, moment: float) -> list[Version]:
    listed = releases.index.versions("tensorflow")
    return [release for release in releases.stable() if listed[str(release)].uploaded <= moment]


def _other_build(setup: Setup, release: Version) -> tuple[str, ...]:
    named = Version(setup.release) if setup.release else release
    if named.is_devrelease:
        return ("a nightly build",)
    return (
        ()
        if not named.is_prerelease and _is_named(str(release), str(named))
        else (f"TensorFlow {named}",)
    )


def _lacking(setup: Setup, lock: Lock, imported: Collection[str]) -> dict[str, str]:
    """The named versions that the release does not come with. Python's patch is left out: it would only cost builds."""
    python = {"python": ".".join(setup.python.split(".")[:2])} if setup.python else {}
    named = python | {
        name: version
        for name, version in setup.packages
        if lock.version_of(name) or name in imported
    }
    return {
        name: version
        for name, version in named.items()
        if not _is_named(lock.version_of(name), version)
    }


def _pins_to_try(
    wanted: dict[str, str], releases: Releases, *, any_python: bool
) -> Iterator[dict[str, str]]:
    """All of them; then the packages alone, for the Python may have no wheel; then none."""
    exact = {
        name: _published(releases, name, version)
        for name, version in wanted.items()
        if name != "python"
    }
    packages = {name: version for name, version in exact.items() if version}
    if "python" in wanted and not any_python:
        yield {"python": wanted["python"], **packages}
    if packages:
        yield packages
    yield {}


def _published(releases: Releases, package: str, named: str) -> str | None:
    """`0.14` is the first 0.14 release, as `2.9` is 2.9.0."""
    matching = [
        version for version in releases.index.versions(package) if _is_named(version, named)
    ]
    return min(matching, key=Version, default=None)


def _is_named(version: str | None, named: str) -> bool:
    have, want = version_of(version or ""), version_of(named)
    if have is None or want is None:
        return False
    return have == want or (
        not have.is_prerelease and have.release[: len(want.release)] == want.release
    )
