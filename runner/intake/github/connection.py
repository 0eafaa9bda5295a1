"""Makes requests to GitHub: with the token, within a size limit, and within the rate limit.

Every method takes `where`, which is what its errors name as their place.
"""

import os
import re
import time
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from functools import partial
from http import HTTPStatus
from typing import NamedTuple, TypeVar

import msgspec
import requests

from runner.domain.errors import InputError, MachineError, RunnerError
from runner.intake.github.addresses import configured_api
from runner.system import network

_Answer = TypeVar("_Answer")

_HEADERS = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"}
_TIMEOUT_SECONDS = 30
_CHUNK_BYTES = 2**16
_LONGEST_WAIT_SECONDS = 120
_MOST_WAITS = 5
_MESSAGE = re.compile(r'"message" *: *"([^"]{1,300})')
"""GitHub's own words in a refusal. The body may be no JSON at all, as from a proxy."""


class RateLimitError(MachineError):
    """GitHub answers no more requests for the next `seconds`."""

    def __init__(self, where: str, hint: str, seconds: float) -> None:
        super().__init__("GitHub's rate limit is used up", where=where, hint=hint)
        self.seconds = seconds


class RefusedError(InputError):
    """GitHub does not hand a text over. That says nothing of what the text holds."""


class Page(NamedTuple):
    content: bytes
    next_url: str | None


class _Session(requests.Session):
    def rebuild_auth(
        self, prepared_request: requests.PreparedRequest, response: requests.Response
    ) -> None:
        """Drops the token on a redirect to another host, and does nothing more.

        The method that this replaces would also put a login from .netrc in the token's place.
        """
        old_url, new_url = response.request.url or "", prepared_request.url or ""
        if self.should_strip_auth(old_url, new_url):  # type: ignore[no-untyped-call]
            prepared_request.headers.pop("Authorization", None)


class Connection:
    """Waits out a short rate limit. After a long one it makes no more requests, as GitHub asks."""

    def __init__(self, notify: Callable[[str], None]) -> None:
        self._notify = notify
        self._session = _Session()
        self._session.verify = network.ca_bundle()
        self._long_limit: RateLimitError | None = None

    def get_json(
        self, url: str, shape: type[_Answer], most_bytes: int, where: str, *, kind: str = "issue"
    ) -> tuple[_Answer, str | None]:
        """Returns the decoded answer, and the URL of its next page if it has one."""
        page = self.get(url, most_bytes, where, kind=kind)
        try:
            return msgspec.json.decode(page.content, type=shape), page.next_url
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise MachineError(
                "GitHub's answer is not an issue", where=where, hint="Check GITHUB_API_URL."
            ) from error

    def get(self, url: str, most_bytes: int, where: str, *, kind: str = "issue") -> Page:
        """Returns the answer. `kind` is what to call the thing if it does not exist."""
        waits = 0
        while self._long_limit is None:
            try:
                return self._get_once(url, most_bytes, where, kind)
            except RateLimitError as limit:
                waits += 1
                if limit.seconds > _LONGEST_WAIT_SECONDS or waits > _MOST_WAITS:
                    self._long_limit = limit
                else:
                    self._notify(f"Waiting {limit.seconds:.0f} s for GitHub's rate limit.")
                    time.sleep(limit.seconds)
        raise RateLimitError(where, self._long_limit.hint, self._long_limit.seconds)

    def _get_once(self, url: str, most_bytes: int, where: str, kind: str) -> Page:
        # The token goes only to the server that it was made for.
        token = _token() if url.startswith(f"{configured_api()}/") else ""
        try:
            return self._request(url, token, most_bytes, where, kind)
        except RefusedError:
            if not (token and kind == "gist"):
                raise
        # GitHub refuses the token of a workflow for every gist, and a gist needs none.
        return self._request(url, "", most_bytes, where, kind)

    def _request(self, url: str, token: str, most_bytes: int, where: str, kind: str) -> Page:
        # As a plain header, requests would let a login from .netrc replace it.
        auth = partial(_with_token, token)
        try:
            with self._session.get(
                url, headers=_HEADERS, auth=auth, timeout=_TIMEOUT_SECONDS, stream=True
            ) as response:
                content = _read_at_most(response, most_bytes, where)
        except requests.RequestException as error:
            raise MachineError(
                f"GitHub could not be reached ({type(error).__name__})",
                where=where,
                hint="Check the network, or save the report as a file.",
            ) from error
        if response.status_code == HTTPStatus.OK:
            return Page(content, response.links.get("next", {}).get("url"))
        message = _message_in(content)
        if _is_rate_limited(response, message):
            raise _rate_limit_error(response.headers, where, has_token=bool(token))
        raise _refusal(response.status_code, message, where, kind)


def _token() -> str:
    token = (os.environ.get("GITHUB_TOKEN") or os.environ.get("GH_TOKEN") or "").strip()
    # An error about a bad header would quote the token.
    if not all("!" <= character <= "~" for character in token):
        raise RefusedError("holds characters that no token has", where="GITHUB_TOKEN")
    return token


def _with_token(token: str, request: requests.PreparedRequest) -> requests.PreparedRequest:
    if token:
        request.headers["Authorization"] = f"Bearer {token}"
    return request


def _read_at_most(response: requests.Response, most_bytes: int, where: str) -> bytes:
    content = bytearray()
    for chunk in response.iter_content(_CHUNK_BYTES):
        content += chunk
        if len(content) > most_bytes:
            raise InputError(f"is larger than the limit of {most_bytes // 2**20} MiB", where=where)
    return bytes(content)


def _message_in(content: bytes) -> str:
    message = _MESSAGE.search(content[:10_000].decode(errors="replace"))
    return message[1] if message else ""


def _is_rate_limited(response: requests.Response, message: str) -> bool:
    """Says whether a refusal is for the rate. GitHub mostly says so with the status "Forbidden"."""
    if response.status_code == HTTPStatus.FORBIDDEN:
        headers = response.headers
        return _is_quota_used_up(headers) or "retry-after" in headers or "rate limit" in message
    return response.status_code == HTTPStatus.TOO_MANY_REQUESTS


def _is_quota_used_up(headers: Mapping[str, str]) -> bool:
    return headers.get("x-ratelimit-remaining") == "0"


def _rate_limit_error(headers: Mapping[str, str], where: str, *, has_token: bool) -> RateLimitError:
    # Both numbers are cut short, so that an absurd one still makes a valid time.
    retry_after = headers.get("retry-after", "")[:6]
    reset_at = headers.get("x-ratelimit-reset", "")[:10]
    if retry_after.isdecimal():
        when = f"in {retry_after} seconds"
        seconds = float(retry_after)
    elif _is_quota_used_up(headers) and reset_at.isdecimal():
        when = f"after {datetime.fromtimestamp(int(reset_at), UTC):%H:%M} UTC"
        seconds = max(1.0, int(reset_at) + 1 - time.time())
    else:
        when = "in a minute"
        seconds = 60.0
    advice = "" if has_token else ", or set GITHUB_TOKEN for a higher limit"
    return RateLimitError(where, f"Try again {when}{advice}.", seconds)


def _refusal(status: int, message: str, where: str, kind: str) -> RunnerError:
    if status == HTTPStatus.UNAUTHORIZED:
        hint = "Renew or unset GITHUB_TOKEN."
        return RefusedError("GitHub did not accept the token", where=where, hint=hint)
    if status == HTTPStatus.NOT_FOUND or (status == HTTPStatus.FORBIDDEN and not message):
        hint = "Set GITHUB_TOKEN to a token that can read it."
        return RefusedError(f"there is no such {kind}, or it is private", where=where, hint=hint)
    if status == HTTPStatus.GONE and (not message or "deleted" in message):
        return RefusedError("the issue was deleted", where=where)
    if status in (HTTPStatus.FORBIDDEN, HTTPStatus.GONE):
        return RefusedError(f"GitHub refuses: {message}", where=where)
    hint = "Try again later."
    return MachineError(f"GitHub answered with status {status}", where=where, hint=hint)
