"""Reads matrix.yaml. Releases stay as they were written until the plan resolves them."""

import os
import re
import shlex
from pathlib import Path

from msgspec import Struct

from runner.domain.axes import Mode, Target
from runner.domain.errors import InputError
from runner.domain.run import Settings
from runner.domain.sizes import parse_size
from runner.matrix import values, variants
from runner.matrix.builds import BuildEntry, read_builds
from runner.matrix.values import InputText, Node
from runner.matrix.variants import Axes
from runner.system.private_paths import public_path
from runner.system.text import read_text

MAX_BYTES = 2**20
_SETTINGS = ("timeout", "repeat", "build-timeout", "memory", "processes", "fork", "docker")
_GIVEN = ("project", "data", "args", "extras", "groups", "with", "requirements")
_KEYS = (
    "tensorflow",
    "targets",
    "modes",
    "cases",
    "pins",
    "env",
    "exclude",
    "include",
    "builds",
    "runners",
    *_GIVEN,
    *_SETTINGS,
)
_DEFAULT_RUNNERS = {
    Target.CPU: ("ubuntu-latest",),
    Target.CUDA: ("self-hosted", "linux", "gpu"),
    Target.METAL: ("self-hosted", "macOS", "metal"),
}


class Selection(Struct, frozen=True):
    """Values on each axis. An empty axis is left open."""

    tensorflow: tuple[InputText, ...] = ()
    targets: tuple[Target, ...] = ()
    modes: tuple[Mode, ...] = ()
    cases: tuple[InputText, ...] = ()
    pins: Axes = ()
    env: Axes = ()

    def replacing(self, other: "Selection") -> "Selection":
        """These axes, and those of `other` where these are open."""
        return Selection(
            self.tensorflow or other.tensorflow,
            self.targets or other.targets,
            self.modes or other.modes,
            pins=variants.replacing(self.pins, other.pins),
            env=variants.replacing(self.env, other.env),
        )


class Given(Struct, frozen=True, kw_only=True):
    """What the command line or a matrix gives its scripts to run in. `suite.surroundings` acts on it."""

    folder: Path = Path()
    """The folder that stands for the working folder where there is no project."""
    project: Path | None = None
    data: tuple[Path, ...] = ()
    args: tuple[str, ...] | None = None
    """They replace those of a script's header."""
    extras: tuple[InputText, ...] = ()
    groups: tuple[InputText, ...] = ()
    packages: tuple[tuple[tuple[InputText, ...], Path], ...] = ()
    """The words of `--with` or `with`, and the folder from which their paths start."""
    requirements: Path | None = None

    def over(self, matrix: "Given") -> "Given":
        """The command line adds to a matrix's data and packages, and replaces the rest."""
        return Given(
            folder=matrix.folder,
            project=self.project or matrix.project,
            data=matrix.data + self.data,
            args=matrix.args if self.args is None else self.args,
            extras=self.extras or matrix.extras,
            groups=self.groups or matrix.groups,
            packages=matrix.packages + self.packages,
            requirements=self.requirements or matrix.requirements,
        )

    def options(self) -> list[str]:
        """Returns the options that say all this but the arguments, as the user typed them."""
        options = ["--project", str(self.project)] if self.project else []
        for path in self.data:
            options += ["--data", str(path)]
        options += self._extras_and_groups()
        for words, _ in self.packages:
            for word in words:
                options += ["--with", word.text]
        if self.requirements:
            options += ["-r", str(self.requirements)]
        return options

    def words(self) -> tuple[str, ...]:
        """Returns the words that are stored with a case for its rerun command, arguments last.

        The packages are not among them, since each result names its own.
        """
        words = ["--project", path_in_a_command(self.project)] if self.project else []
        working_folder = os.path.abspath(self.project or self.folder)
        for path in self.data:
            shown = path_in_a_command(path)
            # A run finds such data under its last name, and a relative path would move it.
            is_far = path.is_absolute() and not path.is_relative_to(working_folder)
            if is_far and not shown.startswith("${HOME}"):
                shown = f"${{PWD}}/{shown}"
            words += ["--data", shown]
        words += self._extras_and_groups()
        if self.args:
            words += ["--", *self.args]
        return tuple(words)

    def _extras_and_groups(self) -> list[str]:
        options = []
        for option, words in (("--extra", self.extras), ("--group", self.groups)):
            for word in words:
                options += [option, word.text]
        return options


def path_in_a_command(path: Path) -> str:
    """Returns a path that leads to the same file from the working folder, and names no home."""
    return re.sub(r"^~/", "${HOME}/", public_path(path, must_lead_back=True))


class Matrix(Struct, frozen=True, kw_only=True):
    path: Path
    axes: Selection
    """Its `cases` are paths, relative to the file."""
    exclude: tuple[Selection, ...] = ()
    include: tuple[Selection, ...] = ()
    builds: dict[str, BuildEntry] = {}
    runners: dict[Target, tuple[str, ...]] = {}
    settings: Settings = Settings()
    given: Given = Given()


def load_matrix(path: Path) -> Matrix:
    root = values.parse_yaml(read_text(path, MAX_BYTES), str(path))
    fields = root.fields("a matrix", _KEYS)
    for key in ("tensorflow", "targets", "modes", "cases"):
        if key in fields and not _words(fields[key]):
            raise fields[key].error(f"`{key}` is empty", "Name at least one, or leave the key out.")
    absent = Node(None, root.where)
    case_paths = [
        InputText(item.text("a path"), item.where) for item in fields.get("cases", absent).items()
    ]
    runners = {
        values.target(_word(key, "a target")): tuple(
            label.text("a label") for label in labels.items()
        )
        for key, labels in fields.get("runners", absent).pairs("`runners`")
    }
    return Matrix(
        path=path,
        axes=Selection(
            _words(fields.get("tensorflow")),
            tuple(map(values.target, _words(fields.get("targets")))) or (Target.CPU,),
            tuple(map(values.mode, _words(fields.get("modes")))) or (Mode.AS_WRITTEN,),
            tuple(case_paths) or (InputText("cases", root.where),),
            variants.pins_in(fields.get("pins", absent)),
            variants.variables_in(fields.get("env", absent)),
        ),
        exclude=tuple(_rule(item, "`exclude`") for item in fields.get("exclude", absent).items()),
        include=tuple(_rule(item, "`include`") for item in fields.get("include", absent).items()),
        builds=read_builds(fields.get("builds", absent), path.parent),
        runners=_DEFAULT_RUNNERS | {target: labels for target, labels in runners.items() if labels},
        settings=_settings(
            {key: node for key, node in fields.items() if node.value is not None}, absent
        ),
        given=_given(
            {key: node for key, node in fields.items() if node.value is not None}, path.parent
        ),
    )


def shown_path(path: Path) -> str:
    return public_path(path)


def _given(fields: dict[str, Node], folder: Path) -> Given:
    def listed(key: str) -> tuple[InputText, ...]:
        return (
            tuple(_word(item, f"an entry of `{key}`") for item in fields[key].items())
            if key in fields
            else ()
        )

    def path(word: InputText) -> Path:
        found = folder / os.path.expanduser(word.text)
        if not found.exists():
            raise InputError(
                f"{found} does not exist",
                where=word.where,
                hint="Paths are relative to the matrix file.",
            )
        return found

    single = {
        key: path(_word(fields[key], f"`{key}`"))
        for key in ("project", "requirements")
        if key in fields
    }
    return Given(
        folder=folder,
        project=single.get("project"),
        data=tuple(map(path, listed("data"))),
        args=_arguments(fields["args"]) if "args" in fields else None,
        extras=_words(fields.get("extras")),
        groups=_words(fields.get("groups")),
        packages=((listed("with"), folder),) if listed("with") else (),
        requirements=single.get("requirements"),
    )


def _arguments(node: Node) -> tuple[str, ...]:
    """A list has one argument in each entry, and a single text is split as a shell would split it."""
    if not isinstance(node.value, str):
        return tuple(
            "" if item.value is None else item.text("an argument")
            for item in node.items(keep_empty=True)
        )
    try:
        return tuple(shlex.split(node.value))
    except ValueError as error:
        raise node.error(
            f"`args` cannot be split: {str(error).lower()}", "Write it as a list."
        ) from error


def _word(node: Node, what: str) -> InputText:
    return InputText(node.text(what), node.where)


def _words(node: Node | None) -> tuple[InputText, ...]:
    return tuple(
        word
        for item in (node.items() if node else ())
        for word in values.words(item.text("this"), item.where)
    )


def _rule(node: Node, what: str) -> Selection:
    fields = node.fields(
        f"an entry of {what}", ("tensorflow", "target", "mode", "case", "pins", "env")
    )
    absent = Node(None, node.where)
    if not fields or not all(
        value.value if key in ("pins", "env") else _words(value) for key, value in fields.items()
    ):
        raise node.error(
            f"an entry of {what} is empty", "Give `tensorflow`, `target` or `mode` a value."
        )
    return Selection(
        _words(fields.get("tensorflow")),
        tuple(map(values.target, _words(fields.get("target")))),
        tuple(map(values.mode, _words(fields.get("mode")))),
        _words(fields.get("case")),
        variants.pins_in(fields.get("pins", absent)),
        variants.variables_in(fields.get("env", absent)),
    )


def _settings(fields: dict[str, Node], absent: Node) -> Settings:
    default = Settings()

    def given(key: str, otherwise: object) -> InputText:
        return (
            _word(fields[key], f"`{key}`")
            if key in fields
            else InputText(str(otherwise), absent.where)
        )

    memory = parse_size(given("memory", "").text)
    if "memory" in fields and (memory or 0) < 256e6:
        raise fields["memory"].error("`memory` must be a size of at least 256MB, such as 4GB")
    docker = fields.get("docker", absent).fields("`docker`", ("base", "network"))
    for key, node in docker.items():
        if not re.fullmatch(r"\w[\w./:@-]*", node.text(f"`{key}`"), re.ASCII):
            raise node.error(f"'{node.value}' is not a name that Docker accepts")
    return Settings(
        timeout=values.seconds(given("timeout", default.timeout), "`timeout`"),
        repeat=values.count(given("repeat", default.repeat), "`repeat`", values.MAX_REPEAT),
        build_timeout=values.seconds(
            given("build-timeout", default.build_timeout), "`build-timeout`"
        ),
        memory=memory,
        processes=values.count(given("processes", default.processes), "`processes`", 1_000_000),
        fork=values.switch(given("fork", default.fork), "`fork`"),
        docker_base=docker["base"].text("`base`") if "base" in docker else None,
        docker_network=docker["network"].text("`network`")
        if "network" in docker
        else default.docker_network,
    )
