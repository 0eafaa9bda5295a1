"""Knows this command's secrets, and is the last check on what is printed, logged or written.

A secret is noted where it enters the program. Nothing is hidden before it is judged:
`secret_text` and `secret_evidence` hide secrets in what a script did when a result is made of it.
The functions here take what has no such structure: a log, a whole document, the terminal.
"""

import json
import re
import threading
from collections.abc import Iterable, Mapping, Sequence
from urllib.parse import quote, unquote

from runner.domain.secret_arguments import (
    SecretArgument,
    secrets_among,
    with_variables_for_secrets,
)
from runner.domain.secret_looks import is_distinctive, is_trivial
from runner.domain.secret_names import evident_secrets, names_a_secret, secrets_within

Variables = Iterable[tuple[str, str]]

_OUR_LOGINS = re.compile(r"UV_INDEX_\w+_PASSWORD|GITHUB_TOKEN|GH_TOKEN")
_READ_BY_OUR_TOOLS = re.compile(r"(?i)(UV|PIP|CONDA|MAMBA|DOCKER|TFMATRIX)_\w+|\w+_PROXY")
_LOGIN_IN_ADDRESS = re.compile(r"(?<=://)[^/\s]{1,2000}@")

_guard = threading.Lock()
_noted: dict[str, str] = {}
"""Each spelling of each secret that a script may print, with the name under which it was given."""
_logins: set[str] = set()
"""The passwords with which we fetch packages. No script gets them, but a log may hold them."""


def secrets_in(variables: Variables, arguments: Sequence[str] = ()) -> dict[str, str]:
    """Returns the secrets among a script's variables and arguments, each with its name."""
    secrets = {secret.value: secret.name for secret in secrets_among(arguments)}
    for name, value in variables:
        secrets |= {within: name for _, within in secrets_within(value)}
        if value and names_a_secret(name, value):
            secrets[value] = name
            # A key of several lines is printed a line at a time.
            secrets |= {line: name for line in value.splitlines() if is_distinctive(line)}
    return secrets


def note_secrets(variables: Variables, arguments: Sequence[str] = ()) -> None:
    """Notes the secrets that a script is given."""
    for secret, name in secrets_in(variables, arguments).items():
        _note(secret, name)


def note_own_secrets(environment: Mapping[str, str], command_line: Sequence[str]) -> None:
    """Notes the secrets that the command itself was given.

    No script sees the shell's variables. So if a script prints an ordinary word that is also a
    password there, that is chance, and the word is not hidden.
    """
    for name, value in [*environment.items(), *(("a login", word) for word in command_line)]:
        logins = [value[start:end] for _, start, end in evident_secrets(value)]
        if _OUR_LOGINS.fullmatch(name):
            logins.append(value)
        for login in logins:
            if is_distinctive(login):
                _note(login, name)
            elif _READ_BY_OUR_TOOLS.fullmatch(name) and not is_trivial(login):
                _logins.update(_spellings(login))
    ours = list(command_line)
    the_scripts = ours[ours.index("--") + 1 :] if "--" in ours else []
    variables = re.findall(r"(?:^|\0)--env[=\0](\w+)=([^\0]*)", "\0".join(ours))
    note_secrets(variables, the_scripts)


def noted_secrets() -> dict[str, str]:
    """Returns every spelling of the noted secrets, longest first, each with its name."""
    with _guard:
        return dict(sorted(_noted.items(), key=lambda item: -len(item[0])))


def public_arguments(arguments: Sequence[str]) -> tuple[tuple[str, ...], list[str]]:
    """Returns a script's arguments with `${NAME}` in the place of each secret, and those names."""
    given_elsewhere = [
        SecretArgument(place, name, secret)
        for secret, name in noted_secrets().items()
        for place, word in enumerate(arguments)
        if secret in word and is_distinctive(secret)
    ]
    return with_variables_for_secrets(arguments, given_elsewhere)


def redact(text: str) -> str:
    """Returns an address, a tool's log or an error with `***` for each login and noted secret."""
    text = _LOGIN_IN_ADDRESS.sub("***@", without_noted_secrets(text))
    for login in _logins:
        text = re.sub(rf"(?<![\w.-]){re.escape(login)}(?![\w.-])", "***", text)
    for secret in {text[start:end] for _, start, end in evident_secrets(text)}:
        text = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", "***", text)
    return text


def without_noted_secrets(text: str) -> str:
    """Returns a finished document, such as JSON or a table, with `***` for the noted secrets.

    An ordinary word could be one of the document's own. So it is replaced only where it stands
    as it was given: after its own name, or as the password of an address.
    """
    for secret, name in noted_secrets().items():
        if secret not in text:
            continue
        if is_distinctive(secret):
            text = text.replace(secret, "***")
        else:
            after_its_name = rf"(?<![\w-])({re.escape(name)}[= ]'?){re.escape(secret)}(?![\w:-])"
            if name.startswith("-") or name.isupper():  # Otherwise it too may be a plain word.
                text = re.sub(after_its_name, r"\1***", text)
            text = re.sub(rf"(://[^/\s:@]*:){re.escape(secret)}@", r"\1***@", text)
    return text


def _note(secret: str, name: str) -> None:
    with _guard:
        for spelling in _spellings(secret):
            _noted.setdefault(spelling, name)


def _spellings(secret: str) -> set[str]:
    """Returns a secret as it is, as Python and JSON quote it, and as it stands in an address."""
    spellings = set()
    for plain in (secret, unquote(secret)):
        in_address = quote(plain, safe="", errors="replace")
        spellings |= {plain, repr(plain)[1:-1], json.dumps(plain)[1:-1], in_address}
    return spellings
