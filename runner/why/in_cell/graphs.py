"""Logs and holds tensors inside a graph, where Python cannot see their values.

`Graphs` adds operations that write each watched tensor into a `_Log`, which is read when the graph
has run. Logs are plain int64 variables, since XLA can compile those, and cannot compile
`tf.print` or `tf.py_function`.
"""

from __future__ import annotations

import re
from typing import Any, Callable, NamedTuple

import numpy as np

from .records import Source
from .values import as_array, in_place_of, is_variable

_MOST_AXES = 8
_FIRST_ELEMENT = 1 + _MOST_AXES
"""A row of a log holds the time, then the shape padded with -1, then the elements' bits."""
_ELEMENTS_OF_A_LOG = 2**17
"""About 1 MiB. A log has as many rows as fit into that, from 2 to `_MOST_ROWS`."""
_MOST_ROWS = 2048
_ELEMENTS_IF_UNKNOWN = 2**13
"""The width of a row for a tensor whose size is not known when it is traced."""

_NEVER_RUN = re.compile("keras_graph|scratch_graph")
"""The names of the graphs in which Keras only works out shapes."""
_NUMERIC = re.compile("b?float|complex|u?int|bool")


class Logged(NamedTuple):
    """One entry that a graph has logged."""

    time: int
    source: Source
    key: str
    array: Any
    """None for a value that the log had no room for."""


class _Log(NamedTuple):
    """The variables into which one place in one graph writes its values.

    The rows form a ring, since a dataset's thread may write while the log is read. One further
    row, the last, takes whatever has no room.
    """

    source: Source
    key: str
    dtype: Any
    constant: Any
    """The array, if Python computed it while tracing. The rows then only say when it was met."""
    rows: Any
    written: Any
    read: Any

    def take_unread(self) -> list[Logged]:
        """Returns what was written since the last call."""
        first = int(self.read.numpy())
        end = int(self.written.numpy())
        if first >= end:
            return []
        room = self.rows.shape[0] - 1
        kept = self.rows.numpy()[np.arange(first, min(end, first + room)) % room]
        entries = [Logged(row[0], self.source, self.key, self._array_in(row)) for row in kept]
        for _ in range(end - first - len(kept)):
            entries.append(Logged(kept[-1][0], self.source, self.key, None))
        self.read.assign(end)
        return entries

    def _array_in(self, row: Any) -> Any:
        """Returns the array that a row holds, or None if the row was too short for it."""
        if self.constant is not None:
            return self.constant
        dtype = self.dtype
        shape = [int(side) for side in row[1:_FIRST_ELEMENT] if side >= 0]
        parts = 2 if dtype.is_complex else 1
        size = int(np.prod(shape)) * parts
        bits = row[_FIRST_ELEMENT:]
        if size > len(bits) or len(shape) == _MOST_AXES:
            return None
        if dtype.is_floating or dtype.is_complex:
            as_integers = bits[:size].astype(f"int{8 * dtype.size // parts}")
            return as_integers.view(dtype.as_numpy_dtype).reshape(shape)
        return bits[:size].astype(dtype.as_numpy_dtype).reshape(shape)


class Graphs:
    """Adds operations to a graph that log a tensor, and that hold it at the reference's value."""

    def __init__(self, tf: Any, on_not_held: Callable[[str], None]) -> None:
        self.traced_sites: set[str] = set()
        self._tf = tf
        self._on_not_held = on_not_held
        self._logs: list[_Log] = []
        self._clock: Any = None
        """Counts the entries of all logs, which puts them in order."""
        self._entries_read = 0
        self._turns: dict[str, Any] = {}
        """For each held key, a variable that counts its turns."""

    def after_each_call(self, action: Callable[[], None]) -> None:
        """Makes every `tf.function` call `action` when it returns."""
        function_class: Any = type(self._tf.function(lambda: None))
        real_call = function_class.__call__

        def call(*args: Any, **kwargs: Any) -> Any:
            result = real_call(*args, **kwargs)
            action()
            return result

        function_class.__call__ = call

    def map_in_order(self) -> None:
        """Makes `Dataset.map` sequential. A parallel one would log in another order each time."""
        dataset_class = self._tf.data.Dataset
        real_map = dataset_class.map

        def map_one_by_one(dataset: Any, map_func: Any, *_: Any, **__: Any) -> Any:
            return real_map(dataset, map_func)

        dataset_class.map = map_one_by_one

    def can_log(self, value: Any) -> bool:
        """Says whether the graph that is being traced can log this value."""
        tf = self._tf
        graph = tf.compat.v1.get_default_graph()
        if not graph.building_function or _NEVER_RUN.search(graph.name):
            return False
        with tf.init_scope():
            if not tf.executing_eagerly():
                return False  # TensorFlow 1 has no eager variables to log into.
        if self._is_of_the_graph(value):
            return bool(_NUMERIC.match(tf.as_dtype(value.dtype).name))
        # Python's own conditions, such as whether a variable exists yet, only tell traces apart.
        return not isinstance(value, bool) and as_array(value) is not None

    def log(self, value: Any, source: Source, key: str, wanted: list[Any], turn: int) -> Any:
        """Logs a value, and returns what the script goes on with.

        `wanted` has an array for each turn that is to be held, and None for the others. `turn` is
        the number of turns that the key has had so far.
        """
        tf = self._tf
        if self._clock is None:
            self._clock = self._variable(0)
        if not self._is_of_the_graph(value):
            # Python computed it while tracing, so it is the same in every call and cannot be held.
            self._add_log(source, key, tf.zeros([0], tf.int64), constant=as_array(value))
            if wanted:
                self._on_not_held(key)
            return value
        tensor = tf.convert_to_tensor(value)
        self._add_log(source, key, tf.stop_gradient(tensor))
        if all(array is None for array in wanted):
            return value
        held = self._held(tf.stop_gradient(tensor), key, wanted, turn)
        if is_variable(value):
            value.assign(held)
            return value
        return in_place_of(tensor, held)

    def count_eager_turn(self, key: str) -> None:
        """Tells the graphs that one of the key's turns was taken outside them."""
        if key in self._turns:
            self._turns[key].assign_add(1)

    def take_unread(self) -> list[Logged]:
        """Returns what all graphs have logged since the last call, in order."""
        if self._clock is None or int(self._clock.numpy()) == self._entries_read:
            return []
        entries = [entry for log in self._logs for entry in log.take_unread()]
        self._entries_read += len(entries)
        return sorted(entries, key=lambda entry: entry.time)

    def _is_of_the_graph(self, value: Any) -> bool:
        return bool(self._tf.is_tensor(value)) or is_variable(value)

    def _add_log(self, source: Source, key: str, tensor: Any, constant: Any = None) -> None:
        """Makes a log, and adds the operations that write the tensor into its next row."""
        tf = self._tf
        padding = tf.constant([-1] * _MOST_AXES, tf.int64)
        shape = tf.concat([tf.shape(tensor, out_type=tf.int64), padding], 0)
        bits, width = self._bits_of(tensor)
        room = min(max(_ELEMENTS_OF_A_LOG // (width + 1), 2), _MOST_ROWS)
        rows = self._variable(np.zeros((room + 1, _FIRST_ELEMENT + width), "int64"))
        written = self._variable(0)
        read = self._variable(0)
        row = tf.concat([[self._clock.assign_add(1)], shape[:_MOST_AXES], bits], 0)
        count = written.read_value()
        place = tf.where(count - read < room, count % room, tf.cast(room, tf.int64))
        stored = rows.scatter_nd_update([[place]], [row])
        # The reader trusts every row that has been counted, so the count comes after the row.
        with tf.control_dependencies([getattr(stored, "op", stored)]):
            written.assign_add(1)
        self._logs.append(_Log(source, key, tensor.dtype, constant, rows, written, read))

    def _bits_of(self, tensor: Any) -> tuple[Any, int]:
        """Returns the elements' exact bits as int64, cut or padded to a width, and that width."""
        tf = self._tf
        if tensor.dtype.is_complex:
            tensor = tf.stack([tf.math.real(tensor), tf.math.imag(tensor)], -1)
        if tensor.dtype.is_floating:
            tensor = tf.bitcast(tensor, tf.as_dtype(f"int{8 * tensor.dtype.size}"))
        size = tensor.shape.num_elements()
        width = _ELEMENTS_IF_UNKNOWN if size is None else min(size, _ELEMENTS_OF_A_LOG)
        bits = tf.cast(tf.reshape(tensor, [-1]), tf.int64)
        if size != width:
            bits = tf.concat([bits, tf.zeros([width], tf.int64)], 0)[:width]
        return bits, width

    def _held(self, tensor: Any, key: str, wanted: list[Any], first_turn: int) -> Any:
        """Returns a tensor that is the wanted array in each held turn, and otherwise `tensor`.

        All wanted arrays lie end to end in one constant. Each time the graph runs, it looks up the
        start and the size for its turn, and takes that stretch if the size is the tensor's.
        """
        tf = self._tf
        if key not in self._turns:
            self._turns[key] = self._variable(first_turn)
        # Empty stretches are bool, the one type that changes no other when they are joined. An
        # array of objects cannot be a constant, so it is empty too, and fits no real tensor.
        stretches = [
            np.zeros(0, bool) if array is None or array.dtype == object else array.ravel()
            for array in wanted
        ]
        starts = np.cumsum([0] + [stretch.size for stretch in stretches])
        # No tensor has the size -1, so that marks a free turn. The last stands for all later ones.
        sizes = [-1 if array is None else stretch.size for array, stretch in zip(wanted, stretches)]
        sizes.append(-1)
        # A free turn still gathers, and throws the result away. One spare element makes that safe.
        elements = np.concatenate([*stretches, np.zeros(1, bool)])
        data = tf.constant(elements.astype(tensor.dtype.as_numpy_dtype))

        turn = tf.minimum(self._turns[key].assign_add(1) - 1, len(wanted))
        size = tf.size(tensor, out_type=tf.int64)
        start = tf.gather(tf.constant(starts, tf.int64), turn)
        places = tf.minimum(start + tf.range(size), data.shape[0] - 1)
        fits = tf.equal(tf.gather(tf.constant(sizes, tf.int64), turn), size)
        held = tf.where(fits, tf.reshape(tf.gather(data, places), tf.shape(tensor)), tensor)
        held.set_shape(tensor.shape)
        return held

    def _variable(self, value: Any) -> Any:
        """Makes an int64 variable that outlives the graph which is being traced."""
        # `tf.Variable` goes through `tf.function`, which refuses new ones after its first trace.
        from tensorflow.python.ops.resource_variable_ops import ResourceVariable

        with self._tf.init_scope():
            return ResourceVariable(value, dtype=self._tf.int64, trainable=False)
