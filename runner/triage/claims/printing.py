"""Picks the lines of a run's output that the script itself printed, and that may show a bug."""

import re

from runner.domain.observation import Observation
from runner.domain.tensorflow_log import KERAS_STEP
from runner.judge import errors
from runner.judge.printed_values import PrintedLine, is_not_finite, printed_lines
from runner.triage.claims import cues

MOST_LINES_IN_A_SYMPTOM = 12
_MOST_LINES = 300
_LONGEST_LINE = 3000
_LONGEST_LABEL = 3
"""A line of stderr with more words than this is a library's message, and not `tf.print`'s."""
_MODEL_SUMMARY = re.compile(r'^\s*Model: ".*?Non-trainable params:[^\n]*', re.DOTALL | re.MULTILINE)
_PROGRESS = re.compile(rf"Epoch \d+/|{KERAS_STEP}|Train on \d")
_POSSESSIVE = re.compile(r"(?<=\w)['\u2019]s\b")
_VERSION = re.compile(r"\d\.\d+\.\d")


def own_output(run: Observation) -> list[PrintedLine]:
    """Returns the last lines that the script printed, with those of `tf.print`.

    Keras's summaries and progress are left out. So are timings and versions, which differ between
    any two releases.
    """
    lines = printed_lines(_MODEL_SUMMARY.sub("", run.stdout))
    stderr = "\n".join(line for line in errors.own_lines(run.stderr) if line not in run.quoted)
    for line in printed_lines(stderr):
        if line.values and len(line.words) <= _LONGEST_LABEL:
            lines.append(line)
    return [line for line in lines if _may_show_a_bug(line)][-_MOST_LINES:]


def as_shown(line: PrintedLine, output: list[PrintedLine]) -> str:
    """Returns a line of that output as an entry for the symptom key `shows`.

    The entry holds every line that matches it. So the symptom has gone once any of them has.
    """
    return "\n".join(other.text for other in output if line.is_shown_by(other)) or line.text


def _may_show_a_bug(line: PrintedLine) -> bool:
    if any(is_not_finite(value) for value in line.values):
        return True  # A `nan` counts even in a progress bar.
    if len(line.text) > _LONGEST_LINE or _PROGRESS.match(line.text) or _VERSION.search(line.text):
        return False
    return not is_a_timing(line.text) and bool(line.values or line.words or line.shapes)


def is_a_timing(text: str) -> bool:
    """Says whether a line has a word of time. The `s` of "NumPy's result" is no second."""
    words = PrintedLine.of(_POSSESSIVE.sub("", text)).words
    return cues.TIMING_LABEL.within(" ".join(words))
