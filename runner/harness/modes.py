"""Puts the cell's mode in force in `tf.function` and in Keras's models, as they are imported.

It also writes the events that show whether the mode was really used: "traced", "ran-eagerly" and
the overrides.
"""

from __future__ import annotations

import contextlib
import functools
import inspect
import os
import re
import sys
from collections.abc import Iterator
from types import FrameType, ModuleType
from typing import Any, Callable

from . import devices, hooks
from .events import EventLog
from .workspace import Workspace, add_xla_flag

_TAKE_OVERRIDES_HOOK = "_tfmatrix_take_overrides"
"""The attribute of `sys` through which the driver of a pytest suite asks about each test."""
_OWN = "_tfmatrix_own"
"""Marks a `tf.function` that the user's code made."""
_KERAS_STEP = "_tfmatrix_keras_step"
"""Marks a `tf.function` in which Keras runs a step of a model."""
# The names of such a function, in Keras 2 and in Keras 3.
_KERAS_STEP_NAME = re.compile(
    r"(train|test|predict|execution|distributed)_function|(one|multi)_step_on_\w+"
)
# The modules that define `compile` and `predict`, in each Keras that there has been.
_HOMES_OF_MODELS = (
    r"(tensorflow\w*\.python\.keras|keras|tf_keras)(\.src)?\."
    r"(engine\.training|(trainers|backend\.tensorflow)\.trainer)"
)


def install(job: dict[str, Any], workspace: Workspace, events: EventLog) -> Callable[[], None]:
    """Sets the hooks now or at the import, and returns what to call when the script ends."""
    mode = job["mode"]
    final_checks: list[Callable[[], None]] = []

    def dump_xla_modules() -> None:
        if mode == "xla":
            flags = f"--xla_dump_to={workspace.xla_dump} --xla_dump_hlo_as_text"
            os.environ["XLA_FLAGS"] = add_xla_flag(os.environ.get("XLA_FLAGS", ""), flags)

    def take_over() -> None:
        tf: Any = sys.modules["tensorflow"]
        try:
            if mode != "as-written":
                if not tf.executing_eagerly():
                    tf.compat.v1.enable_v2_behavior()
                _hook_functions(tf, mode, workspace.work, events)
                _hook_keras_models(mode, events)
                final_checks.append(_watch_overrides(tf, mode, workspace.work, events))
            final_checks.append(devices.watch(tf, job["target"], workspace.work, events))
        except Exception as error:
            events.write("harness-failed", repr(error))

    def import_tensorflow(_: ModuleType, load: hooks.Load) -> None:
        dump_xla_modules()
        events.write("import-began")
        with _stderr_to(workspace.import_log), hooks.without_collecting():
            load()
        events.write("import-ended")
        take_over()

    def finish() -> None:
        if "tensorflow" not in sys.modules:  # Its children may have imported it.
            devices.check_hidden_by_variable(job["target"], events)
        for check in final_checks:
            with contextlib.suppress(Exception):
                check()

    def take_overrides() -> list[str]:
        """Returns how the cell's mode or device was left since the last call, or is left still."""
        finish()
        return devices.take_overrides(job["target"], events)

    setattr(sys, _TAKE_OVERRIDES_HOOK, take_overrides)
    if "tensorflow" in sys.modules:
        dump_xla_modules()
        take_over()
    else:
        hooks.around_import("tensorflow", import_tensorflow)
    return finish


@contextlib.contextmanager
def _stderr_to(path: str) -> Iterator[None]:
    """Diverts TensorFlow's start-up log, which is not the script's, and which a fork lacks."""
    saved = os.dup(2)
    with open(path, "ab") as log:
        os.dup2(log.fileno(), 2)
    try:
        yield
    finally:
        os.dup2(saved, 2)
        os.close(saved)


def _hook_functions(tf: Any, mode: str, case_folder: str, events: EventLog) -> None:
    """Puts the mode in force in the user's own `tf.function`s, and leaves TensorFlow's alone.

    The hooks are on the class, because `tf.function` has several spellings. The global switch for
    running eagerly is no substitute: it reaches TensorFlow's own functions, and so changes bugs.
    """
    function_class: Any = type(tf.function(lambda: None))
    _hook_creation(function_class, mode, case_folder)
    _hook_tracing(function_class, mode, events)
    _hook_calls(tf, function_class, mode, events)


def _hook_creation(function_class: Any, mode: str, case_folder: str) -> None:
    """Marks each new function, and turns XLA on or off in the user's own."""
    real_init = function_class.__init__
    parameters = inspect.signature(real_init).parameters
    xla_options = [name for name in ("jit_compile", "experimental_compile") if name in parameters]

    @functools.wraps(real_init)
    def init(self: Any, *args: Any, **kwargs: Any) -> None:
        frame = hooks.caller(entry_points=("function", "decorated"))
        is_own = hooks.is_in(case_folder, frame) or _binds_own_method(frame)
        if is_own and xla_options:
            kwargs[xla_options[0]] = True if mode == "xla" else None
        real_init(self, *args, **kwargs)
        if is_own:
            setattr(self, _OWN, True)
        elif frame and _is_keras_step(self, frame) and (mode != "xla" or _model_uses_xla(frame)):
            setattr(self, _KERAS_STEP, True)

    function_class.__init__ = init


def _hook_tracing(function_class: Any, mode: str, events: EventLog) -> None:
    real_trace = function_class._initialize

    @functools.wraps(real_trace)
    def trace(self: Any, *args: Any, **kwargs: Any) -> Any:
        if hasattr(self, _KERAS_STEP) and mode == "eager":
            events.write_override("mode", "it has Keras run a model as a graph")
        elif hasattr(self, _OWN) or hasattr(self, _KERAS_STEP):
            events.write_once("traced", str(getattr(self.python_function, "__name__", "")))
        return real_trace(self, *args, **kwargs)

    function_class._initialize = trace


def _hook_calls(tf: Any, function_class: Any, mode: str, events: EventLog) -> None:
    real_call = function_class.__call__

    # It has no named parameter, not even `self`, since the script's may have any name.
    @functools.wraps(real_call)
    def call(*args: Any, **kwargs: Any) -> Any:
        function = args[0]
        if hasattr(function, _OWN):
            if mode == "eager" and tf.executing_eagerly():
                events.write_once("ran-eagerly")
                return _call_eagerly(tf, function, args[1:], kwargs)
            if mode != "eager" and _functions_run_eagerly(tf, function_class):
                events.write_override("mode", "it runs its functions eagerly")
        return real_call(*args, **kwargs)

    function_class.__call__ = call


def _binds_own_method(frame: FrameType | None) -> bool:
    """Says whether TensorFlow is copying a method of the user's for a new instance."""
    if frame is None or frame.f_code.co_name != "class_method_to_instance_method":
        return False
    return hasattr(frame.f_locals.get("original_function"), _OWN)


def _is_keras_step(function: Any, frame: FrameType) -> bool:
    name = str(getattr(function.python_function, "__name__", ""))
    return "keras" in hooks.module_of(frame) and bool(_KERAS_STEP_NAME.fullmatch(name))


def _model_uses_xla(frame: FrameType) -> bool:
    """Says whether the model in whose method `frame` is will compile. Keras may decline."""
    return bool(getattr(frame.f_locals.get("self"), "_jit_compile", False))


def _functions_run_eagerly(tf: Any, function_class: Any) -> bool:
    if hasattr(tf.config, "functions_run_eagerly"):
        return bool(tf.config.functions_run_eagerly())
    return bool(getattr(inspect.getmodule(function_class), "RUN_FUNCTIONS_EAGERLY", False))


def _call_eagerly(tf: Any, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Calls a `tf.function`'s body, converting arguments and results as the real call does."""
    numpy = sys.modules["numpy"]

    def is_array(value: Any) -> bool:
        return isinstance(value, (numpy.ndarray, numpy.generic)) and not isinstance(value, str)

    def is_plain_result(value: Any) -> bool:
        return is_array(value) or isinstance(
            value, (bool, int, float, complex, str, bytes, tf.Variable)
        )

    if function.input_signature is not None:
        args, kwargs = _positional(function, args, kwargs)
        specs = function.input_signature
        specified = [_as_specified(tf, spec, value) for spec, value in zip(specs, args)]
        args = (*specified, *args[len(specs) :])
    args = tuple(_converted(tf, value, is_array) for value in args)
    kwargs = {name: _converted(tf, value, is_array) for name, value in kwargs.items()}
    return _converted(tf, function.python_function(*args, **kwargs), is_plain_result)


def _converted(tf: Any, structure: Any, wanted: Callable[[Any], bool]) -> Any:
    """Returns the structure with each `wanted` leaf as a tensor, or itself if it has none."""
    leaves = tf.nest.flatten(structure)
    if not any(map(wanted, leaves)):
        return structure
    converted = [tf.convert_to_tensor(leaf) if wanted(leaf) else leaf for leaf in leaves]
    return tf.nest.pack_sequence_as(structure, converted)


def _positional(
    function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """Moves keyword arguments to their positions, which an `input_signature` goes by."""
    with contextlib.suppress(TypeError, ValueError):
        bound = inspect.signature(function.python_function).bind(*args, **kwargs)
        return bound.args, bound.kwargs
    return args, kwargs


def _as_specified(tf: Any, spec: Any, value: Any) -> Any:
    """Converts an argument to the tensors that its part of an `input_signature` names."""
    if isinstance(spec, tf.TensorSpec):
        return value if tf.is_tensor(value) else tf.convert_to_tensor(value, dtype_hint=spec.dtype)
    if isinstance(spec, dict) and isinstance(value, dict) and set(spec) == set(value):
        return {key: _as_specified(tf, spec[key], value[key]) for key in value}
    if isinstance(spec, (list, tuple)) and type(value) in (list, tuple) and len(spec) == len(value):
        return type(value)(_as_specified(tf, *pair) for pair in zip(spec, value))
    return value


def _hook_keras_models(mode: str, events: EventLog) -> None:
    """Decides how models run, in whichever Keras the script loads."""
    hooked: set[type] = set()

    def hook_module(module: ModuleType) -> None:
        # The classes are renamed now and then, so they are known by their methods.
        classes = {
            value
            for value in vars(module).values()
            if isinstance(value, type) and value.__module__ == module.__name__
        }
        for model_class in classes - hooked:
            hooked.add(model_class)
            if "compile" in vars(model_class):
                _hook_compile(model_class, mode, events)
            for name in {"predict", "predict_on_batch"} & set(vars(model_class)):
                hooks.observe(model_class, name, set_mode_if_uncompiled)

    def set_mode_if_uncompiled(model: Any, *_: object, **__: object) -> None:
        if getattr(model, "compiled", False) is True or getattr(model, "_is_compiled", False):
            return
        if mode == "eager":
            events.write_once("ran-eagerly")
            model.run_eagerly = True
        if hasattr(type(model), "jit_compile"):
            model.jit_compile = mode == "xla"

    hooks.after_import(_HOMES_OF_MODELS, hook_module)


def _hook_compile(model_class: Any, mode: str, events: EventLog) -> None:
    """Replaces what the script passes to `compile` for `run_eagerly` and `jit_compile`."""
    real_compile = model_class.compile
    signature = inspect.signature(real_compile)
    options = {"run_eagerly": mode == "eager"}
    if "jit_compile" in signature.parameters:
        options["jit_compile"] = mode == "xla"

    @functools.wraps(real_compile)
    def compile_in_mode(*args: Any, **kwargs: Any) -> Any:
        if mode == "eager":
            events.write_once("ran-eagerly")
        positional_names = list(signature.parameters)[: len(args)]
        values = list(args)
        for name, option in options.items():
            if name in positional_names:
                values[positional_names.index(name)] = option
            else:
                kwargs[name] = option
        return real_compile(*values, **kwargs)

    model_class.compile = compile_in_mode


def _watch_overrides(tf: Any, mode: str, case_folder: str, events: EventLog) -> Callable[[], None]:
    """Notices a script that chooses its own mode, and returns the check for its end."""

    def opened_session(*_: object, **__: object) -> None:
        if hooks.is_in(case_folder, hooks.caller(entry_points=("__init__",))):
            if mode == "eager":
                events.write_override("mode", "it runs a graph in a session")
            elif mode == "graph":
                events.write_once("traced", "a session")

    hooks.observe_sessions(tf, opened_session)

    def check_settings() -> None:
        if mode == "eager" and not tf.executing_eagerly():
            events.write_override("mode", "it turns eager execution off")
        if mode == "graph" and (tf.config.optimizer.get_jit() or _auto_clustering()):
            events.write_override("mode", "it turns XLA on")

    return check_settings


def _auto_clustering() -> bool:
    return bool(re.search(r"--tf_xla_auto_jit=[12]", os.environ.get("TF_XLA_FLAGS", "")))
