"""CUDA, Metal and Arm, with only the hardware faked: `nvidia-smi`, the PCI bus, and what the machine says it is."""

import json
import os
from types import SimpleNamespace

import msgspec
import pytest

from runner.backends import gpus
from runner.backends.docker.client import Engine
from runner.backends.docker.container import host_settings
from runner.backends.gpus import Gpu, GpuSearch, find_gpus
from runner.backends.protocol import Host, Limits
from runner.domain.axes import BackendName, Cell, Mode, Platform, Target
from runner.domain.environment import Recipe
from runner.domain.errors import CancelledError, MachineError
from runner.domain.observation import Observation, Raised
from runner.domain.run import PlannedCell, Settings
from runner.pool.machine import Machine
from runner.pool.probing import device_obstacle, xla_obstacle
from runner.pool.sessions import free_gpu
from runner.system.cache import Cache
from runner.system.cancel import Cancellation
from tests.world import BUG, CELL, PASSES, TIMES_OUT

T4 = "0, GPU-aaa, Tesla T4, 535.104, 7.5"
H100 = "1, GPU-bbb, NVIDIA H100, 535.104, 9.0"
LINUX, ARM, MAC = Platform.LINUX_X86_64, Platform.LINUX_AARCH64, Platform.MACOS_ARM64


@pytest.fixture(autouse=True)
def no_engine_is_named(monkeypatch):
    monkeypatch.delenv("DOCKER_HOST", raising=False)
    monkeypatch.setenv("DOCKER_CONTEXT", "default")


@pytest.fixture
def hardware(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(gpus, "PCI_DEVICES", tmp_path / "pci")

    def fit(*rows, card=False, program=None):
        if card:
            (tmp_path / "pci/0").mkdir(parents=True)
            (tmp_path / "pci/0/vendor").write_text("0x10de\n")
            (tmp_path / "pci/0/class").write_text("0x030200\n")
        if rows or program:
            (tmp_path / "nvidia-smi").write_text(
                "#!/bin/sh\n" + (program or "".join(f"echo '{row}'\n" for row in rows))
            )
            os.chmod(tmp_path / "nvidia-smi", 0o755)

    return fit


def recipe(target=Target.CUDA, platform=LINUX, **more):
    fields = {
        "tensorflow": "2.3.4",
        "version": "2.3.4",
        "python": "3.8",
        "cutoff": "",
        "conda_cutoff": "",
    } | more
    return Recipe(target=target, platform=platform, distribution="tensorflow", **fields)


def machine(choice=None, host=LINUX, engine=None, runtimes=()):
    made = Machine(Cache(), choice, Settings())
    backends = {
        "native": made.backend(BackendName.NATIVE),
        "docker": MachineError("no Docker engine answers"),
    }
    backends["native"].host = Host(host, "", "", 2, 2**33)
    if engine:
        described = Engine({"Runtimes": runtimes, "ServerVersion": "28.0"}, {}, is_local=True)
        backends["docker"] = SimpleNamespace(
            name="docker", host=Host(engine, "", "", 2, 2**33), find_gpus=described.find_gpus
        )
    made.backend = backends.get
    return made


def place(on, target, **more):
    platform = on.platform_of(target)
    return on.place(
        PlannedCell(
            Cell("2.3.4", target, platform, Mode.EAGER), (), recipe(target, platform, **more)
        )
    )


@pytest.mark.parametrize(
    ("fitted", "missing"),
    [
        ({}, "this machine has no NVIDIA card"),
        ({"card": True}, "the NVIDIA driver is not installed"),
        ({"card": True, "program": "echo mismatch; exit 9"}, "the NVIDIA driver does not answer"),
    ],
)
def test_detection_says_what_is_missing(hardware, fitted, missing):
    hardware(**fitted)
    obstacle = place(machine(), Target.CUDA).obstacle
    assert (obstacle.verdict, obstacle.reason) == ("not-run", missing)


def test_cards_are_read_and_the_users_choice_is_kept(hardware, monkeypatch):
    hardware(T4, H100)
    assert find_gpus().gpus == (
        Gpu("GPU-aaa", "Tesla T4", (7, 5), "535.104"),
        Gpu("GPU-bbb", "NVIDIA H100", (9, 0), "535.104"),
    )
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "1")
    assert [gpu.id for gpu in find_gpus().gpus] == ["GPU-bbb"]
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert "hides every card" in find_gpus().missing


def test_an_old_driver_is_read_without_the_capability(hardware):
    hardware(
        program='case "$1" in *compute_cap) exit 2;; esac; echo "0, GPU-aaa, Tesla K80, 470.1"'
    )
    assert find_gpus().gpus == (Gpu("GPU-aaa", "Tesla K80", None, "470.1"),)


def probed(**facts):
    return Observation(
        process="fresh", seconds=1, exit_code=0, stdout=f"noise\n{json.dumps(GOOD | facts)}\n"
    )


def test_a_card_within_the_catalogs_limits_is_preferred_and_any_other_is_tried(hardware):
    hardware(T4, H100)
    assert [gpu.name for gpu in place(machine(), Target.CUDA, max_capability=(7, 5)).gpus] == [
        "Tesla T4"
    ]
    hardware("0, GPU-ccc, NVIDIA GeForce RTX 5090, 575.1, 12.0")
    placement = place(machine(), Target.CUDA, max_capability=(9, 0))
    assert (placement.obstacle, placement.is_doubtful) == (None, True)
    assert device_obstacle(probed(), recipe(max_capability=(9, 0)), *placement.gpus) is None
    refused = device_obstacle(
        probed(failure="CUDA_ERROR_INVALID_HANDLE"), recipe(max_capability=(9, 0)), *placement.gpus
    )
    assert (refused.verdict, refused.local) == ("unsupported", True)
    assert "5090 is too new" in refused.reason
    assert "CUDA_ERROR_INVALID_HANDLE" in refused.reason


def test_the_probe_tells_the_card_of_a_remote_engine():
    failed = probed(name="NVIDIA H100", capability=[9, 0], right_value=False)
    refused = device_obstacle(
        failed, recipe(max_capability=(7, 5)), Gpu("0", "GPU of a remote engine")
    )
    assert "NVIDIA H100 is too new" in refused.reason


@pytest.mark.parametrize(
    ("built_for", "cpu_seconds", "verdict", "runs"),
    [
        (["sm_75", "compute_80"], 59, "not-reproduced", 3),
        (["sm_75", "compute_80"], 1, "other-failure", 1),
        (["sm_80", "compute_90"], 59, "other-failure", 1),
    ],
)
def test_the_time_that_a_card_spends_compiling_is_no_verdict(
    world, built_for, cpu_seconds, verdict, runs
):
    def compiles_for_ten_minutes(job):
        if any(earlier["timeout"] > 600 for earlier in world.jobs):
            return PASSES
        return msgspec.structs.replace(TIMES_OUT, seconds=60, cpu_seconds=cpu_seconds)

    world.behave = compiles_for_ten_minutes
    world.find_gpus = lambda: GpuSearch((Gpu("GPU-b", "NVIDIA H100", (9, 0), "535.104"),))
    world.probe = probed(version="2.9.3", capability=[9, 0], built_for=built_for)
    with world.lab(timeout=60, fork=False) as lab:
        found = lab.trials(BUG).result(msgspec.structs.replace(CELL, target=Target.CUDA))
    assert (found.verdict, len(world.jobs)) == (verdict, runs)


def test_an_engine_that_is_named_and_dead_is_an_error_and_not_a_native_run(monkeypatch):
    assert machine().platform_of(Target.CPU) == LINUX
    monkeypatch.setenv("DOCKER_HOST", "unix:///nowhere")
    with pytest.raises(MachineError, match="unset DOCKER_HOST"):
        machine().platform_of(Target.CPU)
    assert machine(BackendName.NATIVE).platform_of(Target.CPU) == LINUX


def test_a_strangers_case_runs_natively_only_on_request():
    auto, asked = machine(), machine(BackendName.NATIVE)
    assert "only in Docker" in auto.refuses_strangers(place(auto, Target.CPU)).reason
    assert asked.refuses_strangers(place(asked, Target.CPU)) is None


def test_docker_needs_the_toolkit_and_auto_does_without(hardware):
    hardware(T4)
    assert place(machine(engine=LINUX, runtimes=["nvidia"]), Target.CUDA).backend.name == "docker"
    fallback = place(machine(engine=LINUX), Target.CUDA)
    assert (fallback.backend.name, fallback.obstacle) == ("native", None)
    assert "container toolkit" in fallback.why_not_the_best
    assert (
        "container toolkit"
        in place(machine(BackendName.DOCKER, engine=LINUX), Target.CUDA).obstacle.reason
    )


def test_a_container_asks_for_its_one_gpu_and_a_cpu_cell_for_none():
    (request,) = host_settings(Limits(2**30, 99), Gpu("GPU-bbb", "H100"))["device_requests"]
    assert (request["DeviceIDs"], request["Capabilities"], request["Count"]) == (
        ["GPU-bbb"],
        [["gpu"]],
        0,
    )
    assert host_settings(Limits(2**30, 99), None)["device_requests"] is None


def test_each_gpu_serves_one_session_at_a_time(hardware):
    hardware(T4, H100)
    cancellation = Cancellation()
    cancellation.request()  # So that waiting shows as an exception.
    wanted = Cache(), Target.CUDA, place(machine(), Target.CUDA).gpus, cancellation.check
    with free_gpu(*wanted) as first, free_gpu(*wanted) as second:
        assert {first.id, second.id} == {"GPU-aaa", "GPU-bbb"}
        with pytest.raises(CancelledError), free_gpu(*wanted):
            pass


def test_a_mac_runs_metal_natively_and_keeps_its_cpu_results_apart():
    mac = machine(host=MAC, engine=ARM)
    metal = place(mac, Target.METAL)
    assert (metal.backend.name, metal.obstacle) == ("native", None)
    assert (mac.platform_of(Target.CPU), mac.other_platform(Target.CPU)) == (ARM, MAC)
    assert machine(BackendName.NATIVE, host=MAC).platform_of(Target.CPU) == MAC
    assert place(mac, Target.CUDA).obstacle.verdict == "not-run"
    assert (
        place(machine(BackendName.DOCKER, host=MAC, engine=ARM), Target.METAL).obstacle.verdict
        == "not-run"
    )
    assert place(machine(), Target.METAL).obstacle.verdict == "not-run"


GOOD = {"version": "2.3.4", "gpus": 1, "placed_on": "GPU", "right_value": True}


@pytest.mark.parametrize(
    ("target", "facts", "verdict", "reason"),
    [
        (Target.CUDA, {}, None, ""),
        (Target.METAL, {}, None, ""),
        (Target.CPU, {"gpus": 0, "placed_on": "CPU"}, None, ""),
        (
            Target.CUDA,
            {"gpus": 0, "libraries": {"libcudnn.so.7": ""}},
            "not-run",
            "would fall back to the CPU",
        ),
        (
            Target.CUDA,
            {"gpus": 0, "libraries": {"libcudnn.so.7": "absent"}},
            "error",
            "cannot load libcudnn.so.7",
        ),
        (Target.METAL, {"gpus": 0}, "not-run", "finds no GPU"),
        (Target.CUDA, {"placed_on": "CPU"}, "error", "did not run on the GPU"),
        (Target.CUDA, {"failure": "Blas GEMM launch failed"}, "error", "Blas GEMM"),
        (
            Target.CUDA,
            {"operation": "a convolution", "failure": "no cuDNN"},
            "error",
            "a convolution did not run",
        ),
        (Target.CUDA, {"right_value": False}, "error", "came out wrong"),
        (Target.CUDA, {"version": "2.4.0"}, "error", "holds TensorFlow 2.4.0"),
        (Target.CPU, {"placed_on": "CPU"}, "error", "a GPU is visible"),
    ],
)
def test_the_probe_decides(target, facts, verdict, reason):
    obstacle = device_obstacle(probed(**facts), recipe(target))
    assert (obstacle and obstacle.verdict) == verdict
    assert reason in (obstacle.reason if obstacle else "")


def test_a_probe_that_dies_is_an_error():
    assert (
        device_obstacle(Observation(process="fresh", seconds=1, signal="SIGILL"), recipe()).verdict
        == "error"
    )


def test_xla_that_is_absent_is_unsupported_and_xla_that_is_broken_an_error():
    clean = Observation(process="fresh", seconds=1, exit_code=0)
    no_libdevice = Observation(
        process="fresh", seconds=1, exceptions=(Raised(("InternalError",), "libdevice not found"),)
    )
    assert xla_obstacle(msgspec.structs.replace(clean, compiled=1)) is None
    assert [xla_obstacle(one).verdict for one in (clean, no_libdevice)] == ["unsupported", "error"]


@pytest.mark.parametrize(
    ("row", "version", "complaint"),
    [
        ("0, GPU-a, Tesla V100, 570.1, 7.0", "2.22.0", "V100 is too old"),
        ("0, GPU-a, Tesla T4, 470.1, 7.5", "2.18.0", "driver 470.1 is too old"),
    ],
)
def test_a_card_or_driver_that_is_too_old_gives_no_verdict(hardware, row, version, complaint):
    hardware(row)
    (gpu,) = place(machine(), Target.CUDA, version=version).gpus
    assert (
        complaint
        in device_obstacle(probed(version=version, gpus=0), recipe(version=version), gpu).reason
    )
    assert not place(machine(), Target.CUDA, version="2.12.0").is_doubtful


def test_a_mig_instance_is_a_gpu(hardware, monkeypatch):
    listed = "GPU 0: NVIDIA H100 (UUID: GPU-bbb)\n  MIG 1g.10gb Device 0: (UUID: MIG-ccc)"
    hardware(program=f'if [ "$1" = -L ]; then echo "{listed}"; else echo "{H100}"; fi')
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "MIG-ccc")
    assert find_gpus().gpus == (Gpu("MIG-ccc", "NVIDIA H100 MIG 1g.10gb", (9, 0), "535.104"),)


def test_an_engine_with_only_cdi_has_gpus_from_29_2_and_podman_has_none(hardware):
    hardware(T4)
    cdi = {"DiscoveredDevices": [{"ID": "nvidia.com/gpu=0"}], "ServerVersion": "29.2.0"}
    assert Engine(cdi, {}, is_local=True).find_gpus().gpus
    assert not Engine(cdi | {"ServerVersion": "29.1.0"}, {}, is_local=True).find_gpus().gpus
    assert (
        "Podman"
        in Engine(cdi, {"Components": [{"Name": "Podman Engine"}]}, is_local=True)
        .find_gpus()
        .missing
    )


def test_a_native_run_does_not_ask_for_docker():
    native = machine(BackendName.NATIVE)
    asked, backend = [], native.backend
    native.backend = lambda name: asked.append(name) or backend(name)
    assert native.other_platform(Target.CPU) is None
    assert set(asked) == {BackendName.NATIVE}
