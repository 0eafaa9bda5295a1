"""Watches the operations that a script runs, to tell a bug from rounding, chance and the clock.

These hooks can change what a script does. They are used only in further runs, beside the one that is judged.
"""

from __future__ import annotations

import contextlib
import functools
import re
import sys
import time
import zlib
from types import ModuleType
from typing import Any

from . import callers, imports
from .events import EventLog

_CLOCK_SPEED = 10_000
_CLOCKS = ("time", "perf_counter", "monotonic", "process_time", "time_ns", "perf_counter_ns", "monotonic_ns")
_MOST_ELEMENTS_READ = 200_000_000
_SUMS = re.compile(r"Sum|Mean|Prod|EuclideanNorm|L2Loss|AvgPool\w*|BiasAddGrad|\w*Segment(Sum|Mean)\w*")
_PRODUCTS = re.compile(r"\w*MatMul\w*|Einsum|Cumsum|Cumprod|\w*FFT\w*")
_DECOMPOSITIONS = re.compile(r"\w*(Eig|Svd|Qr)(V2)?")
_THRESHOLDS = re.compile(r"Floor\w*|Ceil|Round|Rint|Sign|Arg(Max|Min)|TopK\w*|(Not)?Equal|(Less|Greater)(Equal)?|Cast")
_DRAWS = re.compile(
    r"(?!\w*(GetKey|GetAlg|Grad))\w*(Random|Truncated|Stateful(Uniform|Standard)|Multinomial|Shuffle)\w*"
)
_DRAWS_WE_CAN_CHANGE = re.compile(r"\w*(?<!Parameterized)(RandomUniform|Normal|StatefulUniform)(V2)?")


class Inspection:
    def __init__(self, case_folder: str, events: EventLog) -> None:
        self._case_folder = case_folder
        self._events = events
        self._floats: set[str] = set()
        self._hazards: set[str] = set()
        self._largest = 0.0
        self._longest_sum = 0
        self._elements_read = 0
        self._draws = 0

    def install(self, change_draws: bool) -> None:
        self._speed_up_clocks()
        imports.after_import("tensorflow", lambda _: _change_draws() if change_draws else self._watch_operations())

    def computation(self) -> dict[str, Any]:
        return {
            "floats": sorted(self._floats),
            "largest_operand": self._largest,
            "longest_sum": self._longest_sum,
            "hazards": sorted(self._hazards),
        }

    def finish(self) -> None:
        self._events.write("eager-draws", self._draws)

    def _speed_up_clocks(self) -> None:
        """A printed timing can repeat to the digit. On a faster clock it cannot."""

        def fast(real: Any) -> Any:
            start = real()

            @functools.wraps(real)
            def read() -> Any:
                frame = callers.caller(())
                is_ours = callers.is_in(self._case_folder, frame) or (frame and callers.module_of(frame) == "timeit")
                return start + (real() - start) * _CLOCK_SPEED if is_ours else real()

            return read

        for name in _CLOCKS:
            setattr(time, name, fast(getattr(time, name)))
        sys.modules.pop("timeit", None)  # It holds on to the clock that it was imported with.

    def _watch_operations(self) -> None:
        try:
            from tensorflow.python.framework.op_callbacks import add_op_callback
        except ImportError:  # Before 2.1.
            self._events.write_once("draws-in-graph")
            self._hazards.add("threshold")
            return
        add_op_callback(self._operation)

    def _operation(self, name: Any, inputs: Any, attributes: Any, outputs: Any, *_: Any, **kwargs: Any) -> None:
        with contextlib.suppress(Exception):
            self._note(name.decode() if isinstance(name, bytes) else name, inputs, outputs, bool(kwargs.get("graph")))

    def _note(self, name: str, inputs: Any, outputs: Any, in_graph: bool) -> None:
        floats = [tensor for tensor in (*inputs, *outputs) if re.match("b?float|complex", _dtype(tensor))]
        self._floats.update(map(_dtype, floats))
        if _DRAWS.fullmatch(name):
            self._note_draw(name, outputs, in_graph)
        if floats and _DECOMPOSITIONS.fullmatch(name):
            self._hazards.add("decomposition")
        if floats and _THRESHOLDS.fullmatch(name) and (name != "Cast" or (len(floats) == 1 and floats[0] is inputs[0])):
            self._hazards.add("threshold")
        for tensor in floats if not in_graph and self._elements_read < _MOST_ELEMENTS_READ else ():
            numpy: Any = sys.modules["numpy"]
            sizes = abs(numpy.asarray(tensor.numpy() if hasattr(tensor, "numpy") else tensor)).astype("float64")
            self._elements_read += sizes.size + 1000
            self._largest = max(self._largest, float(sizes[numpy.isfinite(sizes)].max(initial=0)))
        if floats and _SUMS.fullmatch(name):
            self._longest_sum = max(self._longest_sum, _size(inputs[0]) // _size(outputs[0]))
        elif floats and _PRODUCTS.fullmatch(name):
            self._longest_sum = max(self._longest_sum, *(int(side or 1) for side in _sides(inputs[0])))

    def _note_draw(self, name: str, outputs: Any, in_graph: bool) -> None:
        if not _DRAWS_WE_CAN_CHANGE.fullmatch(name):
            self._hazards.add("random")
        if in_graph or "Dataset" in name:
            self._events.write_once("draws-in-graph")
        else:
            self._draws = zlib.crc32(outputs[0].numpy().tobytes(), self._draws) or 1


def _change_draws() -> None:
    def changed(real: Any) -> Any:
        return functools.wraps(real)(lambda *args, **kwargs: real(*args, **kwargs) * 0.75)

    def hook(module: ModuleType) -> None:
        for name, function in list(vars(module).items()):
            if name.islower() and name[0] != "_" and _DRAWS_WE_CAN_CHANGE.fullmatch(name.title().replace("_", "")):
                setattr(module, name, changed(function))

    imports.after_import(r"tensorflow\w*\.python\.ops\.gen_(stateless_|stateful_)?random_ops(_v2)?", hook)


def _dtype(tensor: Any) -> str:
    return str(getattr(getattr(tensor, "dtype", None), "name", ""))


def _sides(tensor: Any) -> list[Any]:
    shape = getattr(tensor, "shape", ())
    return list(shape.as_list() if hasattr(shape, "as_list") else shape) or [1]


def _size(tensor: Any) -> int:
    return functools.reduce(lambda size, side: size * int(side or 1), _sides(tensor), 1)
