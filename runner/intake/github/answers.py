"""The parts of the API's JSON that we read."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from msgspec import Struct


class Named(Struct):
    """A label or a type with its name, a user with a login, or a milestone with a title."""

    name: str | None = None
    login: str = ""
    title: str = ""


class Post(Struct):
    """An issue, a pull request or a comment."""

    number: int = 0
    title: str = ""
    body: str | None = None
    created_at: datetime | None = None
    pull_request: dict[str, Any] | None = None
    labels: list[Named | str] = []
    type: Named | None = None
    user: Named | None = None
    assignees: list[Named] | None = None
    milestone: Named | None = None

    @property
    def written(self) -> float | None:
        return self.created_at.timestamp() if self.created_at else None

    def values_of(self, qualifier: str) -> set[str]:
        """Returns what the post has for a qualifier of a search, in lower case."""
        by_qualifier: dict[str, Sequence[Named | str | None]] = {
            "label": self.labels,
            "type": [self.type],
            "author": [self.user],
            "assignee": self.assignees or [],
            "milestone": [self.milestone],
        }
        values = set()
        for value in by_qualifier[qualifier]:
            if isinstance(value, Named):
                value = value.login or value.title or value.name or ""
            if value is not None:
                values.add(value.lower())
        return values


class GistFile(Struct):
    content: str = ""
    truncated: bool = False
    raw_url: str = ""


class Gist(Struct):
    files: dict[str, GistFile] = {}
