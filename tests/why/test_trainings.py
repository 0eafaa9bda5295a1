"""`tfmatrix why` for scripts that train.

Most differ along a variable, which changes a default as a new release would.
"""

import textwrap

import pytest

from tests.support import ANY, NEW
from tests.why.test_command import SIDES, why

pytestmark = pytest.mark.tensorflow
RELEASES = ("--tf", "2.15.1,2.16.1")
OPENING = """\
import numpy as np
from tensorflow import keras
exec(open("library.txt").read())
x = np.random.rand(16, 3).astype("float32")
"""
LIBRARY = """\
import os
IS_NEW = os.environ.get("SIDE") == "new"
def change_default(cls, **new):
    real = cls.__init__
    if IS_NEW:
        cls.__init__ = lambda self, *args, **given: real(self, *args, **{**new, **given})
"""


def why_of(folder, code, *options):
    """The code begins at line 5."""
    (folder / "train").mkdir()
    (folder / "train/repro.py").write_text(OPENING + textwrap.dedent(code))
    (folder / "train/library.txt").write_text(LIBRARY)
    return why(folder, "train", *(options or ("--tf", ANY, *SIDES)))


def test_a_changed_default_of_an_endless_training_gets_its_line_and_its_keyword(tmp_path):
    code = """\
        change_default(keras.optimizers.SGD, momentum=0.5)
        model = keras.Sequential([keras.layers.Dense(1)])
        model.compile("sgd", "mse")
        model.fit(x, x[:, 0], epochs=10**9, verbose=0)
    """
    found = why_of(tmp_path, code, "--tf", ANY, *SIDES, "--steps", "3")
    assert (found["difference"], found["part"], found["where"], found["line"]) == (
        "training",
        "update",
        "optimizer SGD",
        7,
    )
    assert (found["switch"], found["way_out"]) == ("SIDE", "keras.optimizers.SGD(momentum=0.0)")
    table = (tmp_path / "tfmatrix-results/README.md").read_text()
    assert "It does not train the same" in table
    assert "repro.py:7; a workaround is `keras.optimizers.SGD(momentum=0.0)`" in table


@pytest.mark.exhaustive
def test_defaults_that_hide_each_other_are_all_put_back(tmp_path):
    code = """\
        change_default(keras.layers.Dense, bias_initializer="ones")
        change_default(keras.losses.Huber, delta=0.1)
        loss = keras.losses.Huber()
        model = keras.Sequential([keras.layers.Dense(2)])
        model.compile("sgd", loss)
        model.fit(x, x[:, :2] + 3, batch_size=4, verbose=0)
    """
    found = why_of(tmp_path, code, "--tf", NEW, *SIDES)
    assert (found["part"], found["line"]) == ("data", 8)
    assert found["way_out"] == "bias_initializer=keras.initializers.Zeros() and delta=1.0"
    assert "give this to Huber at repro.py:7" in found["text"]


@pytest.mark.exhaustive
def test_a_keyword_that_is_not_enough_is_not_offered(tmp_path):
    code = """\
        change_default(keras.optimizers.SGD, momentum=0.5)
        model = keras.Sequential([keras.layers.Dense(1)])
        model.compile(keras.optimizers.SGD(0.1 + IS_NEW), "mse")
        model.fit(x, x[:, 0], batch_size=4, verbose=0)
    """
    assert why_of(tmp_path, code)["way_out"] == "export SIDE=old"


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("before", "cells", "difference", "line"),
    [("pass", RELEASES, "drift", None), ("a = 2.0 + IS_NEW; print(a)", (), "values", 5)],
)
def test_where_it_trains_the_same_only_more_than_drift_is_explained(
    tmp_path, before, cells, difference, line
):
    code = f"""\
        {before}
        model = keras.Sequential([keras.layers.Dense(1)])
        model.compile(keras.optimizers.Adam(0.3), "mse")
        print(model.fit(x, x[:, 0], batch_size=4, verbose=0).history)
    """
    found = why_of(tmp_path, code, *cells)
    assert (found["training"], found["difference"], found["line"]) == ("same", difference, line)
    assert "It trains the same" in (tmp_path / "tfmatrix-results/README.md").read_text()


@pytest.mark.exhaustive
def test_a_failure_before_the_first_step_is_explained_under_steps_too(tmp_path):
    code = """\
        model = keras.Sequential([keras.layers.Dense(1, activation="none" if IS_NEW else None)])
        model.compile("sgd", "mse")
        model.fit(x, x[:, 0], epochs=10**9, verbose=0)
    """
    found = why_of(tmp_path, code, "--tf", ANY, *SIDES, "--steps", "2")
    assert (found["difference"], found["line"], found["training"]) == ("failure", 5, None)


@pytest.mark.exhaustive
def test_across_releases_it_names_keras_and_the_rate_that_lion_had(tmp_path):
    code = """\
        model = keras.Sequential([keras.Input((3,)), keras.layers.Dense(1)])
        model.compile(keras.optimizers.Lion(), "mse")
        model.fit(x, x[:, 0], batch_size=4, verbose=0)
    """
    found = why_of(tmp_path, code, *RELEASES)
    assert (found["package"], found["switch"], found["line"], found["way_out"]) == (
        "keras",
        "legacy_keras",
        6,
        "learning_rate=0.0001",
    )
