"""The machine for code that nobody here has read: a report's, or the mutilated candidates of `shrink`."""

from runner.domain.axes import BackendName
from runner.domain.errors import MachineError
from runner.domain.run import Settings
from runner.pool.machine import Machine
from runner.system.cache import Cache


def isolated_machine(backend: BackendName | None, what: str) -> Machine:
    """Docker, unless the user has asked for the native back end by name."""
    machine = Machine(Cache(), backend or BackendName.DOCKER, Settings())
    try:
        machine.check()
    except MachineError as error:
        hint = (
            f"{what} runs only in Docker. If you have read it and trust it, add --backend native."
        )
        raise MachineError(error.message, hint=hint) from error
    return machine
