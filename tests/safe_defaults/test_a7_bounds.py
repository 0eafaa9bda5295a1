"""Other packages' bounds on TensorFlow hold, so the release is not blamed for a companion."""

import json
import re

import pytest

from tests.servers import OwnIndex, wheel_of
from tests.support import ANY, tfmatrix

pytestmark = pytest.mark.tensorflow

FITTING, TOO_NEW = f"tensorflow=={ANY}", f"tensorflow>{ANY}"
FAILS = "raise ImportError('undefined symbol')"
PACKAGES = {
    **wheel_of("made_for_one", "1.0", {"made_for_one.py": ""}, [FITTING]),
    **wheel_of("made_for_one", "2.0", {"made_for_one.py": FAILS}, [TOO_NEW]),
    **wheel_of("made_for_none", "2.0", {"made_for_none.py": FAILS}, [TOO_NEW]),
    **wheel_of("made_for_gpu", "1.0", {"made_for_gpu.py": ""}, [f"tensorflow-gpu=={ANY}"]),
    **wheel_of("made_for_gpu", "2.0", {"made_for_gpu.py": FAILS}, [f"tensorflow-gpu>{ANY}"]),
}

# What `pip check` does, but that the installed distribution stands for `tensorflow`.
UNMET_BOUNDS = """
import importlib.metadata as metadata, json
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
have = {canonicalize_name(d.metadata["Name"]): d.version for d in metadata.distributions()}
have.setdefault("tensorflow", have.get("tensorflow-cpu"))
needs = [Requirement(line) for d in metadata.distributions() for line in d.requires or ()]
needs = [need for need in needs if not need.marker or need.marker.evaluate({"extra": ""})]
print(json.dumps([str(n) for n in needs if have[canonicalize_name(n.name)] not in n.specifier]))
"""


@pytest.fixture
def run(tmp_path):
    """Runs a script, with an index that also has `PACKAGES`, and returns its one result."""
    with OwnIndex(PACKAGES) as index:

        def run(script, *options, frozen="", release=ANY):
            (tmp_path / "s.py").write_text(script)
            (tmp_path / "frozen.txt").write_text(frozen)
            options += ("-r", "frozen.txt") if frozen else ()
            options += ("--tf", release, "--backend", "native", "--json")
            done = tfmatrix("s.py", *options, cwd=tmp_path, PIP_EXTRA_INDEX_URL=index.url)
            return done.result("s")

        yield run


def declare(folder, *dependencies):
    listed = json.dumps(["tensorflow", *dependencies])
    (folder / "pyproject.toml").write_text(
        f'[project]\nname = "mine"\nversion = "1"\ndependencies = {listed}\n'
    )


def test_a_project_gets_the_versions_that_were_made_for_the_release(run, tmp_path):
    declare(tmp_path, "made-for-one", "made-for-gpu")
    result = run("import made_for_one, made_for_gpu", "--project", ".")
    assert result["verdict"] == "completed"
    assert "tensorflow-gpu" not in result["packages"]


def test_a_frozen_pin_for_another_release_is_moved_and_named(run):
    frozen = "tensorflow-cpu==2.22.1\nmade-for-one==2.0\n"
    result = run("import made_for_one", frozen=frozen)
    assert (result["verdict"], result["packages"]["made-for-one"]) == ("completed", "1.0")
    assert result["moved"] == {"made-for-one": "made-for-one==2.0"}


@pytest.mark.exhaustive
@pytest.mark.parametrize("option", ["--pin", "--with"])
def test_a_version_that_cannot_move_is_refused_with_the_bound_and_its_owner(run, option):
    result = run("import made_for_one", option, "made-for-one==2.0")
    assert result["verdict"] == "unsupported"
    assert re.search(rf"made-for-one\S* needs {TOO_NEW}", result["reason"])


def test_the_release_is_not_blamed_for_a_package_that_had_to_be_left_out(run):
    frozen = "tensorflow-cpu==2.22.1\nmade-for-none==2.0\n"
    result = run("import made_for_none", frozen=frozen)
    assert result["verdict"] == "unsupported"
    assert f"needs {TOO_NEW}" in result["reason"]
    assert run("print(1)", frozen=frozen)["verdict"] == "completed"


@pytest.mark.exhaustive
def test_a_project_on_2_15_gets_tf_keras_and_tensorflow_text_for_2_15(run, tmp_path):
    declare(tmp_path, "tensorflow-hub", "tensorflow-text", "packaging")
    script = f"import tensorflow_hub, tensorflow_text\n{UNMET_BOUNDS}"
    result = run(script, "--project", ".", release="2.15.1")
    assert result["observation"]["stdout"] == "[]\n"
    assert result["packages"]["tf-keras"].startswith("2.15.")


@pytest.mark.exhaustive
def test_a_frozen_tensorflow_text_moves_with_the_release(run):
    frozen = "tensorflow-cpu==2.18.0\ntensorflow-text==2.18.1\n"
    result = run(f"import tensorflow_text\n{UNMET_BOUNDS}", frozen=frozen, release="2.22.1")
    assert result["observation"]["stdout"] == "[]\n"
    assert result["moved"] == {"tensorflow-text": "tensorflow-text==2.18.1"}
