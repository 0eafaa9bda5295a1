"""Reads the URL of an issue, a tracker or a gist, and finds the API that serves it."""

import os
import re
from urllib.parse import unquote, urlsplit

from msgspec import Struct

from runner.domain.errors import InputError

_PUBLIC_API = "https://api.github.com"
_PUBLIC_HOSTS = ("github.com", "www.github.com")
_ENTERPRISE_API_ENDINGS = ("/api/v3", ".ghe.com")
_PATH = re.compile(
    r"/(?P<repository>\w[\w-]*/(?!\.+(?:/|$))[\w.-]+)"  # The name is not "." or "..".
    r"(?:/issues(?:/(?P<number>\d{1,10}))?|/labels/(?P<label>[^/]+))?/?",
    re.ASCII,
)
_GIST = re.compile(
    r"https://(?:gist\.github\.com|colab\.(?:research|sandbox)\.google\.com/gist)/"
    r"(?:[\w-]++/)?([0-9a-f]{20,32})\b"  # Perhaps its owner, and then its id.
)


class Address(Struct, frozen=True):
    """What the URL of an issue or a tracker names."""

    api: str
    site: str
    """The repository's page, without any login that the URL held."""
    repository: str
    """Such as "keras-team/keras"."""
    number: str | None
    label: str | None

    @property
    def issues(self) -> str:
        """The API's URL for the repository's issues."""
        return f"{self.api}/repos/{self.repository}/issues"


def parse_address(url: str, *, needs_number: bool) -> Address:
    """Reads a URL. With `needs_number` it has to be one issue's, and not a tracker's."""
    try:
        parts = urlsplit(url)
    except ValueError as error:
        raise InputError("is not a URL", where=url) from error
    path = _PATH.fullmatch(parts.path)
    api = _api_for(parts.hostname or "")
    if not (path and api) or (needs_number and not path["number"]):
        hint = "Give https://github.com/OWNER/REPO/issues/N, or save the report as a file."
        raise InputError("is not the address of a GitHub issue", where=url, hint=hint)
    host = parts.netloc.rpartition("@")[2]
    return Address(
        api=api,
        site=f"{parts.scheme}://{host}/{path['repository']}",
        repository=path["repository"],
        number=path["number"],
        label=unquote(path["label"]) if path["label"] else None,
    )


def is_tracker(url: str) -> bool:
    """Says whether a URL names many issues. It raises for one that is not GitHub's."""
    return parse_address(url, needs_number=False).number is None


def linked_gists(text: str) -> list[str]:
    """Returns the ids of the gists that a text links, directly or through Colab."""
    return list(dict.fromkeys(_GIST.findall(text)))


def configured_api() -> str:
    """Returns the API to which the user's token belongs."""
    return (os.environ.get("GITHUB_API_URL") or _PUBLIC_API).rstrip("/")


def public_api() -> str:
    """Returns the API for github.com: the configured one, unless that is an Enterprise server's.

    Such a server has other repositories than github.com, though they may have the same names.
    """
    api = configured_api()
    return _PUBLIC_API if api.endswith(_ENTERPRISE_API_ENDINGS) else api


def _api_for(host: str) -> str | None:
    if host in _PUBLIC_HOSTS:
        return public_api()
    api = configured_api()
    return api if urlsplit(api).hostname in (host, f"api.{host}") else None
