"""A triage publishes no secret, and hiding one changes no answer. Every secret here is made up."""

import json

import pytest

from tests.support import ANY, files_in, tfmatrix

pytestmark = pytest.mark.tensorflow
CELL = ("--tf", ANY, "--mode", "as-written", "--backend", "native", "--json", "--out", "out")


def triage(folder, code, text, *options):
    report = f"TensorFlow version: {ANY}\n\n```python\nimport tensorflow as tf\n{code}\n```\n{text}"
    (folder / "bug.md").write_text(report)
    done = tfmatrix("triage", "bug.md", *CELL, *options, cwd=folder)
    assert done.status == 0, done.stderr
    files = [path.read_text(errors="replace") for path in files_in(folder / "out")]
    return json.loads(done.stdout)["triage"], "".join([done.stdout, done.stderr, *files])


def test_a_printed_password_is_in_no_candidate(tmp_path):
    code = "import os\nprint(tf.ones(1), 'logged in with', os.environ['DB_PASSWORD'])"
    found, published = triage(tmp_path, code, "It is odd.", "--env", "DB_PASSWORD=swordfish")
    assert "logged in with" in str(found["candidates"])
    assert "swordfish" not in published


def test_a_password_that_is_a_word_of_the_quoted_error_does_not_hide_the_bug(tmp_path):
    error = "```\nInvalidArgumentError: Incompatible shapes: [2] vs. [3]\n```"
    found, _ = triage(
        tmp_path, "tf.add(tf.ones(2), tf.ones(3))", error, "--env", "DB_PASSWORD=shapes"
    )
    assert found["status"] == "present"


def test_a_script_that_holds_a_token_gets_its_comment_and_is_not_saved(tmp_path):
    token = "hf_Zq7Xw2Kp9Lm4Rt6Yv8Bn3Cd5Fg1Hj0SaPe"
    code = f"token = '{token}'\ntf.reshape(tf.ones(3), [2])"
    error = "```\nInvalidArgumentError: Input to reshape is a tensor with 3 values\n```"
    found, published = triage(tmp_path, code, error)
    assert found["status"] == "present"
    assert token not in published
    assert [path.name for path in files_in(tmp_path / "out/triaged")] == ["bug.md"]
