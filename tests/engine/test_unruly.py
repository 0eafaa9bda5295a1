"""Unruly cases get the right verdict and spoil no neighbour, on both back ends."""

import json

import psutil
import pytest

from tests.support import Done, case, command, needs_linux, project, run, variables

pytestmark = pytest.mark.tensorflow

MARK = "tfmatrix-test-leftover"
BUG = '{ prints = "BUG" }'
UNRULY = {
    "aborts": ("os.abort()", '{ signal = "SIGABRT" }', "reproduced"),
    "aborts-at-exit": (
        "import atexit; atexit.register(os.abort)",
        '{ signal = "SIGABRT" }',
        "reproduced",
    ),
    "aborts-unasked": ("import atexit; atexit.register(os.abort)", BUG, "other-failure"),
    "prints-then-aborts": ("print('BUG'); os.abort()", BUG, "reproduced"),
    "exits-like-a-signal": ("sys.exit(134)", '{ signal = "SIGABRT" }', "other-failure"),
    "ignores-sigterm": (
        "signal.signal(15, signal.SIG_IGN); time.sleep(999)",
        "{ hangs = true }",
        "reproduced",
    ),
    "leaves-children": (
        f"for detach in (False, True): subprocess.Popen([sys.executable, '-c', 'import time; time.sleep(999)', '{MARK}'], start_new_session=detach)",
        BUG,
        "not-reproduced",
    ),
    "reads-stdin": ("input()", '{ raises = "EOFError" }', "reproduced"),
    "calls-os-exit": ("os._exit(3)", BUG, "other-failure"),
    "prints-then-os-exit": ("print('BUG'); os._exit(0)", BUG, "reproduced"),
    "fakes-a-traceback": (
        "print('Traceback (most recent call last):\\n  File \"x\", line 1\\nValueError: no', file=sys.stderr)",
        '{ raises = "ValueError" }',
        "not-reproduced",
    ),
    "quotes-the-needle": ("print('BUG', 1 / 0)", BUG, "other-failure"),
    "floods": (
        "for n in range(300): os.write(1, b'\\xff' * 2**20 + (b'BUG' if n == 150 else b''))",
        BUG,
        "reproduced",
    ),
    "exhausts-memory": (
        "hoard = [bytearray(b'x') * 2**26 for _ in range(48)]; time.sleep(5)",
        BUG,
        "error",
    ),
    "exhausts-processes": (
        "for _ in range(600): subprocess.Popen(['sleep', '999'])\ntime.sleep(5)",
        BUG,
        "error",
    ),
    "litters": (
        "import tempfile\nfor place in ('.', os.environ['HOME'], tempfile.gettempdir()):\n"
        "    os.makedirs(place + '/litter/deep'); os.chmod(place + '/litter', 0)",
        BUG,
        "not-reproduced",
    ),
    "closes-its-files": (
        "os.closerange(0, 256); raise KeyError('k')",
        '{ raises = "LookupError" }',
        "reproduced",
    ),
}
NEIGHBOUR = """
import os, tempfile
import tensorflow as tf
assert os.listdir(".") == ["repro.py"], os.listdir(".")
assert not any(os.path.exists(place + "/litter") for place in (os.environ["HOME"], tempfile.gettempdir()))
assert "MY_SECRET" not in os.environ
print("BUG", int(tf.constant(1) + 1))
"""
PRELUDE = "import os, signal, subprocess, sys, time\n"


def cases():
    """Each in a fresh process and forked, and with a neighbour after it."""
    sources = {}
    for name, (code, symptom, _) in UNRULY.items():
        header = {"symptom": symptom, "timeout": 1 if "hangs" in symptom else 120}
        sources[name] = case(PRELUDE + code, **header)
        sources[f"{name}-forked"] = case(PRELUDE + "import tensorflow\n" + code, **header)
        sources[f"{name}-neighbour"] = case(NEIGHBOUR, symptom=BUG)
    sources["kills-its-parent"] = case(
        PRELUDE + "import tensorflow\nos.kill(os.getppid(), 9); time.sleep(1)", symptom=BUG
    )
    sources["kills-its-parent-neighbour"] = case(NEIGHBOUR, symptom=BUG)
    return sources


@pytest.fixture(scope="module")
def outcome(backend, tmp_path_factory):
    folder = tmp_path_factory.mktemp("unruly")
    matrix = project(folder, cases(), memory="1GiB", processes=300)
    arguments = command(matrix, "--backend", backend, "--json", "--jobs", 1, "--fresh")
    with open(folder / "out", "w+") as out, open(folder / "err", "w+") as err:
        runner = psutil.Popen(arguments, stdout=out, stderr=err, env=variables(MY_SECRET="hunter2"))
        peak = 0
        while True:
            try:
                peak = max(peak, runner.memory_info().rss)
                runner.wait(0.05)
                break
            except psutil.TimeoutExpired:
                continue
    return Done(runner.returncode, (folder / "out").read_text(), (folder / "err").read_text()), peak


@pytest.mark.parametrize("name", UNRULY)
def test_it_gets_its_verdict_and_spoils_no_neighbour(outcome, name):
    verdicts = outcome[0].verdicts()
    assert [verdicts[name], verdicts[f"{name}-forked"]] == [UNRULY[name][2]] * 2
    assert verdicts[f"{name}-neighbour"] == "reproduced"


def test_our_limits_are_named(outcome):
    assert "memory limit" in outcome[0].result("exhausts-memory")["reason"]
    assert "process limit" in outcome[0].result("exhausts-processes")["reason"]
    assert outcome[0].status == 3


def test_a_flood_costs_the_runner_no_memory(outcome):
    done, peak = outcome
    assert peak < 200e6
    assert len(json.dumps(done.result("floods"))) < 20_000


@needs_linux
def test_no_child_is_left(outcome):
    assert not [p for p in psutil.process_iter(["cmdline"]) if MARK in (p.info["cmdline"] or ())]


def test_killing_the_harness_spoils_no_neighbour(outcome, backend):
    """A container's first process cannot be killed from inside."""
    verdicts = outcome[0].verdicts()
    assert verdicts["kills-its-parent"] == {"native": "error", "docker": "not-reproduced"}[backend]
    assert verdicts["kills-its-parent-neighbour"] == "reproduced"


def test_a_container_is_shut_in(engine, tmp_path):
    confined = """
        import os, signal, sys
        assert os.listdir("/sys/class/net") == ["lo"]
        assert os.getuid() != 0
        assert "CapEff:\\t0000000000000000" in open("/proc/self/status").read()
        for folder in (sys.prefix, "/opt/harness", "/"):
            assert not os.access(folder, os.W_OK), folder
        open("/tmp/shared", "x").close()
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGKILL):
            os.kill(1, number)
    """
    matrix = project(tmp_path, {"first": confined, "second": confined})
    assert run(matrix, "--jobs", 1, backend="docker").verdicts() == {
        "first": "completed",
        "second": "completed",
    }


def test_a_manager_starts_under_a_long_temporary_folder(tmp_path):
    long = tmp_path / ("t" * 80)
    long.mkdir()
    matrix = project(
        tmp_path, {"manager": "import multiprocessing\nmultiprocessing.Manager().shutdown()"}
    )
    assert run(matrix, "--fresh", TMPDIR=long).verdicts() == {"manager": "completed"}
