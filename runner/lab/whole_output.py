"""Gets back all that a run printed and wrote. A result keeps only the end of it."""

from runner.domain.observation import Observation
from runner.domain.result import Result
from runner.store.observations import ObservationCache
from runner.system.cache import Cache


def whole_observation(cache: Cache, result: Result) -> Observation | None:
    """Returns the result's run from the cache, or its shortened copy if the cache has lost it."""
    return ObservationCache(cache).whole(result) or result.observation
