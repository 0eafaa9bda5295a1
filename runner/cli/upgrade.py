"""`tfmatrix upgrade`."""

import os
import re
import shlex
import shutil
from collections.abc import Sequence
from pathlib import Path

import click
import msgspec
from msgspec.structs import replace

from runner.cli import folders
from runner.cli import options as shared
from runner.cli.loading import nearby_matrix
from runner.cli.opening import Command, open_command
from runner.cli.progress import notify
from runner.cli.status import ExitStatus
from runner.domain.axes import Target, version_of
from runner.domain.errors import InputError, MachineError
from runner.domain.result import ResultSet
from runner.domain.run import Options
from runner.domain.upgrade import (
    PATCH,
    REPORT,
    UNPROVED_PATCH,
    UPGRADE_FILES,
    VERSIONS,
    Blocker,
    Route,
    ScriptCall,
    Upgrade,
    UpgradeStatus,
)
from runner.lab.computer import WhoseCode
from runner.matrix.config import Given
from runner.matrix.values import InputText
from runner.matrix.variants import variables_given
from runner.reports import upgrade as words
from runner.saved_models.files import find_models
from runner.store.writing import Writer
from runner.suite.placing import relative_to
from runner.suite.project import Project, read_project
from runner.system.cache import Cache
from runner.system.checkout import describe_left_out
from runner.system.files import digest, note_input
from runner.system.secret_files import fit_to_write
from runner.system.text import printable
from runner.upgrade.declarations import buildable, requirement_files
from runner.upgrade.goal import Goal
from runner.upgrade.stage import Workshop
from runner.upgrade.upgrading import upgrade

_PATH = click.Path(path_type=Path)
_EXIT_STATUSES = {
    UpgradeStatus.READY: ExitStatus.COMPLETE,
    UpgradeStatus.BLOCKED: ExitStatus.BLOCKED,
    UpgradeStatus.UNDECIDED: ExitStatus.INCOMPLETE,
}


@click.command("upgrade", cls=shared.WithArguments)
@click.argument("project", type=_PATH, default=".")
@click.option(
    "--from", "start", metavar="RELEASE", help="Where it works now. [default: what it declares]"
)
@click.option("--to", metavar="RELEASE", default="latest", show_default=True, help="The goal.")
@click.option("--python", metavar="X.Y", help="The Python to move to.")
@click.option(
    "--run", "scripts", multiple=True, metavar="'SCRIPT ARGS'", help="A script to compare too."
)
@click.option("--model", "models", multiple=True, type=_PATH, help="A saved model to compare too.")
@click.option("--list", "only_list", is_flag=True, help="List the blockers, and run nothing.")
@click.option("--env", multiple=True, metavar="NAME=VALUE", help="Set a variable in every run.")
@shared.steps_option
@shared.project_options
@click.option(
    "--out",
    type=_PATH,
    help=f"For the patch and the report. [default: {folders.FOR_UPGRADES}, or a folder in the "
    "cache if that would be inside the project]",
)
@shared.engine_options
@shared.json_option
def command(
    start: str | None,
    to: str,
    python: str | None,
    scripts: tuple[str, ...],
    models: tuple[Path, ...],
    only_list: bool,
    env: tuple[str, ...],
    steps: int | None,
    given: Given,
    out: Path | None,
    options: Options,
    as_json: bool,
) -> ExitStatus:
    """Move PROJECT, by default this folder, to a newer TensorFlow or Python.

    It lists the blockers, edits a copy, and writes a patch only if the tests, the scripts and the
    models then do what they did before. What follows `--` goes to pytest. Exit 0 if it reached
    --to, 1 if it is blocked, and 3 if nothing could prove it.
    """
    assert given.project
    if not shutil.which("git"):
        raise MachineError("git is needed to prove that the patch applies", hint="Install it.")
    out = out or _usual_folder(given.project)
    project = read_project(given.project, given.data, out)
    if project.left_out:
        notify(f"Left out of the project's copy: {describe_left_out(project.left_out)}.")
    found = find_models([shared.here_or_in(project.folder, path) for path in models])
    for model in found:
        note_input(model.path)
    whose_code = WhoseCode.MODEL_FILES if found else WhoseCode.USERS
    opened = open_command(whose_code, options, matrix=nearby_matrix())
    goal = Goal(
        release=_one_release(opened, to, "--to"),
        start=None if start is None else _one_release(opened, start, "--from"),
        python=_minor_python(python),
        scripts=tuple(dict.fromkeys(_script_call(text, project) for text in scripts)),
        models=tuple(found),
        only_list=only_list,
    )
    given = _with_requirements(given, project)
    variables = tuple(sorted(shared.single_values(variables_given(env)).items()))
    writer = Writer(out)
    writer.check(*UPGRADE_FILES)

    def show_blockers(old: Route, new: Route, blockers: Sequence[Blocker]) -> None:
        opened.progress.say("\n".join(words.first_list(old, new, blockers)), as_answer=not as_json)

    with opened.lab() as lab:
        workshop = Workshop(
            lab=lab, given=given, project=project, variables=variables, steps=steps or 0
        )
        result = upgrade(buildable(workshop, goal.start), goal, show_blockers)

    if not only_list:
        _write(result, writer)
    if as_json:
        patch = os.path.abspath(out / PATCH) if result.patch else None
        document = msgspec.to_builtins(ResultSet(latest=opened.latest))
        click.echo(msgspec.json.encode(document | {"upgrade": words.as_json(result, patch)}))
    lines = [words.name_tried(tried) for tried in result.routes]
    if not only_list:
        lines = ["", *words.answer_lines(result), "", f"Report: {out / REPORT}"]
    if result.patch:
        lines.append(f"To apply the patch: {_apply_command(project.folder, out / PATCH)}")
    click.echo(printable("\n".join(lines)), err=as_json, nl=bool(lines))
    return _EXIT_STATUSES[result.status]


def _usual_folder(project: Path) -> Path:
    """Returns a folder here or, if that would be in the project, in the cache."""
    if relative_to(folders.FOR_UPGRADES, project) is None:
        return folders.FOR_UPGRADES
    whole_path = project.resolve()
    return Cache().root / "upgrades" / f"{whole_path.name}-{digest(os.fsencode(whole_path))[:8]}"


def _one_release(opened: Command, text: str, option: str) -> str:
    releases = opened.planner.versions(InputText(text, option), Target.CPU)
    version = version_of(releases[0])
    if len(releases) > 1 or version is None or version.is_devrelease:
        raise InputError("takes one published release, such as 2.15 or latest", where=option)
    return releases[0]


def _minor_python(text: str | None) -> str | None:
    if text is not None and not re.fullmatch(r"3\.\d{1,2}", text):
        message = f"'{text}' is not a minor version of Python"
        raise InputError(message, where="--python", hint="Write, for example, 3.12.")
    return text


def _script_call(text: str, project: Project) -> ScriptCall:
    """Reads one `--run`. Its script may be named from here or from the project's folder."""
    try:
        words_of_it = shlex.split(text)
    except ValueError as error:
        raise InputError(f"'{text}' has an open quote", where="--run") from error
    if words_of_it and re.fullmatch(r"python[\d.]*", words_of_it[0]):
        del words_of_it[0]
    if not words_of_it:
        raise InputError("names no script", where="--run")
    script, *arguments = words_of_it
    for name in (os.path.normpath(script), relative_to(Path(script), project.folder)):
        if name in project.files and name.endswith(".py"):
            return ScriptCall(name, tuple(arguments))
    hint = "Give its path, and put its arguments within the same quotes."
    raise InputError(f"'{script}' is not a Python file of the project", where="--run", hint=hint)


def _with_requirements(given: Given, project: Project) -> Given:
    """Adds the requirements file that the project's users install beside its package."""
    files = requirement_files(project.files)
    if given.requirements or not files:
        return given
    return replace(given, requirements=project.folder / files[0])


def _write(result: Upgrade, writer: Writer) -> None:
    """Writes this upgrade's files, and removes those of an earlier one, which would mislead."""
    contents = {
        PATCH: result.patch,
        UNPROVED_PATCH: result.unproved_patch,
        VERSIONS: words.versions_file(result).encode() if result.packages else b"",
        REPORT: words.report(result).encode(),
    }
    for name, content in contents.items():
        if content:
            writer.write(name, content)
        else:
            writer.remove(name)
    if fit_to_write(PATCH, result.patch) != result.patch:
        writer.remove(PATCH)
        hint = "Take the secret out of the project's files."
        raise InputError("would hold a secret, so it is not written", where=PATCH, hint=hint)


def _apply_command(project: Path, patch: Path) -> str:
    if project.resolve() == Path.cwd():
        return shlex.join(["git", "apply", os.path.abspath(patch)])
    return shlex.join(["git", "-C", str(project), "apply", os.path.abspath(patch)])
