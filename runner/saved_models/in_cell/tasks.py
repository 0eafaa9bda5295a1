"""Carries out the job that the runner sent, and writes a `Report` of it to a file.

The report is written again at each stage, so that it says where a crash or a hang happened. Errors
are left uncaught, for the harness to record.
"""

from __future__ import annotations

import json
import os
import sys
import threading
import time
from types import ModuleType
from typing import Any, Dict

import numpy as np
import tensorflow as tf

from . import inputs, placement, training
from .describing import describe
from .exporting import export
from .graphs import IS_KERAS_3
from .loading import load
from .predictors import Arrays, KerasModel, Predictor
from .rebuilding import rebuild

Job = Dict[str, Any]

_REPORT = "report/report.json"
_AT_WORK = 0.005
"""Seconds of CPU in one second. A process that sleeps, or waits for a lock, takes less."""
_MOST_VALUES = 2_000_000
"""Of all outputs together. It keeps them within what the harness brings back."""
_MOST_VALUES_OF_A_LAYER = 2_000
_TRIALS_FOR_DRAWS = 2


class Report:
    """The runner's `Report`, as a file. The harness restarts the time-out when that is touched."""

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
        """Touches the report while a stage computes, so that a busy machine looks like no hang.

        It stops once the stage has had `patience` seconds of CPU.
        """
        while True:
            before = time.process_time()
            time.sleep(1)
            now = time.process_time()
            if now - before > _AT_WORK and now - self._stage_began < patience:
                os.utime(path)

    def write(self, **facts: Any) -> None:
        """Adds fields to the report, and begins a new stage's allowance of CPU time."""
        self._facts.update(facts)
        self._stage_began = time.process_time()
        with open(_REPORT, "w") as file:
            json.dump(self._facts, file)


def main() -> None:
    with open(".tfmatrix/job.json") as file:
        job = json.load(file)
    _set_up_tensorflow()
    report = Report(job.get("patience", 0))
    report.write(stage="code")
    custom_objects = _custom_objects(job["code"])
    report.write(stage="loading")
    if job["task"] == "rebuild":
        report.write(stage="done", notes=rebuild(job["model"], custom_objects, "collected"))
        return
    model = load(job, custom_objects)
    if job["task"] == "predict":
        _predict(model, job, report)
    else:
        assert isinstance(model, KerasModel)
        _work_on(model, job, report)
    report.write(stage="done")


def _work_on(model: KerasModel, job: Job, report: Report) -> None:
    """Describes, exports or trains a model, on the inputs that its reference has chosen."""
    signature = inputs.signature_in(job["trials"], model.signature)
    if job["task"] == "describe":
        skipped_compile = job["options"].get("compile") is False
        describe(model.model, signature, "collected", skipped_compile=skipped_compile)
    elif job["task"] == "export":
        report.write(stage="exporting")
        report.write(**export(model, signature, job["export_to"]))
    else:
        report.write(stage="predicting")
        training.train(model, inputs.values_of(job["trials"][0], job["given"]))


def _set_up_tensorflow() -> None:
    if not tf.executing_eagerly():
        tf.compat.v1.enable_eager_execution()
    # TF32 rounds a thousand times more coarsely than float32, which would look like a difference.
    if hasattr(tf.config.experimental, "enable_tensor_float_32_execution"):
        tf.config.experimental.enable_tensor_float_32_execution(False)


def _custom_objects(paths: list[str]) -> dict[str, Any]:
    """Runs the files of --code, and returns their classes, functions and imported modules.

    Modules count since Keras gives the custom objects to a Lambda's function as its globals.
    """
    objects = {}
    for path in map(os.path.abspath, paths):
        sys.path.append(os.path.dirname(path))
        module_name = os.path.splitext(os.path.basename(path))[0]
        module = ModuleType(module_name)
        module.__file__ = path
        sys.modules.setdefault(module_name, module)
        with open(path, encoding="utf-8") as file:
            exec(compile(file.read(), path, "exec", dont_inherit=True), vars(module))
        for name, value in vars(module).items():
            if callable(value) or isinstance(value, ModuleType):
                objects[name] = value
    return objects


def _predict(model: Predictor, job: Job, report: Report) -> None:
    """Predicts on each trial, and reports the outputs. A job with no trials is a reference's."""
    if job.get("mode", "as-written") != "as-written":
        model.follow_the_mode()
    if job.get("record_devices"):
        placement.start_recording()
    if job["way"] == "training" and isinstance(model, KerasModel):
        training.descend(model, inputs.values_of(job["trials"][0], job["given"]))
    trials = _chosen_trials(model, job, report) if job["trials"] is None else job["trials"]
    arrays = _run_trials(model, trials, job, report)
    if job.get("record_devices"):
        report.write(devices=placement.stop_recording())
    np.savez("report/outputs.npz", *arrays.values())
    report.write(arrays=list(arrays), steps=model.steps, further_ways=model.further_ways)
    if isinstance(model, KerasModel):
        report.write(is_compiled=training.is_compiled(model))
    if job["way"] == "training" and isinstance(model, KerasModel):
        each = (inputs.values_of(trial, job["given"]) for trial in trials[:_TRIALS_FOR_DRAWS])
        report.write(draws=any(training.draws_in_training(model, values) for values in each))
    if job["watch"] is not None and isinstance(model, KerasModel):
        _report_layers(model, inputs.values_of(trials[job["watch"]], job["given"]), report)


def _chosen_trials(model: Predictor, job: Job, report: Report) -> list[inputs.Trial]:
    trials = []
    if job["given"]:
        report.write(stage="given inputs")
        trials.append(inputs.given_trial(model, job["given"]))
    if job["make_inputs"]:
        report.write(
            stage="made inputs", takes_text=any(one["dtype"] == "string" for one in model.signature)
        )
        trials += inputs.made_trials(model, is_needed=not trials)
    return trials


def _run_trials(model: Predictor, trials: list[inputs.Trial], job: Job, report: Report) -> Arrays:
    """Reports the trials that the model accepts, and returns their outputs.

    A reference repeats each trial with its inputs nudged by as much as rounding would.
    """
    is_reference = job["trials"] is None
    has_nudges = is_reference or job["way"] == "training"
    arrays = {}
    accepted: list[inputs.Trial] = []
    shapes = []
    for trial in trials:
        is_given = trial["kind"] == inputs.GIVEN
        report.write(stage="given inputs" if is_given else "predicting")
        values = inputs.values_of(trial, job["given"])
        try:
            outputs = model.predict(values)
        except Exception:
            if is_given or not is_reference:
                raise
            continue  # Not every kind of input suits a model: an id may be past its vocabulary.
        most = _most_values_of_an_output(len(outputs), is_given)
        for name, output in outputs.items():
            arrays[f"output {len(accepted)} {name}"] = _sample(output, most)
        if has_nudges:
            for name, output in model.predict(inputs.nudged(values)).items():
                arrays[f"nudged {len(accepted)} {name}"] = _sample(output, most)
        shapes.append({name: output.shape for name, output in outputs.items()})
        accepted.append(trial)
    report.write(trials=accepted, shapes=shapes, floats=model.floats, is_keras_3=IS_KERAS_3)
    return arrays


def _most_values_of_an_output(outputs: int, is_given: bool) -> int:
    """Shares the room among trials, their nudged repeats and outputs. Given inputs get more."""
    share = _MOST_VALUES // (2 * inputs.MOST_TRIALS * max(1, outputs))
    return share * (inputs.MOST_TRIALS // 2) if is_given else share


def _report_layers(model: KerasModel, values: Arrays, report: Report) -> None:
    report.write(stage="watching")
    calls = model.layer_outputs(values, lambda output: _sample(output, _MOST_VALUES_OF_A_LAYER))
    np.savez("report/layers.npz", *(output for _, output in calls))
    report.write(layers=[layer for layer, _ in calls])


def _sample(array: Any, most: int) -> Any:
    """Cuts a large array down to the same places in each of its rows, whatever the release."""
    if array.size <= most:
        return array
    rows = array.reshape(len(array) if array.ndim > 1 else 1, -1)
    places = np.random.RandomState(0).randint(rows.shape[1], size=max(1, most // len(rows)))
    return rows[:, np.unique(places)]
