"""Decides when clean runs rule out a bug that shows only now and then."""

import math

_CHANCE_OF_A_MISS = 0.05
"""Runs rule a bug out if it would have escaped all of them less often than this."""
_SIGNIFICANCE = 0.025
"""That of the one-sided test in `shows_more_often`, which is 5% for both sides."""


def rules_out(rate: float, clean_runs: int) -> bool:
    """Says whether so many clean runs rule out a bug that shows in the share `rate` of all runs."""
    return (1 - rate) ** clean_runs < _CHANCE_OF_A_MISS


def runs_that_rule_out(rate: float) -> int:
    """Returns the fewest clean runs for which `rules_out` holds. `rate` must be above zero."""
    if rate >= 1:
        return 1
    return math.floor(math.log(_CHANCE_OF_A_MISS) / math.log(1 - rate)) + 1


def shows_more_often(sightings: int, runs: int, than_sightings: int, than_runs: int) -> bool:
    """Says whether the first sample has more sightings than chance explains, by Fisher's test."""
    all_sightings = sightings + than_sightings
    as_lopsided = 0
    for count in range(sightings, all_sightings + 1):
        as_lopsided += math.comb(runs, count) * math.comb(than_runs, all_sightings - count)
    return as_lopsided / math.comb(runs + than_runs, all_sightings) <= _SIGNIFICANCE
