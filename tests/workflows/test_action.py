"""The composite action's script, run in another project's folder."""

import pytest

from tests import support
from tests.workflows.steps import read, run_step, workflow_commands

ACTION = read(support.ROOT / "action.yml")


def run_action(workspace, **given):
    inputs = (
        {name: spec.get("default", "") for name, spec in ACTION["inputs"].items()}
        | {"backend": "native"}
        | given
    )
    (step,) = [step for step in ACTION["runs"]["steps"] if step["id"] == "run"]
    context = {f"inputs.{name}": value for name, value in inputs.items()}
    return run_step(step, workspace, context, GITHUB_ACTION_PATH=support.ROOT)


@pytest.mark.tensorflow
def test_a_run_is_summarized_and_compared_with_the_folder_that_it_overwrites(tmp_path):
    symptom = '{ raises = "KeyError" }'
    support.project(tmp_path, {"bug": support.case("raise KeyError", symptom=symptom)})
    first = run_action(tmp_path, out="my results")
    assert (first.status, first.outputs) == (0, {"changed": "false"}), first.log
    assert first.summary == (tmp_path / "my results/README.md").read_text()

    support.project(tmp_path, {"bug": support.case("pass", symptom=symptom)})
    second = run_action(tmp_path, out="my results", baseline="my results")
    assert (second.status, second.outputs) == (0, {"changed": "true"}), second.log
    assert "reproduced -> not-reproduced" in second.summary


@support.needs_linux
def test_a_missing_target_fails_the_step_after_the_summary(tmp_path):
    support.project(tmp_path, {"wanted": "pass", "left-out": "pass"})
    done = run_action(tmp_path, tf=support.NEW, target="metal", mode="eager, graph", case="wanted")
    assert done.status == 3, done.log
    assert "2 results: 2 not-run" in done.log
    assert "wanted" in done.summary


def test_bad_input_fails_the_step_with_no_summary(tmp_path):
    done = run_action(tmp_path, matrix="absent.yaml")
    assert (done.status, done.summary) == (2, "")
    assert "absent.yaml" in done.log


@support.needs_linux
def test_a_case_cannot_give_the_runner_commands(tmp_path):
    support.project(tmp_path, {"::error::forged": "pass"})
    done = run_action(tmp_path, tf=support.NEW, target="metal")
    assert "\n::error::forged" in done.log
    assert workflow_commands(done.log) == []


@pytest.mark.tensorflow
def test_a_suite_is_run_with_quoted_arguments_and_a_failure_still_has_its_summary(tmp_path):
    (tmp_path / "test_it.py").write_text(
        "def test_a(): pass\ndef test_b(): assert 0\ndef test_c(): pass\n"
    )
    done = run_action(
        tmp_path, command="test", tf=support.ANY, **{"pytest-args": "-k 'test_a or test_b'"}
    )
    assert done.status == 1, done.log
    assert "1 passed, 1 failed" in done.summary


@pytest.mark.tensorflow
def test_a_script_is_given_its_project_data_variables_and_arguments(tmp_path):
    files = {"lib.py": "", "a b": "1", "c": "2"}
    files["train.py"] = (
        "import os, sys, lib\nassert [*map(os.path.islink, sys.argv[1:]), os.environ['N']] == [1, 1, '3']"
    )
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    given = {"project": ".", "data": "a b\r\n c\n\n", "env": "N=3\n", "args": "'a b' c"}
    done = run_action(tmp_path, matrix="train.py", tf=support.ANY, **given)
    assert "1 result: 1 completed" in done.log
