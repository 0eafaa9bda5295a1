"""Which cell stands for the release that saved a model."""

import re
from collections.abc import Iterator, Sequence

from msgspec.structs import replace
from packaging.version import Version

from runner.catalog.data import catalog
from runner.catalog.releases import DAY, Releases
from runner.domain.axes import Cell, Minor, Mode, Target, Variant, minor_of, version_of
from runner.domain.run import Obstacle
from runner.lab.cells import with_pins
from runner.lab.lab import Lab
from runner.saved_models.files import ModelFile

_LAST_WITH_KERAS_2 = (2, 15)
_LEGACY = ("TF_USE_LEGACY_KERAS", "1")
_SHARED_VERSIONS = {
    "2.2.4-tf": [(1, 15), (2, 0), (2, 1)],
    "2.3.0-tf": [(2, 2)],
    "2.4.0": [(2, 3), (2, 4)],
}
"""Until 2.5, tf.keras had versions of its own. Where several releases wrote the same one, the newest is taken."""
_FOR_KERAS_ALONE = (2, 1)
"""Keras before 2.4 was a package of its own. This release's tf.keras is the nearest to it."""


def has_keras_3(cell: Cell) -> bool:
    version = version_of(cell.tensorflow)
    return (version is None or minor_of(version) > _LAST_WITH_KERAS_2) and not uses_tf_keras(cell)


def uses_tf_keras(cell: Cell) -> bool:
    return _LEGACY in cell.variant.env


def with_tf_keras(cell: Cell) -> Cell:
    variables = tuple(sorted(dict([*cell.variant.env, _LEGACY]).items()))
    return replace(cell, variant=replace(cell.variant, env=variables))


def name_of(reference: Cell) -> str:
    keras = dict(reference.variant.pins).get("keras")
    if uses_tf_keras(reference):
        return f"{reference.tensorflow} with tf-keras"
    return f"{reference.tensorflow} with Keras {keras}" if keras else reference.tensorflow


class References:
    """`asked` are the command's cells. One of them is preferred wherever it will do, which saves a build."""

    def __init__(
        self, lab: Lab, releases: Releases, asked: Sequence[Cell], saved_on: str | None
    ) -> None:
        self._lab = lab
        self._releases = releases
        self._asked = asked
        self._saved_on = saved_on

    def candidates(self, model: ModelFile) -> Iterator[Cell]:
        """The first of these that loads the model is its reference."""
        if cells := self._able_and_named_by(model):
            python = dict(self._asked[0].variant.pins).get("python")
            pinned = [with_pins(cell, {"python": python}) for cell in cells if python]
            yield from [cell for cell in pinned if not self._lab.obstacle(cell)] or cells
        else:
            version = version_of(self._asked[0].tensorflow)
            if len(self._asked) == 1 and (
                version is None or minor_of(version) > _LAST_WITH_KERAS_2
            ):
                yield from self._of_minors([_LAST_WITH_KERAS_2])
            yield from self._asked

    def is_alone(self, model: ModelFile, reference: Cell) -> bool:
        """Whether the one cell that was asked for stands in for a release that is not known, and so proves nothing."""
        return list(self._asked) == [reference] and not self._able_and_named_by(model)

    def _able_and_named_by(self, model: ModelFile) -> list[Cell]:
        return [cell for cell in self._named_by(model) if not self._lab.obstacle(cell)]

    def _named_by(self, model: ModelFile) -> list[Cell]:
        is_keras_2 = model.is_keras and bool(re.match(r"[012]\.", model.keras))
        if self._saved_on:
            cell = self._cell(self._saved_on)
            return [with_tf_keras(cell) if is_keras_2 and has_keras_3(cell) else cell]
        numbers = re.match(r"(\d{1,3})\.(\d{1,3})", model.keras or model.tensorflow)
        if numbers is None:
            return []
        minor = int(numbers[1]), int(numbers[2])
        if model.is_keras_3:
            return [self._with_keras_3(model.keras)]
        if not is_keras_2:
            return self._of_minors([max(minor, catalog().oldest)], model.tensorflow)
        last = self._of_minors([_LAST_WITH_KERAS_2])
        if minor < (2, 5) and model.keras not in _SHARED_VERSIONS:
            return [*self._of_minors([_FOR_KERAS_ALONE]), *last]
        cells = self._of_minors(_SHARED_VERSIONS.get(model.keras, [minor]))
        return [with_tf_keras(cell) if has_keras_3(cell) else cell for cell in cells] or last

    def _of_minors(self, minors: Sequence[Minor], exact: str = "") -> list[Cell]:
        """One cell, or none where this machine can run no release of those minors."""
        asked = {cell.tensorflow for cell in self._asked}
        versions = [one for one in self._releases.stable(refresh=False) if minor_of(one) in minors]
        best_first = sorted(
            versions, key=lambda one: (str(one) == exact, str(one) in asked, one), reverse=True
        )
        cells = (self._cell(str(version)) for version in best_first)
        return next(([cell] for cell in cells if not self._lab.obstacle(cell)), [])

    def _with_keras_3(self, keras: str) -> Cell:
        """Such a file names only its Keras, so that is pinned on the TensorFlow of its day."""
        asked = [self._cell(cell.tensorflow) for cell in self._asked if has_keras_3(cell)]
        if same := [cell for cell in asked if self._keras_in(cell) == keras]:
            return same[0]
        index = self._releases.index
        listing = index.versions("keras").get(keras)
        releases = [
            one
            for one in self._releases.stable(refresh=False)
            if minor_of(one) > _LAST_WITH_KERAS_2
        ]
        if listing:
            last_day = listing.uploaded + catalog().cutoff_days * DAY
            days = index.versions("tensorflow", 0)
            releases = [one for one in releases if days[str(one)].uploaded <= last_day] or releases[
                :1
            ]
        newest: Version = releases[-1]
        cell = [*self._of_minors([minor_of(newest)]), self._cell(str(newest))][0]
        return (
            with_pins(cell, {"keras": keras}) if listing and self._keras_in(cell) != keras else cell
        )

    def _keras_in(self, cell: Cell) -> str | None:
        lock = self._lab.lock(cell)
        return None if isinstance(lock, Obstacle) else lock.packages.get("keras")

    def _cell(self, release: str) -> Cell:
        return self._lab.planner.cell(release, Target.CPU, Mode.AS_WRITTEN, Variant())
