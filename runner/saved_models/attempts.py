"""Sends the code of `in_cell` to a cell with a job, and reads what it reports."""

import io
import zipfile
from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any, Literal

import msgspec
import numpy as np
from msgspec import Struct
from msgspec.structs import replace
from numpy.typing import NDArray

from runner.catalog.keras import is_legacy_keras
from runner.domain.axes import Cell, Mode, Target, version_of
from runner.domain.case import OUR_FOLDER, Data, Header, Script
from runner.domain.observation import FaultKind, Observation, Recording
from runner.domain.run import Obstacle
from runner.lab.lab import Lab
from runner.lab.trials import Conditions
from runner.matrix.cases import changed, script_from_text
from runner.saved_models.extras import Extras
from runner.saved_models.files import MOST_BYTES, MOST_MEMBERS, Format
from runner.saved_models.suitability import device_obstacle, format_obstacle
from runner.system.data import data_at

Array = NDArray[Any]
Stage = Literal[
    "start", "code", "loading", "given inputs", "made inputs", "predicting", "watching", "done"
]
_ENTRY_FILE = f"{OUR_FOLDER}/check-model.py"
# The path is absolute, since the harness knows the script's own functions by their files.
_ENTRY = f"""\
import os, sys
import tensorflow
sys.path.insert(0, os.path.abspath({OUR_FOLDER!r}))
from in_cell import tasks
tasks.main()
"""
_ENTRY_WITHOUT_TENSORFLOW = f"""\
import sys
sys.path.insert(0, {OUR_FOLDER!r})
from in_cell import facts
facts.main()
"""
_REPORT = "report/report.json"
_SHORTEST_TIME_OUT = 20
_MOST_BYTES_OF_ARRAYS = 64 * 2**20


class Job(Struct, frozen=True, kw_only=True):
    task: Literal["identify", "predict", "describe", "rebuild"] = "predict"
    format: Format
    options: dict[str, bool] = {}
    """For `load_model`."""
    trials: tuple[dict[str, Any], ...] | None = None
    """The recipes for the inputs. Without them the cell chooses its own, as a reference does."""
    make_inputs: bool = False
    """Whether it makes some, even though the user gave inputs."""
    watch: int | None = None
    """The trial for which each layer's output is recorded."""


class Layer(Struct, frozen=True):
    path: tuple[str, ...]
    """The names of the models that it lies in, and then its own."""
    kind: str


class Refusal(Struct, frozen=True):
    """Why a file must not be loaded."""

    kind: Literal["not-a-model", "too-large", "link"]
    clause: str
    hint: str


class FileFacts(Struct, frozen=True):
    """What a model file says of itself, as `in_cell/facts.py` read it."""

    keras: str = ""
    tensorflow: str = ""
    size: int = 0
    """The bytes that it takes once it is unpacked."""
    members: int = 0
    refusal: Refusal | None = None


class Report(Struct, frozen=True):
    stage: Stage = "start"
    trials: tuple[dict[str, Any], ...] = ()
    shapes: tuple[dict[str, tuple[int, ...]], ...] = ()
    """Of each output by its name, for each trial."""
    floats: tuple[str, ...] = ()
    is_keras_3: bool = False
    arrays: tuple[str, ...] = ()
    layers: tuple[Layer, ...] = ()
    notes: tuple[str, ...] = ()
    devices: tuple[str, ...] = ()
    """The kinds of device on which the model computed. They are recorded only in a GPU cell."""
    facts: FileFacts | None = None


class Attempt:
    """One run of a job, which may have ended at any stage."""

    def __init__(self, job: Job, cell: Cell, timeout: float, observation: Observation) -> None:
        self.job = job
        self.cell = cell
        self.timeout = timeout
        self.observation = observation
        try:
            self.report = msgspec.json.decode(observation.files.get(_REPORT, b"{}"), type=Report)
            self._arrays = dict(zip(self.report.arrays, self._read("outputs"), strict=True))
            self.layers = list(zip(self.report.layers, self._read("layers"), strict=True))
        except (ValueError, OSError, EOFError, zipfile.BadZipFile, msgspec.MsgspecError):
            self.report, self._arrays, self.layers = Report(), {}, []
            self.observation = observation.with_fault(
                FaultKind.FILES, "its predictions were too large to bring back, or damaged"
            )

    @property
    def has_loaded(self) -> bool:
        return self.report.stage not in ("start", "code", "loading")

    @property
    def has_predicted(self) -> bool:
        return bool(self._arrays)

    @property
    def has_values(self) -> bool:
        return any(array.size for array in self._arrays.values())

    def output(self, trial: int, name: str) -> Array:
        return self._arrays[f"output {trial} {name}"]

    def nudged(self, trial: int, name: str) -> Array:
        """The output when the inputs were changed by as much as rounding would. Only a reference has it."""
        return self._arrays[f"nudged {trial} {name}"]

    def _read(self, name: str) -> list[Array]:
        """The model's own code could have written these bytes, so nothing is unpickled or inflated without limit."""
        content = self.observation.files.get(f"report/{name}.npz")
        if content is None:
            return []
        with np.load(io.BytesIO(content), allow_pickle=False) as arrays:
            if sum(member.file_size for member in arrays.zip.infolist()) > _MOST_BYTES_OF_ARRAYS:
                raise ValueError(name)
            return [arrays[key] for key in arrays.files]


class Attempts:
    """Runs jobs for one command. It may be called from any thread."""

    def __init__(self, lab: Lab, extras: Extras) -> None:
        self.lab = lab
        self.extras = extras

    def make(
        self,
        job: Job,
        model: Data,
        cell: Cell,
        *,
        pace: Attempt | None = None,
        fresh: bool = False,
        collect: Path | None = None,
    ) -> Attempt | Obstacle:
        """`pace` is a run that succeeded with this model. With it, a hang is told long before the usual time-out.

        A run that timed out with little work done may have been starved, or stalled by the fork, so it is made again.
        """
        if obstacle := format_obstacle(job.format, cell):
            return obstacle
        asked = self.lab.options.timeout
        paced = max(_SHORTEST_TIME_OUT, round(20 * pace.observation.seconds)) if pace else 0
        longest = asked or max(self.lab.computer.settings.timeout, paced)
        if cell.mode is not Mode.AS_WRITTEN:
            paced = 0  # Compiling, or running eagerly, can take far longer than the reference did.
        script = self._script(job, model, cell, patience=(asked or paced or longest) / 4)
        conditions = Conditions(
            timeout=asked or paced or longest,
            recording=Recording(kept_files="report/*", heartbeat=_REPORT),
            fresh_process=fresh,
            series="fresh" if fresh else "",
            collect=collect,
        )
        trials = self.lab.trials(script, conditions)
        seen = trials.unjudged_run(cell)
        if not isinstance(seen, Obstacle) and seen.observation.timed_out:
            was_at_work = pace and seen.observation.cpu_seconds > 5 * (
                pace.observation.cpu_seconds + 1
            )
            if not was_at_work and (
                trials.timeout < longest or seen.observation.process == "forked"
            ):
                trials = trials.under(timeout=longest, fresh_process=True)
                seen = trials.unjudged_run(cell)
        if isinstance(seen, Obstacle):
            return seen
        attempt = Attempt(job, cell, trials.timeout, seen.observation)
        if attempt.has_predicted:
            return device_obstacle(attempt.report.devices, cell) or attempt
        return attempt

    def _script(self, job: Job, model: Data, cell: Cell, patience: float) -> Script:
        code = {f"{OUR_FOLDER}/code/{name}": source.encode() for name, source in self.extras.code}
        given = [one.name for one in self.extras.inputs]
        sent = msgspec.to_builtins(job) | {
            "model": model.name,
            "code": list(code),
            "given": given,
            "patience": patience,
            "mode": cell.mode,
            "record_devices": cell.target is not Target.CPU,
            "most_bytes": MOST_BYTES,
            "most_members": MOST_MEMBERS,
        }
        entry = _ENTRY_WITHOUT_TENSORFLOW if job.task == "identify" else _ENTRY
        contents = {
            _ENTRY_FILE: entry.encode(),
            f"{OUR_FOLDER}/job.json": msgspec.json.encode(sent),
            **_in_cell(),
        }
        bare = script_from_text(model.path.name, entry)
        if (
            self.extras.surroundings.project
            and is_legacy_keras(dict(cell.variant.env))
            and (version := version_of(cell.tensorflow))
        ):
            # A project's environment holds only what the project asks for.
            bare = replace(
                bare, header=Header(dependencies=(f"tf-keras=={version.major}.{version.minor}.*",))
            )
        script = self.extras.surroundings.around(
            replace(bare, file_name=_ENTRY_FILE, files=tuple((contents | code).items()))
        )
        return changed(script, data=(*script.data, model, *self.extras.inputs))

    def model_data(self, path: Path) -> Data:
        """Returns a model as the data of a run."""
        # Keras goes by the ending, so an HDF5 file called .keras keeps it, and fails as it would.
        ending = path.suffix if path.suffix.isascii() and path.is_file() else ""
        return self.data(f"model{ending}", path)

    def data(self, name: str, path: Path) -> Data:
        return data_at(f"{OUR_FOLDER}/{name}", path, self.lab.computer.cache)


@cache
def _in_cell() -> Mapping[str, bytes]:
    sources = (
        one for one in files(__package__).joinpath("in_cell").iterdir() if one.name.endswith(".py")
    )
    return {f"{OUR_FOLDER}/in_cell/{one.name}": one.read_bytes() for one in sources}
