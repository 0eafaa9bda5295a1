"""Only what changed runs again."""

import uuid

import pytest

from runner.matrix.cases import script_from_text
from tests.support import ANY, NEW, case, project, run, tfmatrix

pytestmark = pytest.mark.tensorflow


@pytest.fixture
def rerun(tmp_path):
    """Runs one case that no other test has, and returns its verdict and whether it was reused."""
    unique = f"# {uuid.uuid4()}\n"

    def go(code, *options, matrix=None, **header):
        result = run(
            project(tmp_path, {"one": case(unique + code, **header)}, **(matrix or {})), *options
        ).result("one")
        return result["verdict"], result.get("reused", False)

    return go


def test_a_changed_symptom_or_title_is_judged_again_without_a_run(rerun):
    assert rerun("print('nan')", symptom='{ prints = "nan" }') == ("reproduced", False)
    assert rerun("print('nan')", symptom='{ prints = "nan" }', title='"New"') == (
        "reproduced",
        True,
    )
    assert rerun("print('nan')", symptom='{ prints = "inf" }') == ("not-reproduced", True)
    assert rerun("print('nan')", "--fresh", symptom='{ prints = "inf" }') == (
        "not-reproduced",
        False,
    )
    assert rerun("print('inf')", symptom='{ prints = "inf" }') == ("reproduced", False)


def test_a_new_text_is_looked_for_afresh_if_output_was_dropped(rerun):
    code = "print('x' * 100000); print('middle'); print('x' * 100000)"
    assert rerun(code, symptom='{ prints = "absent" }') == ("not-reproduced", False)
    assert rerun(code, symptom='{ prints = "absent" }') == ("not-reproduced", True)
    assert rerun(code, symptom='{ prints = "middle" }') == ("reproduced", False)


def test_what_changes_a_run_is_not_reused(rerun):
    code = "import os, sys; print(os.environ.get('A'), sys.argv[1:])"
    assert rerun(code) == ("completed", False)
    assert rerun(code, args='["x"]') == ("completed", False)
    assert rerun(code, matrix={"env": {"A": "1"}}) == ("completed", False)
    assert rerun(code, repeat=2) == ("completed", False)
    assert rerun(code) == ("completed", True)


def test_a_time_out_is_not_reused_under_a_longer_one(rerun):
    code, hangs = "import time; time.sleep(1.5)", "{ hangs = true }"
    assert rerun(code, symptom=hangs, timeout=0.2) == ("reproduced", False)
    assert rerun(code, symptom=hangs, timeout=0.2) == ("reproduced", True)
    assert rerun(code, symptom=hangs, timeout=100) == ("not-reproduced", False)


def test_an_error_is_never_reused(rerun):
    for _ in range(2):
        assert rerun("import os; os.kill(os.getppid(), 9)") == ("error", False)


def test_the_time_out_does_not_count_the_import(tmp_path):
    slow_import = """
        import sys, time
        class Slow:
            def find_spec(self, name, *_):
                if name == "numpy":
                    time.sleep(6)
        sys.meta_path.append(Slow())
        sys.meta_path.insert(0, sys.meta_path.pop())
        import tensorflow
    """
    assert run(project(tmp_path, {"one": case(slow_import, timeout=5)})).verdicts() == {
        "one": "completed"
    }


def test_a_failed_import_is_an_error_and_no_verdict(tmp_path):
    broken = case(
        "import sys; sys.modules['numpy'] = None\nimport tensorflow",
        symptom='{ raises = "ImportError" }',
    )
    result = run(project(tmp_path, {"one": broken})).result("one")
    assert result["verdict"] == "error"
    assert "import failed" in result["reason"]


def test_results_of_an_edited_case_are_stale(tmp_path):
    run(project(tmp_path, {"one": "print(1)"}, modes=["as-written", "eager"]))
    run(project(tmp_path, {"one": "print(2)"}))
    merged = tfmatrix("report", tmp_path / "results", "--format", "json")
    assert merged.verdicts("mode") == {("as-written",): "completed"}
    assert '"stale":[\n{"case":"one"' in merged.stdout


def test_a_leading_space_makes_another_script():
    assert (
        script_from_text("a", " print(1)").content_hash
        != script_from_text("a", "print(1)").content_hash
    )
    assert (
        script_from_text("a", "print(1)\xa0").content_hash
        != script_from_text("a", "print(1)").content_hash
    )


def test_a_reused_run_has_the_line_numbers_that_the_script_has_now(tmp_path):
    code = f"# {uuid.uuid4()}\nraise KeyError"
    run(project(tmp_path, {"one": code}))
    result = run(project(tmp_path, {"one": "\n" + case(code, title='"New"')})).result("one")
    assert result["reused"]
    assert 'File "repro.py", line 8' in result["observation"]["traceback"]


@pytest.mark.parametrize(
    ("release", "reading"),
    [
        (ANY, "import subprocess; subprocess.call(['cat', {path!r}])"),
        (NEW, "print(open({backwards!r}[::-1]).read(), end='')"),
    ],
)
def test_a_run_that_reads_a_file_outside_its_case_is_run_again(tmp_path, release, reading):
    path = tmp_path / "outside.txt"
    code = reading.format(path=str(path), backwards=str(path)[::-1])
    matrix = project(tmp_path / "project", {"one": code}, release)
    run(matrix)
    for text in ("first", "second"):
        path.write_text(text)
        assert run(matrix).result("one")["observation"]["stdout"] == text
