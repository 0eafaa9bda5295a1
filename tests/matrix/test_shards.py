import itertools
from collections import Counter
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from runner.domain.axes import Cell, Mode, Platform, Target, Variant
from runner.domain.errors import InputError
from runner.domain.run import Plan, PlannedCell, Settings
from runner.matrix.shards import MAX_JOBS, parse_cells, shards

RUNNERS = {
    Target.CPU: ("hosted",),
    Target.CUDA: ("self-hosted", "gpu"),
    Target.METAL: ("self-hosted", "mac"),
}
ALL_HARDWARE = (Target.CUDA, Target.METAL)
A_RECIPE = object()


def cell(tensorflow, target=Target.CPU, mode=Mode.EAGER, platform=None):
    usual = Platform.MACOS_ARM64 if target is Target.METAL else Platform.LINUX_X86_64
    return Cell(tensorflow, target, platform or usual, mode)


def split(cells, hardware=ALL_HARDWARE, without_wheel=()):
    planned = (
        PlannedCell(one, (), None if one.tensorflow in without_wheel else A_RECIPE) for one in cells
    )
    return shards(Plan(tuple(planned), Settings()), RUNNERS, hardware)


def parsed(text):
    return parse_cells(
        text,
        SimpleNamespace(
            cell=lambda *axes: replace(cell(*axes[:3]), variant=axes[3]),
            versions=lambda word, target: [word.text],
        ),
        [Variant()],
    )


@settings(max_examples=40)
@given(
    releases=st.integers(1, 400) | st.sampled_from([85, 86, 255, 256, 257]),
    targets=st.lists(st.sampled_from(Target), min_size=1, unique=True),
    hardware=st.sets(st.sampled_from(ALL_HARDWARE)),
    wheelless=st.integers(0, 3),
)
def test_every_cell_is_in_exactly_one_of_at_most_256_shards(releases, targets, hardware, wheelless):
    versions = [f"2.{minor}.0" for minor in range(releases)]
    cells = list(
        itertools.starmap(cell, itertools.product(versions, targets, (Mode.EAGER, Mode.XLA)))
    )
    jobs = split(cells, hardware, without_wheel=versions[:wheelless])
    assert len({job.name for job in jobs}) == len(jobs) <= MAX_JOBS == 256
    assert Counter(one for job in jobs for one in parsed(job.cells)) == Counter(cells)
    assert {job.hardware for job in jobs} <= {Target.CPU, *hardware}
    homes = {(one.tensorflow, one.target, job.name) for job in jobs for one in parsed(job.cells)}
    assert len(homes) == releases * len(targets), "an environment would be built twice"


def test_each_environment_has_a_job_on_its_kind_of_runner():
    jobs = split(
        [cell("2.9.3", target, mode) for target in Target for mode in (Mode.EAGER, Mode.GRAPH)]
    )
    assert {job.name: job.runner for job in jobs} == {
        f"2.9.3-{target}": RUNNERS[target] for target in Target
    }
    assert jobs[0].cells == "2.9.3/cpu/eager,2.9.3/cpu/graph"


def test_a_cpu_build_for_macos_needs_the_mac():
    cells = [cell("mlcompute", platform=Platform.MACOS_ARM64)]
    assert [(job.name, job.hardware) for job in split(cells)] == [("mlcompute-cpu", Target.METAL)]
    assert [(job.name, job.hardware) for job in split(cells, hardware=())] == [
        ("rest-of-cpu", Target.CPU)
    ]


def test_cells_that_cannot_run_take_no_special_runner():
    cells = [cell("2.0.4", Target.METAL), cell("2.9.3", Target.CUDA), cell("2.10.1", Target.CUDA)]
    jobs = split(cells, hardware=[Target.METAL], without_wheel=["2.0.4"])
    assert {job.name: job.runner for job in jobs} == {
        "rest-of-metal": ("hosted",),
        "rest-of-cuda": ("hosted",),
    }


def test_a_cell_listed_twice_runs_once():
    assert parsed("2.9.3/cpu/eager,2.9.3/cpu/eager") == [cell("2.9.3")]


@pytest.mark.parametrize(
    "text", ["2.9.3", "2.9.3/cpu/eager/more", "2.9.3/tpu/eager", "2.9.3/cpu/lazy"]
)
def test_a_malformed_cell_is_bad_input(text):
    with pytest.raises(InputError, match="--cells"):
        parsed(text)
