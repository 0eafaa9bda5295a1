"""Adds the packages that do not simply come from the index: wheels, checkouts and `--with`.

`with_packages` adds what the user names. `with_origins` then follows what the project, the
requirements file and those checkouts declare, and refuses a source that cannot be used.
"""

import contextlib
import os
import zipfile
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from msgspec.structs import replace
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name, parse_wheel_filename

from runner.domain.environment import LocalPackage, usual_name
from runner.domain.errors import InputError
from runner.domain.own_packages import OwnPackages
from runner.environments.sources import (
    BuildError,
    checkout_digest,
    file_digest,
    is_a_wheels_name,
    metadata_of,
)
from runner.environments.wheel_building import ARCHIVES
from runner.matrix.origins import Origin, OriginKind, is_index_in_use, may_apply
from runner.matrix.pyproject import name_of_checkout, needs_of_checkout
from runner.matrix.values import InputText
from runner.system.checkout import read_checkout
from runner.system.private_paths import public_path
from runner.system.secrets import redact

_MOST_NAMED = 8


def with_packages(
    own: OwnPackages | None, words: Sequence[InputText], folder: Path = Path()
) -> OwnPackages | None:
    """Adds what `--with` names: requirements, wheels and checkouts. Paths start from `folder`."""
    if not words:
        return own
    own = own or OwnPackages()
    added = set(own.added)
    local = list(own.local)
    for word in words:
        text = word.text.strip()
        # As for pip, a bare name is the index's package, even beside a folder of that name.
        if not is_a_path(text):
            added.add(_requirement(text, word.where))
        elif "://" in text:
            hint = "Clone or download it, and name the folder or the wheel."
            raise InputError(f"'{redact(text)[:80]}' is an address", where=word.where, hint=hint)
        else:
            local.append(_local_package(text, folder, word.where))
    return replace(own, added=tuple(sorted(added)), local=_in_order(local))


def with_origins(
    own: OwnPackages, origins: Iterable[Origin], project: str, notify: Callable[[str], None]
) -> OwnPackages:
    """Makes sure that no package with an origin is taken from the index unasked.

    What `--with` has named comes first. A path on this machine is installed, and an index that the
    user's settings name is in use already. Any other origin of a required package is an
    InputError. `project` is the name of the project itself, which is never installed.
    """
    follower = _OriginFollower(own, origins, notify)
    follower.follow_all()
    unmet = [
        origin
        for origin in follower.unusable
        if origin.package not in follower.settled and not (project and origin.package == project)
    ]
    refused = [origin for origin in unmet if origin.is_required]
    # A checkout that `--with` names may state no name. Then only the lock can tell what it is.
    has_unnamed_checkout = not all(package_name_at(Path(package.path)) for package in own.local)
    if refused and not (has_unnamed_checkout and _may_be_checkouts(refused)):
        raise _refusal(refused)
    # Those that were followed are among them, in case a path holds a package of another name.
    unfetched = follower.followed | {origin.package for origin in unmet if origin.package}
    return replace(own, local=_in_order(follower.local), unfetched=tuple(sorted(unfetched)))


class _OriginFollower:
    """Turns each origin that is a path into a local package, and goes on with what that needs."""

    def __init__(
        self, own: OwnPackages, origins: Iterable[Origin], notify: Callable[[str], None]
    ) -> None:
        self._notify = notify
        self._waiting = deque(origins)
        self._standing = [origin for origin in self._waiting if not origin.is_required]
        """The project's and the file's origins for packages that only a local one may need."""
        self.local: list[LocalPackage] = []
        self.settled = {Requirement(line).name for line in own.added}
        """The packages whose source is decided, so that no further origin of theirs matters."""
        self.followed: set[str] = set()
        self.unusable: list[Origin] = []
        for package in own.local:
            self._add(package)

    def follow_all(self) -> None:
        while self._waiting:
            origin = self._waiting.popleft()
            if origin.is_searched or origin.package in self.settled:
                continue
            if _needs_nothing(origin, self._notify):
                continue
            if not (origin.is_required and _is_on_this_machine(origin)):
                self.unusable.append(origin)
                continue
            package = _local_package(origin.shown_source, Path(), origin.where)
            self._add(replace(package, extras=origin.extras))
            if origin.package:
                self.settled.add(origin.package)
                self.followed.add(origin.package)

    def _add(self, package: LocalPackage) -> None:
        if package in self.local:
            return
        self.local.append(package)
        if name := package_name_at(Path(package.path)):
            self.settled.add(name)
        needed, origins = _needs_of(Path(os.path.relpath(package.path)))
        self._waiting += origins
        for name in sorted(needed):
            its_own = [origin for origin in self._standing if origin.package == name]
            searched = [origin for origin in self._standing if origin.is_searched]
            self._waiting += [origin.for_package(name) for origin in its_own or searched]


def is_a_path(text: str) -> bool:
    """Says whether a word is a path or an address, and so no package's name."""
    return text.startswith((".", "~")) or text.endswith(ARCHIVES) or "/" in text


def package_name_at(path: Path) -> str:
    """Returns the name of the package in a wheel or a checkout, or "" if only a build can tell."""
    if is_a_wheels_name(path.name):
        return parse_wheel_filename(path.name)[0]
    return name_of_checkout(path)


def _needs_nothing(origin: Origin, notify: Callable[[str], None]) -> bool:
    """Says whether an origin is met as things are, or is TensorFlow's, which each cell chooses."""
    is_tensorflow = usual_name(origin.package) == "tensorflow"
    if origin.kind is OriginKind.INDEX:
        return is_tensorflow or is_index_in_use(origin.source)
    if is_tensorflow and origin.is_required:
        notify(
            f"{origin.where}: the releases of --tf run in the place of the TensorFlow from "
            f"{origin.shown_source}. To run that one, name its wheel under `builds` in matrix.yaml."
        )
    return is_tensorflow


def _is_on_this_machine(origin: Origin) -> bool:
    return origin.kind is OriginKind.PATH and os.path.exists(origin.source)


def _needs_of(path: Path) -> tuple[set[str], list[Origin]]:
    """Returns the names of what a checkout or a wheel needs, and the origins that it declares.

    An address in a wheel's metadata is left for the lock to refuse, as for every built wheel.
    """
    if path.is_dir():
        return needs_of_checkout(path)
    needed: set[str] = set()
    with contextlib.suppress(BuildError, InvalidRequirement):  # The lock reports a bad wheel.
        for requirement in map(Requirement, metadata_of(path).get_all("Requires-Dist", [])):
            if "extra" not in str(requirement.marker) and may_apply(requirement.marker):
                needed.add(canonicalize_name(requirement.name))
    return needed, []


def _may_be_checkouts(origins: Sequence[Origin]) -> bool:
    """Says whether checkouts could stand in for all of these. An index of many packages cannot."""
    return all(origin.package for origin in origins) and (
        len({origin.package for origin in origins}) == 1
        or all(origin.kind is not OriginKind.INDEX for origin in origins)
    )


def _refusal(origins: Sequence[Origin]) -> InputError:
    """Returns the error that names each package, where it is declared, and the ways forward."""
    by_declaration: dict[tuple[str, str], list[Origin]] = {}
    named: set[str] = set()
    for origin in origins:
        if not origin.package or origin.package not in named:
            by_declaration.setdefault((origin.where, origin.source), []).append(origin)
        named.add(origin.package)
    first, *others = by_declaration.values()
    problems = [_problem(first)]
    problems += [f"{group[0].where}: {_problem(group)}" for group in others[:_MOST_NAMED]]
    if len(others) > _MOST_NAMED:
        problems.append(f"So do {len(others) - _MOST_NAMED} more")
    hint = (
        "The public package of the same name may be other code, so it is not taken unasked. Name "
        "a checkout or a wheel with --with PATH, or ask for the public package with --with NAME."
    )
    if any(origin.kind is OriginKind.INDEX for origin in origins):
        hint += " To use that index, set UV_INDEX or PIP_EXTRA_INDEX_URL to its address."
    return InputError(". ".join(problems), where=first[0].where, hint=hint)


def _problem(origins: Sequence[Origin]) -> str:
    """Says why one declaration, which may hold for several packages, cannot be followed."""
    names = [origin.package or "a package" for origin in origins]
    packages = ", ".join(names[:_MOST_NAMED])
    if len(names) > _MOST_NAMED:
        packages += f" and {len(names) - _MOST_NAMED} more"
    source = origins[0].shown_source
    if origins[0].kind is OriginKind.INDEX:
        return f"takes {packages} from the index {source}, which your settings do not name"
    if origins[0].kind is OriginKind.PATH:
        return f"takes {packages} from {source}, which does not exist"
    return f"takes {packages} from {source}, which is not fetched"


def _requirement(text: str, where: str) -> str:
    try:
        requirement = Requirement(text)
    except InvalidRequirement as error:
        message = f"'{redact(text)[:80]}' is not a requirement"
        hint = "Write, for example, tqdm, 'keras>=3.7' or ../keras."
        raise InputError(message, where=where, hint=hint) from error
    requirement.name = canonicalize_name(requirement.name)
    if requirement.url:
        raise InputError(f"'{redact(text)[:80]}' is an address", where=where)
    _check_replaceable(requirement.name, where)
    return str(requirement)


def _local_package(text: str, folder: Path, where: str) -> LocalPackage:
    path = Path(os.path.realpath(folder / os.path.expanduser(text)))
    if path.is_dir():
        if not any((path / name).is_file() for name in ("pyproject.toml", "setup.py")):
            hint = "Name the folder that holds the package's pyproject.toml or setup.py."
            raise InputError(f"{text} is not the checkout of a package", where=where, hint=hint)
        return LocalPackage(str(path), _shown(path), checkout_digest(read_checkout(path)))
    if not path.is_file():
        raise InputError(f"there is no wheel or folder at {text}", where=where)
    if not is_a_wheels_name(path.name) or not zipfile.is_zipfile(path):
        hint = (
            "Name a wheel, as its build named it, "
            "or the folder of a checkout or of an unpacked source package."
        )
        raise InputError(f"{text} is not a wheel", where=where, hint=hint)
    _check_replaceable(parse_wheel_filename(path.name)[0], where)
    return LocalPackage(str(path), _shown(path), file_digest(path))


def _in_order(packages: Iterable[LocalPackage]) -> tuple[LocalPackage, ...]:
    """Sorts by path and drops repeats, so that the order of the options makes no other cell."""
    by_path = {package.path: package for package in packages}
    return tuple(by_path[path] for path in sorted(by_path))


def _shown(path: Path) -> str:
    """Returns a path that `--with` accepts from the working folder, and that names no home."""
    shown = public_path(path, must_lead_back=True)
    return shown if shown.split("/")[0] in (".", "..", "~") else f"./{shown}"


def _check_replaceable(package: str, where: str) -> None:
    if usual_name(package) == "tensorflow":
        hint = "Choose a release with --tf, or name a wheel under `builds` in matrix.yaml."
        raise InputError("cannot choose TensorFlow", where=where, hint=hint)
    if package == "python":
        hint = "Write, for example, --pin python==3.11."
        raise InputError("cannot choose Python", where=where, hint=hint)
