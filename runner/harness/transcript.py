"""In the supervisor, puts together all that a run wrote: every byte of both streams, and every file.

The streams are the truth. What `printing` noted in the script's process only tells who wrote which part of them.
"""

from __future__ import annotations

import contextlib
import hashlib
import os
import stat
from collections.abc import Iterator
from typing import Any

from .capture import Capture
from .events import Events
from .values import PLACEHOLDER, Elements, Encoder, escaped
from .workspace import Workspace

_MOST_LINES = 20_000
_MOST_FILES = 500
_LARGEST_FILE_KEPT = 4 * 2**20
_NOT_OUTPUT = ("__pycache__", ".tfmatrix", ".pytest_cache", "__autograph_generated_")
_WRITERS = ("unknown", "library", "script")
"""Of several who wrote one line, the last of these counts."""


class Transcript:
    """Made before the run starts, so that it knows which files were there already."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._before = dict(_listing(workspace.work))

    def printed(self, events: Events, stdout: Capture, stderr: Capture) -> dict[str, Any]:
        """As `Printed` in the runner's model."""
        unknown = {"line": 0, "writer": "unknown", "computation": events.first("computation")}
        prints: list[dict[str, Any]] = []
        for stream, capture in (("<stdout>", stdout), ("<stderr>", stderr)):
            notes = [note for note in events.values("wrote") if note["stream"] == stream]
            text = escaped(capture.whole.decode("utf-8", "backslashreplace"))
            prints += _lines(_explained(text, notes, {**unknown, "stream": stream}))
        files = self._written_files(events)
        is_cut = (
            stdout.overflowed
            or stderr.overflowed
            or len(prints) > _MOST_LINES
            or len(files) > _MOST_FILES
        )
        encoder = Encoder()
        prints = prints[:_MOST_LINES]
        for path in sorted(files)[:_MOST_FILES]:
            with contextlib.suppress(OSError):
                content = {
                    "stream": self._name(path),
                    "text": PLACEHOLDER,
                    "values": [_content(path, encoder)],
                }
                prints.append({**unknown, **files[path], **content})
        return {
            "prints": prints,
            "whole": True,
            "cut_short": is_cut or bool(events.values("prints-cut-short")),
            "cell_names": events.first("cell-names"),
            "temporary_names": events.values("temporary-name")[:_MOST_FILES],
            "eager_draws": sum(events.values("draws")) % 2**52,
            "draws_in_graph": bool(events.values("draws-in-graph")),
            "unseeded": bool(events.values("unseeded")),
        }

    def _name(self, path: str) -> str:
        workspace = self._workspace
        for folder, shown in (
            (workspace.work, ""),
            (workspace.tmp, "<tmp>/"),
            (workspace.home, "~/"),
        ):
            path = path.replace(os.path.join(folder, ""), shown)
        return escaped(path)

    def _written_files(self, events: Events) -> dict[str, dict[str, Any]]:
        """Each with the line that opened it, where that is known. Libraries keep their settings in hidden folders."""
        workspace = self._workspace
        changed = [
            path for path, state in _listing(workspace.work) if self._before.get(path) != state
        ]
        found: dict[str, dict[str, Any]] = {
            path: {} for path in (*changed, *dict(_listing(workspace.tmp)))
        }
        for opened in events.values("opened"):
            path = opened.pop("path")
            is_elsewhere = path.startswith(workspace.home) or not path.startswith(
                (workspace.root, "/dev/", "/proc/")
            )
            is_hidden = "/." in path.replace(workspace.root, "")
            if path in found or (is_elsewhere and not is_hidden and os.path.isfile(path)):
                found[path] = {"file": opened.get("file", ""), "line": opened["line"]}
        return found


def _explained(
    text: str, notes: list[dict[str, Any]], unknown: dict[str, Any]
) -> Iterator[dict[str, Any]]:
    """Pieces that add up to exactly `text`. A note whose text is not there, in its turn, is passed over."""
    at = 0
    for note in notes:
        first, *rest = note["text"].split(PLACEHOLDER)
        written = first + "".join(
            value["text"] + after for value, after in zip(note.get("values", ()), rest)
        )
        start = text.find(written, at)
        if start >= 0:
            yield {**unknown, "text": text[at:start]}
            yield {"line": 0, **note}
            at = start + len(written)
    yield {**unknown, "text": text[at:]}


def _lines(pieces: Iterator[dict[str, Any]]) -> list[dict[str, Any]]:
    """Cuts and joins pieces into lines, each with its line end. A log or a progress bar shares no line with another."""
    lines: list[dict[str, Any]] = []
    current = None
    for piece in pieces:
        values = iter(piece.get("values", ()))
        if current and piece["writer"] in ("script", "log") and "\r" in current["text"]:
            current = current if current["writer"] == piece["writer"] else None
        if piece["writer"] == "log":
            lines.append(piece)
            continue
        *ended, rest = piece["text"].split("\n")
        for text in filter(None, (*(line + "\n" for line in ended), rest)):
            own_values = [next(values) for _ in range(text.count(PLACEHOLDER))]
            if current is None:
                current = {**piece, "text": "", "values": []}
                lines.append(current)
            elif _WRITERS.index(piece["writer"]) >= _WRITERS.index(current["writer"]):
                current.update(
                    {key: value for key, value in piece.items() if key not in ("text", "values")}
                )
            current["text"] += text
            current["values"] += own_values
            if text.endswith("\n"):
                current = None
    return lines


def _listing(folder: str) -> Iterator[tuple[str, tuple[int, int]]]:
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(_NOT_OUTPUT)]
        for path in (
            os.path.join(parent, name) for name in names if not name.startswith(_NOT_OUTPUT)
        ):
            with contextlib.suppress(OSError):
                status = os.lstat(path)
                if stat.S_ISREG(status.st_mode):
                    yield path, (status.st_size, status.st_mtime_ns)


def _content(path: str, encoder: Encoder) -> dict[str, Any]:
    with open(path, "rb") as file:
        start = file.read(_LARGEST_FILE_KEPT + 1)
        if len(start) <= _LARGEST_FILE_KEPT:
            return encoder.value(Elements("bytes", [], start))
        digest = hashlib.sha1(start)
        for chunk in iter(lambda: file.read(2**20), b""):
            digest.update(chunk)
    return {**encoder.value(Elements("bytes", [], digest.digest())), "data": None}
