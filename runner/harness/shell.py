"""The two ways to run a cell by hand: a shell or command among a case's files, and an exported case.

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

from . import modes, script
from .events import EventLog
from .processes import ENTRY
from .workspace import Workspace, this_cell, variables_for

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
  repro.py | workaround.py | {script}) TFMATRIX_OWN_SCRIPT=1 exec {python} {entry} shell script {root} "$@" ;;
  *) exec {python} "$@" ;;
esac
"""


def main(step: str, root: str, *arguments: str) -> None:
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
    with open(job_path) as file:
        job = {**this_cell(), **json.load(file), "show_traceback": True}
    workspace.reset()
    workspace.fill(job)
    tools = os.path.join(workspace.control, "bin")
    os.mkdir(tools)
    quoted = {
        "python": shlex.quote(sys.executable),
        "entry": shlex.quote(ENTRY),
        "root": shlex.quote(workspace.root),
    }
    texts = {
        name: _PYTHON.format(**quoted, script=shlex.quote(job["script"]))
        for name in ("python", "python3")
    }
    for name, text in {
        **texts,
        "sitecustomize.py": _SITE.format(entry=ENTRY, root=workspace.root),
    }.items():
        with open(os.open(os.path.join(tools, name), os.O_WRONLY | os.O_CREAT, 0o755), "w") as tool:
            tool.write(text)
    environment = {**variables_for(workspace, job), **job["terminal"]}
    environment["PYTHONPATH"] = workspace.python_path(job, environment.get("PYTHONPATH", ""))
    environment["PATH"] = workspace.program_path(environment["PATH"])
    for name in ("PATH", "PYTHONPATH"):
        environment[name] = os.pathsep.join(filter(None, (tools, environment.get(name))))
    command = job["command"] or (["bash", "--norc"] if shutil.which("bash") else ["sh"])
    os.chdir(workspace.work)
    try:
        os.execvpe(command[0], command, environment)
    except OSError as error:
        sys.stderr.write(f"{command[0]}: {error.strerror} in this cell\n")
        sys.exit(127)


def run_exported(job_path: str, case_folder: str, script: str = "repro.py") -> None:
    """The script's output and exit status pass straight through."""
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
        probe = os.path.join(os.path.dirname(ENTRY), "probes", "device.py")
        if subprocess.call(
            [sys.executable, probe, "cuda", "--insist"], env=run_variables, stdout=sys.stderr
        ):
            sys.exit(
                "No working GPU: TensorFlow would fall back to the CPU. Use `docker run --gpus all`."
            )
    status = subprocess.call([sys.executable, ENTRY, "script", workspace.root], env=run_variables)
    sys.exit(status if status >= 0 else 128 - status)
