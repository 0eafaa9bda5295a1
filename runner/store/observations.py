"""Observations in the user's cache, apart from verdicts, so that a changed symptom is judged again without a run."""

import contextlib
from pathlib import Path

import msgspec
from msgspec import Struct

from runner.domain.observation import Observation, Recording
from runner.domain.result import Device, Result
from runner.system.cache import Cache
from runner.system.files import digest, tree_size


class Record(Struct, frozen=True, kw_only=True):
    observation: Observation
    timeout: float
    recording: Recording = Recording()
    alone: bool = False
    device: Device | None = None
    finished_at: str = ""
    owner: str = ""
    """The mark of the command that made it."""


class ObservationCache:
    """Keeps the records of each key as the lines of one file.

    Records are appended, so that neither a shorter run nor a run in another process can displace one.
    """

    def __init__(self, cache: Cache) -> None:
        self._folder = cache.observations
        self.has_grown = False

    def get(self, key: str) -> list[Record]:
        """A damaged line is passed over: the run can be made again."""
        records = []
        with contextlib.suppress(OSError):
            for line in self._path(key).read_bytes().splitlines():
                with contextlib.suppress(ValueError, msgspec.MsgspecError):
                    records.append(msgspec.json.decode(line, type=Record))
        return records

    def add(self, key: str, record: Record) -> None:
        path = self._path(key)
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("ab", buffering=0) as file:
            file.write(b"\n" + msgspec.json.encode(record))
        self.has_grown = True

    def remove(self, key: str) -> None:
        self._path(key).unlink(missing_ok=True)

    def keep_whole(self, result: Result, observation: Observation) -> None:
        """A result holds only the end of its output. `show` finds the rest here."""
        whole = msgspec.structs.replace(observation, printed=None, passes=(), quoted=())
        if whole != result.observation and not self._path(_key_of(result)).exists():
            self.add(_key_of(result), Record(observation=whole, timeout=0))

    def whole(self, result: Result) -> Observation | None:
        return next((record.observation for record in self.get(_key_of(result))), None)

    def size(self) -> int:
        return tree_size(self._folder)

    def trim(self, limit: int) -> None:
        """Removes the files that were written longest ago, until the rest fit in `limit` bytes."""
        excess = self.size() - limit
        if excess <= 0:
            return
        with contextlib.suppress(FileNotFoundError):  # Another run is trimming too.
            for path in sorted(self._folder.glob("*/*"), key=lambda path: path.stat().st_mtime):
                excess -= path.stat().st_blocks * 512
                path.unlink()
                if excess <= 0:
                    return

    def _path(self, key: str) -> Path:
        return self._folder / key[:2] / f"{key}.jsonl"


def _key_of(result: Result) -> str:
    return digest(result.key, result.case_hash, result.lock_hash, result.observation)
