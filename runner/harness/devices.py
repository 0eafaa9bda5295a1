"""Notices a script that wants another device than its cell has. TensorFlow would run it on what there is, silently."""

from __future__ import annotations

import os
import re
import sys
from typing import Any, Callable

from . import hooks
from .events import EventLog, Events

_DEVICE_KIND = re.compile(r"(?:^|[/:])(?:XLA_)?(CPU|GPU|TPU)(?::|$)", re.IGNORECASE)
_NAMES_A_GPU = re.compile(rb"""(?im)^[^#\n]*["'](?:/?(?:device:)?GPU:\d|/(?:device:)?GPU["'])""")
_WAYS_TO_ENTER = ("device", "device_v2", "combined")
_WAYS_TO_LOOK = ("list_physical_devices", "list_logical_devices", "get_visible_devices", "num_gpus")


def watch(tf: Any, target: str, case_folder: str, events: EventLog) -> Callable[[], None]:
    """Returns the checks to make when the script has ended."""
    from tensorflow.python.eager import context

    def asked_for(*devices: Any) -> None:
        for name in map(_name, devices):
            if _kind(name) == "GPU" and target != "cpu":
                events.write_once("uses-gpu")
            elif _kind(name) == "CPU" and target != "cpu":
                events.write_once("asks-for-cpu", name)
            elif _kind(name) not in ("", "CPU"):
                kind = "missing-gpu" if _kind(name) == "GPU" else "other-device"
                events.write_override(kind, f"it asks for the device {name}")

    def entered_device(_: object, device: object) -> None:
        # Libraries put some of their work on the CPU of their own accord, but never on a device that is not there.
        is_missing = _kind(_name(device)) not in ("CPU", "CPU" if target == "cpu" else "GPU")
        if is_missing or hooks.is_in(case_folder, hooks.caller(_WAYS_TO_ENTER)):
            asked_for(device)

    def made_strategy(_: object, *args: Any, **kwargs: Any) -> None:
        devices = next(
            iter([*args, *map(kwargs.get, {"device", "devices", "compute_devices"} & set(kwargs))]),
            (),
        )
        asked_for(*(devices if isinstance(devices, (list, tuple)) else [devices]))

    hooks.observe(context.Context, "device", entered_device)
    hooks.observe(tf.Graph, "device", entered_device)
    for api in (tf.compat.v1.distribute, tf.compat.v2.distribute):
        for strategy in (
            api.OneDeviceStrategy,
            api.MirroredStrategy,
            api.experimental.CentralStorageStrategy,
        ):
            hooks.observe(strategy, "__init__", made_strategy)
    if target == "cpu":
        return _watch_looking_for_gpus(tf, context, case_folder, events)
    return _watch_the_gpu(tf, context, target, events)


def overrides(events: Events, source: bytes) -> list[tuple[str, str]]:
    """In the supervisor. A script that names the GPU beside the CPU compares the two, and may end between them."""
    found = list(dict.fromkeys((kind, sentence) for kind, sentence in events.values("override")))
    if not events.values("uses-gpu") and not _NAMES_A_GPU.search(source):
        for name in events.values("asks-for-cpu")[:1]:
            found.append(("other-device", f"it asks for the device {name}"))
    return found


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
    return getattr(context.context_safe(), "_context_handle", None) is not None


def _watch_looking_for_gpus(
    tf: Any, context: Any, case_folder: str, events: EventLog
) -> Callable[[], None]:
    """Many scripts look only to set memory growth. One that looks and then does nothing has passed over its work."""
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
    hooks.observe(
        tf.compat.v1.Session.__mro__[1], "__init__", lambda *_, **__: sessions.append(True)
    )
    return check_work_was_done


def _watch_the_gpu(tf: Any, context: Any, target: str, events: EventLog) -> Callable[[], None]:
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
    hooks.observe(tf.compat.v1.Session.__mro__[1], "__init__", opened_session)
    check_hidden_by_variable(target, events)

    def check_gpu_was_used() -> None:
        """What a script does outside its `with tf.device("/CPU:0")` goes to the GPU without being told to."""
        chose_visible(None, tf.config.experimental.get_visible_devices("GPU"))
        kept = vars(sys.modules["__main__"]).values()
        if any(
            isinstance(one, (tf.Tensor, tf.Variable)) and _kind(one.device) == "GPU" for one in kept
        ):
            events.write_once("uses-gpu")
        # Between two tests, a fixture may be holding a `tf.device` block open.
        open_block = context.context().device_name
        if _kind(open_block) == "CPU":
            events.write_once("asks-for-cpu", open_block)

    return check_gpu_was_used


def _name(device: Any) -> str:
    """Of a string, a `DeviceSpec` or a `LogicalDevice`. A function that chooses devices has none."""
    name = device.to_string() if hasattr(device, "to_string") else getattr(device, "name", device)
    return name if isinstance(name, str) else ""


def _kind(name: str) -> str:
    found = _DEVICE_KIND.search(name)
    return found[1].upper() if found else ""
