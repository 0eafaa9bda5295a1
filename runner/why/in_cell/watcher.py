"""Records the values that a rewritten script computes, and puts the reference's values in the place of chosen ones.

It runs in the cell, so it is Python 3.7. The script loads it with `exec`, which makes AutoGraph leave it alone. A key
names one tensor or number at one site of the script, and an entry is one value of a key. Each entry is written at once
as a line of JSON, so that a crash loses nothing. A graph writes its entries into variables, which XLA can compile too,
and they are read when it has run.
"""

from __future__ import annotations

import base64
import builtins
import contextlib
import hashlib
import inspect
import json
import os
import re
import sys
import threading
from collections import Counter
from typing import Any, Callable, NamedTuple

import numpy as np

_FOLDER = os.path.abspath(os.path.join(".tfmatrix", "why"))
_MOST_ENTRIES = 150_000
_MOST_BYTES, _MOST_BYTES_OF_A_KEY = 12 * 2**20, 2**20
_MOST_PYTHON_VALUES_OF_A_KEY = 1000
_MOST_MEMBERS, _DEEPEST = 64, 4
_MOST_AXES = 8
_ELEMENTS_OF_A_LOG, _ELEMENTS_IF_UNKNOWN, _MOST_ROWS = 2**17, 2**13, 2048
_DRAWS = re.compile(
    r"(?!\w*(GetKey|GetAlg|Grad))\w*(Random|Truncated|Stateful(Uniform|Standard)|Multinomial|Shuffle)"
)
_COMPOSITES = ("RaggedTensor", "SparseTensor", "IndexedSlices")
_LIBRARIES = ("tensorflow", "keras", "tf_keras")


class Source(NamedTuple):
    """Where entries come from."""

    site: str
    is_input: bool
    within: str
    """The statement that was running."""
    label: str = ""
    drew: bool = False
    weight: int = 0
    """The identity of a layer's weight. Its first value counts as drawn."""
    is_python: bool = False
    """Whether the value is one of Python's own numbers."""


class Watcher:
    def __init__(self) -> None:
        with open(os.path.join(_FOLDER, "plan.json")) as file:
            self._plan = json.load(file)
        # A child process that imports the script again must not write into its parent's file.
        self._owner = os.environ.setdefault("TFMATRIX_WATCHED_BY", str(os.getpid()))
        self._file = os.open(
            os.path.join(_FOLDER, "seen.jsonl"), os.O_WRONLY | os.O_CREAT | os.O_APPEND
        )
        self._guard = threading.RLock()
        self._counts: Counter[str] = Counter()
        self._bytes: Counter[str] = Counter()
        self._entries = 0
        self._kept: set[str] = set()
        self._weights: dict[int, Any] = {}
        self._weights_seen: set[int] = set()
        self._running: list[str] = []
        self._drew = False
        self._modules = 0
        self._graphs: Graphs | None = None
        self._layers = Layers(self)

    def begin(self, site: str, state: dict[str, Any]) -> dict[str, Any]:
        """A statement begins. The variables that it mentions are among its inputs."""
        self._hook_libraries()
        self.read_graphs()
        self._state(state, Source(site, True, self.within))
        self._running.append(site)
        return state

    def end(
        self,
        site: str,
        state: dict[str, Any],
        value: Any,
        keeps_value: bool,
        may_change_state: bool,
    ) -> Any:
        self.read_graphs()
        while site in self._running and self._running.pop() != site:
            pass
        source = Source(site, False, site, drew=self.take_draw())
        if may_change_state:
            self._state(state, source)
        return self.watch(value, source) if keeps_value else value

    def result(self, site: str, value: Any) -> Any:
        self.read_graphs()
        return self.watch(value, Source(site, False, site, drew=self.take_draw()))

    def input(self, site: str, value: Any) -> Any:
        self._hook_libraries()
        self.read_graphs()
        return self.watch(value, Source(site, True, self.within, drew=self.take_draw()))

    @staticmethod
    def name(*numbers: int) -> str:
        return ".".join(map(str, numbers))

    @property
    def within(self) -> str:
        return self._running[-1] if self._running else ""

    def take_draw(self) -> bool:
        drew, self._drew = self._drew, False
        return drew

    def watch(self, value: Any, source: Source, path: str = "", depth: int = 0) -> Any:
        """Returns `value` itself, unless a part of it is to be held."""
        if _is_leaf(value):
            return self._leaf(value, source, path)
        if depth == _DEEPEST:
            return value
        if type(value).__name__ in _COMPOSITES:
            nest = sys.modules["tensorflow"].nest
            parts = nest.flatten(value, expand_composites=True)
            held = [
                self._leaf(part, source, f"{path}, part {n + 1}") for n, part in enumerate(parts)
            ]
            return (
                value
                if _are_same(held, parts)
                else nest.pack_sequence_as(value, held, expand_composites=True)
            )
        if isinstance(value, (list, tuple, dict)) and len(value) <= _MOST_MEMBERS:
            return self._members(value, source, path, depth)
        if type(value).__name__ == "History":
            value.history = self.watch(value.history, source, f"{path}.history", depth + 1)
        else:
            self.watch_variables(value, source, path)
        return value

    def watch_variables(self, owner: Any, source: Source, path: str, depth: int = 0) -> None:
        if _is_variable(owner):
            self._leaf(owner, source, path)
        elif (
            hasattr(type(owner), "apply_gradients") or isinstance(owner, type) or depth == _DEEPEST
        ):
            return  # Each Keras lays an optimizer's own variables out differently.
        elif hasattr(type(owner), "add_weight"):
            alike: Counter[str] = Counter()
            for weight in _weights_of(owner):
                shape = str(tuple(weight.shape))
                alike[shape] += 1
                self._weights[id(weight)] = weight
                self._leaf(
                    weight,
                    source._replace(weight=id(weight)),
                    f"{path}, weight {shape} no. {alike[shape]}",
                )
        else:
            for step, part in _parts(owner):
                self.watch_variables(part, source, path + step, depth + 1)

    def read_graphs(self) -> None:
        if self._graphs and not _is_tracing():
            with self._guard:
                for source, key, array in self._graphs.logged():
                    # A cached graph runs for later statements than the one that traced it.
                    if source.within not in self._graphs.traced_sites:
                        source = source._replace(within=self.within)
                    self._write(source, key, array)

    def _members(self, value: Any, source: Source, path: str, depth: int) -> Any:
        names = sorted(value, key=str) if isinstance(value, dict) else range(len(value))
        form = f"the keys {names}" if isinstance(value, dict) else f"{len(value)} items"
        self._leaf(form, source, path)
        held = [self.watch(value[name], source, f"{path}[{name!r}]", depth + 1) for name in names]
        if _are_same(held, [value[name] for name in names]):
            return value
        if isinstance(value, tuple):
            return type(value)(*held) if hasattr(value, "_fields") else tuple(held)
        for name, member in zip(names, held):
            value[name] = member
        return value

    def _state(self, state: dict[str, Any], source: Source) -> None:
        for path, owner in state.items():
            name, _, attribute = path.partition(".")
            if attribute in getattr(owner, "__dict__", ()):
                self.watch_variables(vars(owner)[attribute], source, path)
            elif name != "self" or not inspect.isroutine(getattr(type(owner), attribute, None)):
                self.watch_variables(owner, source, name)

    def _leaf(self, value: Any, source: Source, path: str) -> Any:
        key = f"{source.site}|{'in' if source.is_input else 'out'}|{path}"
        try:
            return self._watched_leaf(
                value, source._replace(is_python=not hasattr(value, "dtype")), key
            )
        except Exception:  # The script must go on. The gap keeps later lines from being blamed.
            self._write(source, key, None)
            return value

    def _watched_leaf(self, value: Any, source: Source, key: str) -> Any:
        wanted = self._plan["held"].get(key, [])
        if _is_tracing():
            if not (self._graphs and self._graphs.can_log(value)):
                return value
            if source.site not in self._graphs.traced_sites:
                self._graphs.traced_sites.add(source.site)
                self._line({"traced": source.site})
            if source.site in self._plan["muted"]:
                return value
            return self._graphs.log(
                value, source, key, [self._decoded(one) for one in wanted], self._counts[key]
            )
        array = _as_array(value)
        if array is None or (
            source.is_python and self._counts[key] >= _MOST_PYTHON_VALUES_OF_A_KEY
        ):
            return value
        with self._guard:
            count = self._counts[key]
            digest = self._write(source, key, array)
            if self._graphs:
                self._graphs.skip(key)
        if count >= len(wanted) or wanted[count] is None or wanted[count]["digest"] == digest:
            return value
        try:
            return _replaced(value, self._decoded(wanted[count]), wanted[count]["dtype"])
        except Exception:
            self._line({"not_held": key})
            return value

    def _decoded(self, value: dict[str, Any] | None) -> Any:
        if value is None:
            return None
        data = base64.b64decode(self._plan["data"][value["digest"]])
        if value["dtype"] == "string":
            return np.array([text.encode("latin-1") for text in json.loads(data)], object).reshape(
                value["shape"]
            )
        stored = {"float": "float64", "int": "int64", "bfloat16": "float32"}.get(
            value["dtype"], value["dtype"]
        )
        return np.frombuffer(data, stored).reshape(value["shape"]).copy()

    def _write(self, source: Source, key: str, array: Any) -> str:
        """An entry with no array is one that was lost."""
        self._counts[key] += 1
        self._entries += 1
        if self._entries > _MOST_ENTRIES + 1:
            return ""
        is_new_weight = bool(source.weight) and source.weight not in self._weights_seen
        self._weights_seen.add(source.weight)
        entry = {
            "key": key,
            "within": source.within,
            "label": source.label,
            "drew": source.drew or is_new_weight,
        }
        if array is None or self._entries > _MOST_ENTRIES:
            self._line(entry)
            return ""
        dtype, data = _encoded(array, source.is_python)
        digest = hashlib.sha1(f"{dtype}{array.shape}".encode() + data).hexdigest()[:16]
        has_room = (
            self._bytes[key] < _MOST_BYTES_OF_A_KEY and self._bytes[""] + len(data) < _MOST_BYTES
        )
        if digest not in self._kept and has_room:
            self._kept.add(digest)
            self._bytes.update({key: len(data), "": len(data)})
            entry["data"] = base64.b64encode(data).decode()
        self._line({**entry, "dtype": dtype, "shape": array.shape, "digest": digest})
        return digest

    def _line(self, fields: dict[str, Any]) -> None:
        if self._owner == str(os.getpid()):
            os.write(
                self._file, (json.dumps({k: v for k, v in fields.items() if v}) + "\n").encode()
            )

    def _hook_libraries(self) -> None:
        """Nothing is imported before the script imports it, for it may set variables first."""
        if len(sys.modules) == self._modules:
            return
        tf = sys.modules.get("tensorflow")
        if self._graphs is None and hasattr(tf, "function"):
            self._graphs = Graphs(tf, lambda key: self._line({"not_held": key}))
            self._graphs.after_each_call(self.read_graphs)
            self._graphs.map_in_order()
            with contextlib.suppress(ImportError):  # Before 2.1.
                from tensorflow.python.framework.op_callbacks import add_op_callback

                add_op_callback(self._note_operation)
        for keras in (
            sys.modules.get("keras"),
            sys.modules.get("tf_keras"),
            getattr(tf, "keras", None),
        ):
            with contextlib.suppress(AttributeError, ImportError):
                if self._plan["uses_keras"]:
                    self._layers.hook(keras.layers.Layer)  # type: ignore[union-attr]
        self._modules = len(sys.modules)

    def _note_operation(self, name: Any, *_: Any, **__: Any) -> None:
        if _DRAWS.match(name.decode() if isinstance(name, bytes) else name):
            self._drew = True


class Layers:
    """Makes each Keras layer a site, with its arguments and weights as inputs. A built-in layer is watched whole."""

    def __init__(self, watcher: Watcher) -> None:
        self._watcher = watcher
        self._hooked: set[type] = set()
        self._sites: dict[int, tuple[Any, str]] = {}
        self._of_each_class: Counter[str] = Counter()
        self._inside_built_in = 0
        self._being_built: dict[int, Source] = {}

    def hook(self, base: Any) -> None:
        if base in self._hooked:
            return
        self._hooked.add(base)
        real_call, real_build = base.__call__, base._maybe_build

        def call(layer: Any, *args: Any, **kwargs: Any) -> Any:
            if self._inside_built_in or hasattr(layer, "fit"):
                return real_call(layer, *args, **kwargs)
            return self._call(real_call, layer, args, kwargs)

        def build(layer: Any, *args: Any, **kwargs: Any) -> Any:
            built = real_build(layer, *args, **kwargs)
            if id(layer) in self._being_built:
                self._watcher.take_draw()
                self._watcher.watch_variables(layer, self._being_built.pop(id(layer)), "")
            return built

        base.__call__, base._maybe_build = call, build

    def _call(self, real_call: Callable[..., Any], layer: Any, args: Any, kwargs: Any) -> Any:
        watcher, kind = self._watcher, type(layer).__name__
        if id(layer) not in self._sites:
            self._of_each_class[kind] += 1
            self._sites[id(layer)] = layer, f"{kind} {self._of_each_class[kind]}"
        source = Source(self._sites[id(layer)][1], True, watcher.within, f"{layer.name} ({kind})")
        has_values = any(
            map(_has_value, args[0] if args and isinstance(args[0], (list, tuple)) else args[:1])
        )
        if has_values:
            args = (watcher.watch(args[0], source._replace(drew=watcher.take_draw())), *args[1:])
            if layer.built:
                watcher.watch_variables(layer, source, "")
            else:
                self._being_built[id(layer)] = source
        is_built_in = type(layer).__module__.startswith(_LIBRARIES) and kind != "Lambda"
        self._inside_built_in += is_built_in
        try:
            output = real_call(layer, *args, **kwargs)
        finally:
            self._inside_built_in -= is_built_in
        if not has_values:
            return output
        watcher.read_graphs()
        return watcher.watch(output, source._replace(is_input=False, drew=watcher.take_draw()))


class Graphs:
    """Adds operations to a graph that log a tensor, and that hold it at the reference's value."""

    def __init__(self, tf: Any, cannot_hold: Callable[[str], None]) -> None:
        self.traced_sites: set[str] = set()
        self._tf = tf
        self._cannot_hold = cannot_hold
        self._clock: Any = None
        self._entries_read = 0
        self._logs: list[tuple[Source, str, Any, Any, Any, Any]] = []
        self._turns: dict[str, Any] = {}

    def after_each_call(self, action: Callable[[], None]) -> None:
        function_class: Any = type(self._tf.function(lambda: None))
        real_call = function_class.__call__

        def call(*args: Any, **kwargs: Any) -> Any:
            result = real_call(*args, **kwargs)
            action()
            return result

        function_class.__call__ = call

    def map_in_order(self) -> None:
        """A parallel map would log its elements in another order each time."""
        dataset_class = self._tf.data.Dataset
        real_map = dataset_class.map

        def map_one_by_one(dataset: Any, map_func: Any, *_: Any, **__: Any) -> Any:
            return real_map(dataset, map_func)

        dataset_class.map = map_one_by_one

    def can_log(self, value: Any) -> bool:
        """Keras also traces graphs that it never runs, and TensorFlow 1 has no eager variables to log into."""
        tf = self._tf
        graph = tf.compat.v1.get_default_graph()
        if not graph.building_function or re.search("keras_graph|scratch_graph", graph.name):
            return False
        with tf.init_scope():
            if not tf.executing_eagerly():
                return False
        if not (tf.is_tensor(value) or _is_variable(value)):
            # Python's own conditions, such as whether a variable has been made yet, say only which trace this is.
            return not isinstance(value, bool) and _as_array(value) is not None
        return bool(re.match("b?float|complex|u?int|bool", tf.as_dtype(value.dtype).name))

    def log(self, value: Any, source: Source, key: str, wanted: list[Any], count: int) -> Any:
        tf = self._tf
        if self._clock is None:
            self._clock = self._variable(0)
        if not (tf.is_tensor(value) or _is_variable(value)):
            # Python computed it while tracing. It is the same in each call, so the graph only logs that it got here.
            self._append(source, key, _as_array(value), tf.zeros([0], tf.int64))
            if wanted:
                self._cannot_hold(key)
            return value
        tensor = tf.convert_to_tensor(value)
        self._append(source, key, tensor.dtype, tf.stop_gradient(tensor))
        if all(one is None for one in wanted):
            return value
        held = self._held(tf.stop_gradient(tensor), key, wanted, count)
        if _is_variable(value):
            value.assign(held)
            return value
        return _in_place_of(tensor, held)

    def skip(self, key: str) -> None:
        """One of the key's turns was taken outside a graph."""
        if key in self._turns:
            self._turns[key].assign_add(1)

    def logged(self) -> list[tuple[Source, str, Any]]:
        """What graphs have logged since the last time, in order."""
        if self._clock is None or int(self._clock.numpy()) == self._entries_read:
            return []
        found: list[tuple[int, tuple[Source, str, Any]]] = []
        for source, key, kind, rows, written, read in self._logs:
            first, end = int(read.numpy()), int(written.numpy())
            if first < end:
                room = rows.shape[0] - 1
                kept = rows.numpy()[np.arange(first, min(end, first + room)) % room]
                found += [(row[0], (source, key, _from_row(row, kind))) for row in kept]
                found += [(kept[-1][0], (source, key, None))] * (end - first - len(kept))
                read.assign(end)
        self._entries_read += len(found)
        return [entry for _, entry in sorted(found, key=lambda pair: pair[0])]

    def _append(self, source: Source, key: str, kind: Any, tensor: Any) -> None:
        """A row holds the time, the shape and the bits. The last row takes whatever has no room.

        The others form a ring, since a dataset's thread may write while the log is read.
        """
        tf = self._tf
        shape = tf.concat(
            [tf.shape(tensor, out_type=tf.int64), tf.constant([-1] * _MOST_AXES, tf.int64)], 0
        )
        if tensor.dtype.is_complex:
            tensor = tf.stack([tf.math.real(tensor), tf.math.imag(tensor)], -1)
        if tensor.dtype.is_floating:
            tensor = tf.bitcast(tensor, tf.as_dtype(f"int{8 * tensor.dtype.size}"))
        size = tensor.shape.num_elements()
        width = _ELEMENTS_IF_UNKNOWN if size is None else min(size, _ELEMENTS_OF_A_LOG)
        bits = tf.cast(tf.reshape(tensor, [-1]), tf.int64)
        if size != width:
            bits = tf.concat([bits, tf.zeros([width], tf.int64)], 0)[:width]
        room = min(max(_ELEMENTS_OF_A_LOG // (width + 1), 2), _MOST_ROWS)
        rows = self._variable(np.zeros((room + 1, 1 + _MOST_AXES + width), "int64"))
        written, read = self._variable(0), self._variable(0)
        row = tf.concat([[self._clock.assign_add(1)], shape[:_MOST_AXES], bits], 0)
        count = written.read_value()
        place = tf.where(count - read < room, count % room, tf.cast(room, tf.int64))
        stored = rows.scatter_nd_update([[place]], [row])
        with tf.control_dependencies([getattr(stored, "op", stored)]):
            written.assign_add(1)
        self._logs.append((source, key, kind, rows, written, read))

    def _held(self, tensor: Any, key: str, wanted: list[Any], count: int) -> Any:
        tf = self._tf
        if key not in self._turns:
            self._turns[key] = self._variable(count)
        flat = [
            np.zeros(0, bool) if one is None or one.dtype == object else one.ravel()
            for one in wanted
        ]
        sizes = [-1 if one is None else part.size for one, part in zip(wanted, flat)] + [-1]
        starts = np.cumsum([0] + [part.size for part in flat])
        data = tf.constant(
            np.concatenate([*flat, np.zeros(1, bool)]).astype(tensor.dtype.as_numpy_dtype)
        )
        turn = tf.minimum(self._turns[key].assign_add(1) - 1, len(wanted))
        size = tf.size(tensor, out_type=tf.int64)
        places = tf.minimum(
            tf.gather(tf.constant(starts, tf.int64), turn) + tf.range(size), data.shape[0] - 1
        )
        fits = tf.equal(tf.gather(tf.constant(sizes, tf.int64), turn), size)
        held = tf.where(fits, tf.reshape(tf.gather(data, places), tf.shape(tensor)), tensor)
        held.set_shape(tensor.shape)
        return held

    def _variable(self, value: Any) -> Any:
        """`tf.Variable` would go through tf.function, which refuses new variables after its first trace."""
        from tensorflow.python.ops.resource_variable_ops import ResourceVariable

        with self._tf.init_scope():
            return ResourceVariable(value, dtype=self._tf.int64, trainable=False)


def _from_row(row: Any, kind: Any) -> Any:
    """`kind` is the tensor's dtype, or the array itself where Python computed it. None if it had no room."""
    if isinstance(kind, np.ndarray):
        return kind
    shape = [int(side) for side in row[1 : 1 + _MOST_AXES] if side >= 0]
    parts = 2 if kind.is_complex else 1
    size, bits = int(np.prod(shape)) * parts, row[1 + _MOST_AXES :]
    if size > len(bits) or len(shape) == _MOST_AXES:
        return None
    if kind.is_floating or kind.is_complex:
        return (
            bits[:size]
            .astype(f"int{8 * kind.size // parts}")
            .view(kind.as_numpy_dtype)
            .reshape(shape)
        )
    return bits[:size].astype(kind.as_numpy_dtype).reshape(shape)


def _is_tracing() -> bool:
    tf = sys.modules.get("tensorflow")
    return hasattr(tf, "executing_eagerly") and not tf.executing_eagerly()  # type: ignore[union-attr]


def _is_variable(value: Any) -> bool:
    is_alike = all(hasattr(type(value), name) for name in ("assign", "dtype", "numpy"))
    return is_alike and type(value).__module__.startswith(_LIBRARIES)


def _has_value(value: Any) -> bool:
    """False for the placeholders from which Keras builds a model."""
    kind = type(value).__name__
    if "KerasTensor" in kind or (
        kind in ("Tensor", "SymbolicTensor") and hasattr(value, "op") and not _is_tracing()
    ):
        return False
    return kind in _COMPOSITES or (_is_leaf(value) and hasattr(value, "dtype"))


def _is_leaf(value: Any) -> bool:
    if (
        value is None
        or isinstance(value, (bool, int, float, complex, np.ndarray, np.generic))
        or _is_variable(value)
    ):
        return True
    if type(value) is list and value and all(type(item) is float for item in value):
        return True
    kind = type(value)
    is_tensor = kind.__name__ in (
        "EagerTensor",
        "SymbolicTensor",
        "Tensor",
        "ArrayImpl",
        "Parameter",
    )
    return is_tensor and kind.__module__.startswith(("tensorflow", "jax", "torch"))


def _are_same(first: list[Any], second: list[Any]) -> bool:
    return all(one is other for one, other in zip(first, second))


def _weights_of(layer: Any) -> list[Any]:
    """None yet, while Keras has put off making them."""
    try:
        weights = layer.variables if hasattr(layer, "update_state") else layer.weights
    except ValueError:
        return []
    return [weight for weight in weights if getattr(weight, "_value", weight) is not None]


def _parts(owner: Any) -> list[tuple[str, Any]]:
    """Those of a container, or of an instance of one of the script's own classes."""
    if isinstance(owner, (list, tuple, dict)):
        pairs = owner.items() if isinstance(owner, dict) else enumerate(owner)
        return (
            [(f"[{name!r}]", part) for name, part in pairs] if len(owner) <= _MOST_MEMBERS else []
        )
    home = getattr(sys.modules.get(type(owner).__module__), "__file__", None) or ""
    if not os.path.abspath(home).startswith(os.path.dirname(os.path.dirname(_FOLDER))) or not home:
        return []
    attributes = getattr(owner, "__dict__", {}).items()
    return [
        (f".{name}", part)
        for name, part in attributes
        if not name.startswith(("_self_", "_tf_", "_name"))
    ]


def _as_array(value: Any) -> Any:
    """None for what has no elements that can be compared."""
    try:
        if value is None or isinstance(value, str):
            return np.array(str(value), object)
        plain = value.detach().cpu() if hasattr(value, "detach") else value
        array = np.array(plain.numpy() if hasattr(plain, "numpy") else plain)
    except Exception:
        return None
    if array.dtype.kind in "SUO":
        return (
            array.astype(object)
            if all(isinstance(item, (str, bytes)) for item in array.flat)
            else None
        )
    return array if array.dtype.name == "bfloat16" or array.dtype.kind in "biufc" else None


def _encoded(array: Any, is_python: bool) -> tuple[str, bytes]:
    """In the form of `model.printed.Value`."""
    if array.dtype == object:
        texts = [
            item.decode("latin-1") if isinstance(item, bytes) else ascii(item)[1:-1]
            for item in array.flat
        ]
        return "string", json.dumps(texts).encode()
    if array.dtype.name == "bfloat16":
        return "bfloat16", array.astype("float32").tobytes()
    names = {"float64": "float", "int64": "int"} if is_python else {}
    return names.get(array.dtype.name, array.dtype.name), array.tobytes()


def _replaced(value: Any, array: Any, dtype: str) -> Any:
    """`array` as the same kind of thing as `value`. It raises where that cannot be."""
    home = type(value).__module__.partition(".")[0]
    if array.dtype == object and array.shape == () and array[()] == b"None":
        return None
    if _is_variable(value):
        value.assign(array)
        return value
    if home in ("jax", "jaxlib", "torch"):
        held = sys.modules["keras"].ops.convert_to_tensor(array, dtype)
        return (
            held + (value - value.detach()).nan_to_num()
            if getattr(value, "requires_grad", False)
            else held
        )
    if home.startswith("tensorflow") or (value is None and array.dtype != object):
        tf = sys.modules["tensorflow"]
        held = tf.constant(array, value.dtype if dtype in ("float", "int") else dtype)
        is_alike = value is not None and (held.dtype, held.shape) == (value.dtype, value.shape)
        return _in_place_of(value, held) if is_alike else held
    if array.dtype == object:
        raise TypeError("the form of a container cannot be held")
    return (
        array.tolist()
        if home == "builtins"
        else array
        if isinstance(value, np.ndarray)
        else array[()]
    )


def _in_place_of(tensor: Any, held: Any) -> Any:
    """Gradients pass through to `tensor`, and Keras's mask stays."""
    tf = sys.modules["tensorflow"]
    if tensor.dtype.is_floating or tensor.dtype.is_complex:
        held = tf.custom_gradient(lambda own, given: (tf.identity(given), lambda up: (up, None)))(
            tensor, held
        )
    with contextlib.suppress(AttributeError):
        held._keras_mask = tensor._keras_mask
    return held


if __name__ == "tfmatrix_watcher":
    setattr(builtins, "_tfmatrix_why", Watcher())  # noqa: B010
