"""Chooses a model's reference: the cell that stands for the release that saved it."""

import re
from collections.abc import Sequence
from typing import Protocol

from msgspec.structs import replace
from packaging.version import Version

from runner.catalog.data import catalog
from runner.catalog.keras import (
    LAST_WITH_KERAS_2,
    cell_is_keras_3,
    comes_with_keras_3,
    with_legacy_keras,
)
from runner.catalog.releases import DAY, Releases
from runner.domain.axes import Cell, Minor, Mode, Target, Variant, minor_of
from runner.domain.run import Obstacle
from runner.lab.cells import with_pins
from runner.lab.lab import Lab
from runner.reports.cell_names import setup_name
from runner.saved_models.files import Format, ModelFile

_MINORS_BY_OLD_VERSION = {
    "2.2.4-tf": [(1, 15), (2, 0), (2, 1)],
    "2.3.0-tf": [(2, 2)],
    "2.4.0": [(2, 3), (2, 4)],
}
"""Until 2.5, tf.keras had versions of its own. Where releases share one, the newest serves."""
_FIRST_WITH_MATCHING_VERSION = (2, 5)
_FIRST_WITH_KERAS_3 = (2, 16)
_NEAREST_TO_STANDALONE_KERAS = (2, 1)
"""Keras before 2.4 was also a package of its own. This release's tf.keras is the nearest to it."""
_MAJOR_AND_MINOR = re.compile(r"(\d{1,3})\.(\d{1,3})")


def with_tf_keras(cell: Cell) -> Cell:
    """Returns the cell with legacy Keras turned on."""
    return replace(cell, variant=with_legacy_keras(cell.variant))


def name_of(reference: Cell) -> str:
    """Returns the name of a reference in rows and sentences, such as "2.18.0 with tf-keras"."""
    return setup_name(reference, legacy_keras="tf-keras")


class Proposer(Protocol):
    """Says in which cells a model's reference is looked for."""

    def candidates(self, model: ModelFile) -> list[Cell]: ...

    def is_alone(self, model: ModelFile, reference: Cell) -> bool: ...


class References:
    """Proposes references for a command's models.

    `asked` are the command's cells. One of their releases is preferred wherever it will do, which
    saves a build. `saved_on` is the user's own choice. A reference always runs as written.
    """

    def __init__(
        self, lab: Lab, releases: Releases, asked: Sequence[Cell], saved_on: str | None
    ) -> None:
        self._lab = lab
        self._releases = releases
        self._asked = list(dict.fromkeys(replace(cell, mode=Mode.AS_WRITTEN) for cell in asked))
        self._saved_on = saved_on
        self._asks_one_setup = len({(cell.tensorflow, cell.variant) for cell in asked}) == 1

    def candidates(self, model: ModelFile) -> list[Cell]:
        """Returns the cells to try in turn. The first in which it predicts is the reference."""
        if named := self._runnable_and_named_by(model):
            return self._with_asked_python(named)
        if self._asks_one_setup and comes_with_keras_3(self._asked[0].tensorflow):
            # An architecture that Keras 3 wrote names no version, and 2.15 cannot read it.
            with_keras_3 = (
                self._best_of([_FIRST_WITH_KERAS_3]) if model.format is Format.ARCHITECTURE else []
            )
            return [*self._best_of([LAST_WITH_KERAS_2]), *with_keras_3, *self._asked]
        return self._asked

    def is_alone(self, model: ModelFile, reference: Cell) -> bool:
        """Says whether the only release asked for stands in for an unknown one, proving nothing."""
        is_the_asked_one = self._asks_one_setup and reference in self._asked
        return is_the_asked_one and not self._runnable_and_named_by(model)

    def _with_asked_python(self, cells: list[Cell]) -> list[Cell]:
        """Adds the command's pin of Python where it can hold, since a Lambda needs its own."""
        python = dict(self._asked[0].variant.pins).get("python")
        if not python:
            return cells
        return self._runnable([with_pins(cell, {"python": python}) for cell in cells]) or cells

    def _runnable_and_named_by(self, model: ModelFile) -> list[Cell]:
        return self._runnable(self._named_by(model))

    def _runnable(self, cells: Sequence[Cell]) -> list[Cell]:
        return [cell for cell in cells if not self._lab.obstacle(cell)]

    def _named_by(self, model: ModelFile) -> list[Cell]:
        """Returns the cells that the user or the file names, the best first."""
        is_keras_2 = model.is_keras and model.keras.startswith(("0.", "1.", "2."))
        if self._saved_on:
            cell = self._plain_cell(self._saved_on)
            return [_on_keras_2(cell) if is_keras_2 else cell]
        numbers = _MAJOR_AND_MINOR.match(model.keras or model.tensorflow)
        if numbers is None:
            return []
        minor = int(numbers[1]), int(numbers[2])
        if model.is_keras_3:
            return [self._for_keras_3(model.keras)]
        if is_keras_2:
            return self._for_keras_2(model.keras, minor)
        return self._best_of([max(minor, catalog().oldest)], exact=model.tensorflow)

    def _for_keras_2(self, keras: str, minor: Minor) -> list[Cell]:
        last_with_keras_2 = self._best_of([LAST_WITH_KERAS_2])
        is_standalone = minor < _FIRST_WITH_MATCHING_VERSION and keras not in _MINORS_BY_OLD_VERSION
        if is_standalone:
            return [*self._best_of([_NEAREST_TO_STANDALONE_KERAS]), *last_with_keras_2]
        cells = self._best_of(_MINORS_BY_OLD_VERSION.get(keras, [minor]))
        return [_on_keras_2(cell) for cell in cells] or last_with_keras_2

    def _for_keras_3(self, keras: str) -> Cell:
        """Returns a cell with that very Keras, since such a file does not name its TensorFlow."""
        for asked in self._asked:
            plain = self._plain_cell(asked.tensorflow)
            if comes_with_keras_3(asked.tensorflow) and self._keras_in(plain) == keras:
                return plain
        listing = self._releases.index.versions("keras").get(keras)
        release = self._release_of_the_day(listing.uploaded if listing else None)
        runnable = self._best_of([minor_of(release)])
        cell = runnable[0] if runnable else self._plain_cell(str(release))
        if listing and self._keras_in(cell) != keras:
            return with_pins(cell, {"keras": keras})
        return cell

    def _release_of_the_day(self, keras_uploaded: float | None) -> Version:
        """Returns the newest release with Keras 3 that was out about when a Keras was uploaded."""
        stable = self._releases.stable(refresh=False)
        releases = [release for release in stable if comes_with_keras_3(str(release))]
        if keras_uploaded is None:
            return releases[-1]
        last_day = keras_uploaded + catalog().cutoff_days * DAY
        listings = self._releases.index.versions("tensorflow", 0)
        in_time = [release for release in releases if listings[str(release)].uploaded <= last_day]
        return in_time[-1] if in_time else releases[0]

    def _best_of(self, minors: Sequence[Minor], exact: str = "") -> list[Cell]:
        """Returns one cell of those minors, or none if this machine can run none.

        The version `exact` is best, then one that was asked for, and then the newest.
        """
        asked = {cell.tensorflow for cell in self._asked}
        stable = self._releases.stable(refresh=False)
        best_first = sorted(
            (release for release in stable if minor_of(release) in minors),
            key=lambda release: (str(release) == exact, str(release) in asked, release),
            reverse=True,
        )
        for release in best_first:
            cell = self._plain_cell(str(release))
            if not self._lab.obstacle(cell):
                return [cell]
        return []

    def _keras_in(self, cell: Cell) -> str | None:
        lock = self._lab.lock(cell)
        return None if isinstance(lock, Obstacle) else lock.packages.get("keras")

    def _plain_cell(self, release: str) -> Cell:
        return self._lab.planner.cell(release, Target.CPU, Mode.AS_WRITTEN, Variant())


def _on_keras_2(cell: Cell) -> Cell:
    return with_tf_keras(cell) if cell_is_keras_3(cell) else cell
