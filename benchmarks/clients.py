"""What `sweep`, `test` and the recording of values cost."""

from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from benchmarks.against_tox import NATIVE, RELEASE
from benchmarks.bench import Bench
from benchmarks.scripts import IMPORT, REAL_BUGS, SCRIPTS
from runner.store.folder import ResultFolder
from runner.store.merge import merge

_CRASHES = '# /// script\n# [tool.tfmatrix]\n# symptom = { signal = "SIGABRT" }\n# ///\n'
_ONE_JOB = (*NATIVE, "--jobs", "1")


def recording(bench: Bench) -> Iterator[str]:
    """A case about a crash has the same full exit as one with no symptom, and records no values."""
    recorded = bench.project("warm", SCRIPTS, [RELEASE])
    plain = bench.project(
        "unrecorded", {name: _CRASHES + code for name, code in SCRIPTS.items()}, [RELEASE]
    )
    bench.runner(recorded, *NATIVE)
    on, off = bench.medians(
        lambda: bench.runner(recorded, *_ONE_JOB).seconds,
        lambda: bench.runner(plain, *_ONE_JOB).seconds,
    )
    yield (
        "24 small scripts, with and without recording values | "
        f"{on:.1f} s against {off:.1f} s: {on / off - 1:+.0%}"
    )
    flood = (
        IMPORT
        + "import numpy as np\nnp.set_printoptions(threshold=10**9)\n"
        + "row = np.array(['x' * 1000] * 1000)\n"
    )
    matrix = bench.project(
        "flood", {"flood": flood + "for _ in range(1000):\n    print(row)\n"}, [RELEASE]
    )
    yield (
        "The runner's memory, as a script prints 1 GB of arrays | "
        f"{bench.own_megabytes(matrix, *NATIVE):.0f} MB"
    )


def sweep(bench: Bench) -> Iterator[str]:
    reports = _reports(bench.folder / "reports", dict(list(REAL_BUGS.items())[::3]))
    options = ("--tf", RELEASE, *NATIVE)

    def swept() -> float:
        return bench.runner("sweep", *reports, *options, "--out", bench.folder / "swept").seconds

    def triaged() -> float:
        each = ("--mode", "as-written", "--no-swap", "--out", bench.folder / "triaged")
        return sum(bench.runner("triage", report, *options, *each).seconds for report in reports)

    swept()
    together, apart = bench.medians(swept, triaged)
    yield (
        f"A sweep of {len(reports)} reports | {together:.1f} s; "
        f"a triage each {apart:.1f} s: {apart / together:.1f}x"
    )


def sweep_pace(bench: Bench) -> Iterator[str]:
    """Times reports that say they fail, so that two releases are run and changes confirmed."""
    reports = _reports(bench.folder / "paced", REAL_BUGS, "It fails, or its result is wrong.")
    arguments = (
        "sweep",
        reports[0].parent,
        *NATIVE,
        "--fresh",
        "--out",
        bench.folder / "paced-swept",
    )
    bench.runner("sweep", reports[0], *NATIVE, "--out", bench.folder / "paced-swept")
    (seconds,) = bench.medians(lambda: bench.runner(*arguments).seconds)
    yield (
        f"A warm sweep of {len(reports)} reports on two releases | "
        f"{seconds / len(reports):.1f} s a report"
    )


def sweep_memory(bench: Bench) -> Iterator[str]:
    failing = {
        f"report-{number}": f"{IMPORT}print(tf.ones([{number}]).numpy()[{number}])\n"
        for number in range(1000)
    }
    folder = _reports(bench.folder / "many-reports", failing, "It fails.")[0].parent
    megabytes = bench.own_megabytes(
        "sweep", folder, "--tf", RELEASE, *NATIVE, "--out", bench.folder / "many-swept"
    )
    yield f"The runner's memory, in a sweep of 1,000 small reports | {megabytes:.0f} MB"


def suite(bench: Bench) -> Iterator[str]:
    """5,000 tests really run on one release, and their results are copied to five more."""
    project, out = bench.folder / "suite", bench.folder / "suite-results"
    project.mkdir(exist_ok=True)
    (project / "test_many.py").write_text(
        f"import pytest\n{IMPORT}@pytest.mark.parametrize('n', range(5000))\ndef test_square(n):\n"
        "    if n % 500 == 0:\n        pytest.skip('too slow')\n"
        "    assert int(tf.square(n)) == n * n\n"
    )
    arguments = ("test", "--project", project, "--tf", RELEASE, *NATIVE, "--out", out)
    bench.runner(*arguments, "--", "-k", "test_square[1]")
    python = bench.python(RELEASE, having="pytest")

    def after_an_edit() -> float:
        with (project / "test_many.py").open("a") as file:
            file.write("# An edit, so that nothing is reused.\n")
        return bench.runner(*arguments).seconds

    ours, theirs = bench.medians(
        after_an_edit,
        lambda: bench.time(python, "-m", "pytest", "-q", project).seconds,
    )
    yield f"`test` on 5,000 tiny tests | {ours:.1f} s; pytest {theirs:.1f} s: {ours / theirs:.2f}x"
    folder = ResultFolder(out, print)
    ran = merge(folder.read())
    copies = [
        replace(one, tensorflow=f"2.{minor}.0") for minor in range(10, 15) for one in ran.results
    ]
    folder.add_tests([*ran.results, *copies], ran.latest)
    cost = bench.runner("report", out)
    yield f"`report` on 5,000 tests on 6 releases | {cost.seconds:.1f} s, {cost.megabytes:.0f} MB"


def _reports(folder: Path, scripts: dict[str, str], words: str = "") -> list[Path]:
    folder.mkdir(parents=True, exist_ok=True)
    for name, code in scripts.items():
        (folder / f"{name}.md").write_text(
            f"TensorFlow version: {RELEASE}\n\n{words}\n\n```python\n{code}```\n"
        )
    return [folder / f"{name}.md" for name in scripts]
