"""The policy for flaky bugs: how many runs an outcome needs before a command relies on it.

1. An outcome on which an answer rests is confirmed with a few runs.
2. If those disagree, the bug is flaky, and a larger sample measures how often it shows.
3. From then on, "it does not show here" needs enough clean runs to rule out luck.
"""

import math

from runner.judge.flakiness import runs_that_rule_out

SECOND_LOOK = 2
"""Confirms an outcome that is slow to get, or in which chance seems to have no part."""
RUNS_TO_CONFIRM = 5
RUNS_FOR_A_RATE = 20
MOST_RUNS = 60

_SHARE_OF_RATE_TRUSTED = 2 / 3
"""A rate that was measured in 20 runs may be too high, so runs are planned for a lower one."""
_SIGHTINGS_FOR_A_COMPARISON = 6


def to_confirm(*, is_slow: bool) -> int:
    """Returns the runs that confirm an outcome. A slow one, such as a hang, gets fewer."""
    return SECOND_LOOK if is_slow else RUNS_TO_CONFIRM


def to_rule_out(rate: float) -> int:
    """Returns the clean runs that rule out a bug which was seen in the share `rate` of its runs."""
    return min(runs_that_rule_out(rate * _SHARE_OF_RATE_TRUSTED), MOST_RUNS)


def to_compare_rates(rate: float) -> int:
    """Returns the runs that tell whether an edited script still shows its bug at about `rate`."""
    return min(math.ceil(_SIGHTINGS_FOR_A_COMPARISON / rate), MOST_RUNS)
