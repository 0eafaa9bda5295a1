"""Stamps the files outside its case that a native run read or named.

A bug can be mended by editing such a file, so runs add up only while its stamp stays the same. A
file that the run itself wrote, such as a log, is no input, and gets an empty stamp.
"""

import os
from collections.abc import Iterable, Iterator
from itertools import islice

from runner.system.files import digest

_MOST_FILES_OF_A_FOLDER = 1000
"""A data set may have millions. Its folders still change when files are added or removed."""
_LENGTH_OF_A_DIGEST = 8


def stamps_of(paths: Iterable[str], run_started: float) -> dict[str, str]:
    """Returns the stamp of each file or folder, by a digest of its path, which may be private.

    `run_started` is a time as `time.time` gives it.
    """
    return {
        digest(path)[:_LENGTH_OF_A_DIGEST]: _stamp(path, run_started) for path in sorted(set(paths))
    }


def _stamp(path: str, run_started: float) -> str:
    states = []
    for file in islice(_with_contents(path), _MOST_FILES_OF_A_FOLDER):
        try:
            status = os.stat(file)
        except (OSError, ValueError):
            continue  # That a file is missing is a state too, which the shorter list stands for.
        if status.st_mtime >= run_started:
            return ""
        states.append((file, status.st_size, status.st_mtime_ns))
    return digest(ascii(states))[:_LENGTH_OF_A_DIGEST]


def _with_contents(path: str) -> Iterator[str]:
    yield path
    for folder, subfolders, files in os.walk(path):
        subfolders.sort()
        for name in sorted(subfolders + files):
            yield os.path.join(folder, name)
