"""Measures what reading a report costs, on generated reports that repeat an awkward piece."""

import random
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from benchmarks.bench import Bench
from runner.domain.errors import InputError
from runner.intake.blocks import MAX_LINES
from runner.intake.snippets import MAX_STATEMENTS
from runner.intake.sources import MAX_TEXT_BYTES, read_report
from runner.triage.sighting import what_to_look_for

_CODE = (
    "# A wrong sum\n\nTensorFlow 2.18.0\n\n"
    "```python\nimport keras\nimport tensorflow as tf\nprint(tf.ones(1))\n"
)
_FRAME = (
    "Traceback (most recent call last):\n"
    '  File "a.py", line 1, in f\n    model.fit(x, y, epochs={n})\n'
)
_PIECES = (
    # Brackets, quotes and fences that are never closed.
    *("1.5, ", "[", "(", "f(", "f(x)", "a.", "a", " ", "\t", "'", '"""', "\\", "#", "`"),
    *("```", "~~~", "<pre>", "<!--"),
    # Markdown, prompts and magics.
    *("> ", "- ", "- - - - a", "1. ", "*", "=", ":", ">>> ", "... ", "In [1]: ", "%time ", "!ls "),
    # Code, whole and damaged.
    *("@f", "if x: ", "def f(): ", "x{n} = f({n}) ", "print(x{n}) ", "import m{n} "),
    *("def test_{n}(): pass", "x = f(“a”) ", "x = f(a)) ", "x # {n}"),
    # Versions and commands.
    *("tf 2.{n} ", "keras 3.1 and ", "TensorFlow version: ", "works in ", "jax backend "),
    *("python a.py ", "on GPU ", "$ A=1 python -c 'f()' ", "pip install p{n} ", "export TF_{n}=1"),
    'os.environ["KERAS_BACKEND"] = "jax" ',
    # Errors and output.
    *("ValueError: ", "Error: `", 'File "a.py", line 1 ', "----> 1 f(x) ", "Output: ", "expected "),
    *("should be [1, ", "2024-01-01 10:00:00.1: W a.cc:1] ", "tf.Tensor([1. 2.], shape=(2,)) "),
    *(_FRAME, "```\nimport keras\nf({n})\n```"),
)
"""What a generated report repeats. `{n}` stands for the number of the repeat."""
_SURROUNDINGS = (
    (".md", _CODE + "```\n\nOutput:\n\n", "\n"),
    (".md", _CODE + "```\n\nOutput:\n\n```\n[", "\n```\n"),
    (".md", _CODE, "\n```\n"),
    (".md", _CODE + "x = [", "]\n```\n"),
    (".py", "import keras\nprint(keras.ops.ones(1))\n", "\n"),
)


class Shape(NamedTuple):
    """A report that is one piece, repeated between a start and an end."""

    suffix: str
    start: str
    piece: str
    end: str
    most_lines: int
    """A report past a limit is refused early, so this keeps it just within one."""

    def write(self, folder: Path, size: int) -> Path:
        """Writes the report with at most `size` bytes, and returns its path."""
        count = size // len(self.piece)
        if "\n" in self.piece:
            lines = (self.most_lines - 100) * size // MAX_TEXT_BYTES
            count = min(count, lines // self.piece.count("\n"))
        middle = "".join(self.piece.replace("{n}", str(number)) for number in range(count))
        middle = middle.encode()[: size - len(self.start) - len(self.end)].decode(errors="ignore")
        path = folder / f"report{self.suffix}"
        path.write_text(self.start + middle + self.end, encoding="utf-8")
        return path


def shapes(count: int) -> Iterator[Shape]:
    """Yields random shapes, which are the same in every run."""
    chance = random.Random(0)
    for _ in range(count):
        suffix, start, end = chance.choice(_SURROUNDINGS)
        piece = "".join(chance.choices(_PIECES, k=chance.choice((1, 1, 2, 3))))
        line = piece * chance.choice((1, 1, 8, 100)) + chance.choice(("", "\n", "\n", "\n\n"))
        yield Shape(suffix, start, line, end, chance.choice((MAX_LINES, MAX_STATEMENTS)))


def seconds_to_read(path: Path) -> float:
    """Times all that `triage --dry-run` does: the code, the set-up, and what the text claims."""
    began = time.process_time()
    with suppress(InputError):
        report = read_report(str(path))
        what_to_look_for(report, report.programs[0])
    return time.process_time() - began


def reading(bench: Bench) -> Iterator[str]:
    """Tries many shapes at a sixteenth of the size limit, and the slowest at half and all of it."""

    def seconds(shape: Shape, size: int) -> float:
        return seconds_to_read(shape.write(bench.folder, size))

    slowest = sorted(shapes(400), key=lambda shape: seconds(shape, MAX_TEXT_BYTES // 16))[-20:]
    whole, half = max(
        (seconds(shape, MAX_TEXT_BYTES), seconds(shape, MAX_TEXT_BYTES // 2)) for shape in slowest
    )
    figures = f"{whole:.1f} CPU s; half of it {half:.1f} s"
    yield f"Reading the slowest of 400 generated reports of 1 MiB | {figures}"
