"""The cache of wheels that no index lists: custom builds under their hash, and what `sources` has built."""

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
    return cache.wheels / wheel.sha256 / wheel.file_name


def item_name(sha256: str) -> str:
    return f"wheel-{sha256[:16]}"


def inventory(cache: Cache) -> list[Item]:
    folders = filter(Path.is_dir, cache.wheels.glob("*"))
    return [
        Item(item_name(f.name), tree_size(f), functools.partial(remove_tree, f)) for f in folders
    ]


@contextlib.contextmanager
def fetched(provisioner: Provisioner, build: Build | None) -> Iterator[Wheel | None]:
    """The build's wheel, if there is a build. It is safe from eviction meanwhile."""
    if build is None:
        yield None
        return
    with in_use(provisioner, item_name(_fetch(provisioner, build).sha256)):
        yield _fetch(provisioner, build)  # Again, in case another run evicted it just before.


def _fetch(provisioner: Provisioner, build: Build) -> Wheel:
    """A URL is fetched once. A local file is read again whenever it changes, since people rebuild under one name."""
    is_url = "://" in build.wheel
    partial = provisioner.cache.wheels / f"{uuid.uuid4().hex}.partial"
    try:
        status = None if is_url else Path(build.wheel).stat()
        note = (
            provisioner.cache.wheels
            / f"{digest(build.wheel, status and (status.st_size, status.st_ctime_ns))}.json"
        )
        known = recall(note, Wheel)
        if known and wheel_path(provisioner.cache, known).exists():
            return known
        partial.parent.mkdir(parents=True, exist_ok=True)
        if is_url:
            provisioner.with_retries(lambda: _download(provisioner, build.wheel, partial))
        else:
            shutil.copyfile(build.wheel, partial)
        with partial.open("rb") as file:
            wheel = Wheel(build.file_name, hashlib.file_digest(file, "sha256").hexdigest())
        wheel_path(provisioner.cache, wheel).parent.mkdir(exist_ok=True)
        partial.replace(wheel_path(provisioner.cache, wheel))
    except OSError as error:
        raise MachineError(
            f"the wheel of {build.name} cannot be copied ({error.strerror})"
        ) from error
    finally:
        partial.unlink(missing_ok=True)
    remember(note, wheel)
    return wheel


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
