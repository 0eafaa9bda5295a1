"""Reading has stated limits, and no text ends it in a traceback. `python -m benchmarks reading` times it."""

from contextlib import suppress

import pytest

from benchmarks.reading import shapes
from runner.domain.errors import InputError
from runner.intake.blocks import MAX_LINES
from runner.intake.snippets import MAX_STATEMENTS
from runner.intake.sources import read_report
from runner.intake.syntax import parse

CODE = "import tensorflow as tf\nprint(tf.ones(1))\n"


def test_a_report_may_have_as_many_lines_as_stated_and_no_more(tmp_path):
    report = tmp_path / "report.md"
    report.write_text(CODE + "\n" * (MAX_LINES - 2))
    assert read_report(str(report)).programs[0].script == CODE
    report.write_text(CODE + "\n" * (MAX_LINES - 1))
    with pytest.raises(InputError, match="more than 50,000 lines"):
        read_report(str(report))


@pytest.mark.parametrize("name", ["report.md", "report.py"])
def test_code_may_have_as_many_statements_as_stated_and_no_more(tmp_path, name):
    report = tmp_path / name
    report.write_text(CODE + "x = 1\n" * (MAX_STATEMENTS - 2))
    assert read_report(str(report)).programs[0].script.count("\n") == MAX_STATEMENTS
    report.write_text(CODE + "x = 1\n" * (MAX_STATEMENTS - 1))
    with pytest.raises(InputError, match="more than 10,000 statements"):
        read_report(str(report))


def test_a_long_array_that_is_never_closed_is_output(tmp_path):
    (tmp_path / "report.md").write_text(f"```\n{CODE}```\nOutput:\n\n" + "[0.25, 1.5,\n" * 20_000)
    assert read_report(str(tmp_path / "report.md")).programs[0].script == CODE


def test_generated_reports_give_valid_python_or_a_refusal(tmp_path):
    scripts = []
    for shape in shapes(300):
        with suppress(InputError):
            scripts += [
                program.script for program in read_report(str(shape.write(tmp_path, 1500))).programs
            ]
    assert len(scripts) > 150
    assert [script for script in scripts if not parse(script)] == []
