"""Options that several commands share. Each group reaches the command as one typed value."""

import functools
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from runner.domain.axes import BackendName
from runner.domain.errors import InputError
from runner.domain.run import Options
from runner.domain.sizes import parse_size
from runner.domain.training import MOST_STEPS
from runner.matrix import values
from runner.matrix.config import Given, Selection
from runner.matrix.values import InputText
from runner.matrix.variants import Axes, pins_given, variables_given

Command = Callable[..., Any]
Texts = tuple[str, ...]
_MOST_JOBS = 512
_ARGUMENTS = "tfmatrix.arguments"


def listed(given: tuple[str, ...], option: str) -> tuple[InputText, ...]:
    """Splits the values of an option that may be repeated, or given as a list with commas."""
    words = tuple(word for text in given for word in values.words(text, option))
    if given and not words:
        raise InputError("selects nothing", where=option, hint="Give it a value, or leave it out.")
    return words


def single_values(variables: Axes) -> dict[str, str]:
    """Returns the variables of `--env`, for a command in which they make no axis."""
    single = {}
    for name, (value, *others) in variables:
        if others or value is None:
            raise InputError(f"gives {name} more than one value", where="--env")
        single[name] = value.text
    return single


def axis_options(command: Command) -> Command:
    """Adds the options that select cells. The command gets them as `filters: Selection`."""

    @click.option(
        "--tf",
        multiple=True,
        metavar="RELEASES",
        help="Such as 2.9.1,2.15,2.8..2.11,latest,nightly or all.",
    )
    @click.option("--target", multiple=True, metavar="TARGETS", help="Any of cpu,cuda,metal.")
    @click.option(
        "--mode", multiple=True, metavar="MODES", help="Any of as-written,eager,graph,xla."
    )
    @click.option(
        "--pin",
        multiple=True,
        metavar="NAME==VERSION",
        help="Pin a package. Repeat a name to compare versions.",
    )
    @click.option(
        "--env",
        multiple=True,
        metavar="NAME=VALUE",
        help="Set a variable. Repeat a name to compare values.",
    )
    @functools.wraps(command)
    def with_filters(
        tf: Texts, target: Texts, mode: Texts, pin: Texts, env: Texts, **rest: Any
    ) -> Any:
        targets = tuple(map(values.target, listed(target, "--target")))
        modes = tuple(map(values.mode, listed(mode, "--mode")))
        filters = Selection(
            listed(tf, "--tf"), targets, modes, pins=pins_given(pin), env=variables_given(env)
        )
        return command(filters=filters, **rest)

    return with_filters


def _backend(context: click.Context, parameter: click.Parameter, name: str) -> BackendName | None:
    return None if name == "auto" else BackendName(name)


backend_option = click.option(
    "--backend",
    type=click.Choice(["auto", "docker", "native"], case_sensitive=False),
    default="auto",
    callback=_backend,
    help="auto takes Docker where an engine answers.",
)


_requirements_option = click.option(
    "-r",
    "--requirement",
    "requirements",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Run in these packages, such as a `pip freeze`.",
)
_with_option = click.option(
    "--with",
    "packages",
    multiple=True,
    metavar="PACKAGE",
    help="A further package, or a wheel or checkout of one.",
)


def package_options(command: Command) -> Command:
    """Adds -r and --with, for a command with no project. It gets them as `given: Given`."""

    @_requirements_option
    @_with_option
    @functools.wraps(command)
    def with_given(requirements: Path | None, packages: Texts, **rest: Any) -> Any:
        given = Given(requirements=requirements, packages=_packages(packages))
        return command(given=given, **rest)

    return with_given


def _packages(texts: Texts) -> tuple[tuple[tuple[InputText, ...], Path], ...]:
    """Returns the words of `--with` as `Given.packages` holds them. Their paths start from here."""
    words = tuple(InputText(text, "--with") for text in texts)
    return ((words, Path()),) if words else ()


def script_options(command: Command) -> Command:
    """Adds the options for a script's surroundings. The command gets them as `given: Given`.

    With `cls=WithArguments`, that holds what follows `--` too.
    """
    project_option = click.option(
        "--project",
        type=click.Path(path_type=Path),
        metavar="DIR",
        help="Run in a copy of this project.",
    )
    return project_option(project_options(command))


def project_options(command: Command) -> Command:
    """Adds those of `script_options` that remain where the project is an argument."""

    @click.option(
        "--extra", multiple=True, metavar="NAME", help="Install this extra of the project too."
    )
    @click.option(
        "--group", multiple=True, metavar="NAME", help="Install this dependency group too."
    )
    @click.option(
        "--data",
        multiple=True,
        type=click.Path(path_type=Path),
        help="A large file or folder, read-only.",
    )
    @_requirements_option
    @_with_option
    @functools.wraps(command)
    def with_given(
        project: Path | None, extra: Texts, group: Texts, packages: Texts, **rest: Any
    ) -> Any:
        given = Given(
            project=project,
            data=tuple(here_or_in(project, path) for path in rest.pop("data")),
            requirements=rest.pop("requirements"),
            args=click.get_current_context().meta.get(_ARGUMENTS),
            extras=listed(extra, "--extra"),
            groups=listed(group, "--group"),
            packages=_packages(packages),
        )
        return command(given=given, **rest)

    return with_given


def here_or_in(project: Path | None, path: Path) -> Path:
    """Finds a path of the command line, which may start from here or from the project's folder."""
    if project and not os.path.exists(path) and os.path.exists(project / path):
        return project / path
    return path


class WithArguments(click.Command):
    """A command that hands on what follows `--`. click would take those words for its own."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if "--" not in args:
            return super().parse_args(ctx, args)
        dashes = args.index("--")
        own, rest = args[:dashes], args[dashes + 1 :]
        ctx.meta[_ARGUMENTS] = tuple(rest)
        try:
            return super().parse_args(ctx, list(own))
        except click.MissingParameter:
            # As in `run -- -odd-name.py`, the `--` only ended the options.
            ctx.meta[_ARGUMENTS] = tuple(rest[1:]) or None
            return super().parse_args(ctx, [*own, "--", *rest[:1]])

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return [*super().collect_usage_pieces(ctx), "[-- ARGS]"]


any_python_option = click.option(
    "--any-python",
    is_flag=True,
    help="Use each release's usual Python, not the reporter's. It saves builds.",
)
case_option = click.option(
    "--case", multiple=True, metavar="NAMES", help="For a matrix: only these cases."
)
steps_option = click.option(
    "--steps",
    type=click.IntRange(1, MOST_STEPS),
    metavar="N",
    help="Stop a training after N steps, and compare those. A long one is answered in seconds.",
)


def _shard(context: click.Context, parameter: click.Parameter, text: str) -> tuple[int, int]:
    numbers = re.fullmatch(r"([0-9]{1,4})/([0-9]{1,4})", text.strip())
    if not numbers or not 1 <= int(numbers[1]) <= int(numbers[2]):
        raise InputError(
            f"'{text}' is not a shard", where="--shard", hint="Write, for example, 2/8."
        )
    return int(numbers[1]), int(numbers[2])


shard_option = click.option(
    "--shard",
    metavar="N/COUNT",
    default="1/1",
    callback=_shard,
    help="Only this part of the work. `report` merges the folders.",
)
json_option = click.option(
    "--json", "as_json", is_flag=True, help="Print this run's results as JSON."
)


def engine_options(command: Command) -> Command:
    """Adds the options for how scripts are run. The command gets them as `options: Options`."""

    @backend_option
    @click.option(
        "--jobs",
        "-j",
        type=click.IntRange(1, _MOST_JOBS),
        help="Runs at a time. [default: the cores]",
    )
    @click.option(
        "--repeat",
        type=click.IntRange(1, values.MAX_REPEAT),
        help="Run everything this many times.",
    )
    @click.option("--timeout", metavar="SECONDS", help="For each run, less TensorFlow's import.")
    @click.option("--fresh", is_flag=True, help="Reuse no result.")
    @click.option("--no-fork", is_flag=True, help="Start every run in a fresh process.")
    @click.option(
        "--budget",
        metavar="SIZE",
        envvar="TFMATRIX_BUDGET",
        help="Disk for environments, such as 12GB.",
    )
    @functools.wraps(command)
    def with_options(timeout: str | None, no_fork: bool, budget: str | None, **rest: Any) -> Any:
        seconds = None
        if timeout is not None:
            seconds = values.seconds(InputText(timeout, "--timeout"), "the time-out")
        options = Options(
            backend=rest.pop("backend"),
            jobs=rest.pop("jobs"),
            repeat=rest.pop("repeat"),
            fresh=rest.pop("fresh"),
            timeout=seconds,
            fork=not no_fork,
            budget=budget_bytes(budget),
        )
        return command(options=options, **rest)

    return with_options


def budget_bytes(text: str | None) -> int | None:
    """Reads a disk budget such as `12GB`. It returns None if none was given."""
    if text and not parse_size(text):
        raise InputError(
            f"'{text}' is not a size",
            where="--budget or TFMATRIX_BUDGET",
            hint="Write, for example, 12GB.",
        )
    return parse_size(text) if text else None
