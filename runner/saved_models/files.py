"""Finds model files, and reads what each says of itself. Nothing in them is run."""

import json
import mmap
import os
import re
import struct
import subprocess
import sys
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from enum import StrEnum
from pathlib import Path
from typing import BinaryIO

from flatbuffers.number_types import UOffsetTFlags
from flatbuffers.table import Table
from msgspec import Struct

from runner.domain.errors import InputError
from runner.domain.sizes import format_size

MOST_BYTES = 4 * 10**9
MOST_MEMBERS = 10_000
MOST_MODELS = 1_000
_MOST_CONFIG_BYTES = 64 * 10**6
_SUFFIXES = (".h5", ".hdf5", ".keras", ".tflite", ".lite")
_GRAPH = "saved_model.pb"
_HDF5_SECONDS = 30


class Format(StrEnum):
    HDF5 = "h5"
    KERAS = "keras"
    SAVED_MODEL = "savedmodel"
    TFLITE = "tflite"


class ModelFile(Struct, frozen=True):
    path: Path
    format: Format
    keras: str = ""
    """The version of Keras that saved it. Like `tensorflow`, it is empty where the file does not say."""
    tensorflow: str = ""

    @property
    def is_keras(self) -> bool:
        return self.format in (Format.HDF5, Format.KERAS)

    @property
    def is_keras_3(self) -> bool:
        return self.is_keras and self.keras.startswith("3.")


class NotAModelError(InputError):
    """The file is there, and no release could load it."""


class TooLargeError(InputError):
    """The file is past one of our limits, which says nothing of whether it would load."""


def find_models(paths: Sequence[Path]) -> list[Path]:
    """The named files, and the models at any depth in the named folders."""
    found: dict[Path, Path] = {}
    for path in paths:
        if not path.exists():
            raise InputError("does not exist", where=str(path))
        members = (
            list(_models_in(path))
            if path.is_dir()
            else [path.parent if path.name == _GRAPH else path]
        )
        if not members:
            hint = f"A model is a file that ends in {', '.join(_SUFFIXES)}, or a folder with {_GRAPH} in it."
            raise InputError("holds no model", where=str(path), hint=hint)
        found |= {member.resolve(): member for member in members}
        if len(found) > MOST_MODELS:
            raise InputError(f"holds more than {MOST_MODELS:,} models", where=str(path))
    return list(found.values())


def _models_in(folder: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder):
        is_model, is_environment = _GRAPH in names, "pyvenv.cfg" in names
        folders[:] = (
            [] if is_model or is_environment else sorted(name for name in folders if name[0] != ".")
        )
        if is_model:
            yield Path(parent)
        elif not is_environment:
            yield from (
                Path(parent, n)
                for n in sorted(names)
                if n.lower().endswith(_SUFFIXES) and n[0] != "."
            )


def read_model(path: Path) -> ModelFile:
    """Goes by the content, since Keras 2 wrote HDF5 under any name."""
    members = [one for one in sorted(path.rglob("*")) if one.is_file()] if path.is_dir() else [path]
    try:
        _check_size(sum(one.stat().st_size for one in members), len(members))
        starts = [
            _start_of(one, f"its file {one.relative_to(path)}" if one != path else "it")
            for one in members
        ]
        if path.is_dir():
            return _saved_model(path)
        if starts[0].startswith(b"\x89HDF"):
            return _hdf5(path)
        if starts[0].startswith(b"PK"):
            return _keras_archive(path)
        if starts[0][4:8] == b"TFL3":
            return _tflite(path)
    except OSError as error:
        raise NotAModelError(f"it cannot be read ({error.strerror})") from error
    raise NotAModelError(_what_it_is(path, starts[0]))


def _check_size(size: int, members: int) -> None:
    if size > MOST_BYTES:
        raise TooLargeError(
            f"it holds {format_size(size)}, which is past the limit of {format_size(MOST_BYTES)}"
        )
    if members > MOST_MEMBERS:
        raise TooLargeError(
            f"it holds {members:,} files, which is past the limit of {MOST_MEMBERS:,}"
        )


def _start_of(path: Path, subject: str) -> bytes:
    if not path.is_file():
        raise NotAModelError(f"{subject} is not a plain file")
    with path.open("rb") as file:
        start = file.read(200)
    if start.removeprefix(b"\xef\xbb\xbf").startswith(b"version https://git-lfs"):
        raise NotAModelError(
            f"{subject} is a Git LFS pointer, and not the model", hint="Run `git lfs pull`."
        )
    return start


def _what_it_is(path: Path, start: bytes) -> str:
    if not start:
        return "it is empty"
    if start.lstrip().lower().startswith((b"<!doctype", b"<html")):
        return "it is a web page, and not the model, as after a download that went wrong"
    if re.search(r"\.(index|data-\d+-of-\d+|ckpt)$", path.name):
        return "it is part of a checkpoint, which holds weights and no model"
    return "it is not HDF5, a .keras archive, a SavedModel or TFLite, or its start is damaged"


def _hdf5(path: Path) -> ModelFile:
    """The HDF5 library can crash or hang on a damaged file, so it gets a process of its own."""
    command = [sys.executable, "-P", str(Path(__file__).with_name("hdf5_facts.py")), str(path)]
    try:
        done = subprocess.run(command, capture_output=True, timeout=_HDF5_SECONDS, check=False)
    except subprocess.TimeoutExpired:
        raise NotAModelError("it is damaged: the HDF5 library never finishes reading it") from None
    if cut := re.search(rb"truncated file: eof = (\d+).*stored_eof = (\d+)", done.stderr):
        raise NotAModelError(
            f"it is cut short: it has {int(cut[1]):,} of its {int(cut[2]):,} bytes"
        )
    if done.returncode:
        raise NotAModelError("it is damaged: the HDF5 library cannot read it")
    facts = json.loads(done.stdout)
    _check_size(facts["bytes"], 1)
    if not facts["has_model"] and facts["has_weights"]:
        hint = "Build the model, load them into it, and save it whole with `model.save`."
        raise NotAModelError(
            "it holds weights and no model, as `save_weights` writes them", hint=hint
        )
    if not facts["has_model"]:
        raise NotAModelError("it is an HDF5 file with no Keras model in it")
    return ModelFile(path, Format.HDF5, keras=facts["keras"])


def _keras_archive(path: Path) -> ModelFile:
    try:
        with zipfile.ZipFile(path) as archive:
            sizes = {member.filename: member.file_size for member in archive.infolist()}
            _check_size(
                sum(member.file_size for member in archive.infolist()), len(archive.infolist())
            )
            if "config.json" not in sizes:
                has_weights = any(".weights." in name for name in sizes)
                raise NotAModelError(
                    f"it is a zip archive with {'weights and ' if has_weights else ''}no model in it"
                )
            if max(sizes["config.json"], sizes.get("metadata.json", 0)) > _MOST_CONFIG_BYTES:
                raise TooLargeError(
                    f"its configuration is past the limit of {format_size(_MOST_CONFIG_BYTES)}"
                )
            if not any(".weights." in name for name in sizes):
                raise NotAModelError(
                    "it is damaged: the archive has a model's configuration and no weights"
                )
            if damaged := archive.testzip():
                raise NotAModelError(
                    f"it is damaged: {damaged} in the archive does not match its checksum"
                )
            metadata = archive.read("metadata.json") if "metadata.json" in sizes else b""
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OSError) as error:
        raise NotAModelError(
            "it is cut short or damaged: it starts as a zip archive, and cannot be read as one"
        ) from error
    version = re.search(rb'"keras_version":\s*"([\w.+-]{1,40})"', metadata)
    return ModelFile(path, Format.KERAS, keras=version[1].decode() if version else "")


def _saved_model(folder: Path) -> ModelFile:
    """The version is SavedModel.meta_graphs[0].meta_info_def.tensorflow_version."""
    variables = folder / "variables"
    if (variables / "variables.index").exists() != any(variables.glob("variables.data-*")):
        raise NotAModelError(
            "it is incomplete: one of the files in its folder `variables` is missing"
        )
    with (folder / _GRAPH).open("rb") as file:
        size = _field(file, (folder / _GRAPH).stat().st_size, 2)
        if size is None:
            raise NotAModelError(f"its {_GRAPH} is empty or damaged")
        size = _field(file, _field(file, size, 1) or 0, 5)
        version = file.read(min(size or 0, 40)).decode(errors="replace")
    return ModelFile(folder, Format.SAVED_MODEL, tensorflow=version)


def _field(file: BinaryIO, size: int, number: int) -> int | None:
    """Moves to a field of the Protocol Buffers message that starts here, and returns its size.

    The library would hold the whole graph in memory, and a frozen one has every weight in it.
    """
    end = file.tell() + size
    while file.tell() < end:
        key, value = _varint(file), _varint(file)
        is_sized = key & 7 == 2
        if key < 8 or key & 7 not in (0, 2) or (is_sized and file.tell() + value > end):
            raise NotAModelError(f"its {_GRAPH} is cut short or damaged")
        if key >> 3 == number and is_sized:
            return value
        file.seek(value if is_sized else 0, os.SEEK_CUR)
    return None


def _varint(file: BinaryIO) -> int:
    value = 0
    for shift in range(0, 64, 7):
        byte = int.from_bytes(file.read(1))
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            break
    return value


def _tflite(path: Path) -> ModelFile:
    """The converter notes its version in the buffer that the metadata calls CONVERSION_METADATA."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        try:
            model = _root(data)
            for subgraph in _tables(model, 2):
                _tables(subgraph, 0)
            _tables(model, 1)
            buffers = _tables(model, 4)
            noted = [one for one in _tables(model, 6) if _bytes(one, 0) == b"CONVERSION_METADATA"]
            conversion = (
                _root(_bytes(buffers[noted[0].Get(UOffsetTFlags, _place(noted[0], 1))], 0))
                if noted
                else None
            )
            environment = conversion and Table(
                conversion.Bytes, conversion.Indirect(_place(conversion, 0))
            )
            version = _bytes(environment, 0).decode(errors="replace") if environment else ""
        except (struct.error, IndexError, TypeError) as error:
            raise NotAModelError(
                "it is cut short or damaged: its tables point past its end"
            ) from error
    return ModelFile(path, Format.TFLITE, tensorflow=version)


def _root(data: bytes | mmap.mmap) -> Table | None:
    return Table(data, struct.unpack_from("<I", data)[0]) if len(data) else None


def _place(table: Table, field: int) -> int:
    return int(table.Pos + table.Offset(4 + 2 * field))


def _tables(table: Table, field: int) -> list[Table]:
    offset = table.Offset(4 + 2 * field)
    count = table.VectorLen(offset) if offset else 0
    return [
        Table(table.Bytes, table.Indirect(table.Vector(offset) + 4 * place))
        for place in range(count)
    ]


def _bytes(table: Table, field: int) -> bytes:
    return bytes(table.String(_place(table, field))) if table.Offset(4 + 2 * field) else b""
