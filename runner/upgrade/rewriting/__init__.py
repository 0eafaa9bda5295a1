"""Edits a project's source so that it means on a new route what it meant on the old one.

`rewrite` runs nothing, and parses only the files that it may edit. It goes over them twice:

1. Each blocker is offered to the `_RULES`. A rule finds its code (`site.py`) and describes an edit
   (`changes.py`). If it cannot keep the meaning, the blocker is left, with what to use instead.
2. On tf-keras, three or four edits of many files turn Keras 2 on.

After each pass, `splicing.py` writes the chosen edits into the text. No edit touches a test's
assertions, which `assertions.py` defines.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence

from msgspec import Struct

from runner.domain.upgrade import Blocker, BlockerKind, Edit, Files, Route
from runner.upgrade.rewriting.advice import advice_for, with_advice
from runner.upgrade.rewriting.arguments import changed_arguments, changed_defaults, named_weights
from runner.upgrade.rewriting.attributes import gone_attributes
from runner.upgrade.rewriting.changes import Change, FileChange, InAssertion, Unfit
from runner.upgrade.rewriting.formulas import changed_formulas
from runner.upgrade.rewriting.legacy_variable import legacy_variable, new_conftests
from runner.upgrade.rewriting.names import compared_versions, moved_names
from runner.upgrade.rewriting.numpy_names import numpy_names
from runner.upgrade.rewriting.optimizers import (
    earlier_optimizers,
    is_of_later_optimizer,
    optimizers_in_keras_3,
)
from runner.upgrade.rewriting.project import Project
from runner.upgrade.rewriting.saving import file_names
from runner.upgrade.rewriting.site import Site
from runner.upgrade.rewriting.splicing import Origins, spliced
from runner.upgrade.rewriting.symbolic import symbolic_operations
from runner.upgrade.rewriting.tf_keras_imports import (
    direct_names,
    keras_imports,
    stale_imports,
)
from runner.upgrade.rewriting.tf_keras_names import has_new_place
from runner.upgrade.stage import uses_tf_keras

_RULES: tuple[Callable[[Site], Iterator[Change]], ...] = (
    optimizers_in_keras_3,
    file_names,
    named_weights,
    changed_arguments,
    changed_defaults,
    changed_formulas,
    symbolic_operations,
    gone_attributes,
    numpy_names,
    compared_versions,
    moved_names,
)
"""The first that yields an edit, or that raises `Unfit`, decides."""

_IN_ASSERTION = "an edit of your own, since an upgrade never edits a test's assertions"


class Rewritten(Struct, frozen=True, kw_only=True):
    files: Files
    """The whole project, with the edits made."""
    edits: tuple[Edit, ...] = ()
    left: tuple[Blocker, ...] = ()
    """The blockers that no edit removes."""
    needs: tuple[str, ...] = ()
    """The packages that the edits import, and that the project may not declare."""
    origins: tuple[Mapping[str, Origins], ...] = ()
    """For each pass, the origins of the lines of each file that it changed."""

    def original_line(self, file: str, line: int) -> int | None:
        """Returns the number that a line had in the given files, or None for a new line."""
        number: int | None = line
        for by_file in reversed(self.origins):
            if number is not None and file in by_file:
                lines = by_file[file]
                number = lines[number - 1] if number <= len(lines) else None
        return number


def rewrite(
    files: Files,
    blockers: Sequence[Blocker],
    route: Route,
    without: Collection[str] = (),
    *,
    baseline: Route,
    scripts: Sequence[str] = (),
) -> Rewritten:
    """Makes all edits that the blockers and the route call for, but those with keys in `without`.

    `blockers` have the lines of `files`, and may repeat one another. `scripts` are the paths of
    files that the user runs.
    """
    plan = _Plan(without)
    project = Project(files, route, baseline)
    plan.add(earlier_optimizers(project))
    for blocker in dict.fromkeys(blockers):
        plan.offer(project, blocker)
    plan.credit("optimizers.legacy", is_of_later_optimizer)
    files = plan.carry_out(files)

    if uses_tf_keras(route):
        if "tf-keras:variable" not in without:
            files = {**files, **dict.fromkeys(new_conftests(Project(files, route, baseline)), b"")}
        project = Project(files, route, baseline)
        plan.add(legacy_variable(project, scripts))
        plan.add(keras_imports(project))
        plan.add(stale_imports(project, blockers))
        plan.add(direct_names(project))
        plan.credit("tf-keras:keras", lambda one: _is_found_in_tf_keras(one, "keras."))
        plan.credit(
            "tf-keras:tensorflow.python.keras",
            lambda one: _is_found_in_tf_keras(one, "tensorflow.python.keras"),
        )
        files = plan.carry_out(files)
    return plan.result(files)


def _is_found_in_tf_keras(blocker: Blocker, prefix: str) -> bool:
    is_name = blocker.kind is BlockerKind.NAME and blocker.subject.startswith(prefix)
    return is_name and has_new_place(blocker.subject)


class _Plan:
    """Collects the edits of all passes, and what becomes of each blocker."""

    def __init__(self, without: Collection[str]) -> None:
        self._without = without
        self._pending: dict[str, Change] = {}
        """The changes of this pass. Those left out are here too, so no other depends on that."""
        self._made: list[Change] = []
        self._removes: dict[str, list[Blocker]] = defaultdict(list)
        self._left: dict[Blocker, str] = {}
        """Each blocker that stays, with a rule's advice."""
        self._origins: list[dict[str, Origins]] = []

    def add(self, change: Change) -> None:
        if not change.is_empty():
            self._pending.setdefault(change.key, change)

    def offer(self, project: Project, blocker: Blocker) -> None:
        """Takes the edits that remove a blocker, or else notes that it stays."""
        try:
            changes = _changes_for(project, blocker)
        except InAssertion:
            known = blocker.instead or advice_for(blocker.subject)
            self._left[blocker] = f"{known}, in {_IN_ASSERTION}" if known else _IN_ASSERTION
            return
        except Unfit as refusal:
            self._left[blocker] = str(refusal)
            return
        if not changes or any(map(self._collides, changes)):
            self._left[blocker] = ""
            return
        for change in changes:
            self.add(change)
        if any(change.key in self._without for change in changes):
            self._left[blocker] = ""
            return
        for key in dict.fromkeys(change.key for change in changes):
            self._removes[key].append(blocker)

    def credit(self, key: str, removes: Callable[[Blocker], bool]) -> None:
        """Gives an edit of many files the blockers that it removes along the way."""
        if key in self._pending and key not in self._without:
            for blocker in list(self._left):
                if blocker.file in self._pending[key].files and removes(blocker):
                    del self._left[blocker]
                    self._removes[key].append(blocker)

    def carry_out(self, files: Files) -> Files:
        """Ends a pass, and returns the files with its edits."""
        chosen = [change for key, change in self._pending.items() if key not in self._without]
        self._made += chosen
        self._pending = {}
        edited = dict(files)
        origins = {}
        for path, parts in _by_file(chosen).items():
            edited[path], origins[path] = spliced(parts)
        self._origins.append(origins)
        return edited

    def result(self, files: Files) -> Rewritten:
        edits = []
        for change in self._made:
            edit = Edit(
                key=change.key,
                file=change.file,
                line=change.line,
                description=change.description,
                blockers=tuple(self._removes[change.key]),
            )
            edits.append(edit)
        left = [with_advice(blocker, advice) for blocker, advice in self._left.items()]
        return Rewritten(
            files=files,
            edits=tuple(edits),
            left=tuple(left),
            needs=tuple(sorted({need for change in self._made for need in change.needs})),
            origins=tuple(self._origins),
        )

    def _collides(self, change: Change) -> bool:
        others = [other for key, other in self._pending.items() if key != change.key]
        return any(change.collides_with(other) for other in others)


def _changes_for(project: Project, blocker: Blocker) -> list[Change]:
    source = project.source(blocker.file) if blocker.line else None
    if source is None or blocker.line is None:
        return []
    site = Site(project, blocker, blocker.line, source)
    for rule in _RULES:
        changes = [change for change in rule(site) if not change.is_empty()]
        if changes:
            return changes
    return []


def _by_file(changes: Iterable[Change]) -> dict[str, list[FileChange]]:
    parts = defaultdict(list)
    for change in changes:
        for path, part in change.files.items():
            parts[path].append(part)
    return parts
