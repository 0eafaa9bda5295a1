"""Fetches an issue through GitHub's API."""

import os
import re
from datetime import UTC, datetime
from urllib.parse import urlsplit

import msgspec
import requests
from msgspec import Struct

from runner.model.errors import InputError, MachineError, RunnerError
from runner.system import network

_PUBLIC_API = "https://api.github.com"
_ISSUE_PATH = re.compile(r"/(\w[\w-]*/(?!\.+/)[\w.-]+)/issues/(\d{1,10})/?", re.ASCII)
_RESPONSE_LIMIT = 2 * 2**20
_TOKEN_HINT = "Set GITHUB_TOKEN to a token that can read it."


class Issue(Struct, frozen=True):
    url: str
    name: str
    title: str
    body: str


class _Post(Struct):
    title: str = ""
    body: str | None = None


def fetch_issue(url: str) -> Issue:
    """The opening post, or the comment that the URL's `#issuecomment-N` points to."""
    api = (os.environ.get("GITHUB_API_URL") or _PUBLIC_API).rstrip("/")
    try:
        parts = urlsplit(url)
    except ValueError as error:
        raise InputError("is not a URL", where=url) from error
    path = _ISSUE_PATH.fullmatch(parts.path)
    if not path or parts.hostname not in ("github.com", "www.github.com", urlsplit(api).hostname):
        hint = "Give https://github.com/OWNER/REPO/issues/N, or save the report as a file."
        raise InputError("is not the address of a GitHub issue", where=url, hint=hint)
    repository, number = path.groups()
    url = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}/{repository}/issues/{number}"
    post = _get(f"{api}/repos/{repository}/issues/{number}", url)
    body = post.body
    if comment := re.fullmatch(r"issuecomment-(\d{1,15})", parts.fragment):
        url += f"#{parts.fragment}"
        body = _get(f"{api}/repos/{repository}/issues/comments/{comment[1]}", url).body
    return Issue(url, f"{repository.partition('/')[2]}-{number}", post.title, re.sub(r"\r\n?", "\n", body or ""))


def _get(address: str, where: str) -> _Post:
    headers = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"}
    token = (os.environ.get("GITHUB_TOKEN") or os.environ.get("GH_TOKEN") or "").strip()
    if token:
        if not re.fullmatch(r"[!-~]+", token):
            raise InputError("holds characters that no token has", where="GITHUB_TOKEN")
        headers["Authorization"] = f"Bearer {token}"
    content = bytearray()
    try:
        with requests.get(address, headers=headers, verify=network.ca_bundle(), timeout=30, stream=True) as response:
            if response.status_code != 200:
                raise _refusal(response, where, has_token=bool(token))
            for chunk in response.iter_content(2**16):
                content += chunk
                if len(content) > _RESPONSE_LIMIT:
                    raise InputError(f"is larger than the limit of {_RESPONSE_LIMIT // 2**20} MiB", where=where)
        return msgspec.json.decode(content, type=_Post)
    except requests.RequestException as error:
        hint = "Check the network, or save the report as a file."
        raise MachineError(f"GitHub could not be reached ({type(error).__name__})", where=where, hint=hint) from error
    except (msgspec.DecodeError, UnicodeError) as error:
        raise MachineError("GitHub's answer is not an issue", where=where, hint="Check GITHUB_API_URL.") from error


def _refusal(response: requests.Response, where: str, *, has_token: bool) -> RunnerError:
    status, headers = response.status_code, response.headers
    if status == 429 or (status == 403 and (headers.get("x-ratelimit-remaining") == "0" or "retry-after" in headers)):
        wait, reset = headers.get("retry-after", ""), headers.get("x-ratelimit-reset", "")
        when = "later"
        if re.fullmatch(r"[0-9]{1,6}", wait):
            when = f"in {wait} seconds"
        elif re.fullmatch(r"[0-9]{1,10}", reset):
            when = f"after {datetime.fromtimestamp(int(reset), UTC):%H:%M} UTC"
        hint = f"Try again {when}{'' if has_token else ', or set GITHUB_TOKEN for a higher limit'}."
        return MachineError("GitHub's rate limit is used up", where=where, hint=hint)
    if status == 401:
        return InputError("GitHub did not accept the token", where=where, hint="Renew or unset GITHUB_TOKEN.")
    if status in (403, 404):
        return InputError("there is no such issue, or it is private", where=where, hint=_TOKEN_HINT)
    if status == 410:
        return InputError("the issue was deleted", where=where)
    return MachineError(f"GitHub answered with status {status}", where=where, hint="Try again later.")
