"""Patterns for what TensorFlow and Keras write by themselves: log lines and progress bars.

The plain strings are pieces to build larger patterns from. They have no anchor and capture nothing.
"""

import re


def log_start(levels: str = "IWEF") -> str:
    """Returns a pattern for the start of a C++ log line, up to the name of the source file.

    `levels` has a letter for each severity to accept: Info, Warning, Error or Fatal.
    """
    # "2024-05-01 12:00:00.123456: W tensorflow/core/x.cc:42] Text"
    tensorflows_own = rf"\d{{4}}-\d\d-\d\d [\d:.]+: [{levels}] "
    # "W0501 12:00:00.123456    1234 x.cc:42] Text", with the date, the time and the thread.
    abseils = rf"[{levels}]\d{{4}} (?:[\d:.]+ +\d+ )?"
    return f"(?:{tensorflows_own}|{abseils})"


UNPREFIXED_LOG = (
    r"(?:WARNING: All log messages before absl|To enable (?:them|the following)"
    r"|=== Source Location)"
)
"""The start of the lines that belong to that log, and yet have no time or severity."""

KERAS_STEP = r"\d+/(?:\d+|Unknown) "
"""The counter with which a progress bar begins. It is all that survives when a bar is pasted."""

KERAS_BAR = re.compile(
    r" *(?P<step>\d+)/(?P<steps>\d+|Unknown)"
    r"(?: \[[=>.]+\]| ━+)?"  # Keras 2 draws the first, Keras 3 the second, and `verbose=2` neither.
    r" (?:- )?(?P<timing>\d+s|ETA: |\d+:\d\d)"
)
"""Matches a progress bar from the start of its line, once colours and backspaces are taken out."""
