"""Turns what was seen into results, and saves each as soon as it is known."""

import threading
from collections.abc import Sequence

import msgspec

from runner.backends.docker.context import dockerfile
from runner.engine.units import Unit
from runner.judge.verdicts import Judgement, judge
from runner.model.axes import Cell
from runner.model.environment import Lock
from runner.model.observation import Observation, Raised
from runner.model.result import Device, Result, timestamp
from runner.pool.events import Emit, Finished
from runner.pool.machine import Obstacle
from runner.store.folder import ResultFolder
from runner.store.observations import Record

_KEPT_OUTPUT = 1000
_KEPT_TRACEBACK = 2000


class Recorder:
    def __init__(self, folder: ResultFolder | None, emit: Emit, private_paths: dict[str, str]) -> None:
        self.results: list[Result] = []
        self._folder = folder
        self._emit = emit
        self._private_paths = private_paths
        self._guard = threading.Lock()
        self._written: set[tuple[Cell, str]] = set()

    def judged(self, unit: Unit, lock: Lock, record: Record, *, reused: bool) -> Result:
        judgement = judge(unit.script, unit.cell.mode, record.observations)
        return self._result(unit, lock, judgement, record.finished_at, record.device, reused)

    def refused(self, unit: Unit, obstacle: Obstacle, lock: Lock | None = None) -> Result:
        reason = obstacle.reason
        for path, shown in self._private_paths.items():
            reason = reason.replace(path, shown)
        first, space, rest = reason.partition(" ")
        sentence = f"{first.capitalize() if first.isalpha() and first.islower() else first}{space}{rest}"
        ending = "" if sentence.endswith((".", ".log")) else "."
        return self._result(unit, lock, Judgement(obstacle.verdict, sentence + ending), timestamp(), None, False)

    def save(self, results: Sequence[Result]) -> None:
        if results:
            with self._guard:
                if self._folder:
                    self._folder.add(results)
                self.results += results
            self._emit(Finished(tuple(results)))

    def _result(
        self, unit: Unit, lock: Lock | None, judgement: Judgement, finished_at: str, device: Device | None, reused: bool
    ) -> Result:
        lock_path, dockerfile_path = self._keep(unit.cell, lock) if lock else ("", "")
        return Result(
            case=unit.script.case,
            script=unit.script.role,
            tensorflow=unit.cell.tensorflow,
            target=unit.cell.target,
            platform=unit.cell.platform,
            mode=unit.cell.mode,
            backend=unit.placement.backend.name,
            verdict=judgement.verdict,
            reason=judgement.reason,
            case_hash=unit.script.case_hash,
            lock_hash=lock.hash if lock else "",
            finished_at=finished_at,
            signature=judgement.signature,
            runs=judgement.runs,
            runs_reproduced=judgement.runs_reproduced,
            reused=reused,
            device=device,
            packages=lock.packages if lock else {},
            lock=lock_path,
            dockerfile=dockerfile_path,
            observation=judgement.observation and _ends_of(judgement.observation),
        )

    def _keep(self, cell: Cell, lock: Lock) -> tuple[str, str]:
        folder = f"environments/{lock.label}"
        dockerfile_path = f"{folder}/{cell.mode}.Dockerfile" if cell.platform.is_linux else ""
        if self._folder and (cell, lock.hash) not in self._written:
            for name, text in lock.files().items():
                self._folder.add_file(f"{folder}/{name}", text)
            if dockerfile_path:
                self._folder.add_file(dockerfile_path, dockerfile(cell, lock))
            self._written.add((cell, lock.hash))
        return f"{folder}/requirements.txt", dockerfile_path


def _ends_of(observation: Observation) -> Observation:
    return msgspec.structs.replace(
        observation,
        exceptions=tuple(Raised(link.types, _end(link.message, _KEPT_OUTPUT)) for link in observation.exceptions[:3]),
        traceback=_end(observation.traceback, _KEPT_TRACEBACK),
        stdout=_end(observation.stdout, _KEPT_OUTPUT),
        stderr=_end(observation.stderr, _KEPT_OUTPUT),
        truncated=observation.truncated or max(len(observation.stdout), len(observation.stderr)) > _KEPT_OUTPUT,
    )


def _end(text: str, length: int) -> str:
    return text if len(text) <= length else f"...{text[-length:]}"
