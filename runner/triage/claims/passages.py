"""`Passage` is the unit in which a report is read."""

from msgspec import Struct

# The sources of a passage, in the words that a comment uses for them.
TITLE = "the title"
DESCRIPTION = "the description"
LOG = "the log"
"""Any text that was pasted from a program, such as the content of a fence."""
COMMENT = "a comment in the code"


class Passage(Struct, frozen=True, kw_only=True):
    """A clause of prose or of a comment, or a line of a log."""

    text: str
    source: str
    is_wanted: bool = False
    """Whether it tells what should happen, or what a reference does, and not what does happen."""
    is_output: bool = False
    """Whether it is given as the script's output."""
    is_log: bool = False
    """Whether it belongs to a traceback or to TensorFlow's logging."""
    block: int = -1
    """The fence, or the text between two fences, that it stands in."""
    subject: tuple[str, ...] = ()
    """The words of its sentence that lead up to it, such as "the mean" before "should be 2"."""
