"""Makes each Keras layer a site, whose inputs are its first argument and its weights."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING, Any, Callable

from .records import Source
from .values import LIBRARIES, is_real_tensor

if TYPE_CHECKING:
    from .watcher import Watcher


class Layers:
    """Wraps the calls of Keras's layers. A built-in layer is watched whole, without its parts."""

    def __init__(self, watcher: Watcher) -> None:
        self._watcher = watcher
        self._hooked: set[type] = set()
        self._sites: dict[int, tuple[Any, str]] = {}
        """Each layer and its site, by its `id`. Keeping the layer keeps that from being reused."""
        self._count_by_class: Counter[str] = Counter()
        self._depth_in_built_ins = 0
        self._being_built: dict[int, Source] = {}
        """The layers whose first call is under way, and whose weights do not exist yet."""
        self._origins: dict[int, tuple[Any, str, int]] = {}
        """Each layer by its `id`, with the `made_in` and the `made_before` of its entries."""
        self._count_by_origin: Counter[tuple[str, type]] = Counter()

    def hook(self, base: Any) -> None:
        """Wraps the methods of one Keras's `Layer` class, unless that has been done."""
        if base in self._hooked:
            return
        self._hooked.add(base)
        real_call = base.__call__
        real_build = base._maybe_build

        def call(layer: Any, *args: Any, **kwargs: Any) -> Any:
            is_a_model = hasattr(layer, "fit")
            if self._depth_in_built_ins or is_a_model:
                return real_call(layer, *args, **kwargs)
            return self._watched_call(real_call, layer, args, kwargs)

        def build(layer: Any, *args: Any, **kwargs: Any) -> Any:
            built = real_build(layer, *args, **kwargs)
            if id(layer) in self._being_built:
                # The initializers drew, and that must not make the layer's output count as a draw.
                self._watcher.take_draw()
                self._watcher.watch_variables(layer, self._being_built.pop(id(layer)), "")
            return built

        base.__call__ = call
        base._maybe_build = build
        # Keras reads the signature of `__init__`, so a method that it calls is wrapped instead.
        # These are its names in Keras 2, in the first releases of Keras 3, and in the later ones.
        for name in ("_init_set_name", "_initializer_tracker", "_initialize_tracker"):
            if hasattr(base, name):
                setattr(base, name, self._noting_the_origin(getattr(base, name)))

    def _noting_the_origin(self, method: Callable[..., Any]) -> Callable[..., Any]:
        def noting(layer: Any, *args: Any, **kwargs: Any) -> Any:
            if id(layer) not in self._origins:
                site = self._watcher.within
                self._origins[id(layer)] = layer, site, self._count_by_origin[site, type(layer)]
                self._count_by_origin[site, type(layer)] += 1
            return method(layer, *args, **kwargs)

        return noting

    def _watched_call(
        self, real_call: Callable[..., Any], layer: Any, args: Any, kwargs: Any
    ) -> Any:
        watcher = self._watcher
        kind = type(layer).__name__
        source = Source(self._site_of(layer), True, watcher.within, f"{layer.name} ({kind})")
        _, made_in, made_before = self._origins.get(id(layer), (layer, "", 0))
        source = source._replace(made_in=made_in, made_before=made_before)
        is_computing = _has_real_input(args)
        if is_computing:
            args = (watcher.watch(args[0], source._replace(drew=watcher.take_draw())), *args[1:])
            if layer.built:
                watcher.watch_variables(layer, source, "")
            else:
                self._being_built[id(layer)] = source
        # A Lambda is Keras's class, but runs the user's code.
        is_built_in = type(layer).__module__.startswith(LIBRARIES) and kind != "Lambda"
        self._depth_in_built_ins += is_built_in
        try:
            output = real_call(layer, *args, **kwargs)
        finally:
            self._depth_in_built_ins -= is_built_in
        if not is_computing:
            return output
        watcher.read_graphs()
        return watcher.watch(output, source._replace(is_input=False, drew=watcher.take_draw()))

    def _site_of(self, layer: Any) -> str:
        """Returns a name such as "Dense 2". A layer's own name is not the same on every release."""
        if id(layer) not in self._sites:
            kind = type(layer).__name__
            self._count_by_class[kind] += 1
            self._sites[id(layer)] = layer, f"{kind} {self._count_by_class[kind]}"
        return self._sites[id(layer)][1]


def _has_real_input(args: Any) -> bool:
    """Says whether a call computes something, and does not merely connect a model's layers."""
    if not args:
        return False
    inputs = args[0] if isinstance(args[0], (list, tuple)) else [args[0]]
    return any(map(is_real_tensor, inputs))
