"""Attempts made of arrays or of an error, in the form in which a cell reports them."""

import io
import json

import numpy as np

from runner.domain.observation import Observation, Raised
from runner.saved_models.attempts import Attempt, Job
from runner.saved_models.files import Format
from runner.saved_models.in_cell.inputs import GIVEN
from tests.world import CELL


def npz(arrays):
    content = io.BytesIO()
    np.savez(content, *arrays)
    return content.getvalue()


def attempt(observation):
    return Attempt(Job(format=Format.HDF5), CELL, 20, observation)


def predicted(*trials, nudged=None, layers=None, kind="normal random inputs"):
    """Each trial is one output, or a dictionary of them."""
    named = [
        [one if isinstance(one, dict) else {"": one} for one in each]
        for each in (trials, nudged or trials)
    ]
    arrays = {
        f"{what} {trial} {name}": array
        for what, each in zip(("output", "nudged"), named, strict=True)
        for trial, outputs in enumerate(each)
        for name, array in outputs.items()
    }
    spec = {"shape": [8, 2], "key": "x"} if kind == GIVEN else {"shape": [8, 2]}
    report = {
        "stage": "done",
        "trials": [{"kind": kind, "inputs": [spec]} for _ in trials],
        "shapes": [{name: array.shape for name, array in outputs.items()} for outputs in named[0]],
        "arrays": list(arrays),
        "layers": [{"path": name.split("/"), "kind": "Dense"} for name in layers or ()],
    }
    files = {"report.json": json.dumps(report).encode(), "outputs.npz": npz(arrays.values())}
    files["layers.npz"] = npz((layers or {}).values())
    files = {f"report/{name}": content for name, content in files.items()}
    return attempt(Observation(process="fresh", seconds=1, exit_code=0, files=files))


def failed(*chain, stage="loading", **observed):
    """Each link is a class and a message."""
    files = {"report/report.json": json.dumps({"stage": stage}).encode()}
    exceptions = tuple(Raised((name,), message) for name, message in chain)
    return attempt(
        Observation(process="fresh", seconds=1, exceptions=exceptions, files=files, **observed)
    )
