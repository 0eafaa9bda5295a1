"""Tries one route: edits the project for it, and runs it until it agrees or nothing more helps.

The files of an `Attempt` always come from the project as it was given, by way of a patch that git
has applied. So the run in which everything agrees is also the proof of that patch.
"""

from collections.abc import Collection, Sequence
from functools import partial

from msgspec.structs import replace
from packaging.version import Version

from runner.catalog.packages import is_part_of_tensorflow, likely_package_of
from runner.domain.environment import Lock
from runner.domain.errors import InputError
from runner.domain.events import Notice
from runner.domain.result import WHOLE_SUITE, Verdict
from runner.domain.run import Obstacle
from runner.domain.upgrade import (
    Blocker,
    BlockerKind,
    Edit,
    Files,
    Route,
    RouteEnding,
    StageError,
    TriedRoute,
)
from runner.reports.phrases import counted, shortened
from runner.reports.upgrade import name_blocker, name_route
from runner.upgrade import watching
from runner.upgrade.baseline import Baseline, run_tests
from runner.upgrade.blockers import SILENT, identity_of, without_repeats
from runner.upgrade.checks.disagreement import Disagreement
from runner.upgrade.declarations import plan_declarations
from runner.upgrade.goal import Goal
from runner.upgrade.layout import is_test_file, top_package
from runner.upgrade.patches import Patcher
from runner.upgrade.rewriting import rewrite
from runner.upgrade.rewriting.advice import with_advice
from runner.upgrade.source import source_blockers
from runner.upgrade.stage import Stage

_MOST_ROUNDS = 20
"""Each round makes a new edit, so only a project whose failures never end gets so far."""
_MOST_MISSING_PACKAGES = 3
_LONGEST_REASON = 400
_CAPS_OF_NUMPY = ("2", "2.1")
_MOVE_WITH_TENSORFLOW = ("keras", "tf-keras", "numpy", "tensorflow-probability", "setuptools")
_OF_DECLARATIONS = (BlockerKind.BOUND, BlockerKind.DEPENDENCY)


class _RouteEndedError(Exception):
    def __init__(self, ending: RouteEnding, reason: str) -> None:
        self.ending = ending
        self.reason = reason


class Attempt:
    """The project on one route. Making one lists its blockers, and runs none of its code.

    Editing the source takes longer than listing does, so that waits for `edit_the_source`.
    """

    def __init__(self, old: Stage, route: Route, goal: Goal, patcher: Patcher) -> None:
        self.route = route
        self._old = old
        self._goal = goal
        self._patcher = patcher
        self._given = Stage(old.workshop, old.files, route)
        self._in_source: list[Blocker] = []
        """What the source has to get past. The edits follow from these."""
        self._only_listed: list[Blocker] = []
        """Those of the source for which no edit has been looked for yet."""
        self._needs: list[Blocker] = []
        """What the runs have asked of the declarations."""
        self._left_out: set[str] = set()
        """The keys of the edits with which the runs did not agree."""
        self._failures: list[Blocker] = []
        """The lines behind the last run's disagreements."""
        self.failing_tests: list[str] = []
        self.tried: TriedRoute | None = None
        """How it ended, once it has."""
        self._say("choosing the versions of the packages")
        self._plan = plan_declarations(old, self._given)
        self._edit()
        try:
            self._look()
        except _RouteEndedError as end:
            self._end(end.ending, end.reason)

    @property
    def edits(self) -> tuple[Edit, ...]:
        return (*self._old.workshop.first_edits, *self._plan.edits, *self._rewritten.edits)

    @property
    def notes(self) -> tuple[str, ...]:
        return self._plan.notes

    @property
    def blockers(self) -> list[Blocker]:
        """All that are known. One is `fixed` if an edit of this attempt removes it."""
        edits = (*self._old.workshop.first_edits, *self._rewritten.edits)
        removed = [blocker for edit in edits for blocker in edit.blockers]
        fixed = [replace(blocker, fixed=True) for blocker in removed]
        listed = map(with_advice, self._only_listed)
        known = [*self._plan.blockers, *fixed, *self._rewritten.left, *listed]
        explained = {(one.file, one.line) for one in known if one.line and not one.fixed}
        failures = [one for one in self._failures if (one.file, one.line) not in explained]
        return without_repeats([*known, *failures])

    @property
    def left(self) -> tuple[Blocker, ...]:
        """The blockers that no edit removes."""
        return tuple(blocker for blocker in self.blockers if not blocker.fixed)

    def _look(self) -> None:
        """Looks the source up in both environments, and edits the declarations to suit."""
        lock = self._check_it_installs()
        found = self._source_blockers()
        for _ in range(_MOST_MISSING_PACKAGES):  # One that is missing hides the next.
            if not self._learn([one for one in found if one.kind in _OF_DECLARATIONS]):
                break
            lock = self._check_it_installs()
            found = self._source_blockers()
        in_source = [one for one in found if one.kind not in _OF_DECLARATIONS]
        if self._learn(_packages_to_hold_back(in_source, lock, self._old.files)):
            self._check_it_installs()
            found = self._source_blockers()
        self._only_listed = [one for one in found if one.kind not in _OF_DECLARATIONS]

    def edit_the_source(self) -> None:
        """Makes the edits for the blockers that were listed."""
        listed, self._only_listed = self._only_listed, []
        try:
            if listed and self._learn(listed):
                self._check_it_installs()
        except _RouteEndedError as end:
            self._end(end.ending, end.reason)

    def _source_blockers(self) -> list[Blocker]:
        try:
            return source_blockers(self._old, self._given.with_files(self._plan.files))
        except StageError as error:
            raise _RouteEndedError(RouteEnding.UNDECIDED, f"{error}.") from error

    def _learn(self, blockers: Sequence[Blocker]) -> bool:
        """Edits the project for further blockers, and says whether that has changed it."""
        if not blockers:
            return False
        before = self.patch
        known = set(map(identity_of, [*self._in_source, *self._needs]))
        asked = set()  # Many lines may ask for one package.
        for blocker in blockers:
            if identity_of(blocker) in known:
                continue
            if blocker.kind in _OF_DECLARATIONS:
                if (blocker.kind, blocker.subject) not in asked:
                    asked.add((blocker.kind, blocker.subject))
                    self._ask_for(blocker)
            else:
                self._in_source.append(blocker)
        self._edit()
        return self.patch != before

    def _ask_for(self, need: Blocker) -> None:
        """Adds a package or lifts a pin, unless nothing could be installed then."""
        plan = plan_declarations(self._old, self._given, [*self._needs, need])
        if plan.resolves and plan.files != self._plan.files:
            self._needs.append(need)
            self._plan = plan

    def _edit(self) -> None:
        """Makes the patch anew from all that is known, and the stage that it gives."""
        self._rewrite()
        asked = {need.subject for need in self._needs}
        if missing := [one for one in self._rewritten.needs if one not in asked]:
            for requirement in missing:
                cause = f"The edits need {requirement}."
                kind = BlockerKind.DEPENDENCY
                self._ask_for(
                    Blocker(kind=kind, file="", line=None, cause=cause, subject=requirement)
                )
            self._rewrite()
        self.patch = self._patcher.patch_for(self._rewritten.files)
        self.stage = self._given.with_files(self._patcher.applied(self.patch))

    def _rewrite(self) -> None:
        self._rewritten = rewrite(
            self._plan.files,
            self._in_source,
            self.route,
            self._left_out,
            baseline=self._old.route,
            scripts=[call.path for call in self._goal.scripts],
        )

    def _check_it_installs(self) -> Lock:
        """Returns what plain pip installs for the patched project, which must be this release."""
        if not self._plan.resolves:
            causes = [name_blocker(one) for one in self._plan.blockers if not one.fixed]
            raise _RouteEndedError(RouteEnding.NO_INSTALL, " ".join(causes))
        try:
            lock = self.stage.lock()
        except InputError as error:
            raise _RouteEndedError(RouteEnding.NO_INSTALL, f"{error}.") from error
        if isinstance(lock, Obstacle):
            is_refused = lock.verdict is Verdict.UNSUPPORTED or lock.conflicts
            ending = RouteEnding.NO_INSTALL if is_refused else RouteEnding.UNDECIDED
            raise _RouteEndedError(ending, lock.reason)
        if lock.tensorflow_picked not in ("", self.route.release):
            reason = f"With the patch, pip would install TensorFlow {lock.tensorflow_picked}."
            raise _RouteEndedError(RouteEnding.NO_INSTALL, reason)
        return lock

    def run(self, baseline: Baseline, suspects: Collection[str], *, to_the_end: bool) -> None:
        """Runs the project, and edits it further as its failures demand. It sets `tried`.

        The tests in `suspects` go first, since they stopped another route. Unless `to_the_end`,
        nothing is run if the source has a blocker that no edit removes.
        """
        self.edit_the_source()
        if self.tried:
            return
        try:
            self._look_again_with_older_numpy(baseline)
            self._learn(watching.run_time_blockers(self._old.files, self.route, baseline.watched))
            if not to_the_end and (certain := self.certain_blockers(baseline)):
                raise _RouteEndedError(RouteEnding.RULED_OUT, _first_of(certain))
            self._run_until_it_agrees(baseline, suspects)
            self._drop_refuted_blockers(baseline)
            self._drop_names_that_are_back(baseline)
            if broken := self.certain_blockers(baseline):
                raise _RouteEndedError(RouteEnding.LEFT_BROKEN, _first_of(broken))
        except _RouteEndedError as end:
            self._end(end.ending, end.reason)
        else:
            self._end(RouteEnding.AGREES)

    def _look_again_with_older_numpy(self, baseline: Baseline) -> None:
        """Tries an older NumPy if all that stops the route lies in it, or in other packages."""
        packages = {likely_package_of(one.subject) for one in self.certain_blockers(baseline)}
        is_of_tensorflow = "keras" in packages or any(map(is_part_of_tensorflow, packages))
        if packages and not is_of_tensorflow and self._hold_numpy_back(baseline):
            self._in_source = []
            self._look()
            self.edit_the_source()

    def certain_blockers(self, baseline: Baseline) -> list[Blocker]:
        """Returns the unfixed blockers that stop the route with no need of a run.

        Those are a missing name or a silent change on a line that the runs reach, and anything in
        the project's own code that they do not reach, where no run could clear it.
        """
        certain = []
        for blocker in self.left:
            if blocker.kind is BlockerKind.FAILURE:
                continue
            if baseline.watched.ran(blocker.file, blocker.line):
                if blocker.kind in (BlockerKind.NAME, *SILENT):
                    certain.append(blocker)
            elif baseline.is_own_code(blocker.file):
                certain.append(blocker)
        return certain

    def _drop_refuted_blockers(self, baseline: Baseline) -> None:
        """Forgets those that were to raise an error, on a line that has run without one."""

        def is_refuted(blocker: Blocker) -> bool:
            if blocker.fixed or blocker.kind in SILENT:
                return False
            return baseline.watched.ran(blocker.file, blocker.line)

        left = tuple(one for one in self._rewritten.left if not is_refuted(one))
        self._rewritten = replace(self._rewritten, left=left)
        declared = tuple(one for one in self._plan.blockers if not is_refuted(one))
        self._plan = replace(self._plan, blockers=declared)

    def _drop_names_that_are_back(self, baseline: Baseline) -> None:
        """Looks the missing names up again, since the runs may have led to other packages."""
        if not (self._needs and self.certain_blockers(baseline)):
            return
        still_found = set(map(identity_of, self._source_blockers()))
        left = tuple(
            one
            for one in self._rewritten.left
            if one.kind is not BlockerKind.NAME or identity_of(one) in still_found
        )
        self._rewritten = replace(self._rewritten, left=left)

    def _run_until_it_agrees(self, baseline: Baseline, suspects: Collection[str]) -> None:
        """Returns once a whole run agrees. Between edits, only the failing tests are run."""
        self.failing_tests = list(suspects)
        for _ in range(_MOST_ROUNDS):
            self._check_it_installs()
            among = self.failing_tests
            in_tests = self._test(baseline, among)
            if among and not in_tests:
                among = []
                in_tests = self._test(baseline, among)
            found = in_tests + self._scripts_and_models(baseline)
            self.failing_tests = _tests_to_repeat(in_tests)
            if self._mend(found, baseline):
                continue
            if any(one.is_doubt for one in in_tests):
                raise self._ending_for(found, baseline)
            if found and found == in_tests:
                self._say("running the failed tests again, to rule out chance")
                found = baseline.suite.beyond_chance(in_tests, partial(run_tests, self.stage))
            if found and self._step_back(baseline):
                continue
            if found:
                raise self._ending_for(found, baseline)
            self._failures = []
            self.failing_tests = []
            if not among:
                return
        reason = f"It still failed after {_MOST_ROUNDS} rounds of edits."
        raise _RouteEndedError(RouteEnding.DISAGREES, reason)

    def _test(self, baseline: Baseline, among: Collection[str]) -> list[Disagreement]:
        if not baseline.suite.passed:
            return []
        self._say(f"running {counted(len(among), 'test')} first" if among else "running the tests")
        return baseline.suite.disagreements(run_tests(self.stage, among), among)

    def _scripts_and_models(self, baseline: Baseline) -> list[Disagreement]:
        found = []
        for script in baseline.scripts:
            self._say(f"comparing {script.call}")
            found.append(script.disagreement(self.stage))
        for model in baseline.models:
            self._say(f"comparing {model.name}")
            found.append(model.disagreement(self.stage))
        return [one for one in found if one]

    def _mend(self, found: Sequence[Disagreement], baseline: Baseline) -> bool:
        """Makes the edits that the disagreements call for, and says whether there were any."""
        self._failures = self._blockers_behind(found, baseline)
        known_before = list(self._in_source)
        has_changed = self._learn(self._failures)
        # A failure that no edit takes may be only the echo of another, which is gone now.
        taken = {identity_of(one) for edit in self._rewritten.edits for one in edit.blockers}
        learned = self._in_source[len(known_before) :]
        advice = {identity_of(one): one for one in self._rewritten.left}
        self._failures = [advice.get(identity_of(one), one) for one in self._failures]
        self._in_source = known_before + [one for one in learned if identity_of(one) in taken]
        self._rewrite()
        if has_changed:
            self._say(f"edited for {counted(len(found), 'failure')}")
            self._failures = []
        return has_changed

    def _blockers_behind(self, found: Sequence[Disagreement], baseline: Baseline) -> list[Blocker]:
        """Returns them in the lines of the project as it was given."""
        failures = list({one.failure.case: one.failure for one in found if one.failure}.values())
        blockers = []
        for blocker in watching.failure_blockers(self.stage, failures, baseline.packages):
            line = blocker.line and self._rewritten.original_line(blocker.file, blocker.line)
            is_edited = self.stage.files.get(blocker.file) != self._old.files.get(blocker.file)
            blockers.append(
                replace(blocker, line=line, column=None if is_edited else blocker.column)
            )
        for one in found:
            blockers += one.blockers
            if not (one.failure or one.blockers or one.is_doubt):
                file = one.name.partition("::")[0]
                kind = BlockerKind.FAILURE
                blockers.append(Blocker(kind=kind, file=file, line=None, cause=one.reason))
        return blockers

    def _step_back(self, baseline: Baseline) -> bool:
        """Undoes what else may be behind failures that no edit mends. Says if anything was."""
        return (
            self._leave_out_blamed_edits()
            or self._hold_back_what_raised(baseline)
            or self._hold_numpy_back(baseline)
        )

    def _hold_back_what_raised(self, baseline: Baseline) -> bool:
        """Takes the nearest version to the baseline's of each package in which a run failed."""
        needs = []
        for failure in self._failures:
            package = failure.subject
            if package in baseline.packages and not _is_the_goal(package):
                needs.append(replace(failure, kind=BlockerKind.BOUND))
        return self._learn(needs)

    def _leave_out_blamed_edits(self) -> bool:
        """Takes back the edits of the lines that fail, and says whether there were any."""
        places = {(one.file, one.line) for one in self._failures if one.line}
        blamed = [edit for edit in self._rewritten.edits if (edit.file, edit.line) in places]
        for edit in blamed:
            self._say(f"taking back the edit of {edit.file}:{edit.line}, since that line fails")
            self._left_out.add(edit.key)
        if blamed:
            self._edit()
        return bool(blamed)

    def _hold_numpy_back(self, baseline: Baseline) -> bool:
        """Takes the NumPy nearest to the baseline's 1 that the release allows. Says if it did.

        NumPy 2 promotes types otherwise, and its later minors refuse what was only deprecated.
        That changes results at lines that no look-up shows.
        """
        if not baseline.packages.get("numpy", "").startswith("1."):
            return False
        present = Version(self.stage.packages().get("numpy", "0"))
        for cap in _CAPS_OF_NUMPY:
            need = Blocker(
                kind=BlockerKind.DEPENDENCY,
                file="",
                line=None,
                cause=f"The project does not work with NumPy {present}.",
                subject=f"numpy<{cap}",
            )
            if present >= Version(cap) and self._learn([need]):
                self._say(f"trying {need.subject}, which is nearer to the baseline")
                return True
        return False

    def _ending_for(self, found: Sequence[Disagreement], baseline: Baseline) -> _RouteEndedError:
        self._failures = self._blockers_behind(found, baseline)
        certain = [one for one in found if not one.is_doubt]
        first, *others = certain or found
        more = f" ({len(others)} more disagree.)" if others else ""
        reason = shortened(first.reason, _LONGEST_REASON) + more
        return _RouteEndedError(RouteEnding.DISAGREES if certain else RouteEnding.UNDECIDED, reason)

    def _end(self, ending: RouteEnding, reason: str = "") -> None:
        self.tried = TriedRoute(self.route, ending, reason)

    def _say(self, words: str) -> None:
        self._old.lab.emit(Notice(f"{name_route(self.route)}: {words}."))


def _packages_to_hold_back(found: Sequence[Blocker], lock: Lock, files: Files) -> list[Blocker]:
    """Asks for another version of each package that breaks the project, and is not the goal.

    pip takes the newest scikit-learn or pandas, but TensorFlow does not need that.
    """
    by_package: dict[str, Blocker] = {}
    for blocker in found:
        package = likely_package_of(blocker.subject)
        is_an_example = not (top_package(blocker.file, files) or is_test_file(blocker.file))
        if package in lock.packages and not (_is_the_goal(package) or is_an_example):
            bound = replace(blocker, kind=BlockerKind.BOUND, subject=package)
            by_package.setdefault(package, bound)
    return list(by_package.values())


def _is_the_goal(package: str) -> bool:
    return is_part_of_tensorflow(package) or package in _MOVE_WITH_TENSORFLOW


def _first_of(blockers: Sequence[Blocker]) -> str:
    more = f" ({len(blockers) - 1} more.)" if len(blockers) > 1 else ""
    return name_blocker(blockers[0]) + more


def _tests_to_repeat(in_tests: Sequence[Disagreement]) -> list[str]:
    """Returns no name, and so the whole suite, if the failure is no one test's."""
    names = [one.name for one in in_tests]
    return [] if WHOLE_SUITE in names else names
