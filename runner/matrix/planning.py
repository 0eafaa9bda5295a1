"""From a matrix and the command line's filters to the cells, with exact versions."""

import contextlib
import itertools
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from msgspec.structs import replace
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from runner.catalog.recipes import mode_obstacle, recipe_for, with_own_packages
from runner.catalog.releases import Minors, Releases, parse_spec
from runner.domain.axes import (
    Cell,
    Mode,
    Platform,
    Target,
    Variant,
    version_of,
)
from runner.domain.case import Case
from runner.domain.cell_order import cell_order
from runner.domain.environment import Build, Recipe
from runner.domain.errors import InputError, UnsupportedError, spelling_hint
from runner.domain.own_packages import OwnPackages
from runner.domain.run import Plan, PlannedCell
from runner.matrix import variants
from runner.matrix.config import Matrix, Selection
from runner.matrix.values import InputText

MAX_CELLS = 5_000
MAX_RULES = 1_000
_PYTHONS = [f"3.{minor}" for minor in range(7, 20)]
_NO_FILTERS = Selection()
_PLAIN = Variant()


class Planner:
    """Turns the releases, ranges and rules of a matrix into exact cells, and says what each cell's environment holds.

    Every command that runs code has one, and hands its `recipe` to the pool.
    """

    def __init__(
        self,
        matrix: Matrix,
        releases: Releases,
        platform_of: Callable[[Target], Platform],
        own: OwnPackages | None = None,
        other_platform: Callable[[Target], Platform | None] = lambda target: None,
    ) -> None:
        """`other_platform` is where a release goes that has no wheel for the platform of its target."""
        self._other_platform = other_platform
        self._matrix = matrix
        self.releases = releases
        self._own = own
        self._forced: set[Variant] = set()
        self._platform_of = platform_of
        self._resolved: dict[tuple[str, Target], list[str]] = {}
        self._recipes: dict[Cell, Recipe | str] = {}
        self._guard = threading.Lock()
        if len(matrix.include) + len(matrix.exclude) > MAX_RULES:
            raise InputError(
                f"has more than {MAX_RULES:,} include and exclude entries", where=str(matrix.path)
            )

    def package_options(self, cell: Cell) -> tuple[str, ...] | None:
        """Returns the options that give a cell the user's own packages, or None if it has none."""
        return self._own.options if self._own and cell.variant.requirements else None

    def cells(self, filters: Selection) -> list[Cell]:
        """Each axis given in `filters` replaces the matrix's, and filters `include`."""
        if not (filters.tensorflow or self._matrix.axes.tensorflow or self._matrix.include):
            hint = "Add a line such as `tensorflow: [2.9, latest]`."
            raise InputError(
                "names no TensorFlow release", where=f"{self._matrix.path}:1", hint=hint
            )
        return sorted(self._cells_with_cases(filters), key=cell_order)

    def cell(self, tensorflow: str, target: Target, mode: Mode, variant: Variant = _PLAIN) -> Cell:
        """A custom build brings its own platform and variables."""
        build = self._matrix.builds.get(tensorflow.lower())
        if build and build.env:
            variant = replace(
                variant, env=tuple(sorted({**dict(variant.env), **dict(build.env)}.items()))
            )
        variant = replace(variant, requirements=self._own.title) if self._own else variant
        return Cell(
            tensorflow,
            target,
            (build and build.platform) or self._platform(tensorflow, target),
            mode,
            variant,
        )

    def with_forced_pins(self, cell: Cell, pins: Mapping[str, str]) -> Cell:
        """The cell with pins that hold even where TensorFlow's bounds forbid them, as pip allows."""
        pinned = replace(cell, variant=cell.variant.with_pins(pins))
        self._forced.add(replace(pinned.variant, env=()))
        return pinned

    def variants(self, filters: Selection) -> list[Variant]:
        axes = filters.replacing(self._matrix.axes)
        return variants.variants_of(axes.pins, axes.env, self._pinned_versions)

    def plan(
        self,
        cells: Iterable[Cell],
        cases: Sequence[Case],
        wanted: Sequence[InputText] = (),
        filters: Selection = _NO_FILTERS,
    ) -> Plan:
        names = [case.name for case in cases]
        chosen = _named(wanted, names) if wanted else set(names)
        rules = [
            (self._matcher(rule), _named(rule.cases, names))
            for rule in self._matrix.exclude
            if rule.cases
        ]
        only_for = (
            self._cells_with_cases(filters)
            if any(rule.cases for rule in self._matrix.include)
            else {}
        )
        planned = []
        for cell in cells:
            kept = chosen.difference(*(left_out for matches, left_out in rules if matches(cell)))
            if only_for.get(cell):
                kept &= _named(only_for[cell], names)
            if kept:
                planned.append(
                    self.planned(cell, tuple(case for case in cases if case.name in kept))
                )
        if not planned:
            hint = "Check `exclude` and the filters."
            raise InputError("nothing is left to run", where=str(self._matrix.path), hint=hint)
        return Plan(tuple(planned), self._matrix.settings)

    def planned(self, cell: Cell, cases: tuple[Case, ...]) -> PlannedCell:
        recipe = self._recipe_or_reason(cell)
        if isinstance(recipe, str):
            return PlannedCell(cell, cases, None, recipe)
        return PlannedCell(cell, cases, recipe, mode_obstacle(cell, recipe))

    def recipe(self, cell: Cell) -> Recipe:
        """Raises UnsupportedError where the cell cannot exist on any machine. It may be called from any thread."""
        planned = self.planned(cell, ())
        if planned.recipe is None or planned.unsupported:
            raise UnsupportedError(planned.unsupported)
        return planned.recipe

    def reference(self, cell: Cell, name: str) -> Cell:
        """The same cell but for one mode, target or release."""
        if name in list(Mode):
            return replace(cell, mode=Mode(name))
        if name in list(Target):
            return replace(cell, target=Target(name))
        with self._guard:
            return replace(
                cell, tensorflow=self.versions(InputText(name, "the symptom"), cell.target)[-1]
            )

    def versions(self, word: InputText, target: Target) -> list[str]:
        if build := self._matrix.builds.get(word.text.lower()):
            return [build.name]
        if (word.text, target) not in self._resolved:
            found = self.releases.resolve(
                parse_spec(*word), target, self._platform_of(target), word.where
            )
            if other := self._other_platform(target):
                there = self.releases.resolve(parse_spec(*word), target, other, word.where)
                pairs = zip(found, there, strict=True)
                usual = self._platform_of(target)
                found = [
                    a if self.releases.published(Version(a), target, usual) else b for a, b in pairs
                ]
            self._resolved[word.text, target] = found
        return self._resolved[word.text, target]

    def _platform(self, tensorflow: str, target: Target) -> Platform:
        usual, other, version = (
            self._platform_of(target),
            self._other_platform(target),
            version_of(tensorflow),
        )
        if other and version and not self.releases.published(version, target, usual):
            return other if self.releases.published(version, target, other) else usual
        return usual

    def _cells_with_cases(self, filters: Selection) -> dict[Cell, tuple[InputText, ...]]:
        """Each cell, with the cases that it was included for. None are named where it is for all."""
        axes = filters.replacing(self._matrix.axes)
        excluded = [self._matcher(rule) for rule in self._matrix.exclude if not rule.cases]
        kept = (
            cell for cell in self._product(axes) if not any(matches(cell) for matches in excluded)
        )
        cells: dict[Cell, tuple[InputText, ...]] = dict.fromkeys(kept, ())
        is_wanted = self._matcher(filters)
        for rule in self._matrix.include:
            for cell in filter(is_wanted, self._product(rule.replacing(axes))):
                is_for_all = not rule.cases or cells.get(cell) == ()
                cells[cell] = () if is_for_all else cells.get(cell, ()) + rule.cases
            self._check_count(len(cells))
        return cells

    def _product(self, axes: Selection) -> Iterator[Cell]:
        modes, varied = set(axes.modes), self.variants(axes)
        rows = {
            (v, t)
            for t in set(axes.targets)
            for word in axes.tensorflow
            for v in self.versions(word, t)
        }
        self._check_count(len(rows) * len(modes) * len(varied))
        return (
            self.cell(*row, mode, variant)
            for row, mode, variant in itertools.product(rows, modes, varied)
        )

    def _pinned_versions(self, package: str, pin: InputText) -> list[str]:
        def released() -> list[Version]:
            if package != "python":
                return list(filter(None, map(version_of, self.releases.index.versions(package))))
            listings = self.releases.index.versions("tensorflow").values()
            return [
                Version(python)
                for one in listings
                for pythons in one.wheels.values()
                for python in pythons
            ]

        return variants.exact_versions(pin, package, released)

    def _matcher(self, rule: Selection) -> Callable[[Cell], bool]:
        """In a rule, a minor or a range covers every patch."""
        named = [word for word in rule.tensorflow if word.text.lower() not in self._matrix.builds]
        spans = [spec for spec in (parse_spec(*word) for word in named) if isinstance(spec, Minors)]
        singles = [
            word
            for word in rule.tensorflow
            if word not in named or not isinstance(parse_spec(*word), Minors)
        ]

        def matches(cell: Cell) -> bool:
            if cell.target not in (rule.targets or Target) or cell.mode not in (rule.modes or Mode):
                return False
            version = version_of(cell.tensorflow)
            in_span = (
                version is not None
                and not version.is_devrelease
                and any(version in span for span in spans)
            )
            is_named = any(cell.tensorflow in self.versions(word, cell.target) for word in singles)
            is_release = not rule.tensorflow or in_span or is_named
            return is_release and variants.matches(
                cell.variant, rule.pins, rule.env, self._pinned_versions
            )

        return matches

    def _recipe_or_reason(self, cell: Cell) -> Recipe | str:
        key = replace(cell, mode=Mode.AS_WRITTEN, variant=replace(cell.variant, env=()))
        with self._guard:
            if key not in self._recipes:
                try:
                    self._recipes[key] = self._recipe(key)
                except UnsupportedError as error:
                    self._recipes[key] = error.message
            return self._recipes[key]

    def _recipe(self, cell: Cell) -> Recipe:
        build = self._matrix.builds.get(cell.tensorflow.lower())
        tensorflow = build.resolved(self.releases) if build else cell.tensorflow
        pins = dict(cell.variant.pins)
        python = (
            {"python": pins.pop("python")}
            if "python" in pins
            else self._fitting_python(tensorflow, cell)
        )
        release = recipe_for(self.releases, tensorflow, cell.target, cell.platform, python)
        recipe = recipe_for(self.releases, tensorflow, cell.target, cell.platform, python | pins)
        if cell.variant in self._forced:
            recipe = replace(
                recipe,
                overrides=(*recipe.overrides, *(f"{name}=={pin}" for name, pin in pins.items())),
            )
        if self._own:
            recipe = with_own_packages(recipe, self._own, pins)
        if recipe == release:
            return recipe
        return replace(recipe, release=replace(release, distribution=recipe.distribution))

    def _fitting_python(self, tensorflow: str | Build, cell: Cell) -> dict[str, str]:
        """Where a project rules out the release's usual Python, the pin of the oldest that both accept."""
        usual = recipe_for(self.releases, tensorflow, cell.target, cell.platform, {})
        accepted = SpecifierSet(self._own.python if self._own else "")
        if f"{usual.python}.99" not in accepted:
            for pin in ({"python": python} for python in _PYTHONS if f"{python}.99" in accepted):
                with contextlib.suppress(UnsupportedError):
                    recipe_for(self.releases, tensorflow, cell.target, cell.platform, pin)
                    return pin
        return {}

    def _check_count(self, count: int) -> None:
        if count > MAX_CELLS:
            raise InputError(
                f"has more than {MAX_CELLS:,} cells", where=str(self._matrix.path), hint="Split it."
            )


def _named(wanted: Sequence[InputText], names: list[str]) -> set[str]:
    found = set()
    for word in wanted:
        matching = (
            [word.text]
            if word.text in names
            else [name for name in names if name.lower() == word.text.lower()]
        )
        if not matching:
            raise InputError(
                f"there is no case '{word.text}'",
                where=word.where,
                hint=spelling_hint(word.text, names),
            )
        found.update(matching)
    return found
