"""Fetches issues, their comments and gists through GitHub's API."""

import os
import re
import time
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime
from typing import Any, TypeVar
from urllib.parse import parse_qs, urlencode, urlsplit

import msgspec
import requests
from msgspec import Struct

from runner.model.errors import InputError, MachineError, RunnerError
from runner.system import http

Answer = TypeVar("Answer")

_PUBLIC_API = "https://api.github.com"
_PUBLIC_HOSTS = ("github.com", "www.github.com")
_ENTERPRISE_API = re.compile(r".*/api/v3|https://api\.[\w-]+\.ghe\.com")
_PATH = re.compile(r"/(\w[\w-]*/(?!\.+(?:/|$))[\w.-]+)(?:/issues(?:/(\d{1,10}))?|/labels/([^/]+))?/?", re.ASCII)
_GIST = re.compile(
    r"https://(?:gist\.github\.com|colab\.(?:research|sandbox)\.google\.com/gist)/(?:[\w-]+/)?([0-9a-f]{20,32})\b"
)
_ISSUE_LIMIT, _PAGE_LIMIT = 2 * 2**20, 32 * 2**20
_LONGEST_WAIT = 120
_TOKEN_HINT = "Set GITHUB_TOKEN to a token that can read it."


class Issue(Struct, frozen=True):
    url: str
    name: str
    title: str
    body: str
    comments: int = 0


class RateLimitError(MachineError):
    def __init__(self, where: str, hint: str, seconds: float | None) -> None:
        super().__init__("GitHub's rate limit is used up", where=where, hint=hint)
        self.seconds = seconds


class _Post(Struct):
    number: int = 0
    title: str = ""
    body: str | None = None
    comments: int = 0
    pull_request: dict[str, Any] | None = None


class _GistFile(Struct):
    content: str = ""
    truncated: bool = False


class _Gist(Struct):
    files: dict[str, _GistFile] = {}


class _Address(Struct, frozen=True):
    api: str
    site: str
    repository: str
    number: str | None


def is_tracker(url: str) -> bool:
    return _address(url, needs_number=False).number is None


def fetch_issue(url: str) -> Issue:
    """The opening post, or the comment that the URL's `#issuecomment-N` points to."""
    at = _address(url, needs_number=True)
    issues, shown = f"{at.api}/repos/{at.repository}/issues", f"{at.site}/issues/{at.number}"
    post = _get(at.api, f"{issues}/{at.number}", shown, _Post, _ISSUE_LIMIT)[0]
    post.number = int(at.number or 0)
    issue = _issue(at, post)
    if comment := re.fullmatch(r"issuecomment-(\d{1,15})", urlsplit(url).fragment):
        shown += f"#{comment[0]}"
        body = _get(at.api, f"{issues}/comments/{comment[1]}", shown, _Post, _ISSUE_LIMIT)[0].body
        return Issue(shown, issue.name, issue.title, _plain(body))
    return issue


def open_issues(url: str, labels: Sequence[str], notify: Callable[[str], None]) -> Iterator[Issue]:
    """A page at a time, without pull requests. It waits out a short rate limit."""
    at = _address(url, needs_number=False)
    parts = urlsplit(url)
    in_query = re.findall(r'label:(?:"([^"]+)"|(\S+))', " ".join(parse_qs(parts.query).get("q", [])))
    labels = [
        *labels,
        *map("".join, in_query),
        *parse_qs("l=" + parts.path.partition("/labels/")[2].strip("/")).get("l", []),
    ]
    query = {"state": "open", "per_page": 100, **({"labels": ",".join(labels)} if labels else {})}
    address: str | None = f"{at.api}/repos/{at.repository}/issues?{urlencode(query)}"
    read, waits = set(), 0
    while address and address not in read and address.startswith(f"{at.api}/"):
        try:
            posts, following = _get(at.api, address, at.site, list[_Post], _PAGE_LIMIT)
        except RateLimitError as error:
            if error.seconds is None or error.seconds > _LONGEST_WAIT or (waits := waits + 1) > 5:
                raise
            notify(f"Waiting {error.seconds:.0f} s for GitHub's rate limit.")
            time.sleep(error.seconds)
            continue
        yield from (_issue(at, post) for post in posts if post.pull_request is None)
        read.add(address)
        address = following


def fetch_comments(issue: Issue) -> list[str]:
    at = _address(issue.url, needs_number=True)
    address = f"{at.api}/repos/{at.repository}/issues/{at.number}/comments"
    return [
        _plain(post.body) for post in _get(at.api, f"{address}?per_page=100", issue.url, list[_Post], _PAGE_LIMIT)[0]
    ]


def linked_gists(text: str) -> list[str]:
    return list(dict.fromkeys(_GIST.findall(text)))


def fetch_gist(gist: str) -> dict[str, str]:
    """The texts of its files, by name."""
    api = _api_for("github.com") or _PUBLIC_API
    files = _get(api, f"{api}/gists/{gist}", f"gist {gist}", _Gist, _PAGE_LIMIT)[0].files
    return {name: _plain(file.content) for name, file in files.items() if not file.truncated}


def _address(url: str, *, needs_number: bool) -> _Address:
    try:
        parts = urlsplit(url)
    except ValueError as error:
        raise InputError("is not a URL", where=url) from error
    path, api = _PATH.fullmatch(parts.path), _api_for(parts.hostname or "")
    if not (path and api) or (needs_number and not path[2]):
        hint = "Give https://github.com/OWNER/REPO/issues/N, or save the report as a file."
        raise InputError("is not the address of a GitHub issue", where=url, hint=hint)
    return _Address(api, f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}/{path[1]}", path[1], path[2])


def _configured_api() -> str:
    return (os.environ.get("GITHUB_API_URL") or _PUBLIC_API).rstrip("/")


def _api_for(host: str) -> str | None:
    """An Enterprise server has other repositories than github.com, though they may have the same names."""
    api = _configured_api()
    if host in _PUBLIC_HOSTS:
        return _PUBLIC_API if _ENTERPRISE_API.fullmatch(api) else api
    return api if urlsplit(api).hostname in (host, f"api.{host}") else None


def _issue(at: _Address, post: _Post) -> Issue:
    name = f"{at.repository.partition('/')[2]}-{post.number}"
    return Issue(f"{at.site}/issues/{post.number}", name, post.title, _plain(post.body), post.comments)


def _plain(body: str | None) -> str:
    return re.sub(r"\r\n?", "\n", body or "")


def _get(api: str, address: str, where: str, kind: type[Answer], limit: int) -> tuple[Answer, str | None]:
    """The answer, and the address of its next page. The token goes only to the API that it was set for."""
    token = (os.environ.get("GITHUB_TOKEN") or os.environ.get("GH_TOKEN") or "").strip() * (api == _configured_api())
    if token and not re.fullmatch(r"[!-~]+", token):
        raise InputError("holds characters that no token has", where="GITHUB_TOKEN")

    def authorize(request: requests.PreparedRequest) -> requests.PreparedRequest:
        """As `auth`, since requests lets a .netrc replace a plain header."""
        request.headers.update({"Authorization": f"Bearer {token}"} if token else {})
        return request

    headers = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"}
    content = bytearray()
    try:
        with http.session(retries=0).get(address, headers=headers, auth=authorize, timeout=30, stream=True) as response:
            for chunk in response.iter_content(2**16):
                content += chunk
                if len(content) > limit:
                    raise InputError(f"is larger than the limit of {limit // 2**20} MiB", where=where)
        if response.status_code != 200:
            raise _refusal(response, bytes(content), where, has_token=bool(token))
        return msgspec.json.decode(content, type=kind), response.links.get("next", {}).get("url")
    except requests.RequestException as error:
        hint = "Check the network, or save the report as a file."
        raise MachineError(f"GitHub could not be reached ({type(error).__name__})", where=where, hint=hint) from error
    except (msgspec.DecodeError, UnicodeError) as error:
        raise MachineError("GitHub's answer is not an issue", where=where, hint="Check GITHUB_API_URL.") from error


def _refusal(response: requests.Response, content: bytes, where: str, *, has_token: bool) -> RunnerError:
    status, headers = response.status_code, response.headers
    quoted = re.search(r'"message" *: *"([^"]{1,300})', content.decode(errors="replace"))
    message = quoted[1] if quoted else ""
    is_used_up = headers.get("x-ratelimit-remaining") == "0"
    if status == 429 or (status == 403 and (is_used_up or "retry-after" in headers or "rate limit" in message)):
        wait, reset = headers.get("retry-after", ""), headers.get("x-ratelimit-reset", "")
        when, seconds = "in a minute", 60.0
        if re.fullmatch(r"[0-9]{1,6}", wait):
            when, seconds = f"in {wait} seconds", int(wait)
        elif is_used_up and re.fullmatch(r"[0-9]{1,10}", reset):
            when, seconds = (
                f"after {datetime.fromtimestamp(int(reset), UTC):%H:%M} UTC",
                max(1.0, int(reset) + 1 - time.time()),
            )
        return RateLimitError(
            where, f"Try again {when}{'' if has_token else ', or set GITHUB_TOKEN for a higher limit'}.", seconds
        )
    if status == 401:
        return InputError("GitHub did not accept the token", where=where, hint="Renew or unset GITHUB_TOKEN.")
    if status == 404 or (status == 403 and not message):
        return InputError("there is no such issue, or it is private", where=where, hint=_TOKEN_HINT)
    if status == 410 and (not message or "deleted" in message):
        return InputError("the issue was deleted", where=where)
    if status in (403, 410):
        return InputError(f"GitHub refuses: {message}", where=where)
    return MachineError(f"GitHub answered with status {status}", where=where, hint="Try again later.")
