"""No secret is published, however it was given. Every secret here is made up."""

import json
import subprocess

import pytest

from tests.support import ANY, files_in, tfmatrix

pytestmark = pytest.mark.tensorflow
CELL = ["--tf", ANY, "--backend", "native"]
TOKEN = "Zq7Xw2Kp9Lm4Rt6Yv8Bn3Cd5Fg1Hj0SaPe4Ui7Oo2Ay9Ew6Qr3Tl8"
ARGUMENTS = ["--", "--api-key", TOKEN, "--token=swordfish", "--password", "hunter", "--epochs", "2"]
IN_ARGUMENTS = [TOKEN, "swordfish", "hunter"]
FAILS = 'import sys\nprint(*sys.argv[1:])\nraise KeyError("refused " + sys.argv[5])\n'


def leaks(secrets, folder, *commands):
    """Returns each secret that is in a file or in a command's output, with where it is."""
    texts = {str(path): path.read_bytes() for path in files_in(folder)}
    texts["the terminal"] = "".join(done.stdout + done.stderr for done in commands).encode()
    return [(one, place) for one in secrets for place in texts if one.encode() in texts[place]]


def test_a_secret_argument_is_in_no_table_page_or_json(tmp_path):
    (tmp_path / "bug.py").write_text(FAILS)
    ran = tfmatrix("bug.py", *CELL, "--json", "--out", "out/a", *ARGUMENTS, cwd=tmp_path)
    page = tfmatrix("report", "out/a", "--format", "html", "--out", "out/b", cwd=tmp_path)
    shown = tfmatrix("show", "bug", "--results", "out/a", cwd=tmp_path)
    assert (ran.status, page.status, shown.status) == (0, 0, 0)
    assert not leaks(IN_ARGUMENTS, tmp_path / "out", ran, page, shown)
    rerun = '--api-key "${API_KEY}" --token="${TOKEN}" --password "${PASSWORD}" --epochs 2'
    assert rerun in (tmp_path / "out/a/README.md").read_text()


def test_a_secret_argument_is_not_in_the_comment_of_a_triage(tmp_path):
    report = f"TensorFlow {ANY}\n\n```python\n{FAILS}```\n\n```\nKeyError: 'refused\n```\n"
    (tmp_path / "report.md").write_text(report)
    done = tfmatrix("triage", "report.md", *CELL, "--out", "out", *ARGUMENTS, cwd=tmp_path)
    assert done.status == 0, done.stderr
    assert "--epochs 2" in done.stdout
    assert not leaks(IN_ARGUMENTS, tmp_path / "out", done)


def test_an_export_takes_a_secret_argument_from_a_variable(tmp_path):
    (tmp_path / "bug.py").write_text(FAILS)
    done = tfmatrix("export", "bug.py", "--tf", ANY, "--out", "out", *ARGUMENTS, cwd=tmp_path)
    assert done.status == 0, done.stderr
    assert not leaks(IN_ARGUMENTS, tmp_path / "out", done)
    assert "--env API_KEY" in done.stdout
    assert json.loads((tmp_path / "out/job.json").read_text())["args"][1] == "${API_KEY}"


def test_a_secret_within_a_variable_is_not_published(tmp_path):
    (tmp_path / "bug.py").write_text(
        'import os, re\nfor name in "ABC":\n'
        '    print(os.environ[name], *re.split("[=;&]", os.environ[name]))\n'
    )
    variables = [
        "--env=A=https://acct.example/x?sv=1&sig=marlin",
        "--env=B=AccountName=acct;AccountKey=barracuda;Suffix=x",
        "--env=C=Server=db;Password=halibut;User=me",
    ]
    done = tfmatrix("bug.py", *CELL, *variables, "--out", "out", cwd=tmp_path)
    assert "AccountName=acct" in done.stdout
    assert not leaks(["marlin", "barracuda", "halibut"], tmp_path / "out", done)


def test_what_pytest_leaves_of_a_token_is_not_published(tmp_path):
    (tmp_path / "test_it.py").write_text(
        'import os\n\ndef test_it():\n    assert os.environ["HF_TOKEN"] == "other"\n\n'
        'def test_list():\n    assert [os.environ["HF_TOKEN"]] * 9 is None\n'
    )
    done = tfmatrix("test", *CELL, "--env", f"HF_TOKEN={TOKEN}", "--out", "out", cwd=tmp_path)
    assert done.status == 1, done.stderr
    assert not leaks([TOKEN[:6], TOKEN[-6:]], tmp_path / "out", done)


@pytest.mark.parametrize("in_git", [False, True])
def test_an_export_copies_no_credentials_and_names_them(in_git, tmp_path):
    private = {
        ".netrc": "machine example.test login me password marlin\n",
        ".env": "DB=marlin\n",
        "conf/.env.production": "DB=marlin\n",
        "pip.conf": "[global]\nindex-url = https://me:marlin@example.test/simple\n",
        "conf/db.yaml": "password: marlin\n",
        "conf/deploy": "-----BEGIN PRIVATE KEY-----\n" + "marlin" * 10 + "\n",
    }
    public = {"bug.py": "print(1)\n", "conf/vocab.json": '{"password": 7, "token": 8}'}
    for name, text in (private | public).items():
        (tmp_path / "project" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "project" / name).write_text(text)
    if in_git:
        subprocess.run(["git", "init", "-q"], cwd=tmp_path / "project", check=True)
    command = ["export", "bug.py", "--project", ".", "--tf", ANY, "--out", "../out"]
    done = tfmatrix(*command, cwd=tmp_path / "project")
    assert done.status == 0, done.stderr
    assert not leaks(["marlin"], tmp_path / "out", done)
    assert [name for name in private if name not in done.stderr] == []
    assert {name: (tmp_path / "out/case" / name).read_text() for name in public} == public
