"""Solves or installs conda-forge packages with py-rattler, on a request read from standard input.

It is a process of its own so that it can be timed out and cancelled, and gives its memory back.
"""

import asyncio
import os
import sys
from datetime import datetime
from pathlib import Path
from typing import cast

import msgspec
import rattler

from runner.domain.environment import CondaPackage
from runner.environments.conda import Install, Solve

# We solve for the oldest system that we support, so that every machine gets the same lock.
_OLDEST_SYSTEM = {"linux": {"__glibc": "2.28", "__linux": "4.18"}, "osx": {"__osx": "12.0"}}


def channel() -> rattler.Channel:
    """Returns conda-forge, on the user's server if they have one."""
    alias = os.environ.get("CONDA_CHANNEL_ALIAS")
    return rattler.Channel(f"{alias}/conda-forge" if alias else "conda-forge")


async def solve(request: Solve) -> list[CondaPackage]:
    """Returns the chosen packages, sorted by name."""
    system = {"__unix": "0", **_OLDEST_SYSTEM[request.subdir.partition("-")[0]]}
    records = await rattler.solve(
        [channel()],
        request.specs,
        gateway=rattler.Gateway(Path(request.downloads), client=rattler.Client.default_client()),
        platforms=[rattler.Subdir(request.subdir), rattler.Subdir("noarch")],
        virtual_packages=[
            rattler.GenericVirtualPackage(
                rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0")
            )
            for name, version in system.items()
        ],
        exclude_newer=datetime.fromisoformat(request.cutoff),
    )
    return sorted(map(_package_of, records), key=lambda package: package.name)


def _package_of(record: rattler.RepoDataRecord) -> CondaPackage:
    noarch = None
    if record.noarch.python:
        noarch = "python"
    elif record.noarch.generic:
        noarch = "generic"
    return CondaPackage(
        name=record.name.normalized,
        version=str(record.version),
        build=str(record.build),
        subdir=str(record.subdir),
        file_name=record.file_name,
        sha256=(record.sha256 or b"").hex(),
        size=record.size or 0,
        noarch=noarch,
    )


async def install(request: Install) -> None:
    """Installs the packages. A lock holds no address, so each gets that of the channel."""
    base = channel().base_url.rstrip("/")
    records = [
        rattler.RepoDataRecord(
            rattler.PackageRecord(
                package.name,
                package.version,
                rattler.BuildString(package.build),
                0,
                package.subdir,
                noarch=cast("rattler.NoArchLiteral", package.noarch),
                sha256=bytes.fromhex(package.sha256),
                size=package.size,
            ),
            package.file_name,
            f"{base}/{package.subdir}/{package.file_name}",
            base,
        )
        for package in request.packages
    ]
    await rattler.install(
        records,
        request.prefix,
        cache_dir=Path(request.downloads, "packages"),
        platform=rattler.Subdir(request.subdir),
        execute_link_scripts=False,
        show_progress=False,
        client=rattler.Client.default_client(),
        alternative_target_prefix=request.final_prefix,
    )


def main() -> None:
    """Answers one request with a line of JSON, or with an error and the exit status 1."""
    request = msgspec.json.Decoder(Solve | Install).decode(sys.stdin.buffer.read())
    status = 0
    try:
        answer = asyncio.run(solve(request) if isinstance(request, Solve) else install(request))
        print(msgspec.json.encode(answer).decode(), flush=True)
    except Exception as error:
        print(f"error: {error}", file=sys.stderr, flush=True)
        status = 1
    os._exit(status)  # rattler's threads can crash an interpreter that is shutting down.


if __name__ == "__main__":
    main()
