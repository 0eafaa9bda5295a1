"""Reads the files of a project's checkout."""

import os
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

from runner.domain.errors import InputError

MAX_BYTES = 128 * 2**20
_NOT_SOURCE = ("__pycache__", "node_modules")


def read_checkout(folder: Path, *leave_out: Path | None) -> dict[str, bytes]:
    """By relative path: all that git does not ignore, less hidden folders, virtual environments and results."""
    if not folder.is_dir():
        raise InputError("is not a folder", where=str(folder))
    ignored = _ignored_by_git(folder)
    for form in (os.path.abspath, os.path.realpath):
        ignored |= {os.path.relpath(form(path), form(folder)) for path in leave_out if path}
    paths = dict(_walk(folder, ignored))
    sizes = {name: path.stat().st_size for name, path in paths.items()}
    if sum(sizes.values()) > MAX_BYTES:
        hint = f"The largest file is {max(sizes, key=sizes.__getitem__)}. Pass data with --data, or have git ignore it."
        raise InputError(f"holds more than {MAX_BYTES // 2**20} MiB", where=str(folder), hint=hint)
    return {name: path.read_bytes() for name, path in paths.items()}


def git(folder: Path, *arguments: str | Path) -> bytes:
    """Its output, or nothing where there is no git or no repository."""
    if not shutil.which("git"):
        return b""
    return subprocess.run(["git", *arguments], cwd=folder, capture_output=True, check=False).stdout


def _ignored_by_git(folder: Path) -> set[str]:
    listed = git(
        folder, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"
    )
    return {os.fsdecode(name).rstrip("/") for name in listed.split(b"\0")}


def _walk(folder: Path, ignored: set[str], prefix: str = "") -> Iterator[tuple[str, Path]]:
    for path in sorted(folder.iterdir()):
        name = prefix + path.name
        if name in ignored or path.name == ".git" or not name.isprintable():
            continue
        if path.is_file():
            yield name, path
        elif (
            path.is_dir()
            and _holds_source(path)
            and not folder.resolve().is_relative_to(path.resolve())
        ):
            yield from _walk(path, ignored, f"{name}/")


def _holds_source(folder: Path) -> bool:
    is_environment = (folder / "pyvenv.cfg").exists() or (folder / "conda-meta").exists()
    is_generated = (
        folder.name in _NOT_SOURCE
        or folder.suffix == ".egg-info"
        or any(folder.glob("data/*/case.json"))
    )
    return not (folder.name.startswith(".") or is_environment or is_generated)
