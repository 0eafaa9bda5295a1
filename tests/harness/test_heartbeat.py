"""A run that keeps touching its heartbeat file is not stopped at its time-out."""

import pytest

from runner.domain.observation import Recording
from runner.lab.trials import Conditions
from runner.matrix.cases import script_from_text
from tests.world import CELL

BEATS = "import pathlib, time\nfor _ in range(40):\n    pathlib.Path({!r}).touch()\n    time.sleep(0.1)\n"


@pytest.mark.parametrize(("touched", "timed_out"), [("beat", False), ("other", True)])
def test_only_the_heartbeat_puts_off_the_time_out(world, harness, touched, timed_out):
    script = script_from_text("beats", BEATS.format(touched), ())
    world.behave = harness.run
    with world.lab() as lab:
        conditions = Conditions(timeout=2, recording=Recording(heartbeat="beat"))
        seen = lab.trials(script, conditions).unjudged_run(CELL)
    assert seen.observation.timed_out is timed_out
