"""Parses values as people write them in matrix.yaml, in a header or on the command line.

Each comes as an `InputText`, which knows where it stands, so that an error can name that place.
"""

import re
from typing import NamedTuple

from runner.domain.axes import Mode, Platform, Target
from runner.domain.errors import InputError, spelling_hint
from runner.system.secrets import note_secrets

MAX_REPEAT = 10_000
MAX_SECONDS = 7 * 86400
_DURATION = re.compile(r"(\d{1,9}(?:\.\d+)?) *(s|m|min|h)?")
_SECONDS_PER_UNIT = {"m": 60, "min": 60, "h": 3600}
_YES = ("true", "yes", "on")
_NO = ("false", "no", "off")


class InputText(NamedTuple):
    text: str
    where: str
    """`file:line`, or the name of an option."""


def words(text: str, where: str) -> list[InputText]:
    """Splits a list at its commas."""
    return [InputText(part.strip(), where) for part in text.split(",") if part.strip()]


def target(word: InputText) -> Target:
    return Target(_choice(word, "target", list(Target), {"gpu": "cuda"}))


def mode(word: InputText) -> Mode:
    return Mode(_choice(word, "mode", list(Mode), {"aswritten": "as-written"}))


def platform(word: InputText) -> Platform:
    # `_choice` writes every underscore as a dash, and so "x86_64" too.
    aliases = {name.replace("_", "-"): str(name) for name in Platform}
    aliases["linux-arm64"] = "linux-aarch64"
    return Platform(_choice(word, "platform", list(Platform), aliases))


def seconds(word: InputText, what: str) -> float:
    """Parses a time such as 90, 1.5m or 2h. `what` is its name in an error."""
    if duration := _DURATION.fullmatch(word.text.lower()):
        value = float(duration[1]) * _SECONDS_PER_UNIT.get(duration[2], 1)
        if 0 < value <= MAX_SECONDS:
            return value
    message = f"{what} must be a number of seconds above 0, up to a week, not '{word.text}'"
    raise InputError(message, where=word.where)


def count(word: InputText, what: str, most: int) -> int:
    """Parses a whole number from 1 to `most`."""
    if re.fullmatch(r"[0-9]{1,9}", word.text) and 1 <= int(word.text) <= most:
        return int(word.text)
    message = f"{what} must be a whole number from 1 to {most:,}, not '{word.text}'"
    raise InputError(message, where=word.where)


def switch(word: InputText, what: str) -> bool:
    """Parses true or false, in any of YAML's spellings."""
    if word.text.lower() not in (*_YES, *_NO):
        raise InputError(f"{what} must be true or false, not '{word.text}'", where=word.where)
    return word.text.lower() in _YES


def variable(name: str, value: str, where: str) -> tuple[str, str]:
    """Checks an environment variable, and notes any secret in it. Every variable enters here."""
    if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII) or "\0" in value:
        raise InputError(f"'{name}' cannot be an environment variable", where=where)
    note_secrets([(name, value)])
    return name, value


def _choice(word: InputText, what: str, choices: list[str], aliases: dict[str, str]) -> str:
    """Returns the choice that a word means, in any letter case and with spaces or underscores."""
    name = re.sub(r"[ _]", "-", word.text.lower())
    name = aliases.get(name, name)
    if name not in choices:
        raise InputError(
            f"'{word.text}' is not a {what}", where=word.where, hint=spelling_hint(name, choices)
        )
    return name
