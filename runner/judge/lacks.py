"""Tells a failure for want of the network, a file or memory, which says nothing of TensorFlow, from any other."""

import re
from typing import Literal

from runner.model.observation import Raised

Lack = Literal["network", "files", "memory"]

_CLASSES: dict[Lack, tuple[str, ...]] = {
    "network": ("ConnectionError", "URLError", "gaierror", "herror", "MaxRetryError", "NewConnectionError"),
    "files": ("FileNotFoundError",),
    "memory": ("MemoryError", "ResourceExhaustedError"),
}
_MESSAGES: dict[Lack, re.Pattern[str]] = {
    "network": re.compile(
        r"URL fetch failure|Network is unreachable|failure in name resolution|Name or service not known"
        r"|Connection refused|Could(n't| not) (resolve host|connect to)|Max retries exceeded"
    ),
    "files": re.compile(
        r"No such file or directory|File not found|No file or directory found|SavedModel file does not exist"
        r"|Could not find directory|Could not open '|Failed to find any matching files|No files matched pattern"
        r"|Read-only file system"
    ),
    "memory": re.compile(r"OOM when allocating|Unable to allocate \d|std::bad_alloc"),
}


def lack_in(link: Raised) -> Lack | None:
    names = {dotted.rpartition(".")[2] for dotted in link.types}
    if link.name == "BrokenPipeError":
        return None
    return next((lack for lack in _CLASSES if names & {*_CLASSES[lack]} or _MESSAGES[lack].search(link.message)), None)


def is_named_by(lack: Lack, class_name: str) -> bool:
    """Whether a symptom that names this class is about the lack itself. `OSError` and `Exception` are not."""
    return class_name in _CLASSES[lack] or (lack == "network" and class_name.startswith("Connection"))
