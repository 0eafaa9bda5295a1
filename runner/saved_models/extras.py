"""Reads the files of --code and --input, which go with the models to every cell, as `Extras`."""

import ast
import zipfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from msgspec import Struct

from runner.domain.case import OUR_FOLDER, Data
from runner.domain.errors import InputError
from runner.domain.sizes import format_size
from runner.matrix.cases import MAX_SCRIPT_BYTES
from runner.suite.surroundings import Surroundings
from runner.system.cache import Cache
from runner.system.data import data_at
from runner.system.syntax import read_python

MOST_INPUT_BYTES = 500 * 10**6
_HEADER_BYTES = 200
_DTYPE_OF_OBJECTS = b"'|O'"
"""As the header of a .npy file spells it. Such an array is pickled, so reading it runs code."""


class Extras(Struct, frozen=True):
    code: tuple[tuple[str, str], ...]
    """Each file's name and text."""
    inputs: tuple[Data, ...]
    surroundings: Surroundings
    """The project and the packages that the code needs."""


def read_extras(
    code: Sequence[Path], inputs: Sequence[Path], surroundings: Surroundings, cache: Cache
) -> Extras:
    """Reads and checks the files, so that a slip in one is reported before anything is built."""
    if len({path.stem for path in code}) < len(code):
        raise InputError("names two files of the same name", where="--code")
    for path in inputs:
        _check_arrays(path)
    sources = [(f"{path.stem}.py", _python_in(path)) for path in code]
    arrays = [
        data_at(f"{OUR_FOLDER}/input-{index}", path, cache) for index, path in enumerate(inputs)
    ]
    return Extras(tuple(sources), tuple(arrays), surroundings)


def _python_in(path: Path) -> str:
    text = read_python(path, MAX_SCRIPT_BYTES)
    try:
        ast.parse(text)
    except SyntaxError as error:
        raise InputError(f"is not Python ({error.msg})", where=f"{path}:{error.lineno}") from error
    return text


def _check_arrays(path: Path) -> None:
    """Raises unless the file holds plain arrays, and is within the limit."""
    try:
        size = _size_of_arrays(path)
    except OSError as error:
        raise InputError(f"cannot be read ({error.strerror})", where=str(path)) from error
    except (ValueError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(
            "is not a whole .npy or .npz file of plain arrays",
            where=str(path),
            hint="Write it with `numpy.save` or `numpy.savez`, "
            "with texts as `dtype=str` and not as objects.",
        ) from error
    if size > MOST_INPUT_BYTES:
        limit = format_size(MOST_INPUT_BYTES)
        raise InputError(
            f"holds {format_size(size)}, which is past the limit of {limit}", where=str(path)
        )


def _size_of_arrays(path: Path) -> int:
    """Returns the bytes of a file's arrays, from their headers. Other content is a ValueError."""
    if not zipfile.is_zipfile(path):
        return int(np.load(path, mmap_mode="r", allow_pickle=False).nbytes)
    with zipfile.ZipFile(path) as archive:
        members = archive.infolist()
        if not members:
            raise ValueError("no arrays")
        for member in members:
            header = archive.open(member).read(_HEADER_BYTES)
            if not header.startswith(np.lib.format.MAGIC_PREFIX) or _DTYPE_OF_OBJECTS in header:
                raise ValueError(member.filename)
    return sum(member.file_size for member in members)
