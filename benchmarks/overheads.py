"""The runner's own costs, with no TensorFlow in them."""

from collections.abc import Iterator

import msgspec

from benchmarks.against_tox import RELEASE
from benchmarks.bench import Bench
from benchmarks.scripts import ROOT
from runner.domain.result import ResultSet
from runner.store.folder import ResultFolder
from runner.store.merge import merge


def rerun(bench: Bench) -> Iterator[str]:
    matrix = bench.project(
        "many", {f"case-{number}": f"print({number})\n" for number in range(1000)}, [RELEASE]
    )
    bench.runner(matrix, "--backend", "native")
    (seconds,) = bench.medians(lambda: bench.runner(matrix, "--backend", "native").seconds)
    assert "1000 results (1000 reused)" in bench.last_output()
    yield f"An unchanged rerun of 1,000 results | {seconds:.2f} s"


def start(bench: Bench) -> Iterator[str]:
    bench.runner("plan", ROOT / "matrix.yaml")
    plan, usage = bench.medians(
        lambda: bench.runner("plan", ROOT / "matrix.yaml").seconds,
        lambda: bench.runner("--help").seconds,
    )
    yield f"`plan`, and `--help` | {plan:.2f} s, and {usage:.2f} s"


def report(bench: Bench) -> Iterator[str]:
    """Copies the published results that really ran, the largest ones, under new case names."""
    published = merge(ResultFolder(ROOT / "results", print).read())
    for count in (5_000, 50_000):
        folder = ResultFolder(bench.folder / f"results-{count}", print)
        copies = _copies(published, count)
        folder.open_for_writing(copies.cases, copies.latest)
        folder.add(copies.results)
        costs = sorted(bench.runner("report", folder.path) for _ in range(3))
        yield (
            f"`report` on {count:,} results | {costs[1].seconds:.1f} s, {costs[1].megabytes:.0f} MB"
        )


def _copies(published: ResultSet, count: int) -> ResultSet:
    ran = [result for result in published.results if result.runs]
    rounds = range(count // len(ran) + 1)
    cases = [
        msgspec.structs.replace(case, name=f"{case.name}-{n}")
        for n in rounds
        for case in published.cases
    ]
    results = [
        msgspec.structs.replace(result, case=f"{result.case}-{n}") for n in rounds for result in ran
    ]
    return ResultSet(latest=published.latest, cases=tuple(cases), results=tuple(results[:count]))
