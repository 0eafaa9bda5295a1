"""`tfmatrix test` on a small project with a `src` layout, on real TensorFlow."""

import textwrap
from xml.etree import ElementTree

import pytest

from tests.support import ANY, files_in, tfmatrix

pytestmark = pytest.mark.tensorflow
PROJECT = {
    "pyproject.toml": """
        [build-system]
        requires = ["hatchling"]
        build-backend = "hatchling.build"
        [project]
        name = "halves"
        version = "1.0"
        dependencies = ["tensorflow>=2"]
    """,
    "src/halves/__init__.py": """
        import tensorflow as tf
        @tf.function
        def half(x):
            return x / 2, tf.executing_eagerly()
    """,
    "tests/test_broken.py": "import absent_module",
    "tests/test_halves.py": """
        import os, time
        import pytest
        from halves import half
        def test_passes(): assert half(4.0)[0] == 2
        def test_crashes(): os.abort()
        def test_hangs(): time.sleep(1000)
        @pytest.mark.skip(reason="not <today>")
        def test_skipped(): pass
        def test_is_eager(): assert half(1.0)[1]
    """,
}


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(textwrap.dedent(text))


def suite(folder, *arguments):
    return tfmatrix("test", "--tf", ANY, "--backend", "native", "--json", *arguments, cwd=folder)


def by_name(done, **fields):
    return {r["case"].rpartition(":")[2]: r for r in done.results if fields.items() <= r.items()}


def test_each_test_has_its_own_outcome_whatever_the_others_do(tmp_path):
    write(tmp_path, PROJECT)
    done = suite(tmp_path, "--timeout", "5")
    results = by_name(done)
    assert done.status == 1
    assert {name: result["verdict"] for name, result in results.items()} == {
        "tests/test_broken.py": "other-failure",
        "test_passes": "completed",
        "test_crashes": "other-failure",
        "test_hangs": "other-failure",
        "test_skipped": "unsupported",
        "test_is_eager": "other-failure",
    }
    assert "SIGABRT" in results["test_crashes"]["reason"]
    assert "time-out" in results["test_hangs"]["reason"]
    assert "No module named 'absent_module'" in results["tests/test_broken.py"]["reason"]
    (junit,) = ElementTree.parse(tmp_path / "tfmatrix-tests/junit.xml").getroot()
    assert [junit.get(count) for count in ("tests", "failures", "skipped")] == ["6", "4", "1"]
    written = {str(path.relative_to(tmp_path)) for path in files_in(tmp_path) if "tfmatrix-tests" not in path.parts}
    assert written == set(PROJECT)
    assert "assert half(1.0)[1]" in tfmatrix("show", "tests/test_halves.py::test_is_eager", cwd=tmp_path).stdout


def test_modes_reach_the_project_and_an_edit_reruns_it(tmp_path):
    write(tmp_path, PROJECT)
    options = "--mode", "eager,graph", "--", "tests/test_halves.py", "-k", "eager or passes"
    done = suite(tmp_path, *options)
    assert [by_name(done, mode=mode)["test_is_eager"]["verdict"] for mode in ("eager", "graph")] == [
        "completed",
        "other-failure",
    ]
    assert "## 1 test with different outcomes" in (tmp_path / "tfmatrix-tests/README.md").read_text()
    assert all(result["reused"] for result in suite(tmp_path, *options).results)
    write(tmp_path, {"src/halves/__init__.py": "def half(x): return 2, True"})
    assert suite(tmp_path, *options).status == 0
    assert f"TF {ANY}" in (tmp_path / "tfmatrix-tests/badge.svg").read_text()


@pytest.mark.parametrize(
    ("files", "arguments", "said"),
    [
        ({"notes.txt": ""}, [], "no tests were collected"),
        ({"test_a.py": ""}, ["--", "--no-such-option"], "unrecognized arguments: --no-such-option"),
        (
            {"setup.py": "raise OSError('the VERSION file is missing')"},
            [],
            "does not build: OSError: the VERSION file is missing",
        ),
        ({"test_a.py": ""}, ["--with", "numpy<1", "--with", "numpy>1"], "requirements cannot be met"),
        ({"test_a.py": ""}, ["--extra", "tests"], "the project has no extra 'tests'"),
    ],
)
def test_bad_input_names_its_cause(tmp_path, files, arguments, said):
    write(tmp_path, files)
    done = suite(tmp_path, *arguments)
    assert done.status == 2
    assert said in done.stderr


def test_a_conftest_that_fails_is_a_failure_of_the_cell(tmp_path):
    write(tmp_path, {"conftest.py": "raise RuntimeError('too old')", "test_a.py": "def test_a(): pass"})
    done = suite(tmp_path)
    assert (done.status, [result["reason"] for result in done.results]) == (1, ["RuntimeError: too old"])
