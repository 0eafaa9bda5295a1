"""A scratch folder with a cache of its own, and the means to time commands in it."""

import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from runner.system.cache import Cache

_WITH_OWN_MEMORY = """
import atexit, resource
from runner.cli import main
atexit.register(lambda: print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss))
main()
"""
_RSS_PER_MEGABYTE = 1e6 if sys.platform == "darwin" else 1e3
TRAINING_SECONDS = 120


class Cost(NamedTuple):
    seconds: float
    megabytes: float


class Bench:
    def __init__(self, folder: Path, rounds: int, training_seconds: int = TRAINING_SECONDS) -> None:
        self.folder = folder
        self.training_seconds = training_seconds
        self._rounds = rounds
        self.cache = Cache(folder / "cache")
        # Without bytecode, tox's every import would take three times as long.
        self._variables = {
            name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"
        }
        self._variables |= {
            "TFMATRIX_CACHE": str(folder / "cache"),
            "UV_CACHE_DIR": str(folder / "tox-downloads"),
        }

    def project(self, name: str, scripts: Mapping[str, str], releases: Sequence[str]) -> Path:
        folder = self.folder / name
        (folder / "cases").mkdir(parents=True, exist_ok=True)
        for case, source in scripts.items():
            (folder / "cases" / f"{case}.py").write_text(source)
        (folder / "matrix.yaml").write_text(json.dumps({"tensorflow": list(releases)}))
        return folder / "matrix.yaml"

    def python(self, release: str, having: str = "") -> Path:
        """Returns the interpreter of a release's plainest environment, or of one with a package."""
        prefixes = self.cache.prefixes.glob(f"{release}-cpu-*")
        fitting = [one for one in prefixes if not having or any(one.glob(f"lib/*/*/{having}"))]
        return min(fitting, key=lambda prefix: len(prefix.name)) / "bin" / "python"

    def time(self, *command: str | Path, may_fail: bool = False) -> Cost:
        log = self.folder / "last.log"
        with log.open("w") as output:
            began = time.perf_counter()
            process = subprocess.Popen(
                command, stdout=output, stderr=output, env=self._variables, cwd=self.folder
            )
            _, status, usage = os.wait4(process.pid, 0)
            seconds = time.perf_counter() - began
        if status and not may_fail:
            sys.exit(f"{' '.join(map(str, command))} failed:\n{log.read_text()[-3000:]}")
        return Cost(seconds, usage.ru_maxrss / _RSS_PER_MEGABYTE)

    def runner(self, *arguments: str | Path, may_fail: bool = False) -> Cost:
        return self.time(sys.executable, "-m", "runner", *arguments, may_fail=may_fail)

    def own_megabytes(self, *arguments: str | Path) -> float:
        """The runner's peak memory, without that of the processes that it starts."""
        self.time(sys.executable, "-c", _WITH_OWN_MEMORY, *arguments)
        return int(self.last_output().split()[-1]) / _RSS_PER_MEGABYTE

    def last_output(self) -> str:
        return (self.folder / "last.log").read_text()

    def medians(self, *contenders: Callable[[], float]) -> list[float]:
        """Interleaved, so that a slow minute of the machine's costs all of them alike."""
        rounds = [[measure() for measure in contenders] for _ in range(self._rounds)]
        return [statistics.median(times) for times in zip(*rounds, strict=True)]
