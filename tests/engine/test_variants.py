"""Pins and variables as axes, on real TensorFlow."""

import pytest

from tests.support import NEW, ROOT, case, files_in, project, run, tfmatrix

pytestmark = pytest.mark.tensorflow


def test_two_versions_of_keras_give_two_rows_in_any_order(tmp_path):
    for pins in (["3.16.0"], ["3.6.0"], ["3.6.0", "3.16.0"]):
        options = [f"--pin=keras=={pin}" for pin in pins]
        done = run(ROOT / "cases/metric-ignores-mask", "--tf", NEW, "--out", tmp_path, *options)
    repros = {r["pins"]["keras"]: r["verdict"] for r in done.results if r["script"] == "repro"}
    assert repros == {"3.6.0": "reproduced", "3.16.0": "not-reproduced"}
    assert "fixed after Keras 3.6.0, by 3.16.0" in (tmp_path / "README.md").read_text()


def test_a_variable_that_hides_the_bug_stays_apart_and_a_rerun_changes_no_file(tmp_path):
    bug = case("import os, tensorflow\nos.environ['CURE']", symptom='{ raises = "KeyError" }')
    matrix = project(tmp_path, {"bug": bug})
    run(matrix)
    hidden = run(matrix, "--env", "CURE=1", "--env", "MY_TOKEN=made-up-value")
    assert hidden.result("bug")["env"]["MY_TOKEN"].startswith("sha256:")
    written = {
        path: (path.stat().st_mtime_ns, path.read_text()) for path in files_in(tmp_path / "results")
    }
    assert run(matrix).verdicts() == {"bug": "reproduced"}
    assert {
        path: (path.stat().st_mtime_ns, path.read_text()) for path in files_in(tmp_path / "results")
    } == written
    assert not [path for path, (_, text) in written.items() if "made-up-value" in text]
    stored = tfmatrix("report", tmp_path / "results", "--format", "json").results
    assert [result["verdict"] for result in stored] == ["reproduced", "not-reproduced"]
