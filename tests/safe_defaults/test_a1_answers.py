"""Hiding a secret never changes an answer. Every secret here is made up."""

import pytest

from tests.support import ANY, case, files_in, tfmatrix

pytestmark = pytest.mark.tensorflow
CELL = ["--tf", ANY, "--backend", "native"]


def run(folder, code, *options, **shell):
    (folder / "bug.py").write_text(code)
    done = tfmatrix("bug.py", *CELL, "--out", "out", *options, cwd=folder, **shell)
    assert done.status == 0, done.stderr
    return done


def report(folder, *sources):
    return tfmatrix("report", *sources, cwd=folder).stdout


@pytest.mark.parametrize(
    ("name", "printed"),
    [
        ("METRIC_KEY", "best by %s"),
        ("DB_PASSWORD", "best by %s"),
        ("V", "reading abfss://%s@acct.example/x"),
        ("V", "reading db://me:%s@acct.example/x"),
    ],
)
def test_outputs_that_differed_still_differ(name, printed, tmp_path):
    code = f'import os\nprint("{printed}" % os.environ["{name}"])\n'
    done = run(tmp_path, code, "--env", f"{name}=loss", "--env", f"{name}=accuracy")
    for answer in (done.stdout, report(tmp_path, "out")):
        assert "differ" in answer
        assert "identical" not in answer


def test_outputs_that_were_equal_stay_equal_where_only_one_command_had_the_password(tmp_path):
    code = 'print("sword" + "fish", 0.5)\n'
    run(tmp_path, code, "--env", "DB_PASSWORD=swordfish")
    assert not [path for path in files_in(tmp_path / "out") if b"swordfish" in path.read_bytes()]
    (tmp_path / "out").rename(tmp_path / "first")
    run(tmp_path, code)
    merged = report(tmp_path, "first", "out")
    assert "identical" in merged
    assert "differ" not in merged


def test_a_symptom_is_looked_for_in_the_real_output(tmp_path):
    code = case('import os\nprint(os.environ["V"], "is nan")\n', symptom='{ prints = "loss is" }')
    passwords = ["--env", "A_PASSWORD=loss", "--env", "B_PASSWORD=accuracy"]
    done = run(tmp_path, code, *passwords, "--env", "V=loss", "--env", "V=accuracy", "--json")
    verdicts = {result["env"]["V"]: result["verdict"] for result in done.results}
    assert verdicts == {"loss": "reproduced", "accuracy": "not-reproduced"}


def test_a_password_in_the_shell_leaves_the_record_of_tests_alone(tmp_path):
    (tmp_path / "test_it.py").write_text("def test_it():\n    pass\n")
    done = tfmatrix("test", *CELL, "--json", cwd=tmp_path, DATABASE_URL="postgres://user:pass@db/x")
    assert (done.status, done.verdicts()) == (0, {"test_it.py::test_it": "completed"})


def test_a_command_reuses_the_run_as_it_was_and_not_as_another_command_hid_it(tmp_path):
    code = f'print("pass" + "word1234")  # {tmp_path.parent.name}\n'
    run(tmp_path, code, "--fresh", DATABASE_URL="postgres://user:password1234@db/x")
    (result,) = run(tmp_path, code, "--json").results
    assert (result["reused"], result["observation"]["stdout"]) == (True, "password1234\n")
