"""`why` from start to end: whether two cells disagree, and then the line, the switch, the release and the package."""

import re
from collections.abc import Iterator

from msgspec.structs import replace
from packaging.version import Version

from runner.catalog.packages import package_of
from runner.catalog.releases import Releases
from runner.domain.axes import Cell, Mode, Target, release_order, version_of
from runner.domain.finding import Difference, Finding, Package, WayOut
from runner.domain.printed import Agreement
from runner.domain.result import Result, Verdict
from runner.judge.ranges import Boundary
from runner.lab import culprit, search
from runner.lab.outcomes import goes_wrong
from runner.why import switches
from runner.why.experiments import Experiments, is_beyond_chance
from runner.why.lines import LineSearch, failing_line

_MOST_SWAPS = 10
_MODULE = re.compile(r"site-packages/(\w+)|module '(\w+)|from '(\w+)|named '(\w+)")
_OWN_CHECK = re.compile(r"^raise\b|\bdebugging\.|\b(fail|exit)\(")
_NOTHING_TO_FIND = (Difference.NONE, Difference.ROUNDING, Difference.FLAKY)


def explain(experiments: Experiments, releases: Releases, reference: Cell, other: Cell) -> Finding:
    """If only the reference goes wrong, the two change places, so that a way out leads away from the fault."""
    first, second = experiments.first_results(reference, other)
    if _wrongness(first) > _wrongness(second):
        return _Inquiry(experiments, releases, (other, reference), (second, first)).finding()
    return _Inquiry(experiments, releases, (reference, other), (first, second)).finding()


def _wrongness(result: Result) -> float:
    return (
        result.runs_reproduced / result.runs
        if result.runs_reproduced
        else float(goes_wrong(result))
    )


class _Inquiry:
    """It is also the oracle of the search for a release."""

    def __init__(
        self,
        experiments: Experiments,
        releases: Releases,
        cells: tuple[Cell, Cell],
        results: tuple[Result, Result],
    ) -> None:
        self._releases = releases
        self._experiments = experiments
        self._reference_cell, self._cell = cells
        self._reference, self._other = results
        self._comparison = experiments.compare(self._other, self._reference)
        self._is_certain = self._comparison.agreement is Agreement.DIFFERENT
        self._by_release: dict[Version, Result] = {}

    def finding(self) -> Finding:
        found = Finding(
            reference=self._reference,
            other=self._other,
            difference=self._difference(),
            detail=self._comparison.detail,
        )
        if goes_wrong(self._other) and (seen := self._experiments.lab.whole(self._other)):
            found = replace(
                found,
                fails_at=None if self._comparison.agrees else failing_line(self._experiments, seen),
            )
        if self._comparison.tf32:
            # The judge has already run the card without TF32, and only that run agreed.
            found = replace(found, difference=Difference.VALUES, switches=(switches.TF32.switch,))
            return replace(found, ways_out=tuple(self._ways_out(found)))
        if found.difference in _NOTHING_TO_FIND or not (
            self._reference.is_answer and self._other.is_answer
        ):
            return found
        found = self._with_line(found)
        if found.difference in (Difference.CHANCE, Difference.UNKNOWN):
            return found
        found = self._with_switch(found)
        if self._cell.tensorflow != self._reference_cell.tensorflow:
            found = self._with_package(self._with_releases(found))
        elif self._cell.variant.pins != self._reference_cell.variant.pins:
            found = replace(found, package=self._pinned_package())
        return replace(found, ways_out=tuple(dict.fromkeys(self._ways_out(found))))

    def _difference(self) -> Difference:
        reference, other = self._reference, self._other
        is_flaky = Verdict.FLAKY in (reference.verdict, other.verdict)
        if is_flaky and (goes_wrong(reference) or not is_beyond_chance(reference, other)):
            return Difference.FLAKY
        if self._comparison.agrees:
            return (
                Difference.ROUNDING
                if self._comparison.agreement is Agreement.ROUNDING
                else Difference.NONE
            )
        if not self._is_certain:
            return Difference.UNKNOWN
        if not goes_wrong(other):
            return Difference.VALUES
        return (
            Difference.SYMPTOM
            if other.observation and other.observation.ran_to_end
            else Difference.FAILURE
        )

    def _with_line(self, found: Finding) -> Finding:
        """An error of a library's has its line already. A script's own check only reports a value from further up."""
        seen = self._other.observation
        is_own_check = found.fails_at and _OWN_CHECK.search(found.fails_at.statement)
        is_assertion = seen and any(
            "builtins.AssertionError" in link.types for link in seen.exceptions[:1]
        )
        has_values = (
            not (found.difference is Difference.FAILURE or found.fails_at)
            or is_own_check
            or is_assertion
        )
        if not has_values or self._other.measurement or self._experiments.is_flaky:
            return found
        cells, results = (self._reference_cell, self._cell), (self._reference, self._other)
        located = LineSearch(self._experiments, cells, results, self._is_certain).locate()
        if located.steadied:
            self._experiments, self._reference, self._other = located.steadied
            self._is_certain = False
        difference = found.difference
        if located.causes and difference is Difference.UNKNOWN:
            difference = Difference.VALUES
        return replace(
            found,
            lines=located.causes,
            begins_at=located.begins_at,
            difference=located.difference or difference,
        )

    def _with_switch(self, found: Finding) -> Finding:
        ours, theirs = dict(self._cell.variant.env), dict(self._reference_cell.variant.env)
        if names := [name for name in ours | theirs if ours.get(name) != theirs.get(name)]:
            shown = self._reference.env
            return replace(
                found,
                switches=tuple(switches.switch_of_variable(one, shown.get(one)) for one in names),
            )
        return replace(
            found,
            switches=switches.find_switches(
                self._experiments, self._releases, self._cell, self._other, self._reference
            ),
        )

    def _differs(self, result: Result) -> bool | None:
        """Whether a further result is on the other cell's side. None if it says neither."""
        if self._experiments.compare(result, self._reference).agrees:
            return False
        if self._experiments.compare(result, self._other).agrees:
            return True
        is_comparable = self._is_certain and result.is_answer and self._other.shows_bug is None
        if is_comparable and goes_wrong(result) == goes_wrong(self._other):
            return (
                True
                if self._experiments.compare(result, self._reference).agreement
                is Agreement.DIFFERENT
                else None
            )
        return None

    def _result(self, cell: Cell) -> Result:
        result = self._experiments.run(cell)
        has_values = result.has_no_symptom and self._other.has_no_symptom
        is_open = self._is_certain and has_values and self._differs(result) is None
        return self._experiments.run(cell, inspect=True) if is_open else result

    def _with_releases(self, found: Finding) -> Finding:
        ends = version_of(self._reference_cell.tensorflow), version_of(self._cell.tensorflow)
        if not (ends[0] and ends[1]):
            return replace(found, neighbours=(self._reference, self._other))
        results = self._by_release = {ends[0]: self._reference, ends[1]: self._other}
        low, high = sorted(results)
        between = [
            release for release in self._releases.stable(refresh=False) if low < release < high
        ]
        answers = search.search([low, *between, high], low, self)
        edges = search.boundaries(answers)
        older, newer = edges[0] if ends[0] == low else edges[-1]
        agrees, differs = (
            results[one] for one in ((older, newer) if ends[0] == low else (newer, older))
        )
        return replace(
            found,
            neighbours=(agrees, differs),
            untold=tuple(
                str(release)
                for release in between
                if older < release < newer and release in answers
            ),
            changes_again=not self._experiments.compare(differs, self._other).agrees,
        )

    def ask(self, release: Version) -> search.Answer:
        if release not in self._by_release:
            result = self._by_release[release] = self._result(
                replace(self._cell, tensorflow=str(release))
            )
            words = {True: "differs", False: "agrees with the reference", None: "gives no answer"}
            self._experiments.say(f"{release} {words[self._differs(result)]}.")
        return self._differs(self._by_release[release])

    confirm = ask

    def is_built(self, release: Version) -> bool:
        return self._experiments.lab.is_built(replace(self._cell, tensorflow=str(release)))

    def _with_package(self, found: Finding) -> Finding:
        assert found.neighbours
        agrees, differs = found.neighbours
        if _is_legacy_keras(found):
            # No release takes both Keras 2 and Keras 3, so the switch was the only swap that there can be.
            old, new = agrees.packages.get("keras", ""), differs.packages.get("keras", "")
            is_the_step = old.startswith("2.") and new.startswith("3.")
            return replace(found, package=Package("keras", old, new)) if is_the_step else found
        if found.switches or found.difference is Difference.GROWN_ROUNDING:
            return found
        sides = sorted(
            map(self._by_side, found.neighbours),
            key=lambda result: release_order(result.tensorflow),
        )
        inquiry = culprit.find_culprit(
            Boundary(sides[0], sides[1]), self._pinned(), _MOST_SWAPS, self._likely_packages()
        )
        if guilty := inquiry.culprit:
            versions = (
                (guilty.before, guilty.after)
                if sides[1].shows_bug
                else (guilty.after, guilty.before)
            )
            return replace(found, package=Package(guilty.package, *versions, guilty.adjacent))
        swap = inquiry.decisive
        return replace(
            found,
            suspects=tuple(culprit.moved_packages(inquiry.side_of(swap), swap.result))
            if swap
            else (),
        )

    def _pinned_package(self) -> Package | None:
        name = min({*self._reference_cell.variant.pins} ^ {*self._cell.variant.pins})[0]
        theirs, ours = self._reference.packages, self._other.packages
        if name not in theirs or name not in ours:
            return None
        runs, release = self._pinned(), self._cell.tensorflow
        line = culprit.versions_from(
            theirs[name], ours[name], [] if name == "python" else runs.versions(name)
        )

        def moves(version: str) -> bool | None:
            return (
                runs.run(release, {name: version}).shows_bug
                if runs.resolves(release, {name: version})
                else None
            )

        agrees, differs = search.first_moved(line, moves)
        return Package(
            name,
            agrees,
            differs,
            name != "python" and line.index(differs) - line.index(agrees) == 1,
        )

    def _pinned(self) -> culprit.PinnedCell:
        experiments = self._experiments
        return culprit.PinnedCell(
            experiments.lab,
            experiments.script.header,
            self._cell,
            lambda cell: self._by_side(self._result(cell)),
        )

    def _by_side(self, result: Result) -> Result:
        """The search for a package asks whether a result shows the bug. Here, to differ is the bug."""
        verdicts = {
            True: Verdict.REPRODUCED,
            False: Verdict.NOT_REPRODUCED,
            None: Verdict.OTHER_FAILURE,
        }
        return replace(result, verdict=verdicts[self._differs(result)])

    def _likely_packages(self) -> set[str]:
        seen = self._other.observation
        modules = {
            next(filter(None, groups)) for groups in _MODULE.findall(seen.traceback if seen else "")
        }
        return {package_of(module) or module.replace("_", "-") for module in modules}

    def _ways_out(self, found: Finding) -> Iterator[WayOut]:
        reference = self._reference_cell
        if (package := found.package) and package.name != "python":
            pins = {package.name: package.agrees}
            runs = self._pinned()
            is_possible = not _is_legacy_keras(found) and runs.resolves(self._cell.tensorflow, pins)
            if is_possible and runs.run(self._cell.tensorflow, pins).shows_bug is False:
                yield WayOut(f"pip install {package.name}=={package.agrees}", "run this")
        if found.switches:
            first, *others = found.switches
            yield WayOut(
                first.way_out, first.where, tuple(WayOut(one.way_out, one.where) for one in others)
            )
        if found.neighbours and version_of(release := found.neighbours[0].tensorflow):
            yield WayOut(f"pip install tensorflow=={release}", "run this")
        elif self._cell.target is Target.CUDA and reference.target is Target.CPU:
            yield WayOut("export CUDA_VISIBLE_DEVICES=-1", switches.IN_THE_SHELL)
        elif (
            self._cell.mode is not Mode.EAGER
            and reference.mode is Mode.EAGER
            and not found.switches
        ):
            yield WayOut(
                "run_eagerly=True",
                "take tf.function off your functions, and give this to a model's compile",
            )


def _is_legacy_keras(found: Finding) -> bool:
    return [switch.name for switch in found.switches] == [switches.LEGACY_KERAS.switch.name]
