"""Sends the code of `in_cell` to a cell with a job, and reads what it reports.

- A `Job` says what to do with a model.
- `Attempts` runs jobs.
- An `Attempt` is one run of a job: its `Report`, and the arrays that came back with it.
"""

import glob
import io
import os
import shutil
import tempfile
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
from runner.domain.training import Sameness, TrainingComparison
from runner.lab.lab import Lab
from runner.lab.outcomes import goes_wrong
from runner.lab.trials import Conditions
from runner.matrix.cases import changed, script_from_text
from runner.saved_models.extras import Extras
from runner.saved_models.files import MOST_BYTES, MOST_MEMBERS, Format, checkpoint_index
from runner.saved_models.suitability import device_obstacle, format_obstacle
from runner.system.data import data_at

Array = NDArray[Any]
Stage = Literal[
    "start",
    "code",
    "loading",
    "given inputs",
    "made inputs",
    "predicting",
    "watching",
    "exporting",
    "done",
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
LITERT = "ai-edge-litert"
_MOST_BYTES_OF_ARRAYS = 64 * 2**20

_SHORTEST_TIME_OUT = 20
_SLOWDOWN_OF_A_HANG = 20
"""A run that takes this many times as long as the reference's is taken to hang."""
_WORK_OF_A_BUSY_HANG = 5
"""A run that used this many times the reference's CPU time was looping, and not starved."""
_PATIENCE = 1 / 4
"""The share of the time-out that a stage may spend computing before the time-out starts."""


class Job(Struct, frozen=True, kw_only=True):
    """What a cell should do with a model. `in_cell/tasks.py` reads the fields by name."""

    task: Literal["identify", "predict", "describe", "rebuild", "export", "train"] = "predict"
    format: Format
    options: dict[str, bool] = {}
    """Keyword arguments for `load_model`."""
    trials: tuple[dict[str, Any], ...] | None = None
    """The recipes for the inputs. Without them the cell chooses its own, as a reference does."""
    make_inputs: bool = False
    """Whether the cell makes inputs of its own, in addition to any that the user gave."""
    watch: int | None = None
    """The index of the trial for which each layer's output is recorded."""
    way: str = ""
    """How it is called, if not in the usual way: one of a report's `further_ways`, or "litert".

    "training" predicts after a step of gradient descent, and looks for draws in training.
    """
    export_to: Format | None = None
    names: tuple[tuple[str, ...], tuple[str, ...]] | None = None
    """For an exported file, the names of the original's inputs and outputs."""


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
    """What a cell has written down of a job so far."""

    stage: Stage = "start"
    """The last stage that was begun, and so the one in which any failure happened."""
    trials: tuple[dict[str, Any], ...] = ()
    """The recipes of the inputs that the model accepted."""
    shapes: tuple[dict[str, tuple[int, ...]], ...] = ()
    """For each trial, the shape of each output by its name."""
    floats: tuple[str, ...] = ()
    """The dtypes in which the model computes."""
    is_keras_3: bool = False
    arrays: tuple[str, ...] = ()
    """A key for each array in `outputs.npz`."""
    layers: tuple[Layer, ...] = ()
    """The layer behind each array in `layers.npz`."""
    notes: tuple[str, ...] = ()
    """What a conversion changed or left out."""
    devices: tuple[str, ...] = ()
    """The kinds of device on which the model computed. They are recorded only in a GPU cell."""
    facts: FileFacts | None = None
    further_ways: tuple[str, ...] = ()
    steps: dict[str, float] = {}
    """For each quantized output, the size of one step."""
    takes_text: bool = False
    is_compiled: bool = False
    """Whether it was loaded with a loss and an optimizer."""
    draws: bool = False
    """In the way "training": whether two calls in training give other outputs."""
    names: tuple[tuple[str, ...], tuple[str, ...]] | None = None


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
            self.report = Report()
            self._arrays = {}
            self.layers = []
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
        """Says whether any output has an element."""
        return any(array.size for array in self._arrays.values())

    @property
    def size(self) -> int:
        """The bytes of its outputs, which it holds both as files and as arrays."""
        return 2 * sum(array.nbytes for array in self._arrays.values())

    def output(self, trial: int, name: str) -> Array:
        """Returns one output of one trial, or a sample of it if it is large."""
        return self._arrays[f"output {trial} {name}"]

    def nudged(self, trial: int, name: str) -> Array:
        """Returns that output for inputs whose last bits were changed. Only a reference has it."""
        return self._arrays[f"nudged {trial} {name}"]

    def _read(self, name: str) -> list[Array]:
        """Returns the arrays in one of the report's archives.

        The model's own code could have written it, so nothing is unpickled, and its size is capped.
        """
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
        self._weights = self.model_data(extras.weights, "weights") if extras.weights else None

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
        """Runs a job in a cell. A run that did not use the cell's mode or device is an obstacle.

        `pace` is a run that succeeded with this model. With it, a hang is noticed long before the
        usual time-out. `fresh` asks for a new process, and `collect` takes the files that it makes.
        """
        if obstacle := format_obstacle(job.format, cell):
            return obstacle
        first_timeout, longest_timeout = self._timeouts(cell, pace)
        conditions = Conditions(
            timeout=first_timeout,
            recording=Recording(kept_files="report/*", heartbeat=_REPORT),
            fresh_process=fresh,
            series="fresh" if fresh else "",
            collect=collect,
        )
        script = self._script(job, model, cell, patience=first_timeout * _PATIENCE)
        trials = self.lab.trials(script, conditions)
        outcome = trials.unjudged_run(cell)
        if not isinstance(outcome, Obstacle) and _may_have_stalled(outcome.observation, pace):
            was_forked = outcome.observation.process == "forked"
            if was_forked or first_timeout < longest_timeout:
                trials = trials.under(timeout=longest_timeout, fresh_process=True)
                outcome = trials.unjudged_run(cell)
        if isinstance(outcome, Obstacle):
            return outcome
        attempt = Attempt(job, cell, trials.timeout, outcome.observation)
        if attempt.has_predicted:
            return device_obstacle(attempt.report.devices, cell) or attempt
        return attempt

    def compare_training(
        self, job: Job, model: Data, cell: Cell, reference: Cell
    ) -> TrainingComparison | None:
        """Trains the model for some steps in both cells. It is None if the reference cannot."""
        ours, theirs = (
            self.lab.trials(self._script(replace(job, task="train"), model, one, 0))
            for one in (cell, reference)
        )
        if not theirs.result(reference).has_no_symptom:
            return None
        if goes_wrong(result := ours.result(cell)):
            return TrainingComparison(sameness=Sameness.DIFFERS, doubt=result.reason)
        return ours.compare_training(cell, reference, theirs)

    def model_data(self, path: Path, name: str = "model") -> Data:
        """Returns a model, or its weights, as the data of a run."""
        if index := checkpoint_index(path):
            # Its folder may hold a hundred other checkpoints.
            folder = Path(tempfile.mkdtemp(dir=self.lab.scratch()))
            for part in (index, *index.parent.glob(f"{glob.escape(index.stem)}.data-*")):
                shutil.copyfile(part, folder / f"saved{part.suffix}")
            return self.data(name, folder)
        # Keras goes by the ending, so an HDF5 file called .keras keeps it, and fails as it would.
        ending = path.suffix if path.suffix.isascii() and path.is_file() else ""
        if path.name.endswith(".weights.h5"):
            ending = ".weights.h5"
        return self.data(f"{name}{ending}", path)

    def data(self, name: str, path: Path) -> Data:
        """Returns a file or a folder as data that a run sees under `name`, in our own folder."""
        return data_at(f"{OUR_FOLDER}/{name}", path, self.lab.computer.cache)

    def _timeouts(self, cell: Cell, pace: Attempt | None) -> tuple[float, float]:
        """Returns the time-out of the first run, and that of a second one if the first stalls."""
        if asked := self.lab.options.timeout:
            return asked, asked
        usual = self.lab.computer.settings.timeout
        if pace is None:
            return usual, usual
        paced = max(_SHORTEST_TIME_OUT, round(_SLOWDOWN_OF_A_HANG * pace.observation.seconds))
        longest = max(usual, paced)
        # Compiling, or running eagerly, can take far longer than the reference did.
        return (paced if cell.mode is Mode.AS_WRITTEN else longest), longest

    def _script(self, job: Job, model: Data, cell: Cell, patience: float) -> Script:
        """Returns the script that carries out a job, among the user's project, code and inputs."""
        code = {f"{OUR_FOLDER}/code/{name}": source.encode() for name, source in self.extras.code}
        inputs = self.extras.inputs
        message = msgspec.to_builtins(job) | {
            "model": model.name,
            "code": list(code),
            # The user's arrays are for the usual signature.
            "given": [] if job.way.startswith("signature") else [one.name for one in inputs],
            "weights": self._weights and self._weights.name,
            "build": self.extras.builder,
            "patience": patience,
            "mode": cell.mode,
            "record_devices": cell.target is not Target.CPU,
            "most_bytes": MOST_BYTES,
            "most_members": MOST_MEMBERS,
        }
        entry = _ENTRY_WITHOUT_TENSORFLOW if job.task == "identify" else _ENTRY
        contents = {
            _ENTRY_FILE: entry.encode(),
            f"{OUR_FOLDER}/job.json": msgspec.json.encode(message),
            **_in_cell_sources(),
            **code,
        }
        bare = replace(
            script_from_text(os.fsencode(model.path.name).decode(errors="replace"), entry),
            file_name=_ENTRY_FILE,
            files=tuple(contents.items()),
            header=self._header(job, cell),
        )
        script = self.extras.surroundings.around(bare)
        return changed(script, data=(*script.data, model, *inputs, *filter(None, [self._weights])))

    def _header(self, job: Job, cell: Cell) -> Header:
        """Asks for the job's runtime or converter, and for tf-keras where a project lacks it."""
        packages = []
        if job.way == "litert":
            packages.append(LITERT)
        if job.format is Format.ONNX:
            packages.append("onnxruntime")
        if job.export_to is Format.ONNX:
            packages += ["tf2onnx", "onnx"]
        version = version_of(cell.tensorflow)
        if self.extras.surroundings.project and version and is_legacy_keras(dict(cell.variant.env)):
            packages.append(f"tf-keras=={version.major}.{version.minor}.*")
        return Header(dependencies=tuple(packages))


def _may_have_stalled(run: Observation, pace: Attempt | None) -> bool:
    """Says whether a run timed out with little work done, as when starved or stuck after a fork."""
    if not run.timed_out:
        return False
    if pace is None:
        return True
    # The added second keeps a reference that took almost no time from setting the bar at zero.
    return run.cpu_seconds <= _WORK_OF_A_BUSY_HANG * (pace.observation.cpu_seconds + 1)


@cache
def _in_cell_sources() -> Mapping[str, bytes]:
    """Returns the files of `in_cell`, by their paths in a run's folder."""
    sources = {}
    for file in files(__package__).joinpath("in_cell").iterdir():
        if file.name.endswith(".py"):
            sources[f"{OUR_FOLDER}/in_cell/{file.name}"] = file.read_bytes()
    return sources
