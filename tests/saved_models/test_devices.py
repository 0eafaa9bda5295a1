"""A model that computed nothing on a cell's GPU gets no answer there. No GPU is at hand."""

import json
from types import SimpleNamespace

import numpy as np
import pytest
from msgspec.structs import replace

from runner.backends.gpus import Gpu, GpuSearch
from runner.domain.axes import Target
from runner.domain.run import Obstacle
from runner.saved_models.attempts import Attempts, Job
from runner.saved_models.extras import Extras
from runner.saved_models.files import Format
from tests.saved_models.attempts import predicted
from tests.support import NEW, ROOT, tfmatrix
from tests.world import CELL, HEALTHY

# The second of two CPUs stands in for a GPU, so the devices are told apart by their numbers.
TWO_DEVICES = """\
import tensorflow as tf
from types import SimpleNamespace
(cpu,) = tf.config.list_physical_devices("CPU")
tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
import placement
numbered = SimpleNamespace(from_string=lambda name: SimpleNamespace(device_type=name[-5:]))
placement.tf = SimpleNamespace(DeviceSpec=numbered, negative=tf.negative)

def pinned(x):
    with tf.device("/CPU:0"):
        return tf.tanh(x)

for function in (tf.function(pinned), tf.function(lambda x: tf.tanh(x)), tf.function(lambda x: tf.tanh(x), jit_compile=True)):
    with tf.device("/CPU:1"):
        x = tf.constant([1.0, 2.0])
        placement.start_recording()
        function(x)
        print(*placement.stop_recording())
"""


@pytest.mark.parametrize(("devices", "is_answered"), [(["CPU"], False), (["CPU", "GPU"], True)])
def test_a_prediction_counts_in_a_gpu_cell_only_if_the_gpu_computed(
    world, tmp_path, devices, is_answered
):
    run = predicted(np.ones(2)).observation
    report = json.loads(run.files["report/report.json"]) | {"devices": devices}
    run = replace(run, files=run.files | {"report/report.json": json.dumps(report).encode()})
    facts = json.loads(HEALTHY.stdout) | {"gpus": 1, "placed_on": "GPU"}
    world.probe = replace(HEALTHY, stdout=json.dumps(facts))
    world.find_gpus = lambda: GpuSearch((Gpu("GPU-a", "NVIDIA A100", (8, 0), "535.104"),))
    world.behave, world.provide_data = (lambda job: run), (lambda data: None)
    (tmp_path / "m.h5").write_text("model")
    with world.lab() as lab:
        no_project = SimpleNamespace(project=None, around=lambda script: script)
        attempts = Attempts(lab, Extras((), (), no_project))
        data = attempts.model_data(tmp_path / "m.h5")
        outcome = attempts.make(Job(format=Format.HDF5), data, replace(CELL, target=Target.CUDA))
    assert isinstance(outcome, Obstacle) != is_answered
    assert is_answered or "It ran on the CPU" in outcome.reason


@pytest.mark.tensorflow
@pytest.mark.exhaustive
def test_the_device_that_computes_is_told_from_one_that_only_passes_values_on(tmp_path):
    (tmp_path / "case").mkdir()
    (tmp_path / "case/repro.py").write_text(TWO_DEVICES)
    source = ROOT / "runner/saved_models/in_cell/placement.py"
    (tmp_path / "case/placement.py").write_text(source.read_text())
    (result,) = tfmatrix("case", "--tf", NEW, "--backend", "native", "--json", cwd=tmp_path).results
    printed = result["observation"].get("stdout", "")
    assert printed.split() == ["CPU:0", "CPU:1", "CPU:1"], result["reason"]
