"""The one scrubber. It keeps secrets, and this machine's paths and name, out of all that is stored or printed.

A secret is noted where it enters the program. From then on it is replaced in what a script did, before that is judged
or cached, and once more in every file that is written for the user and every line that is printed.
"""

import json
import re
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar
from urllib.parse import quote, unquote

from msgspec import Struct, structs

from runner.domain.secret_names import is_secret

Value = TypeVar("Value")

_IN_ADDRESS = re.compile(r"(?<=://)[^/\s]{1,2000}@|(?<=/t/)[\w-]{16,}(?=/)|(?<=[?&]token=)[^&\s]+")
_OUR_LOGINS = re.compile(r"UV_INDEX_\w+_PASSWORD|GITHUB_TOKEN|GH_TOKEN")
_HOST_NAME = re.compile(r"(?<=for host: )\S+|(?<=\] hostname: )\S+|(?<=on this host \()[^)]*")
_PLAIN_SETTING = re.compile(r"(?is).{0,3}|\d{4,5}|true|false|none|null")
"""Such a value also stands in text that has nothing to do with it."""
_UNMISTAKABLE = re.compile(r"(?s)(?=.*\d)(?=.*[A-Za-z]).{8,}|.{16,}")
"""Such a value is no word or number of a document's own."""
_noted: set[str] = set()


def note_secrets(variables: Iterable[tuple[str, str]]) -> None:
    """Notes the values of variables whose names suggest a secret, and the logins within any address."""
    for name, value in variables:
        if logins := _logins_in(value):
            _note(logins)
        if is_secret(name):
            _note([value, *(line for line in value.splitlines() if _UNMISTAKABLE.fullmatch(line))])


def note_own_secrets(environment: Mapping[str, str], arguments: Iterable[str]) -> None:
    """Notes what the command itself was given. Most of its environment never reaches a script."""
    for name, value in environment.items():
        _note([value] if _OUR_LOGINS.fullmatch(name) else _logins_in(value))
    for word in arguments:
        _note(_logins_in(word))
        note_secrets(re.findall(r"(?s)^(?:--env=)?(\w+)=(.*)", word))


def redact(text: str) -> str:
    """The text with no noted secret, and no login in any address."""
    return _IN_ADDRESS.sub(
        lambda found: "***@" if found[0].endswith("@") else "***", _without(_noted, text)
    )


def redact_document(content: bytes) -> bytes:
    """For text whose structure must survive, such as JSON. A secret that could be one of its own words is left."""
    for secret in _longest_first(_noted):
        if _UNMISTAKABLE.fullmatch(secret):
            content = content.replace(secret.encode(errors="replace"), b"***")
    return content


def without_secrets(value: Value) -> Value:
    """Replaces the noted secrets in every text within a struct, however deep. Bytes keep their length."""
    return _scrubbed(value) if _noted else value


def without_paths(text: str, paths: Mapping[str, str]) -> str:
    """Takes this machine out of a script's text. `paths` maps each path to what is shown for it, inner ones first."""
    for path, shown in paths.items():
        text = text.replace(path, shown)
        for tail in _tails(path):
            text = text.replace(f'File "{tail}', f'File "{shown}')
    return _HOST_NAME.sub("<host>", redact(text))


def _note(secrets: Iterable[str]) -> None:
    """A script may print a value as it is, quoted, or as part of an address."""
    for secret in secrets:
        if not _PLAIN_SETTING.fullmatch(secret):
            in_address = quote(secret, safe="", errors="replace")
            _noted.update((secret, repr(secret)[1:-1], json.dumps(secret)[1:-1], in_address))


def _logins_in(text: str) -> list[str]:
    """Of `user:password@` only the password is secret. With no password, the name is a token."""
    found = [login.removesuffix("@") for login in _IN_ADDRESS.findall(text)]
    secrets = [login.partition(":")[2] for login in found] + [
        one for one in found if _UNMISTAKABLE.fullmatch(one)
    ]
    return [form for secret in secrets if secret for form in (secret, unquote(secret))]


def _without(secrets: set[str], text: str) -> str:
    for secret in _longest_first(secrets):
        if secret in text:
            is_word = len(secret) < 8
            pattern = (
                rf"(?<![^\W_])(?<!\d\.){re.escape(secret)}(?![^\W_])"
                if is_word
                else re.escape(secret)
            )
            text = re.sub(pattern, "***", text)
    return text


def _longest_first(secrets: set[str]) -> list[str]:
    return sorted(secrets, key=len, reverse=True)


def _scrubbed(value: Any) -> Any:
    if type(value) is str:
        return _without(_noted, value)
    if type(value) is bytes:
        for secret in (one.encode(errors="replace") for one in _longest_first(_noted)):
            value = value.replace(secret, b"*" * len(secret))
        return value
    if type(value) in (tuple, list):
        return type(value)(map(_scrubbed, value))
    if type(value) is dict:
        return {_scrubbed(key): _scrubbed(item) for key, item in value.items()}
    if isinstance(value, Struct):
        return structs.replace(
            value, **{name: _scrubbed(item) for name, item in structs.asdict(value).items()}
        )
    return value


def _tails(path: str) -> list[str]:
    """XLA's stack traces drop the folder that their frames share. A last name alone could be anybody's."""
    names = path.strip("/").split("/")
    return [path.split("/", dropped)[-1] for dropped in range(1, max(2, len(names)))]
