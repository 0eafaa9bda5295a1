"""Decides which files of a project, or of a case's folder, go into the copy that a run gets.

A `Listing` holds those files, and the `Reason` for everything that is left out, so that the user
can be told. No rule may drop a folder of the user's for the sake of one file in it.
"""

import os
import re
import shutil
import subprocess
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from enum import Enum
from pathlib import Path, PurePosixPath

from msgspec import Struct

from runner.domain.errors import InputError
from runner.system.result_folders import (
    DEFAULT_RESULT_FOLDERS,
    holds_only_results,
    holds_results,
    our_parts_of,
)
from runner.system.tree import Kind, refusal, walk

MAX_BYTES = 128 * 2**20
MAX_ENTRIES = 200_000
_MOST_NAMED = 20

_NEVER_MISSED = (".git", "__pycache__", ".DS_Store")
"""These are left out without a word."""
_TOOL_FOLDERS = frozenset(
    (
        *("node_modules", ".hg", ".svn", ".tox", ".nox", ".eggs", ".idea", ".vscode"),
        *(".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".ipynb_checkpoints"),
    )
)


class Reason(Enum):
    """Why something is not in a copy. The value is how the user is told."""

    IGNORED = "ignored by git"
    HIDDEN = "hidden"
    ENVIRONMENT = "a virtual environment"
    GENERATED = "made by a tool"
    RESULTS = "results of tfmatrix"
    EMPTY = "empty"
    CIRCULAR_LINK = "a circular link"
    BROKEN_LINK = "a broken link"
    SPECIAL = "neither a file nor a folder"
    NAME = "a name that is not UTF-8"


_REASON_FOR_KIND = {
    Kind.EMPTY_FOLDER: Reason.EMPTY,
    Kind.CIRCULAR_LINK: Reason.CIRCULAR_LINK,
    Kind.BROKEN_LINK: Reason.BROKEN_LINK,
    Kind.SPECIAL: Reason.SPECIAL,
}


class Listing(Struct, frozen=True):
    """What a copy holds and what it lacks, each by its path from the copied folder."""

    files: dict[str, Path]
    left_out: dict[str, Reason]


def read_checkout(folder: Path) -> dict[str, bytes]:
    """Returns the content of a checkout's files, by their paths from `folder`."""
    return read_listed(folder, list_checkout(folder))


def list_checkout(
    folder: Path, data: Collection[Path] = (), results: Path | None = None
) -> Listing:
    """Lists a project. `data` reaches a run in another way, and `results` is being written."""
    if not folder.is_dir():
        raise InputError("is not a folder", where=str(folder))
    rules = _Rules(folder, data, results)
    rules.ask_git()
    files = {}
    for entry in walk(folder, MAX_ENTRIES, rules.leaves_out):
        if entry.kind is Kind.FILE:
            files[entry.name] = entry.path
        else:
            rules.left_out[entry.name] = _REASON_FOR_KIND[entry.kind]
    # The order of the files is part of the hashes of stored results.
    names = sorted(files, key=lambda name: name.split("/"))
    return Listing({name: files[name] for name in names}, rules.left_out)


def list_case_folder(folder: Path, data: Collection[Path] = ()) -> Listing:
    """Lists a case's folder. Git has no say here, and a link that cannot be followed is refused."""
    rules = _Rules(folder, data, None, leaves_out_hidden_files=True)
    files = {}
    for entry in walk(folder, MAX_ENTRIES, rules.leaves_out):
        if entry.kind is Kind.FILE:
            files[entry.name] = entry.path
        elif entry.kind in (Kind.CIRCULAR_LINK, Kind.BROKEN_LINK):
            raise refusal(entry)
        else:
            rules.left_out[entry.name] = _REASON_FOR_KIND[entry.kind]
    return Listing(files, rules.left_out)


def read_listed(folder: Path, listing: Listing) -> dict[str, bytes]:
    """Returns the content of the listed files, unless together they are too large."""
    try:
        sizes = {name: path.stat().st_size for name, path in listing.files.items()}
        if sum(sizes.values()) <= MAX_BYTES:
            return {name: path.read_bytes() for name, path in listing.files.items()}
    except OSError as error:
        raise InputError(f"cannot be read ({error.strerror})", where=str(error.filename)) from error
    largest = max(sizes, key=lambda name: sizes[name])
    hint = f"The largest file is {largest}. Pass data with --data, or have git ignore it."
    raise InputError(f"holds more than {MAX_BYTES // 2**20} MiB", where=str(folder), hint=hint)


def describe_left_out(left_out: Mapping[str, Reason]) -> str:
    """Names what is left out, by reason, as in "build, .env (ignored by git); logs (empty)"."""
    names_by_reason: dict[Reason, list[str]] = defaultdict(list)
    for name in sorted(left_out, key=lambda name: (name.count("/"), name)):
        names_by_reason[left_out[name]].append(os.fsencode(name).decode(errors="replace"))
    parts = []
    for reason, names in names_by_reason.items():
        more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
        parts.append(f"{', '.join(names[:_MOST_NAMED])}{more} ({reason.value})")
    return "; ".join(parts)


def git(folder: Path, *arguments: str | Path) -> bytes:
    """Returns git's output, which is empty where there is no git or no repository."""
    if not shutil.which("git"):
        return b""
    return subprocess.run(["git", *arguments], cwd=folder, capture_output=True, check=False).stdout


class _Rules:
    """Says which entries of one folder are left out, and notes why in `left_out`."""

    def __init__(
        self,
        root: Path,
        data: Collection[Path],
        results: Path | None,
        *,
        leaves_out_hidden_files: bool = False,
    ) -> None:
        self._root = root
        self._leaves_out_hidden_files = leaves_out_hidden_files
        self._data = _names_within(root, data)
        self._given_results = _names_within(root, [results] if results else [])
        self._ignored: set[str] = set()
        self._tracked_folders: set[str] = set()
        self._result_parts: set[Path] = set()
        """Our own files in the result folders, met so far, that the user's files share."""
        if holds_results(root):
            self._result_parts.update(our_parts_of(root))
        self.left_out: dict[str, Reason] = {}

    def ask_git(self) -> None:
        """Learns what git ignores, and which folders hold files that it tracks."""
        tracked = _git_files(self._root, "--cached", "--recurse-submodules")
        # A repository further up may ignore this whole folder, and then says nothing about it.
        is_below_the_top = bool(git(self._root, "rev-parse", "--show-prefix").strip())
        if is_below_the_top and not tracked and git(self._root, "check-ignore", "."):
            return
        ignored = ("--others", "--ignored", "--exclude-standard", "--directory")
        self._ignored = _git_files(self._root, *ignored)
        for name in tracked:
            self._tracked_folders.add(name)  # It may be a link to a folder.
            self._tracked_folders.update(map(str, PurePosixPath(name).parents))

    def leaves_out(self, name: str, path: Path) -> bool:
        """Says whether an entry is left out. It is noted unless the user would expect that."""
        if path.name in _NEVER_MISSED or name in self._data:
            return True
        reason = self._reason(name, path)
        is_expected = name in self._given_results or path.name in DEFAULT_RESULT_FOLDERS
        if reason and not is_expected:
            self.left_out[name] = reason
        return reason is not None

    def _reason(self, name: str, path: Path) -> Reason | None:
        """Returns why an entry is left out, or None. The walk asks of a folder before its files."""
        if name in self._ignored:
            return Reason.IGNORED
        if path in self._result_parts:
            return Reason.RESULTS
        if not _is_utf8(name):
            return Reason.NAME
        is_hidden_at_the_top = name.startswith(".") and "/" not in name
        if not os.path.isdir(path):
            return Reason.HIDDEN if is_hidden_at_the_top and self._leaves_out_hidden_files else None
        has_results = holds_results(path)
        if (has_results or name in self._given_results) and holds_only_results(path):
            return Reason.RESULTS
        if has_results:
            self._result_parts.update(our_parts_of(path))
        if name in self._tracked_folders:
            return None
        if _is_environment(path):
            return Reason.ENVIRONMENT
        if path.name in _TOOL_FOLDERS or _is_a_packages_egg_info(name):
            return Reason.GENERATED
        # At the top, a hidden folder is some tool's state, and may be huge or hold logins.
        return Reason.HIDDEN if is_hidden_at_the_top else None


def _names_within(root: Path, paths: Iterable[Path]) -> set[str]:
    """Returns each path from `root`, both as it is written and with its links resolved."""
    names = set()
    for path in paths:
        names.add(os.path.relpath(os.path.abspath(path), os.path.abspath(root)))
        names.add(os.path.relpath(os.path.realpath(path), os.path.realpath(root)))
    return names


def _git_files(folder: Path, *options: str) -> set[str]:
    listed = git(folder, "ls-files", "-z", *options)
    return {os.fsdecode(name).rstrip("/") for name in listed.split(b"\0") if name}


def _is_utf8(name: str) -> bool:
    """Says whether a file's name is valid UTF-8.

    Python gives each byte of a name that it cannot decode as a lone surrogate.
    """
    return not re.search("[\ud800-\udfff]", name)


def _is_environment(folder: Path) -> bool:
    """Says whether a folder is a venv or a conda environment, and not only has a file of one."""
    if os.path.exists(folder / "pyvenv.cfg") or os.path.exists(folder / "conda-meta"):
        return any(os.path.isdir(folder / name) for name in ("bin", "Scripts", "lib", "Lib"))
    return False


def _is_a_packages_egg_info(name: str) -> bool:
    """setuptools writes it beside the packages. One that lies deeper may be a test's fixture."""
    return name.endswith(".egg-info") and name.count("/") <= 1
