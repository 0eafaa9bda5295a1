"""Puts a script in its surroundings: its project, its data, its arguments and its packages."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from hashlib import sha256
from pathlib import Path, PurePosixPath

from msgspec.structs import replace
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from runner.catalog.releases import Releases, parse_spec
from runner.domain.axes import Platform, Target
from runner.domain.case import OUR_FOLDER, Case, Data, Script
from runner.domain.errors import InputError
from runner.domain.own_packages import OwnPackages
from runner.domain.result import WHOLE_SUITE
from runner.lab.computer import Computer
from runner.matrix.cases import (
    MAX_SCRIPT_BYTES,
    CasePath,
    changed,
    load_case,
    script_from_text,
    script_path,
)
from runner.matrix.config import Given
from runner.matrix.requirements import read_requirements, with_packages
from runner.suite.dependencies import Dependencies, dependencies_of
from runner.suite.project import Project, open_project
from runner.system.data import data_at
from runner.system.files import digest
from runner.system.text import read_text

_DRIVER = "tfmatrix_pytest.py"
_ONE_TEST = "from tfmatrix_pytest import run_test\n\nrun_test({!a})\n"
_ALL_TESTS = "from tfmatrix_pytest import run_suite\n\nrun_suite()\n"
_BESIDE = re.compile(r"\.\./(?!(work|home|tmp|control)(/|$))[^.].*")
"""A path such as `../data`. A run's working folder has room beside it, but for the names of its neighbours."""


class Surroundings:
    """Reads and builds the project once. `own` goes to the planner, and the methods give the scripts to run.

    With nothing given, a case stays exactly as it was loaded.
    """

    def __init__(
        self,
        given: Given,
        computer: Computer,
        notify: Callable[[str], None],
        *,
        for_tests: bool = False,
        results: Path | None = None,
    ) -> None:
        self._given = given
        self._cache = computer.cache
        self._notify = notify
        self._root = given.project or given.folder
        self.project: Project | None = None
        self._needs = Dependencies((), (), "")
        if given.project or for_tests:
            self.project = open_project(
                self._root, computer, [*given.data, *filter(None, [results])]
            )
            self._needs = dependencies_of(
                self.project, given.extras, given.groups, for_tests=for_tests
            )
        elif named := given.extras + given.groups:
            raise InputError(
                "needs a project", where=named[0].where, hint="Name its folder with --project."
            )
        if (
            given.requirements and not for_tests
        ):  # The way to try a script beyond its project's bound on TensorFlow.
            self._needs = replace(self._needs, tensorflow=())
        self.own = self._own_packages()

    def usual_release(self, releases: Releases, platform: Platform) -> str:
        """What runs when no release is named: that of the requirements, or the newest that the project accepts."""
        if self.own and self.own.release:
            return self.own.release
        bounds = SpecifierSet(
            ",".join(line.removeprefix("tensorflow") for line in self._needs.tensorflow)
        )
        if not bounds:
            return "latest"
        exact = [one.version for one in bounds if one.operator == "==" and "*" not in one.version]
        every = releases.resolve(parse_spec("all"), Target.CPU, platform, "the project")
        return max(bounds.filter([*every, *exact]), key=Version, default="latest")

    def case(self, place: CasePath) -> Case:
        path, test = place
        if test:
            name = self._test_id(path, test)
            scripts: tuple[Script, ...] = (
                self._for_pytest(name, "run-test.py", _ONE_TEST.format(name)),
            )
            return Case(name, scripts, words=self._given.words())
        case = load_case(path, leave_out=self._given.data)
        scripts = tuple(
            self.around(script, script_path(path, script.role)) for script in case.scripts
        )
        return replace(case, scripts=scripts, words=self._given.words())

    def suite(self) -> Script:
        """Its `case_hash` stands for the project's state, so that runs of different tests of one state add up."""
        script = self._for_pytest(WHOLE_SUITE, "run-tests.py", _ALL_TESTS)
        theirs = [
            (name, sha256(content).hexdigest())
            for name, content in script.files
            if not name.startswith(f"{OUR_FOLDER}/")
        ]
        added = self.own and (self.own.added, [package.digest for package in self.own.local])
        state = digest(theirs, [one.digest for one in script.data], self._needs, added)
        return replace(script, case_hash=state)

    def around(self, script: Script, path: Path | None = None) -> Script:
        """The script in these surroundings. If it was read from a `path` within the project, it runs at that path."""
        data = self._data(path)
        args = script.header.args if self._given.args is None else self._given.args
        header = replace(
            script.header,
            args=tuple(self._in_the_cell(word, data) for word in args),
            dependencies=script.header.dependencies + self._needs.tensorflow,
            requires_python=script.header.requires_python or self._needs.python,
        )
        if project := self.project:
            own_path = path and _relative(path, project.folder)
            placed = {own_path: script.source} if own_path else dict(script.files)
            script = replace(
                script,
                file_name=own_path or script.file_name,
                files=tuple((project.files | placed).items()),
                executables=tuple(
                    sorted({*project.executables, *(() if own_path else script.executables)})
                ),
                import_path=project.import_path,
            )
        for one in data:
            if taken := next((name for name, _ in script.files if _overlap(name, one.name)), None):
                raise InputError(f"would take the place of {taken}", where=f"--data {one.name}")
        if not project and not data and header == script.header:
            return script
        return changed(script, header=header, data=data)

    def _for_pytest(self, case: str, file_name: str, text: str) -> Script:
        driver = (Path(__file__).with_name("in_cell") / _DRIVER).read_bytes()
        ours = (f"{OUR_FOLDER}/{file_name}", text.encode()), (f"{OUR_FOLDER}/{_DRIVER}", driver)
        return self.around(replace(script_from_text(case, text), file_name=ours[0][0], files=ours))

    def _test_id(self, file: Path, test: str) -> str:
        """As pytest writes it, from the project's own folder."""
        name = _relative(file, self.project.folder) if self.project else None
        if name is None:
            raise InputError(
                "lies outside the project", where=str(file), hint="Name its folder with --project."
            )
        first = re.split(r"::|\[", test)[0]
        if not re.search(
            rf"\b{re.escape(first)}\b|import \*|globals\(\)", read_text(file, MAX_SCRIPT_BYTES)
        ):
            raise InputError(f"has no test '{first}'", where=str(file))
        return f"{name}::{test}"

    def _own_packages(self) -> OwnPackages | None:
        """A project whose metadata names no dependency has them in its requirements.txt, if anywhere."""
        path, project = self._given.requirements, self.project
        if path is None and project and not project.metadata.get("requires_dist"):
            listed = re.search(rb"(?m)^[^#\s]", project.files.get("requirements.txt", b""))
            path = project.folder / "requirements.txt" if listed else None
        own = own_requirements(path, self._notify)
        if project:
            own = replace(
                own or OwnPackages(),
                project=self._needs.packages,
                python=self._needs.python,
                is_project=True,
            )
        for words, folder in self._given.packages:
            own = with_packages(own, words, folder)
        return own

    def _data(self, script: Path | None) -> tuple[Data, ...]:
        found: dict[str, Data] = {}
        for path in self._given.data:
            data = data_at(self._place_of(path, script), path, self._cache)
            if (other := found.setdefault(data.name, data).path) != data.path:
                raise InputError(f"{other} and {path} would both be {data.name}", where="--data")
        return tuple(
            found[name] for name in sorted(found) if not found.keys() & set(_folders_of(name))
        )

    def _place_of(self, data: Path, script: Path | None) -> str:
        """Its path from the folder that the script would be run in at home."""
        roots = [self._root]
        if script and script.name.lower() in ("repro.py", "workaround.py") and not self.project:
            roots.insert(0, script.parent)
        name = next(
            filter(None, (_relative(data, root) for root in roots)),
            os.path.relpath(data, self._root),
        )
        if name == ".":
            raise InputError(
                "is the working folder itself", where=f"--data {data}", hint="Name what lies in it."
            )
        if name.partition("/")[0] == ".." and (data.is_absolute() or not _BESIDE.fullmatch(name)):
            name = Path(os.path.abspath(data)).name
            self._notify(
                f"{data} lies outside the working folder, so the script finds it as {name}."
            )
        return name

    def _in_the_cell(self, word: str, data: Sequence[Data]) -> str:
        """An argument that is a path into the project or the data, as a shell completes it, leads there in the cell."""
        option = "".join(re.findall(r"\A--?[\w-]+=", word))
        text, colons, test = word.removeprefix(option).partition("::")
        is_right_already = not text.startswith(("/", "../")) and os.path.exists(self._root / text)
        if is_right_already or not text or not (os.path.isabs(text) or os.path.exists(text)):
            return word
        places = [(one.path, one.name) for one in data] + (
            [(self._root, ".")] if self.project else []
        )
        for folder, name in places:
            if inner := _relative(Path(text), folder):
                return (
                    option
                    + os.path.normpath(f"{name}/{inner}")
                    + ("/" if text.endswith("/") else "")
                    + colons
                    + test
                )
        return word


def own_requirements(path: Path | None, notify: Callable[[str], None]) -> OwnPackages | None:
    if path is None:
        return None
    own, passed_over = read_requirements(path)
    for line in passed_over:
        notify(line)
    return own


def _relative(path: Path, folder: Path) -> str | None:
    """Its path from `folder`, if it lies there. A link in the folder counts as there, wherever it leads."""
    for form in (os.path.abspath, os.path.realpath):
        if Path(form(path)).is_relative_to(form(folder)):
            return Path(form(path)).relative_to(form(folder)).as_posix()
    return None


def _folders_of(name: str) -> Iterator[str]:
    return map(str, PurePosixPath(name).parents)


def _overlap(one: str, other: str) -> bool:
    return f"{one}/".startswith(f"{other}/") or other.startswith(f"{one}/")
