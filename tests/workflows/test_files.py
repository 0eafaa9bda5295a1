"""What can be told from the workflow files without running them."""

import subprocess

import pytest
import yaml

from tests import support
from tests.workflows.steps import ACTION_FILES, WORKFLOW_FILES, all_steps, conda_programs, read

LINTERS = ("actionlint", "shellcheck")
TRIGGERS = True  # YAML 1.1 reads the key `on` as a boolean.


def short(path):
    return str(path.relative_to(support.ROOT))


@pytest.fixture(scope="module")
def linters(tmp_path_factory):
    return conda_programs(LINTERS, tmp_path_factory.mktemp("linters"))


def lint(linters, *files):
    command = [linters["actionlint"], "-shellcheck", linters["shellcheck"], *files]
    done = subprocess.run(command, cwd=support.ROOT, capture_output=True, text=True)
    return done.returncode, done.stdout + done.stderr


def as_workflow(action_file, folder):
    """actionlint reads no composite action, but does read the same steps in a reusable workflow."""
    action = read(action_file)
    inputs = {name: {"type": "string"} for name in action.get("inputs", {})}
    job = {"runs-on": "ubuntu-latest", "steps": action["runs"]["steps"]}
    if outputs := action.get("outputs"):
        job["outputs"] = {name: output["value"] for name, output in outputs.items()}
    path = folder / "workflow.yml"
    path.write_text(
        yaml.safe_dump({"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"action": job}})
    )
    return path


def test_workflows_pass_actionlint(linters):
    assert lint(linters, *WORKFLOW_FILES) == (0, "")


@pytest.mark.parametrize("path", ACTION_FILES, ids=short)
def test_actions_pass_actionlint(linters, path, tmp_path):
    assert lint(linters, as_workflow(path, tmp_path)) == (0, "")
    assert all(step["shell"] == "bash" for step in all_steps(path) if "run" in step)


def test_actionlint_does_call_shellcheck(linters, tmp_path):
    (tmp_path / "action.yml").write_text("runs: {steps: [{run: ls $UNQUOTED}]}")
    assert "SC2086" in lint(linters, as_workflow(tmp_path / "action.yml", tmp_path))[1]


def test_the_scripts_pass_shellcheck(linters):
    done = subprocess.run(
        [linters["shellcheck"], *support.ROOT.glob(".github/*.sh")], capture_output=True
    )
    assert (done.returncode, done.stdout) == (0, b"")


@pytest.mark.parametrize("path", WORKFLOW_FILES + ACTION_FILES, ids=short)
def test_no_expression_is_pasted_into_a_script(path):
    assert not [step for step in all_steps(path) if "${{" in step.get("run", "")]


@pytest.mark.parametrize("path", WORKFLOW_FILES, ids=short)
def test_jobs_are_bounded_and_only_the_last_two_can_write(path):
    workflow = read(path)
    assert workflow["permissions"] == {}
    for name, job in workflow["jobs"].items():
        assert job["timeout-minutes"] > 0
        may_write = {key for key, value in job["permissions"].items() if value == "write"}
        assert may_write == {"record": {"contents"}, "deploy": {"pages", "id-token"}}.get(
            name, set()
        )
    checkouts = [
        step for step in all_steps(path) if step.get("uses", "").startswith("actions/checkout@")
    ]
    assert {step["with"]["persist-credentials"] for step in checkouts} == {False}


@pytest.mark.parametrize("path", WORKFLOW_FILES, ids=short)
def test_only_scheduled_and_manual_runs_leave_the_hosted_runners(path):
    workflow = read(path)
    is_hosted = all(job["runs-on"] == "ubuntu-latest" for job in workflow["jobs"].values())
    assert is_hosted or set(workflow[TRIGGERS]) == {"schedule", "workflow_dispatch"}
