"""Reads a header's `symptom` or `correct`.

The keys are the fields of `Symptom`, and each is read by its type. So a new field needs nothing
here, unless its text must be checked (`_TEXT_READERS`) or it excludes another key
(`_check_combination`).
"""

import signal
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from msgspec.structs import asdict, replace

from runner.catalog.releases import Exact, Minors, parse_spec
from runner.domain.errors import InputError
from runner.domain.symptom import Symptom
from runner.matrix import values
from runner.matrix.header_table import Table
from runner.matrix.values import InputText

_DEFAULTS = asdict(Symptom())


def read_symptom(ours: Table, key: str) -> Symptom | None:
    """Returns the symptom under `key` of `[tool.tfmatrix]`, or None if there is none."""
    if key not in ours:
        return None
    table = ours.table(key)
    table.allow_only(tuple(_DEFAULTS), misplaced=("tolerance",))
    given: dict[str, Any] = {}
    for name in table.items:
        if value := _value_of(table, name):
            given[name] = value
    if not given:
        raise _nothing_to_look_for(table)
    _check_combination(table, given)
    return Symptom(**given)


def _value_of(table: Table, name: str) -> object:
    """Reads one key by the type of its field, which the field's default shows."""
    match _DEFAULTS[name]:
        case bool():
            return table.switch(name)
        case tuple():
            return tuple(_not_blank(table, text) for text in table.texts(name))
    text = _not_blank(table, table.text(name))
    if name in _TEXT_READERS:
        return _TEXT_READERS[name](InputText(text, table.block.where(name)))
    return text


def _not_blank(table: Table, text: str) -> str:
    """Refuses a blank text, which any run would match."""
    if not text.strip():
        raise _nothing_to_look_for(table)
    return text


def _nothing_to_look_for(table: Table) -> InputError:
    hint = f"Give a value to one of: {', '.join(_DEFAULTS)}."
    return table.block.error(table.name, f"`{table.name}` has nothing to look for", hint)


def _check_combination(table: Table, given: dict[str, Any]) -> None:
    """Refuses keys that no run could show together."""
    symptom = Symptom(**given)

    def error(message: str, hint: str = "") -> InputError:
        return table.block.error(table.name, message, hint)

    if symptom.hangs and symptom.signal:
        raise error("no run both hangs and dies of a signal")
    if symptom.completes and symptom.names_a_failure:
        raise error("no run both completes and fails")
    names_an_exception = (symptom.raises or symptom.message) and not symptom.ends_without_exception
    if symptom.at and not names_an_exception:
        raise error("`at` names the statement that raises an exception", "Give it beside `raises`.")
    for name, value in given.items():
        if not replace(Symptom(), **{name: value}).is_measured:
            continue
        if table.name == "correct":
            raise error(f"`{name}` can be a symptom, but not correct behaviour")
        if len(given) > 1:
            raise error(f"`{name}` cannot be combined with other keys", "Write a case for each.")


def _class_name(word: InputText) -> str:
    name = word.text.strip()
    if not all(part.isidentifier() for part in name.split(".")):
        hint = "Put the text under `message`."
        raise InputError(f"'{name}' is not the name of a class", where=word.where, hint=hint)
    return name


def _signal_name(word: InputText) -> str:
    name = "SIG" + word.text.strip().upper().removeprefix("SIG")
    if name not in signal.Signals.__members__:
        hint = "For example: SIGABRT, SIGSEGV, SIGFPE."
        raise InputError(f"'{word.text}' is not a signal", where=word.where, hint=hint)
    return signal.Signals[name].name  # SIGIOT, for one, is another name for SIGABRT.


def _reference(word: InputText) -> str:
    """Returns a mode, a target or one release, in its plain spelling."""
    word = InputText(word.text.strip(), word.where)
    for read in (values.mode, values.target, _one_release):
        with suppress(InputError):
            return str(read(word))
    raise InputError(
        f"'{word.text}' is not a mode, a target or a single release",
        where=word.where,
        hint='For example: "eager", "cpu", "2.12" or "2.12.0".',
    )


def _one_release(word: InputText) -> str:
    match parse_spec(word.text):
        case Exact(version):
            return str(version)
        case Minors(first, last) if first and first == last:
            return f"{first[0]}.{first[1]}"
        case str(name):
            return name
    raise InputError(f"'{word.text}' is more than one release")


_TEXT_READERS: dict[str, Callable[[InputText], str]] = {
    "raises": _class_name,
    "signal": _signal_name,
    "differs": _reference,
    "slower": _reference,
}
"""Each checks the text of one key, and returns it in the spelling that is stored."""
