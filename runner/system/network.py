"""Reads the user's index, proxy and CA settings, for the index client, uv, conda and Docker.

Our tools run without the user's configuration files, which could change what is resolved. So the
settings that only say how to reach a server are gathered here, and passed on as variables.
"""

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
# Variables that would change what uv resolves, where it installs, or how it prints.
_DISTURBING_VARIABLE = re.compile(
    r"UV_(?!KEYRING_PROVIDER|OFFLINE)|VIRTUAL_ENV|CONDA_PREFIX|FORCE_COLOR"
)
# uv lets an address begin with a name, as in `internal=https://...`.
_INDEX_NAME = re.compile(r"^[\w-]+=")


def python_index() -> str | None:
    """Returns the address of the main index. None means PyPI, whose address each client knows."""
    address = (
        _first_set("UV_DEFAULT_INDEX", "UV_INDEX_URL", "PIP_INDEX_URL")
        or _index_in_uv_config()
        or _pip_setting("index-url")
    )
    return _INDEX_NAME.sub("", str(address)) if address else None


def conda_alias() -> str | None:
    """Returns the server that has the conda-forge channel. None means the client's default."""
    if alias := _first_set("CONDA_CHANNEL_ALIAS", "MAMBA_CHANNEL_ALIAS"):
        return alias.rstrip("/")
    import yaml

    for path in (os.environ.get("CONDARC", ""), "~/.condarc", "~/.mambarc", "/etc/conda/.condarc"):
        with contextlib.suppress(OSError, ValueError, yaml.YAMLError, TypeError, KeyError):
            settings = yaml.safe_load(Path(os.path.expanduser(path)).read_text())
            return str(settings["channel_alias"]).rstrip("/")
    return None


def proxies() -> dict[str, str]:
    """Returns the proxy variables that are set. They may hold credentials."""
    return {name: os.environ[name] for name in _PROXY_VARIABLES if name in os.environ}


def ca_bundle() -> str:
    """Returns the path of the certificates to trust: the user's, the system's, or certifi's."""
    chosen = _first_set("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "PIP_CERT")
    chosen = chosen or _pip_setting("cert")
    if chosen and Path(chosen).is_file():
        return chosen
    import ssl

    import certifi

    return ssl.get_default_verify_paths().cafile or certifi.where()


def index_variables() -> dict[str, str]:
    """Returns the variables that lead uv and micromamba to the indexes, with any credentials."""
    variables = {
        name: value for name, value in os.environ.items() if _UV_NETWORK_VARIABLE.fullmatch(name)
    }
    if index := python_index():
        variables["UV_DEFAULT_INDEX"] = _with_netrc_login(index)
    if extra := _extra_addresses():
        variables["UV_EXTRA_INDEX_URL"] = " ".join(map(_with_netrc_login, extra))
    if alias := conda_alias():
        variables["CONDA_CHANNEL_ALIAS"] = alias
    return variables


def extra_indexes() -> list[str]:
    """Returns the indexes that are asked before the main one, without their credentials."""
    addresses = os.environ.get("UV_INDEX", "").split() + _extra_addresses()
    return [redact(address) for address in addresses]


def tool_variables() -> dict[str, str]:
    """Returns all the environment variables of uv and the conda worker on this machine."""
    kept = {
        name: value for name, value in os.environ.items() if not _DISTURBING_VARIABLE.match(name)
    }
    return kept | index_variables() | {"SSL_CERT_FILE": ca_bundle(), "NO_COLOR": "1"}


def _extra_addresses() -> list[str]:
    addresses = _first_set("UV_EXTRA_INDEX_URL", "PIP_EXTRA_INDEX_URL")
    return (addresses or _pip_setting("extra-index-url") or "").split()


def _with_netrc_login(address: str) -> str:
    """Puts the address's login into it, since a container cannot read the user's .netrc."""
    from urllib.parse import quote

    from requests.utils import get_netrc_auth

    login = None if "@" in address else get_netrc_auth(address)
    if not login:
        return address
    user, password = login
    return address.replace("://", f"://{quote(user, safe='')}:{quote(password, safe='')}@", 1)


def _first_set(*names: str) -> str | None:
    """Returns the value of the first of these variables that is set and not empty."""
    for name in names:
        if value := os.environ.get(name):
            return value
    return None


def _config_home() -> Path:
    return Path(os.path.expanduser(os.environ.get("XDG_CONFIG_HOME") or "~/.config"))


def _index_in_uv_config() -> object:
    """Returns the main index that uv.toml names, in any of its three ways, or None."""
    config = _uv_config()
    defaults = [index.get("url") for index in config.get("index", []) if index.get("default")]
    if defaults and defaults[0]:
        return defaults[0]
    return config.get("index-url") or config.get("pip", {}).get("index-url")


def _uv_config() -> dict[str, Any]:
    """Returns the first uv.toml that can be read."""
    users = _config_home() / "uv/uv.toml"
    for path in (os.environ.get("UV_CONFIG_FILE", ""), users, "/etc/uv/uv.toml"):
        with contextlib.suppress(OSError, ValueError):
            return tomllib.loads(Path(path).read_text())
    return {}


def _pip_setting(key: str) -> str | None:
    """Returns a setting of `pip install`. As in pip, a later file overrides an earlier one."""
    home = Path(os.path.expanduser("~"))
    files: list[str | Path] = [
        "/etc/pip.conf",
        home / ".pip/pip.conf",
        home / "Library/Application Support/pip/pip.conf",
        _config_home() / "pip/pip.conf",
        os.environ.get("PIP_CONFIG_FILE", ""),
    ]
    parser = configparser.RawConfigParser(strict=False)
    with contextlib.suppress(configparser.Error, ValueError):
        parser.read(files)
    return parser.get("install", key, fallback=None) or parser.get("global", key, fallback=None)
