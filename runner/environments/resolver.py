"""Asks uv which versions go together, as of a day or as soon after it as they can."""

import bisect
import re
import tempfile
import zipfile
from collections.abc import Sequence
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from runner.environments.provisioner import Provisioner, StepFailedError, cause_in, is_network_fault
from runner.environments.uv import uv
from runner.model.axes import Platform
from runner.model.errors import MachineError, UnsupportedError
from runner.system.files import digest, write_atomically

EVERY_PACKAGE = ":all:"
_ON_EVERY_INDEX = "numpy"
_UV_PLATFORMS = {
    Platform.LINUX_X86_64: "x86_64-manylinux_2_28",
    Platform.LINUX_AARCH64: "aarch64-manylinux_2_28",
    Platform.MACOS_ARM64: "aarch64-apple-darwin",
    Platform.MACOS_X86_64: "x86_64-apple-darwin",
}
_PIN = re.compile(r"^([\w.-]+)==(\S+)", re.MULTILINE)
_PIN_WITH_SEVERAL_FILES = re.compile(r"^([\w.-]+)==.*\n +--hash.*\n +--hash", re.MULTILINE)
_FAILED_BUILD = re.compile(r"Failed to (?:download and )?build `([\w.-]+)==")


class Request(Struct, frozen=True, kw_only=True):
    wanted: tuple[str, ...]
    python: str
    cutoff: str | None
    """Nothing that was uploaded later is taken, apart from the packages named in `undated`."""
    undated: tuple[str, ...] = ()
    constraints: tuple[str, ...] = ()
    overrides: tuple[str, ...] = ()
    excludes: tuple[str, ...] = ()
    preferred: dict[str, str] = {}
    """Versions to keep where nothing speaks against them."""
    present: dict[str, str] = {}
    """Versions that count as installed: others must agree with them, and the answer leaves them out."""
    unlisted: tuple[str, ...] = ()
    """Packages that are resolved, but left out of the answer."""
    wheels_only: tuple[str, ...] = ()
    with_dependencies: bool = True


class NoSolutionError(UnsupportedError):
    """The index answered, and no versions meet the request. The message is the resolver's reason."""

    def __init__(self, output: str) -> None:
        cause = cause_in(output.partition("hint:")[0])
        super().__init__(cause.partition("Because ")[2] or cause)
        self.names = {canonicalize_name(word) for word in re.findall(r"\w[\w.-]*\w", output)}


def name_of(requirement: str) -> str:
    return canonicalize_name(Requirement(requirement).name)


def versions_in(requirements: str) -> dict[str, str]:
    return dict(_PIN.findall(requirements))


class Resolver:
    """Turns a request into the text of a requirements file with hashes, for one platform.

    `locking` makes one for each lock. It raises NoSolutionError only where the index was reached: a network fault
    is a MachineError, and says nothing about the packages.
    """

    def __init__(self, provisioner: Provisioner, platform: Platform, interpreter: Path) -> None:
        self._provisioner = provisioner
        self._platform = platform
        self._interpreter = interpreter

    def resolve(self, request: Request) -> str:
        with tempfile.TemporaryDirectory() as scratch:
            answer = Path(scratch, "answer.txt")
            # uv takes its preferences from the file that it is about to overwrite.
            answer.write_text("".join(f"{name}=={version}\n" for name, version in request.preferred.items()))
            arguments = [*self._arguments(request, Path(scratch)), f"--output-file={answer}"]
            try:
                uv(self._provisioner, "resolving the packages", "pip", "compile", *arguments)
            except StepFailedError as error:
                if "No solution found" in error.output and not is_network_fault(error.output):
                    raise NoSolutionError(error.output) from error
                raise
            return answer.read_text()

    def installable(self, request: Request, from_source: Sequence[str] = ()) -> str:
        """Like `resolve`, but takes only what installs with no compiler.

        A version that has no wheel at all is taken to be pure Python, as are the packages named in `from_source`.
        Any other needs a wheel for this Python and platform.
        """
        while EVERY_PACKAGE not in request.wheels_only:
            try:
                text = self.resolve(request)
                needing_wheels = set(_PIN_WITH_SEVERAL_FILES.findall(text)) - {*request.wheels_only, *from_source}
                if not needing_wheels:
                    return text
            except StepFailedError as error:
                needing_wheels = set(_FAILED_BUILD.findall(error.output)) - set(request.wheels_only)
                if not needing_wheels or is_network_fault(error.output):
                    raise
            request = replace(request, wheels_only=(*request.wheels_only, *sorted(needing_wheels)))
        return self.resolve(request)

    def nearest(self, request: Request, from_source: Sequence[str] = ()) -> str:
        """As of the request's day. What cannot be had then comes from the first day on which it can; the rest stays."""
        assert request.cutoff

        def as_of(day: date) -> str:
            try:
                return self.installable(replace(request, cutoff=f"{day}T23:59:59Z"), from_source)
            except NoSolutionError:
                return ""

        first, today = date.fromisoformat(request.cutoff[:10]), datetime.now(UTC).date()
        if text := as_of(first):
            return text
        newest = self.installable(replace(request, cutoff=None), from_source)
        in_time = self.most_of(replace(request, wanted=(), overrides=()), request.wanted)
        of_the_day = versions_in(self.installable(replace(request, wanted=in_time, overrides=()))) if in_time else {}
        # A late package loses its exemption, so that what it newly needs is of its own day and not of any older one.
        late = {name_of(requirement) for requirement in request.wanted if requirement not in in_time}
        undated = tuple(name for name in request.undated if name not in late)
        request = replace(request, preferred=of_the_day | request.preferred, undated=undated)
        days = [first + timedelta(count) for count in range(1, (today - first).days + 1)]
        earliest = bisect.bisect_left(days, True, key=lambda day: bool(as_of(day)))
        return as_of(days[earliest]) if earliest < len(days) else newest

    def most_of(self, request: Request, optional: Sequence[str]) -> tuple[str, ...]:
        """Those of `optional` that can join the request, such that no further one could."""

        def refusal(more: Sequence[str]) -> NoSolutionError | None:
            try:
                self.installable(replace(request, wanted=(*request.wanted, *more)))
            except NoSolutionError as error:
                return error
            return None

        kept = list(optional)
        while kept and (error := refusal(kept)):
            # The reason only suggests whom to leave out: each of them is tried again below.
            named = [requirement for requirement in kept if name_of(requirement) in error.names] or kept
            kept = [requirement for requirement in kept if requirement not in named]
        for requirement in optional:
            if requirement not in kept and not refusal([*kept, requirement]):
                kept.append(requirement)
        return tuple(requirement for requirement in optional if requirement in kept)

    def builds_without_compiler(self, requirement: str) -> bool:
        """A failure is remembered: a large package takes a while to find that it needs one."""
        failed = self._provisioner.cache.locks / f"needs-compiler-{digest(requirement, self._interpreter.name)}"
        if failed.exists():
            return False
        with tempfile.TemporaryDirectory() as scratch:
            arguments = ("--python", self._interpreter, "--no-deps", "--target", scratch, requirement)
            try:
                uv(self._provisioner, f"building {requirement}", "pip", "install", *arguments)
            except StepFailedError as error:
                if not error.output or is_network_fault(error.output):
                    raise
                if _FAILED_BUILD.search(error.output):
                    write_atomically(failed, cause_in(error.output))
                return False
        return True

    def check_index(self, python: str) -> None:
        """A wrong address answers "not found" for every package, which must not read as a fact about one."""
        try:
            self.resolve(Request(wanted=(_ON_EVERY_INDEX,), python=python, cutoff=None, with_dependencies=False))
        except NoSolutionError as error:
            hint = "Check the network, and your index, proxy and CA settings."
            raise MachineError(f"the package index does not even list {_ON_EVERY_INDEX}", hint=hint) from error

    def _arguments(self, request: Request, scratch: Path) -> list[str]:
        arguments = ["--python", str(self._interpreter), "--python-platform", _UV_PLATFORMS[self._platform]]
        constraints = (*request.constraints, *(f"{name}=={version}" for name, version in request.present.items()))
        lists = {"constraints": constraints, "overrides": request.overrides, "excludes": request.excludes}
        for kind, lines in {"": request.wanted, **lists}.items():
            if lines:
                file = scratch / f"{kind or 'requirements'}.in"
                file.write_text("\n".join(lines), encoding="utf-8")
                arguments.append(f"--{kind}={file}" if kind else str(file))
        for name, version in request.present.items():
            _write_stand_in(scratch, name, version)
        if request.present:
            arguments.append(f"--find-links={scratch}")
        if not f"python{request.python}".startswith(self._interpreter.name):
            arguments.append(f"--python-version={request.python}")
        if request.cutoff:
            arguments.append(f"--exclude-newer={request.cutoff}")
            arguments += [f"--exclude-newer-package={name}=false" for name in request.undated]
        if not request.with_dependencies:
            arguments.append("--no-deps")
        arguments += [f"--no-emit-package={name}" for name in (*request.unlisted, *request.present)]
        arguments += [f"--only-binary={name}" for name in request.wheels_only]
        return [*arguments, "--generate-hashes", "--no-header", "--no-annotate", "--quiet"]


def _write_stand_in(folder: Path, name: str, version: str) -> None:
    """An empty wheel that tells the resolver "this is here already", even of source packages and custom builds."""
    stem = f"{name.replace('-', '_')}-{version}"
    files = {
        "METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n",
        "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    files["RECORD"] = "".join(f"{stem}.dist-info/{file},,\n" for file in (*files, "RECORD"))
    with zipfile.ZipFile(folder / f"{stem}-py3-none-any.whl", "w") as wheel:
        for file, text in files.items():
            wheel.writestr(f"{stem}.dist-info/{file}", text)
