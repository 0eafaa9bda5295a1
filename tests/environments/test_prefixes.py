"""Installed folders and custom wheels in the cache."""

import contextlib
import json
import os
import shutil
import sys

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
    (folder / "lib/package/module.py").write_text("x = 1")


def built(provisioner):
    with prefixes.prefix(provisioner, "one", install) as prefix:
        return prefix


CHANGES = {
    "module.py was changed": lambda package: (package / "module.py").write_text("x = 22"),
    "added.py was added": lambda package: (package / "added.py").write_text(""),
    "folder was added": lambda package: (package / "folder").mkdir(),
    "module.py was deleted": lambda package: (package / "module.py").unlink(),
    "package was deleted": shutil.rmtree,
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_changed_folder_is_noticed_and_built_again(provisioner, change):
    prefix = built(provisioner)
    assert prefix.find_change() == ""
    CHANGES[change](prefix.folder / "lib/package")
    assert prefix.find_change().endswith(change)
    with pytest.raises(prefixes.ChangedError, match=change):
        built(provisioner)
    assert not prefixes.is_built(provisioner.cache, "one")
    assert (built(provisioner).folder / "lib/package/module.py").read_text() == "x = 1"
    assert prefix.find_change(), "a run that began before the new build must not count"


@pytest.mark.parametrize("change", [*CHANGES, "through another link"])
def test_no_check_is_skipped_after_a_change(provisioner, tmp_path, change):
    prefix = built(provisioner)
    package = prefix.folder / "lib/package"
    os.link(package / "module.py", tmp_path / "link")
    with contextlib.closing(prefixes.Watch([prefix])) as watch:
        assert [watch.find_change(), watch.find_change()] == ["", ""]
        (package / "module.py").read_text()
        assert watch.is_surely_unchanged() is (sys.platform == "linux")
        CHANGES.get(change, lambda _: (tmp_path / "link").write_text("x = 22"))(package)
        assert not watch.is_surely_unchanged()
        assert watch.find_change()
        assert not watch.is_surely_unchanged()


def test_bytecode_and_times_that_an_archive_has_rounded_are_no_change(provisioner):
    prefix = built(provisioner)
    module = prefix.folder / "lib/package/module.py"
    (module.parent / "__pycache__/module.pyc").write_text("")
    os.utime(module, (0, module.stat().st_mtime_ns // 10**9))
    assert built(provisioner).seal == prefix.seal


@pytest.mark.parametrize("added", [False, True])
def test_a_folder_from_before_there_were_seals_is_kept_if_it_is_whole(provisioner, added):
    folder = provisioner.cache.prefixes / "one"
    install(folder)
    names = {".": ["lib"], "lib": ["package"], "lib/package": ["module.py"]}
    (folder / ".tfmatrix-contents").write_text(json.dumps(names))
    if added:
        (folder / "lib/sitecustomize.py").write_text("")
    with pytest.raises(prefixes.ChangedError) if added else contextlib.nullcontext():
        built(provisioner)
    assert prefixes.is_built(provisioner.cache, "one") is not added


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
