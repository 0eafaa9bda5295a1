"""Decides what the results of one case add up to.

No other code says that a bug is present, fixed, changed or not seen. `conclude` is pure and reads
stored data only, so every command gives the same `Conclusion` for the same results. A status starts
as "undecided", and any other needs its proof: docs/reports.md lists them.

Each module builds on those above it:

- `proof`: what one result proves about a sighting of the bug in another.
- `changes`: the places along an axis at which the bug comes or goes (`Change`).
- `fates`: what became of the bug after its newest sighting (`Fate`, `Status`).
- `drift`: with no symptom, whether a report's script still does what it did (`Drift`).
- `releases`: the same, as of each release (`ReleaseState`), and what a move between two does.
- `workarounds`: whether a case's workaround holds.
- `concluding`: `conclude`, which puts all of those together.
- `suspects`: picks two cells that `why` could explain.
"""

from runner.judge.conclusion.changes import Change, Turn, results_to_confirm, turn_at
from runner.judge.conclusion.concluding import Conclusion, Findings, conclude, group_by_variant
from runner.judge.conclusion.drift import Drift, failing_line
from runner.judge.conclusion.fates import Fate, Status
from runner.judge.conclusion.proof import (
    NEVER_STARTED,
    has_failed,
    is_as_wanted,
    is_upgrade_of,
    says_no,
)
from runner.judge.conclusion.releases import Move, ReleaseState, move_between
from runner.judge.conclusion.suspects import disagreement
from runner.judge.conclusion.workarounds import Workaround

__all__ = [
    "NEVER_STARTED",
    "Change",
    "Conclusion",
    "Drift",
    "Fate",
    "Findings",
    "Move",
    "ReleaseState",
    "Status",
    "Turn",
    "Workaround",
    "conclude",
    "disagreement",
    "failing_line",
    "group_by_variant",
    "has_failed",
    "is_as_wanted",
    "is_upgrade_of",
    "move_between",
    "results_to_confirm",
    "says_no",
    "turn_at",
]
