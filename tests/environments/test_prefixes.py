"""Installed folders and custom wheels in the cache."""

import shutil

import pytest

from runner.domain.environment import Build
from runner.environments import budget, prefixes, wheels
from runner.environments.provisioner import Provisioner
from runner.system.cache import Cache
from runner.system.cancel import Cancellation


@pytest.fixture
def provisioner(tmp_path):
    return Provisioner("test", Cache(tmp_path), Cancellation(), "test", time_limit=60)


def install(folder):
    (folder / "lib/package/__pycache__").mkdir(parents=True)
    (folder / "lib/package/module.py").write_text("")


@pytest.mark.parametrize(
    "lost", ["lib/package/module.py", "lib/package", "lib", ".tfmatrix-contents"]
)
def test_a_half_deleted_folder_is_built_again(provisioner, lost):
    with prefixes.prefix(provisioner, "one", install) as folder:
        assert prefixes.is_intact(folder)
    shutil.rmtree(folder / lost) if (folder / lost).is_dir() else (folder / lost).unlink()
    assert not prefixes.is_built(provisioner.cache, "one")
    with prefixes.prefix(provisioner, "one", install):
        assert (folder / "lib/package/module.py").exists()


def test_bytecode_and_added_files_are_no_damage(provisioner):
    with prefixes.prefix(provisioner, "one", install) as folder:
        (folder / "lib/package/__pycache__").rmdir()
        (folder / "lib/added").write_text("")
    assert prefixes.is_built(provisioner.cache, "one")


def test_a_custom_wheel_is_counted_and_evicted_only_when_idle(provisioner, tmp_path):
    source = tmp_path / "tensorflow-2.18.0-py3-none-any.whl"
    source.write_bytes(b"x" * 100_000)
    build, cache = Build("mine", str(source), source.name, "2.18.0"), provisioner.cache
    with wheels.fetched(provisioner, build) as wheel:
        (item,) = wheels.inventory(cache)
        assert item.size >= 100_000
        assert not budget.remove_unless_in_use(cache, item)
    assert budget.remove_unless_in_use(cache, item)
    assert wheels.inventory(cache) == []
    with wheels.fetched(provisioner, build):
        assert wheels.wheel_path(cache, wheel).read_bytes() == source.read_bytes()
