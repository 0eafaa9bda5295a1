"""Runs a cell by hand: as a shell or a command among a case's files, or as an exported case.

The cell's mode is in force in every Python that the shell starts.
"""

from __future__ import annotations

import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from typing import Any

from . import modes, script
from .events import EventLog
from .processes import ENTRY
from .workspace import Workspace, search_path, this_cell, variables_for

# The sitecustomize.py that sets the mode. It runs before `sys.argv` exists on old Pythons.
_SITE = """import runpy, sys
sys.path.insert(0, "")
arguments, sys.argv = getattr(sys, "argv", [""]), [{entry!r}, "shell", "mode", {root!r}]
try:
    runpy.run_path({entry!r}, run_name="__main__")
finally:
    sys.argv = arguments
"""
# A case's own script goes through the harness, which alone can apply the header's `trace`.
_PYTHON = """#!/bin/sh
case ${{1#./}} in
  repro.py | workaround.py | {script})
    TFMATRIX_OWN_SCRIPT=1 exec {python} {entry} shell script {root} "$@" ;;
  *) exec {python} "$@" ;;
esac
"""


def main(step: str, root: str, *arguments: str) -> None:
    """Does one step: "open" the shell, run the case's "script" in it, or set the "mode"."""
    workspace = Workspace(root)
    if step == "open":
        _open(workspace, arguments[0])
    elif step == "script":
        job = workspace.read_job()
        script.main(
            root, {"script": os.path.normpath(arguments[0]), "args": arguments[1:] or job["args"]}
        )
    elif not os.environ.pop("TFMATRIX_OWN_SCRIPT", ""):
        modes.install(workspace.read_job(), workspace, EventLog(workspace.events))


def _open(workspace: Workspace, job_path: str) -> None:
    """Fills the workspace, and replaces this process with the shell or the user's command."""
    with open(job_path) as file:
        job = {**this_cell(), **json.load(file), "show_traceback": True}
    workspace.reset()
    workspace.fill(job)
    tools = _write_tools(workspace, job)
    environment = {**variables_for(workspace, job), **job["terminal"]}
    python_path = workspace.python_path(job, environment.get("PYTHONPATH", ""))
    environment["PYTHONPATH"] = search_path(tools, python_path)
    environment["PATH"] = search_path(tools, workspace.program_path(environment["PATH"]))
    shell = ["bash", "--norc"] if shutil.which("bash") else ["sh"]
    command = job["command"] or shell
    os.chdir(workspace.work)
    try:
        os.execvpe(command[0], command, environment)
    except OSError as error:
        sys.stderr.write(f"{command[0]}: {error.strerror} in this environment\n")
        sys.exit(127)


def _write_tools(workspace: Workspace, job: dict[str, Any]) -> str:
    """Writes the shell's `python` and its sitecustomize.py, and returns their folder."""
    python = _PYTHON.format(
        python=shlex.quote(sys.executable),
        entry=shlex.quote(ENTRY),
        root=shlex.quote(workspace.root),
        script=shlex.quote(job["script"]),
    )
    site = _SITE.format(entry=ENTRY, root=workspace.root)
    folder = os.path.join(workspace.control, "bin")
    os.mkdir(folder)
    for name, text in (("python", python), ("python3", python), ("sitecustomize.py", site)):
        descriptor = os.open(os.path.join(folder, name), os.O_WRONLY | os.O_CREAT, 0o755)
        with open(descriptor, "w") as file:
            file.write(text)
    return folder


def run_exported(job_path: str, case_folder: str, script: str = "repro.py") -> None:
    """Runs an exported case once. Its output and its exit status pass straight through."""
    with open(job_path) as file:
        job = {**json.load(file), **this_cell(), "files": {}, "show_traceback": True}
    # An export holds no secret. Those among the script's arguments come from variables.
    for name in job.get("secrets", ()):
        if name not in os.environ:
            sys.exit(f"The script needs a secret. Add `--env {name}` to `docker run`.")
        job["args"] = [word.replace("${" + name + "}", os.environ[name]) for word in job["args"]]
    workspace = Workspace(tempfile.mkdtemp())
    workspace.reset()
    workspace.data = os.path.join(case_folder, ".tfmatrix", "data")
    os.rmdir(workspace.work)
    shutil.copytree(
        case_folder, workspace.work, ignore=lambda at, names: names if at == workspace.data else ()
    )
    workspace.fill({**job, "script": job.get("scripts", {}).get(script, script)})
    run_variables = variables_for(workspace, job)
    if job["target"] == "cuda":
        _insist_on_a_gpu(run_variables)
    status = subprocess.call([sys.executable, ENTRY, "script", workspace.root], env=run_variables)
    sys.exit(status if status >= 0 else 128 - status)  # As a shell reports a signal.


def _insist_on_a_gpu(variables: dict[str, str]) -> None:
    probe = os.path.join(os.path.dirname(ENTRY), "probes", "device.py")
    command = [sys.executable, probe, "cuda", "--insist"]
    if subprocess.call(command, env=variables, stdout=sys.stderr) != 0:
        sys.exit(
            "No working GPU: TensorFlow would fall back to the CPU. Use `docker run --gpus all`."
        )
