"""Decides how Keras models run, in whichever Keras the script loads."""

from __future__ import annotations

import functools
import inspect
from types import ModuleType
from typing import Any

from . import callers, imports
from .events import EventLog

_HOMES_OF_MODELS = (
    r"(tensorflow\w*\.python\.keras|keras|tf_keras)(\.src)?\.(engine\.training|(trainers|backend\.tensorflow)\.trainer)"
)


def install(mode: str, events: EventLog) -> None:
    hooked: set[type] = set()

    def hook_module(module: ModuleType) -> None:
        """The classes are renamed now and then, so they are known by their methods."""
        classes = {one for one in vars(module).values() if isinstance(one, type) and one.__module__ == module.__name__}
        for model_class in classes - hooked:
            hooked.add(model_class)
            if "compile" in vars(model_class):
                _hook_compile(model_class, mode, events)
            for name in {"predict", "predict_on_batch"} & set(vars(model_class)):
                callers.observe(model_class, name, set_mode_if_uncompiled)

    def set_mode_if_uncompiled(model: Any, *_: object, **__: object) -> None:
        if getattr(model, "compiled", False) is True or getattr(model, "_is_compiled", False):
            return
        if mode == "eager":
            events.write_once("ran-eagerly")
            model.run_eagerly = True
        if hasattr(type(model), "jit_compile"):
            model.jit_compile = mode == "xla"

    imports.after_import(_HOMES_OF_MODELS, hook_module)


def _hook_compile(model_class: Any, mode: str, events: EventLog) -> None:
    real_compile = model_class.compile
    signature = inspect.signature(real_compile)
    options = {"run_eagerly": mode == "eager"}
    if "jit_compile" in signature.parameters:
        options["jit_compile"] = mode == "xla"

    @functools.wraps(real_compile)
    def compile_in_mode(*args: Any, **kwargs: Any) -> Any:
        if mode == "eager":
            events.write_once("ran-eagerly")
        positional = list(signature.parameters)[: len(args)]
        values = [options.get(name, value) for name, value in zip(positional, args)] + list(args[len(positional) :])
        return real_compile(*values, **{**kwargs, **{k: v for k, v in options.items() if k not in positional}})

    model_class.compile = compile_in_mode
