"""Further routes by which a secret was published, or a row or a sighting was lost."""

import pytest

from tests.support import ANY, case, tfmatrix

pytestmark = pytest.mark.tensorflow
NATIVELY = ("--tf", ANY, "--backend", "native")


def test_a_shrunk_script_has_no_secret_argument(tmp_path):
    (tmp_path / "long.py").write_text("import sys\nunused = 1\n{}[len(sys.argv)]\n")
    arguments = ("--", "--password", "Winter2024")
    done = tfmatrix("shrink", "long.py", *NATIVELY, "--out", "short.py", *arguments, cwd=tmp_path)
    assert done.status == 0
    assert "Winter2024" not in (tmp_path / "short.py").read_text() + done.stdout + done.stderr


def test_two_unnamed_projects_both_stay_in_a_merge(tmp_path):
    for name, check in (("p", "0"), ("q", "1")):
        (tmp_path / name).mkdir()
        (tmp_path / name / f"test_{name}.py").write_text(f"def test_it(): assert {check}")
        tfmatrix("test", *NATIVELY, cwd=tmp_path / name)
    merged = tfmatrix(
        "report", "p/tfmatrix-tests", "q/tfmatrix-tests", "--format", "json", cwd=tmp_path
    )
    assert merged.verdicts() == {
        "test_p.py::test_it": "other-failure",
        "test_q.py::test_it": "completed",
    }


def test_a_sighting_stays_though_a_folder_that_the_script_names_has_changed(tmp_path):
    code = f"import os\nif not os.path.exists(os.path.join({str(tmp_path)!r}, 'calm')):\n    raise KeyError"
    (tmp_path / "bug.py").write_text(case(code, symptom='{ raises = "KeyError" }'))
    assert tfmatrix("bug.py", *NATIVELY, "--json", cwd=tmp_path).verdicts() == {"bug": "reproduced"}
    (tmp_path / "calm").touch()
    assert tfmatrix("bug.py", *NATIVELY, "--json", cwd=tmp_path).verdicts() == {"bug": "flaky"}
