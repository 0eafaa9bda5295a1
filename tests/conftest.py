"""The tests of a worker share one cache, which is cleaned at the end. Set TFMATRIX_TEST_CACHE to keep one between runs.

Tests use only the releases in `tests.support`, and Docker only `ANY`, for each further one costs a build.
"""

import os
import shutil

import pytest
from hypothesis import settings

from runner.domain.environment import Lock
from tests import support
from tests.harness.sides import Harness
from tests.world import World

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """`make test` has two workers. So that nothing is built twice, one takes all that needs Docker, and the other
    all that needs a native environment. Whichever is done first takes the rest.
    """
    for item in items:
        backend = getattr(getattr(item, "callspec", None), "params", {}).get("backend")
        if "engine" in item.fixturenames or backend == "docker":
            item.add_marker(pytest.mark.xdist_group("docker"))
        elif item.get_closest_marker("tensorflow"):
            item.add_marker(pytest.mark.xdist_group("native"))


@pytest.fixture(scope="session", autouse=True)
def cache_folder(tmp_path_factory):
    kept = os.environ.get("TFMATRIX_TEST_CACHE")
    folder = kept or str(tmp_path_factory.mktemp("cache"))
    os.environ["TFMATRIX_CACHE"] = folder
    os.environ.pop("TFMATRIX_BUDGET", None)
    yield folder
    if not kept:
        if os.listdir(folder):
            support.tfmatrix("clean")
        shutil.rmtree(folder)


@pytest.fixture(scope="session", params=["native", "docker"])
def backend(request):
    if request.param == "docker":
        support.require_engine()
    return request.param


@pytest.fixture(scope="session")
def engine():
    """A docker-py client."""
    return support.require_engine()


@pytest.fixture(scope="module")
def harness(tmp_path_factory):
    started = Harness(tmp_path_factory.mktemp("harness"))
    yield started
    started.close()


@pytest.fixture
def world(tmp_path, monkeypatch):
    lock = Lock(
        name="fake",
        hash="0" * 16,
        python=(),
        toolkit=(),
        requirements="",
        wheel=None,
        packages={"python": "3.8"},
    )
    monkeypatch.setattr("runner.environments.locking.known_lock", lambda *_: lock)
    return World(tmp_path)
