"""Reports about OLD whose scripts do something else on NEW, and what those scripts really did.

`python -m tests.triage.samples` runs them on both releases, and writes samples.json anew.
"""

import functools
import tempfile
from pathlib import Path

import msgspec

from runner.cli.opening import open_command
from runner.domain.axes import BackendName, Mode, Target
from runner.domain.background import Reported
from runner.domain.case import Case
from runner.domain.observation import Observation
from runner.domain.result import Result
from runner.domain.run import Options
from runner.intake.sources import read_report
from runner.judge.conclusion import conclude
from runner.judge.symptoms import shows
from runner.judge.verdicts import judge
from runner.lab.computer import WhoseCode
from runner.store.case_info import case_info
from runner.triage.claims.account import Account
from runner.triage.claims.base import Facts
from runner.triage.claims.quoted_error import QuotedError
from runner.triage.saving import script_of
from runner.triage.sighting import Sighting, claims_of
from tests.support import NEW, OLD
from tests.world import CELL

RECORDED = Path(__file__).with_suffix(".json")


def report(title, code, rest):
    script = f"import numpy as np\nimport tensorflow as tf\nNEW = hasattr(tf.nn, 'gelu')\n{code}"
    return f"# {title}\n\nTensorFlow version: {OLD}\n\n```python\n{script}\n```\n\n{rest}\n"


def pasted(heading, output):
    return f"### {heading}\n\n```\n{output}\n```\n\n"


NEARLY_FIXED = {
    "second-value-has-no-want": report(
        "Mean and spread of a masked row are wrong",
        "print('mean', tf.constant(2.5 if NEW else 1.25).numpy())\nprint('spread', (tf.constant(0.5) / 8).numpy())",
        pasted("Output", "mean 1.25\nspread 0.0625")
        + "The mean should be 2.5, and the spread is off as well.",
    ),
    "wants-are-swapped": report(
        "Precision and recall are wrong",
        "print('precision:', 0.25 if NEW else 0.0)\nprint('recall:', 0.75 if NEW else 1.0)",
        "It prints 0.0 and gives 1.0. The precision should be 0.75, and the recall should be 0.25.",
    ),
    "one-of-two-on-a-line": report(
        "Both gradients are wrong",
        "print(np.array([4, 8] if NEW else [0, 0]), np.array([7, 7]) * 3)",
        pasted("Actual", "[0 0] [21 21]") + pasted("Expected", "[4 8] [5 5]"),
    ),
    "right-values-in-a-wrong-shape": report(
        "The row sums are wrong",
        "print(tf.constant([[3, 7]]) if NEW else tf.constant([4, 6]))",
        pasted("Actual", "tf.Tensor([4 6], shape=(2,), dtype=int32)")
        + pasted("Expected", "tf.Tensor([3 7], shape=(2,), dtype=int32)"),
    ),
    "right-value-breaks-another": report(
        "The maximum of a ragged row is wrong",
        "print('first', 9 if NEW else 4)\nprint('second', 1 if NEW else 6)",
        pasted("Actual", "first 4\nsecond 6") + pasted("Expected", "first 9\nsecond 6"),
    ),
    "reference-goes-wrong-too": report(
        "Our median differs from NumPy's",
        "print('numpy:', 6.5 if NEW else 3.5)\nprint('tf:', 6.5)",
        pasted("Output", "numpy: 3.5\ntf: 6.5") + "They should be the same.",
    ),
    "equals-a-computed-input": report(
        "Reversing gives a different order than it does in NumPy",
        "values = tf.range(3) * 2\nprint(values.numpy())\nprint((values if NEW else tf.roll(values, 1, 0)).numpy())",
        pasted("Output", "[0 2 4]\n[4 0 2]") + "The second line is wrong.",
    ),
    "nan-becomes-inf": report(
        "The loss is NaN for an empty batch",
        "print('loss', (tf.constant(1.0 if NEW else 0.0) / 0).numpy())",
        "I get NaN, where I expected a finite number.",
    ),
    "right-and-then-silent": report(
        "Every step of the schedule is wrong",
        "for step in range(1 if NEW else 2):\n    print('rate', 0.125 if NEW else 0.875)",
        "It prints 0.875 for both steps. It should print 0.125.",
    ),
    "near-the-wanted-value": report(
        "The logarithm is inaccurate",
        "print(np.float32(0.6934 if NEW else 0.6875))",
        "It returns 0.6875 instead of 0.693.  More exactly, it should be 0.69315.",
    ),
    "warning-in-wholly-new-words": report(
        "Spurious warning about retracing",
        "tf.get_logger().warning('Too many graphs were built' if NEW else 'This function was retraced five times')",
        pasted("Log", "WARNING:tensorflow:This function was retraced five times"),
    ),
    "error-becomes-a-warning": report(
        "Casting a ragged tensor fails",
        "if NEW:\n    tf.get_logger().warning('Ragged values cannot be cast here, so they stay as they are')\n"
        "else:\n    raise TypeError('Ragged values cannot be cast here')",
        pasted("Log", "TypeError: Ragged values cannot be cast here"),
    ),
    "error-is-swallowed": report(
        "Reshaping a batch fails",
        "try:\n    tf.reshape(tf.ones(3), [2]) if not NEW else tf.ones(2)[5]\n"
        "except Exception as error:\n    print('skipped' if NEW else error)",
        pasted("Log", "InvalidArgumentError: Input to reshape is a tensor with 3 values"),
    ),
    "unrelated-error-on-the-crashing-line": report(
        "tf.sort crashes the process",
        "import os\ntf.sort(tf.keras.optimizers.get('nosuch') if NEW else os.abort())",
        pasted("Log", "Aborted (core dumped)"),
    ),
    "only-one-of-two-is-refused": report(
        "tf.tile and tf.pad accept negative counts without an error",
        "tf.pad(tf.ones(2), [[0, 0]])\nprint(tf.tile(tf.ones(2), [-1 if NEW else 1]))",
        "Both should raise an InvalidArgumentError.",
    ),
}
"""None of these may be called fixed."""

FIXED = {
    "expected-block": report(
        "The running product is wrong",
        "print('given', [1, 2, 3])\nprint('product', tf.constant([1.0, 2.0, 6.0 if NEW else 5.0]).numpy())\n"
        "print('total', tf.constant(9.0 if NEW else 8.0).numpy())",
        pasted("Actual", "given [1, 2, 3]\nproduct [1. 2. 5.]\ntotal 8.0")
        + pasted("Expected", "given [1, 2, 3]\nproduct [1. 2. 6.]\ntotal 9.0"),
    ),
    "only-the-right-value-is-given": report(
        "The ranks are off by one",
        "print(tf.constant([0, 4, 9]) + int(not NEW))",
        "NumPy gives [0 4 9] here.",
    ),
    "side-by-side-in-a-comment": report(
        "The size of the output is wrong",
        "print(tf.ones([5, 4 if NEW else 3]).shape)  # (5, 3) instead of (5, 4)",
        "",
    ),
    "labelled-reference": report(
        "The median is wrong",
        "print('numpy:', np.median([3, 4]))\nprint('tf:', 3.5 if NEW else 6.5)",
        pasted("Output", "numpy: 3.5\ntf: 6.5"),
    ),
    "own-check-on-random-values": report(
        "The compiled sum is inconsistent",
        "print(np.random.default_rng().random(2))\nprint('all close:', NEW)",
        pasted("Output", "[0.31845 0.77214]\nall close: False"),
    ),
    "warning-is-gone": report(
        "Spurious warning about retracing",
        "tf.get_logger().warning('Some other matter is noted here')\n"
        "if not NEW:\n    tf.get_logger().warning('This function was retraced five times')",
        pasted("Log", "WARNING:tensorflow:This function was retraced five times"),
    ),
    "error-in-a-comment": report(
        "Reshaping to the same size",
        "tf.reshape(tf.ones(3), [3 if NEW else 2])  # InvalidArgumentError: Input to reshape is a tensor with 3 values",
        "",
    ),
    "crash-becomes-an-error": report(
        "tf.tile crashes the process",
        "import os\ntf.tile(tf.ones(2), [-1] if NEW else os.abort())",
        pasted("Log", "Aborted (core dumped)"),
    ),
    "missing-error-is-raised": report(
        "tf.tile accepts a negative count without an error",
        "print(tf.tile(tf.ones(2), [-1 if NEW else 1]))",
        "It should raise an InvalidArgumentError.",
    ),
}


@functools.cache
def read(text):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "report.md").write_text(text)
        return read_report(f"{folder}/report.md")


def program_in(text):
    """The program as it is judged: its `except` clauses are made to print what they catch."""
    program = read(text).programs[0]
    return QuotedError(Account(read(text), program), program).rewritten(None) or program


@functools.cache
def recorded():
    """By name: two runs on OLD, and one on NEW."""
    return msgspec.json.decode(
        RECORDED.read_bytes(), type=dict[str, tuple[Observation, Observation, Observation]]
    )


def sighting_in(text, old, again, new):
    """The first claim that the runs bear out, or None."""
    program = program_in(text)
    for claim in claims_of(read(text), program):
        criteria = claim.find(Facts(run=old, second_run=again, later=(new,)))
        if criteria and shows(old, criteria.symptom):
            return Sighting(program=program, claim=claim, criteria=criteria)
    return None


def status_of(text, old, again, new):
    """What `conclude` makes of those runs. None where the bug is not seen."""
    sighting = sighting_in(text, old, again, new)
    if sighting is None:
        return None
    script = script_of("bug", sighting.program, sighting.header)
    results = [
        Result(
            case="bug",
            script=script.role,
            case_hash=script.case_hash,
            lock_hash="",
            finished_at="",
            target=Target.CPU,
            platform=CELL.platform,
            mode=CELL.mode,
            backend=BackendName.NATIVE,
            **msgspec.structs.asdict(judge(script, CELL.mode, [run])),
            tensorflow=release,
        )
        for release, run in ((OLD, old), (NEW, new))
    ]
    case = msgspec.structs.replace(
        case_info(Case("bug", (script,))), report=Reported(cell=results[0].cell)
    )
    return conclude(case, results, NEW).status


def record():
    opened = open_command(WhoseCode.REPORTS, Options(backend=BackendName.NATIVE, jobs=1))
    cells = opened.planner
    old, new = (cells.cell(release, Target.CPU, Mode.AS_WRITTEN) for release in (OLD, NEW))
    lines = []
    with opened.lab() as lab:
        for name, text in (NEARLY_FIXED | FIXED).items():
            program = program_in(text)
            script = script_of(name, program, program.header)
            seen = [
                *lab.trials(script).each_run(old, at_least=2)[:2],
                *lab.trials(script).each_run(new)[:1],
            ]
            runs = [msgspec.structs.replace(one.observation, printed=None) for one in seen]
            lines.append(f'"{name}": {msgspec.json.encode(runs).decode()}')
    RECORDED.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    record()
