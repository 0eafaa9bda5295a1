"""Turns a run into a job for the harness, and decides its limits and whether it may be forked."""

import ast
import sys
from functools import lru_cache

from runner.backends.protocol import Limits
from runner.backends.session import Job
from runner.domain.axes import Cell, Target
from runner.domain.case import OUR_FOLDER, Script
from runner.domain.run import Run, Settings
from runner.pool.machine import Placement
from runner.system.syntax import parse_python

SMALLEST_MEMORY_LIMIT = 2 * 2**30
_LARGEST_MEMORY_LIMIT = 8 * 2**30
_USABLE_SHARE_OF_MEMORY = 0.8

# Importing these before TensorFlow changes nothing. It imports NumPy itself.
_HARMLESS = sys.stdlib_module_names | {"numpy"}
# `tensorflow.keras` must be tried before `tensorflow`.
_PRELOADABLE = ("tensorflow_probability", "keras", "tf_keras", "tensorflow.keras", "tensorflow")


def job_for(run: Run, *, fork: bool) -> Job:
    """Returns the job that carries out a run. With `fork`, it is forked if that is safe."""
    script = run.script
    return Job(
        script=script.file_name,
        files=script.files,
        mode=run.cell.mode,
        timeout=run.timeout,
        fork=fork and may_fork(script, run.cell),
        preload=tuple(name for name in _first_imports(script.source) if name != "tensorflow"),
        trace=script.header.trace,
        args=script.header.args,
        env=run.cell.variant.env + script.header.env,
        recording=run.recording,
        data=script.data,
        executables=script.executables,
        import_path=script.import_path,
    )


def limits_for(target: Target, placement: Placement, jobs: int, settings: Settings) -> Limits:
    """Returns the memory and the processes that one run may use."""
    usable = int(placement.backend.host.memory * _USABLE_SHARE_OF_MEMORY)
    if target is Target.CPU:
        memory = min(max(usable // jobs, SMALLEST_MEMORY_LIMIT), _LARGEST_MEMORY_LIMIT)
    else:
        # A GPU takes one run at a time, and its libraries alone need gigabytes.
        share = usable // (len(placement.gpus) + 1)
        memory = max(share, min(usable, _LARGEST_MEMORY_LIMIT))
    return Limits(settings.memory or memory, settings.processes)


def may_fork(script: Script, cell: Cell) -> bool:
    """Says whether a script behaves the same in a process that has imported TensorFlow already."""
    if cell.target is not Target.CPU or not cell.platform.is_linux:
        return False  # GPU runtimes and macOS do not survive a fork.
    if script.header.env or _has_own_modules(script):
        return False  # Either may be meant to take effect before the import.
    return bool(_first_imports(script.source))


def _has_own_modules(script: Script) -> bool:
    return bool(script.import_path) or any(
        name.endswith(".py") and name != script.file_name and not name.startswith(f"{OUR_FOLDER}/")
        for name, _ in script.files
    )


@lru_cache(maxsize=1024)
def _first_imports(source: bytes) -> tuple[str, ...]:
    """Returns the slow libraries that a script imports before it does anything else, in its order.

    Only those can be imported ahead of it. A variable, a patch or another library that comes
    before an import would otherwise come too late.
    """
    libraries: list[str] = []
    for module in _opening_imports(source):
        if module.partition(".")[0] in _HARMLESS:
            continue
        holding = [name for name in _PRELOADABLE if f"{module}.".startswith(f"{name}.")]
        if not holding:
            break
        if holding[0] not in libraries:
            libraries.append(holding[0])
    return tuple(libraries)


def _opening_imports(source: bytes) -> list[str]:
    """Returns the modules that are imported before any statement other than a docstring."""
    tree = parse_python(source)
    modules: list[str] = []
    for statement in tree.body if tree else ():
        match statement:
            case ast.Import(names):
                modules += [alias.name for alias in names]
            case ast.ImportFrom(str(module), _, 0):
                modules.append(module)
            case ast.Expr(ast.Constant()):
                pass
            case _:
                break
    return modules
