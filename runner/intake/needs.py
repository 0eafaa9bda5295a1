"""Finds what a report's bug needs beyond an offline CPU cell."""

from runner.intake.candidates import Need
from runner.model.observation import Observation


def needs_shown(seen: Observation) -> tuple[Need, ...]:
    """What a run lacked, going by how it failed."""
    return ()
