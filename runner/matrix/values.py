"""Single values, as people write them in matrix.yaml, in a header or on the command line."""

import math
import re
from typing import NamedTuple

from runner.model.axes import Mode, Platform, Target
from runner.model.errors import InputError, spelling_hint

MAX_REPEAT = 10_000
MAX_SECONDS = 7 * 86400


class InputText(NamedTuple):
    text: str
    where: str


def words(text: str, where: str) -> list[InputText]:
    return [InputText(part.strip(), where) for part in text.split(",") if part.strip()]


def target(word: InputText) -> Target:
    return Target(_choice(word, "target", list(Target), {"gpu": "cuda"}))


def mode(word: InputText) -> Mode:
    return Mode(_choice(word, "mode", list(Mode), {"aswritten": "as-written"}))


def platform(word: InputText) -> Platform:
    aliases = {name.replace("_", "-"): str(name) for name in Platform} | {"linux-arm64": "linux-aarch64"}
    return Platform(_choice(word, "platform", list(Platform), aliases))


def seconds(word: InputText, what: str) -> float:
    found = re.fullmatch(r"(\d{1,9}(?:\.\d+)?) *(s|m|min|h)?", word.text.lower())
    value = float(found[1]) * {"m": 60, "min": 60, "h": 3600}.get(found[2], 1) if found else math.nan
    if not 0 < value <= MAX_SECONDS:
        raise InputError(
            f"{what} must be a number of seconds above 0, up to a week, not '{word.text}'", where=word.where
        )
    return value


def count(word: InputText, what: str, most: int) -> int:
    if not re.fullmatch(r"[0-9]{1,9}", word.text) or not 1 <= int(word.text) <= most:
        raise InputError(f"{what} must be a whole number from 1 to {most:,}, not '{word.text}'", where=word.where)
    return int(word.text)


def switch(word: InputText, what: str) -> bool:
    if word.text.lower() not in ("true", "yes", "on", "false", "no", "off"):
        raise InputError(f"{what} must be true or false, not '{word.text}'", where=word.where)
    return word.text.lower() in ("true", "yes", "on")


def variable(name: str, value: str, where: str) -> tuple[str, str]:
    if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII) or "\0" in value:
        raise InputError(f"'{name}' cannot be an environment variable", where=where)
    return name, value


def _choice(word: InputText, what: str, choices: list[str], aliases: dict[str, str]) -> str:
    name = re.sub(r"[ _]", "-", word.text.lower())
    name = aliases.get(name, name)
    if name not in choices:
        raise InputError(f"'{word.text}' is not a {what}", where=word.where, hint=spelling_hint(name, choices))
    return name
