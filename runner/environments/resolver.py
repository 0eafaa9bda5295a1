"""Asks uv which versions go together, as of a day or as soon after it as they can."""

import bisect
import os
import re
import tempfile
import tomllib
import zipfile
from collections.abc import Mapping, Sequence
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from runner.domain.axes import Platform
from runner.domain.environment import pins_in
from runner.domain.errors import MachineError, UnsupportedError
from runner.environments.provisioner import Provisioner, StepFailedError, cause_in, is_network_fault
from runner.environments.sources import (
    UV_PLATFORMS,
    BuildError,
    Sources,
    is_from_index,
    metadata_of,
)
from runner.system import network
from runner.system.cache import recall, remember
from runner.system.files import digest
from runner.system.secrets import redact

Metadata = Mapping[str, str | list[str]]
"""What a package needs, in the form of uv's `dependency-metadata`."""
_NOTE = dict[str, str | list[str]]
_ON_EVERY_INDEX = "numpy"
_PIN = re.compile(r"^([\w.-]+)==(\S+)", re.MULTILINE)
_PIN_WITH_SEVERAL_FILES = re.compile(r"^([\w.-]+)==.*\n +--hash.*\n +--hash", re.MULTILINE)
_FAILED_BUILD = re.compile(r"Failed to (?:download and )?build `([\w.-]+)==([^`]+)`")


class StandIn(Struct, frozen=True):
    """A package that exists only for the resolver, in one version, and is never installed."""

    name: str
    version: str
    needs: tuple[str, ...] = ()
    extras: tuple[str, ...] = ()


class Request(Struct, frozen=True, kw_only=True):
    wanted: tuple[str, ...]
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
    stand_ins: tuple[StandIn, ...] = ()
    """They take the place of the index's packages, so others' bounds must allow their versions."""
    needing_nothing: tuple[str, ...] = ()
    """Exact versions whose own requirements are passed over."""
    unlisted: tuple[str, ...] = ()
    """Packages that are resolved, but left out of the answer."""
    wheels_only: tuple[str, ...] = ()
    with_dependencies: bool = True


class NoSolutionError(UnsupportedError):
    """The index answered, and no versions meet the request. The message is the resolver's reason."""

    def __init__(self, output: str) -> None:
        cause = cause_in(output.partition("hint:")[0])
        super().__init__(cause.partition("Because ")[2] or cause)
        self.output = " ".join(output.split())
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

    def __init__(
        self,
        provisioner: Provisioner,
        sources: Sources,
        platform: Platform,
        python: str,
        options: Sequence[str],
    ) -> None:
        """`options` are those of `without_builds`."""
        self._provisioner = provisioner
        self._sources = sources
        self._options = [
            *options,
            f"--python-version={python}",
            f"--python-platform={UV_PLATFORMS[platform]}",
        ]
        indexes = redact(network.python_index() or ""), network.extra_indexes()
        self._notes = provisioner.cache.locks / f"needs-{digest(python, indexes)}"
        """What the source packages that have been built need. Each would otherwise cost a failed resolution."""
        self._built: list[Metadata] = [
            *filter(None, (recall(path, _NOTE) for path in self._notes.glob("*.json")))
        ]
        self.unbuilt: dict[str, str] = {}
        """Why a package's source does not build, for each that was tried in vain."""

    def resolve(self, request: Request) -> str:
        """Takes a source package wherever the index has no fitting wheel."""
        while True:
            try:
                return self._compile(request, self._built)
            except _UnknownNeedsError as error:
                self._learn(error.requirement)

    def installable(self, request: Request, from_source: Sequence[str] = ()) -> str:
        """Like `resolve`, but takes only what installs with no compiler.

        A version that has no wheel at all is taken to be pure Python, as are the packages named in `from_source`.
        Any other needs a wheel for this Python and platform.
        """
        while True:
            needing_wheels = set()
            try:
                text = self._compile(request, self._built)
                needing_wheels = set(_PIN_WITH_SEVERAL_FILES.findall(text)) - {
                    *request.wheels_only,
                    *from_source,
                }
                if not needing_wheels:
                    return text
            except _UnknownNeedsError as error:
                name = name_of(error.requirement)
                is_compiled = name not in from_source and _PIN_WITH_SEVERAL_FILES.match(
                    self._pin(error.requirement)
                )
                if is_compiled or not self.builds(error.requirement):
                    needing_wheels = {name}
            request = replace(request, wheels_only=(*request.wheels_only, *sorted(needing_wheels)))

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
        has_a_day = bool(as_of(today))
        if not has_a_day:  # This raises, unless some package has no upload time.
            self.installable(replace(request, cutoff=None), from_source)
        in_time = self.most_of(replace(request, wanted=(), overrides=()), request.wanted)
        of_the_day = (
            versions_in(self.installable(replace(request, wanted=in_time, overrides=())))
            if in_time
            else {}
        )
        # A late package loses its exemption, so that what it newly needs is of its own day and not of any older one.
        late = {
            name_of(requirement) for requirement in request.wanted if requirement not in in_time
        }
        undated = tuple(name for name in request.undated if name not in late)
        request = replace(request, preferred=of_the_day | request.preferred, undated=undated)
        days = [first + timedelta(count) for count in range(1, (today - first).days + 1)]
        earliest = (
            bisect.bisect_left(days, True, key=lambda day: bool(as_of(day)))
            if has_a_day
            else len(days)
        )
        if earliest < len(days):
            return as_of(days[earliest])
        return self.installable(replace(request, cutoff=None), from_source)

    def most_of(self, request: Request, optional: Sequence[str]) -> tuple[str, ...]:
        """Those of `optional` that can join the request, such that no further one could."""

        def refusal(more: Sequence[str]) -> NoSolutionError | None:
            return self.refusal(replace(request, wanted=(*request.wanted, *more)))

        kept = list(optional)
        while kept and (error := refusal(kept)):
            # The reason only suggests whom to leave out: each of them is tried again below.
            named = [
                requirement for requirement in kept if name_of(requirement) in error.names
            ] or kept
            kept = [requirement for requirement in kept if requirement not in named]
        for requirement in optional:
            if requirement not in kept and not refusal([*kept, requirement]):
                kept.append(requirement)
        return tuple(requirement for requirement in optional if requirement in kept)

    def refusal(self, request: Request) -> NoSolutionError | None:
        """Why the request is not installable, or None if it is."""
        try:
            self.installable(request)
        except NoSolutionError as error:
            return error
        return None

    def builds(self, requirement: str) -> bool:
        """Whether one exact version builds from its source, with no compiler."""
        try:
            self._learn(requirement)
        except (BuildError, NoSolutionError) as error:
            self.unbuilt[name_of(requirement)] = error.message
            return False
        return True

    def sizes(self, requirements: str) -> dict[str, int | None]:
        """The size of the wheel that each locked package installs from. None where it has no fitting wheel.

        It looks where an install will: in the first index that has the package.
        """
        pins = pins_in(requirements)
        request = Request(
            wanted=tuple(pin.split()[0] for pin in pins.values()),
            cutoff=None,
            with_dependencies=False,
        )
        try:
            listed = (
                self._compile(request, [{"name": name} for name in pins], "pylock.toml")
                if pins
                else ""
            )
        except NoSolutionError as error:
            raise _hidden_by_an_extra_index(sorted(error.names.intersection(pins))) from error
        sizes: dict[str, int | None] = dict.fromkeys(pins)
        for package in tomllib.loads(listed).get("packages", ()):
            files = [*filter(None, [package.get("sdist")]), *package.get("wheels", ())]
            locked = [
                file
                for file in files
                if file.get("hashes", {}).get("sha256", "") in pins[package["name"]]
            ]
            if not locked:
                raise _hidden_by_an_extra_index([package["name"]])
            if locked[-1] is not package.get("sdist"):
                sizes[package["name"]] = locked[-1].get("size", 0)
        return sizes

    def check_index(self) -> None:
        """A wrong address answers "not found" for every package, which must not read as a fact about one."""
        try:
            self._pin(_ON_EVERY_INDEX)
        except NoSolutionError as error:
            hint = "Check the network, and your index, proxy and CA settings."
            raise MachineError(
                f"the package index does not even list {_ON_EVERY_INDEX}", hint=hint
            ) from error

    def _pin(self, requirement: str) -> str:
        """The newest version that meets the requirement, with its hashes."""
        request = Request(wanted=(requirement,), cutoff=None, with_dependencies=False)
        return self._compile(request, [{"name": name_of(requirement)}])

    def _learn(self, requirement: str) -> None:
        """Only its build tells what a source package needs."""
        name, _, version = requirement.partition("==")
        metadata = metadata_of(self._sources.from_index(self._pin(requirement)))
        needs = metadata.get_all("Requires-Dist", [])
        if not all(map(is_from_index, needs)):
            raise BuildError(f"{requirement} needs a package that is not on the index")
        extras = sorted(set(map(canonicalize_name, metadata.get_all("Provides-Extra", []))))
        entry: Metadata = {
            "name": name,
            "version": version,
            "requires-dist": needs,
            "provides-extra": [*extras],
        }
        if entry not in self._built:
            self._built.append(entry)
            remember(self._notes / f"{digest(requirement)}.json", entry)

    def _compile(
        self, request: Request, known: Sequence[Metadata], file_name: str = "answer.txt"
    ) -> str:
        import tomlkit  # Slow to import, and a rerun resolves nothing.

        with (
            tempfile.TemporaryDirectory() as folder
        ):  # Not in the cache: uv splits some of these paths at a space.
            scratch = Path(folder)
            answer, settings = scratch / file_name, scratch / "uv.toml"
            # uv takes its preferences from the file that it is about to overwrite.
            if request.preferred:
                answer.write_text(
                    "".join(f"{name}=={version}\n" for name, version in request.preferred.items())
                )
            waived = [
                {"name": name, "version": version}
                for name, version in versions_in("\n".join(request.needing_nothing)).items()
            ]
            metadata = {"dependency-metadata": [*known, *waived]}
            settings.write_text(tomlkit.dumps(metadata), encoding="utf-8")
            arguments = [
                *self._options,
                *_arguments(request, scratch),
                f"--config-file={settings}",
                f"-o{answer}",
            ]
            try:
                self._provisioner.uv("resolving the packages", "pip", "compile", *arguments)
            except StepFailedError as error:
                if is_network_fault(error.output):
                    raise
                if "No solution found" in error.output:
                    raise NoSolutionError(error.output) from error
                source = _FAILED_BUILD.search(error.output)
                is_known = source and any(
                    (one["name"], one.get("version")) == source.groups() for one in known
                )
                if source and not is_known and source[1] not in request.wheels_only:
                    raise _UnknownNeedsError(f"{source[1]}=={source[2]}") from error
                raise
            return answer.read_text()


class _UnknownNeedsError(MachineError):
    """uv would have to build a source package to learn what it needs."""

    def __init__(self, requirement: str) -> None:
        super().__init__(f"{requirement} does not say what it needs")
        self.requirement = requirement


def _hidden_by_an_extra_index(names: Sequence[str]) -> MachineError:
    indexes = " or ".join(network.extra_indexes()) or "of your settings"
    message = f"the extra index {indexes} lists {', '.join(names)}, but gives no file that was uploaded by the release's day"
    return MachineError(
        message, hint="Use an index that gives upload times, or leave this one out."
    )


def _arguments(request: Request, scratch: Path) -> list[str]:
    arguments = []
    constraints = (
        *request.constraints,
        *(f"{name}=={version}" for name, version in request.present.items()),
        *(f"{one.name} @ {_write_wheel(scratch, one).as_uri()}" for one in request.stand_ins),
    )
    lists = {
        "constraints": constraints,
        "overrides": request.overrides,
        "excludes": request.excludes,
    }
    for kind, lines in {"": request.wanted, **lists}.items():
        if lines:
            file = scratch / f"{kind or 'requirements'}.in"
            file.write_text("\n".join(lines), encoding="utf-8")
            arguments.append(f"--{kind}={file}" if kind else str(file))
    for name, version in request.present.items():
        _write_wheel(scratch, StandIn(name, version))
    if request.present:
        arguments.append(f"--find-links={scratch}")
    if request.cutoff:
        arguments.append(f"--exclude-newer={request.cutoff}")
        if network.extra_indexes() and "UV_INDEX_STRATEGY" not in os.environ:
            # A file with no upload time counts as too new, and would hide the main index's. `sizes` checks the outcome.
            arguments.append("--index-strategy=unsafe-first-match")
        arguments += [f"--exclude-newer-package={name}=false" for name in request.undated]
    if not request.with_dependencies:
        arguments.append("--no-deps")
    unlisted = (*request.unlisted, *request.present, *(one.name for one in request.stand_ins))
    arguments += [f"--no-emit-package={name}" for name in unlisted]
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
