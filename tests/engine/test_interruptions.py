"""A run survives being stopped, killed, doubled, or left without its engine."""

import json
import os
import signal
import subprocess
import tempfile
import uuid
from pathlib import Path

import psutil
import pytest

from runner.system.cache import Cache
from tests.servers import EngineRelay
from tests.support import (
    case,
    command,
    needs_linux,
    project,
    require_engine,
    run,
    tfmatrix,
    variables,
    wait_until,
)

pytestmark = [pytest.mark.tensorflow, needs_linux]


class Stuck:
    """A run that has finished the case `a`, and is in the middle of `b`, which waits for its child."""

    def __init__(self, folder, backend, **env):
        self.folder, self.backend, self.mark = (
            folder,
            backend,
            str(uuid.uuid4().int % 10**8 + 10**8),
        )
        waits = f"import signal, subprocess\nsignal.signal(15, signal.SIG_IGN)\nsubprocess.call(['sleep', '{self.mark}'])"
        self.matrix = project(folder, {"a": f"print({self.mark})", "b": case(waits, timeout=900)})
        arguments = command(self.matrix, "--backend", backend, "--jobs", 1, "--json")
        self.process = subprocess.Popen(
            arguments,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            env=variables(**env),
        )
        wait_until(lambda: self.sleepers() or self.process.poll() is not None, 900)
        assert self.sleepers(), self.process.stderr.read()

    def sleepers(self):
        return [
            p for p in psutil.process_iter(["cmdline"]) if p.info["cmdline"] == ["sleep", self.mark]
        ]

    def containers(self):
        filters = {"label": f"tfmatrix.cache={Cache().id}"}
        return (
            require_engine().api.containers(all=True, filters=filters)
            if self.backend == "docker"
            else []
        )

    def resume(self):
        (self.folder / "cases/b.py").write_text("print('mended')")
        done = run(self.matrix, backend=self.backend)
        assert (done.status, done.verdicts()) == (0, {"a": "completed", "b": "completed"})
        assert done.result("a")["reused"]
        assert not self.sleepers()
        assert not self.containers()
        return done


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_nothing_running_and_the_same_command_resumes(tmp_path, backend, number):
    stuck = Stuck(tmp_path, backend)
    stuck.process.send_signal(number)
    assert "Interrupted" in stuck.process.communicate()[1]
    assert stuck.process.returncode == 130
    assert not stuck.sleepers()
    assert not stuck.containers()
    assert tfmatrix("report", tmp_path / "results", "--format", "json").verdicts() == {
        "a": "completed"
    }
    assert (tmp_path / "results/README.md").exists()
    stuck.resume()


def test_after_kill_9_the_next_run_removes_the_orphans(tmp_path, backend):
    stuck = Stuck(tmp_path, backend)
    # A harness that can, ends by itself when its runner dies.
    harness = [parent for parent in stuck.sleepers()[0].parents() if "serve" in parent.cmdline()]
    if backend == "native":
        harness[0].kill()
        stuck.process.kill()
    else:
        require_engine().api.pause(stuck.containers()[0]["Id"])
        stuck.process.kill()
    stuck.process.communicate()
    assert "Cleared up" in stuck.resume().stderr


def test_a_killed_container_costs_one_result(tmp_path, engine):
    stuck = Stuck(tmp_path, "docker")
    engine.api.kill(stuck.containers()[0]["Id"])
    results = json.loads(stuck.process.communicate()[0])["results"]
    assert [result["verdict"] for result in results] == ["completed", "error"]
    assert "its container ended" in results[1]["reason"]
    assert stuck.process.returncode == 3
    stuck.resume()


def test_an_engine_that_dies_is_named_and_loses_nothing(tmp_path, engine):
    with tempfile.TemporaryDirectory() as short:
        relay = EngineRelay(Path(short, "engine"))
        if not os.path.exists(relay.real):
            pytest.skip("the engine is not at a local socket")
        stuck = Stuck(tmp_path, "docker", DOCKER_HOST=relay.host)
        relay.cut()
        results = json.loads(stuck.process.communicate()[0])["results"]
    assert [result["verdict"] for result in results] == ["completed", "error"]
    assert "engine stopped answering" in results[1]["reason"]
    stuck.resume()


def test_an_engine_that_is_named_and_dead_runs_nothing(tmp_path):
    matrix = project(tmp_path, {"a": "print(1)"})
    for backend in ("auto", "docker"):
        done = run(matrix, backend=backend, DOCKER_HOST=f"unix://{tmp_path}/none")
        assert (done.status, done.stdout) == (3, "")
        assert "no Docker engine answers" in done.stderr


@pytest.mark.exhaustive
def test_two_runs_share_a_cache_and_a_result_folder(tmp_path, backend):
    matrix = project(tmp_path, {name: f"print({name!r})" for name in "abcd"})
    options = ("--backend", backend, "--fresh", "--case")
    runs = [
        subprocess.Popen(command(matrix, *options, names), env=variables())
        for names in ("a,b,c", "b,c,d")
    ]
    assert [process.wait() for process in runs] == [0, 0]
    assert tfmatrix("report", tmp_path / "results", "--format", "json").verdicts() == dict.fromkeys(
        "abcd", "completed"
    )
