"""Runs uv with our cache and the user's network settings, and no other configuration."""

from pathlib import Path

from uv import find_uv_bin

from runner.environments.provisioner import Provisioner
from runner.system import leases

_PROGRAM = find_uv_bin()  # Now, for it is not safe to call from two threads at once.
# No compiler, as in the images: the few source packages of old releases then come out alike on both back ends.
_VARIABLES = {"UV_NO_CONFIG": "1", "UV_PYTHON_DOWNLOADS": "never", "CC": "false", "PYTHONPATH": "", "PYTHONHOME": ""}


def uv(provisioner: Provisioner, what: str, *arguments: str | Path) -> str:
    variables = {**_VARIABLES, "UV_CACHE_DIR": str(provisioner.cache.downloads / "uv")}
    with leases.lock(provisioner.cache.lease("downloads"), provisioner.cancellation, shared=True):
        return provisioner.run(what, [_PROGRAM, *arguments], variables)
