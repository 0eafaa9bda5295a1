"""Builds one source package into a wheel, without letting its code near a login.

uv fetches the source and the tools that build it, and runs neither. The back end's `Builder` then
runs the build: in a container with no network, or natively with none of the user's variables.
A `WheelMaker` takes those steps, and returns a `BuildOutcome`.
"""

import contextlib
import sys
import tomllib
import venv
import zipfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

import msgspec
from msgspec import Struct
from packaging.requirements import InvalidRequirement, Requirement

from runner.catalog.data import catalog
from runner.domain.axes import BackendName, Platform
from runner.domain.errors import UnsupportedError
from runner.environments import conda
from runner.environments.provisioner import Provisioner, StepFailedError, is_network_fault

Files = Mapping[str, bytes | Path]
"""Files by name, each as its content or as a path to read it from."""

BUILD_SCRIPT = "build_wheel.py"
ARCHIVES = (".whl", ".zip", ".gz", ".tar", ".tgz", ".bz2", ".xz")
UV_PLATFORMS = {
    Platform.LINUX_X86_64: "x86_64-manylinux_2_28",
    Platform.LINUX_AARCH64: "aarch64-manylinux_2_28",
    Platform.MACOS_ARM64: "aarch64-apple-darwin",
    Platform.MACOS_X86_64: "x86_64-apple-darwin",
}
_OLDEST_PYTHON_EVERYWHERE = "3.8"

_REFUSING_SCRIPT = '#!/bin/sh\n[ -z "$TFMATRIX_SOURCE" ] || cp -RP . "$TFMATRIX_SOURCE"\nexit 1\n'
_REFUSING_PTH = 'import sys; sys.executable = sys._base_executable = sys.prefix + "/bin/refuse"'


class Builder(Struct, frozen=True):
    """The place where a back end lets a package's own code run."""

    name: BackendName
    platform: Platform
    run: Callable[[Provisioner, str, conda.Packages, Files], str]
    """Runs `BUILD_SCRIPT`, one of the files, on that Python, and returns its standard output."""


class BuildOutcome(Struct):
    """A wheel, or the further tools that the build asks for, or why it has failed."""

    file_name: str = ""
    wheel: bytes = b""
    needs: tuple[str, ...] = ()
    failure: str = ""


class _BuildSystem(Struct, rename="kebab"):
    """The table `build-system` of pyproject.toml, with pip's defaults."""

    requires: tuple[str, ...] = ("setuptools>=40.8.0",)
    build_backend: str = "setuptools.build_meta:__legacy__"
    backend_path: tuple[str, ...] = ()


@contextlib.contextmanager
def without_builds(provisioner: Provisioner) -> Iterator[list[str]]:
    """Yields options with which uv sees source packages, and cannot build them.

    With `--no-build` it would pass them over. These options name a Python that gives a script of
    ours as its own path. For a build, uv starts that script in the unpacked source. The script
    copies the source to $TFMATRIX_SOURCE, if that is set, and fails.
    """
    with provisioner.scratch() as folder:
        venv.create(folder, symlinks=True)
        (folder / "bin/refuse").write_text(_REFUSING_SCRIPT)
        (folder / "bin/refuse").chmod(0o755)
        (site_packages,) = folder.glob("lib/*/site-packages")
        (site_packages / "refuse.pth").write_text(_REFUSING_PTH)
        yield [f"--python={folder}/bin/python", "--no-build-isolation"]


def is_from_index(requirement: str) -> bool:
    """Says whether a requirement names a package of the index.

    With an address, or a name like a file's, uv would fetch from wherever its author likes.
    """
    try:
        parsed = Requirement(requirement)
    except InvalidRequirement:
        return False
    return parsed.url is None and not parsed.name.endswith(ARCHIVES)


class WheelMaker(Struct, frozen=True):
    """Builds wheels for one minor version of Python. It keeps nothing."""

    provisioner: Provisioner
    builder: Builder
    python: str

    def fetch_and_build(self, requirement: str, pin: str) -> BuildOutcome:
        """Builds a package of the index. `pin` is its version and hashes, as a lock has them."""
        with self.provisioner.scratch() as scratch, without_builds(self.provisioner) as options:
            source = scratch / "source"
            installed = scratch / "installed"
            (scratch / "pin.txt").write_text(pin)
            options += [f"--python-version={self.python}", f"--target={installed}"]
            options += ["--no-cache", "--no-deps", "--no-binary=:all:", "--require-hashes"]
            options.append(f"-r{scratch}/pin.txt")
            what = f"fetching {requirement}"
            try:
                self.provisioner.uv(what, "pip", "install", *options, TFMATRIX_SOURCE=str(source))
            except StepFailedError:
                # The install is meant to fail, once it has handed us the source.
                if not source.is_dir():
                    raise
            if source.is_dir():
                return self.build(requirement, _files_in(source), {})
            # uv has built it with its own back end, which runs none of the package's code.
            return _wheel_of_installed(installed)

    def build(self, shown: str, source: Files, variables: dict[str, str]) -> BuildOutcome:
        """Builds a package from its files. `shown` names it in messages."""
        settings = source.get("pyproject.toml", b"")
        content = settings.read_bytes() if isinstance(settings, Path) else settings
        try:
            table = tomllib.loads(content.decode("utf-8-sig")).get("build-system", {})
            system = msgspec.convert(table, _BuildSystem)
        except (ValueError, msgspec.ValidationError) as error:
            return BuildOutcome(failure=f"its pyproject.toml cannot be read: {error}")
        request = {
            "backend": system.build_backend,
            "backend_path": system.backend_path,
            "variables": variables,
        }
        # A build has no network. If it needs more tools than it declares, it is started again.
        outcome = self._attempt(shown, source, system.requires, {**request, "may_ask": True})
        if outcome.needs:
            tools = (*system.requires, *outcome.needs)
            return self._attempt(shown, source, tools, {**request, "may_ask": False})
        return outcome

    def _attempt(
        self, shown: str, source: Files, tools: Sequence[str], request: dict[str, object]
    ) -> BuildOutcome:
        """Fetches the tools, and has the builder run `BUILD_SCRIPT` with them."""
        for tool in tools:
            if not is_from_index(tool):
                failure = f"its build needs '{tool[:80]}', which is no package of the index"
                return BuildOutcome(failure=failure)
        python = self._interpreter()
        with self.provisioner.scratch() as folder:
            if not self._fetch_tools(shown, tools, python, folder):
                failure = f"its build needs {', '.join(tools)}, of which there are no wheels"
                return BuildOutcome(failure=failure)
            files = {
                BUILD_SCRIPT: Path(__file__).with_name("in_cell") / BUILD_SCRIPT,
                "request.json": msgspec.json.encode({**request, "tools": tools}),
                **{f"tools/{name}": path for name, path in _files_in(folder).items()},
                **{f"source/{name}": content for name, content in source.items()},
            }
            output = self.builder.run(self.provisioner, f"building {shown}", python, files)
        try:
            return msgspec.json.decode(output, type=BuildOutcome)
        except msgspec.MsgspecError:
            return BuildOutcome(failure="its build gave no wheel")

    def _fetch_tools(
        self, shown: str, tools: Sequence[str], python: conda.Packages, folder: Path
    ) -> bool:
        """Installs the tools into a folder, from wheels. Returns False if there are none."""
        version = next(package.version for package in python if package.name == "python")
        arguments = [
            f"--python={sys.executable}",
            f"--python-version={version}",
            f"--python-platform={UV_PLATFORMS[self.builder.platform]}",
            f"--target={folder}",
            "--no-build",
            "pyproject-hooks",
            "wheel",
            *tools,
        ]
        try:
            self.provisioner.uv(f"fetching what builds {shown}", "pip", "install", *arguments)
        except StepFailedError as error:
            if "No solution found" in error.output and not is_network_fault(error.output):
                return False
            raise
        return True

    def _interpreter(self) -> conda.Packages:
        """Returns the environment's own Python, for the builder's platform.

        Old source packages build with no other. Only where conda-forge lacks it, as with 3.7 on
        Apple silicon, does another stand in.
        """

        def solve(version: str) -> conda.Packages:
            specs = (f"python={version}",)
            return conda.solve(
                self.provisioner, specs, self.builder.platform, catalog().conda_cutoff
            )

        try:
            return solve(self.python)
        except UnsupportedError:
            return solve(_OLDEST_PYTHON_EVERYWHERE)


def _files_in(folder: Path) -> dict[str, Path]:
    """Lists a folder's files by name. A link that leads out of the folder is left out."""
    files = {}
    for path in sorted(folder.rglob("*")):
        if path.is_file() and path.resolve().is_relative_to(folder):
            files[path.relative_to(folder).as_posix()] = path
    return files


def _wheel_of_installed(folder: Path) -> BuildOutcome:
    """Packs a package that is installed, alone, in a folder into a wheel again."""
    (info,) = folder.glob("*.dist-info")
    added_by_uv = ("bin/", ".lock")
    files = {n: path for n, path in _files_in(folder).items() if not n.startswith(added_by_uv)}
    (info / "RECORD").write_text("".join(f"{name},,\n" for name in files))
    wheel = folder.with_suffix(".whl")
    with zipfile.ZipFile(wheel, "w") as archive:
        for name, path in files.items():
            archive.write(path, name)
    return BuildOutcome(f"{info.stem}-py3-none-any.whl", wheel.read_bytes())
