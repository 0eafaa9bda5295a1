"""The passes, with plain Python in the place of TensorFlow."""

import ast

import pytest

from runner.shrink import inlining, passes, recording
from runner.shrink.program import Program, origin
from runner.shrink.reduction import Reduction

SEARCH = """\
class Trial:
    def __init__(self, width, lr):
        self.width = width
        self.lr = lr

    def build(self, d):
        size = self.width * d
        return size + self.lr

    def __call__(self, d):
        size = self.build(d)
        return size * 2

def main():
    for width in (3, 4):
        for lr in [0.5]:
            size = 1
            {use}
main()
"""


def outcome(program):
    seen = []
    try:
        exec(program.text, {"seen": seen.append})
    except Exception as error:
        return repr(error)
    return seen


def reduced(code, test, *in_order):
    reduction = Reduction(Program(ast.parse(code)), test)
    for suggest in in_order:
        reduction.try_each(suggest)
    return reduction.best


@pytest.mark.parametrize(
    "use",
    [
        "seen(Trial(width, lr)(5) + size)",
        "trial = Trial(width, lr=lr); seen(trial.build(2) + trial.width + size)",
    ],
)
def test_a_class_with_one_instance_is_inlined_whole_and_does_the_same(use):
    code = SEARCH.format(use=use)
    wanted = outcome(Program(ast.parse(code)))
    steps = inlining.single_instances, passes.each_statement, inlining.single_calls
    small = reduced(code, lambda program: outcome(program) == wanted, *steps)
    assert len(wanted) == 2
    assert not [word for word in ("class ", "self", "def ", "global") if word in small.text]


def test_a_class_whose_instance_is_handed_on_stays():
    reduction = Reduction(
        Program(ast.parse(SEARCH.format(use="seen(Trial(width, lr))"))), lambda _: True
    )
    assert list(inlining.single_instances(reduction)) == []


@pytest.mark.parametrize(("failing", "kept"), [(0, "next(iter("), (2, "[-1]")])
def test_a_loop_gives_way_to_the_round_that_fails(failing, kept):
    code = f"for step in range(3):\n    seen(1 / (step - {failing}))\n"
    small = reduced(code, lambda program: "ZeroDivisionError" in outcome(program), passes.loops)
    assert ("for " in small.text, kept in small.text) == (False, True)


def test_the_script_ends_by_printing_the_line_that_why_found():
    program = Program(ast.parse("a = f()\nb = g(a)\nc = h(b)\nprint(c)\n"))
    causes = {origin(program.tree.body[1])}
    small = reduced(
        program.text, lambda _: True, lambda reduction: passes.ending_at(reduction, causes)
    )
    assert small.text == "a = f()\nb = g(a)\nprint(b)\n"


def test_only_values_in_which_tensorflow_had_no_part_may_become_constants():
    code = "import numpy as np\nimport tensorflow as tf\nn = np.prod([2, 3])\nk = int(tf.size(tf.ones(4)))\nf(n + 1, k + 1)\n"
    program = Program(ast.parse(code))
    sums = {
        ast.unparse(node): origin(node)
        for node in ast.walk(program.tree)
        if isinstance(node, ast.BinOp)
    }
    values = dict.fromkeys(sums.values(), recording.Value("7", True))
    assert set(recording.without_tensorflows(program, values)) == {sums["n + 1"]}
