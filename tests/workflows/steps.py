"""Runs the scripts of the workflow files as an Actions runner would."""

import re
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pytest
import yaml

from runner.domain.errors import RunnerError
from runner.environments import conda
from runner.environments.provisioner import Provisioner
from runner.system.cache import Cache
from runner.system.cancel import Cancellation
from runner.system.host import host_platform
from tests import support

WORKFLOW_FILES = sorted((support.ROOT / ".github/workflows").glob("*.yml"))
ACTION_FILES = [
    support.ROOT / "action.yml",
    *sorted((support.ROOT / ".github/actions").glob("*/action.yml")),
]


def conda_programs(names, prefix):
    """Those on the path, or else conda-forge's."""
    if all(map(shutil.which, names)):
        return {name: shutil.which(name) for name in names}
    provisioner = Provisioner("programs", Cache(), Cancellation(), owner="tests", time_limit=600)
    try:
        packages = conda.solve(provisioner, names, host_platform(), "2026-09-01T00:00:00+00:00")
        conda.install(provisioner, packages, host_platform(), prefix)
    except RunnerError as error:
        pytest.skip(f"{' AND '.join(names).upper()} COULD NOT BE INSTALLED ({error})")
    return {name: prefix / "bin" / name for name in names}


def workflow_commands(log):
    """The lines of a log that a runner would obey."""
    obeyed = re.sub(r"(?ms)^::stop-commands::(\w+)$.*?^::\1::$", "", log)
    return [line for line in obeyed.splitlines() if line.lstrip().startswith("::")]


def read(path):
    return yaml.safe_load(path.read_text())


def all_steps(path):
    document = read(path)
    return [
        step
        for job in document.get("jobs", {"": document.get("runs")}).values()
        for step in job["steps"]
    ]


@dataclass
class Finished:
    status: int
    log: str
    outputs: dict[str, str]
    summary: str


def filled(text, context):
    """Only plain look-ups are understood, and one that `context` lacks is an error."""
    return re.sub(r"\$\{\{ (.+?) \}\}", lambda match: context[match[1]], text)


def run_step(step, workspace, context=None, **env):
    own = {name: filled(value, context) for name, value in step.get("env", {}).items()}
    with tempfile.TemporaryDirectory() as temporary:
        script, output, summary = (
            Path(temporary, name) for name in ("script", "output", "summary")
        )
        script.write_text(step["run"])
        output.touch()
        summary.touch()
        variables = support.variables(
            GITHUB_OUTPUT=output, GITHUB_STEP_SUMMARY=summary, RUNNER_TEMP=temporary, **(env | own)
        )
        variables["PATH"] = f"{Path(sys.executable).parent}:{variables['PATH']}"
        done = subprocess.run(
            ["bash", "--noprofile", "--norc", "-eo", "pipefail", script],
            cwd=workspace,
            env=variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        outputs = dict(line.split("=", 1) for line in output.read_text().splitlines())
        return Finished(done.returncode, done.stdout, outputs, summary.read_text())
