"""Keeps the wheels that no index lists, and fetches those of custom builds.

Each has a folder in the cache, named by its hash or by a digest of what `sources` built it from.
"""

import contextlib
import functools
import hashlib
import shutil
import uuid
from collections.abc import Iterator
from pathlib import Path

from runner.domain.environment import Build, Wheel
from runner.domain.errors import MachineError
from runner.environments.budget import Item, in_use
from runner.environments.provisioner import Provisioner
from runner.system.cache import Cache, recall, remember
from runner.system.files import digest, remove_tree, tree_size


def wheel_path(cache: Cache, wheel: Wheel) -> Path:
    """Returns where a custom build's wheel lies once it is fetched."""
    return cache.wheels / wheel.sha256 / wheel.file_name


def item_name(folder: str) -> str:
    """Returns what the inventory calls a wheel, given the name of its folder."""
    return f"wheel-{folder[:16]}"


def inventory(cache: Cache) -> list[Item]:
    """Lists the wheels in the cache."""
    items = []
    for folder in filter(Path.is_dir, cache.wheels.glob("*")):
        remove = functools.partial(remove_tree, folder)
        items.append(Item(item_name(folder.name), tree_size(folder), remove))
    return items


@contextlib.contextmanager
def fetched(provisioner: Provisioner, build: Build | None) -> Iterator[Wheel | None]:
    """Yields the build's wheel, or None if there is no build. It is not evicted meanwhile."""
    if build is None:
        yield None
        return
    with in_use(provisioner, item_name(_fetch(provisioner, build).sha256)):
        yield _fetch(provisioner, build)  # Again, in case another run evicted it just before.


def _fetch(provisioner: Provisioner, build: Build) -> Wheel:
    """Brings the build's wheel into the cache, unless it is there."""
    cache = provisioner.cache
    try:
        note = _note_of(cache, build)
        known = recall(note, Wheel)
        if known and wheel_path(cache, known).exists():
            return known
        wheel = _copy_into_cache(provisioner, build)
    except OSError as error:
        message = f"the wheel of {build.name} cannot be copied ({error.strerror})"
        raise MachineError(message) from error
    remember(note, wheel)
    return wheel


def _note_of(cache: Cache, build: Build) -> Path:
    """Returns the file that says which wheel the build's address or path gave.

    A URL is fetched once. A file is read again whenever it changes: people rebuild under one name.
    """
    state = None
    if not _is_url(build):
        status = Path(build.wheel).stat()
        state = status.st_size, status.st_ctime_ns
    return cache.wheels / f"{digest(build.wheel, state)}.json"


def _copy_into_cache(provisioner: Provisioner, build: Build) -> Wheel:
    partial = provisioner.cache.wheels / f"{uuid.uuid4().hex}.partial"
    try:
        partial.parent.mkdir(parents=True, exist_ok=True)
        if _is_url(build):
            provisioner.with_retries(lambda: _download(provisioner, build.wheel, partial))
        else:
            shutil.copyfile(build.wheel, partial)
        with partial.open("rb") as file:
            wheel = Wheel(build.file_name, hashlib.file_digest(file, "sha256").hexdigest())
        path = wheel_path(provisioner.cache, wheel)
        path.parent.mkdir(exist_ok=True)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    return wheel


def _is_url(build: Build) -> bool:
    return "://" in build.wheel


def _download(provisioner: Provisioner, url: str, destination: Path) -> None:
    import requests

    from runner.system.http import session

    try:
        with (
            session().get(url, stream=True, timeout=60) as response,
            destination.open("wb") as file,
        ):
            response.raise_for_status()
            for chunk in response.iter_content(1 << 20):
                provisioner.cancellation.check()
                file.write(chunk)
    except requests.RequestException as error:
        provisioner.log(f"{error}\n")
        raise provisioner.failure("downloading the wheel", str(error)) from error
