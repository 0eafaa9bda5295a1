"""Drives the real command line, as a user would."""

import functools
import json
import os
import platform
import subprocess
import sys
import textwrap
import time
from dataclasses import dataclass
from pathlib import Path

import docker
import pytest

ROOT = Path(__file__).parents[1]
OLD = "2.1.0"
"""Python 3.7, and small. There is no wheel of it for Arm."""
NEW = "2.18.0"
"""Python 3.12 and Keras 3."""
HAS_OLD = platform.machine() == "x86_64"
ANY = OLD if HAS_OLD else NEW
"""For tests that need some TensorFlow."""
needs_old = pytest.mark.skipif(not HAS_OLD, reason="TensorFlow has no wheels for Arm before 2.10")
needs_linux = pytest.mark.skipif(sys.platform != "linux", reason="this behaviour is Linux's alone")
RELEASES = [pytest.param(OLD, marks=needs_old), NEW]


@dataclass
class Done:
    status: int
    stdout: str
    stderr: str

    @functools.cached_property
    def results(self):
        assert self.stdout.startswith("{"), self.stderr
        return json.loads(self.stdout)["results"]

    def result(self, case, **fields):
        wanted = {"case": case, "script": "repro", **fields}
        (found,) = [
            r for r in self.results if all(r[key] == value for key, value in wanted.items())
        ]
        return found

    def verdicts(self, *by):
        """Of the repros, by case, or by a tuple of the named fields."""
        repros = [result for result in self.results if result["script"] == "repro"]
        return {tuple(r[field] for field in by) if by else r["case"]: r["verdict"] for r in repros}


def command(*arguments):
    return [sys.executable, "-m", "runner", *map(str, arguments)]


def variables(**more):
    return {
        **os.environ,
        "PYTHONPATH": str(ROOT),
        **{name: str(value) for name, value in more.items()},
    }


def tfmatrix(*arguments, cwd=None, **env):
    done = subprocess.run(
        command(*arguments), capture_output=True, text=True, cwd=cwd, env=variables(**env)
    )
    assert "Traceback (most recent call last)" not in done.stderr, done.stderr
    return Done(done.returncode, done.stdout, done.stderr)


def case(code, dependencies=(), **header):
    """A case's source. Header values are TOML."""
    lines = [f"dependencies = {json.dumps(list(dependencies))}", "[tool.tfmatrix]"]
    lines += [f"{key} = {value}" for key, value in header.items()]
    return (
        "# /// script\n"
        + "".join(f"# {line}\n" for line in lines)
        + "# ///\n"
        + textwrap.dedent(code)
    )


def project(folder, cases, tensorflow=ANY, **matrix):
    """Writes `cases`, by name, and a matrix. Returns the matrix file."""
    (folder / "cases").mkdir(parents=True, exist_ok=True)
    for name, source in cases.items():
        (folder / "cases" / f"{name}.py").write_text(textwrap.dedent(source))
    (folder / "matrix.yaml").write_text(json.dumps({"tensorflow": tensorflow, **matrix}))
    return folder / "matrix.yaml"


def run(matrix, *options, backend="native", **env):
    return tfmatrix(matrix, "--backend", backend, "--json", *options, **env)


@functools.cache
def engine():
    try:
        client = docker.from_env()
        client.ping()
    except Exception:
        return None
    return client


def require_engine():
    return engine() or pytest.skip("NO DOCKER ENGINE ANSWERS: the Docker back end is not tested")


def wait_until(condition, seconds=300):
    """The limit only keeps a broken test from hanging."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.05)
    return value


def files_in(folder):
    return [path for path in folder.rglob("*") if path.is_file()]
