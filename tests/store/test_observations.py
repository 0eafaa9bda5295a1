from msgspec.structs import replace

from runner.store.observations import ObservationCache, Record
from runner.system.cache import Cache
from tests.support import files_in
from tests.world import PASSES


def test_a_run_that_had_a_secret_is_read_only_with_that_secret(tmp_path):
    cache = ObservationCache(Cache(tmp_path))
    record = Record(observation=replace(PASSES, stdout="it is made-up-4711"), timeout=1)
    cache.add("key", record, ["made-up-4711"])
    assert cache.get("key", ["made-up-4711"]) == [record]
    assert cache.get("key", ["another"]) == cache.get("key") == []
    assert not any(b"made-up-4711" in path.read_bytes() for path in files_in(tmp_path))
