"""Runs a script on a fixed clock, and watches its operations, to tell a bug from rounding, chance and the clock.

These hooks can change what a script does. They are used only in further runs, beside the one that is judged.
"""

from __future__ import annotations

import contextlib
import functools
import gc
import itertools
import os
import re
import sys
import time
from types import ModuleType
from typing import Any, Callable

from . import hooks
from .events import EventLog
from .values import checksum, of_array

_CLOCKS = ((1_000_000_000.25, 1000.123456), (1_234_567_890.5, 0.0123456))
"""Where each starts, and its step. Only the run that watches operations gets the second."""
_MOST_ELEMENTS_READ = 200_000_000
_SUMS = re.compile(
    r"Sum|Mean|Prod|EuclideanNorm|L2Loss|AvgPool\w*|BiasAddGrad|\w*Segment(Sum|Mean)\w*"
)
_PRODUCTS = re.compile(r"\w*MatMul\w*|Einsum|Cumsum|Cumprod|\w*FFT\w*")
_DECOMPOSITIONS = re.compile(r"\w*(Eig|Svd|Qr)(V2)?")
_THRESHOLDS = re.compile(
    r"Floor\w*|Ceil|Round|Rint|Sign|Arg(Max|Min)|TopK\w*|(Not)?Equal|(Less|Greater)(Equal)?|Cast"
)
_DRAWS = re.compile(
    r"(?!\w*(GetKey|GetAlg|Grad))\w*(Random|Truncated|Stateful(Uniform|Standard)|Multinomial|Shuffle)\w*"
)
_DRAWS_WE_CAN_CHANGE = re.compile(
    r"\w*(?<!Parameterized)(RandomUniform|Normal|StatefulUniform)(V2)?"
)


class Inspection:
    def __init__(self, case_folder: str, events: EventLog) -> None:
        self._case_folder = case_folder
        self._events = events
        self._floats: set[str] = set()
        self._hazards: set[str] = set()
        self._largest = 0.0
        self._longest_sum = 0
        self._elements_read = 0
        self._draws: list[int] = []
        self._reads_graph_draws = self._is_in_shuffle = False
        self._unseeded_states: dict[str, tuple[Callable[[], object], str]] = {}

    def install(self, kind: str) -> None:
        """`kind` is a `Recording.inspection`."""
        if kind:
            _FixedClock(self._case_folder, *_CLOCKS[kind == "operations"]).install()
        if kind in ("operations", "graph-draws"):
            self._reads_graph_draws = kind == "graph-draws"
            hooks.after_import("tensorflow", self._watch_operations)
            hooks.after_import(r"random|numpy\.random", self._watch_generator)
        elif kind == "other-draws":
            hooks.after_import("tensorflow", lambda _: _change_draws())
        elif kind == "no-tf32":
            os.environ["NVIDIA_TF32_OVERRIDE"] = (
                "0"  # Read by cuBLAS and cuDNN. XLA's own kernels ask TensorFlow.
            )
            hooks.after_import("tensorflow", _switch_off_tf32)

    def computation(self) -> dict[str, Any]:
        known = {
            "floats": sorted(self._floats),
            "largest_operand": self._largest,
            "longest_sum": self._longest_sum,
        }
        return {
            name: value
            for name, value in {**known, "hazards": sorted(self._hazards)}.items()
            if value
        }

    def finish(self) -> None:
        self._events.write("draws", sum(self._draws))
        if any(_state(read) != first for read, first in self._unseeded_states.values()):
            self._events.write_once("unseeded")

    def _watch_generator(self, module: Any) -> None:
        """Python's and NumPy's global generators, which are unseeded if they have moved and were given no seed."""

        def seeded(*args: object, **kwargs: object) -> None:
            if any(seed is not None for seed in (*args, *kwargs.values())):
                self._unseeded_states.pop(module.__name__, None)

        def made(seed: object = None) -> None:
            if seed is None:
                self._events.write_once("unseeded")

        read = module.getstate if module.__name__ == "random" else module.get_state
        self._unseeded_states[module.__name__] = read, _state(read)
        hooks.observe(module, "seed", seeded)
        hooks.observe(module, "default_rng", made)

    def _watch_operations(self, _: ModuleType) -> None:
        try:
            from tensorflow.python.framework.op_callbacks import add_op_callback
        except ImportError:  # Before 2.1.
            self._events.write_once("draws-in-graph")
            self._hazards.add("threshold")
            return
        add_op_callback(self._operation)
        if self._reads_graph_draws:
            self._read_shuffles(sys.modules["tensorflow"])

    def _operation(
        self, name: Any, inputs: Any, attributes: Any, outputs: Any, *_: Any, **kwargs: Any
    ) -> Any:
        """Returns outputs to take the place of the operation's own, or None."""
        name, graph = name.decode() if isinstance(name, bytes) else name, kwargs.get("graph")
        with contextlib.suppress(Exception):
            self._note(name, inputs, outputs, graph is not None)
        try:
            return (
                self._note_draw(name, attributes, outputs, graph)
                if _DRAWS.fullmatch(name)
                else None
            )
        except Exception:
            self._events.write_once("draws-in-graph")
            return None

    def _note(self, name: str, inputs: Any, outputs: Any, in_graph: bool) -> None:
        floats = [
            tensor for tensor in (*inputs, *outputs) if re.match("b?float|complex", _dtype(tensor))
        ]
        self._floats.update(map(_dtype, floats))
        if floats and _DECOMPOSITIONS.fullmatch(name):
            self._hazards.add("decomposition")
        if (
            floats
            and _THRESHOLDS.fullmatch(name)
            and (name != "Cast" or (len(floats) == 1 and floats[0] is inputs[0]))
        ):
            self._hazards.add("threshold")
        for tensor in floats if not in_graph and self._elements_read < _MOST_ELEMENTS_READ else ():
            numpy: Any = sys.modules["numpy"]
            sizes = abs(
                numpy.asarray(tensor.numpy() if hasattr(tensor, "numpy") else tensor)
            ).astype("float64")
            self._elements_read += sizes.size + 1000
            self._largest = max(self._largest, float(sizes[numpy.isfinite(sizes)].max(initial=0)))
        if floats and _SUMS.fullmatch(name):
            self._longest_sum = max(self._longest_sum, _size(inputs[0]) // _size(outputs[0]))
        elif floats and _PRODUCTS.fullmatch(name):
            self._longest_sum = max(
                self._longest_sum, *(int(side or 1) for side in _sides(inputs[0]))
            )

    def _note_draw(self, name: str, attributes: Any, outputs: Any, graph: Any) -> Any:
        settings = dict(zip(attributes[::2], attributes[1::2]))
        if settings.get("seed") == 0 and settings.get("seed2") == 0:
            self._events.write_once("unseeded")
        if not _DRAWS_WE_CAN_CHANGE.fullmatch(name):
            self._hazards.add("random")
        if "Dataset" in name or "Generator" in name:
            if not self._is_in_shuffle:
                self._events.write_once("draws-in-graph")
        elif graph is None:
            self._drew(outputs[0].numpy())
        elif self._reads_graph_draws and not _is_for_xla(graph):
            tf: Any = sys.modules["tensorflow"]
            with tf.control_dependencies([tf.numpy_function(self._drew, [outputs[0]], tf.bool)]):
                return [tf.identity(outputs[0]), *outputs[1:]]
        else:
            self._events.write_once("draws-in-graph")
        return None

    def _drew(self, numbers: Any) -> bool:
        """The checksums are added up, since a graph makes its draws in no fixed order."""
        elements = of_array(numbers)
        if elements is None:
            self._events.write_once("draws-in-graph")
        else:
            self._draws.append(checksum(elements.data))
        return True

    def _read_shuffles(self, tf: Any) -> None:
        """A dataset shuffles inside its own kernel, so its elements are numbered before and read after."""
        dataset_class: Any = tf.compat.v2.data.Dataset
        real = dataset_class.shuffle

        def shuffle(dataset: Any, *args: Any, **kwargs: Any) -> Any:
            turns = itertools.count()

            def read(index: Any, element: Any) -> Any:
                noted = tf.numpy_function(
                    lambda drawn: self._drew([next(turns), drawn]), [index], tf.bool
                )
                with tf.control_dependencies([noted]):
                    return tf.nest.map_structure(tf.identity, element, expand_composites=True)

            self._is_in_shuffle = True
            try:
                return real(dataset.enumerate(), *args, **kwargs).map(read)
            finally:
                self._is_in_shuffle = False

        dataset_class.shuffle = shuffle


class _FixedClock:
    """Shows the script a clock that moves by one step at each reading, and so is the same in every cell."""

    def __init__(self, case_folder: str, start: float, step: float) -> None:
        self._case_folder = case_folder
        self._now = start
        self._step = step

    def install(self) -> None:
        for name in ("time", "perf_counter", "monotonic", "process_time", "thread_time"):
            self._replace(name, lambda real, now: now)
            self._replace(f"{name}_ns", lambda real, now: int(now * 1e9))
        for name in ("ctime", "localtime", "gmtime"):
            self._replace(name, lambda real, now, given=None: real(now if given is None else given))
        self._replace("asctime", lambda real, now, given=None: real(given or time.localtime(now)))
        self._replace(
            "strftime", lambda real, now, form, given=None: real(form, given or time.localtime(now))
        )
        sys.modules.pop("timeit", None)  # It holds on to the clock that it was imported with.
        hooks.after_import("datetime", self._replace_dates)

    def _reading(self) -> float | None:
        """None for a library, which gets the real time. How often libraries log must not move the clock."""
        frame = hooks.caller(())
        module = hooks.module_of(frame) if frame else ""
        if hooks.is_in(self._case_folder, frame) or module in ("timeit", "unittest.runner"):
            self._now += self._step
            return self._now
        return self._now if module == "logging" else None

    def _replace(self, name: str, at: Callable[..., Any]) -> None:
        def read(real: Any, *args: Any) -> Any:
            now = self._reading()
            return real(*args) if now is None else at(real, now, *args)

        if hasattr(time, name):
            setattr(time, name, hooks.stand_in(getattr(time, name), read))

    def _replace_dates(self, module: Any) -> None:
        """`datetime` is written in C. A subclass in its place would upset the extensions that check its size."""
        import ctypes

        real_now = module.datetime.now

        def now(cls: Any, tz: Any = None) -> Any:
            reading = self._reading()
            return cls.fromtimestamp(real_now().timestamp() if reading is None else reading, tz)

        methods = gc.get_referents(vars(module.datetime))[0]
        methods["now"] = methods["today"] = classmethod(now)
        methods["utcnow"] = classmethod(
            lambda cls: now(cls, module.timezone.utc).replace(tzinfo=None)
        )
        ctypes.pythonapi.PyType_Modified(ctypes.py_object(module.datetime))


def _state(read: Callable[[], Any]) -> str:
    return str([part.tolist() if hasattr(part, "tolist") else part for part in read()])


def _is_for_xla(graph: Any) -> bool:
    """XLA cannot compile a call back into Python."""
    from tensorflow.python.ops.control_flow_util import GraphOrParentsInXlaContext

    return bool(GraphOrParentsInXlaContext(graph))


def _switch_off_tf32(_: ModuleType) -> None:
    switch = getattr(
        sys.modules["tensorflow"].config.experimental, "enable_tensor_float_32_execution", None
    )
    if switch:  # From 2.4, which is when TensorFlow began to use TF32.
        switch(False)


def _change_draws() -> None:
    def changed(real: Any) -> Any:
        return functools.wraps(real)(lambda *args, **kwargs: real(*args, **kwargs) * 0.75)

    def hook(module: ModuleType) -> None:
        for name, function in list(vars(module).items()):
            if (
                name.islower()
                and name[0] != "_"
                and _DRAWS_WE_CAN_CHANGE.fullmatch(name.title().replace("_", ""))
            ):
                setattr(module, name, changed(function))

    hooks.after_import(
        r"tensorflow\w*\.python\.ops\.gen_(stateless_|stateful_)?random_ops(_v2)?", hook
    )


def _dtype(tensor: Any) -> str:
    return str(getattr(getattr(tensor, "dtype", None), "name", ""))


def _sides(tensor: Any) -> list[Any]:
    shape = getattr(tensor, "shape", ())
    return list(shape.as_list() if hasattr(shape, "as_list") else shape) or [1]


def _size(tensor: Any) -> int:
    return functools.reduce(lambda size, side: size * int(side or 1), _sides(tensor), 1)
