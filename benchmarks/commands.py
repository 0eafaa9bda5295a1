"""Times each command on a small input, and the action's installation."""

import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.bench import Bench
from runner.system.files import remove_tree

_ROOT = Path(__file__).parents[1]
_OLD, _NEW = "2.15.1", "2.18.0"
_NATIVE = ("--backend", "native")
_ON_BOTH = ("--tf", f"{_OLD},{_NEW}", *_NATIVE)
_SCRIPT = "import tensorflow as tf\nprint(tf.math.cumsum([0.5, 1.25, 2.0]).numpy())\n"
_TESTS = "import tensorflow as tf\n" + "".join(
    f"def test_{number}(): assert int(tf.abs(-{number})) == {number}\n" for number in range(20)
)
_SAVE = """\
import tensorflow as tf
tf.keras.Sequential([tf.keras.layers.Dense(3, "tanh", input_shape=(4,))]).save("small.h5")
"""
_PREDICT = """\
import tensorflow as tf
print(tf.keras.models.load_model("small.h5").predict(tf.ones((2, 4)), verbose=0))
"""


def small_inputs(bench: Bench) -> Iterator[str]:
    """The rival runs the same thing by hand, in environments that are there already."""
    folder = bench.folder
    (folder / "small.py").write_text(_SCRIPT)
    (folder / "small.md").write_text(f"# The sum is odd\n\nTF {_OLD}\n\n```python\n{_SCRIPT}```\n")
    (folder / "few").mkdir(exist_ok=True)
    (folder / "few/test_few.py").write_text(_TESTS)
    test = ("test", "--project", "few", *_ON_BOTH, "--out", "few-results")
    bench.runner("small.py", *_ON_BOTH)
    bench.runner(*test)
    pythons = [bench.python(release) for release in (_OLD, _NEW)]
    with_pytest = [bench.python(release, having="pytest") for release in (_OLD, _NEW)]
    bench.time(pythons[0], "-c", _SAVE)

    def ours(*arguments: str) -> float:
        return bench.runner(*arguments, "--fresh").seconds

    def by_hand(interpreters: list[Path], *arguments: str) -> float:
        return sum(bench.time(python, *arguments).seconds for python in interpreters)

    triage = ("triage", "small.md", *_ON_BOTH, "--no-swap")
    races = {
        "run": (("small.py", *_ON_BOTH), pythons, ("small.py",)),
        "test": (test, with_pytest, ("-m", "pytest", "-q", "few")),
        "model": (("model", "small.h5", *_ON_BOTH), pythons, ("-c", _PREDICT)),
        "triage": (triage, pythons, ("small.py",)),
    }
    for name, (arguments, interpreters, rivals) in races.items():
        mine, theirs = bench.medians(
            partial(ours, *arguments), partial(by_hand, interpreters, *rivals)
        )
        times = f"{mine:.1f} s; by hand {theirs:.1f} s: {mine / theirs:.2f}x"
        yield f"`{name}` on two releases | {times}"


def light_commands(bench: Bench) -> Iterator[str]:
    """These have no rival. Each is timed on one script's results, and on the published table."""
    (bench.folder / "small.py").write_text(_SCRIPT)
    bench.runner("small.py", *_ON_BOTH, "--out", "one")
    table, on_one = _ROOT / "results", ("--tf", _NEW)
    inputs: dict[str, list[tuple[str | Path, ...]]] = {
        "plan": [(_ROOT / "matrix.yaml",), (_ROOT / "published.yaml",)],
        "report": [("one",), (table,)],
        "diff": [("one", "one"), (table, table)],
        "show": [("small", "--results", "one"), ("h5-reload-mse", "--results", table)],
        "find": [("cumprod",)],
        "shell": [(*on_one, *_NATIVE, "--", "true")],
        "export": [("small.py", *on_one, "--out", "exported")],
        "doctor": [()],
        "examples": [("copied",)],
        "clean": [("--dry-run",)],
    }
    for name, calls in inputs.items():
        times = [bench.runner(name, *arguments).seconds for arguments in calls]
        yield f"`{name}` | {', '.join(f'{seconds:.1f} s' for seconds in times)}"


def action(bench: Bench) -> Iterator[str]:
    """The action makes an environment and installs tfmatrix, and then runs the same commands."""
    environment = bench.folder / "of-the-action"
    remove_tree(environment)
    seconds = bench.time(sys.executable, "-m", "venv", environment).seconds
    seconds += bench.time(environment / "bin/pip", "install", "--no-compile", _ROOT).seconds
    seconds += bench.time(environment / "bin/tfmatrix", "find", "cumprod").seconds
    yield f"The action's installation, and a first command | {seconds:.1f} s"
