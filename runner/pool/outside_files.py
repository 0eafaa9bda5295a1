"""Stamps the files outside its case that a native run read or named.

A bug can be mended by editing such a file, so runs add up only while its stamp stays the same. Two
things get an empty stamp, which parts no runs. One is a file that the run itself wrote, such as a
log. The other is a folder, which changes whenever anything at all is written into it.
"""

import os
import stat
from collections.abc import Iterable

from runner.system.files import digest

_LENGTH_OF_A_DIGEST = 8


def stamps_of(paths: Iterable[str], run_started: float) -> dict[str, str]:
    """Returns the stamp of each path, by a digest of that path, which may be private.

    `run_started` is a time as `time.time` gives it.
    """
    return {
        digest(path)[:_LENGTH_OF_A_DIGEST]: _stamp(path, run_started) for path in sorted(set(paths))
    }


def _stamp(path: str, run_started: float) -> str:
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return "missing"
    if stat.S_ISDIR(status.st_mode) or status.st_mtime >= run_started:
        return ""
    return digest(status.st_size, status.st_mtime_ns)[:_LENGTH_OF_A_DIGEST]
