"""Tells a secret from a setting."""

import hashlib
import re

_SECRET_NAME = re.compile(
    r"(TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|CREDENTIAL|KEY|COOKIE)S?(_|\d|$)|(^|_)(AUTH|AUTHORIZATION|PASS|PWD|PAT)(_|$)",
    re.IGNORECASE,
)
_LOGIN_IN_ADDRESS = re.compile(r"://[^/\s]{1,2000}@|/t/[\w-]{16,}/|[?&]token=")
_DIGEST = re.compile(r"sha256:[0-9a-f]{12}")


def is_secret(name: str, value: str = "") -> bool:
    """Whether a variable's name suggests a secret, or its value holds a login or has been replaced by a digest."""
    return bool(
        _SECRET_NAME.search(name) or _LOGIN_IN_ADDRESS.search(value) or _DIGEST.fullmatch(value)
    )


def digest_if_secret(name: str, value: str) -> str:
    if not is_secret(name, value) or _DIGEST.fullmatch(value):
        return value
    return f"sha256:{hashlib.sha256(f'{name}={value}'.encode(errors='replace')).hexdigest()[:12]}"
