"""Names the folders of the user's cache, and reads and writes its small entries."""

import os
import sys
from pathlib import Path
from typing import TypeVar

import msgspec
import platformdirs

from runner.domain.errors import MachineError
from runner.system.files import digest, write_atomically

Value = TypeVar("Value")
_CHOOSE_A_FOLDER = "Set TFMATRIX_CACHE to a folder that you can write."


class Cache:
    """The cache's folders. Making one creates its root, or raises MachineError."""

    def __init__(self, folder: Path | None = None) -> None:
        named = folder or os.environ.get("TFMATRIX_CACHE")
        try:
            chosen = Path(named or platformdirs.user_cache_dir("tfmatrix")).expanduser()
        except RuntimeError as error:
            raise MachineError(
                "there is no home folder to keep the cache in", hint=_CHOOSE_A_FOLDER
            ) from error
        # A folder of our own within it, so that `clean` is safe wherever the variable points.
        self.root = chosen.resolve() / "tfmatrix-1"
        # A Mac's name changes with its network.
        host = os.uname().nodename if sys.platform == "linux" else ""
        self.id = digest(host, str(self.root))[:8]
        """Marks this cache's images and containers on an engine that others may use too."""
        self.index = self.root / "index"
        self.locks = self.root / "locks"
        self.prefixes = self.root / "prefixes"
        self.downloads = self.root / "downloads"
        self.wheels = self.root / "wheels"
        self.observations = self.root / "observations"
        self.logs = self.root / "logs"
        self.builds = self.root / "builds"
        self.runs = self.root / "runs"
        try:
            self.root.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            message = f"cannot be made ({error.strerror})"
            raise MachineError(message, where=str(self.root), hint=_CHOOSE_A_FOLDER) from error

    def private_paths(self) -> dict[str, str]:
        """Returns the paths that no result may hold, and what to show in their place."""
        home = Path(os.path.expanduser("~"))
        return {str(self.root): "<cache>"} | ({f"{home}/": "~/"} if home.name else {})

    def lease(self, name: str) -> Path:
        """Returns an item's lock file. Its modification time is the item's last use."""
        return self.root / "leases" / name


def recall(path: Path, kind: type[Value]) -> Value | None:
    """Reads an entry. It returns None if that is missing or damaged, since all can be remade."""
    try:
        return msgspec.json.decode(path.read_bytes(), type=kind)
    except (OSError, ValueError, msgspec.MsgspecError):
        return None


def remember(path: Path, value: object) -> None:
    write_atomically(path, msgspec.json.encode(value))
