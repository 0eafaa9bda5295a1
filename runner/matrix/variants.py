"""Pins and variables as axes: how they are written, and the variants that they give."""

import functools
import itertools
import math
import re
from collections.abc import Callable, Iterable, Sequence

from packaging.utils import canonicalize_name
from packaging.version import Version

from runner.domain.axes import Variant, minor_of, version_of
from runner.domain.environment import usual_name
from runner.domain.errors import InputError
from runner.matrix import values
from runner.matrix.values import InputText, Node

MAX_VARIANTS = 1_000
Axes = tuple[tuple[str, tuple[InputText | None, ...]], ...]
"""Each name with the values that it takes. None leaves the package unpinned, or the variable unset."""
_PIN_FORMS = "Write a version such as 3.6.0, a range such as 3.10..latest, or latest."


def pins_in(node: Node) -> Axes:
    axes: dict[str, tuple[InputText | None, ...]] = {}
    for key, value in node.pairs("`pins`"):
        name = _package(InputText(key.text("a package"), key.where))
        if name in axes:
            raise key.error(f"'{name}' is given twice")
        axes[name] = tuple(
            pin for word in _listed(value, key, "a version") for pin in _pins(name, word)
        )
    return tuple(axes.items())


def variables_in(node: Node) -> Axes:
    axes = []
    for key, value in node.pairs("`env`"):
        listed = _listed(value, key, "a variable")
        for word in listed:
            values.variable(key.text("a name"), word.text if word else "", key.where)
        axes.append((key.text("a name"), listed))
    return tuple(axes)


def pins_given(options: Iterable[str]) -> Axes:
    """From `--pin NAME==VERSION`. A repeated name makes an axis."""
    axes: dict[str, tuple[InputText | None, ...]] = {}
    for option in options:
        name, equals, version = option.partition("=")
        if "/" in option or option.endswith(".whl") or option in (".", ".."):
            raise InputError(
                f"'{option}' is a path",
                where="--pin",
                hint="Name a wheel or a checkout with --with.",
            )
        if not equals:
            raise InputError(
                f"'{option}' names no version",
                where="--pin",
                hint="Write, for example, keras==3.6.0.",
            )
        name = _package(InputText(name.strip(), "--pin"))
        axes[name] = axes.get(name, ()) + _pins(name, InputText(version, "--pin"))
    return tuple(axes.items())


def variables_given(options: Iterable[str]) -> Axes:
    """From `--env NAME=VALUE`. A repeated name makes an axis."""
    axes: dict[str, tuple[InputText | None, ...]] = {}
    for option in options:
        name, equals, value = option.partition("=")
        if not equals:
            raise InputError(f"'{name}' has no value", where="--env", hint="Write NAME=VALUE.")
        values.variable(name, value, "--env")
        axes[name] = (*axes.get(name, ()), InputText(value, "--env"))
    return tuple(axes.items())


def replacing(top: Axes, bottom: Axes) -> Axes:
    return tuple({**dict(bottom), **dict(top)}.items())


def variants_of(
    pins: Axes, env: Axes, versions_of: Callable[[str, InputText], list[str]]
) -> list[Variant]:
    """Every combination. `versions_of` gives the exact versions that a pin stands for."""
    pinned = {name: _choices(words, functools.partial(versions_of, name)) for name, words in pins}
    set_to = {name: _choices(words, lambda word: [word.text]) for name, words in env}
    if math.prod(map(len, [*pinned.values(), *set_to.values()])) > MAX_VARIANTS:
        where = next(word.where for _, words in pins + env for word in words if word)
        raise InputError(f"`pins` and `env` give more than {MAX_VARIANTS:,} variants", where=where)
    return [
        Variant(*both) for both in itertools.product(_combinations(pinned), _combinations(set_to))
    ]


def exact_versions(
    pin: InputText, package: str, released: Callable[[], Sequence[Version]]
) -> list[str]:
    """A range of minors takes the newest patch of each, and a range with a patch at either end every release in it."""
    if version_of(pin.text):
        return [pin.text]
    known = sorted(version for version in released() if not version.is_prerelease)
    if not known:
        raise InputError(
            f"the package index lists no wheel of {package}",
            where=pin.where,
            hint="Check its name.",
        )
    if pin.text == "latest":
        return [str(known[-1])]
    found = [version for version in known if _is_within(version, pin.text)]
    if all(end.count(".") < 2 for end in pin.text.split("..")):
        found = list({minor_of(version): version for version in found}.values())
    if not found:
        hint = f"It has {known[0]} to {known[-1]}."
        raise InputError(f"{package} has no release in {pin.text}", where=pin.where, hint=hint)
    return list(map(str, found))


def matches(
    variant: Variant, pins: Axes, env: Axes, versions_of: Callable[[str, InputText], list[str]]
) -> bool:
    """Whether a rule's pins and variables hold for `variant`. In a rule, a minor or a range covers every patch."""
    pinned, set_to = dict(variant.pins), dict(variant.env)

    def covers(name: str, pin: InputText | None) -> bool:
        if pin is None or name not in pinned:
            return pin is None and name not in pinned
        span = versions_of(name, pin)[0] if pin.text == "latest" else pin.text
        return _is_within(Version(pinned[name]), span)

    has_pins = all(any(covers(name, pin) for pin in words) for name, words in pins)
    return has_pins and all(
        set_to.get(name) in [word and word.text for word in words] for name, words in env
    )


def _is_within(version: Version, span: str) -> bool:
    first, _, last = span.partition("..")
    end = version_of(last or first)
    return version >= Version(first) and (
        end is None or version.release[: len(end.release)] <= end.release
    )


def _choices(
    words: Iterable[InputText | None], expand: Callable[[InputText], list[str]]
) -> list[str | None]:
    return list(
        dict.fromkeys(value for word in words for value in (expand(word) if word else [None]))
    )


def _combinations(choices: dict[str, list[str | None]]) -> list[tuple[tuple[str, str], ...]]:
    names = sorted(choices)
    rows = itertools.product(*(choices[name] for name in names))
    return [
        tuple((name, value) for name, value in zip(names, row, strict=True) if value is not None)
        for row in rows
    ]


def _listed(value: Node, key: Node, what: str) -> tuple[InputText | None, ...]:
    """Nothing after the colon is the empty text. In a list, `~` stands for no value at all."""
    if not isinstance(value.value, list) or value.is_mapping:
        return (InputText("" if value.value is None else value.text(what), key.where),)
    items = value.items(keep_empty=True)
    if not items:
        raise key.error(f"'{key.value}' has an empty list", "Give it a value, or leave it out.")
    return tuple(
        None if item.value is None else InputText(item.text(what), item.where) for item in items
    )


def _package(word: InputText) -> str:
    name = canonicalize_name(word.text)
    if not re.fullmatch(r"[a-z0-9][a-z0-9-]*", name):
        raise InputError(
            f"'{word.text}' is not a package and an exact version",
            where=word.where,
            hint=_PIN_FORMS,
        )
    if usual_name(name) == "tensorflow":
        hint = "List its releases under `tensorflow`, or with --tf."
        raise InputError("TensorFlow cannot be pinned", where=word.where, hint=hint)
    return name


def _pins(package: str, word: InputText | None) -> tuple[InputText | None, ...]:
    if word is None:
        return (None,)
    pins = []
    for part in word.text[:1000].split(","):
        ends = [
            end.strip().lower().lstrip("=").strip().removeprefix("v") for end in part.split("..")
        ]
        versions = [version_of(end) for end in (ends[:-1] if ends[-1] == "latest" else ends)]
        if len(ends) > 2 or not all(versions):
            message = f"'{package}: {word.text[:100]}' is not a package and an exact version"
            raise InputError(message, where=word.where, hint=_PIN_FORMS)
        pins.append(InputText("..".join(ends), word.where))
    return tuple(pins)
