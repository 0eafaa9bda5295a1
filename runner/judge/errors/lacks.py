"""Recognises a failure for want of the network, a file or memory, which is no library's fault."""

import re
from typing import Literal

from runner.domain.observation import Raised

Lack = Literal["network", "files", "memory"]

_CLASSES: dict[Lack, tuple[str, ...]] = {
    "network": (
        "ConnectionError",
        "URLError",
        "gaierror",
        "herror",
        "MaxRetryError",
        "NewConnectionError",
    ),
    "files": ("FileNotFoundError",),
    "memory": ("MemoryError", "ResourceExhaustedError"),
}
# For libraries that raise a general class, such as `Exception` or `NotFoundError`.
_MESSAGES: dict[Lack, re.Pattern[str]] = {
    "network": re.compile(
        r"URL fetch failure|Network is unreachable|failure in name resolution"
        r"|Name or service not known|Connection refused|Could(n't| not) (resolve host|connect to)"
        r"|Max retries exceeded"
    ),
    "files": re.compile(
        r"No such file or directory|File not found|No file or directory found"
        r"|SavedModel file does not exist|Could not find directory|Could not open '"
        r"|Failed to find any matching files|No files matched pattern|Read-only file system"
    ),
    "memory": re.compile(r"OOM when allocating|Unable to allocate \d|std::bad_alloc"),
}


def lack_in(error: Raised) -> Lack | None:
    """Returns what an exception shows to be lacking, or None for any other exception."""
    if error.name == "BrokenPipeError":  # It is a ConnectionError, but needs no network.
        return None
    names = {dotted.rpartition(".")[2] for dotted in error.types}
    for lack, classes in _CLASSES.items():
        if names.intersection(classes) or _MESSAGES[lack].search(error.message):
            return lack
    return None


def is_named_by(lack: Lack, class_name: str) -> bool:
    """Says whether a symptom with this class is about the lack itself, as `OSError` is not."""
    is_a_connection_error = class_name.startswith("Connection")
    return class_name in _CLASSES[lack] or (lack == "network" and is_a_connection_error)
