"""Which switches are tried, and which are named, with a rule in the place of TensorFlow."""

from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from runner.domain.axes import Mode, Target, Variant
from runner.why import switches
from runner.why.sides import Side, Sides
from tests.support import ROOT
from tests.world import CELL

PLAIN = SimpleNamespace(packages={}, env={})


class FakeExperiments:
    """A run agrees with the reference if its cell and its code have all the `needed` words."""

    def __init__(self, needed, sources):
        self.needed, self.sources = needed, sources

    def with_files(self, files):
        return FakeExperiments(self.needed, self.sources | files)

    def run(self, cell):
        return f"{cell} {self.sources}"

    def compare(self, run, reference):
        return SimpleNamespace(agrees=all(word in run for word in self.needed))

    def say(self, text):
        pass


def switches_named(needed, cell=CELL):
    experiments = FakeExperiments(needed, {"repro.py": b"import tensorflow as tf\n"})
    sides = Sides(experiments, Side(cell, PLAIN), Side(cell, PLAIN), is_certain=True)
    return [switch.name for switch in switches.find_switches(sides)]


ON_CUDA = replace(CELL, target=Target.CUDA)
WITH_XLA = replace(CELL, mode=Mode.XLA)


@pytest.mark.parametrize(
    ("needed", "cell", "named"),
    [
        (["TF_ENABLE_ONEDNN_OPTS=0"], CELL, ["onednn"]),
        (["TF_ENABLE_ONEDNN_OPTS=0"], ON_CUDA, []),
        (["tensor_float_32_execution(False)"], ON_CUDA, ["tf32"]),
        (["tensor_float_32_execution(False)"], CELL, []),
        (["cpu graph"], WITH_XLA, ["xla"]),
        (["cpu graph", "TF_ENABLE_ONEDNN_OPTS=0"], WITH_XLA, ["xla", "onednn"]),
        (["disable_meta_optimizer"], CELL, ["disable_meta_optimizer"]),
        (["set_experimental_options"], CELL, ["constant_folding"]),
        (["something else"], CELL, []),
    ],
)
def test_the_fewest_switches_are_named_of_those_that_apply(needed, cell, named):
    assert switches_named(needed, cell) == named


def test_the_value_of_a_variable_stays_one_word_in_the_shell():
    reference = replace(CELL, variant=Variant(env=(("FLAGS", "--a; --b"),)))
    result = SimpleNamespace(env=dict(reference.variant.env))
    sides = Sides(None, Side(reference, result), Side(CELL, PLAIN), is_certain=True)
    (switch,) = switches.find_switches(sides)
    assert switch.way_out == "export FLAGS='--a; --b'"


def test_the_manual_lists_every_switch():
    manual = (ROOT / "docs/why.md").read_text()
    names = [setting.switch.name for setting in (*switches.SETTINGS, *switches.GRAPPLER_PASSES)]
    assert [name for name in names if f"`{name}`" not in manual] == []
