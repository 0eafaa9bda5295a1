"""Forking never changes a verdict: the founding cases, the real bugs and each known trap, forked and fresh."""

import shutil
import subprocess
import sys
import textwrap

import pytest

from runner.domain.axes import Cell, Mode, Platform, Target
from runner.matrix.cases import load_case
from runner.pool.jobs import may_fork
from tests.support import NEW, OLD, RELEASES, ROOT, case, needs_linux, project, run, variables

TRAPS = {
    "trap-keras-unloaded": case(
        "import sys\nimport tensorflow as tf\nprint('loaded', sorted(m for m in sys.modules if 'keras' in m))"
    ),
    "trap-first-operation": case(
        "import tensorflow as tf\ntf.config.threading.set_inter_op_parallelism_threads(3)\n"
        "print(sum(int(n) for n in tf.data.Dataset.range(9).map(lambda n: n + 1, 3)))"
    ),
    "trap-late-variable": case(
        "import os\nos.environ['TF_USE_LEGACY_KERAS'] = '1'\nimport tensorflow as tf\nprint(tf.keras.Model.__module__)"
    ),
    "trap-header-variable": case(
        "import tensorflow as tf\nprint(tf.keras.Model.__module__)",
        env='{ TF_USE_LEGACY_KERAS = "1" }',
    ),
    "trap-numpy-state": case(
        "import numpy as np\nimport tensorflow\nprint(np.random.rand() < 0.5)",
        symptom='{ prints = "True" }',
        repeat=24,
    ),
    "trap-crash-at-exit": case(
        "import os\nimport tensorflow\nclass Bomb:\n    def __del__(self, abort=os.abort):\n        abort()\nbomb = Bomb()",
        symptom='{ signal = "SIGABRT" }',
    ),
    "trap-lost-output": case(
        "import os\nimport tensorflow\nprint('last words')\nos.abort()",
        symptom='{ prints = "last" }',
    ),
    "trap-main": case(
        "import os, sys\nimport tensorflow as tf\n@tf.function\ndef f(x):\n    if x > 0:\n        x = -x\n    return x\n"
        "assert __name__ == '__main__' and os.path.isfile(__file__) and sys.modules['__main__'].f is f\n"
        "print(int(f(tf.constant(2))), sys.argv[1:])",
        args='["a b"]',
    ),
    "trap-import-noise": case("import tensorflow", symptom='{ prints = "tensorflow/" }'),
}
KNOWN = {
    OLD: {
        "nested-jvp-variable": "reproduced",
        "chained-gather-nd": "not-reproduced",
        "spline-flow-pad-gradient": "unsupported",
        "cond-gradient-twice": "reproduced",
        "conv2d-empty-sigfpe": "reproduced",
        "cumprod-gradient-zero": "reproduced",
        "h5-reload-mse": "not-reproduced",
        "multinomial-zero-prob": "reproduced",
        "xla-ragged-add": "unsupported",
    },
    NEW: {
        "nested-jvp-variable": "reproduced",
        "spline-flow-pad-gradient": "not-reproduced",
        "bijector-cache-none-gradient": "reproduced",
        "conv2d-empty-sigfpe": "not-reproduced",
        "cumprod-gradient-zero": "reproduced",
        "h5-reload-mse": "reproduced",
        "legacy-keras-seed-py312": "reproduced",
        "metric-ignores-mask": "reproduced",
        "xla-ragged-add": "reproduced",
    },
}


@pytest.fixture(scope="module", params=RELEASES)
def both(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("forking")
    for name in KNOWN[request.param]:
        shutil.copytree(
            ROOT / "cases" / name,
            folder / "cases" / name,
            ignore=shutil.ignore_patterns("workaround.py"),
        )
    matrix = project(folder, TRAPS, request.param)
    forked = run(matrix, "--fresh")
    (folder / "cases/trap-numpy-state.py").unlink()
    return request.param, forked, run(matrix, "--fresh", "--no-fork")


@needs_linux
@pytest.mark.tensorflow
class TestOnRealTensorFlow:
    def test_verdicts_and_failures_agree(self, both):
        _, forked, fresh = both
        assert fresh.verdicts().items() <= forked.verdicts().items()
        for name, verdict in fresh.verdicts().items():
            if verdict in ("completed", "other-failure"):
                assert forked.result(name)["signature"] == fresh.result(name)["signature"], name

    def test_they_are_the_known_answers(self, both):
        release, forked, _ = both
        assert KNOWN[release].items() <= forked.verdicts().items()
        traps = [
            forked.verdicts()[f"trap-{name}"]
            for name in ("crash-at-exit", "lost-output", "main", "numpy-state")
        ]
        assert traps == ["reproduced", "reproduced", "completed", "flaky"]

    def test_results_say_which_was_used(self, both):
        _, forked, fresh = both
        assert {
            result["observation"]["process"] for result in fresh.results if "observation" in result
        } == {"fresh"}
        names = ("trap-main", "trap-late-variable", "trap-header-variable")
        assert [forked.result(name)["observation"]["process"] for name in names] == [
            "forked",
            "fresh",
            "fresh",
        ]


@needs_linux
@pytest.mark.tensorflow
def test_repeats_that_agree_are_given_hash_seeds_of_their_own(tmp_path):
    log = tmp_path / "hashes"
    source = f"import tensorflow\nprint(hash('text'), file=open({str(log)!r}, 'a'))"
    done = run(project(tmp_path, {"seed": case(source, symptom='{ prints = "never" }', repeat=3)}))
    assert (done.result("seed")["verdict"], done.result("seed")["runs"]) == ("not-reproduced", 3)
    assert len(set(log.read_text().split())) == 3


@pytest.mark.tensorflow
def test_python_is_parsed_by_one_thread_at_a_time(tmp_path):
    watched = textwrap.dedent("""
        import os, sys
        from runner.cli import main
        from runner.system import syntax
        def watch(event, arguments):
            if event == "compile" and arguments[1] == "<unknown>" and not syntax._ONE_AT_A_TIME.locked():
                os._exit(9)
        sys.addaudithook(watch)
        main()
    """)
    matrix = project(tmp_path, {"a": "import tensorflow"})
    assert (
        subprocess.call(
            [sys.executable, "-c", watched, matrix, "--backend=native", "--fresh"], env=variables()
        )
        == 0
    )


@pytest.mark.parametrize(
    ("source", "forks"),
    [
        (
            '"""Doc."""\nimport os, sys\nimport numpy as np\nimport tensorflow as tf\nos.environ["A"] = "1"',
            True,
        ),
        ("from tensorflow.keras import layers", True),
        ("import os\nos.putenv('A', '1')\nimport tensorflow", False),
        ("import torch\nimport tensorflow", False),
        ("import keras, tensorflow", True),
        ("from . import x\nimport tensorflow", False),
        ("import numpy\nprint(1)", False),
        ("import tensorflow\n(", False),
    ],
)
def test_only_a_script_that_begins_with_the_import_forks(tmp_path, source, forks):
    (tmp_path / "one.py").write_text(source)
    script = load_case(tmp_path / "one.py").scripts[0]
    assert may_fork(script, Cell(NEW, Target.CPU, Platform.LINUX_X86_64, Mode.EAGER)) is forks
    assert not may_fork(script, Cell(NEW, Target.CUDA, Platform.LINUX_X86_64, Mode.EAGER))
    assert not may_fork(script, Cell(NEW, Target.CPU, Platform.MACOS_ARM64, Mode.EAGER))
