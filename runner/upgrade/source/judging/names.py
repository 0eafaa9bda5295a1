"""Finds the modules, names and attributes that are gone."""

import re
from collections import Counter
from collections.abc import Iterator

from runner.catalog.packages import (
    is_part_of_tensorflow,
    likely_package_of,
    package_of,
    requirement_for,
)
from runner.domain.upgrade import Blocker, BlockerKind
from runner.upgrade.source.judging.sides import Sides, blocker_at, first_sentence, short
from runner.upgrade.source.questions import NameAnswer
from runner.upgrade.source.uses import INSTANCE, Access, NameUse, Uses

_ADVICE = re.compile(r"\b[Uu]se `([\w.]+)` instead")
"""As NumPy words it, for a name that it has removed."""
_MISSING_MODULE = re.compile(r"No module named '(\w+)'")
_PLAINLY_MISSING = ("AttributeError", "ModuleNotFoundError")


def gone_names(uses: Uses, sides: Sides) -> Iterator[Blocker]:
    for use in uses.names:
        if not sides.would_fail(use) or _is_for_building(use):
            continue
        old, new = sides.of_name(use.name)
        if use.access is Access.ASSIGN:
            yield from _assignment(use, old, new)
        elif new.is_missing and not old.is_missing and use.known <= new.parts < old.parts:
            is_module = new.parts < len(use.name.module.split("."))
            if use.access is Access.IMPORT and is_module:
                yield _gone_module(use, new, uses, sides)
                yield from _lacked_by_a_dependency(use, new)
            else:
                yield _gone_name(use, new, uses, sides)


def _is_for_building(use: NameUse) -> bool:
    """Says whether it is a use of what pip's own environment for a build has."""
    is_tool = use.name.parts[0] in ("distutils", "setuptools", "pkg_resources")
    return is_tool and use.place.file.rpartition("/")[2] == "setup.py"


def _gone_module(use: NameUse, new: NameAnswer, uses: Uses, sides: Sides) -> Blocker:
    module = use.name.module
    is_plainly_missing = new.error.startswith("ModuleNotFoundError") and (
        f"'{use.name.dotted(new.parts + 1)}" in new.error
    )
    if is_plainly_missing or new.parts:
        cause = f"The module {module} is gone."
    else:
        cause = f"{module} can no longer be imported: {first_sentence(new.error)}"
    home = _new_home(module, use, uses, sides)
    place = use.statement or use.place
    return blocker_at(place, BlockerKind.NAME, module, cause, old=home, instead=short(home))


def _lacked_by_a_dependency(use: NameUse, new: NameAnswer) -> Iterator[Blocker]:
    """Asks for a package that a dependency imports without declaring, as many do pkg_resources."""
    missing = _MISSING_MODULE.search(new.error)
    if missing is None or missing[1] == use.name.parts[0] or not package_of(missing[1]):
        return
    if is_part_of_tensorflow(likely_package_of(missing[1])) or "keras" in missing[1]:
        return  # The route decides those.
    requirement = requirement_for(missing[1])
    cause = f"{use.name.parts[0]} imports {missing[1]}, which {requirement} supplies."
    yield blocker_at(use.statement or use.place, BlockerKind.DEPENDENCY, requirement, cause)


def _gone_name(use: NameUse, new: NameAnswer, uses: Uses, sides: Sides) -> Blocker:
    subject = use.name.dotted()
    cause = f"{short(subject)} is gone."
    if new.parts + 1 < len(use.name.parts):
        cause = f"{short(subject)} is gone, with {short(use.name.dotted(new.parts + 1))}."
    if INSTANCE in use.name.parts[: new.parts]:
        cause = f"{_object(use, new.parts)} has no `{use.name.parts[new.parts]}` any more."
    elif not new.error.startswith(_PLAINLY_MISSING):
        cause = f"{short(subject)} no longer works: {first_sentence(new.error)}"
    same = new.aliases[0] if new.aliases else _new_home(subject, use, uses, sides)
    advice = _ADVICE.search(new.error)
    instead = short(same) or (advice[1] if advice else short("".join(new.similar[:1])))
    return blocker_at(use.place, BlockerKind.NAME, subject, cause, old=same, instead=instead)


def _object(use: NameUse, length: int) -> str:
    """Returns the words for the object that the first `length` parts of a name lead to."""
    parts = use.name.parts[:length]
    if parts[-3:] == ("Input", INSTANCE, "shape"):
        return "A shape is now a tuple, and"
    if parts[-2:] == ("Input", INSTANCE):
        return "A symbolic tensor"
    return short(use.name.dotted(length))


def _new_home(module: str, use: NameUse, uses: Uses, sides: Sides) -> str:
    """Returns the module that now has all that a file uses of a gone one, or ""."""
    homes: Counter[str] = Counter()
    members = set()
    for other in uses.names:
        if other.place.file != use.place.file:
            continue
        parent, _, member = other.name.dotted().rpartition(".")
        if parent == module and member not in members:
            members.add(member)
            for alias in sides.of_name(other.name)[1].aliases:
                if alias.endswith(f".{member}"):
                    homes[alias.rpartition(".")[0]] += 1
    return next((home for home, count in homes.items() if count == len(members)), "")


def _assignment(use: NameUse, old: NameAnswer, new: NameAnswer) -> Iterator[Blocker]:
    subject = use.name.dotted()
    is_public = not use.name.parts[-1].startswith("_")
    if new.property == "read-only" and old.property != "read-only" and old.parts >= use.known:
        cause = f"{short(subject)} can no longer be assigned."
        yield blocker_at(use.place, BlockerKind.NAME, subject, cause)
    elif is_public and old.property == "writable" and new.is_missing and new.parts >= use.known:
        cause = f"{short(subject)} is gone, so assigning it has no effect."
        instead = "".join(new.similar[:1])
        yield blocker_at(use.place, BlockerKind.NAME, subject, cause, instead=instead)
