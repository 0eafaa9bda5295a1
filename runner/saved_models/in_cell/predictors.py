"""Loads each format as its user would, and gives them all one way to predict.

`load` returns a `Predictor`: a `KerasModel`, a `SavedModel` or a `LiteModel`.
"""

from __future__ import annotations

import contextlib
import functools
import glob
import os
from typing import Any, Callable, Dict

import numpy as np
import tensorflow as tf

from . import graphs

Arrays = Dict[str, Any]
_BATCH = 64
_MOST_WORDS = 200


class Predictor:
    """A loaded model, which takes and gives NumPy arrays by name."""

    def __init__(self, signature: list[dict[str, Any]]) -> None:
        self.signature = signature
        """Each input's name, shape and dtype, and what is known of its values. It may be empty."""
        self.floats: list[str] = []
        """The dtypes that it computes in, which decide how much rounding there is."""

    def predict(self, values: Arrays) -> Arrays:
        raise NotImplementedError

    def follow_the_mode(self) -> None:
        """Predicts through a `tf.function` of ours from now on.

        The harness puts the cell's mode in force in such a function: it runs it eagerly, traces it
        or compiles it with XLA.
        """
        raise NotImplementedError

    def _in_order(self, values: Arrays) -> list[Any]:
        """Returns the arrays in the order of the inputs, by name if the names have survived."""
        names = [spec["name"] for spec in self.signature]
        if sorted(names) == sorted(values):
            return [values[name] for name in names]
        return list(values.values())


def load(
    form: str, path: str, custom_objects: dict[str, Any], options: dict[str, Any]
) -> Predictor:
    if form == "tflite":
        return LiteModel(path)
    if form == "savedmodel":
        return SavedModel(path)
    return KerasModel(
        tf.keras.models.load_model(path, custom_objects=custom_objects or None, **options)
    )


class KerasModel(Predictor):
    def __init__(self, model: Any) -> None:
        super().__init__(graphs.signature_of(model, _MOST_WORDS))
        self.model = model
        self._step: Callable[[Any], Any] | None = None
        fixed_batch = self.signature[0]["shape"][0] if self.signature else None
        self._batch: int = fixed_batch or _BATCH
        layers = graphs.all_layers(model)
        self.floats = sorted(
            {str(getattr(layer, "compute_dtype", None) or layer.dtype) for layer in layers}
        )
        self._stateful = [
            layer
            for layer in layers
            if getattr(layer, "stateful", False) and hasattr(layer, "states")
        ]

    def follow_the_mode(self) -> None:
        """Wraps the step itself: old Keras has no `jit_compile`, and Keras 3 may drop it."""
        model = self.model
        if graphs.IS_KERAS_3 and graphs.keras.backend.backend() != "tensorflow":
            return  # No function of TensorFlow's can run it, which the harness will report.

        def step(batch: Any) -> Any:
            if hasattr(model, "predict_step"):
                return model.predict_step((batch,))
            return model(batch, training=False)

        self._step = tf.function(step)

    def predict(self, values: Arrays) -> Arrays:
        rows = len(next(iter(values.values())))
        if self._step:
            return _named(_in_batches(self._step, self._begin(values), rows, self._batch))
        if rows <= self._batch:  # `predict` runs the same function, and is far slower to start.
            return _named(self.model.predict_on_batch(self._begin(values)))
        return _named(self.model.predict(self._begin(values), batch_size=self._batch, verbose=0))

    def layer_outputs(
        self, values: Arrays, keep: Callable[[Any], Any]
    ) -> list[tuple[dict[str, Any], Any]]:
        """Runs one batch eagerly, and returns each call of a layer with `keep` of its output."""
        calls = []

        def watch(layer: Any, path: list[str]) -> None:
            call = layer.call

            @functools.wraps(call)
            def watched(*args: Any, **kwargs: Any) -> Any:
                result = call(*args, **kwargs)
                if tf.executing_eagerly():
                    for output in _named(result).values():
                        calls.append(({"path": path, "kind": type(layer).__name__}, keep(output)))
                return result

            object.__setattr__(layer, "call", watched)  # Past Keras's tracking of attributes.

        for layer, path in graphs.innermost_layers(self.model):
            watch(layer, path)
        first_batch = {name: array[: self._batch] for name, array in values.items()}
        self.model(self._begin(first_batch), training=False)
        return calls

    def _begin(self, values: Arrays) -> Any:
        """Resets stateful layers, and returns the inputs in the structure that the model takes."""
        for layer in self._stateful:
            reset = getattr(layer, "reset_state", None) or layer.reset_states  # Keras 3, or 2.
            reset()
        tensors = [tf.constant(array) for array in self._in_order(values)]
        structure = graphs.input_structure(self.model)
        if isinstance(structure, dict) or len(tf.nest.flatten(structure)) == len(tensors) > 1:
            return tf.nest.pack_sequence_as(structure, tensors)
        return tensors[0] if len(tensors) == 1 else tensors


class SavedModel(Predictor):
    """Calls the signature `serving_default`, or else the first, or else the object itself."""

    def __init__(self, path: str) -> None:
        self._loaded = tf.compat.v2.saved_model.load(path)
        signatures = dict(self._loaded.signatures)
        name = "serving_default" if "serving_default" in signatures else min(signatures, default="")
        self._function = signatures.get(name)
        super().__init__([graphs.spec_of(*named) for named in sorted(self._inputs().items())])
        for spec in self.signature:
            if spec["dtype"] == "string":
                spec["words"] = _words_in(path)
        self._step: Callable[[list[Any]], Any] = self._call

    def _inputs(self) -> dict[str, Any]:
        """Returns a tensor or a spec for each input, by name."""
        if self._function:
            return dict(zip(self._function._arg_keywords, self._function.inputs))
        call = getattr(self._loaded, "__call__", None)  # noqa: B004
        traces = getattr(call, "concrete_functions", [])
        arguments = traces[0].structured_input_signature[0] if traces else ()
        return {
            f"input {index}": argument
            for index, argument in enumerate(arguments)
            if isinstance(argument, tf.TensorSpec)
        }

    def follow_the_mode(self) -> None:
        self._step = tf.function(self._call, autograph=False)

    def predict(self, values: Arrays) -> Arrays:
        return _named(self._step([tf.constant(array) for array in self._in_order(values)]))

    def _call(self, tensors: list[Any]) -> Any:
        if not self._function:
            return self._loaded(*tensors)
        names = [spec["name"] for spec in self.signature]
        return self._function(**dict(zip(names, tensors)))


class LiteModel(Predictor):
    def __init__(self, path: str) -> None:
        self._interpreter = tf.lite.Interpreter(model_path=path)
        self._interpreter.allocate_tensors()
        super().__init__([])
        for details in self._interpreter.get_input_details():
            shape = details.get("shape_signature", details["shape"])
            dtype = np.dtype(details["dtype"])
            self.signature.append(
                {
                    "name": details["name"],
                    "shape": [None if size < 0 else int(size) for size in shape],
                    "dtype": "string" if dtype.kind in "SUO" else dtype.name,
                }
            )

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
        interpreter = self._interpreter
        pairs = list(zip(interpreter.get_input_details(), arrays))
        if any(tuple(details["shape"]) != array.shape for details, array in pairs):
            for details, array in pairs:
                interpreter.resize_tensor_input(details["index"], array.shape)
        interpreter.allocate_tensors()
        interpreter.reset_all_variables()
        for details, array in pairs:
            interpreter.set_tensor(
                details["index"], np.char.encode(array) if array.dtype.kind == "U" else array
            )
        interpreter.invoke()
        return _named(
            [
                interpreter.get_tensor(details["index"])
                for details in interpreter.get_output_details()
            ]
        )


def _in_batches(step: Callable[[Any], Any], inputs: Any, rows: int, batch_size: int) -> Any:
    """Calls `step` on one batch of the rows at a time, and joins the outputs as `predict` does."""
    if rows <= batch_size:
        return step(inputs)

    def batch_from(start: int) -> Any:
        return tf.nest.map_structure(lambda tensor: tensor[start : start + batch_size], inputs)

    def joined(*parts: Any) -> Any:
        return tf.concat(parts, axis=0) if parts[0].shape.rank else tf.stack(parts)

    outputs = [step(batch_from(start)) for start in range(0, rows, batch_size)]
    return tf.nest.map_structure(joined, *outputs)


def _named(outputs: Any, name: str = "") -> Arrays:
    """Returns an array for each tensor of a structure, under a name such as "['a'][0]"."""
    if isinstance(outputs, dict):
        parts = [(f"[{key!r}]", part) for key, part in sorted(outputs.items())]
    elif isinstance(outputs, (list, tuple)) and len(outputs) == 1:
        parts = [("", outputs[0])]  # Releases disagree on whether a lone output is in a list.
    elif isinstance(outputs, (list, tuple)):
        parts = [(f"[{index}]", part) for index, part in enumerate(outputs)]
    else:
        return {} if outputs is None else {name: _array(outputs)}
    arrays = {}
    for subscript, part in parts:
        arrays.update(_named(part, name + subscript))
    return arrays


def _array(tensor: Any) -> Any:
    """Returns a tensor as a dense array, in a dtype that any NumPy reads without unpickling."""
    if isinstance(tensor, tf.RaggedTensor):
        tensor = tensor.to_tensor()
    elif isinstance(tensor, tf.SparseTensor):
        tensor = tf.sparse.to_dense(tf.sparse.reorder(tensor))
    array = np.asarray(tensor)
    if array.dtype.kind in "OS":
        texts = [
            item.decode(errors="backslashreplace") if isinstance(item, bytes) else str(item)
            for item in array.flat
        ]
        return np.array(texts, dtype=str).reshape(array.shape)
    return array.astype("float32") if array.dtype.name == "bfloat16" else array


def _words_in(folder: str) -> list[str]:
    """Returns some of a SavedModel's vocabulary, from its assets and the keys of its tables."""
    words = []
    for path in sorted(filter(os.path.isfile, glob.glob(os.path.join(folder, "assets", "*")))):
        with open(path, errors="ignore") as file:
            words += file.read(2**14).split()
    with contextlib.suppress(tf.errors.OpError, ValueError):
        variables = tf.train.load_checkpoint(os.path.join(folder, "variables", "variables"))
        for name, dtype in sorted(variables.get_variable_to_dtype_map().items()):
            if dtype == tf.string and name.endswith("-keys"):
                words += sorted(_array(variables.get_tensor(name)).tolist())
    return words[:: len(words) // _MOST_WORDS + 1]
