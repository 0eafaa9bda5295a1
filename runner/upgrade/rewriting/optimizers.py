"""Keeps what an optimizer does.

Keras replaced its optimizers in 2.11, and kept the earlier ones as `optimizers.legacy`. Only those
heed `lr` and `decay`: the later ones of Keras 2 ignore `lr`. Keras 3 has only the later ones.
"""

from collections.abc import Iterator

import libcst as cst

from runner.domain.upgrade import Blocker, BlockerKind
from runner.upgrade.rewriting.changes import Change, FileChange, Unfit
from runner.upgrade.rewriting.dotted import canonical, is_within, last_of, parent_of
from runner.upgrade.rewriting.moving import move_import, move_use, whole_name
from runner.upgrade.rewriting.project import Project
from runner.upgrade.rewriting.site import Site, argument_for, keyword, literal, set_keyword
from runner.upgrade.rewriting.source import Use

_LAST_WITH_EARLIER_OPTIMIZERS = (2, 10)
_CURRENT = "keras.optimizers"
_LEGACY = "keras.optimizers.legacy"

_SAME_FORMULA = ("Adadelta", "Adagrad", "Adam", "Adamax", "SGD")
_WHAT_DIFFERS = {
    "RMSprop": "keras.optimizers.RMSprop, which adds epsilon before it takes the root",
    "Nadam": "keras.optimizers.Nadam, which has another schedule for its momentum",
    "Ftrl": "keras.optimizers.Ftrl",
    "Optimizer": "a subclass of keras.optimizers.Optimizer with build() and update_step()",
}
_CLASSES = (*_SAME_FORMULA, *_WHAT_DIFFERS)
_ONLY_OF_EARLIER = r"\.(get_updates|get_gradients|get_slot|_decayed_lr)\(|opt\w*\.minimize\("
_TOUCHES_THE_RATE = r"ReduceLROnPlateau|LearningRateScheduler|opt\w*\.(lr|learning_rate)\b"


def optimizers_in_keras_3(site: Site) -> Iterator[Change]:
    if not site.is_keras_3 or site.blocker.kind not in (BlockerKind.NAME, BlockerKind.ARGUMENT):
        return
    if is_within(site.subject, _LEGACY):
        yield from _without_legacy(site)
    elif is_within(site.subject, _CURRENT) and site.blocker.argument in ("lr", "decay"):
        call = site.call()
        if call is None or site.callee(call) not in (*_CLASSES, "AdamW", "Adafactor", "Lion"):
            return
        change, part = site.change(call, "optimizer")
        if site.project.starts_after(_LAST_WITH_EARLIER_OPTIMIZERS):
            change.description = "Leave out lr, which Keras ignored: the rate was the default"
            if ignored := keyword(call, "lr"):
                part.remove_argument(ignored)
        else:
            change.description = "Give the optimizer its learning_rate as Keras 3 takes it"
            _keep_rate(part, call)
        yield change


def _without_legacy(site: Site) -> Iterator[Change]:
    bindings = [one for one in site.bindings() if is_within(canonical(one.target), _LEGACY)]
    for use in site.uses():
        if is_within(canonical(use.bindings[0].target), _LEGACY):
            bindings.append(use.bindings[0])
        elif is_within(whole_name(use), _LEGACY):
            change, part = _begin(site, use.chain[0])
            _keep_meaning(part, use)
            move_use(part, use, _LEGACY, _CURRENT)
            yield change
    for binding in bindings:
        change, part = _begin(site, binding.alias or binding.statement)
        for use in site.source.uses_of(binding):
            _keep_meaning(part, use)
        move_import(part, binding, _LEGACY, _CURRENT)
        yield change


def _begin(site: Site, node: cst.CSTNode) -> tuple[Change, FileChange]:
    change, part = site.change(node, "optimizer")
    change.description = "Replace the legacy optimizer, keeping its formula and its learning rate"
    return change, part


def _keep_meaning(part: FileChange, use: Use) -> None:
    name = last_of(whole_name(use))
    if name not in _SAME_FORMULA:
        raise Unfit(_WHAT_DIFFERS.get(name, _CURRENT))
    if _is_base_class(part, use.chain[-1]):
        raise Unfit(_WHAT_DIFFERS["Optimizer"])
    if part.project.mentioning(_ONLY_OF_EARLIER):
        raise Unfit(f"{_CURRENT}.{name}, with apply_gradients() in place of its older methods")
    call = part.source.parent(use.chain[-1])
    if isinstance(call, cst.Call):
        _keep_rate(part, call)


def _is_base_class(part: FileChange, node: cst.CSTNode) -> bool:
    return isinstance(list(part.source.ancestors(node))[1], cst.ClassDef)


def _keep_rate(part: FileChange, call: cst.Call) -> None:
    """Rewrites the `lr` and `decay` of an earlier optimizer, and the `None` that it allowed."""
    source = part.source
    rate = argument_for(call, "learning_rate", ["learning_rate"])
    if short := keyword(call, "lr"):
        if rate:
            raise Unfit("learning_rate alone, with the value of lr")
        set_keyword(part, short, "learning_rate")
        rate = short
    epsilon = keyword(call, "epsilon")
    if epsilon and literal(source.code(epsilon.value)) is None:
        part.remove_argument(epsilon)

    decay = keyword(call, "decay")
    if decay is None:
        return
    part.remove_argument(decay)
    if literal(source.code(decay.value)) == 0:
        return
    # A schedule cannot be read or set as a rate can.
    if rate is None or part.project.mentioning(_TOUCHES_THE_RATE):
        raise Unfit("learning_rate=keras.optimizers.schedules.InverseTimeDecay(rate, 1, decay)")
    schedule = part.spell(f"{_CURRENT}.schedules.InverseTimeDecay", call)
    part.wrap(
        rate.value, f"{schedule}(", f", decay_steps=1, decay_rate={source.code(decay.value)})"
    )


def earlier_optimizers(project: Project) -> Change:
    """On a later Keras 2, keeps a project of 2.10 or before with the optimizers that it had."""
    change = Change(project, "optimizers.legacy", "", None)
    change.description = "Use optimizers.legacy, as Keras has called these optimizers since 2.11"
    has_them = not project.ends_after(_LAST_WITH_EARLIER_OPTIMIZERS)
    if project.route.keras == 3 or has_them or project.starts_after(_LAST_WITH_EARLIER_OPTIMIZERS):
        return change
    for path in project.mentioning(r"\boptimizers\b"):
        if project.source(path):
            _to_legacy(change.within(path))
    return change


def is_of_later_optimizer(blocker: Blocker) -> bool:
    """Says whether `earlier_optimizers` removes a blocker."""
    name = canonical(blocker.subject)
    return any(is_within(name, f"{_CURRENT}.{optimizer}") for optimizer in _CLASSES)


def _to_legacy(part: FileChange) -> None:
    for binding in part.source.bindings:
        name = canonical(binding.target)
        if parent_of(name) == _CURRENT and last_of(name) in _CLASSES:
            move_import(part, binding, _CURRENT, _LEGACY)
    for use in part.source.uses:
        for node, dotted in list(use.names())[1:]:
            name = canonical(dotted)
            if parent_of(name) != _CURRENT or last_of(name) not in _CLASSES:
                continue
            attribute = cst.ensure_type(node, cst.Attribute).attr
            try:
                if _is_tested_for(part, node):
                    # Users, and strings such as "adam", now give the later optimizers.
                    code = part.source.code(node)
                    part.replace(node, f"({code}, {parent_of(code)}.legacy.{attribute.value})")
                else:
                    part.replace(attribute, f"legacy.{attribute.value}")
            except Unfit:
                continue


def _is_tested_for(part: FileChange, node: cst.CSTNode) -> bool:
    call = next((one for one in part.source.ancestors(node) if isinstance(one, cst.Call)), None)
    return call is not None and part.source.code(call.func) in ("isinstance", "issubclass")
