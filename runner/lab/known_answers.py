"""Small computations whose results are known, with which `doctor --check` proves a machine."""

from collections.abc import Sequence

from runner.domain.axes import Cell, Mode, Target
from runner.domain.case import Script
from runner.domain.result import Result, Verdict
from runner.lab.computer import Computer
from runner.matrix.cases import script_from_text
from runner.matrix.planning import Planner

MODES = (Mode.EAGER, Mode.GRAPH, Mode.XLA)
_SCRIPT = """\
import numpy as np
import tensorflow as tf


@tf.function
def compute(x):
    return {expression}


def gradient(function, x):
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = function(x)
    return tape.gradient(y, x)


def convolve(x):
    return tf.nn.conv2d(tf.reshape(x, [1, 2, 2, 1]), tf.ones([2, 2, 1, 1]), 1, "SAME")


result = compute(tf.constant([[1.0, 2.0], [3.0, 4.0]]))
assert "{device}" in result.device, "it ran on " + result.device
np.testing.assert_allclose(result.numpy().ravel(), {answer}, rtol=1e-3)
"""
_COMPUTATIONS = {
    "matrix product": ("tf.matmul(x, x)", [7, 10, 15, 22]),
    "element-wise": ("tf.sqrt(x * x) + tf.nn.relu(x - 2)", [1, 2, 4, 6]),
    "convolution": ("convolve(x)", [10, 6, 7, 4]),
    "convolution's gradient": ("gradient(convolve, x)", [1, 2, 2, 4]),
}


def known_answers(target: Target) -> list[Script]:
    """Returns scripts that end well only if their result is right, and computed on the target."""
    device = "CPU" if target is Target.CPU else "GPU"
    scripts = []
    for name, (expression, answer) in _COMPUTATIONS.items():
        text = _SCRIPT.format(expression=expression, answer=answer, device=device)
        scripts.append(script_from_text(name, text))
    return scripts


def all_right(results: Sequence[Result]) -> bool:
    """Says whether every answer was right. A release that has no XLA is not at fault for that."""
    for result in results:
        was_refused = result.verdict is Verdict.UNSUPPORTED and not result.runs
        lacks_xla = result.mode is Mode.XLA and was_refused
        if result.verdict is not Verdict.COMPLETED and not lacks_xla:
            return False
    return True


def likeliest_to_work(computer: Computer, planner: Planner, cells: Sequence[Cell]) -> Cell:
    """Returns the newest cell that should work here, or else the newest that can be tried."""

    def doubts(cell: Cell) -> tuple[bool, bool]:
        availability = computer.for_cell(planner.planned(cell, ()))
        return availability.obstacle is not None, availability.is_doubtful

    return min(reversed(cells), key=doubts)
