"""Plans the edits of a project's declarations for one route.

Each group goes through three steps. TensorFlow's own lines move. The other bounds are negotiated
with the resolver. Then whatever plain pip would still lack or overstep is added.
"""

import contextlib
import re

from msgspec import Struct
from msgspec.structs import replace
from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import Specifier, SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from runner.domain.picking import Picked, Question
from runner.domain.upgrade import Blocker, BlockerKind, Edit, Files
from runner.upgrade.declarations import locks
from runner.upgrade.declarations.completing import complete
from runner.upgrade.declarations.declaration import Declaration, Group, Syntax
from runner.upgrade.declarations.draft import blocker_at
from runner.upgrade.declarations.failing import other_versions
from runner.upgrade.declarations.index import PackageIndex
from runner.upgrade.declarations.needs import (
    LAST_RELEASE_OF,
    Need,
    is_dead,
    needs_of_route,
    needs_of_source,
)
from runner.upgrade.declarations.negotiating import Agreement, Terms, combined, negotiate
from runner.upgrade.declarations.outdated import Age, ages_of
from runner.upgrade.declarations.pythons import move_pythons
from runner.upgrade.declarations.situation import Move, Situation
from runner.upgrade.declarations.tensorflows import is_made_for, move_tensorflows
from runner.upgrade.declarations.usage import first_import

_BUILT_ON_TENSORFLOW = re.compile(r"tensorflow|tf\b|keras")
_LAST_NUMPY_1 = "1.26.4"
_LAST_PYTHON_WITH_NUMPY_1 = Version("3.12")


class DeclarationPlan(Struct, frozen=True, kw_only=True):
    files: Files
    """The whole project, with only its declarations edited."""
    blockers: tuple[Blocker, ...]
    edits: tuple[Edit, ...]
    resolves: bool
    """Whether pip can install it. If not, an unfixed blocker says why."""
    notes: tuple[str, ...] = ()
    """What is left for the user to do or to know, such as a lock file to make again."""


def plan(index: PackageIndex, files: Files, move: Move) -> DeclarationPlan:
    situation = Situation(index, files, move)
    _collect_needs(situation)
    oldest = min(index.pythons_of(move.route.release), key=Version)
    is_locked = bool(locks.locked_releases(files))
    move_pythons(situation.draft, situation.declared.pythons, move.route, oldest, is_locked)

    groups = _groups_in_use(situation)
    for group in groups:
        move_tensorflows(situation, group)
    homes_of_additions = [group for group in groups if group.tensorflows] or groups[:1]
    chosen: dict[str, str] = {}  # The versions that bounds were moved to, so that groups agree.
    for group in groups:
        _give_up_the_dead(situation, group)
        if _move_bounds(situation, group, chosen) and group in homes_of_additions:
            complete(situation, group)

    edited = situation.draft.applied_to(files)
    return DeclarationPlan(
        files=edited,
        blockers=tuple(situation.draft.blockers()),
        edits=tuple(situation.draft.edits()),
        resolves=situation.resolves,
        notes=tuple(dict.fromkeys([*situation.notes, *_notes(situation, edited)])),
    )


def _collect_needs(situation: Situation) -> None:
    move = situation.move
    declared = {one.package for group in situation.declared.groups for one in group.declarations}
    main = {declaration.package for declaration in situation.declared.main.declarations}
    for need in needs_of_route(move.route, {*main, *move.before}):
        situation.add_need(need)
    for need in needs_of_source(situation.index, situation.files, move.start, move.route):
        if need.package not in declared or need.requirement.specifier:
            situation.add_need(need)
    for asked in move.asked:
        if asked.kind is BlockerKind.DEPENDENCY:
            with contextlib.suppress(InvalidRequirement):
                requirement = Requirement(asked.subject)
                situation.add_need(Need(requirement, asked.cause, asked.file, asked.line))


def _groups_in_use(situation: Situation) -> list[Group]:
    """Leaves out each group that was meant for another TensorFlow, as an extra `tf1` is."""
    declared = situation.declared
    start = situation.move.start.release
    in_step = [
        group
        for group in declared.groups
        if any(is_made_for(declaration, start) for declaration in group.tensorflows)
    ]
    return [
        group
        for group in declared.groups
        if group in (*declared.usual, *in_step) or not group.tensorflows or not in_step
    ]


def _give_up_the_dead(situation: Situation, group: Group) -> None:
    for declaration in situation.draft.current(group.declarations):
        package = declaration.package
        if is_dead(package, situation.route.release) and not declaration.is_constraint:
            reason = f"it was given up after TensorFlow {LAST_RELEASE_OF[package]}"
            _give_up(situation, group, [declaration], reason)


def _give_up(
    situation: Situation, group: Group, declarations: list[Declaration], reason: str
) -> bool:
    """Drops a package that cannot come along, or reports it. Says whether it has gone."""
    first = declarations[0]
    cause = f"{first.package} does not go with TensorFlow {situation.route.release}: {reason}"
    place = first_import(situation.files, first.package)
    if place is None:
        for declaration in declarations:
            situation.draft.drop(declaration, f"{cause}. Nothing imports it")
        return all(declaration.writing.separator for declaration in declarations)
    if not situation.is_needed(group):
        situation.notes.append(f"{first.file}:{first.line} is optional, and stays. {cause}.")
        return False
    file, line = place
    instead = f"Do without {first.package}, or stay on a release that it goes with."
    for declaration in declarations:
        imported = f"{cause}. {file}:{line} imports it"
        situation.draft.report(blocker_at(declaration, BlockerKind.DEPENDENCY, imported, instead))
    at_declaration = blocker_at(first, BlockerKind.DEPENDENCY, cause, instead)
    situation.draft.report(replace(at_declaration, file=file, line=line))
    return False


def _move_bounds(situation: Situation, group: Group, chosen: dict[str, str]) -> bool:
    """Moves the bounds of a group that must move. Says whether the rest can be installed."""
    declarations = [one for one in situation.applying(group) if not one.is_tensorflow]
    if not situation.is_needed(group) and not group.tensorflows:
        declarations = list(filter(_may_stand_in_the_way, declarations))
        if not declarations:
            return True
    ages = _ages(situation, declarations)
    fixed = situation.question(situation.beneath(group), _release_lines(situation, group))
    terms = Terms(
        route=situation.route,
        fixed=replace(fixed, preferred=dict(chosen)),
        limits=situation.limits,
        ages=ages,
        before=situation.move.before,
    )
    agreement = negotiate(situation.index, terms, declarations)
    if _limit_the_failing(situation, agreement, ages):
        agreement = negotiate(situation.index, terms, declarations)
    if agreement.failure:
        situation.fail(group, agreement.failure)
        return False
    for declaration in declarations:
        if _rebound(situation, declaration, agreement):
            chosen[declaration.package] = agreement.versions[declaration.package]
    for package, reason in agreement.stuck.items():
        its_own = [one for one in declarations if one.package == package]
        if not _was_installable(situation, package):
            situation.set_aside.add(package)  # It is for another platform, or another index.
        elif not _give_up(situation, group, its_own, reason):
            situation.set_aside.add(package)
            situation.resolves &= not situation.is_needed(group)
    return True


def _may_stand_in_the_way(declaration: Declaration) -> bool:
    return declaration.is_capped or bool(_BUILT_ON_TENSORFLOW.match(declaration.package))


def _release_lines(situation: Situation, group: Group) -> list[str]:
    """Returns the release under the group's names for it, and what else must be there."""
    pin = f"=={situation.route.release}"
    declarations = [one for one in situation.applying(group) if not one.is_constraint]
    lines = [one.requirement(pin) for one in declarations if one.is_tensorflow]
    declared = {declaration.package for declaration in declarations}
    needed = [package for package in situation.needs if package not in declared]
    return [*(lines or [f"tensorflow{pin}"]), *needed]


def _failing(situation: Situation) -> dict[str, str]:
    """Returns the packages that have failed in a run, each with what the run showed."""
    asked = [one for one in situation.move.asked if one.kind is BlockerKind.BOUND]
    return {canonicalize_name(blocker.subject): blocker.cause for blocker in asked}


def _ages(situation: Situation, declarations: list[Declaration]) -> dict[str, Age]:
    """Judges the caps by the index's lists, and holds NumPy back for those that can stay so."""
    caps = {}
    for package in sorted({one.package for one in declarations if one.is_capped}):
        caps[package] = combined(one for one in declarations if one.package == package)
    limit = situation.limits.get("numpy")
    can_keep_numpy_1 = Version(situation.route.python) <= _LAST_PYTHON_WITH_NUMPY_1 and (
        limit is None or _LAST_NUMPY_1 in limit.specifier
    )
    ages = ages_of(situation.index, situation.route, caps, can_keep_numpy_1, _failing(situation))
    if holders := [package for package, age in ages.items() if age.holds_numpy_1]:
        reason = f"{holders[0]} {ages[holders[0]].best} was built for NumPy 1"
        situation.add_limit("numpy", SpecifierSet("<2"), reason)
    return ages


def _limit_the_failing(situation: Situation, agreement: Agreement, ages: dict[str, Age]) -> bool:
    """Rules out each failed version that no cap of the project's chose. Says whether any was."""
    is_limited = False
    for package in _failing(situation):
        version = agreement.versions.get(package)
        is_lifted = package in ages and bool(ages[package].floor)
        if version is None or package in situation.replaced:
            continue
        # A later group gets the new version too, and must not take it for the one that failed.
        situation.replaced.add(package)
        if is_lifted:
            continue
        if bound := other_versions(situation, package, Version(version)):
            situation.add_limit(package, bound, f"The project needs another {package}")
            is_limited = True
    return is_limited


def _rebound(situation: Situation, declaration: Declaration, agreement: Agreement) -> bool:
    """Writes what was agreed for one declaration. Says whether that has changed it."""
    package = declaration.package
    version = agreement.versions.get(package)
    if version is None:
        return False
    bound = situation.draft.bound(declaration)
    if package in agreement.moved and not declaration.specifier.contains(version, True):
        bound = situation.within_limit(package, bound.allowing(Version(version)))
        cause = f"{declaration} must move: {agreement.moved[package]}"
    elif package in agreement.set_back and not declaration.pin:
        # pip would get there too, but in silence, and by way of every version between.
        bound = bound.within([Specifier(f"<={version}")])
        cause = f"{package} must go back to {version}: {agreement.set_back[package]}"
    else:
        return False
    situation.draft.rebound(declaration, bound, cause)
    return True


def _was_installable(situation: Situation, package: str) -> bool:
    if package in situation.move.before:
        return True
    return isinstance(situation.index.pick(situation.move.start, Question((package,))), Picked)


def _notes(situation: Situation, files: Files) -> list[str]:
    edited = [path for path in files if files[path] != situation.files.get(path)]
    changed = situation.draft.changed
    notes: list[str] = []
    if edited or set(locks.locked_releases(files)) - {situation.route.release}:
        notes += locks.notes_on_locks(files, edited)
    if any(declaration.is_tensorflow for declaration in changed):
        moved = {(declaration.file, declaration.line) for declaration in changed}
        notes += locks.notes_on_other_pins(situation.files, moved)
    for declaration in changed:
        if declaration.writing.syntax is Syntax.CONDA and declaration.is_tensorflow:
            tried = f"The versions in {declaration.file} were tried with pip."
            notes.append(f"{tried} conda's channels may not have them yet.")
    return notes
