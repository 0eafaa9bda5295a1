"""Plans for whole projects, against a small index whose every release is known."""

import tomllib
from textwrap import dedent

import pytest

from runner.domain.errors import InputError
from runner.domain.upgrade import Blocker, BlockerKind, Route
from runner.upgrade.declarations import requirement_files
from runner.upgrade.declarations.planning import plan
from runner.upgrade.declarations.situation import Move
from runner.upgrade.declarations.starting import start_of
from tests.upgrade.declarations.small_index import RELEASES, SmallIndex

START = Route("2.15.1", 2, "3.10")
LATEST = Route("2.22.1", 3, "3.12")
TF_KERAS = Route("2.22.1", 2, "3.12")
SAME_PYTHON = Route("2.22.1", 3, "3.10")
EARLIER = Route("2.19.1", 3, "3.10")
PINS = "tensorflow==2.15.1\nnumpy==1.26.4\n"
NEW_PINS = "tensorflow==2.22.1\nnumpy==2.5.5\n"


def files_of(texts):
    texts = {"requirements.txt": texts} if isinstance(texts, str) else texts
    return {path: dedent(text).encode() for path, text in texts.items()}


def planned(texts, route=LATEST, index=None, **more):
    return plan(index or SmallIndex(), files_of(texts), Move(start=START, route=route, **more))


def text(result, path="requirements.txt"):
    return result.files[path].decode()


def places(result):
    return [(one.file, one.line, one.fixed) for one in result.blockers]


def asked(kind, subject):
    return (Blocker(kind=kind, file="a.py", line=3, cause="It failed.", subject=subject),)


def test_every_bound_in_the_way_moves_at_once_and_no_other():
    project = """\
        [project]
        requires-python = ">=3.9,<3.12"
        dependencies = [
          "tensorflow>=2.13,<2.16",  # Why.
          "numpy<2",
          'protobuf < 5',
          "bars<4.5",
          "tensorflow-addons",
          "keras~=2.15",
        ]
        """
    result = planned({"pyproject.toml": project})
    assert text(result, "pyproject.toml") == dedent("""\
        [project]
        requires-python = ">=3.9,<3.13"
        dependencies = [
          "tensorflow>=2.22,<2.23",  # Why.
          "numpy>=2,<2.6",
          'protobuf < 8',
          "bars<4.5",
          "keras~=3.16",
        ]
        """)
    assert places(result) == [("pyproject.toml", line, True) for line in (2, 4, 5, 6, 8, 9)]
    assert "TensorFlow 2.22.1 needs protobuf>=6" in result.blockers[3].cause
    assert [edit.description for edit in result.edits][-2:] == [
        "Drop tensorflow-addons",
        "Change keras~=2.15 to keras~=3.16",
    ]
    assert result.resolves


def test_a_project_that_is_there_already_is_left_alone():
    result = planned(NEW_PINS + "bars==4.0\n")
    assert (text(result), result.blockers, result.edits, result.notes) == (
        NEW_PINS + "bars==4.0\n",
        (),
        (),
        (),
    )


@pytest.mark.parametrize(
    ("line", "route", "new", "cause"),
    [
        ("fast-text==1.0", LATEST, "fast-text==1.1", "no wheel for Python 3.12"),
        ("fast-text==1.0", SAME_PYTHON, "fast-text==1.0", ""),
        ("tables==2.1.0", LATEST, "tables==2.3.3", "built for NumPy 1"),
        ("tables<2", SAME_PYTHON, "tables<3", "built for NumPy 1"),
        ("tables==2.2.0", LATEST, "tables==2.2.0", ""),
        (
            "tensorboard==2.15.0",
            LATEST,
            "tensorboard==2.22.0",
            "tensorboard==2.15.0 needs protobuf<5",
        ),
        (
            "tensorflow-probability==0.23.0",
            LATEST,
            "tensorflow-probability==0.25.0",
            "works only with",
        ),
        (
            'fast-text==1.0; python_version < "3.11"',
            LATEST,
            'fast-text==1.0; python_version < "3.11"',
            "",
        ),
        ("windows-only==1.0", LATEST, "windows-only==1.0", ""),
    ],
)
def test_a_pin_moves_only_for_a_reason_and_to_the_nearest_major_version(line, route, new, cause):
    result = planned(f"{PINS}{line}\n", route)
    assert new in text(result).splitlines()
    causes = [one.cause for one in result.blockers if one.line == 3]
    assert [cause in one for one in causes] == ([True] if cause else [])
    assert result.resolves


def test_a_release_that_allows_numpy_1_keeps_it_for_a_pin_that_was_built_for_it():
    result = planned("tensorflow==2.15.1\ntables==1.5.3\n", EARLIER)
    assert text(result) == "tensorflow==2.19.1\nnumpy==1.26.4\ntables==1.5.3\n"


@pytest.mark.parametrize(
    ("line", "release", "new"),
    [
        ("tensorflow>=2.13", "2.19.1", "tensorflow>=2.19,<2.20"),
        ("tensorflow", "2.19.0", "tensorflow>=2.19.0,<=2.19.0"),
        ("tensorflow~=2.13", "2.19.1", "tensorflow>=2.19,<2.20"),
        ("tensorflow-cpu<2.16", "2.19.1", "tensorflow-cpu>=2.19,<2.20"),
        ("tensorflow-gpu==2.15.*", "2.19.1", "tensorflow==2.19.*"),
        ("tensorflow[and-cuda]~=2.15.0", "2.19.1", "tensorflow[and-cuda]~=2.19.1"),
    ],
)
def test_pip_is_made_to_pick_the_routes_release(line, release, new):
    assert text(planned(f"{line}\nnumpy<2\n", Route(release, 3, "3.10"))) == f"{new}\nnumpy<2\n"


def test_a_limit_that_pip_does_not_know_is_written_also_for_newer_pythons():
    on_the_route = planned("tensorflow<2.16\nnumpy\n")
    on_a_newer_python = planned("tensorflow<2.16\nnumpy\n", SAME_PYTHON)
    assert (
        text(on_the_route) == text(on_a_newer_python) == "tensorflow>=2.22,<2.23\nnumpy>=2,<2.6\n"
    )
    assert [one.line for one in on_the_route.blockers] == [1, 2]
    assert [one.line for one in on_a_newer_python.blockers] == [1]


def test_the_floor_rises_when_only_another_bound_held_the_old_release():
    result = planned("tensorflow>=2.4\nkeras<3\nnumpy>=2,<2.6\n")
    assert text(result) == "tensorflow>=2.22\nkeras<4\nnumpy>=2,<2.6\n"
    assert places(result) == [("requirements.txt", 2, True)]


def test_what_the_route_lacks_is_added_in_the_projects_style():
    source = "import distutils.version\nimport absl\nimport tensorboard\ntry:\n    import imp\nexcept ImportError:\n    pass\n"
    result = planned({"requirements.txt": PINS, "a.py": source}, TF_KERAS)
    assert (
        text(result)
        == "tensorflow==2.22.1\ntf-keras==2.22.0\nsetuptools==84.0.0\ntensorboard==2.22.0\nnumpy==2.5.5\n"
    )
    assert [(one.subject, one.line) for one in result.blockers if one.file == "a.py"] == [
        ("setuptools", 1),
        ("tensorboard", 3),
    ]


@pytest.mark.parametrize(
    ("line", "source", "added"),
    [
        ("bars", "import pkg_resources", ["setuptools<80"]),
        ("bars", "callbacks = [keras.callbacks.TensorBoard(folder)]", ["tensorboard"]),
        ("bars", "# TensorBoard(folder)", []),
        ("tensorflow-probability", "", ["tf-keras>=2.22,<2.23", "setuptools"]),
    ],
)
def test_undeclared_needs_are_added(line, source, added):
    result = planned({"requirements.txt": f"tensorflow<2.16\nnumpy<2\n{line}\n", "a.py": source})
    assert text(result).splitlines()[1:-2] == added


def test_a_package_that_cannot_come_along_is_dropped_or_reported_with_its_import():
    pins = PINS + "old-layers\n"
    assert text(planned(pins)) == NEW_PINS
    result = planned(
        {"requirements.txt": pins, "m/a.py": "import os\nimport os, old_layers.x as y\n"}
    )
    assert text(result) == NEW_PINS + "old-layers\n"
    assert places(result)[2:] == [("requirements.txt", 3, False), ("m/a.py", 2, False)]
    assert "old-layers==1.0 needs tensorflow<2.16" in result.blockers[-1].cause
    assert not result.resolves


@pytest.mark.parametrize(
    ("path", "source"),
    [
        ("a.py", "from tensorflow_addons.layers import Snake"),
        ("a.py", "def f():\r\n    m = importlib.import_module('tensorflow_addons')"),
        ("a.ipynb", '{"source": [\n  "import tensorflow_addons as tfa\\n"]}'),
    ],
)
def test_a_dead_package_that_installs_stays_a_blocker_while_it_is_imported(path, source):
    result = planned({"requirements.txt": PINS + "tensorflow-addons\n", path: source}, SAME_PYTHON)
    assert "tensorflow-addons" in text(result)
    assert [one.file for one in result.blockers if not one.fixed] == ["requirements.txt", path]
    assert result.resolves


def test_a_dependency_that_holds_numpy_back_is_named():
    project = "tensorflow<2.16\nkernels\n"
    result = planned(project, before={"kernels": "2.0"})
    assert text(result) == "tensorflow>=2.22,<2.23\nnumpy>=2,<2.6\nkernels<=1.0\n"
    assert "must go back to 1.0: kernels==2.0 needs numpy<2" in result.blockers[-1].cause
    (note,) = planned(project, before={"kernels": "1.0"}).notes
    assert note.startswith("pip will take kernels 1.0, and not 2.0: kernels==2.0 needs numpy<2")


@pytest.mark.parametrize(
    ("line", "need", "new"),
    [
        ("bars==4.0", asked(BlockerKind.BOUND, "bars"), "bars==4.9"),
        ("tables", asked(BlockerKind.BOUND, "tables"), "tables<2.3"),
        ("tracker==1.0", asked(BlockerKind.BOUND, "tables"), "tracker==2.0"),
        ("setuptools", asked(BlockerKind.DEPENDENCY, "setuptools<80"), "setuptools<80"),
    ],
)
def test_what_a_run_has_shown_changes_the_versions(line, need, new):
    result = planned(f"{PINS}{line}\n", asked=need, before={"tables": "1.5.3"})
    assert text(result) == f"{NEW_PINS}{new}\n"


def test_a_need_that_the_index_lacks_does_not_resolve():
    assert not planned(PINS, asked=asked(BlockerKind.DEPENDENCY, "unheard-of")).resolves


def test_hashes_follow_their_pins_and_new_packages_get_both():
    pins = "numpy==1.26.4 \\\n    --hash=sha256:aa \\\n    --hash=sha256:bb\n    # via tensorflow\ntensorflow==2.15.1 \\\n    --hash=sha256:cc\n"
    result = planned("# Made by pip-compile\n" + pins)
    expected = ["numpy==2.5.5 \\\n    --hash=sha256:numpy255\n    # via tensorflow"]
    for name, version in [
        ("tensorflow", "2.22.1"),
        ("absl-py", "2.5.0"),
        ("keras", "3.16.0"),
        ("protobuf", "7.1.0"),
    ]:
        expected.append(
            f"{name}=={version} \\\n    --hash=sha256:{(name + version).replace('.', '').replace('-', '')}"
        )
    assert text(result) == "\n".join(["# Made by pip-compile", *expected, ""])
    assert "run that again" in result.notes[0]


def test_all_files_and_extras_agree_and_those_for_another_tensorflow_stay():
    project = {
        "setup.py": "setup(install_requires=['tensorflow<2.16', 'numpy<2'], extras_require={'old': ['tensorflow==2.13.1', 'numpy==1.23.5'], 'data': ['tables==1.5.3']})\n",
        "requirements.txt": "-c constraints.txt\ntensorflow==2.15.1\nnumpy\n",
        "constraints.txt": "numpy==1.26.4\nfast-text==1.0\n",
        "requirements-dev.txt": "-r requirements.txt\ntables==1.5.3\n",
        "tox.ini": "[testenv]\ndeps = tensorflow==2.15.1\n",
    }
    result = planned(project)
    assert text(result, "setup.py") == project["setup.py"].replace(
        "tensorflow<2.16", "tensorflow>=2.22,<2.23"
    ).replace("numpy<2'", "numpy>=2,<2.6'").replace("1.5.3", "2.3.3")
    assert text(result) == "-c constraints.txt\ntensorflow==2.22.1\nnumpy\n"
    assert text(result, "constraints.txt") == "numpy==2.5.5\nfast-text==1.0\n"
    assert text(result, "requirements-dev.txt") == "-r requirements.txt\ntables==2.3.3\n"
    assert result.notes == ("The patch leaves other bounds on TensorFlow as they are: tox.ini:2.",)
    assert requirement_files(files_of(project)) == ["requirements.txt"]


def test_poetry_keeps_its_style_and_can_still_be_locked():
    project = """\
        [tool.poetry.dependencies]
        python = "^3.9"
        numpy = "^1.26"
        tables = { version = "^1.5", optional = true }
        tensorflow-macos = { version = "~2.15", platform = "darwin" }
        tensorflow = { version = "~2.15", platform = "linux" }
        """
    result = planned({"pyproject.toml": project, "poetry.lock": ""}, TF_KERAS)
    assert text(result, "pyproject.toml") == dedent("""\
        [tool.poetry.dependencies]
        python = "^3.10"
        numpy = ">=2,<2.6"
        tables = { version = "^2.3", optional = true }
        tensorflow = [{ version = "~2.22", platform = "darwin" }, { version = "~2.22", platform = "linux" }]
        tf-keras = ">=2.22,<2.23"
        """)
    assert "`poetry lock`" in result.notes[0]


def test_condas_file_moves_with_its_python_and_its_pip_list():
    project = "dependencies:\n  - python=3.10\n  - cudatoolkit=11.2\n  - conda-forge::numpy=1.26\n  - tensorflow=2.15.1=cpu_py310h1_0\n  - pip:\n    - tensorflow-addons\n"
    result = planned({"environment.yml": project, ".python-version": "3.10.4\n"})
    assert (
        text(result, "environment.yml")
        == "dependencies:\n  - python=3.12\n  - cudatoolkit=11.2\n  - conda-forge::numpy=2.5\n  - tensorflow=2.22.1\n"
    )
    assert text(result, ".python-version") == "3.12\n"


def test_a_project_with_no_declarations_gets_a_file_only_for_what_it_needs():
    assert text(planned({"a.py": ""}, TF_KERAS)) == "tf-keras>=2.22,<2.23\nnumpy>=2,<2.6\n"


def test_the_questions_do_not_grow_with_the_pins_that_stay():
    counts = []
    for staying in (
        "",
        "bars==4.0\nabsl-py==1.4.0\nsetuptools==79.0.0\ntables==2.2.0\nfast-text==1.1\n",
    ):
        index = SmallIndex()
        assert (
            text(planned(f"{PINS}keras==2.15.0\n{staying}", index=index))
            == f"{NEW_PINS}keras==3.16.0\n{staying}"
        )
        counts.append(len(index.questions))
    assert counts[0] == counts[1] <= 5


@pytest.mark.parametrize(
    ("project", "release", "python"),
    [
        ("tensorflow==2.15.0", "2.15.0", "3.10"),
        ("tensorflow-cpu>=2.4,<2.16", "2.15.1", "3.10"),
        ("tensorflow\nkeras<3", "2.15.1", "3.10"),
        ("tensorflow\nkeras==2.13.1", "2.13.1", "3.10"),
        ("tensorflow\nnumpy<2", "2.19.1", "3.12"),
        ("tensorflow\nfast-text==1.0", "2.22.1", "3.11"),
        ("old-layers", "2.15.1", "3.10"),
        ("tensorflow\ntensorflow-addons", "2.15.1", "3.10"),
        ("tensorflow\ntensorflow-probability==0.21.0", "2.13.1", "3.10"),
        ("tensorflow==2.15.1\nwindows-only", "2.15.1", "3.10"),
        (
            "tensorflow==2.13.1; sys_platform == 'win32'\ntensorflow==2.15.0; sys_platform == 'linux'",
            "2.15.0",
            "3.10",
        ),
        ({"requirements.txt": "tensorflow<2.16", ".python-version": "3.9.7"}, "2.15.1", "3.9"),
        (
            {
                "setup.py": "setup(python_requires='>=3.11', extras_require={'tf': ['tensorflow<2.14']})"
            },
            "2.13.1",
            "3.11",
        ),
        (
            {
                "setup.py": "setup(install_requires=['tensorflow'])",
                "requirements.txt": "tensorflow==2.13.1",
            },
            "2.13.1",
            "3.10",
        ),
        (
            {
                "requirements.txt": "tensorflow",
                "uv.lock": '[[package]]\nname = "tensorflow"\nversion = "2.15.0"\n',
            },
            "2.15.0",
            "3.10",
        ),
        ({"a.py": ""}, "2.22.1", "3.12"),
    ],
)
def test_the_start_is_what_the_project_pins_or_allows(project, release, python):
    start = start_of(SmallIndex(), files_of(project), RELEASES)
    assert (start.release, start.python) == (release, python)


def test_a_bound_that_allows_no_release_is_an_error_with_its_place():
    with pytest.raises(
        InputError, match=r"requirements.txt:2: tensorflow==1.4 allows no release.*--from"
    ):
        start_of(SmallIndex(), files_of("bars\ntensorflow==1.4"), RELEASES)
    assert (
        start_of(SmallIndex(), files_of("tensorflow==1.4"), ["2.13.1"], is_given=True).release
        == "2.13.1"
    )


def test_two_extras_of_poetry_do_not_add_one_key_twice():
    project = """\
        [tool.poetry.dependencies]
        python = "^3.10"
        tensorflow = {version = "~2.15", optional = true}
        tensorflow-cpu = {version = "~2.15", optional = true}

        [tool.poetry.extras]
        tensorflow = ["tensorflow"]
        tensorflow-cpu = ["tensorflow-cpu"]
        """
    edited = tomllib.loads(text(planned({"pyproject.toml": project}, TF_KERAS), "pyproject.toml"))
    assert "tf-keras" in edited["tool"]["poetry"]["dependencies"]


def test_a_limit_for_an_extra_goes_into_the_main_declaration_of_that_package():
    project = """\
        [tool.poetry.dependencies]
        python = "^3.10"
        numpy = ">=1.20"
        tensorflow = {version = "~2.15", optional = true}

        [tool.poetry.extras]
        tensorflow = ["tensorflow"]
        """
    edited = tomllib.loads(text(planned({"pyproject.toml": project}), "pyproject.toml"))
    assert "<" in edited["tool"]["poetry"]["dependencies"]["numpy"]


def test_a_package_that_was_lifted_for_a_failure_is_not_held_back_again_for_an_extra():
    project = """\
        [project]
        dependencies = ["bars==4.0"]
        [project.optional-dependencies]
        tf = ["tensorflow==2.15.1"]
        """
    result = planned({"pyproject.toml": project}, TF_KERAS, asked=asked(BlockerKind.BOUND, "bars"))
    edited = text(result, "pyproject.toml")
    assert result.resolves and "bars==4.9" in edited and "tf-keras" in edited
