"""Reads and writes one result file."""

from collections.abc import Sequence
from pathlib import Path

import msgspec
from msgspec.structs import replace

from runner.domain.axes import version_of
from runner.domain.errors import InputError
from runner.domain.result import SCHEMA, Cause, Result, ResultSet
from runner.system.text import decode, read_limited

_LARGEST = 512 * 2**20


class DamagedFileError(InputError):
    pass


class _Versioned(msgspec.Struct):
    schema: int


def read(path: Path) -> ResultSet:
    data: bytes | str = (
        read_limited(path, _LARGEST) if path.stat().st_size > _LARGEST else path.read_bytes()
    )
    try:
        if isinstance(data, bytes) and not data.startswith((b'{"', b"{\n")):
            data = decode(data, str(path))
        schema = msgspec.json.decode(data, type=_Versioned).schema
        found = msgspec.json.decode(data, type=ResultSet) if schema <= SCHEMA else None
    except (ValueError, RecursionError, msgspec.MsgspecError, InputError) as error:
        raise DamagedFileError(
            f"is not a whole result file ({getattr(error, 'message', error)})", where=str(path)
        ) from error
    if found is None:
        message = f"has schema {schema}, and this version of tfmatrix reads up to {SCHEMA}"
        raise InputError(message, where=str(path), hint="Upgrade tfmatrix, or use another folder.")
    if found.latest and not version_of(found.latest):
        raise DamagedFileError(
            "is not a whole result file (`latest` is not a version)", where=str(path)
        )
    return replace(found, results=tuple(map(_with_cause, found.results)))


def _with_cause(result: Result) -> Result:
    """Results that were stored before there were causes say in words alone that a cell is the reference."""
    is_reference = result.cause is Cause.UNKNOWN and result.reason == "This is the reference cell."
    return replace(result, cause=Cause.IS_REFERENCE) if is_reference else result


def encode(results: ResultSet) -> bytes:
    """A result to a line: compact, and a changed result is a one-line change in git."""
    lists: dict[str, Sequence[object]] = {
        "cases": results.cases,
        "results": results.results,
        "stale": results.stale,
    }
    if results.models:
        lists["models"] = results.models
    parts = [b'{"schema":%d,"latest":%s' % (results.schema, msgspec.json.encode(results.latest))]
    for name, items in lists.items():
        parts.append(
            b'"%s":[%s]'
            % (name.encode(), b",".join(b"\n" + msgspec.json.encode(item) for item in items))
        )
    return b",\n".join(parts) + b"}\n"
