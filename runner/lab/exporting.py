"""Gathers the files that reproduce one cell with `docker build` and `docker run` alone.

`environment_files` has the environment, and `exported_case` the user's side, which is made to be
passed on: it has no secret, and no file that holds logins.
"""

import re
from collections.abc import Mapping
from pathlib import Path, PurePosixPath

import msgspec
from msgspec import Struct

from runner.backends.docker import context
from runner.domain.case import OUR_FOLDER, Case
from runner.domain.errors import UnsupportedError
from runner.domain.run import PlannedCell, Settings
from runner.domain.secret_names import is_secret
from runner.pool import bounds
from runner.pool.machine import Machine
from runner.pool.one_off_builds import exported_environment
from runner.system.data import files_in
from runner.system.secret_files import why_private
from runner.system.secret_text import check_code_has_no_secret
from runner.system.secrets import note_secrets, public_arguments
from runner.system.text import printable

_IMPORTED_UNASKED = ("__init__", "conftest", "sitecustomize")


class ExportedCase(Struct, frozen=True):
    """The scripts, their files and data, the harness's job and the README."""

    files: dict[str, bytes | Path]
    secrets: list[str]
    """The variables that `docker run` must be given, since the files do not hold their values."""
    left_out: dict[str, str]
    """The user's files that were not copied, each with the reason."""


def environment_files(
    machine: Machine, planned: PlannedCell, settings: Settings
) -> dict[str, bytes | Path]:
    """Returns a cell's Dockerfile and all that it copies, but for the case."""
    cell = planned.cell
    header = planned.cases[0].header
    if not cell.platform.is_linux:
        raise UnsupportedError(
            f"Docker cannot run {cell.platform} environments", hint="Run it natively on a Mac."
        )
    if planned.recipe is None or planned.unsupported:
        raise UnsupportedError(planned.unsupported)
    if unmet := bounds.unmet_by_release(header, planned.recipe):
        raise UnsupportedError(unmet)
    return dict(exported_environment(machine, settings, cell, planned.recipe, header))


def exported_case(planned: PlannedCell) -> ExportedCase:
    """Returns the user's side of an export. Raises InputError if its code holds a secret."""
    case = planned.cases[0]
    variables = planned.cell.variant.env
    note_secrets(variables + case.header.env, case.header.args)
    files, left_out = _public_files(case)
    arguments, in_arguments = public_arguments(case.header.args)
    secrets = [name for name, value in variables if is_secret(name, value)]
    secrets += [name for name in in_arguments if name not in secrets]
    first = case.scripts[0]
    job = {
        "scripts": {f"{script.role}.py": script.file_name for script in case.scripts},
        "trace": case.header.trace,
        "args": arguments,
        "secrets": in_arguments,
        "env": dict(case.header.env),
        "data": {data.name: data.digest for data in first.data},
        "executables": [name for name in first.executables if name not in left_out],
        "import_path": first.import_path,
    }
    files["job.json"] = msgspec.json.encode(job) + b"\n"
    files["README.md"] = context.render(
        "export.md.j2",
        cell=planned.cell,
        scripts=[script.file_name for script in case.scripts],
        secrets=secrets,
        left_out=[" ".join(printable(name).split()) for name in left_out],
    ).encode()
    return ExportedCase(files, secrets, left_out)


def _public_files(case: Case) -> tuple[dict[str, bytes | Path], dict[str, str]]:
    """Returns the files to copy, by their place in the export, and the reasons for the rest."""
    own = {name: content for script in case.scripts for name, content in script.files}
    scripts = {script.file_name for script in case.scripts}
    files: dict[str, bytes | Path] = {}
    left_out = {}
    for name, content in own.items():
        reason = why_private(name, content)
        if reason and (name in scripts or _may_be_imported(name, own)):
            check_code_has_no_secret(content, where=name)
        if reason:
            left_out[name] = reason
        else:
            files[f"case/{name}"] = content
    for data in case.scripts[0].data:
        # A lone file has the empty name.
        for inner, path in files_in(data.path).items():
            name = f"{data.name}/{inner}".rstrip("/")
            if reason := why_private(name, path):
                left_out[name] = reason
            else:
                files[f"case/{OUR_FOLDER}/data/{data.digest}/{inner}".rstrip("/")] = path
    return files, left_out


def _may_be_imported(name: str, files: Mapping[str, bytes]) -> bool:
    """Says whether a file is a module that the export might not run without."""
    path = PurePosixPath(name)
    if path.suffix != ".py":
        return False
    if path.stem in _IMPORTED_UNASKED:
        return True
    mention = re.compile(rb"\b%s\b" % re.escape(path.stem.encode(errors="replace")))
    others = (code for other, code in files.items() if other != name and other.endswith(".py"))
    return any(map(mention.search, others))
