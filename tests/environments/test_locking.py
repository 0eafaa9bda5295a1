"""Locks against the real index. Nothing here installs TensorFlow."""

import json

import pytest

from runner.catalog.index import Index
from runner.catalog.recipes import recipe_for
from runner.catalog.releases import Releases
from runner.environments import locking
from runner.environments.provisioner import Provisioner
from runner.model.axes import Platform, Target
from runner.model.errors import MachineError, UnsupportedError
from runner.system.cache import Cache
from runner.system.cancel import Cancellation
from tests.servers import IndexFront, closed_address
from tests.support import NEW, ROOT


class Impatient(Cancellation):
    def sleep(self, seconds):
        """Retries follow each other at once."""


@pytest.fixture
def provisioner():
    return Provisioner("locking", Cache(), Impatient(), "test", time_limit=600)


def recipe(tensorflow=NEW, **pins):
    return recipe_for(Releases(Index(Cache(), print)), tensorflow, Target.CPU, Platform.LINUX_X86_64, pins)


def changes(provisioner, lock):
    plain = locking.lock_for(provisioner, recipe()).packages
    return {name: version for name, version in lock.packages.items() if plain.get(name) != version}


def test_a_pin_may_be_of_any_date_and_moves_nothing_else(provisioner):
    assert changes(provisioner, locking.lock_for(provisioner, recipe(keras="3.16.0"))) == {"keras": "3.16.0"}


def test_what_a_late_pin_newly_needs_is_of_the_pins_own_day(provisioner):
    """typing-inspection did not exist in 2024. It also needs typing-extensions, which is there already and stays."""
    lock = locking.lock_for(provisioner, recipe(pydantic="2.11.5"))
    expected = {
        "pydantic": "2.11.5",
        "pydantic-core": "2.33.2",
        "typing-inspection": "0.4.1",
        "annotated-types": "0.7.0",
    }
    assert changes(provisioner, lock) == expected


def test_a_cases_package_takes_its_first_wheel_after_the_day(provisioner):
    base = locking.lock_for(provisioner, recipe())
    lock = locking.derived_lock(provisioner, recipe(), base, ["pytz", "typing-inspection>=0.4"])
    assert changes(provisioner, lock) == {"pytz": "2024.2", "typing-inspection": "0.4.0"}


def test_a_cases_package_is_never_built_from_source(provisioner):
    base = locking.lock_for(provisioner, recipe())
    with pytest.raises(UnsupportedError, match=r"docopt cannot be added: .*no usable wheels"):
        locking.derived_lock(provisioner, recipe(), base, ["docopt"])


def test_a_pin_against_tensorflows_bounds_gets_the_resolvers_reason(provisioner):
    with pytest.raises(UnsupportedError, match=r"the pins cannot be met: .*depends on keras>=3.5.0"):
        locking.lock_for(provisioner, recipe(keras="3.0.0"))


@pytest.mark.parametrize("fault", [401, 403, 404, 503, "refused", "offline"])
def test_an_index_that_does_not_answer_is_never_unsupported(provisioner, monkeypatch, fault):
    base, pinned = locking.lock_for(provisioner, recipe()), recipe(keras="3.7.0", tabulate="0.8.9")
    plain = recipe()
    with IndexFront(lambda front, request: fault) as front:
        monkeypatch.setenv(
            "UV_DEFAULT_INDEX", f"http://{front.address}" if isinstance(fault, int) else closed_address()
        )
        monkeypatch.setenv("UV_HTTP_RETRIES", "0")
        monkeypatch.setenv("UV_OFFLINE", str(int(fault == "offline")))
        with pytest.raises(MachineError):
            locking.lock_for(provisioner, pinned)
        with pytest.raises(MachineError):
            locking.derived_lock(provisioner, plain, base, ["tabulate"])


@pytest.mark.exhaustive
@pytest.mark.parametrize("tensorflow", ["2.0.0", "2.22.0"])
def test_a_release_still_resolves_to_the_lock_that_stored_results_name(provisioner, tensorflow):
    stored = ROOT / f"tests/store/schema-1/data/bijector-tanh-nan/{tensorflow}-cpu-linux-x86_64.json"
    assert (
        locking.lock_for(provisioner, recipe(tensorflow)).hash
        == json.loads(stored.read_text())["results"][0]["lock_hash"]
    )


@pytest.mark.exhaustive
def test_a_pin_with_no_wheel_is_taken_only_if_it_builds_with_no_compiler(provisioner):
    assert changes(provisioner, locking.lock_for(provisioner, recipe(wrapt="1.14.1"))) == {"wrapt": "1.14.1"}
    with pytest.raises(UnsupportedError, match=r"grpcio==1.48.2 has no usable wheels"):
        locking.lock_for(provisioner, recipe(grpcio="1.48.2"))
