"""Times `tfmatrix model` on a large model and on many small ones, beside doing that by hand."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.bench import Bench

_SAVED_ON, _NEWER = "2.15.1", "2.18.0"
_NATIVE = ("--backend", "native", "--jobs", "1")
_SAVE = """\
import tensorflow as tf
tf.keras.applications.ResNet50(weights=None, classifier_activation=None).save("resnet.h5")
"""
_BY_HAND = """\
import numpy as np
import tensorflow as tf
model = tf.keras.models.load_model("resnet.h5")
print(model.predict(np.random.rand(2, 224, 224, 3), verbose=0).sum())
"""
_MANY = 100
_SAVE_MANY = f"""\
import tensorflow as tf
from tensorflow.keras import layers
for number in range({_MANY}):
    hidden = layers.Dense(4 + number, ("relu", "tanh", "elu")[number % 3], input_shape=(8,))
    tf.keras.Sequential([hidden, layers.Dense(3)]).save(f"many/{{number}}.h5")
"""
_ONE_BY_HAND = """\
import sys
import numpy as np
import tensorflow as tf
print(tf.keras.models.load_model(sys.argv[1]).predict(np.ones((8, 8)), verbose=0).sum())
"""


def _built_interpreters(bench: Bench) -> list[Path]:
    """Builds both releases, and returns their interpreters."""
    (bench.folder / "nothing.py").write_text("import tensorflow\n")
    bench.runner("nothing.py", "--tf", f"{_SAVED_ON},{_NEWER}", *_NATIVE)
    return [bench.python(release) for release in (_SAVED_ON, _NEWER)]


def large_model(bench: Bench) -> Iterator[str]:
    pythons = _built_interpreters(bench)
    bench.time(pythons[0], "-c", _SAVE)
    check = ("model", "resnet.h5", "--tf", f"{_SAVED_ON},{_NEWER}", "--fresh", *_NATIVE)
    ours, by_hand = bench.medians(
        lambda: bench.runner(*check).seconds,
        lambda: sum(bench.time(python, "-c", _BY_HAND).seconds for python in pythons),
    )
    size = (bench.folder / "resnet.h5").stat().st_size / 1e6
    times = f"{ours:.1f} s | {by_hand:.1f} s by hand | {ours / by_hand:.2f}x"
    yield f"A model of {size:.0f} MB on two releases | {times}"
    yield f"The runner's memory for that | {bench.own_megabytes(*check):.0f} MB | |"
    convert = ("model", "resnet.h5", "--tf", _NEWER, "--convert", "resnet.keras", *_NATIVE)
    megabytes = bench.own_megabytes(*convert)
    yield f"The runner's memory when it converts that model | {megabytes:.0f} MB | |"


def many_models(bench: Bench) -> Iterator[str]:
    pythons = _built_interpreters(bench)
    bench.time(pythons[0], "-c", _SAVE_MANY)
    check = ("model", "many", "--tf", f"{_SAVED_ON},{_NEWER}", *_NATIVE)

    def by_hand() -> float:
        """Times a tenth of the models, since each process costs the same."""
        seconds = 0.0
        for number in range(0, _MANY, 10):
            for python in pythons:
                seconds += bench.time(python, "-c", _ONE_BY_HAND, f"many/{number}.h5").seconds
        return seconds * 10

    ours, rerun, rival = bench.medians(
        lambda: bench.runner(*check, "--fresh", may_fail=True).seconds,
        lambda: bench.runner(*check, may_fail=True).seconds,
        by_hand,
    )
    times = f"{ours:.1f} s | {rival:.1f} s with a process for each | {rival / ours:.1f}x"
    yield f"{_MANY} small models on two releases | {times}"
    yield f"An unchanged rerun of that | {rerun:.1f} s | | 1/{ours / rerun:.0f}"
