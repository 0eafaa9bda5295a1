"""Describes one question to the resolver, and turns it into the arguments of `uv pip compile`.

A `Request` says what is wanted and under which rules. A `StandIn` is an empty package with which
a request says "this is here already".
"""

import os
import re
import zipfile
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from runner.system import network

_PIN = re.compile(r"^([\w.-]+)==(\S+)", re.MULTILINE)


class StandIn(Struct, frozen=True):
    """A package that exists only for the resolver, in one version, and is never installed."""

    name: str
    version: str
    needs: tuple[str, ...] = ()
    extras: tuple[str, ...] = ()


class Request(Struct, frozen=True, kw_only=True):
    """What is wanted, and the rules for choosing it. Requirements are lines as pip takes them."""

    wanted: tuple[str, ...]
    cutoff: str | None
    """Nothing that was uploaded later is taken, apart from the packages named in `undated`."""
    undated: tuple[str, ...] = ()
    constraints: tuple[str, ...] = ()
    """Requirements that hold only if something needs their package."""
    overrides: tuple[str, ...] = ()
    """Requirements that replace every other on their package."""
    excludes: tuple[str, ...] = ()
    """Packages on which every requirement is passed over."""
    preferred: dict[str, str] = {}
    """Versions to keep where nothing speaks against them."""
    present: dict[str, str] = {}
    """Versions that count as installed. Others must agree with them, and the answer omits them."""
    stand_ins: tuple[StandIn, ...] = ()
    """They take the place of the index's packages, so others' bounds must allow their versions."""
    needing_nothing: tuple[str, ...] = ()
    """Exact versions whose own requirements are passed over."""
    unlisted: tuple[str, ...] = ()
    """Packages that are resolved, but left out of the answer."""
    wheels_only: tuple[str, ...] = ()
    """Packages that may not come from source."""
    with_dependencies: bool = True

    def wanting(self, *requirements: str) -> "Request":
        """Returns the request with these requirements too."""
        return replace(self, wanted=(*self.wanted, *requirements))


def name_of(requirement: str) -> str:
    """Returns the canonical name of the package that a requirement asks for."""
    return canonicalize_name(Requirement(requirement).name)


def versions_in(requirements: str) -> dict[str, str]:
    """Returns the version of each package in a locked requirements file."""
    return dict(_PIN.findall(requirements))


def uv_arguments(request: Request, scratch: Path) -> list[str]:
    """Returns the arguments that put the request to uv. The files they name go into `scratch`."""

    def written(name: str, lines: tuple[str, ...] | list[str]) -> Path:
        path = scratch / f"{name}.in"
        path.write_text("\n".join(lines), encoding="utf-8")
        return path

    constraints = list(request.constraints)
    for name, version in request.present.items():
        # The index lacks what was built from source or given as a wheel, so uv is offered it here.
        _write_wheel(scratch, StandIn(name, version))
        constraints.append(f"{name}=={version}")
    for stand_in in request.stand_ins:
        constraints.append(f"{stand_in.name} @ {_write_wheel(scratch, stand_in).as_uri()}")

    arguments = []
    if request.wanted:
        arguments.append(str(written("requirements", request.wanted)))
    if constraints:
        arguments.append(f"--constraints={written('constraints', constraints)}")
    if request.overrides:
        arguments.append(f"--overrides={written('overrides', request.overrides)}")
    if request.excludes:
        arguments.append(f"--excludes={written('excludes', request.excludes)}")
    if request.present:
        arguments.append(f"--find-links={scratch}")
    if request.cutoff:
        arguments.append(f"--exclude-newer={request.cutoff}")
        if network.extra_indexes() and "UV_INDEX_STRATEGY" not in os.environ:
            # An extra index's file with no upload time counts as too new, and would hide the main
            # index's. `Resolver.sizes` checks that an install will find what this picks.
            arguments.append("--index-strategy=unsafe-first-match")
        arguments += [f"--exclude-newer-package={name}=false" for name in request.undated]
    if not request.with_dependencies:
        arguments.append("--no-deps")
    stand_ins = [stand_in.name for stand_in in request.stand_ins]
    for name in (*request.unlisted, *request.present, *stand_ins):
        arguments.append(f"--no-emit-package={name}")
    arguments += [f"--only-binary={name}" for name in request.wheels_only]
    return [*arguments, "--generate-hashes", "--no-header", "--no-annotate", "--quiet"]


def _write_wheel(folder: Path, stand_in: StandIn) -> Path:
    """Writes a wheel that holds nothing but the stand-in's metadata."""
    stem = f"{stand_in.name.replace('-', '_')}-{stand_in.version}"
    metadata = ["Metadata-Version: 2.1", f"Name: {stand_in.name}", f"Version: {stand_in.version}"]
    metadata += [f"Requires-Dist: {need}" for need in stand_in.needs]
    metadata += [f"Provides-Extra: {extra}" for extra in stand_in.extras]
    files = {
        "METADATA": "".join(f"{line}\n" for line in metadata),
        "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    files["RECORD"] = "".join(f"{stem}.dist-info/{file},,\n" for file in (*files, "RECORD"))
    path = folder / f"{stem}-py3-none-any.whl"
    with zipfile.ZipFile(path, "w") as wheel:
        for file, text in files.items():
            wheel.writestr(f"{stem}.dist-info/{file}", text)
    return path
