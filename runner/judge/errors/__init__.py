"""Reads the text of errors, as Python, TensorFlow and Keras write it.

- `messages` finds an error's own words among the frames and wrappers that surround them.
- `normalising` drops the details that differ between two sightings of one error.
- `pieces` picks the few words of a message that a symptom can look for on any release.
- `logs` tells a script's own lines on standard error from TensorFlow's log.
- `lacks` recognises a failure for want of the network, a file or memory.

How a whole run failed is the business of `judge.failure`.
"""

from runner.judge.errors.lacks import Lack, is_named_by, lack_in
from runner.judge.errors.logs import own_lines, without_start_up_log
from runner.judge.errors.messages import essence, folded, innermost, lines_without_frames, unwrapped
from runner.judge.errors.normalising import normalised
from runner.judge.errors.pieces import stable_piece

__all__ = [
    "Lack",
    "essence",
    "folded",
    "innermost",
    "is_named_by",
    "lack_in",
    "lines_without_frames",
    "normalised",
    "own_lines",
    "stable_piece",
    "unwrapped",
    "without_start_up_log",
]
