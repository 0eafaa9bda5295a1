"""Prints, as JSON, TensorFlow's version and where four operations ran with soft placement off.

Each needs another part of a GPU's software: cuBLAS, cuDNN, and TensorFlow's own kernels.
"""

from __future__ import annotations

import ctypes
import glob
import json
import os
import re
import sys
from pathlib import Path
from typing import Any, Callable

import numpy as np
import tensorflow as tf

_CUDA_LIBRARIES = ("cudart", "cublas", "cufft", "curand", "cusolver", "cusparse", "cudnn", "cupti")
_KNOWN_ANSWERS: dict[str, tuple[Callable[[Any], Any], list[float]]] = {
    "a matrix product": (lambda matrix: tf.matmul(matrix, matrix), [7, 10, 15, 22]),
    "a large matrix product": (
        lambda matrix: tf.matmul(_tiled(matrix), _tiled(matrix))[:2, :2],
        [448, 640, 960, 1408],
    ),
    "an element-wise sum": (lambda matrix: matrix + tf.square(matrix), [2, 6, 12, 20]),
    "a convolution": (
        lambda matrix: tf.nn.conv2d(
            tf.reshape(matrix, [1, 2, 2, 1]), tf.ones([2, 2, 1, 1]), 1, "SAME"
        ),
        [10, 6, 7, 4],
    ),
}


def _tiled(matrix: Any) -> Any:
    return tf.tile(matrix, [64, 64])


def facts(kind: str) -> dict[str, Any]:
    """Returns the version, the cards, and the outcome of the first operation that goes wrong."""
    if not tf.executing_eagerly():
        tf.compat.v1.enable_eager_execution()
    gpus = tf.config.experimental.list_physical_devices("GPU")
    found: dict[str, Any] = {"version": tf.__version__, "gpus": len(gpus)}
    if gpus and hasattr(tf.config.experimental, "get_device_details"):
        details = tf.config.experimental.get_device_details(gpus[0])
        found.update(
            name=details.get("device_name", ""), capability=details.get("compute_capability")
        )
        found["built_for"] = [
            *map(str, tf.sysconfig.get_build_info().get("cuda_compute_capabilities", ()))
        ]
    if kind == "GPU" and not gpus:
        return found
    tf.config.set_soft_device_placement(False)
    for name, (operation, answer) in _KNOWN_ANSWERS.items():
        found["operation"] = name
        try:
            with tf.device(f"/{kind}:0"):
                # From an array, since a NumPy that does not fit the release crashes only on one.
                result = operation(tf.constant(np.array([[1, 2], [3, 4]], np.float32)))
            found["placed_on"] = result.device.split(":")[-2]
            found["right_value"] = result.numpy().round(2).ravel().tolist() == answer
        except Exception as error:
            found["failure"] = f"{type(error).__name__}: {error}"[:300]
        if "failure" in found or found["placed_on"] != kind or not found["right_value"]:
            break
    return found


def cuda_libraries() -> dict[str, str]:
    """Returns why each CUDA library that this build asks for does not load, or "" if it does.

    With no driver, TensorFlow tries none of them itself.
    """
    include = os.path.join(glob.escape(tf.sysconfig.get_include()), "**", "cuda_config.h")
    headers = [Path(path).read_text() for path in glob.glob(include, recursive=True)]
    versions = dict(re.findall(r'#define TF_(\w+)_VERSION "([\d.]+)"', "".join(headers)))
    libraries = {}
    for name in _CUDA_LIBRARIES if versions else ():
        shared = versions.get("CUDA_LIB") if name not in ("cudart", "cupti") else None
        version = versions.get(name.upper()) or shared or versions["CUDA"]
        try:
            ctypes.CDLL(f"lib{name}.so.{version}")
            libraries[f"lib{name}.so.{version}"] = ""
        except OSError as error:
            libraries[f"lib{name}.so.{version}"] = str(error)
    return libraries


if __name__ == "__main__":
    wanted = "CPU" if sys.argv[1] == "cpu" else "GPU"
    report = facts(wanted)
    if sys.argv[1] == "cuda" and not report["gpus"]:
        report["libraries"] = cuda_libraries()
    print("\n" + json.dumps(report))
    if "--insist" in sys.argv:
        sys.exit(0 if report.get("placed_on") == wanted and report.get("right_value") else 1)
