"""Notices a script that wants another device than its cell has, or keeps away from the cell's GPU.

TensorFlow would run such a script on whatever there is, without a word.
"""

from __future__ import annotations

import os
import re
import sys
from typing import Any, Callable

from . import hooks
from .events import EventLog, Events

# The kind in a name such as "gpu", "/GPU:0" or "/job:a/device:XLA_GPU:0".
_DEVICE_KIND = re.compile(r"(?:^|[/:])(?:XLA_)?(CPU|GPU|TPU)(?::|$)", re.IGNORECASE)
# A string such as "GPU:0" or "/GPU" outside a comment. A bare "GPU" only asks which there are.
_NAMES_A_GPU = re.compile(rb"""(?im)^[^#\n]*["'](?:/?(?:device:)?GPU:\d|/(?:device:)?GPU["'])""")
_A_FURTHER_GPU = re.compile(r"GPU:0*[1-9]", re.IGNORECASE)
_WAYS_TO_ENTER = ("device", "device_v2", "combined")
_WAYS_TO_LOOK = ("list_physical_devices", "list_logical_devices", "get_visible_devices", "num_gpus")


def watch(tf: Any, target: str, case_folder: str, events: EventLog) -> Callable[[], None]:
    """Installs the hooks, and returns the check to make when the script has ended."""
    from tensorflow.python.eager import context

    _watch_requests(tf, context, target, case_folder, events)
    if target == "cpu":
        return _watch_looking_for_gpus(tf, context, case_folder, events)
    return _watch_the_gpu(tf, context, target, events)


def _watch_requests(tf: Any, context: Any, target: str, case_folder: str, events: EventLog) -> None:
    """Notes each device that is asked for, by `tf.device` or by a distribution strategy."""
    present = ("CPU",) if target == "cpu" else ("CPU", "GPU")

    def entered_device(_: object, device: object) -> None:
        # Libraries put work on the CPU of their own accord, but never on a device that is missing.
        is_missing = _kind(_name(device)) not in present
        if is_missing or hooks.is_in(case_folder, hooks.caller(_WAYS_TO_ENTER)):
            _note_request(_name(device), target, events)

    def made_strategy(_: object, *args: Any, **kwargs: Any) -> None:
        keywords = [name for name in ("device", "devices", "compute_devices") if name in kwargs]
        given = [*args, *(kwargs[name] for name in keywords)]
        devices = given[0] if given else ()
        for device in devices if isinstance(devices, (list, tuple)) else [devices]:
            _note_request(_name(device), target, events)

    hooks.observe(context.Context, "device", entered_device)
    hooks.observe(tf.Graph, "device", entered_device)
    for api in (tf.compat.v1.distribute, tf.compat.v2.distribute):
        for strategy in (
            api.OneDeviceStrategy,
            api.MirroredStrategy,
            api.experimental.CentralStorageStrategy,
        ):
            hooks.observe(strategy, "__init__", made_strategy)


def _note_request(name: str, target: str, events: EventLog) -> None:
    kind = _kind(name)
    if kind == "GPU" and target != "cpu" and _A_FURTHER_GPU.search(name):
        events.write_override("other-device", f"it asks for {name}, and a run has one card")
    elif kind == "GPU" and target != "cpu":
        events.write_once("uses-gpu")
    elif kind == "CPU" and target != "cpu":
        events.write_once("asks-for-cpu", name)
    elif kind == "GPU":
        events.write_override("missing-gpu", f"it asks for the device {name}")
    elif kind == "TPU":
        events.write_override("other-device", f"it asks for the device {name}")


def overrides(events: Events, source: bytes) -> list[tuple[str, str]]:
    """Returns the kind and the sentence of each override of a run, in the supervisor.

    Asking for the CPU is one only if the GPU was not used too. A script that names the GPU in its
    source compares the two, and may have failed before it got there.
    """
    written = [(kind, sentence) for kind, sentence in events.values("override")]
    distinct = list(dict.fromkeys(written))
    cpus = events.values("asks-for-cpu")
    if cpus and not events.values("uses-gpu") and not _NAMES_A_GPU.search(source):
        distinct.append(("other-device", f"it asks for the device {cpus[0]}"))
    return distinct


def take_overrides(target: str, events: EventLog) -> list[str]:
    """Returns a sentence for each override since the last call, in the script's own process.

    Code that asks for a missing device in a CPU cell did run on the CPU, so that is left out.
    """
    overridden = events.take("override")
    sentences = [sentence for kind, sentence in overridden if kind == "mode" or target != "cpu"]
    cpus_asked_for = events.take("asks-for-cpu")
    if not events.take("uses-gpu"):
        sentences += [f"it asks for the device {name}" for name in cpus_asked_for]
    return sentences


def check_hidden_by_variable(target: str, events: EventLog) -> None:
    """Notes an override if CUDA_VISIBLE_DEVICES now hides the cell's GPU."""
    if target == "cuda" and os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        _note_hidden_gpu(events)


def _note_hidden_gpu(events: EventLog) -> None:
    events.write_override("hidden-gpu", "it hides the GPU")


def has_run_operations(context: Any) -> bool:
    """Says whether TensorFlow has started its runtime, as the first operation does."""
    return getattr(context.context_safe(), "_context_handle", None) is not None


def _watch_looking_for_gpus(
    tf: Any, context: Any, case_folder: str, events: EventLog
) -> Callable[[], None]:
    """Notices a script in a CPU cell that looks for a GPU, and then passes over its work.

    Looking alone means nothing, since many scripts look only to set memory growth.
    """
    from tensorflow.python.client import device_lib

    sessions: list[bool] = []

    def looked(*args: object, **kwargs: object) -> None:
        frame = hooks.caller((*_WAYS_TO_LOOK, "is_gpu_available", "gpu_device_name"))
        if hooks.is_in(case_folder, frame) and "CPU" not in (*args, *kwargs.values()):
            events.write_once("looked-for-gpu")

    def check_work_was_done() -> None:
        if events.has("looked-for-gpu") and not sessions and not has_run_operations(context):
            events.write_omission("missing-gpu", "it looks for a GPU, and runs nothing without one")

    for name in _WAYS_TO_LOOK:
        hooks.observe(context.Context, name, looked)
    hooks.observe(device_lib, "list_local_devices", looked)
    hooks.observe_sessions(tf, lambda *_, **__: sessions.append(True))
    return check_work_was_done


def _watch_the_gpu(tf: Any, context: Any, target: str, events: EventLog) -> Callable[[], None]:
    """Notices a script that hides its cell's GPU, and one that uses it unasked."""

    def chose_visible(_: object, devices: object, device_type: object = None) -> None:
        if device_type in (None, "GPU") and "GPU" not in str(devices):
            _note_hidden_gpu(events)

    def opened_session(
        _: object, target: object = "", graph: object = None, config: Any = None
    ) -> None:
        if config is not None and config.device_count.get("GPU") == 0:
            _note_hidden_gpu(events)

    # At once, and not only at the end, which a crash never reaches.
    hooks.observe(context.Context, "set_visible_devices", chose_visible)
    hooks.observe_sessions(tf, opened_session)
    check_hidden_by_variable(target, events)

    def check_gpu_was_used() -> None:
        chose_visible(None, tf.config.experimental.get_visible_devices("GPU"))
        # What a script does outside its `with tf.device("/CPU:0")` goes to the GPU by itself.
        for value in list(vars(sys.modules["__main__"]).values()):
            if isinstance(value, (tf.Tensor, tf.Variable)) and _kind(value.device) == "GPU":
                events.write_once("uses-gpu")
                break
        # Between two tests, a fixture may be holding a `tf.device` block open.
        open_block = context.context().device_name
        if _kind(open_block) == "CPU":
            events.write_once("asks-for-cpu", open_block)

    return check_gpu_was_used


def _name(device: Any) -> str:
    """Returns the name in a string, `DeviceSpec` or `LogicalDevice`, or "" for a function."""
    name = device.to_string() if hasattr(device, "to_string") else getattr(device, "name", device)
    return name if isinstance(name, str) else ""


def _kind(name: str) -> str:
    """Returns "CPU", "GPU" or "TPU", or "" for a name that leaves the kind open."""
    match = _DEVICE_KIND.search(name)
    return match[1].upper() if match else ""
