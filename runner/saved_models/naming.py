"""Names the models in stored rows. Result folders get published, so no name shows a private path.

A row has two names for its file: `file` for people, and `file_id` for merging.
"""

import os
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from runner.domain.model_rows import ModelRow
from runner.system.files import digest

_FEWEST_PARTS = 2
"""A shortened name keeps the file's own folder, since many models are called `model.h5`."""


def with_file_ids(rows: Sequence[ModelRow], result_folder: Path) -> list[ModelRow]:
    """Adds `file_id` to rows whose `file` is still the path that the user gave."""
    ids = {file: _file_id(Path(file), result_folder) for file in {row.file for row in rows}}
    return [replace(row, file_id=ids[row.file]) for row in rows]


def with_public_names(rows: Sequence[ModelRow]) -> list[ModelRow]:
    """Replaces each path with that from the working folder, or with its end if it lies outside."""
    here = Path.cwd()
    paths = {row.file: Path(os.path.abspath(row.file)) for row in rows}
    outside = {
        path: _public_parts(path) for path in paths.values() if not path.is_relative_to(here)
    }
    names = {}
    for file, path in paths.items():
        if path in outside:
            others = [parts for other, parts in outside.items() if other != path]
            names[file] = _shortest_name(outside[path], others)
        else:
            names[file] = path.relative_to(here).as_posix()
    return [
        replace(row, file=names[row.file], is_shortened=paths[row.file] in outside) for row in rows
    ]


def _file_id(file: Path, result_folder: Path) -> str:
    """Returns a digest of the way from the result folder to the file.

    That is the same from any working folder, and in any copy of a project that holds both.
    """
    # A link such as `latest.h5` is a file of its own, whatever it points to today.
    path = file.parent.resolve() / file.name
    return digest(os.fsencode(os.path.relpath(path, result_folder.resolve())))


def _public_parts(path: Path) -> tuple[str, ...]:
    """Returns the parts of a path that may be shown. The home folder's name is the user's own."""
    for home in (Path.home(), Path.home().resolve()):
        if home in path.parents:
            return path.relative_to(home).parts
    return path.parts[1:]


def _shortest_name(parts: tuple[str, ...], others: Sequence[tuple[str, ...]]) -> str:
    """Returns the shortest end of a path with which none of the other paths ends."""
    length = _FEWEST_PARTS
    while length < len(parts) and any(other[-length:] == parts[-length:] for other in others):
        length += 1
    return "/".join(parts[-length:])
