"""Finds the secrets among a script's arguments, and writes the arguments without them.

A secret gives way to a shell variable, so `--api-key X` becomes `--api-key ${API_KEY}`. A command
that is published in that form still runs, for someone who has the secret.
"""

import re
import shlex
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from runner.domain.secret_names import names_a_secret, secrets_within

_VARIABLE = re.compile(r"\$\{([A-Z_][A-Z0-9_]*)\}")
_OPTION = re.compile(r"--?[A-Za-z][\w.-]*")
# `--token=X`, or `db.password=X` as Hydra and gin take it.
_ASSIGNMENT = re.compile(r"(?s)([-+]{0,2}[A-Za-z][\w.-]*)=(.+)")
_SWITCH_VALUE = re.compile(r"(?i)true|false|none|\d{1,2}")


class SecretArgument(NamedTuple):
    """A secret, and the argument that holds it."""

    place: int
    name: str
    """The option or the field that it is the value of."""
    value: str


def secrets_among(arguments: Sequence[str]) -> list[SecretArgument]:
    """Returns the secrets that are the values of options, or lie within an argument."""
    secrets = []
    for place, word in enumerate(arguments):
        named = []
        if place and _OPTION.fullmatch(arguments[place - 1]) and not word.startswith("--"):
            named.append((arguments[place - 1], word))
        if assignment := _ASSIGNMENT.fullmatch(word):
            named.append((assignment[1], assignment[2]))
        whole = [(name, value) for name, value in named if _is_secret_option(name, value)]
        for name, value in whole[:1] + secrets_within(word):
            secrets.append(SecretArgument(place, name, value))
    return secrets


def with_variables_for_secrets(
    arguments: Sequence[str], more: Iterable[SecretArgument] = ()
) -> tuple[tuple[str, ...], list[str]]:
    """Returns the arguments with `${NAME}` for each secret and each of `more`, and those names."""
    words = list(arguments)
    names: dict[str, str] = {}
    # The longest go first, since one secret may lie within another.
    for secret in sorted([*secrets_among(arguments), *more], key=lambda one: -len(one.value)):
        before, value, after = _split_at(words[secret.place], secret.value)
        if value:
            if value not in names:
                names[value] = _free_variable(secret.name, names.values())
            words[secret.place] = f"{before}${{{names[value]}}}{after}"
    return tuple(words), sorted(names.values())


def shell_words(arguments: Sequence[str]) -> str:
    """Does what `shlex.join` does, but has the shell supply each secret from a variable."""
    words, _ = with_variables_for_secrets(arguments)
    return " ".join(map(_quoted, words))


def _is_secret_option(name: str, value: str) -> bool:
    return bool(value) and names_a_secret(name, value) and not _SWITCH_VALUE.fullmatch(value)


def _split_at(word: str, secret: str) -> tuple[str, str, str]:
    """Splits an argument around a secret. In `db://me:db@db`, only the second `db` is one."""
    in_address = word.find(f":{secret}@")
    if in_address >= 0:
        return word[: in_address + 1], secret, word[in_address + 1 + len(secret) :]
    before, sign, after = word.rpartition(f"={secret}")
    if sign:
        return f"{before}=", secret, after
    return word.rpartition(secret)


def _free_variable(option: str, taken: Iterable[str]) -> str:
    """Names a variable after an option, such as `API_KEY` after `--api-key`."""
    stem = re.sub(r"[^A-Z0-9]+", "_", option.upper()).strip("_0123456789")
    used = {*taken, "PWD"}  # The shell has a `PWD` of its own.
    name, number = stem, 1
    while name in used:
        number += 1
        name = f"{stem}_{number}"
    return name


def _quoted(word: str) -> str:
    """Quotes a word for the shell, which is to expand its `${NAME}` and nothing else."""
    quoted = ""
    for place, part in enumerate(_VARIABLE.split(word)):
        if place % 2:
            quoted += f'"${{{part}}}"'
        elif part:
            quoted += shlex.quote(part)
    return quoted or "''"
