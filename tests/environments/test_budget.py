"""Eviction, and `clean`."""

import os
import threading

import pytest

from runner.domain.errors import MachineError
from runner.environments import prefixes
from runner.environments.budget import Budget
from runner.environments.provisioner import Provisioner
from runner.system.cache import Cache
from runner.system.cancel import Cancellation
from tests.support import tfmatrix

MB = 2**20


@pytest.fixture
def provisioner(tmp_path):
    return Provisioner("test", Cache(tmp_path), Cancellation(), "owner", 60)


def fill(folder):
    folder.mkdir(parents=True)
    (folder / "content").write_bytes(os.urandom(MB))


def make(provisioner, *names):
    for age, name in enumerate(names):
        with prefixes.prefix(provisioner, name, fill):
            os.utime(provisioner.cache.lease(name), (age, age))


def budget(provisioner, megabytes):
    return Budget(
        provisioner.cache, int(megabytes * MB), lambda: prefixes.inventory(provisioner.cache), print
    )


def left(provisioner):
    return sorted(item.name for item in prefixes.inventory(provisioner.cache))


def test_the_least_recently_used_goes_first_unless_it_is_in_use(provisioner):
    make(provisioner, "a", "b", "c", "d")
    with prefixes.prefix(provisioner, "a", fill):
        os.utime(provisioner.cache.lease("a"), (0, 0))
        with budget(provisioner, 4.5).holding(provisioner, 2 * MB):
            assert left(provisioner) == ["a", "d"]


def test_downloads_go_with_the_environment_that_linked_to_them(provisioner):
    make(provisioner, "a")
    provisioner.cache.downloads.mkdir()
    os.link(provisioner.cache.prefixes / "a/content", provisioner.cache.downloads / "content")
    with budget(provisioner, 1.5).holding(provisioner, MB):
        assert not provisioner.cache.downloads.exists()


def test_a_build_waits_for_room_that_another_will_free(provisioner):
    limited, order = budget(provisioner, 1.5), []

    def second():
        with limited.holding(provisioner, MB):
            order.append("second")

    with limited.holding(provisioner, MB):
        thread = threading.Thread(target=second)
        thread.start()
        thread.join(0.2)
        order.append("first")
    thread.join()
    assert order == ["first", "second"]


def test_what_the_disk_cannot_hold_is_refused_before_it_is_built(provisioner):
    with (
        pytest.raises(MachineError, match="the disk is too full"),
        budget(provisioner, 1).holding(provisioner, 2**60),
    ):
        pass


def test_clean_frees_only_what_is_ours_and_idle(provisioner, tmp_path):
    make(provisioner, "idle", "busy")
    fill(tmp_path / "downloads")
    assert "idle" in tfmatrix("clean", "--dry-run", TFMATRIX_CACHE=tmp_path).stdout
    with prefixes.prefix(provisioner, "busy", fill):
        done = tfmatrix("clean", TFMATRIX_CACHE=tmp_path)
    assert left(provisioner) == ["busy"]
    assert "1 MB  idle\n" in done.stdout
    assert "busy  (kept" in done.stdout
    assert (tmp_path / "downloads/content").exists()


def test_clean_removes_our_images_and_no_others(engine, provisioner, tmp_path):
    names = [f"tfmatrix-{provisioner.cache.id}:a--b", f"tfmatrix-test-{provisioner.cache.id}:a--b"]
    for name in names:
        repository, tag = name.split(":")
        engine.api.import_image_from_data(
            bytes(1024), repository, tag, changes=[f"LABEL tfmatrix=1 name={name}"]
        )
    try:
        assert "image-a" in tfmatrix("clean", TFMATRIX_CACHE=tmp_path).stdout
        assert [bool(engine.images.list(name)) for name in names] == [False, True]
    finally:
        engine.api.remove_image(names[1])
