"""Runs `why` on real bugs that are buried in ordinary scripts, and where those are healthy."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.bench import Bench

SCRIPTS = Path(__file__).with_name("long") / "buried"
_GRAPH, _XLA = "--tf 2.18.0 --mode eager,graph", "--tf 2.18.0 --mode eager,xla"
_KERAS_3, _FIXED = "--tf 2.15.1,2.16.1", "--tf 2.22.0,2.21.0"
_LATER = "--tf 2.16.1,2.18.0"


class Buried(NamedTuple):
    script: str
    bug: str
    """The case in `cases/` that it holds."""
    cells: str
    statement: str
    """How the guilty line begins."""
    healthy_cells: str


BURIED = (
    Buried("sessions", "int32-mean-overflows", _XLA, "middle = ", _GRAPH),
    Buried(
        "portfolio",
        "zero-weight-hides-nan",
        "--tf 2.15.1 --mode eager,graph",
        "slippage = ",
        _GRAPH,
    ),
    Buried("forecasts", "metric-ignores-mask", _KERAS_3, "figures = ", _LATER),
    Buried("tiles", "xla-bilinear-resize", _XLA, "large = ", _GRAPH),
    Buried(
        "probes",
        "sequential-never-called",
        _KERAS_3,
        "self.model = ",
        "--tf 2.15.1 --mode eager,graph",
    ),
    Buried("survival", "cumprod-gradient-zero", _FIXED, "slopes = ", _LATER),
    Buried("sensors", "dynamic-stitch-gradient", _FIXED, "gradients = ", _LATER),
    Buried("patients", "xla-casts-nan-to-zero", _XLA, "band = ", _GRAPH),
    Buried("ranking", "xla-sparse-reduce-sum", _XLA, "outgoing = ", _GRAPH),
    Buried("pumps", "reduce-prod-hessian-zero", _FIXED, "row = ", _LATER),
)


def why(bench: Bench) -> Iterator[str]:
    for buried in BURIED:
        path = SCRIPTS / f"{buried.script}.py"
        found, runs = _explained(bench, path, buried.cells)
        healthy, _ = _explained(bench, path, buried.healthy_cells)
        named = [
            key for key in ("releases", "package", "switch", "line", "way_out") if healthy[key]
        ]
        mark = _mark(path, found["line"], buried.statement)
        yield (
            f"`{buried.script}` | {buried.bug} | `{buried.cells}` | {mark}"
            f" | {found['switch'] or 'none'} | {runs} | {', '.join(named) or 'nothing'}"
        )


def _explained(bench: Bench, path: Path, cells: str) -> tuple[dict[str, Any], int]:
    bench.runner("why", path, *cells.split(), "--backend", "native", "--jobs", "1", "--json")
    output = bench.last_output()
    printed = json.JSONDecoder().raw_decode(output, output.index("{\n"))[0]
    return printed["why"], printed["runs"]


def _mark(path: Path, line: int | None, statement: str) -> str:
    if line is None:
        return "not found"
    named = path.read_text().split("\n")[line - 1].strip()
    return "right" if named.startswith(statement) else f"WRONG ({line})"
