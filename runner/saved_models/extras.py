"""Reads what the user gives beside the models: the files of --code and --input."""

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


class Extras(Struct, frozen=True):
    code: tuple[tuple[str, str], ...]
    """Each file's name and text."""
    inputs: tuple[Data, ...]
    surroundings: Surroundings
    """The project and the packages that the code needs."""


def read_extras(
    code: Sequence[Path], inputs: Sequence[Path], surroundings: Surroundings, cache: Cache
) -> Extras:
    if len({path.stem for path in code}) < len(code):
        raise InputError("names two files of the same name", where="--code")
    for path in inputs:
        _check_arrays(path)
    return Extras(
        code=tuple((f"{path.stem}.py", _python_in(path)) for path in code),
        inputs=tuple(
            data_at(f"{OUR_FOLDER}/input-{place}", path, cache) for place, path in enumerate(inputs)
        ),
        surroundings=surroundings,
    )


def _python_in(path: Path) -> str:
    text = read_python(path, MAX_SCRIPT_BYTES)
    try:
        ast.parse(text)
    except SyntaxError as error:
        raise InputError(f"is not Python ({error.msg})", where=f"{path}:{error.lineno}") from error
    return text


def _check_arrays(path: Path) -> None:
    """Reads only their headers."""
    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                size = sum(member.file_size for member in archive.infolist())
                starts = [archive.open(member).read(200) for member in archive.infolist()]
            if not starts or any(
                not one.startswith(np.lib.format.MAGIC_PREFIX) or b"'|O'" in one for one in starts
            ):
                raise ValueError
        else:
            size = np.load(path, mmap_mode="r", allow_pickle=False).nbytes
    except OSError as error:
        raise InputError(f"cannot be read ({error.strerror})", where=str(path)) from error
    except (ValueError, EOFError, zipfile.BadZipFile) as error:
        hint = "Write it with `numpy.save` or `numpy.savez`, with texts as `dtype=str` and not as objects."
        raise InputError(
            "is not a whole .npy or .npz file of plain arrays", where=str(path), hint=hint
        ) from error
    if size > MOST_INPUT_BYTES:
        limit = format_size(MOST_INPUT_BYTES)
        raise InputError(
            f"holds {format_size(size)}, which is past the limit of {limit}", where=str(path)
        )
