"""Every command gives the same answer for the same real runs."""

import json
import re

import pytest

from runner.reports.escaping import text
from tests.support import NEW, OLD, case, needs_old, tfmatrix

SCRIPT = """\
import tensorflow as tf

print("value:", 1 if tf.__version__.startswith("2.1.") else 7)
"""


@needs_old
@pytest.mark.parametrize(
    ("correct", "status"),
    [
        ({}, "changed"),
        pytest.param(
            {"correct": '{ shows = ["value: 7"] }'}, "fixed", marks=pytest.mark.exhaustive
        ),
    ],
)
def test_run_triage_sweep_report_diff_and_the_page_agree(tmp_path, correct, status):
    (tmp_path / "bug.py").write_text(case(SCRIPT, symptom='{ shows = ["value: 1"] }', **correct))
    options = "bug.py", "--tf", f"{OLD},{NEW}", "--backend", "native"

    def stdout(*arguments):
        return tfmatrix(*arguments, cwd=tmp_path).stdout

    triage = json.loads(
        stdout("triage", *options, "--mode", "as-written", "--no-swap", "--json", "--out", "t")
    )["triage"]
    change = f"{status.capitalize()} after {OLD}, by {NEW}"
    assert (triage["status"], triage["answer"][: len(change)]) == (status, change)

    (swept,) = json.loads(stdout("sweep", *options, "--json", "--out", "s"))["reports"]
    assert (swept["status"], swept["answer"]) == (status, triage["answer"])
    assert f"> {text(triage['answer'].splitlines()[0])}" in stdout("report", "t")
    stdout("report", "t", "--format", "html", "--out", "site")
    page = re.search(r'id="data"[^>]*>(.*?)</script>', (tmp_path / "site/index.html").read_text())[
        1
    ]
    assert json.loads(page)["bugs"][0]["answer"] == triage["answer"]

    assert change in stdout("run", *options, "--out", "r")
    stdout("run", "bug.py", "--tf", OLD, "--backend", "native", "--out", "before")
    assert stdout("diff", "before", "r").startswith(
        "## Fixed" if status == "fixed" else "## Other changes"
    )


@needs_old
@pytest.mark.exhaustive
def test_triage_cannot_tell_where_run_cannot(tmp_path):
    (tmp_path / "draws.py").write_text(
        "import tensorflow as tf\n\nprint(tf.random.normal([2]))  # No seed.\n"
    )
    options = "draws.py", "--tf", f"{OLD},{NEW}", "--backend", "native"
    assert f"cannot tell on {NEW}" in tfmatrix("run", *options, cwd=tmp_path).stdout
    assert tfmatrix("triage", *options, cwd=tmp_path).stdout.startswith("**No answer")
