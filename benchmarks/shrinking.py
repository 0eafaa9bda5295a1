"""`shrink` beside pysource-minimize, on the same scripts and with the same test of a candidate."""

import json
from collections.abc import Iterator
from pathlib import Path

from pysource_minimize import minimize

from benchmarks.against_tox import RELEASE
from benchmarks.bench import Bench
from runner.catalog.index import Index
from runner.catalog.releases import Releases
from runner.cli.opening import NO_MATRIX
from runner.domain.axes import BackendName, Mode, Target
from runner.domain.result import Verdict
from runner.domain.run import Options, Settings
from runner.lab.computer import WhoseCode, open_computer
from runner.lab.lab import Lab
from runner.matrix.cases import load_case
from runner.matrix.planning import Planner
from runner.shrink.oracle import CandidateRunner
from runner.shrink.program import code_lines, tidied, without_header

_SCRIPTS = Path(__file__).with_name("long")


def shrink(bench: Bench) -> Iterator[str]:
    for path in sorted(_SCRIPTS.glob("*.py")):
        small = bench.folder / f"small-{path.name}"
        bench.runner(
            "shrink",
            path,
            "--tf",
            RELEASE,
            "--backend",
            "native",
            "--jobs",
            "1",
            "--json",
            "--out",
            small,
        )
        output = bench.last_output()
        ours = json.JSONDecoder().raw_decode(output, output.index("{\n"))[0]
        runs, lines = _minimized(bench, path)
        yield (
            f"`{path.name}`, {ours['lines_before']} lines"
            f" | {ours['lines_after']} lines in {ours['runs']} runs"
            f" | {lines} lines in {runs} runs"
        )


def _minimized(bench: Bench, path: Path) -> tuple[int, int]:
    """Returns the runs that pysource-minimize takes, and the lines that it leaves, formatted."""
    script = load_case(path).scripts[0]
    computer = open_computer(WhoseCode.CUT_UP, BackendName.NATIVE, Settings(), bench.cache)
    planner = Planner(NO_MATRIX, Releases(Index(bench.cache, print)), computer.platform_of)
    cell = planner.cell(RELEASE, Target.CPU, Mode.AS_WRITTEN)
    with Lab(computer, planner, Options(jobs=1), lambda _: None) as lab:
        runner = CandidateRunner(lab, script, script.header, timeout=20)
        small = minimize(
            without_header(script.source.decode()),
            lambda code: runner.run(code, cell).verdict is Verdict.REPRODUCED,
        )
        return lab.runs, code_lines(tidied(small))
