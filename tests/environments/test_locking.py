"""Locks against the real index. Nothing here installs TensorFlow."""

import json
import shutil
import uuid
from pathlib import Path

import pytest
from msgspec.structs import replace
from packaging.version import Version

from runner.backends.native import NativeBackend
from runner.catalog.data import catalog
from runner.catalog.index import Index
from runner.catalog.recipes import recipe_for
from runner.catalog.releases import Releases
from runner.domain.axes import Cell, Mode, Platform, Target, Variant
from runner.domain.case import Header
from runner.domain.environment import Build, Lock
from runner.domain.errors import MachineError, UnsupportedError
from runner.domain.own_packages import OwnPackages
from runner.environments import locking
from runner.environments.conflicts import ConflictError
from runner.environments.provisioner import Provisioner
from runner.matrix.config import Matrix, Selection
from runner.matrix.planning import Planner
from runner.matrix.values import words
from runner.pool import bounds
from runner.system.cache import Cache
from runner.system.cancel import Cancellation
from tests.servers import IndexFront, OwnIndex, closed_address, source_of, wheel_of
from tests.support import NEW, ROOT


class Impatient(Cancellation):
    def sleep(self, seconds):
        """Retries follow each other at once."""


@pytest.fixture
def provisioner():
    return Provisioner("locking", Cache(), Impatient(), "test", time_limit=600)


def recipe(tensorflow=NEW, **pins):
    return recipe_for(
        Releases(Index(Cache(), print)), tensorflow, Target.CPU, Platform.LINUX_X86_64, pins
    )


def locked(provisioner, recipe):
    return locking.lock_for(provisioner, NativeBackend(Cache()).builder, recipe)


def derived(provisioner, recipe, base, extras):
    return locking.derived_lock(provisioner, NativeBackend(Cache()).builder, recipe, base, extras)


def changes(provisioner, lock):
    plain = locked(provisioner, recipe()).packages
    return {name: version for name, version in lock.packages.items() if plain.get(name) != version}


def test_a_pin_may_be_of_any_date_and_moves_nothing_else(provisioner):
    assert changes(provisioner, locked(provisioner, recipe(keras="3.16.0"))) == {"keras": "3.16.0"}


@pytest.mark.exhaustive
def test_what_a_late_pin_newly_needs_is_of_the_pins_own_day(provisioner):
    """typing-inspection did not exist in 2024. It also needs typing-extensions, which is there already and stays."""
    lock = locked(provisioner, recipe(pydantic="2.11.5"))
    expected = {
        "pydantic": "2.11.5",
        "pydantic-core": "2.33.2",
        "typing-inspection": "0.4.1",
        "annotated-types": "0.7.0",
    }
    assert changes(provisioner, lock) == expected


def test_a_cases_package_takes_its_first_wheel_after_the_day(provisioner):
    base = locked(provisioner, recipe())
    lock = derived(provisioner, recipe(), base, ["pytz", "typing-inspection>=0.4"])
    assert changes(provisioner, lock) == {"pytz": "2024.2", "typing-inspection": "0.4.0"}


def test_a_cases_package_may_come_from_source(provisioner):
    lock = derived(provisioner, recipe(), locked(provisioner, recipe()), ["docopt"])
    assert (changes(provisioner, lock), list(lock.layer().sources)) == (
        {"docopt": "0.6.2"},
        ["docopt"],
    )


@pytest.mark.parametrize(
    ("pins", "why"),
    [
        (
            {"keras": "3.0.0"},
            "keras==3.0.0 does not go with TensorFlow 2.18.0, which needs keras>=3.5.0",
        ),
        (
            {"keras": "99"},
            "the package index has no keras==99 for Python 3.12, on which TensorFlow 2.18.0 runs",
        ),
        (
            {"pandas": "2.2.3", "pytz": "2019.3"},
            "pytz==2019.3 does not go with pandas==2.2.3 on TensorFlow 2.18.0",
        ),
    ],
)
def test_a_pin_that_cannot_be_met_is_explained_in_our_words(provisioner, pins, why):
    with pytest.raises(ConflictError) as refusal:
        locked(provisioner, recipe(**pins))
    assert str(refusal.value) == f"the pins cannot be met: {why}"


def planned(own, platform=Platform.LINUX_X86_64, other=None):
    matrix = Matrix(path=Path("matrix.yaml"), axes=Selection())
    return Planner(
        matrix, Releases(Index(Cache(), print)), lambda target: platform, own, lambda target: other
    )


def own_lock(provisioner, own, tensorflow=NEW):
    planner = planned(own)
    return locked(
        provisioner, planner.recipe(planner.cell(tensorflow, Target.CPU, Mode.AS_WRITTEN))
    )


def test_a_project_gets_what_it_declares_and_the_newest_pytest(provisioner):
    lock = own_lock(provisioner, OwnPackages(project=("pytest", "tqdm"), is_project=True))
    assert not {"tf-keras", "tensorflow-probability"} & lock.packages.keys()
    assert "tf-keras" in lock.layer().removed
    assert Version(lock.packages["pytest"]) >= Version("9")
    assert changes(provisioner, lock).keys() == {"pytest", "pluggy", "iniconfig", "tqdm"}
    assert lock.packages["tqdm"] == "4.67.1"


def test_a_companion_that_a_project_needs_is_the_releases_own(provisioner):
    """tensorflow-hub asks for any tf-keras, and 2.17 of that came out within a month of TensorFlow 2.16.2."""
    lock = own_lock(
        provisioner, OwnPackages(project=("tensorflow-hub",), is_project=True), "2.16.2"
    )
    assert lock.packages["tf-keras"] == "2.16.0"


@pytest.mark.parametrize(
    ("own", "why"),
    [
        (OwnPackages(added=("numpy<1.20",)), "numpy<1.20 has no wheel for Python 3.12"),
        (
            OwnPackages(added=("keras<3",)),
            "keras<3 does not go with TensorFlow 2.18.0, which needs keras>=3.5.0",
        ),
        (
            OwnPackages(label="a.txt", unfetched=("keras",)),
            "they take keras from a source of their own",
        ),
    ],
)
def test_a_bound_that_cannot_be_met_is_explained_in_our_words(provisioner, own, why):
    with pytest.raises(ConflictError, match=f"the requirements cannot be met: {why}"):
        own_lock(provisioner, own)


@pytest.mark.parametrize(
    ("header", "variables"),
    [(Header(dependencies=("jax",)), ()), (Header(), (("KERAS_BACKEND", "jax"),))],
)
def test_a_back_end_brings_its_packages_of_the_day(provisioner, header, variables):
    old = recipe("2.16.1")
    cell = Cell("2.16.1", Target.CPU, old.platform, Mode.AS_WRITTEN, Variant(env=variables))
    base = locked(provisioner, old)
    lock = derived(
        provisioner, old, base, bounds.extras(bounds.dependencies(header, cell), old, base)
    )
    assert (lock.packages["jax"], lock.packages["jaxlib"]) == ("0.4.26", "0.4.26")


@pytest.mark.parametrize("back_end", ["jax", "numpy"])
def test_scipy_comes_with_a_back_end_that_imports_jax(back_end):
    cell = Cell(
        NEW,
        Target.CPU,
        Platform.LINUX_X86_64,
        Mode.AS_WRITTEN,
        Variant(env=(("KERAS_BACKEND", back_end),)),
    )
    assert "scipy" in bounds.dependencies(Header(), cell)


def test_keras_2_never_stands_in_for_another_back_end():
    lock = Lock(
        name="",
        hash="",
        python=(),
        toolkit=(),
        requirements="",
        wheel=None,
        packages={"python": "3.10", "keras": "2.15.0"},
    )
    cell = Cell(
        NEW,
        Target.CPU,
        Platform.LINUX_X86_64,
        Mode.AS_WRITTEN,
        Variant(env=(("KERAS_BACKEND", "torch"),)),
    )
    assert "torch needs Keras 3" in bounds.unmet_by_lock(Header(), cell, recipe(), lock)
    assert not bounds.unmet_by_lock(Header(dependencies=("keras-core",)), cell, recipe(), lock)


@pytest.mark.exhaustive
def test_a_cache_with_a_space_in_its_path_locks_a_source_package(tmp_path, provisioner):
    base = locked(provisioner, recipe())
    spaced = Provisioner(
        "locking", Cache(tmp_path / "my cache"), Impatient(), "test", time_limit=600
    )
    shutil.copytree(Cache().locks, spaced.cache.locks, ignore=shutil.ignore_patterns("needs-*"))
    assert changes(provisioner, derived(spaced, recipe(), base, ["docopt"])) == {"docopt": "0.6.2"}


@pytest.mark.exhaustive
def test_tensorflow_datasets_gets_promise_from_its_source(provisioner):
    lock = derived(provisioner, recipe(), locked(provisioner, recipe()), ["tensorflow-datasets"])
    assert "promise" in lock.layer().sources


def test_bounds_are_held_against_the_release_that_a_custom_build_is_like(provisioner, tmp_path):
    ((name, content),) = wheel_of("tensorflow", "9.0", {"tensorflow/a.py": ""}, ["six"]).items()
    (tmp_path / name).write_bytes(content)
    build = Build("mine", str(tmp_path / name), name, NEW)
    packages = locked(provisioner, recipe(build, **{"tf-keras": "2.18.0"})).packages
    assert (packages["tensorflow"], "six" in packages) == ("9.0", True)
    with pytest.raises(ConflictError, match=r"tf-keras\S* needs tensorflow>=2.19"):
        locked(provisioner, recipe(build, **{"tf-keras": "2.19.0"}))


def test_a_young_release_takes_nothing_newer_than_the_catalog():
    assert recipe("2.22.1").cutoff[:10] <= str(catalog().checked_on)
    assert recipe().cutoff[:10] == "2024-11-24"


def test_on_a_mac_a_release_with_no_wheel_for_its_engine_goes_to_the_mac_itself():
    planner = planned(None, platform=Platform.LINUX_AARCH64, other=Platform.MACOS_ARM64)
    filters = Selection(
        tensorflow=tuple(words("2.1,2.9,2.18", "--tf")), targets=(Target.CPU,), modes=(Mode.EAGER,)
    )
    assert [(cell.tensorflow, cell.platform) for cell in planner.cells(filters)] == [
        ("2.1.4", "linux-aarch64"),
        ("2.9.2", "macos-arm64"),
        ("2.18.1", "linux-aarch64"),
    ]


@pytest.mark.exhaustive
def test_an_extra_index_with_no_upload_times_changes_no_lock(provisioner, monkeypatch):
    plain = locked(provisioner, recipe())
    private = wheel_of("only_ours", "1.0", {"only_ours.py": ""})
    with OwnIndex(private, uploaded="", mirrored=("six", "wrapt")) as index:
        monkeypatch.setenv("PIP_EXTRA_INDEX_URL", index.url)
        assert (
            locked(provisioner, replace(recipe(), tensorflow=f"again-{uuid.uuid4().hex}")).hash
            == plain.hash
        )
        assert changes(provisioner, own_lock(provisioner, OwnPackages(added=("only-ours",)))) == {
            "only-ours": "1.0"
        }


def test_an_extra_index_that_hides_a_package_of_the_day_is_named(provisioner, monkeypatch):
    with OwnIndex(
        wheel_of("six", "99", {"six.py": ""}), login="me:hidden-word", uploaded=""
    ) as index:
        monkeypatch.setenv("PIP_EXTRA_INDEX_URL", index.url)
        with pytest.raises(
            MachineError,
            match=rf"the extra index http://\*\*\*@127.0.0.1:{index.port}/simple lists six",
        ):
            locked(provisioner, replace(recipe(), tensorflow="hidden"))


@pytest.mark.parametrize(
    ("files", "why"),
    [
        (
            {"setup.py": "raise RuntimeError('it wants a compiler')"},
            "RuntimeError: it wants a compiler",
        ),
        (
            {"pyproject.toml": "[build-system]\nrequires = ['x @ http://127.0.0.1:9/x.whl']"},
            "no package of the index",
        ),
    ],
)
def test_a_source_package_that_does_not_build_says_why(provisioner, monkeypatch, files, why):
    base = locked(provisioner, recipe())
    with OwnIndex(source_of("unbuilt", "1.0", files)) as index:
        monkeypatch.setenv("PIP_EXTRA_INDEX_URL", index.url)
        with pytest.raises(ConflictError, match=f"unbuilt==1.0 does not build: .*{why}"):
            derived(provisioner, recipe(), base, ["unbuilt"])


@pytest.mark.parametrize("fault", [401, 403, 404, 503, "refused", "offline"])
def test_an_index_that_does_not_answer_is_never_unsupported(provisioner, monkeypatch, fault):
    base, pinned = locked(provisioner, recipe()), recipe(keras="3.7.0", tabulate="0.8.9")
    plain = recipe()
    with IndexFront(lambda front, request: fault) as front:
        monkeypatch.setenv(
            "UV_DEFAULT_INDEX",
            f"http://{front.address}" if isinstance(fault, int) else closed_address(),
        )
        monkeypatch.setenv("UV_HTTP_RETRIES", "0")
        monkeypatch.setenv("UV_OFFLINE", str(int(fault == "offline")))
        with pytest.raises(MachineError):
            locked(provisioner, pinned)
        with pytest.raises(MachineError):
            derived(provisioner, plain, base, ["tabulate"])


@pytest.mark.exhaustive
@pytest.mark.parametrize("tensorflow", ["2.0.0", "2.22.0"])
def test_a_release_still_resolves_to_the_lock_that_stored_results_name(provisioner, tensorflow):
    stored = (
        ROOT / f"tests/store/schema-1/data/bijector-tanh-nan/{tensorflow}-cpu-linux-x86_64.json"
    )
    assert (
        locked(provisioner, recipe(tensorflow)).hash
        == json.loads(stored.read_text())["results"][0]["lock_hash"]
    )


@pytest.mark.exhaustive
def test_a_pin_with_no_wheel_is_taken_only_if_it_builds_with_no_compiler(provisioner):
    assert changes(provisioner, locked(provisioner, recipe(wrapt="1.14.1"))) == {"wrapt": "1.14.1"}
    with pytest.raises(UnsupportedError, match=r"grpcio==1.48.2 has no wheel for Python 3.12"):
        locked(provisioner, recipe(grpcio="1.48.2"))
