"""Finds out on which kinds of device a model computes.

TensorFlow moves an operation to the CPU without a word if it has no GPU kernel, or if the model
was saved with that device. A model can therefore run in a GPU cell and never touch the GPU.
"""

from __future__ import annotations

import tensorflow as tf
from tensorflow.python.eager import context

_ONLY_PASS_VALUES_ON = {
    *("Const", "_EagerConst", "Identity", "IdentityN", "NoOp", "ReadVariableOp"),
    *("_Arg", "_DeviceArg", "_Retval", "_DeviceRetval", "_Send", "_HostSend", "_Recv", "_HostRecv"),
}
"""These are put on a GPU whenever there is one, so they prove nothing."""


def start_recording() -> None:
    """Has TensorFlow keep the placed graph of each function that runs for the first time."""
    context.enable_graph_collection()


def stop_recording() -> list[str]:
    """Returns the kinds of device, such as "GPU", that have computed since `start_recording`."""
    metadata = context.export_run_metadata()
    context.disable_graph_collection()
    devices: set[str] = set()
    for function in metadata.function_graphs:
        for graph in function.partition_graphs:
            computing = [node for node in graph.node if node.op not in _ONLY_PASS_VALUES_ON]
            devices.update(node.device for node in computing)
    if not devices:
        # A function that XLA compiles whole leaves no graph, and nor does an eager operation on
        # old releases. Both run on the default device.
        devices.add(tf.negative(1.0).device)
    kinds = sorted({str(tf.DeviceSpec.from_string(device).device_type) for device in devices})
    if "GPU" in kinds:
        # This tells the harness, which would take a custom layer's `tf.device("/CPU:0")` for a
        # sign that the whole run kept away from the GPU.
        with tf.device("/GPU:0"):
            pass
    return kinds
