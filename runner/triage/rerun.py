"""The command that repeats a triage on the same releases."""

import os
import shlex
from pathlib import Path

from runner.intake.sources import is_url
from runner.matrix.config import Selection
from runner.pool.options import Options
from runner.triage.outcome import Outcome


def rerun_command(source: str, outcome: Outcome, filters: Selection, options: Options, more: list[str]) -> str:
    if not is_url(source):
        # The comment gets published, so it names no folder above the one that the command was run in.
        relative = Path(os.path.relpath(source))
        source = os.path.basename(os.path.abspath(source)) if ".." in relative.parts else relative.as_posix()
    values = {
        "--tf": ",".join(dict.fromkeys(result.tensorflow for result in outcome.results)),
        "--target": ",".join(filters.targets),
        "--mode": ",".join(filters.modes),
        "--repeat": str(options.repeat or ""),
        "--timeout": f"{options.timeout:g}" if options.timeout else "",
    }
    words = [word for option, value in values.items() if value for word in (option, value)]
    return shlex.join(["tfmatrix", "triage", f"./{source}" if source.startswith("-") else source, *words, *more])
