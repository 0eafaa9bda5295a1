"""Decides what the script's own `tf.function`s mean. TensorFlow's internal ones stay as they are.

The hooks are on the class, because `tf.function` has several spellings. The global run-eagerly switch is no
substitute: it also reaches the internal functions, and so changes bugs.
"""

from __future__ import annotations

import functools
import inspect
import re
from types import FrameType
from typing import Any

from . import callers, eager_call
from .events import EventLog

_OWN = "_tfmatrix_own"
_KERAS_STEP = "_tfmatrix_keras_step"
_KERAS_STEP_NAME = re.compile(r"(train|test|predict|execution|distributed)_function|(one|multi)_step_on_\w+")


def install(tf: Any, mode: str, case_folder: str, events: EventLog) -> None:
    function_class: Any = type(tf.function(lambda: None))
    real_init, real_call, real_trace = function_class.__init__, function_class.__call__, function_class._initialize
    parameters = inspect.signature(real_init).parameters
    xla_options = [name for name in ("jit_compile", "experimental_compile") if name in parameters]

    @functools.wraps(real_init)
    def init(self: Any, *args: Any, **kwargs: Any) -> None:
        frame = callers.caller(entry_points=("function", "decorated"))
        own = callers.is_in(case_folder, frame) or _binds_own_method(frame)
        if own and xla_options:
            kwargs[xla_options[0]] = True if mode == "xla" else None
        real_init(self, *args, **kwargs)
        if own:
            setattr(self, _OWN, True)
        elif frame and _is_keras_step(self, frame) and (mode != "xla" or _model_uses_xla(frame)):
            setattr(self, _KERAS_STEP, True)

    @functools.wraps(real_trace)
    def trace(self: Any, *args: Any, **kwargs: Any) -> Any:
        if hasattr(self, _KERAS_STEP) and mode == "eager":
            events.write_once("override", "it has Keras run a model as a graph")
        elif hasattr(self, _OWN) or hasattr(self, _KERAS_STEP):
            events.write_once("traced", str(getattr(self.python_function, "__name__", "")))
        return real_trace(self, *args, **kwargs)

    @functools.wraps(real_call)
    def call(*args: Any, **kwargs: Any) -> Any:  # No named parameter: the script's may have any name.
        function = args[0]
        if hasattr(function, _OWN) and mode == "eager" and tf.executing_eagerly():
            events.write_once("ran-eagerly")
            return eager_call.call(tf, function, args[1:], kwargs)
        if hasattr(function, _OWN) and mode != "eager" and _functions_run_eagerly(tf, function_class):
            events.write_once("override", "it runs its functions eagerly")
        return real_call(*args, **kwargs)

    function_class.__init__, function_class.__call__, function_class._initialize = init, call, trace


def _binds_own_method(frame: FrameType | None) -> bool:
    """A decorated method becomes a new function object for each instance."""
    if frame is None or frame.f_code.co_name != "class_method_to_instance_method":
        return False
    return hasattr(frame.f_locals.get("original_function"), _OWN)


def _is_keras_step(function: Any, frame: FrameType) -> bool:
    name = str(getattr(function.python_function, "__name__", ""))
    return "keras" in callers.module_of(frame) and bool(_KERAS_STEP_NAME.fullmatch(name))


def _model_uses_xla(frame: FrameType) -> bool:
    """Old versions of Keras cannot, and Keras 3 declines for some layers. `frame` is one of the model's methods."""
    return bool(getattr(frame.f_locals.get("self"), "_jit_compile", False))


def _functions_run_eagerly(tf: Any, function_class: Any) -> bool:
    if hasattr(tf.config, "functions_run_eagerly"):
        return bool(tf.config.functions_run_eagerly())
    return bool(getattr(inspect.getmodule(function_class), "RUN_FUNCTIONS_EAGERLY", False))
