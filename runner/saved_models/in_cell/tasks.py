"""Carries out the job that the runner sent, and reports through files.

The report is written again at each stage, so that it says where a crash or a hang happened. Errors are left uncaught:
the harness records them.
"""

from __future__ import annotations

import json
import os
import sys
import threading
import time
from types import ModuleType
from typing import Any

import numpy as np
import tensorflow as tf

from . import inputs, placement
from .describing import describe
from .graphs import IS_KERAS_3
from .predictors import KerasModel, Predictor, load
from .rebuilding import rebuild

_REPORT = "report/report.json"
_AT_WORK = 0.005
"""Seconds of CPU in one second. A process that sleeps, or waits for a lock, takes less."""
_MOST_VALUES = 2_000_000
_MOST_VALUES_OF_A_LAYER = 2_000


class Report:
    def __init__(self, patience: float) -> None:
        self._facts: dict[str, Any] = {}
        self._stage_began = time.process_time()
        os.makedirs("report")
        self.write()
        threading.Thread(
            target=self._put_off_the_time_out,
            args=(os.path.abspath(_REPORT), patience),
            daemon=True,
        ).start()

    def _put_off_the_time_out(self, path: str, patience: float) -> None:
        """A busy machine must not look like a hang. A stage that works goes on until it has had `patience` of CPU."""
        while True:
            before = time.process_time()
            time.sleep(1)
            now = time.process_time()
            if now - before > _AT_WORK and now - self._stage_began < patience:
                os.utime(path)

    def write(self, **facts: Any) -> None:
        self._facts.update(facts)
        self._stage_began = time.process_time()
        with open(_REPORT, "w") as file:
            json.dump(self._facts, file)


def main() -> None:
    with open(".tfmatrix/job.json") as file:
        job = json.load(file)
    if not tf.executing_eagerly():
        tf.compat.v1.enable_eager_execution()
    if hasattr(tf.config.experimental, "enable_tensor_float_32_execution"):
        tf.config.experimental.enable_tensor_float_32_execution(
            False
        )  # It rounds a thousand times more coarsely.
    report = Report(job.get("patience", 0))
    report.write(stage="code")
    custom_objects = _custom_objects(job["code"])
    report.write(stage="loading")
    if job["task"] == "rebuild":
        report.write(stage="done", notes=rebuild(job["model"], custom_objects, "collected"))
        return
    model = load(job["format"], job["model"], custom_objects, job["options"])
    if job.get("mode", "as-written") != "as-written":
        model.follow_the_mode()
    if job["task"] == "describe":
        assert isinstance(model, KerasModel)
        signature = inputs.signature_in(job["trials"], model.signature)
        describe(
            model.model,
            signature,
            "collected",
            skipped_compile=job["options"].get("compile") is False,
        )
    else:
        _predict(model, job, report)
    report.write(stage="done")


def _custom_objects(paths: list[str]) -> dict[str, Any]:
    """Modules count too, since Keras gives a Lambda's function these as its globals."""
    found = {}
    for path in map(os.path.abspath, paths):
        sys.path.append(os.path.dirname(path))
        name = os.path.splitext(os.path.basename(path))[0]
        module = ModuleType(name)
        module.__file__ = path
        sys.modules.setdefault(name, module)
        with open(path, encoding="utf-8") as file:
            exec(compile(file.read(), path, "exec", dont_inherit=True), vars(module))
        found.update(
            {
                key: one
                for key, one in vars(module).items()
                if callable(one) or isinstance(one, ModuleType)
            }
        )
    return found


def _predict(model: Predictor, job: dict[str, Any], report: Report) -> None:
    """A reference chooses the trials, and repeats each with its inputs changed by as much as rounding would."""
    if job.get("record_devices"):
        placement.start_recording()
    trials = job["trials"]
    if trials is None:
        trials = []
        if job["given"]:
            report.write(stage="given inputs")
            trials.append(inputs.given_trial(model, job["given"]))
        if job["make_inputs"]:
            report.write(stage="made inputs")
            trials += inputs.made_trials(model, is_needed=not trials)
    arrays: dict[str, Any] = {}
    done: list[dict[str, Any]] = []
    shapes = []
    for trial in trials:
        is_given = trial["kind"] == inputs.GIVEN
        report.write(stage="given inputs" if is_given else "predicting")
        values = inputs.values_of(trial, job["given"])
        try:
            outputs = model.predict(values)
        except Exception:
            if is_given or job["trials"] is not None:
                raise
            continue  # Not every kind of input suits a model: an id may be past its vocabulary.
        most = _MOST_VALUES // (2 * inputs.MOST_TRIALS * max(1, len(outputs)))
        most *= inputs.MOST_TRIALS // 2 if is_given else 1
        arrays.update(
            {f"output {len(done)} {name}": _sample(one, most) for name, one in outputs.items()}
        )
        if job["trials"] is None:
            again = model.predict(inputs.nudged(values))
            arrays.update(
                {f"nudged {len(done)} {name}": _sample(one, most) for name, one in again.items()}
            )
        shapes.append({name: one.shape for name, one in outputs.items()})
        done.append(trial)
    if job.get("record_devices"):
        report.write(devices=placement.stop_recording())
    report.write(trials=done, shapes=shapes, floats=model.floats, is_keras_3=IS_KERAS_3)
    np.savez("report/outputs.npz", *arrays.values())
    report.write(arrays=list(arrays))
    if job["watch"] is not None and isinstance(model, KerasModel):
        report.write(stage="watching")
        values = inputs.values_of(trials[job["watch"]], job["given"])
        seen = model.layer_outputs(values, lambda output: _sample(output, _MOST_VALUES_OF_A_LAYER))
        np.savez("report/layers.npz", *(output for _, output in seen))
        report.write(layers=[layer for layer, _ in seen])


def _sample(array: Any, most: int) -> Any:
    """A large array is cut down to the same places in each of its rows, whatever the release."""
    if array.size <= most:
        return array
    rows = array.reshape(len(array) if array.ndim > 1 else 1, -1)
    places = np.random.RandomState(0).randint(rows.shape[1], size=max(1, most // len(rows)))
    return rows[:, np.unique(places)]
