"""Gathers the files that reproduce one cell with `docker build` and `docker run` alone."""

from pathlib import Path

import msgspec

from runner.backends.docker import context
from runner.domain.case import OUR_FOLDER
from runner.domain.errors import UnsupportedError
from runner.domain.run import PlannedCell, Settings
from runner.pool import bounds
from runner.pool.environments import exported_environment
from runner.pool.machine import Machine
from runner.system.data import files_in


def exported_files(
    machine: Machine, planned: PlannedCell, settings: Settings
) -> dict[str, bytes | Path]:
    cell, recipe, case = planned.cell, planned.recipe, planned.cases[0]
    header = case.header
    if not cell.platform.is_linux:
        raise UnsupportedError(
            f"Docker cannot run {cell.platform} cells", hint="Run the case natively on a Mac."
        )
    if recipe is None or planned.unsupported or bounds.unmet_by_release(header, recipe):
        raise UnsupportedError(
            planned.unsupported or (recipe and bounds.unmet_by_release(header, recipe)) or ""
        )
    first = case.scripts[0]
    job = {
        "scripts": {f"{script.role}.py": script.file_name for script in case.scripts},
        "trace": header.trace,
        "args": header.args,
        "env": dict(header.env),
        "data": {one.name: one.digest for one in first.data},
        "executables": first.executables,
        "import_path": first.import_path,
    }
    scripts = [script.file_name for script in case.scripts]
    data = {
        f"{one.digest}/{name}".rstrip("/"): file
        for one in first.data
        for name, file in files_in(one.path).items()
    }
    return {
        **exported_environment(machine, settings, cell, recipe, header),
        **{f"case/{name}": content for script in case.scripts for name, content in script.files},
        **{f"case/{OUR_FOLDER}/data/{name}": file for name, file in data.items()},
        "job.json": msgspec.json.encode(job) + b"\n",
        "README.md": context.render("export.md.j2", cell=cell, scripts=scripts).encode(),
    }
