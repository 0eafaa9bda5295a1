"""Fetches issues, their comments and gists through GitHub's API.

`GitHub` is the client, and gives an `Issue` for each post. Behind it, `addresses` reads a URL,
`search` reads the filters in a tracker's URL, `answers` has the shapes of the API's JSON, and
`connection` makes the requests.
"""

from collections.abc import Callable, Iterator, Sequence
from urllib.parse import urlencode, urlsplit

from msgspec import Struct
from msgspec.structs import replace

from runner.intake.github.addresses import (
    Address,
    is_tracker,
    linked_gists,
    parse_address,
    public_api,
)
from runner.intake.github.answers import Gist, GistFile, Post
from runner.intake.github.connection import Connection, RefusedError
from runner.intake.github.search import parse_search

__all__ = ["GitHub", "Issue", "RefusedError", "is_tracker", "linked_gists"]

_RAW_GISTS = "https://gist.githubusercontent.com/"
_MOST_BYTES_OF_A_POST = 2 * 2**20
_MOST_BYTES_OF_A_PAGE = 32 * 2**20
_POSTS_IN_A_PAGE = 100


class Issue(Struct, frozen=True):
    """An issue's opening post, or one of its comments under the issue's title."""

    url: str
    name: str
    """Such as "keras-123"."""
    title: str
    body: str
    written: float | None = None
    """In POSIX time."""


class GitHub:
    """Reads from GitHub, or from the server in `GITHUB_API_URL`. `notify` is told of any wait."""

    def __init__(self, notify: Callable[[str], None]) -> None:
        self._connection = Connection(notify)

    def issue(self, url: str) -> Issue:
        """Returns the opening post, or the comment that the URL's `#issuecomment-N` points to."""
        address = parse_address(url, needs_number=True)
        clean_url = f"{address.site}/issues/{address.number}"
        post = self._post(f"{address.issues}/{address.number}", clean_url)
        # GitHub redirects to an issue that was moved. It keeps the number that was asked for.
        issue = _issue(address, replace(post, number=int(address.number or 0)))

        comment_id = urlsplit(url).fragment.removeprefix("issuecomment-")
        if not (comment_id.isascii() and comment_id.isdigit()):
            return issue
        clean_url += f"#issuecomment-{comment_id}"
        comment = self._post(f"{address.issues}/comments/{comment_id}", clean_url)
        return replace(
            issue, url=clean_url, body=_with_plain_newlines(comment.body), written=comment.written
        )

    def issues(self, url: str, labels: Sequence[str]) -> Iterator[Issue]:
        """Yields the issues that a tracker's URL selects, and that have all the labels.

        Unless the URL says otherwise, they are the open ones. Pull requests are left out.
        """
        address = parse_address(url, needs_number=False)
        search = parse_search(url)
        all_labels = [*labels, address.label] if address.label else list(labels)
        query = {"state": search.state, "per_page": str(_POSTS_IN_A_PAGE)}
        query |= search.server_filters(all_labels)
        for post in self._pages(address, f"{address.issues}?{urlencode(query)}", address.site):
            if post.pull_request is None and search.admits(post):
                yield _issue(address, post)

    def comments(self, issue: Issue) -> Iterator[str]:
        """Yields the text of each comment, oldest first."""
        address = parse_address(issue.url, needs_number=True)
        first_page = f"{address.issues}/{address.number}/comments?per_page={_POSTS_IN_A_PAGE}"
        for post in self._pages(address, first_page, issue.url):
            yield _with_plain_newlines(post.body)

    def gist(self, gist_id: str, suffixes: tuple[str, ...]) -> Iterator[tuple[str, str]]:
        """Yields the name and the text of each file of a gist that has one of the suffixes."""
        where = f"gist {gist_id}"
        url = f"{public_api()}/gists/{gist_id}"
        gist, _ = self._connection.get_json(url, Gist, _MOST_BYTES_OF_A_PAGE, where, kind="gist")
        for name, file in gist.files.items():
            if name.endswith(suffixes):
                yield name, _with_plain_newlines(self._whole_text(name, file, where))

    def _whole_text(self, name: str, file: GistFile, where: str) -> str:
        """Returns a gist's file. The API cuts a large one short, and gives an address for it."""
        if not file.truncated:
            return file.content
        # That address is followed only to GitHub's own hosts.
        api_host = urlsplit(public_api())._replace(path="/").geturl()
        if not file.raw_url.startswith((_RAW_GISTS, api_host)):
            raise RefusedError(
                f"GitHub gives only a part of {name[:60]}", where=where, hint="Give it as a file."
            )
        page = self._connection.get(file.raw_url, _MOST_BYTES_OF_A_PAGE, where, kind="gist")
        return page.content.decode(errors="replace")

    def _post(self, url: str, where: str) -> Post:
        post, _ = self._connection.get_json(url, Post, _MOST_BYTES_OF_A_POST, where)
        return post

    def _pages(self, address: Address, first_page: str, where: str) -> Iterator[Post]:
        """Yields the posts of every page. It follows no link off the API, and none twice."""
        url: str | None = first_page
        visited = set()
        while url and url not in visited and url.startswith(f"{address.api}/"):
            visited.add(url)
            posts, url = self._connection.get_json(url, list[Post], _MOST_BYTES_OF_A_PAGE, where)
            yield from posts


def _issue(address: Address, post: Post) -> Issue:
    _, _, repository_name = address.repository.partition("/")
    return Issue(
        url=f"{address.site}/issues/{post.number}",
        name=f"{repository_name}-{post.number}",
        title=" ".join(post.title.split()),
        body=_with_plain_newlines(post.body),
        written=post.written,
    )


def _with_plain_newlines(body: str | None) -> str:
    return (body or "").replace("\r\n", "\n").replace("\r", "\n")
