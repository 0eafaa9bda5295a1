"""The former name of `provisioner`, until its last importers have moved."""

from runner.environments.provisioner import OWNER_VARIABLE, StepFailedError, kill_group, kill_marked
from runner.environments.provisioner import Provisioner as Task

__all__ = ["OWNER_VARIABLE", "StepFailedError", "Task", "kill_group", "kill_marked"]
