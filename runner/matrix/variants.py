"""Treats pins and variables as axes.

They are read from matrix.yaml or the command line as `Axes`. `variants_of` gives a variant for
each combination of their values, and `matches` says whether a rule holds for one.
"""

import itertools
import math
import re
from collections.abc import Callable, Iterable, Sequence

from packaging.utils import canonicalize_name
from packaging.version import Version

from runner.domain.axes import Pairs, Variant, minor_of, version_of
from runner.domain.environment import usual_name
from runner.domain.errors import InputError
from runner.matrix import values
from runner.matrix.values import InputText
from runner.matrix.yaml_nodes import Node

MAX_VARIANTS = 1_000
Values = tuple[InputText | None, ...]
"""The values that one name takes. None leaves the package unpinned, or the variable unset."""
Axes = tuple[tuple[str, Values], ...]
VersionsOf = Callable[[str, InputText], list[str]]
"""Gives the exact versions that a pin of a package stands for."""
_PIN_FORMS = "Write a version such as 3.6.0, a range such as 3.10..latest, or latest."


def pins_in(node: Node) -> Axes:
    """Reads the `pins` of a matrix or of a rule."""
    axes: dict[str, Values] = {}
    for key, value in node.pairs("`pins`"):
        name = _package_name(key.word("a package"))
        if name in axes:
            raise key.error(f"'{name}' is given twice")
        axes[name] = ()
        for word in _values_in(value, key, "a version"):
            axes[name] += _pins(name, word)
    return tuple(axes.items())


def variables_in(node: Node) -> Axes:
    """Reads the `env` of a matrix or of a rule."""
    axes = []
    for key, value in node.pairs("`env`"):
        words = _values_in(value, key, "a variable")
        name = key.text("a name")
        for word in words:
            values.variable(name, word.text if word else "", key.where)
        axes.append((name, words))
    return tuple(axes)


def pins_given(options: Iterable[str]) -> Axes:
    """Reads each `--pin NAME==VERSION`. A repeated name makes an axis."""
    axes: dict[str, Values] = {}
    for option in options:
        name, equals, version = option.partition("=")
        if "/" in option or option.endswith(".whl") or option in (".", ".."):
            hint = "Name a wheel or a checkout with --with."
            raise InputError(f"'{option}' is a path", where="--pin", hint=hint)
        if not equals:
            hint = "Write, for example, keras==3.6.0."
            raise InputError(f"'{option}' names no version", where="--pin", hint=hint)
        name = _package_name(InputText(name.strip(), "--pin"))
        axes[name] = axes.get(name, ()) + _pins(name, InputText(version, "--pin"))
    return tuple(axes.items())


def variables_given(options: Iterable[str]) -> Axes:
    """Reads each `--env NAME=VALUE`. A repeated name makes an axis."""
    axes: dict[str, Values] = {}
    for option in options:
        name, equals, value = option.partition("=")
        if not equals:
            raise InputError(f"'{name}' has no value", where="--env", hint="Write NAME=VALUE.")
        values.variable(name, value, "--env")
        axes[name] = (*axes.get(name, ()), InputText(value, "--env"))
    return tuple(axes.items())


def replacing(top: Axes, bottom: Axes) -> Axes:
    """Returns the axes of both. Where both have a name, `top` gives its values."""
    return tuple({**dict(bottom), **dict(top)}.items())


def variants_of(pins: Axes, env: Axes, versions_of: VersionsOf) -> list[Variant]:
    """Returns a variant for every combination of the axes' values."""
    pin_choices = {}
    for package, words in pins:
        versions: list[str | None] = []
        for word in words:
            versions += versions_of(package, word) if word else [None]
        pin_choices[package] = list(dict.fromkeys(versions))
    env_choices = {name: list(dict.fromkeys(_texts(words))) for name, words in env}
    if math.prod(map(len, [*pin_choices.values(), *env_choices.values()])) > MAX_VARIANTS:
        where = next(word.where for _, words in pins + env for word in words if word)
        raise InputError(f"`pins` and `env` give more than {MAX_VARIANTS:,} variants", where=where)
    pairs = itertools.product(_combinations(pin_choices), _combinations(env_choices))
    return [Variant(pinned, variables) for pinned, variables in pairs]


def exact_versions(
    pin: InputText, package: str, released: Callable[[], Sequence[Version]]
) -> list[str]:
    """Returns the versions that a pin stands for. `released` is asked only for a range or `latest`.

    A range of minors takes the newest patch of each. With a patch at either end, it takes them all.
    """
    if version_of(pin.text):
        return [pin.text]
    known = sorted(version for version in released() if not version.is_prerelease)
    if not known:
        message = f"the package index lists no wheel of {package}"
        raise InputError(message, where=pin.where, hint="Check its name.")
    if pin.text == "latest":
        return [str(known[-1])]
    within = [version for version in known if _is_within(version, pin.text)]
    if not within:
        hint = f"It has {known[0]} to {known[-1]}."
        raise InputError(f"{package} has no release in {pin.text}", where=pin.where, hint=hint)
    if all(end.count(".") < 2 for end in pin.text.split("..")):
        newest_of_minor = {minor_of(version): version for version in within}
        within = list(newest_of_minor.values())
    return list(map(str, within))


def matches(variant: Variant, pins: Axes, env: Axes, versions_of: VersionsOf) -> bool:
    """Says whether a rule's pins and variables hold. A minor or a range covers every patch."""
    pinned = dict(variant.pins)
    variables = dict(variant.env)

    def covers(package: str, pin: InputText | None) -> bool:
        if pin is None:
            return package not in pinned
        if package not in pinned:
            return False
        span = versions_of(package, pin)[0] if pin.text == "latest" else pin.text
        return _is_within(Version(pinned[package]), span)

    for package, words in pins:
        if not any(covers(package, pin) for pin in words):
            return False
    return all(variables.get(name) in _texts(words) for name, words in env)


def _is_within(version: Version, span: str) -> bool:
    """Says whether a version lies in `A` or `A..B`. An end such as 3.6 includes all of 3.6.x."""
    first, _, last = span.partition("..")
    if version < Version(first):
        return False
    end = version_of(last or first)  # None for `latest`.
    return end is None or version.release[: len(end.release)] <= end.release


def _texts(words: Values) -> list[str | None]:
    return [word.text if word else None for word in words]


def _combinations(choices: dict[str, list[str | None]]) -> list[Pairs]:
    """Returns every way to give each name one of its values. A name that gets None is left out."""
    names = sorted(choices)
    combinations = []
    for chosen in itertools.product(*(choices[name] for name in names)):
        pairs = zip(names, chosen, strict=True)
        combinations.append(tuple((name, value) for name, value in pairs if value is not None))
    return combinations


def _values_in(node: Node, key: Node, what: str) -> Values:
    """Reads one value or a list. Nothing after the colon is "", and `~` in a list is no value."""
    if node.value is None:
        return (InputText("", key.where),)
    if not isinstance(node.value, list) or node.is_mapping:
        return (InputText(node.text(what), key.where),)
    items = node.items(keep_empty=True)
    if not items:
        raise key.error(f"'{key.value}' has an empty list", "Give it a value, or leave it out.")
    return tuple(None if item.value is None else item.word(what) for item in items)


def _package_name(word: InputText) -> str:
    name = canonicalize_name(word.text)
    if not re.fullmatch(r"[a-z0-9][a-z0-9-]*", name):
        message = f"'{word.text}' is not a package and an exact version"
        raise InputError(message, where=word.where, hint=_PIN_FORMS)
    if usual_name(name) == "tensorflow":
        hint = "List its releases under `tensorflow`, or with --tf."
        raise InputError("TensorFlow cannot be pinned", where=word.where, hint=hint)
    return name


def _pins(package: str, word: InputText | None) -> Values:
    """Splits a word such as "==3.6.0, v3.10..latest" into pins in their plain spelling."""
    if word is None:
        return (None,)
    pins = []
    for part in word.text[:1000].split(","):
        ends = [_plain_version(end) for end in part.split("..")]
        numbered = ends[:-1] if ends[-1] == "latest" else ends
        if len(ends) > 2 or not all(map(version_of, numbered)):
            message = f"'{package}: {word.text[:100]}' is not a package and an exact version"
            raise InputError(message, where=word.where, hint=_PIN_FORMS)
        pins.append(InputText("..".join(ends), word.where))
    return tuple(pins)


def _plain_version(text: str) -> str:
    return text.strip().lower().lstrip("=").strip().removeprefix("v")
