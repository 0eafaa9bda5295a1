"""`tfmatrix report` on results and a sweep together."""

import json

import pytest

from runner.judge.conclusion import Status
from runner.store import files
from runner.triage.sweep.answers import Entry
from runner.triage.sweep.folder import SweepFolder
from tests.reports.samples import result_set, series
from tests.support import tfmatrix


@pytest.fixture
def report(tmp_path):
    (tmp_path / "saved.json").write_bytes(files.encode(result_set(series("2.17.0 2.18.0", "Yn"))))
    assert tfmatrix("report", "saved.json", "--out", "results", cwd=tmp_path).status == 0
    sweep = SweepFolder(tmp_path / "swept", pytest.fail)
    for number in range(30):
        sweep.add(
            Entry(source=f"{number}.md", answer=f"Answer {number} is here.", status=Status.PRESENT)
        )
    return lambda *arguments: tfmatrix("report", *arguments, cwd=tmp_path)


def test_results_and_a_sweep_are_both_printed(report):
    done = report("results", "swept")
    assert (done.status, "Fixed in 2.18.0" in done.stdout, "Answer 29" in done.stdout) == (
        0,
        True,
        True,
    )
    document = json.loads(report("swept", "results", "--format", "json").stdout)
    assert (len(document["results"]), len(document["reports"])) == (2, 30)
    short = report("results", "swept", "--max-bytes", "1500").stdout
    assert len(short.encode()) <= 1500 and "[bug]" in short and "Answer 0" in short


def test_both_are_written_and_read_again(report, tmp_path):
    assert report("results", "swept", "--out", "both", "--format", "html").status == 0
    assert (tmp_path / "both/index.html").is_file()
    assert report("both").stdout == report("results", "swept").stdout


def test_a_damaged_answer_is_named_and_the_rest_is_shown(report, tmp_path):
    damaged = next((tmp_path / "swept/answers").iterdir())
    damaged.write_text("{")
    done = report("swept")
    assert (done.status, damaged.name in done.stderr, "29 reports" in done.stdout) == (
        2,
        True,
        True,
    )
    assert damaged.read_text() == "{"
