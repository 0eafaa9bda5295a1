"""Times the building of environments and the running of scripts.

tox gets the runner's lock, interpreter, scripts and number of jobs.
"""

import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.bench import Bench
from benchmarks.scripts import IMPORT, REAL_BUGS, ROOT, SCRIPTS
from runner.domain.axes import BackendName
from runner.domain.environment import LAYER_MARK
from runner.domain.run import Settings
from runner.domain.sizes import format_size
from runner.environments.budget import Item
from runner.pool.machine import open_backend
from runner.system.files import remove_tree

RELEASE = "2.9.3"
WITH_KERAS_3 = "2.18.0"
FOUR_RELEASES = ("2.3.4", "2.6.5", RELEASE, "2.12.1")
NATIVE = ("--backend", "native", "--fresh")
# Times each script from the end of the import to its last line, in a process that has run no other.
_OWN_TIME = f"""
import glob, os, runpy, sys, time
{IMPORT}
for path in glob.glob(sys.argv[1] + "/*.py"):
    if os.fork() == 0:
        began = time.perf_counter()
        runpy.run_path(path, run_name="__main__")
        print("own time", time.perf_counter() - began, flush=True)
        os._exit(0)
    os.wait()
"""


def real(bench: Bench) -> Iterator[str]:
    matrix = bench.project("real", REAL_BUGS, [RELEASE])
    bench.runner(matrix, *NATIVE)
    tox, python = _tox_command(bench, matrix), _environment(bench) / "bin/python"
    scripts = sorted((matrix.parent / "cases").glob("*.py"))
    bench.time(*tox, "--notest")
    bench.time(
        matrix.parent / ".tox/cell/bin/python",
        "-c",
        IMPORT + "import tensorflow_probability\ntf.keras.Model",
    )
    ours, fresh, theirs, again = bench.medians(
        lambda: bench.runner(matrix, *NATIVE, "--jobs", "1").seconds,
        lambda: sum(bench.time(python, script, may_fail=True).seconds for script in scripts),
        lambda: bench.time(*tox).seconds,
        lambda: bench.runner(matrix, "--backend", "native").seconds,
    )
    yield (
        f"24 scripts of real bugs | {ours:.1f} s; a fresh process each {fresh:.1f} s: "
        f"{fresh / ours:.1f}x"
    )
    yield f"The same, against tox | {theirs:.1f} s: {theirs / ours:.1f}x"
    yield f"An unchanged rerun of them | {again:.2f} s"


def layer(bench: Bench) -> Iterator[str]:
    """Times layers in Docker against their release, from resolving to the end of an import."""
    own = Bench(bench.folder / "layer", rounds=1)
    matrix = own.project("layer", {"empty": IMPORT}, [WITH_KERAS_3])

    def cost(*options: str) -> tuple[float, int]:
        before = {item.name for item in images()}
        seconds = own.runner(matrix, "--backend", "docker", *options).seconds
        return seconds, sum(
            item.size for item in images() if item.name not in before and WITH_KERAS_3 in item.name
        )

    def images() -> list[Item]:
        return open_backend(BackendName.DOCKER, own.cache, Settings()).inventory()

    try:
        # An export builds the base image, which all releases share.
        own.runner(
            "export",
            matrix.parent / "cases/empty.py",
            "--tf",
            "2.15.1",
            "--out",
            own.folder / "exported",
        )
        release_seconds, release_bytes = cost()
        run_seconds, _ = cost("--fresh")
        yield f"A run in Docker, with nothing to build | {run_seconds:.1f} s"
        yield f"A release in Docker | {release_seconds:.0f} s, {format_size(release_bytes)}"
        project = ("--with=pandas", "--with=scikit-learn")
        for what, options in {
            "One more package": ["--with=tqdm"],
            "Another Keras": ["--pin=keras==3.8.0"],
            "pandas and scikit-learn": project,
            "Those and one more package": [*project, "--with=toolz"],
        }.items():
            seconds, size = cost(*options)
            building = (seconds - run_seconds) / (release_seconds - run_seconds)
            shares = (
                f"{seconds / release_seconds:.0%} of its time, {building:.0%} without the run, "
                f"{size / release_bytes:.1%} of its disk"
            )
            yield f"{what} on it | {seconds:.1f} s, {format_size(size)}: {shares}"
    finally:
        own.runner("clean")
        remove_tree(own.folder)


def first_run(bench: Bench) -> Iterator[str]:
    """Times `make run` once, after the runner is installed and with an empty cache."""

    def on(backend: str) -> float:
        empty = Bench(bench.folder / f"first-{backend}", rounds=1)
        empty.folder.mkdir(exist_ok=True)
        try:
            return empty.runner(
                ROOT / "matrix.yaml", "--backend", backend, "--out", empty.folder / "results"
            ).seconds
        finally:
            empty.runner("clean")

    contained, native = on("docker"), on("native")
    yield (
        f"`make run` from nothing, in Docker | {contained:.0f} s; native {native:.0f} s: "
        f"{contained / native:.1f}x"
    )


def warm(bench: Bench) -> Iterator[str]:
    matrix = bench.project("warm", SCRIPTS, [RELEASE])
    bench.runner(matrix, *NATIVE)
    tox, python = _tox_command(bench, matrix), _environment(bench) / "bin/python"
    bench.time(*tox, "--notest")
    bench.time(matrix.parent / ".tox/cell/bin/python", matrix.parent / "cases/keras-4.py")

    def floor() -> float:
        bench.time(python, "-c", _OWN_TIME, matrix.parent / "cases")
        own = [
            float(line.split()[-1])
            for line in bench.last_output().splitlines()
            if line.startswith("own time")
        ]
        return sum(own) + bench.time(python, "-c", IMPORT).seconds

    ours, theirs, least = bench.medians(
        lambda: bench.runner(matrix, *NATIVE, "--jobs", "1").seconds,
        lambda: bench.time(*tox).seconds,
        floor,
    )
    yield f"24 scripts, native | {ours:.2f} s; tox {theirs:.1f} s: {theirs / ours:.1f}x"
    yield (
        f"The same, against one import plus the scripts' own time | {least:.2f} s: "
        f"{ours / least:.2f}x"
    )


def docker(bench: Bench) -> Iterator[str]:
    matrix = bench.project("warm", SCRIPTS, [RELEASE])

    def on(backend: str) -> float:
        return bench.runner(matrix, "--backend", backend, "--fresh", "--jobs", "1").seconds

    on("docker"), on("native")
    contained, native = bench.medians(lambda: on("docker"), lambda: on("native"))
    yield (
        f"24 scripts, Docker | {contained:.2f} s; native {native:.2f} s: {contained / native:.2f}x"
    )


def jobs(bench: Bench) -> Iterator[str]:
    matrix = bench.project("four", SCRIPTS, FOUR_RELEASES)
    bench.runner(matrix, *NATIVE)
    one, two = bench.medians(
        lambda: bench.runner(matrix, *NATIVE, "--jobs", "1").seconds,
        lambda: bench.runner(matrix, *NATIVE, "--jobs", "2").seconds,
    )
    yield f"Four releases, two jobs against one | {two:.1f} s against {one:.1f} s: {one / two:.2f}x"


def cold(bench: Bench) -> Iterator[str]:
    """Both have the lock and the interpreter, and nothing downloaded."""
    matrix = bench.project("cold", dict([next(iter(SCRIPTS.items()))]), [RELEASE])
    bench.runner(matrix, *NATIVE)
    tox = _tox_command(bench, matrix)

    def ours() -> float:
        for folder in (_environment(bench), bench.cache.downloads, bench.cache.observations):
            remove_tree(folder)
        return bench.runner(matrix, *NATIVE, "--jobs", "1").seconds

    def theirs() -> float:
        for folder in (matrix.parent / ".tox", bench.folder / "tox-downloads"):
            remove_tree(folder)
        return bench.time(*tox).seconds

    runner, rival = bench.medians(ours, theirs)
    yield (
        f"A cold release, to its first verdict | {runner:.1f} s; tox {rival:.1f} s: "
        f"{runner / rival:.2f}x"
    )


def _environment(bench: Bench) -> Path:
    """The release as it comes, and not a layer on it."""
    return next(
        one for one in bench.cache.prefixes.glob(f"{RELEASE}-cpu-*") if LAYER_MARK not in one.name
    )


def _tox_command(bench: Bench, matrix: Path) -> tuple[str | Path, ...]:
    lock = next((matrix.parent / "results/environments").glob("*/requirements.txt"))
    commands = "".join(
        f"\n    - python {script}" for script in sorted((matrix.parent / "cases").glob("*.py"))
    )
    (matrix.parent / "tox.ini").write_text(
        "[testenv:cell]\nskip_install = true\npass_env = SSL_*, UV_*, "
        "OPENBLAS_*\nset_env =\n    CC = false\n"
        f"base_python = {(_environment(bench) / 'bin/python').resolve()}\ndeps = -r "
        f"{lock}\ncommands ={commands}\n"
    )
    return sys.executable, "-m", "tox", "-c", matrix.parent / "tox.ini", "-e", "cell"
