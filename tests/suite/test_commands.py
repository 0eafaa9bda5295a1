"""The commands that run a project, on small ones and real TensorFlow."""

import textwrap
import uuid
from xml.etree import ElementTree

import pytest

from tests.support import ANY, NEW, files_in, require_engine, tfmatrix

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
    written = {
        str(path.relative_to(tmp_path))
        for path in files_in(tmp_path)
        if "tfmatrix-tests" not in path.parts
    }
    assert written == set(PROJECT)
    assert (
        "assert half(1.0)[1]"
        in tfmatrix("show", "tests/test_halves.py::test_is_eager", cwd=tmp_path).stdout
    )


def test_modes_reach_the_project_and_an_edit_reruns_it(tmp_path):
    write(tmp_path, PROJECT)
    options = "--mode", "eager,graph", "--", "tests/test_halves.py", "-k", "eager or passes"
    done = suite(tmp_path, *options)
    assert [
        by_name(done, mode=mode)["test_is_eager"]["verdict"] for mode in ("eager", "graph")
    ] == [
        "completed",
        "other-failure",
    ]
    assert (
        "## 1 test with different outcomes" in (tmp_path / "tfmatrix-tests/README.md").read_text()
    )
    assert all(result["reused"] for result in suite(tmp_path, *options).results)
    edited = "import tensorflow as tf\nhalf = tf.function(lambda x: (2.0, True))"
    write(tmp_path, {"src/halves/__init__.py": edited})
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
        (
            {"test_a.py": ""},
            ["--with", "numpy<1", "--with", "numpy>1"],
            "requirements cannot be met",
        ),
        ({"test_a.py": ""}, ["--extra", "tests"], "the project has no extra 'tests'"),
    ],
)
def test_bad_input_names_its_cause(tmp_path, files, arguments, said):
    write(tmp_path, files)
    done = suite(tmp_path, *arguments)
    assert done.status == 2
    assert said in done.stderr


def test_a_conftest_that_fails_is_a_failure_of_the_cell(tmp_path):
    write(
        tmp_path,
        {"conftest.py": "raise RuntimeError('too old')", "test_a.py": "def test_a(): pass"},
    )
    done = suite(tmp_path)
    assert (done.status, [result["reason"] for result in done.results]) == (
        1,
        ["RuntimeError: too old"],
    )


TRAINING = {
    "config.json": '{"scale": 3}',
    "tool.sh": "#!/bin/sh\necho from the tool",
    "shapes/area.py": """
        def area(side, scale):
            print(side * side * scale)
            return 1 / (side - 7)
    """,
    "scripts/train.py": """
        import json, os, subprocess, sys
        from shapes.area import area
        subprocess.check_call(["./tool.sh"])
        os.mkdir("../checkpoints")
        side = int(open("data/side").read())
        try:
            open("data/side", "w").write("0")
        except OSError:
            pass
        area(side, json.load(open("config.json"))["scale"] * int(sys.argv[1]))
    """,
}


@pytest.mark.parametrize("backend", ["native", "docker"])
def test_a_script_runs_in_its_project_with_its_data_and_arguments(tmp_path, backend):
    if backend == "docker":
        require_engine()
    write(tmp_path, {**TRAINING, "data/side": "2", "unique": str(uuid.uuid4())})
    (tmp_path / "tool.sh").chmod(0o755)

    def trained():
        options = (
            "--project",
            ".",
            "--data",
            "data",
            "--tf",
            ANY,
            "--backend",
            backend,
            "--repeat",
            "2",
            "--json",
        )
        return tfmatrix("scripts/train.py", *options, "--", "10", cwd=tmp_path).results[0]

    first = trained()
    assert (first["verdict"], first["observation"]["stdout"]) == (
        "completed",
        "from the tool\n120\n",
    )
    assert "tensorflow-probability" not in first["packages"]
    assert (tmp_path / "data/side").read_text() == "2"
    assert trained()["reused"]
    (tmp_path / "data/side").write_text("7")
    assert 'File "shapes/area.py", line 4' in trained()["observation"]["traceback"]


def test_a_tests_id_stands_for_a_case(tmp_path):
    write(tmp_path, PROJECT)
    words = "tests/test_halves.py::test_is_eager", "--tf", ANY, "--backend", "native"
    done = tfmatrix(*words, "--mode", "eager,graph", "--json", cwd=tmp_path)
    assert done.verdicts("mode") == {("eager",): "completed", ("graph",): "other-failure"}
    assert 'File "tests/test_halves.py", line 10' in done.results[1]["observation"]["traceback"]
    where = "import importlib.util, os; print(os.path.relpath(importlib.util.find_spec('halves').origin))"
    assert (
        tfmatrix("shell", *words, "--", "python", "-c", where, cwd=tmp_path).stdout
        == "src/halves/__init__.py\n"
    )


def test_a_shell_needs_no_case(tmp_path):
    done = tfmatrix(
        "shell", "--tf", ANY, "--backend", "native", "--", "python", "-c", "exit(7)", cwd=tmp_path
    )
    assert done.status == 7


def test_an_old_release_gets_a_pytest_that_the_project_accepts(tmp_path):
    write(tmp_path, {"pytest.ini": "[pytest]\nminversion = 7", "test_a.py": "def test_a(): pass"})
    assert suite(tmp_path).status == 0


@pytest.mark.exhaustive
def test_a_package_that_the_project_does_not_declare_is_not_there(tmp_path):
    write(tmp_path, {"test_a.py": "def test_a(): import tf_keras"})
    done = tfmatrix("test", "--tf", NEW, "--backend", "native", cwd=tmp_path)
    assert (done.status, "--with tf-keras" in done.stdout) == (1, True)
    assert (
        tfmatrix(
            "test", "--tf", NEW, "--backend", "native", "--with", "tf-keras", cwd=tmp_path
        ).status
        == 0
    )
    assert "failed" not in (tmp_path / "tfmatrix-tests/README.md").read_text()


def test_tensorflow_is_known_by_its_usual_name_whichever_wheel_is_installed(tmp_path):
    script = """
        import importlib.metadata
        import tensorflow as tf
        assert importlib.metadata.version("tensorflow") == tf.__version__
    """
    write(tmp_path, {"asks.py": script})
    done = tfmatrix("asks.py", "--tf", NEW, "--backend", "native", "--json", cwd=tmp_path)
    assert [result["verdict"] for result in done.results] == ["completed"]
