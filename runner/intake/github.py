"""Fetches issues, their comments and gists through GitHub's API."""

import os
import re
import shlex
import time
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime
from functools import partial
from typing import Any, TypeVar
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

import msgspec
import requests
from msgspec import Struct

from runner.domain.errors import InputError, MachineError, RunnerError
from runner.system import network

Answer = TypeVar("Answer")

_PUBLIC_API = "https://api.github.com"
_PUBLIC_HOSTS = ("github.com", "www.github.com")
_RAW_GISTS = "https://gist.githubusercontent.com/"
_PATH = re.compile(
    r"/(\w[\w-]*/(?!\.+(?:/|$))[\w.-]+)(?:/issues(?:/(\d{1,10}))?|/labels/([^/]+))?/?", re.ASCII
)
_GIST = re.compile(
    r"https://(?:gist\.github\.com|colab\.(?:research|sandbox)\.google\.com/gist)/(?:[\w-]++/)?([0-9a-f]{20,32})\b"
)
_ISSUE_LIMIT, _PAGE_LIMIT = 2 * 2**20, 32 * 2**20
_LONGEST_WAIT = 120
_MOST_WAITS = 5
_HEADERS = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"}
_QUALIFIERS = ("label", "type", "author", "assignee", "milestone")


class Issue(Struct, frozen=True):
    url: str
    name: str
    title: str
    body: str
    written: float | None = None


class RateLimitError(MachineError):
    def __init__(self, where: str, hint: str, seconds: float) -> None:
        super().__init__("GitHub's rate limit is used up", where=where, hint=hint)
        self.seconds = seconds


class RefusedError(InputError):
    """GitHub does not hand a text over. That says nothing of what the text holds."""


class _Named(Struct):
    """A label, a type, a user or a milestone."""

    name: str | None = None
    login: str = ""
    title: str = ""


class _Post(Struct):
    number: int = 0
    title: str = ""
    body: str | None = None
    created_at: datetime | None = None
    pull_request: dict[str, Any] | None = None
    labels: list[_Named | str] = []
    type: _Named | None = None
    user: _Named | None = None
    assignees: list[_Named] | None = None
    milestone: _Named | None = None

    def values(self, qualifier: str) -> set[str]:
        found: dict[str, Sequence[_Named | str | None]] = {
            "label": self.labels,
            "type": [self.type],
            "author": [self.user],
            "assignee": self.assignees or [],
            "milestone": [self.milestone],
        }
        named = [_Named(one) if isinstance(one, str) else one for one in found[qualifier]]
        return {
            (one.login or one.title or one.name or "").lower()
            for one in named
            if isinstance(one, _Named)
        }


class _GistFile(Struct):
    content: str = ""
    truncated: bool = False
    raw_url: str = ""


class _Gist(Struct):
    files: dict[str, _GistFile] = {}


class _Address(Struct, frozen=True):
    api: str
    site: str
    repository: str
    number: str | None
    label: str | None

    @property
    def issues(self) -> str:
        return f"{self.api}/repos/{self.repository}/issues"


class _Term(Struct, frozen=True):
    """One term of a search. An issue must have one of `values`, or any value if there are none."""

    qualifier: str
    values: tuple[str, ...]
    negated: bool = False

    def admits(self, post: _Post) -> bool:
        has = post.values(self.qualifier)
        return (
            bool(has & {value.lower() for value in self.values} if self.values else has)
            != self.negated
        )


class _Session(requests.Session):
    def rebuild_auth(
        self, prepared_request: requests.PreparedRequest, response: requests.Response
    ) -> None:
        """After a redirect, requests would put a login from .netrc in the token's place."""
        if self.should_strip_auth(response.request.url or "", prepared_request.url or ""):  # type: ignore[no-untyped-call]
            prepared_request.headers.pop("Authorization", None)


class GitHub:
    """Every request waits out a short rate limit. After a long one, no more are made, as GitHub asks."""

    def __init__(self, notify: Callable[[str], None]) -> None:
        self._notify = notify
        self._session = _Session()
        self._session.verify = network.ca_bundle()
        self._limit: RateLimitError | None = None

    def issue(self, url: str) -> Issue:
        """The opening post, or the comment that the URL's `#issuecomment-N` points to."""
        at = _address(url, needs_number=True)
        shown = f"{at.site}/issues/{at.number}"
        post = self._get(f"{at.issues}/{at.number}", shown, _Post, _ISSUE_LIMIT)[0]
        post.number = int(at.number or 0)
        issue = _issue(at, post)
        comment = urlsplit(url).fragment.removeprefix("issuecomment-")
        if not (comment.isascii() and comment.isdigit()):
            return issue
        shown += f"#issuecomment-{comment}"
        said = _issue(
            at, self._get(f"{at.issues}/comments/{comment}", shown, _Post, _ISSUE_LIMIT)[0]
        )
        return Issue(shown, issue.name, issue.title, said.body, said.written)

    def issues(self, url: str, labels: Sequence[str]) -> Iterator[Issue]:
        """Those that a tracker's URL selects, without pull requests. Unless it says otherwise, they are open."""
        at = _address(url, needs_number=False)
        state, terms = _search(url)
        wanted = [*labels, *filter(None, [at.label])]
        plain = [
            term
            for term in terms
            if len(term.values) == 1 and not term.negated and "," not in term.values[0]
        ]
        by_the_server = [term for term in plain if term.qualifier == "label"]
        wanted += [term.values[0] for term in by_the_server]
        query = {"state": state, "per_page": "100"} | (
            {"labels": ",".join(wanted)} if wanted else {}
        )
        query |= {term.qualifier: term.values[0] for term in plain if term.qualifier == "type"}
        for post in self._pages(at, f"{at.issues}?{urlencode(query)}", at.site):
            if post.pull_request is None and all(
                term.admits(post) for term in terms if term not in by_the_server
            ):
                yield _issue(at, post)

    def comments(self, issue: Issue) -> Iterator[str]:
        at = _address(issue.url, needs_number=True)
        return (
            _plain(post.body)
            for post in self._pages(at, f"{at.issues}/{at.number}/comments?per_page=100", issue.url)
        )

    def gist(self, gist: str, suffixes: tuple[str, ...]) -> Iterator[tuple[str, str]]:
        """The names and texts of those of its files that have one of the suffixes."""
        api, where = _api_for("github.com") or _PUBLIC_API, f"gist {gist}"
        for name, file in self._get(f"{api}/gists/{gist}", where, _Gist, _PAGE_LIMIT)[
            0
        ].files.items():
            if not name.endswith(suffixes):
                continue
            if not file.truncated:
                yield name, _plain(file.content)
            elif file.raw_url.startswith((_RAW_GISTS, urlsplit(api)._replace(path="/").geturl())):
                yield (
                    name,
                    _plain(
                        self._download(file.raw_url, where, _PAGE_LIMIT)[0].decode(errors="replace")
                    ),
                )
            else:
                raise RefusedError(
                    f"GitHub gives only a part of {name[:60]}",
                    where=where,
                    hint="Give it as a file.",
                )

    def _pages(self, at: _Address, first: str, where: str) -> Iterator[_Post]:
        address: str | None = first
        read = set()
        while address and address not in read and address.startswith(f"{at.api}/"):
            read.add(address)
            posts, address = self._get(address, where, list[_Post], _PAGE_LIMIT)
            yield from posts

    def _get(
        self, address: str, where: str, kind: type[Answer], limit: int
    ) -> tuple[Answer, str | None]:
        """The answer, and the address of its next page."""
        content, following = self._download(address, where, limit)
        try:
            return msgspec.json.decode(content, type=kind), following
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise MachineError(
                "GitHub's answer is not an issue", where=where, hint="Check GITHUB_API_URL."
            ) from error

    def _download(self, address: str, where: str, limit: int) -> tuple[bytes, str | None]:
        waits = 0
        while self._limit is None:
            try:
                return self._request(address, where, limit)
            except RateLimitError as error:
                waits += 1
                if error.seconds > _LONGEST_WAIT or waits > _MOST_WAITS:
                    self._limit = error
                else:
                    self._notify(f"Waiting {error.seconds:.0f} s for GitHub's rate limit.")
                    time.sleep(error.seconds)
        raise RateLimitError(where, self._limit.hint, self._limit.seconds)

    def _request(self, address: str, where: str, limit: int) -> tuple[bytes, str | None]:
        token = _token() if address.startswith(f"{_configured_api()}/") else ""
        content = bytearray()
        try:
            auth = partial(_authorized, token)
            with self._session.get(
                address, headers=_HEADERS, auth=auth, timeout=30, stream=True
            ) as response:
                for chunk in response.iter_content(2**16):
                    content += chunk
                    if len(content) > limit:
                        raise InputError(
                            f"is larger than the limit of {limit // 2**20} MiB", where=where
                        )
        except requests.RequestException as error:
            why, hint = type(error).__name__, "Check the network, or save the report as a file."
            raise MachineError(
                f"GitHub could not be reached ({why})", where=where, hint=hint
            ) from error
        if response.status_code != 200:
            raise _refusal(response, bytes(content), where, has_token=bool(token))
        return bytes(content), response.links.get("next", {}).get("url")


def is_tracker(url: str) -> bool:
    return _address(url, needs_number=False).number is None


def linked_gists(text: str) -> list[str]:
    return list(dict.fromkeys(_GIST.findall(text)))


def _search(url: str) -> tuple[str, list[_Term]]:
    """The state and the terms that a tracker's URL asks for. A search that we cannot honour is refused."""
    state, terms = "open", []
    for word in _search_words(url):
        qualifier, _, value = word.removeprefix("-").partition(":")
        qualifier, negated = qualifier.lower(), word.startswith("-")
        values = _listed(value, url)
        if word == "AND" or qualifier == "sort" or word.lower() in ("is:issue", "type:issue"):
            continue
        if qualifier in ("is", "state") and value.lower() in ("open", "closed"):
            state = "open" if (value.lower() == "open") != negated else "closed"
        elif qualifier in ("no", "has") and value in _QUALIFIERS:
            terms.append(_Term(value, (), negated != (qualifier == "no")))
        elif (
            qualifier in _QUALIFIERS
            and values
            and value not in ("pr", "*")
            and not value.startswith("@")
        ):
            terms.append(_Term(qualifier, values, negated))
        else:
            hint = f"Only is:open, is:closed, no:, has: and {', '.join(f'{one}:' for one in _QUALIFIERS)} are understood."
            raise InputError(f"cannot search for '{word[:60]}'", where=url, hint=hint)
    return state, terms


def _search_words(url: str) -> Iterator[str]:
    """Quotes stay on, since a comma means "or" only outside them."""
    for key, value in parse_qsl(urlsplit(url).query):
        if key == "q":
            yield from re.findall(r'(?:[^\s"]|"[^"]*"?)+', value)
        elif key == "labels":
            yield from (f'label:"{label}"' for label in value.split(","))
        elif key not in ("page", "utf8", "sort", "direction"):
            yield f"{key}:{value}"


def _listed(text: str, url: str) -> tuple[str, ...]:
    lexer = shlex.shlex(text, posix=True)
    lexer.whitespace, lexer.whitespace_split, lexer.commenters, lexer.quotes = ",", True, "", '"'
    try:
        return tuple(lexer)
    except ValueError as error:
        raise InputError("its search has a quote that is never closed", where=url) from error


def _address(url: str, *, needs_number: bool) -> _Address:
    try:
        parts = urlsplit(url)
    except ValueError as error:
        raise InputError("is not a URL", where=url) from error
    path, api = _PATH.fullmatch(parts.path), _api_for(parts.hostname or "")
    if not (path and api) or (needs_number and not path[2]):
        hint = "Give https://github.com/OWNER/REPO/issues/N, or save the report as a file."
        raise InputError("is not the address of a GitHub issue", where=url, hint=hint)
    site = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}/{path[1]}"
    return _Address(api, site, path[1], path[2], path[3] and unquote(path[3]))


def _configured_api() -> str:
    return (os.environ.get("GITHUB_API_URL") or _PUBLIC_API).rstrip("/")


def _api_for(host: str) -> str | None:
    """An Enterprise server has other repositories than github.com, though they may have the same names."""
    api = _configured_api()
    if host in _PUBLIC_HOSTS:
        return _PUBLIC_API if api.endswith(("/api/v3", ".ghe.com")) else api
    return api if urlsplit(api).hostname in (host, f"api.{host}") else None


def _token() -> str:
    token = (os.environ.get("GITHUB_TOKEN") or os.environ.get("GH_TOKEN") or "").strip()
    if not all("!" <= character <= "~" for character in token):
        raise RefusedError("holds characters that no token has", where="GITHUB_TOKEN")
    return token


def _authorized(token: str, request: requests.PreparedRequest) -> requests.PreparedRequest:
    """It is passed as `auth`, since requests lets a .netrc replace a plain header."""
    if token:
        request.headers["Authorization"] = f"Bearer {token}"
    return request


def _issue(at: _Address, post: _Post) -> Issue:
    name = f"{at.repository.partition('/')[2]}-{post.number}"
    written = post.created_at.timestamp() if post.created_at else None
    return Issue(
        f"{at.site}/issues/{post.number}",
        name,
        " ".join(post.title.split()),
        _plain(post.body),
        written,
    )


def _plain(body: str | None) -> str:
    return (body or "").replace("\r\n", "\n").replace("\r", "\n")


def _refusal(
    response: requests.Response, content: bytes, where: str, *, has_token: bool
) -> RunnerError:
    status, headers = response.status_code, response.headers
    quoted = re.search(r'"message" *: *"([^"]{1,300})', content[:10_000].decode(errors="replace"))
    message = quoted[1] if quoted else ""
    is_used_up = headers.get("x-ratelimit-remaining") == "0"
    if status == 429 or (
        status == 403 and (is_used_up or "retry-after" in headers or "rate limit" in message)
    ):
        wait, reset = headers.get("retry-after", "")[:6], headers.get("x-ratelimit-reset", "")[:10]
        when, seconds = "in a minute", 60.0
        if wait.isdecimal():
            when, seconds = f"in {wait} seconds", int(wait)
        elif is_used_up and reset.isdecimal():
            when = f"after {datetime.fromtimestamp(int(reset), UTC):%H:%M} UTC"
            seconds = max(1.0, int(reset) + 1 - time.time())
        advice = "" if has_token else ", or set GITHUB_TOKEN for a higher limit"
        return RateLimitError(where, f"Try again {when}{advice}.", seconds)
    if status == 401:
        return RefusedError(
            "GitHub did not accept the token", where=where, hint="Renew or unset GITHUB_TOKEN."
        )
    if status == 404 or (status == 403 and not message):
        kind = "gist" if where.startswith("gist ") else "issue"
        hint = "Set GITHUB_TOKEN to a token that can read it."
        return RefusedError(f"there is no such {kind}, or it is private", where=where, hint=hint)
    if status == 410 and (not message or "deleted" in message):
        return RefusedError("the issue was deleted", where=where)
    if status in (403, 410):
        return RefusedError(f"GitHub refuses: {message}", where=where)
    return MachineError(
        f"GitHub answered with status {status}", where=where, hint="Try again later."
    )
