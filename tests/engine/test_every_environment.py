"""Every row of the catalog, for real. Tens of gigabytes of downloads, so these run only on request:

make test ARGS="-m exhaustive"
"""

import contextlib

import pytest

from runner.backends import harness_files
from runner.backends.gpus import find_gpus
from runner.backends.native import NativeBackend
from runner.backends.protocol import Limits
from runner.backends.session import Job, Session
from runner.catalog.data import catalog
from runner.catalog.index import Index
from runner.catalog.recipes import recipe_for
from runner.catalog.releases import Releases, parse_spec
from runner.domain.axes import Cell, Mode, Platform, Target
from runner.domain.run import Settings
from runner.environments import locking
from runner.environments.provisioner import Provisioner
from runner.pool.machine import Machine
from runner.pool.probing import device_facts, device_obstacle
from runner.system.cache import Cache
from runner.system.cancel import Cancellation
from tests.support import ROOT, needs_old, project, require_engine, run

pytestmark = pytest.mark.exhaustive

ROWS = [(minor, Target.CUDA, Platform.LINUX_X86_64) for minor in catalog().minors]
ROWS += [
    (name, Target.METAL, Platform.MACOS_ARM64)
    for name, minor in catalog().minors.items()
    if minor.metal
]
ROWS += [(minor, Target.CPU, Platform.LINUX_AARCH64) for minor in ("2.10", "2.15", "latest")]


def locked(release, target, platform):
    releases = Releases(Index(Cache(), print))
    (version,) = releases.resolve(parse_spec(release), target, platform)
    recipe = recipe_for(releases, version, target, platform, {})
    provisioner = Provisioner(recipe.name, Cache(), Cancellation(), "test", 1800)
    return (
        provisioner,
        recipe,
        locking.lock_for(provisioner, NativeBackend(Cache()).builder, recipe),
    )


@pytest.mark.parametrize(("release", "target", "platform"), ROWS)
def test_the_lock_resolves(release, target, platform):
    _, recipe, lock = locked(release, target, platform)
    assert lock.version_of("tensorflow") == recipe.version
    assert ("tensorflow-metal" in lock.packages) == (target is Target.METAL)
    assert any("cudnn" in name for name in lock.packages) == (target is Target.CUDA)
    assert any("nvcc" in name for name in lock.packages) == (target is Target.CUDA)


@needs_old
@pytest.mark.parametrize(
    ("release", "backend_name"),
    [
        ("2.3", "docker"),
        ("2.3", "native"),
        ("2.9", "native"),
        ("2.13", "native"),
        ("latest", "native"),
    ],
)
def test_cuda_libraries_load_and_the_probe_refuses_without_a_gpu(release, backend_name):
    if find_gpus().gpus:
        pytest.skip("this machine has a GPU: run a matrix on it instead")
    provisioner, recipe, lock = locked(release, Target.CUDA, Platform.LINUX_X86_64)
    machine = Machine(Cache(), None, Settings())
    backend = machine.backend(backend_name)
    if backend_name == "docker":
        require_engine()
    cell, limits = (
        Cell(recipe.tensorflow, Target.CUDA, recipe.platform, Mode.EAGER),
        Limits(2**33, 999),
    )
    files = (("probe.py", harness_files.sources()["probes/device.py"]),)
    ptxas = "import os; assert not os.system('ptxas --version'); "
    ptxas += "assert os.path.isfile(os.environ['XLA_FLAGS'].partition('=')[2] + '/nvvm/libdevice/libdevice.10.bc')"
    with backend.provide(provisioner, lock, cell) as environment:
        session = Session(
            lambda: environment.start(limits, None), limits, Cache(), provisioner.cancellation
        )
        with contextlib.closing(session):
            observation = session.run(
                Job(
                    script="probe.py",
                    files=files,
                    mode=cell.mode,
                    args=("cuda",),
                    timeout=300,
                    fork=False,
                )
            )
            tools = session.run(
                Job(
                    script="x.py",
                    files=(("x.py", ptxas.encode()),),
                    mode=cell.mode,
                    timeout=60,
                    fork=False,
                )
            )
    assert list(device_facts(observation).libraries.values()) == [""] * 8
    assert device_obstacle(observation, recipe).verdict == "not-run"
    assert tools.ran_to_end


@needs_old
def test_every_minor_imports_tensorflow_and_tfp(tmp_path):
    source = "import tensorflow\nimport tensorflow_probability as tfp\nprint(tfp.distributions.Normal(0.0, 1.0).mean())"
    done = run(project(tmp_path, {"imports": source}, "all"), "--fresh")
    assert len(done.results) >= 24
    assert {r["tensorflow"]: r["reason"] for r in done.results if r["verdict"] != "completed"} == {}


def test_nightly_runs_and_records_which(tmp_path):
    done = run(
        ROOT / "matrix.yaml",
        "--tf",
        "nightly",
        "--target",
        "cpu",
        "--mode",
        "eager",
        "--out",
        tmp_path,
    )
    result = done.result("spline-flow-pad-gradient")
    assert (done.status, result["packages"]["tf-nightly"]) == (0, result["tensorflow"])
    assert ".dev" in result["tensorflow"]
    assert {"tfp-nightly", "tf-keras-nightly", "keras-nightly"} <= result["packages"].keys()
