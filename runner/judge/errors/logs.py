"""Tells a script's own lines on standard error from the logging of TensorFlow and Python."""

import re

from runner.domain.tensorflow_log import UNPREFIXED_LOG, log_start

# A whole line that every script gets: any at level Info, and those on missing CUDA libraries.
_START_UP_LINE = re.compile(
    rf"^(?:{log_start('I')}|{UNPREFIXED_LOG}|external/xla/.*cuda"
    r"|.*(?:dso_loader|cuda_driver|cuda_platform|cuda_diagnostics)\.cc:).*\n",
    re.MULTILINE,
)
# The start of a line of the C++ log, of `logging`, or of `warnings` ("a.py:3: UserWarning:").
_LOG_LINE = re.compile(
    rf"{log_start()}|{UNPREFIXED_LOG}|To enable the|\s+\[\[\{{\{{node "
    r"|(WARNING|INFO)\b|Instructions for updating|\S+:\d+: \w*Warning:"
)
_HEADINGS = ("Instructions for updating", "=== Source Location")


def without_start_up_log(stderr: str) -> str:
    """Drops TensorFlow's notes on the processor and on missing CUDA libraries."""
    return _START_UP_LINE.sub("", stderr)


def own_lines(stderr: str) -> list[str]:
    """Returns the lines of standard error that are not logging."""
    kept = []
    continues_the_log = False
    for line in stderr.splitlines():
        if line.strip() and not continues_the_log and not _LOG_LINE.match(line):
            kept.append(line)
        # A heading is followed by its text, and a warning by the source line that caused it.
        continues_the_log = line.startswith(_HEADINGS) or "Warning: " in line
    return kept
