"""Describes a dependency that is declared to come from somewhere other than the package index.

The index's package of the same name may be other code, and a stranger's. So every reader of
declarations reports such a dependency as an `Origin`, and `local_packages.with_origins` then
either installs it from there or refuses to go on.
"""

import os
import re
from enum import Enum, auto
from pathlib import Path
from urllib.parse import unquote

from msgspec import Struct
from msgspec.structs import replace
from packaging.markers import InvalidMarker, Marker, UndefinedComparison, UndefinedEnvironmentName

from runner.domain.axes import PYTHONS
from runner.system import network
from runner.system.secrets import redact

_PROJECT_ROOT = re.compile(r"^(?:file:/*)?(?:\{root(?::\w+)?\}|\$\{PROJECT_ROOT\})")
"""How Hatch, PDM and uv write the project's own folder at the start of an address."""
_FILE_SCHEME = re.compile(r"^file:(?://(?:localhost)?)?")
_LOGIN = re.compile(r"(?<=://)[^/]*@")
_LINUX = {"sys_platform": "linux", "platform_system": "Linux", "os_name": "posix"}


class OriginKind(Enum):
    PATH = auto()
    ADDRESS = auto()
    """A repository, a file on a server, or anything else that we do not fetch."""
    INDEX = auto()


class Origin(Struct, frozen=True):
    """One declaration of where a package comes from."""

    package: str
    """Its canonical name. It is empty where only a build would tell, and for a place to search."""
    kind: OriginKind
    source: str
    """The path or the address."""
    where: str
    """The file and line of the declaration."""
    is_required: bool = True
    """False where the package is not asked for, and the origin holds only if another needs it."""
    is_searched: bool = False
    """Whether it is a place to search, such as an extra index, from which any package may come."""
    extras: tuple[str, ...] = ()

    def for_package(self, package: str) -> "Origin":
        """Returns the origin as it holds for a package that is required."""
        return replace(self, package=package, is_required=True, is_searched=False)

    @property
    def shown_source(self) -> str:
        """The source without a login or a query, either of which may be a secret."""
        if self.kind is OriginKind.PATH:
            return os.path.relpath(self.source)
        return redact(_LOGIN.sub("", self.source).partition("?")[0])[:200]


def origin_at(package: str, address: str, folder: Path, where: str) -> Origin:
    """Reads the address of a requirement `package @ address`. A path may start from `folder`."""
    text = _PROJECT_ROOT.sub(".", address)
    if _FILE_SCHEME.match(text):
        text = _FILE_SCHEME.sub("", text)
    elif re.match(r"[\w+.@-]{2,}:", text):  # A scheme, or git's `user@host:`.
        return Origin(package, OriginKind.ADDRESS, address, where)
    if "#subdirectory=" in text or "&subdirectory=" in text:
        text = f"{text.partition('#')[0]}/{text.partition('subdirectory=')[2].partition('&')[0]}"
    return origin_in(package, unquote(text.partition("#")[0]), folder, where)


def origin_in(package: str, path: str, folder: Path, where: str) -> Origin:
    """Returns the origin for a path that starts from `folder`."""
    whole = os.path.normpath(folder.resolve() / os.path.expanduser(path))
    return Origin(package, OriginKind.PATH, whole, where)


def place_to_search(kind: OriginKind, source: str, where: str) -> Origin:
    return Origin("", kind, source, where, is_required=False, is_searched=True)


def is_index_in_use(address: str) -> bool:
    """Says whether an index is the public one, or one that the user's own settings name."""
    from pypi_simple import PYPI_SIMPLE_ENDPOINT  # Slow to import, and few files name an index.

    # The public index once had an address in the domain of Python itself, which still leads there.
    if _index_key(address).partition("/")[0].endswith(".python.org"):
        return True
    in_use = [PYPI_SIMPLE_ENDPOINT, network.python_index() or "", *network.extra_indexes()]
    return _index_key(os.path.expandvars(address)) in {_index_key(one) for one in in_use if one}


def _index_key(address: str) -> str:
    """Returns the host and path, which all spellings of one index share."""
    host_and_path = _LOGIN.sub("", address).rpartition("://")[2]
    return host_and_path.lower().rstrip("/").removesuffix("/simple")


def may_apply(marker: object) -> bool:
    """Says whether an environment marker can hold in any cell: on any Python, here or in Docker."""
    if not marker:
        return True
    try:
        parsed = Marker(str(marker))
        for python in PYTHONS:
            version = {"python_version": python, "python_full_version": f"{python}.99"}
            if parsed.evaluate(version) or parsed.evaluate(version | _LINUX):
                return True
    except (InvalidMarker, UndefinedComparison, UndefinedEnvironmentName):
        return True
    return "extra" in str(marker)  # Which extras are wanted is not known here.
