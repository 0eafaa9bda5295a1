"""What the steps of planning share: the project, where it is to go, and what is decided so far."""

import re
from collections.abc import Iterable, Mapping

from msgspec import Struct
from packaging.specifiers import Specifier, SpecifierSet

from runner.domain.picking import Picked, Question, Refused
from runner.domain.upgrade import Blocker, BlockerKind, Files, Route
from runner.upgrade.declarations.bounds import WrittenBound
from runner.upgrade.declarations.declaration import Declaration, Group
from runner.upgrade.declarations.draft import Draft
from runner.upgrade.declarations.finding import declared_in
from runner.upgrade.declarations.index import PackageIndex
from runner.upgrade.declarations.needs import Limit, Need, limits_of

_FOR_TESTS = re.compile(r"(.*[-_/])?test(s|ing)?([-_/.].*)?")


class Move(Struct, frozen=True, kw_only=True):
    """Where the project is, and where it is to go."""

    start: Route
    route: Route
    before: Mapping[str, str] = {}
    """The versions of its packages at the start."""
    asked: tuple[Blocker, ...] = ()
    """What runs have asked for: requirements to add, and packages that fail."""


class Situation:
    def __init__(self, index: PackageIndex, files: Files, move: Move) -> None:
        self.index = index
        self.files = files
        self.move = move
        self.route = move.route
        self.platform = index.recipe(move.route).platform
        self.declared = declared_in(files)
        self.draft = Draft()
        self.limits = limits_of(index, move.start, move.route, move.before)
        self.needs: dict[str, Need] = {}
        self.set_aside: set[str] = set()
        """The packages that stay declared, and cannot be installed."""
        self.replaced: set[str] = set()
        """The packages for whose failed version another has been sought."""
        self.resolves = True
        self.notes: list[str] = []

    def ask(self, question: Question) -> Picked | Refused:
        return self.index.pick(self.route, question)

    def add_limit(self, package: str, specifier: SpecifierSet, reason: str) -> None:
        if package in self.limits:
            specifier &= self.limits[package].specifier
        self.limits[package] = Limit(specifier, reason.removesuffix("."))

    def add_need(self, need: Need) -> None:
        """Notes a package that must be there. Its bound, if it has one, becomes a limit."""
        self.needs.setdefault(need.package, need)
        if need.requirement.specifier:
            self.add_limit(need.package, need.requirement.specifier, need.reason)

    def is_needed(self, group: Group) -> bool:
        """Says whether the project cannot be installed and tested without a group."""
        usual = self.declared.usual
        if group in usual or _FOR_TESTS.fullmatch(group.name):
            return True
        # Where TensorFlow is only an extra, the first that has it is installed too.
        with_tensorflow = [one for one in (*usual, *self.declared.groups) if one.tensorflows]
        return with_tensorflow[:1] == [group]

    def beneath(self, group: Group) -> list[Group]:
        """Returns the main group, if `group` is installed on top of it."""
        main = self.declared.main
        is_alternative = group.is_file and group.tensorflows and group not in self.declared.usual
        return [] if group is main or is_alternative else [main]

    def applying(self, group: Group) -> list[Declaration]:
        """Returns a group's declarations as they now stand, of those that the index must meet."""
        return [
            declaration
            for declaration in self.draft.current(group.declarations)
            if declaration.applies(self.platform, self.route.python)
            and not declaration.has_source
            and declaration.package not in self.set_aside
        ]

    def question(self, groups: Iterable[Group], first: Iterable[str] = ()) -> Question:
        """Asks for some requirements, and for the groups as they now stand."""
        wanted = list(first)
        constraints: list[str] = []
        for group in groups:
            for declaration in self.applying(group):
                lines = constraints if declaration.is_constraint else wanted
                lines.append(declaration.requirement())
            wanted += self.draft.added_to(group)
        return Question(tuple(dict.fromkeys(wanted)), tuple(dict.fromkeys(constraints)))

    def within_limit(self, package: str, bound: WrittenBound) -> WrittenBound:
        """Adds those clauses of a package's limit that the bound does not keep by itself."""
        if package not in self.limits:
            return bound
        allowed = list(bound.specifier.filter(self.index.listings(package)))
        clauses: list[Specifier] = []
        for clause in self.limits[package].specifier:
            if not all(map(clause.contains, allowed)):
                clauses.append(clause)
        limit = self.limits[package].specifier
        if clauses and bound.is_shorthand and len(limit) > 1:
            return bound.only(list(limit))  # `>=2,<2.6` reads better than `^2.5.5,<2.6`.
        return bound.within(clauses)

    def fail(self, group: Group, reason: str) -> None:
        """Notes that a group cannot be installed, for a reason that no one line of it has."""
        name = group.name or "The project"
        cause = f"{name} cannot be installed with TensorFlow {self.route.release}: {reason}."
        if not self.is_needed(group):
            self.notes.append(cause)
            return
        self.resolves = False
        file = group.declarations[0].file if group.declarations else ""
        self.draft.report(Blocker(kind=BlockerKind.BOUND, file=file, line=None, cause=cause))
