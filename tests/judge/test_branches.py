"""A run that goes round the failing statement proves no fix. Each script really runs, and fails unless `B` is true."""

import pytest
from msgspec.structs import replace

from runner.domain.case import Case
from runner.judge.conclusion import conclude
from runner.matrix.cases import script_from_text
from runner.pool.reuse import as_kept, as_run
from runner.store.case_info import case_info
from tests.harness.sides import PREAMBLE
from tests.world import CELL, PASSES

HEADER = "\n# /// script\n# [tool.tfmatrix]\n# symptom = {{ {} }}\n# ///\n"
RAISES, CRASHES = 'raises = "ArithmeticError"', 'signal = "SIGSEGV"'
SCRIPTS = {
    "only on one release": ("changed", RAISES, "if not B:\n    1 / 0"),
    "on one line": ("changed", RAISES, "if not B: 1 / 0"),
    "another way": ("changed", RAISES, "if B:\n    print(1)\nelif os.sep:\n    1 / 0"),
    "a function returns first": (
        "changed",
        RAISES,
        "def f():\n    if B:\n        return\n    1 / 0\nf()",
    ),
    "a function is not called": ("changed", RAISES, "def f():\n    1 / 0\nif not B:\n    f()"),
    "a loop skips it": (
        "changed",
        RAISES,
        "for n in (1, 2):\n    if B:\n        continue\n    1 / 0",
    ),
    "main exits first": (
        "changed",
        RAISES,
        "def main():\n    if B:\n        sys.exit()\n    1 / 0\nmain()",
    ),
    "a printed error": (
        "changed",
        RAISES,
        "try:\n    if not B:\n        1 / 0\nexcept Exception as e:\n    print(e)",
    ),
    "a crash": (
        "changed",
        CRASHES,
        "import ctypes\ndef f():\n    if not B:\n        ctypes.string_at(0)\nf()",
    ),
    "its check is skipped": (
        "changed",
        RAISES,
        "if not B:\n    if 1 != 2:\n        raise ArithmeticError",
    ),
    "the same way": ("fixed", RAISES, "if os.sep:\n    1 / B"),
    "both ways": ("fixed", RAISES, "for n in (0, 1):\n    if n:\n        1 / B"),
    "another if": ("fixed", RAISES, "if B:\n    print(1)\n1 / B"),
    "its own check": ("fixed", RAISES, "if not B:\n    print('wrong')\n    raise ArithmeticError"),
    "its check is a function": (
        "fixed",
        RAISES,
        "def no():\n    raise ArithmeticError\nif not B:\n    no()",
    ),
    "its check returns": (
        "fixed",
        RAISES,
        "def f():\n    if B:\n        return\n    raise ArithmeticError\nf()",
    ),
}


@pytest.mark.parametrize("name", SCRIPTS)
def test_the_status(world, harness, name):
    status, symptom, code = SCRIPTS[name]
    script = script_from_text("bug", PREAMBLE + code + HEADER.format(symptom), ())
    results = []
    with world.lab() as lab:
        for side, release in (("a", "2.17.0"), ("b", "2.18.0")):
            world.behave = lambda job, side=side: harness.run(job, SIDE=side)
            results.append(lab.trials(script).result(replace(CELL, tensorflow=release)))
    assert [result.shows_bug for result in results] == [True, False]
    assert conclude(case_info(Case("bug", (script,))), results).status == status


def test_a_kept_run_follows_its_lines_when_the_header_moves():
    code, header = "import sys\nif sys:\n    sys.exit(0)", HEADER.format(RAISES)
    first, moved = (
        script_from_text("bug", text, ()) for text in (code + header, header.lstrip() + code)
    )
    reused = as_run(as_kept(replace(PASSES, branches=((2, True),), exited_at=3), first), moved)
    assert moved.content_hash == first.content_hash
    assert (reused.branches, reused.exited_at) == (((6, True),), 7)
