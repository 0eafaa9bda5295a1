"""The object that a rewritten script calls at each of its sites.

`Watcher` takes each value apart into its tensors and numbers, records those, and returns the value
with any held parts replaced. `why/rewriting.py` inserts the calls.
"""

from __future__ import annotations

import contextlib
import inspect
import os
import re
import sys
import threading
from collections import Counter
from typing import Any

from .graphs import Graphs
from .layers import Layers
from .records import Plan, Record, Source
from .values import as_array, is_composite, is_leaf, is_tracing, is_variable, replaced

_MOST_MEMBERS = 64
_DEEPEST = 4
"""Containers that are larger or more deeply nested than these two are not looked into."""
_MOST_PYTHON_VALUES_OF_A_KEY = 1000
"""A plain Python loop may run millions of times, and would use up the record."""

# The names of TensorFlow's random operations. Those that only derive a generator's key or
# algorithm, and gradients, draw nothing.
_DRAWS = re.compile(
    r"(?!\w*(GetKey|GetAlg|Grad))"
    r"\w*(Random|Truncated|Stateful(Uniform|Standard)|Multinomial|Shuffle)"
)
_BOOKKEEPING = ("_self_", "_tf_", "_name")
"""TensorFlow adds attributes that begin so to a `tf.Module`."""


class Watcher:
    """Records a script's values, and holds those that the plan names.

    The script calls `begin` and `end` around a statement, `result` around one operation, and
    `input` on a function's argument. The other public methods are for `Layers`.
    """

    def __init__(self, folder: str) -> None:
        """`folder` holds the plan and the record, and lies two levels below the user's files."""
        self._users_folder = os.path.dirname(os.path.dirname(folder))
        self._plan = Plan(folder)
        self._record = Record(folder)
        self._lock = threading.RLock()
        self._running: list[str] = []
        """The sites of the statements that have begun and not ended, the innermost last."""
        self._drew = False
        self._weights: dict[int, Any] = {}
        """Keeps each weight alive, so that no later one gets its `id`."""
        self._modules_when_hooked = 0
        self._graphs: Graphs | None = None
        self._layers = Layers(self)

    def begin(self, site: str, state: dict[str, Any]) -> dict[str, Any]:
        """Starts a statement. `state` has the variables that it mentions, which are its inputs."""
        self._hook_libraries()
        self.read_graphs()
        self._watch_state(state, Source(site, True, self.within))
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
        """Ends a statement, and returns the value that the script goes on with."""
        self.read_graphs()
        if site in self._running:
            # Inner statements that raised an exception have never ended.
            while self._running.pop() != site:
                pass
        source = Source(site, False, site, drew=self.take_draw())
        if may_change_state:
            self._watch_state(state, source)
        return self.watch(value, source) if keeps_value else value

    def result(self, site: str, value: Any) -> Any:
        """Watches the result of one operation within a statement."""
        self.read_graphs()
        return self.watch(value, Source(site, False, site, drew=self.take_draw()))

    def input(self, site: str, value: Any) -> Any:
        """Watches an argument of one of the script's functions."""
        self._hook_libraries()
        self.read_graphs()
        return self.watch(value, Source(site, True, self.within, drew=self.take_draw()))

    @staticmethod
    def name(*numbers: int) -> str:
        """Spells a site's name, for places in the script where no quotes may stand."""
        return ".".join(map(str, numbers))

    @property
    def within(self) -> str:
        """The site of the innermost statement that is running."""
        return self._running[-1] if self._running else ""

    def take_draw(self) -> bool:
        """Says whether a random operation has run since the last call."""
        drew = self._drew
        self._drew = False
        return drew

    def watch(self, value: Any, source: Source, path: str = "", depth: int = 0) -> Any:
        """Records each part of a value. Returns the value itself, unless a part is to be held."""
        if is_leaf(value):
            return self._watch_leaf(value, source, path)
        if depth == _DEEPEST:
            return value
        if is_composite(value):
            return self._watch_composite(value, source, path)
        if isinstance(value, (list, tuple, dict)) and len(value) <= _MOST_MEMBERS:
            return self._watch_members(value, source, path, depth)
        if type(value).__name__ == "History":  # What Keras's `fit` returns.
            value.history = self.watch(value.history, source, f"{path}.history", depth + 1)
        else:
            self.watch_variables(value, source, path)
        return value

    def watch_variables(self, owner: Any, source: Source, path: str, depth: int = 0) -> None:
        """Records the variables that an object holds. Those that are held are assigned in place."""
        if is_variable(owner):
            self._watch_leaf(owner, source, path)
            return
        # Each Keras lays out an optimizer's own variables differently, so they cannot be compared.
        is_optimizer = hasattr(type(owner), "apply_gradients")
        if is_optimizer or isinstance(owner, type) or depth == _DEEPEST:
            return
        if hasattr(type(owner), "add_weight"):
            self._watch_weights(owner, source, path)
            return
        for step, part in self._parts_of(owner):
            self.watch_variables(part, source, path + step, depth + 1)

    def read_graphs(self) -> None:
        """Records what graphs have logged since the last call."""
        if self._graphs is None or is_tracing():
            return
        with self._lock:
            for _, source, key, array in self._graphs.take_unread():
                # A cached graph also runs for later statements than the one that traced it.
                if source.within not in self._graphs.traced_sites:
                    source = source._replace(within=self.within)
                self._record.add(source, key, array)

    def _watch_composite(self, value: Any, source: Source, path: str) -> Any:
        nest = sys.modules["tensorflow"].nest
        parts = nest.flatten(value, expand_composites=True)
        watched = [
            self._watch_leaf(part, source, f"{path}, part {number}")
            for number, part in enumerate(parts, 1)
        ]
        if _are_same(watched, parts):
            return value
        return nest.pack_sequence_as(value, watched, expand_composites=True)

    def _watch_members(self, container: Any, source: Source, path: str, depth: int) -> Any:
        names: Any
        if isinstance(container, dict):
            names = sorted(container, key=str)
            form = f"the keys {names}"
        else:
            names = range(len(container))
            form = f"{len(container)} items"
        # The form is an entry too, since a member that only one side has is never compared.
        self._watch_leaf(form, source, path)
        watched = [
            self.watch(container[name], source, f"{path}[{name!r}]", depth + 1) for name in names
        ]
        if _are_same(watched, [container[name] for name in names]):
            return container
        if isinstance(container, tuple):
            is_named = hasattr(container, "_fields")
            return type(container)(*watched) if is_named else tuple(watched)
        for name, member in zip(names, watched):
            container[name] = member
        return container

    def _watch_weights(self, layer: Any, source: Source, path: str) -> None:
        """Names each weight by its shape, since releases differ in weights' names and order."""
        count_by_shape: Counter[str] = Counter()
        for weight in _weights_of(layer):
            shape = str(tuple(weight.shape))
            count_by_shape[shape] += 1
            self._weights[id(weight)] = weight
            name = f"{path}, weight {shape} no. {count_by_shape[shape]}"
            self._watch_leaf(weight, source._replace(weight=id(weight)), name)

    def _watch_state(self, state: dict[str, Any], source: Source) -> None:
        """Watches the variables of the objects that a statement mentions.

        `state` maps a mention, such as `model` or `model.head`, to the object before the dot.
        """
        for mention, owner in state.items():
            name, _, attribute = mention.partition(".")
            if attribute in getattr(owner, "__dict__", ()):
                self.watch_variables(vars(owner)[attribute], source, mention)
            elif name != "self" or not inspect.isroutine(getattr(type(owner), attribute, None)):
                # A method of `self` is skipped, since its own statements are watched.
                self.watch_variables(owner, source, name)

    def _parts_of(self, owner: Any) -> list[tuple[str, Any]]:
        """Returns the members of a container, or the attributes of an object of the user's class.

        Each comes with the text that reaches it, such as `[0]` or `.head`.
        """
        if isinstance(owner, (list, tuple, dict)):
            if len(owner) > _MOST_MEMBERS:
                return []
            members = owner.items() if isinstance(owner, dict) else enumerate(owner)
            return [(f"[{name!r}]", member) for name, member in members]
        defined_in = getattr(sys.modules.get(type(owner).__module__), "__file__", None)
        if not defined_in or not os.path.abspath(defined_in).startswith(self._users_folder):
            return []
        return [
            (f".{name}", part)
            for name, part in getattr(owner, "__dict__", {}).items()
            if not name.startswith(_BOOKKEEPING)
        ]

    def _watch_leaf(self, value: Any, source: Source, path: str) -> Any:
        key = source.key(path)
        try:
            source = source._replace(is_python=not hasattr(value, "dtype"))
            if is_tracing():
                return self._watch_in_graph(value, source, key)
            return self._watch_eagerly(value, source, key)
        except Exception:
            # The script must go on. The lost entry keeps later lines from being blamed.
            self._record.add(source, key, None)
            return value

    def _watch_in_graph(self, value: Any, source: Source, key: str) -> Any:
        graphs = self._graphs
        if graphs is None or not graphs.can_log(value):
            return value
        if source.site not in graphs.traced_sites:
            graphs.traced_sites.add(source.site)
            self._record.note_traced(source.site)
        if source.site in self._plan.muted:
            return value
        return graphs.log(value, source, key, self._plan.arrays_of(key), self._record.turns[key])

    def _watch_eagerly(self, value: Any, source: Source, key: str) -> Any:
        array = as_array(value)
        has_enough = source.is_python and self._record.turns[key] >= _MOST_PYTHON_VALUES_OF_A_KEY
        if array is None or has_enough:
            return value
        with self._lock:
            turn = self._record.turns[key]
            digest = self._record.add(source, key, array)
            if self._graphs:
                self._graphs.count_eager_turn(key)
        held = self._plan.held_at(key, turn)
        if held is None or held["digest"] == digest:
            return value
        try:
            return replaced(value, self._plan.array_of(held), held["dtype"])
        except Exception:
            self._record.note_not_held(key)
            return value

    def _hook_libraries(self) -> None:
        """Hooks into whichever of TensorFlow and Keras the script has imported by now.

        The watcher never imports them first, since the script may set variables beforehand.
        """
        if len(sys.modules) == self._modules_when_hooked:
            return
        tf = sys.modules.get("tensorflow")
        if self._graphs is None and hasattr(tf, "function"):
            self._graphs = Graphs(tf, self._record.note_not_held)
            self._graphs.after_each_call(self.read_graphs)
            self._graphs.map_in_order()
            with contextlib.suppress(ImportError):  # Before 2.1.
                from tensorflow.python.framework.op_callbacks import add_op_callback

                add_op_callback(self._note_operation)
        if self._plan.uses_keras:
            modules: list[Any] = [sys.modules.get("keras"), sys.modules.get("tf_keras")]
            modules.append(getattr(tf, "keras", None))
            for keras in modules:
                with contextlib.suppress(AttributeError, ImportError):
                    self._layers.hook(keras.layers.Layer)
        self._modules_when_hooked = len(sys.modules)

    def _note_operation(self, name: Any, *_: Any, **__: Any) -> None:
        if _DRAWS.match(name.decode() if isinstance(name, bytes) else name):
            self._drew = True


def _are_same(first: list[Any], second: list[Any]) -> bool:
    return all(left is right for left, right in zip(first, second))


def _weights_of(layer: Any) -> list[Any]:
    """Returns the weights of a layer or a metric, less any that Keras has put off making."""
    is_metric = hasattr(layer, "update_state")
    try:
        weights = layer.variables if is_metric else layer.weights
    except ValueError:  # A Keras 2 model that has not been built.
        return []
    return [weight for weight in weights if getattr(weight, "_value", weight) is not None]
