"""The user's index, proxy and CA settings, gathered once for the index client, uv, conda and Docker builds."""

import configparser
import contextlib
import os
import re
import tomllib
from pathlib import Path
from typing import Any

from runner.system.secrets import redact

_PROXY_VARIABLES = tuple(
    spelling
    for name in ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY")
    for spelling in (name, name.lower())
)
# uv's other variables could change what is resolved, so they are not passed on.
_UV_NETWORK_VARIABLE = re.compile(
    r"UV_(INDEX|INDEX_STRATEGY|INDEX_\w+_(USERNAME|PASSWORD)|HTTP_\w+|INSECURE_HOST)"
)


def python_index() -> str | None:
    """None means PyPI, whose address each client knows."""
    uv = _uv_config()
    default = [index.get("url") for index in uv.get("index", []) if index.get("default")]
    found = _first_set("UV_DEFAULT_INDEX", "UV_INDEX_URL", "PIP_INDEX_URL") or next(
        iter(default), None
    )
    address = (
        found
        or uv.get("index-url")
        or uv.get("pip", {}).get("index-url")
        or _pip_setting("index-url")
    )
    return re.sub(r"^[\w-]+=", "", str(address)) if address else None


def conda_alias() -> str | None:
    """The server that has the conda-forge channel. None means the client's default."""
    if alias := _first_set("CONDA_CHANNEL_ALIAS", "MAMBA_CHANNEL_ALIAS"):
        return alias.rstrip("/")
    import yaml

    for path in (os.environ.get("CONDARC"), "~/.condarc", "~/.mambarc", "/etc/conda/.condarc"):
        with contextlib.suppress(OSError, ValueError, yaml.YAMLError, TypeError, KeyError):
            return str(
                yaml.safe_load(Path(os.path.expanduser(path or "")).read_text())["channel_alias"]
            ).rstrip("/")
    return None


def proxies() -> dict[str, str]:
    return {name: os.environ[name] for name in _PROXY_VARIABLES if name in os.environ}


def ca_bundle() -> str:
    chosen = _first_set(
        "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "PIP_CERT"
    ) or _pip_setting("cert")
    if chosen and Path(chosen).is_file():
        return chosen
    import ssl

    import certifi

    return ssl.get_default_verify_paths().cafile or certifi.where()


def index_variables() -> dict[str, str]:
    """What uv and micromamba need to reach the user's indexes. It may hold credentials."""
    variables = {
        name: value for name, value in os.environ.items() if _UV_NETWORK_VARIABLE.fullmatch(name)
    }
    index = python_index()
    optional = {
        "UV_DEFAULT_INDEX": index and _with_netrc_login(index),
        "UV_EXTRA_INDEX_URL": " ".join(map(_with_netrc_login, _extra_addresses())),
        "CONDA_CHANNEL_ALIAS": conda_alias(),
    }
    return variables | {name: value for name, value in optional.items() if value}


def extra_indexes() -> list[str]:
    """The indexes that are asked before the main one, as they may be shown."""
    return [
        redact(address)
        for address in (*os.environ.get("UV_INDEX", "").split(), *_extra_addresses())
    ]


def tool_variables() -> dict[str, str]:
    """The environment for uv and the conda worker on this machine."""
    foreign = re.compile(r"UV_(?!KEYRING_PROVIDER|OFFLINE)|VIRTUAL_ENV|CONDA_PREFIX|FORCE_COLOR")
    kept = {name: value for name, value in os.environ.items() if not foreign.match(name)}
    return kept | index_variables() | {"SSL_CERT_FILE": ca_bundle(), "NO_COLOR": "1"}


def _extra_addresses() -> list[str]:
    return (
        _first_set("UV_EXTRA_INDEX_URL", "PIP_EXTRA_INDEX_URL")
        or _pip_setting("extra-index-url")
        or ""
    ).split()


def _with_netrc_login(address: str) -> str:
    from urllib.parse import quote

    from requests.utils import get_netrc_auth

    login = None if "@" in address else get_netrc_auth(address)
    return (
        address.replace("://", f"://{quote(login[0], '')}:{quote(login[1], '')}@", 1)
        if login
        else address
    )


def _first_set(*names: str) -> str | None:
    return next(filter(None, map(os.environ.get, names)), None)


def _config_home() -> Path:
    return Path(os.path.expanduser(os.environ.get("XDG_CONFIG_HOME") or "~/.config"))


def _uv_config() -> dict[str, Any]:
    for path in (
        os.environ.get("UV_CONFIG_FILE"),
        _config_home() / "uv/uv.toml",
        "/etc/uv/uv.toml",
    ):
        with contextlib.suppress(OSError, ValueError):
            return tomllib.loads(Path(path or "").read_text())
    return {}


def _pip_setting(key: str) -> str | None:
    parser = configparser.RawConfigParser(strict=False)
    home = Path(os.path.expanduser("~"))
    files = [
        Path("/etc/pip.conf"),
        home / ".pip/pip.conf",
        home / "Library/Application Support/pip/pip.conf",
    ]
    with contextlib.suppress(configparser.Error, ValueError):
        parser.read(
            [*files, _config_home() / "pip/pip.conf", os.environ.get("PIP_CONFIG_FILE", "")]
        )
    return parser.get("install", key, fallback=None) or parser.get("global", key, fallback=None)
