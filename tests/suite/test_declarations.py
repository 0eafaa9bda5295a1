"""Each cell gets what the project's own tools would install there."""

import io
import json
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from runner.catalog.index import Index
from runner.catalog.releases import Releases
from runner.domain.axes import Mode, Platform, Target
from runner.domain.errors import InputError
from runner.domain.observation import Observation, Raised
from runner.matrix.cases import CasePath
from runner.matrix.config import Given
from runner.pool import bounds
from runner.suite.hints import hints_for
from runner.suite.project import read_project
from runner.suite.surroundings import Surroundings
from runner.system.cache import Cache
from tests.environments.test_locking import planned
from tests.reports.samples import result
from tests.suite.test_commands import write
from tests.support import tfmatrix

LINUX = Platform.LINUX_X86_64


class Builds:
    """Stands in for the computer. Its builds work only on `pythons`."""

    def __init__(self, folder, pythons=("3.12",)):
        self.cache = Cache()
        self.wheel = folder.parent / f"{folder.name}.whl"
        self.pythons = pythons
        self.asked = []

    def build_wheel(self, folder, files, python):
        self.asked.append((python, dict(files)))
        if python not in self.pythons:
            raise InputError(f"does not build on {python}")
        archive = io.BytesIO()
        with zipfile.ZipFile(archive, "w") as wheel:
            wheel.writestr("lib-1.dist-info/METADATA", "Name: lib\nRequires-Dist: tqdm\n")
            wheel.writestr("lib/a.py", files["lib/a.py"])
            wheel.writestr("renamed/b.py", files["source/b.py"])
        self.wheel.write_bytes(archive.getvalue())
        return self.wheel


def opened(folder, files, computer=None, **options):
    write(folder, files)
    computer = computer or Builds(folder)
    return Surroundings(Given(project=folder), computer, print, for_tests=True, **options)


def recipe_of(surroundings, release):
    planner = planned(surroundings.own)
    return planner.recipe(planner.cell(release, Target.CPU, Mode.AS_WRITTEN))


def usual(surroundings, platform=LINUX):
    return surroundings.usual_release(Releases(Index(Cache(), print)), platform)


def declaring(*dependencies):
    return f'[project]\nname = "mine"\nversion = "1"\ndependencies = {json.dumps(dependencies)}\n'


def test_a_file_for_another_python_or_machine_is_not_installed(tmp_path):
    files = {
        "pyproject.toml": declaring("tensorflow"),
        "tests_requirements.txt": "mock",
        "tests_requirements_36.txt": "numpy<1.20",
        "requirements/test-py3.10.txt": "# Old.\ntomli<2",
        "test-requirements-gpu.txt": "pynvml",
    }
    project = opened(tmp_path, files)
    assert recipe_of(project, "2.18.0").project == ("mock", "pytest")
    on_3_10 = recipe_of(project, "2.15.1")
    (tomli,) = set(on_3_10.project) - {"mock", "pytest"}
    (place,) = (place for place in on_3_10.places if place.requirement == tomli)
    assert str(place) == "requirements/test-py3.10.txt, line 2"


def test_a_bound_on_tensorflow_holds_on_the_python_that_its_marker_names(tmp_path):
    lines = ("tensorflow<2.14; python_version<'3.11'", "tensorflow<2.19; python_version>='3.11'")
    project = opened(tmp_path, {"pyproject.toml": declaring(*lines)})
    header = project.suite().header
    refusals = [
        bounds.unmet_by_release(header, recipe_of(project, release))
        for release in ("2.13.1", "2.15.1", "2.18.0")
    ]
    assert refusals == ["", "your project requires tensorflow<2.14 (pyproject.toml, line 4)", ""]
    assert usual(project) == "2.18.1"


def test_a_files_pin_and_constraints_hold_where_their_markers_say(tmp_path):
    files = {
        "requirements.txt": 'tensorflow-macos==2.13.0 ; sys_platform == "darwin"\n'
        'tensorflow==2.15.1 ; sys_platform == "linux"\nnumpy\n-c limits.txt',
        "limits.txt": "numpy<1.20 ; python_version < '3.8'\nprotobuf<4",
    }
    project = opened(tmp_path, files)
    assert (usual(project), usual(project, Platform.MACOS_ARM64)) == ("2.15.1", "2.13.0")
    recipe = recipe_of(project, "2.15.1")
    assert recipe.is_own_release
    assert (recipe.own, recipe.constraints) == (("numpy",), ("protobuf<4",))
    assert project.requirement_files == ("requirements.txt", "limits.txt")


def test_poetrys_bounds_hold_where_nothing_is_built(tmp_path):
    text = """
        [tool.poetry]
        package-mode = false
        extras = { test = ["mock"] }
        [tool.poetry.dependencies]
        python = "~3.9"
        tensorflow = "~2.13"
        scipy = [{ version = "^1.4", python = "<3.10" }, { version = "^1.11", python = ">=3.10" }]
        mock = { version = "5.1.0", optional = true }
        seaborn = { version = "*", optional = true }
    """
    project = opened(tmp_path, {"pyproject.toml": text})
    recipe = recipe_of(project, usual(project))
    assert (recipe.tensorflow, recipe.python) == ("2.13.1", "3.9")
    names = [line.partition(";")[0] for line in recipe.project]
    assert names == ["mock==5.1.0", "pytest", "scipy<2,>=1.4"]


def test_an_environment_file_counts_where_nothing_else_is_declared(tmp_path):
    text = "dependencies:\n- python=3.9\n- tensorflow=2.13\n- pandas"
    project = opened(tmp_path, {"environment.yml": text})
    recipe = recipe_of(project, usual(project))
    assert (recipe.tensorflow, recipe.python, recipe.own) == ("2.13.1", "3.9", ("pandas",))


PACKAGE = {"setup.py": "", "lib/a.py": "A = 1", "source/b.py": "B = 1"}


@pytest.mark.parametrize(
    ("setup", "tried"), [("", ["3.12", "3.10"]), ("python_requires='<3.11'", ["3.10"])]
)
def test_a_project_that_does_not_build_on_a_new_python_is_built_on_an_old(tmp_path, setup, tried):
    computer = Builds(tmp_path, pythons=("3.10",))
    assert "tqdm" in opened(tmp_path, PACKAGE | {"setup.py": setup}, computer).own.project
    assert [python for python, _ in computer.asked] == tried
    with pytest.raises(InputError, match=r"does not build on 3\.12"):
        opened(tmp_path, {}, computer, python="3.12", today=True)


def test_edited_modules_run_as_edited_and_cost_no_other_build(tmp_path):
    write(tmp_path, PACKAGE)
    base = read_project(tmp_path)
    edited = base.edited(base.files | {"lib/a.py": b"A = 2", "source/b.py": b"B = 2"})
    computer = Builds(tmp_path)
    files = opened(tmp_path, {}, computer, project=edited).project.files
    assert (files["lib/a.py"], files[".tfmatrix/site/renamed/b.py"]) == (b"A = 2", b"B = 2")
    opened(tmp_path, {}, computer, project=edited, python="3.12", today=True)
    assert [seen for _, seen in computer.asked] == [base.files, edited.files]


@pytest.mark.exhaustive
@pytest.mark.tensorflow
def test_a_setup_py_for_an_old_python_runs(tmp_path):
    setup = (
        "import imp\nfrom setuptools import setup\n"
        "setup(name='aged', version='1', py_modules=['aged'], install_requires=['tensorflow<2.16'])"
    )
    write(tmp_path, {"setup.py": setup, "aged.py": "", "s.py": "import aged"})
    done = tfmatrix("s.py", "--project", ".", "--backend", "native", "--json", cwd=tmp_path)
    assert (done.result("s")["verdict"], done.result("s")["tensorflow"]) == ("completed", "2.15.1")


@pytest.mark.parametrize(
    ("module", "option"),
    [
        ("distutils", "--with setuptools"),
        ("pkg_resources", "--with 'setuptools<80'"),
        ("absl", "--with absl-py"),
        ("grpc", "--with grpcio"),
        ("imp", "--with zombie-imp"),
    ],
)
def test_the_hint_for_a_module_names_the_package_that_has_it(module, option):
    error = Raised(types=("builtins.ModuleNotFoundError",), message=f"No module named '{module}'")
    run = Observation(process="fresh", seconds=0, exit_code=1, exceptions=(error,))
    (hint,) = hints_for([result("2.18.0", "o", observation=run)], None, Path("s.py"))
    assert f" {option} adds it" in hint


def test_a_notebook_runs_as_a_script_and_prints_what_jupyter_shows(tmp_path):
    sources = [
        "%matplotlib inline\n!pip install tqdm\nwords = 'é'\n%time count = 2",
        "%%bash\nls",
        "text = '''\n!kept'''\ndisplay(text)",
        "words; words, (count +\n 1)  # A tuple.",
        "count;",
    ]
    cells = [
        {"cell_type": "code", "source": source, "metadata": {}, "outputs": []} for source in sources
    ]
    path = tmp_path / "study.ipynb"
    path.write_text(
        json.dumps({"nbformat": 4, "nbformat_minor": 2, "metadata": {}, "cells": cells})
    )
    said = []
    case = Surroundings(Given(), Builds(tmp_path), said.append).case(CasePath(path))
    printed = subprocess.check_output([sys.executable, "-Xutf8", "-"], input=case.scripts[0].source)
    assert (case.name, printed.decode()) == ("study", "'\\n!kept'\n('é', 3)\n")
    assert [line.split("'")[1] for line in said] == ["!pip install tqdm", "%%bash"]
    planned_by_name = tfmatrix("plan", "study.ipynb", "--tf", "2.18.0", cwd=tmp_path)
    assert planned_by_name.status == 0, planned_by_name.stderr


def test_what_the_tests_import_comes_from_wherever_it_is_declared(tmp_path):
    extras = {
        "tf1": ["tensorflow<2"],
        "tf": ["tensorflow<2.16", "tensorflow-probability"],
        "dev": ["black", "matplotlib<4", "scikit-learn", "six", "tf-keras", "torch", "seaborn"],
    }
    lines = [f"optional-dependencies.{name} = {json.dumps(one)}" for name, one in extras.items()]
    files = {
        "pyproject.toml": declaring() + "\n".join(lines),
        "src/lib/__init__.py": "import six, tf_keras\nfrom . import (\n  plots,  # Drawing.\n)",
        "src/lib/plots.py": "\ufeffimport matplotlib.pyplot as plt\r\ntry:\r\n    import seaborn",
        "src/lib/unused.py": "import black",
        "tests/helpers.py": "from sklearn import svm",
        "tests/test_a.py": "import os, lib, helpers, pandas, a_strangers\nimport torch",
    }
    project = opened(tmp_path, files, today=True, with_imports=True)
    assert project.own.project == (
        *("matplotlib<4", "pandas", "pytest", "scikit-learn"),
        *("tensorflow-probability", "tensorflow<2.16"),
    )
    assert project.taken_for_imports[:2] == [
        "The extra 'tf' is installed, since it holds TensorFlow.",
        "pandas is installed, since tests/test_a.py imports it. Nothing declares it.",
    ]
    assert opened(tmp_path, {}, today=True).own.project == ("pytest",)


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("setup.cfg", "[tool:pytest]\r\naddopts = -n auto\r\n  --cov=lib\r\n  # --html x\r\n"),
        ("pytest.ini", "[pytest]\naddopts=--cov lib --numprocesses=2\n"),
    ],
)
def test_an_upgrade_installs_the_plugins_that_pytests_settings_need(tmp_path, name, settings):
    files = {"pyproject.toml": declaring(), "src/lib/__init__.py": "", name: settings}
    project = opened(tmp_path, files, today=True, with_imports=True)
    assert project.own.project == ("pytest", "pytest-cov", "pytest-xdist")
