"""Predicts with the formats for deployment: TFLite, in either of its runtimes, and ONNX."""

from __future__ import annotations

import importlib
from typing import Any

import numpy as np
import tensorflow as tf

from .predictors import Arrays, Predictor, named


class _Deployed(Predictor):
    def predict(self, values: Arrays) -> Arrays:
        """Gives a model that takes a fixed batch, as most do, its rows in several calls."""
        arrays = self._in_order(values)
        shape = self.signature[0]["shape"]
        batch = shape[0] if shape else None
        if not batch or len(arrays[0]) <= batch:
            return self._invoke(arrays)
        parts = []
        for start in range(0, len(arrays[0]), batch):
            parts.append(self._invoke([array[start : start + batch] for array in arrays]))
        return {
            name: np.concatenate([np.atleast_1d(part[name]) for part in parts]) for name in parts[0]
        }

    def _invoke(self, arrays: list[Any]) -> Arrays:
        raise NotImplementedError


class LiteModel(_Deployed):
    """`names` has the Keras model's inputs and outputs, for a file that was just exported."""

    def __init__(
        self, path: str, *, in_litert: bool, with_delegates: bool, names: list[list[str]] | None
    ) -> None:
        runtime = tf.lite
        if in_litert:
            runtime = importlib.import_module("ai_edge_litert.interpreter")
        options = {}
        if not with_delegates:
            kinds = runtime.OpResolverType if in_litert else tf.lite.experimental.OpResolverType
            options["experimental_op_resolver_type"] = kinds.BUILTIN_WITHOUT_DEFAULT_DELEGATES
        self._interpreter = runtime.Interpreter(model_path=path, **options)
        self._interpreter.allocate_tensors()
        self._inputs = self._interpreter.get_input_details()
        self._outputs = self._interpreter.get_output_details()
        if names and self._interpreter.get_signature_list():
            self._put_in_order(*names)
        super().__init__(list(map(_spec_of, self._inputs)))
        if not names:
            self._keep_the_usual_batch()
        for name, step in named([self._step_of(details) for details in self._outputs]).items():
            if step:
                self.steps[name] = float(step)

    def _keep_the_usual_batch(self) -> None:
        """Feeds it as its users do. Some releases crash once an open batch has been resized."""
        shapes = [spec["shape"] for spec in self.signature]
        if all(len(shape) > 1 and shape[0] is None for shape in shapes):
            for shape in shapes:
                shape[0] = 1

    def _put_in_order(self, inputs: list[str], outputs: list[str]) -> None:
        """Goes by the signature's names, since the converter shuffles the tensors."""
        signature = self._interpreter.get_signature_runner()
        self._inputs = _in_order_of(inputs, signature.get_input_details())
        self._outputs = _in_order_of(outputs, signature.get_output_details())

    def _step_of(self, output: dict[str, Any]) -> float:
        """Returns an output's smallest change if it is quantized, or was until the last step."""
        if output["quantization"][0]:
            return 1
        for operation in getattr(self._interpreter, "_get_ops_details", list)():
            if operation["op_name"] == "DEQUANTIZE" and output["index"] in operation["outputs"]:
                tensors = {one["index"]: one for one in self._interpreter.get_tensor_details()}
                return float(tensors[operation["inputs"][0]]["quantization"][0])
        return 0

    def _invoke(self, arrays: list[Any]) -> Arrays:
        interpreter = self._interpreter
        pairs = list(zip(self._inputs, arrays))
        shapes = {one["index"]: tuple(one["shape"]) for one in interpreter.get_input_details()}
        if any(shapes[details["index"]] != array.shape for details, array in pairs):
            for details, array in pairs:
                interpreter.resize_tensor_input(details["index"], array.shape)
        interpreter.allocate_tensors()
        interpreter.reset_all_variables()
        for details, array in pairs:
            interpreter.set_tensor(
                details["index"], np.char.encode(array) if array.dtype.kind == "U" else array
            )
        interpreter.invoke()
        return named([interpreter.get_tensor(details["index"]) for details in self._outputs])


class OnnxModel(_Deployed):
    def __init__(self, path: str) -> None:
        runtime = importlib.import_module("onnxruntime")
        self._session = runtime.InferenceSession(path, providers=["CPUExecutionProvider"])
        signature = []
        for given in self._session.get_inputs():
            shape = [size if isinstance(size, int) else None for size in given.shape]
            signature.append({"name": given.name, "shape": shape})
        super().__init__(signature)

    def _invoke(self, arrays: list[Any]) -> Arrays:
        feeds = {spec["name"]: array for spec, array in zip(self.signature, arrays)}
        return named(self._session.run(None, feeds))


def _spec_of(details: dict[str, Any]) -> dict[str, Any]:
    dtype = np.dtype(details["dtype"])
    shape = details.get("shape_signature", details["shape"])
    spec = {
        "name": details["name"],
        "shape": [None if size < 0 else int(size) for size in shape],
        "dtype": "string" if dtype.kind in "SUO" else dtype.name,
    }
    scale, zero = details["quantization"]
    if scale and dtype.kind in "iu":
        spec["quantization"] = [float(scale), int(zero)]
    return spec


def _in_order_of(names: list[str], details: dict[str, Any]) -> list[Any]:
    """Orders tensors by the model's names, or else by their own, such as `output_0`."""
    if sorted(names) != sorted(details):
        names = sorted(details, key=lambda name: (len(name), name))
    return [details[name] for name in names]
