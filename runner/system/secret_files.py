"""Decides what becomes of a file that may hold a secret: rewritten, left out or refused."""

import re
from mmap import ACCESS_READ, mmap
from pathlib import Path, PurePosixPath

from runner.domain.errors import InputError
from runner.domain.secret_looks import is_distinctive
from runner.domain.secret_names import evident_secrets, is_name_of_a_secret, names_a_secret
from runner.system.secret_text import holds, secrets_in_code
from runner.system.secrets import noted_secrets, without_noted_secrets

_CODE = (".py", ".pyi", ".pyx", ".ipynb", ".sh", ".c", ".cc", ".cpp", ".cu", ".h")
_SETTINGS = re.compile(
    r"(?i).*\.(cfg|conf|config|gin|ini|in|lock|properties|sh|toml|ya?ml|json)"
    r"|pipfile|dockerfile|makefile"
    r"|(.*requirements|.*constraints).*\.txt|\..*rc"
)
# The usual names of the files in which tools keep logins, matched against the end of a path.
_CREDENTIAL_FILE = re.compile(
    r"""(?:^|/)(?:
      [._]netrc | \.pypirc | \.npmrc | \.yarnrc(?:\.yml)? | \.pgpass | \.my\.cnf | \.htpasswd
    | \.git-credentials | \.boto | \.s3cfg | \.dockercfg | \.databrickscfg | \.vault-token
    | \.envrc | \.env (?:\.(?!example$|sample$|template$)[\w.-]+)? | [\w.-]+\.env
    | auth\.toml | kaggle\.json | kubeconfig | \.?secrets?(?:\.(?:json|ya?ml|toml|ini|txt))?
    | [\w.-]*(?:credentials|client_secret|service[-_]account)(?:[\w.-]*\.(?:json|ya?ml|toml|ini))?
    | id_(?:rsa|dsa|ecdsa|ed25519) | [^/]+\.(?:p12|pfx|jks|keystore|ppk|tfvars|tfstate)
    | \.(?:aws|azure|docker|gnupg|huggingface|kaggle|kube|ssh)/.+
    )$""",
    re.VERBOSE | re.IGNORECASE,
)
_NETRC_ENTRY = re.compile(r"(?m)^machine\s+\S+\s+login\s+\S+\s+password\s")
_LARGEST_READ = 8 * 2**20
"""A larger file is data, and is only searched for the secrets that were given."""
# One `name = value` or `"name": "value"` of a settings file, a Dockerfile or a shell script.
_SETTING = re.compile(
    r"""(?m)(?:^|[{,])[ \t]*(?:(?:-|ENV|ARG|export)[ \t]+)?"""
    r"""["']?([\w.-]{1,80})["']?[ \t]*[=:][ \t]*["']?([^\s"',]+)"""
)
# How a reference, a nested value, a version bound, a small number or a switch begins.
_NO_LOGIN = re.compile(r"[$<{\[%!>|~=^*]|[-+]?\d{1,6}\b|(?i:true|false|null|none)\b")


def is_code_or_binary(name: str, content: bytes) -> bool:
    """Says whether a file would be broken if any of it were replaced."""
    if name.endswith(_CODE) or b"\0" in content:
        return True
    try:
        content.decode()
    except UnicodeError:
        return True
    return False


def fit_to_write(name: str, content: bytes) -> bytes:
    """Returns a file as it may be written for the user. It is the writer's last check.

    Text loses the noted secrets. Code and binary files are never rewritten, so one that holds a
    distinctive secret raises InputError.
    """
    if not noted_secrets():
        return content
    if not is_code_or_binary(name, content):
        return without_noted_secrets(content.decode()).encode()
    if name_given := _distinctive_secret_in(content):
        raise InputError(f"would hold a secret ({name_given}), so it is not written", where=name)
    return content


def why_private(name: str, content: bytes | Path) -> str:
    """Says why a file of the user's must not be passed on. It is empty if the file may be."""
    if _CREDENTIAL_FILE.search(name):
        return "such files hold logins"
    if isinstance(content, Path):
        if content.stat().st_size > _LARGEST_READ:
            with content.open("rb") as file, mmap(file.fileno(), 0, access=ACCESS_READ) as mapped:
                return _holding(_distinctive_secret_in(mapped))
        content = content.read_bytes()
    if len(content) > _LARGEST_READ or b"\0" in content:
        return _holding(_distinctive_secret_in(content))
    text = content.decode(errors="replace")
    if held := secrets_in_code(text):
        return _holding(held[0].name)
    is_a_settings_file = bool(_SETTINGS.fullmatch(PurePosixPath(name).name))
    if not name.endswith(_CODE) and _NETRC_ENTRY.search(text):
        return _holding("a login")
    if is_a_settings_file:
        if evident_secrets(text):
            return _holding("a login")
        for key, value in _SETTING.findall(text):
            if _is_a_login(key, value, may_be_data=name.endswith((".json", ".lock"))):
                return _holding(key)
    return ""


def _holding(secret_name: str) -> str:
    return secret_name and f"it holds a secret: {secret_name}"


def _distinctive_secret_in(content: bytes | mmap) -> str:
    """Returns the name of a noted secret that a file holds, and cannot hold by chance."""
    for secret, name in noted_secrets().items():
        if is_distinctive(secret) and holds(content, secret):
            return name
    return ""


def _is_a_login(key: str, value: str, *, may_be_data: bool) -> bool:
    """Says whether a setting is one.

    Data has such pairs too: `"password": 2041` in a vocabulary, or a random `"key"` in a record.
    """
    if _NO_LOGIN.match(value) or not names_a_secret(key, value):
        return False
    if value in noted_secrets() or re.search(r"(?i)(passw(or)?d|_pass|_pwd)$", key):
        return True
    return is_distinctive(value) and (is_name_of_a_secret(key) or not may_be_data)
