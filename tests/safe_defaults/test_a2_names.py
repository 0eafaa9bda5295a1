"""Names, code and binary files are never rewritten, and a setting is no secret."""

import pytest

from tests.support import ANY, files_in, tfmatrix

pytestmark = pytest.mark.tensorflow
CELL = ["--tf", ANY, "--backend", "native"]
CODE = """\
resnet50 = b"\\x89HDF\\0resnet50_head\\0"
open("m.h5", "wb").write(resnet50)
print("resnet50 is ready")
"""
TOKEN = "Zq7Xw2Kp9Lm4Rt6Yv8Bn3Cd5"


@pytest.mark.parametrize("name", ["MODEL_KEY", "DB_PASSWORD"])
def test_a_value_that_is_also_a_name_renames_nothing(name, tmp_path):
    (tmp_path / "resnet50.py").write_text(CODE)
    command = ["resnet50.py", *CELL, "--env", f"{name}=resnet50", "--keep-files", "--out", "out"]
    for _ in range(2):
        done = tfmatrix(*command, "--json", cwd=tmp_path)
        assert (done.status, done.verdicts()) == (0, {"resnet50": "completed"})
    assert (tmp_path / "out/data/resnet50/repro.py").read_text() == CODE
    (model,) = (tmp_path / "out/files").rglob("m.h5")
    assert model.read_bytes() == b"\x89HDF\0resnet50_head\0"


@pytest.mark.parametrize("name", ["MODEL_KEY", "DB_PASSWORD"])
def test_exported_code_is_the_code(name, tmp_path):
    (tmp_path / "resnet50.py").write_text(CODE)
    variable = ["--env", f"{name}=resnet50"]
    done = tfmatrix("export", "resnet50.py", "--tf", ANY, *variable, "--out", "out", cwd=tmp_path)
    assert done.status == 0, done.stderr
    assert (tmp_path / "out/case/repro.py").read_text() == CODE
    is_set = f"{name}=resnet50" in (tmp_path / "out/Dockerfile").read_text()
    assert is_set == (name == "MODEL_KEY")


def test_a_setting_keeps_its_axis_and_a_short_password_does_not(tmp_path):
    (tmp_path / "budget.py").write_text(
        'import os\nprint("kept", os.environ["MAX_TOKENS"], os.environ["DB_PASSWORD"])\n'
    )
    variables = ["MAX_TOKENS=512", "MAX_TOKENS=1000000", "TOKENIZER=bert", "DB_PASSWORD=xyz"]
    done = tfmatrix("budget.py", *CELL, *(f"--env={v}" for v in variables), "--json", cwd=tmp_path)
    assert {result["env"]["MAX_TOKENS"] for result in done.results} == {"512", "1000000"}
    assert "kept 1000000" in done.stderr
    assert "TOKENIZER=bert" in done.stderr
    assert "xyz" not in done.stdout + done.stderr


def test_code_that_holds_a_secret_is_neither_published_nor_copied_broken(tmp_path):
    (tmp_path / "bug.py").write_text(f'import os\nprint("{TOKEN}")\n')
    variable = ["--env", f"HF_TOKEN={TOKEN}"]
    assert tfmatrix("bug.py", *CELL, *variable, "--out", "out", cwd=tmp_path).status == 0
    assert not [path for path in files_in(tmp_path / "out") if TOKEN in path.read_text()]
    assert not (tmp_path / "out/data/bug/repro.py").exists()
    done = tfmatrix("export", "bug.py", "--tf", ANY, *variable, "--out", "new", cwd=tmp_path)
    assert done.status == 2
    assert "line 2" in done.stderr
    assert not (tmp_path / "new").exists()
