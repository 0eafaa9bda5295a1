"""Puts together all that a run wrote, in the supervisor: each byte of both streams, and each file.

The streams are the truth. The notes of `printing` only tell who wrote which part of them.
"""

from __future__ import annotations

import contextlib
import hashlib
import os
import re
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
# A line with its end, or a last one without. Unlike `splitlines`, it does not break at "\r".
_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_WRITERS = ("unknown", "library", "script")
"""Of several who wrote one line, the last of these counts."""


class Transcript:
    """The output of one run. It is made first, to know which files were there already."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._before = dict(_listing(workspace.work))

    def printed(self, events: Events, stdout: Capture, stderr: Capture) -> dict[str, Any]:
        """Returns the run's lines and files, as the runner's `Printed`."""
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
            "eager_draws": sum(events.values("draws")) % 2**52,  # It must stay exact in JSON.
            "draws_in_graph": bool(events.values("draws-in-graph")),
            "unseeded": bool(events.values("unseeded")),
        }

    def _name(self, path: str) -> str:
        """Returns a file's path as it is shown, which is the same on every machine."""
        workspace = self._workspace
        for folder, shown in (
            (workspace.work, ""),
            (workspace.tmp, "<tmp>/"),
            (workspace.home, "~/"),
        ):
            path = path.replace(os.path.join(folder, ""), shown)
        return escaped(path)

    def _written_files(self, events: Events) -> dict[str, dict[str, Any]]:
        """Returns each file that the run wrote, with the line that opened it if that is known."""
        written: dict[str, dict[str, Any]] = {}
        for path, state in _listing(self._workspace.work):
            if self._before.get(path) != state:
                written[path] = {}
        for path, _ in _listing(self._workspace.tmp):
            written[path] = {}
        for opened in events.values("opened"):
            path = opened["path"]
            if path in written or self._is_output_elsewhere(path):
                written[path] = {"file": opened.get("file", ""), "line": opened["line"]}
        return written

    def _is_output_elsewhere(self, path: str) -> bool:
        """Says whether a file in the home folder, or outside the workspace, counts as output."""
        root = self._workspace.root
        is_outside = not path.startswith((root, "/dev/", "/proc/"))
        is_elsewhere = is_outside or path.startswith(self._workspace.home)
        is_hidden = "/." in path.replace(root, "")  # Where libraries keep their settings.
        return is_elsewhere and not is_hidden and os.path.isfile(path)


def _explained(
    text: str, notes: list[dict[str, Any]], unknown: dict[str, Any]
) -> Iterator[dict[str, Any]]:
    """Yields pieces that add up to exactly `text`: the notes, and `unknown` ones between them.

    A note whose text is not there, in its turn, is passed over.
    """
    position = 0
    for note in notes:
        written = _text_of(note)
        start = text.find(written, position)
        if start >= 0:
            yield {**unknown, "text": text[position:start]}
            yield {"line": 0, **note}
            position = start + len(written)
    yield {**unknown, "text": text[position:]}


def _text_of(note: dict[str, Any]) -> str:
    """Returns a note's text as it was written, with each value in the place of its placeholder."""
    first, *rest = note["text"].split(PLACEHOLDER)
    parts = [value["text"] + after for value, after in zip(note.get("values", ()), rest)]
    return "".join([first, *parts])


def _lines(pieces: Iterator[dict[str, Any]]) -> list[dict[str, Any]]:
    """Cuts and joins pieces into lines, each with its line end. A log is a line of its own."""
    lines: list[dict[str, Any]] = []
    open_line = None
    for piece in pieces:
        if open_line and _interrupts_a_progress_bar(piece, open_line):
            open_line = None
        if piece["writer"] == "log":
            lines.append(piece)
            continue
        values = iter(piece.get("values", ()))
        for text in _LINE.findall(piece["text"]):
            if open_line is None:
                open_line = {**piece, "text": "", "values": []}
                lines.append(open_line)
            elif _WRITERS.index(piece["writer"]) >= _WRITERS.index(open_line["writer"]):
                # The line takes this piece's writer and place, and keeps what it has so far.
                open_line.update(piece, text=open_line["text"], values=open_line["values"])
            open_line["text"] += text
            open_line["values"] += [next(values) for _ in range(text.count(PLACEHOLDER))]
            if text.endswith("\n"):
                open_line = None
    return lines


def _interrupts_a_progress_bar(piece: dict[str, Any], line: dict[str, Any]) -> bool:
    is_another_writer = piece["writer"] in ("script", "log") and piece["writer"] != line["writer"]
    return is_another_writer and "\r" in line["text"]


def _listing(folder: str) -> Iterator[tuple[str, tuple[int, int]]]:
    """Yields each plain file that could be output, with its size and its time of change."""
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
    """Returns a file as a value. Of a large one, only a checksum is kept."""
    with open(path, "rb") as file:
        start = file.read(_LARGEST_FILE_KEPT + 1)
        if len(start) <= _LARGEST_FILE_KEPT:
            return encoder.value(Elements("bytes", [], start))
        digest = hashlib.sha1(start)
        for chunk in iter(lambda: file.read(2**20), b""):
            digest.update(chunk)
    return {**encoder.value(Elements("bytes", [], digest.digest())), "data": None}
