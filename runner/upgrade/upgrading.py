"""Carries out one upgrade: the list of blockers, the baseline, and the routes, newest first."""

from collections.abc import Callable, Sequence

from msgspec.structs import replace

from runner.catalog.keras import comes_with_keras_3
from runner.domain.events import Notice
from runner.domain.upgrade import (
    Blocker,
    BlockerKind,
    Route,
    RouteEnding,
    TriedRoute,
    Upgrade,
    UpgradeStatus,
)
from runner.reports.phrases import listing
from runner.reports.upgrade import name_tried
from runner.upgrade import routes, watching
from runner.upgrade.attempt import Attempt
from runner.upgrade.baseline import Baseline, best_baseline, starting_stages
from runner.upgrade.blockers import without_repeats
from runner.upgrade.goal import Goal
from runner.upgrade.layout import is_test_file
from runner.upgrade.patches import Patcher
from runner.upgrade.source import unreadable_files
from runner.upgrade.stage import Stage, Workshop

ShowBlockers = Callable[[Route, Route, Sequence[Blocker]], None]
"""Is given the baseline's route, the goal's, and the blockers that need no run to be found."""


def upgrade(workshop: Workshop, goal: Goal, show_blockers: ShowBlockers) -> Upgrade:
    """Moves a project as far towards the goal as its tests, scripts and models agree."""
    stages = starting_stages(workshop, goal)
    search = _Search(next(stages), goal)
    show_blockers(search.old.route, search.first.route, search.first.blockers)
    if goal.only_list:
        return search.unproved("Nothing was run, as --list asked.")

    baseline = best_baseline(search.old, stages, goal)
    if baseline.stage is not search.old:
        search = _Search(baseline.stage, goal)
    if doubt := baseline.why_it_proves_nothing():
        search.first.edit_the_source()
        return _with_baseline(search.unproved(doubt), baseline)
    return _with_baseline(search.answer(baseline), baseline)


class _Search:
    """Goes through the routes from one baseline. Making one looks at the first of them."""

    def __init__(self, old: Stage, goal: Goal) -> None:
        self.old = old
        self._goal = goal
        self._patcher = Patcher(old.workshop.project.folder, old.workshop.as_given or old.files)
        self._attempts: dict[tuple[str, int], Attempt | None] = {}
        self._tried: list[TriedRoute] = []
        self._suspects: list[str] = []
        self._kinds = routes.kinds_of_keras(old, goal.release)
        routes.check_goal(old, goal)
        first = self._look(goal.release, self._kinds[0])
        assert first
        self.first = first

    def _look(self, release: str, keras: int) -> Attempt | None:
        """Returns the attempt on the first Python that installs, or None if no Python fits."""
        if (release, keras) not in self._attempts:
            attempts = []
            for route in routes.routes_on(self.old, self._goal, release, keras):
                attempts.append(Attempt(self.old, route, self._goal, self._patcher))
                if not _has_ended(attempts[-1], RouteEnding.NO_INSTALL):
                    attempts.reverse()
                    break
            self._attempts[release, keras] = attempts[0] if attempts else None
        return self._attempts[release, keras]

    def unproved(self, doubt: str) -> Upgrade:
        """Returns the blockers and the likely edits, where nothing can be run to prove them."""
        tried = (self.first.tried,) if self.first.tried else ()
        return Upgrade(
            status=UpgradeStatus.UNDECIDED,
            start=self.old.route,
            goal=self.first.route,
            doubt=doubt,
            unproved_patch=self.first.patch,
            blockers=tuple(replace(one, fixed=False) for one in self.first.blockers),
            by_hand=self.first.left,
            routes=tried,
        )

    def answer(self, baseline: Baseline) -> Upgrade:
        """Tries the routes until one agrees."""
        on_the_goal = self._try_release(self._goal.release, self._kinds, baseline)
        last = on_the_goal[-1]
        if _has_ended(last, RouteEnding.AGREES) and not baseline.proves_results:
            doubt = "Its scripts run, but write other results each time, and there is no test."
            return replace(self._result(UpgradeStatus.UNDECIDED, None, on_the_goal), doubt=doubt)
        if _has_ended(last, RouteEnding.AGREES):
            return self._result(UpgradeStatus.READY, last, on_the_goal)
        doubts = [one.tried for one in on_the_goal if _has_ended(one, RouteEnding.UNDECIDED)]
        if doubts and doubts[-1]:
            result = self._result(UpgradeStatus.UNDECIDED, None, on_the_goal)
            return replace(result, doubt=doubts[-1].reason)
        result = self._result(
            UpgradeStatus.BLOCKED, self._fall_back(baseline, on_the_goal), on_the_goal
        )
        if result.reached:
            return result
        note = "It works only with the older packages of versions.txt, which plain pip passes over."
        return replace(result, reached=self.old.route, packages=baseline.packages, notes=(note,))

    def _try_release(self, release: str, kinds: Sequence[int], baseline: Baseline) -> list[Attempt]:
        """Tries each Keras on a release. If one agrees, it is the last that is returned."""
        attempts = []
        for keras in kinds:
            attempt = self._look(release, keras)
            if attempt is None:
                continue
            # To say that the goal cannot be reached takes a run, and not only a look.
            is_last_chance = release == self._goal.release and keras == kinds[-1]
            attempt.run(baseline, self._suspects, to_the_end=is_last_chance)
            assert attempt.tried
            self._note(attempt.tried)
            attempts.append(attempt)
            if _has_ended(attempt, RouteEnding.AGREES):
                break
            # On the goal, tf-keras is likely to pass them, and then they would run twice.
            if keras == kinds[-1]:
                self._suspects = attempt.failing_tests or self._suspects
        return attempts

    def _fall_back(self, baseline: Baseline, on_the_goal: Sequence[Attempt]) -> Attempt | None:
        """Returns the newest older route that agrees. A fault may come and go, so each is tried."""
        releases = routes.older_releases(self.old.lab, self.old.route.release, self._goal.release)
        releases = self._without_hopeless(releases, on_the_goal[-1], baseline)
        # Every release takes the newest Keras 3, so what stopped only that would stop it again.
        stops_keras_3_alone = _unfixed(on_the_goal[0]) - _unfixed(on_the_goal[-1])
        for release in releases:
            kinds = routes.kinds_of_keras(self.old, release)
            kinds = kinds[-1:] if stops_keras_3_alone else kinds
            attempts = self._try_release(release, kinds, baseline)
            if attempts and _has_ended(attempts[-1], RouteEnding.AGREES):
                return attempts[-1]
        return None

    def _without_hopeless(
        self, releases: list[str], on_the_goal: Attempt, baseline: Baseline
    ) -> list[str]:
        """Passes over the releases with Keras 3 if the first and the last lack the same name.

        Each would take a build, and a name that was removed does not come back for a while only.
        """
        gone = _gone_names(on_the_goal, baseline)
        recent = [one for one in releases if comes_with_keras_3(one) and one != releases[-1]]
        if not gone or len(recent) < 2:
            return releases
        oldest = self._look(recent[-1], on_the_goal.route.keras)
        gone_in_both = gone & _gone_names(oldest, baseline) if oldest else set()
        if not (oldest and gone_in_both):
            return releases
        reason = (
            f"It lacks {listing(sorted(gone_in_both)[:3])} too, "
            "so the releases in between were passed over."
        )
        self._note(TriedRoute(oldest.route, RouteEnding.RULED_OUT, reason))
        return [release for release in releases if release not in recent]

    def _note(self, tried: TriedRoute) -> None:
        self._tried.append(tried)
        self.old.lab.emit(Notice(name_tried(tried)))

    def _result(
        self, status: UpgradeStatus, proved: Attempt | None, on_the_goal: Sequence[Attempt]
    ) -> Upgrade:
        result = Upgrade(
            status=status,
            start=self.old.route,
            goal=self.first.route,
            blockers=tuple(_all_blockers(proved, on_the_goal)),
            routes=tuple(self._tried),
        )
        if status is not UpgradeStatus.READY:
            nearest = min(reversed(on_the_goal), key=lambda attempt: len(_unfixed(attempt)))
            result = replace(result, unproved_patch=nearest.patch, by_hand=nearest.left)
        elif proved:
            avoided = () if proved is self.first else self.first.left
            avoided = tuple(one for one in avoided if (one.file, one.line) not in _unfixed(proved))
            result = replace(result, by_hand=proved.left, keras_3_blockers=avoided)
        if proved is None:
            return result
        return replace(
            result,
            reached=proved.route,
            packages=proved.stage.packages(),
            patch=proved.patch,
            edits=proved.edits,
            notes=proved.notes,
        )


def _all_blockers(proved: Attempt | None, on_the_goal: Sequence[Attempt]) -> list[Blocker]:
    """Lists what stands between the project and the goal, and whether the patch gets past it."""
    own = proved.blockers if proved else []
    is_ready = proved in on_the_goal
    if not is_ready:
        own = [blocker for blocker in own if blocker.fixed]
    others = []
    for attempt in on_the_goal:
        others += [replace(blocker, fixed=is_ready) for blocker in attempt.blockers]
    return without_repeats([*own, *others])


def _has_ended(attempt: Attempt, ending: RouteEnding) -> bool:
    return attempt.tried is not None and attempt.tried.ending is ending


def _unfixed(attempt: Attempt) -> set[tuple[str, int | None]]:
    return {(blocker.file, blocker.line) for blocker in attempt.left}


def _gone_names(attempt: Attempt, baseline: Baseline) -> set[str]:
    attempt.edit_the_source()
    certain = attempt.certain_blockers(baseline)
    return {one.subject for one in certain if one.kind is BlockerKind.NAME and one.subject}


def _with_baseline(result: Upgrade, baseline: Baseline) -> Upgrade:
    """Adds what the answer rests on, and what it leaves open."""
    files = baseline.stage.files
    unreached = watching.unreached(files, baseline.watched)
    not_proved = [script.caveat for script in baseline.scripts if script.caveat]
    if unreadable := unreadable_files(files):
        not_proved.append(f"Not scanned, for an error of syntax: {listing(unreadable)}.")
    return replace(
        result,
        proof=baseline.proof,
        set_aside=tuple(baseline.set_aside()),
        unreached=tuple(place for place in unreached if not is_test_file(place[0])),
        not_proved=tuple(not_proved),
        notes=(*result.notes, *baseline.stage.surroundings.taken_for_imports, *baseline.hints()),
    )
