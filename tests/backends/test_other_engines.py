"""A real cell, an eviction, a failed build and `clean`, on engines that the test starts: Podman, and Docker over TLS."""

import contextlib
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from runner.backends.docker import client
from runner.backends.docker.base_image import EXPORT_TAG
from runner.backends.docker.building import build_image
from runner.domain.errors import MachineError
from runner.environments.provisioner import Provisioner
from runner.system import network
from runner.system.cache import Cache
from runner.system.cancel import Cancellation
from tests import servers, support

pytestmark = [pytest.mark.exhaustive, support.needs_linux, support.needs_old]
BUG = support.case(
    "import tensorflow\nprint('x' * 100000)\nraise KeyError", symptom='{ raises = "KeyError" }'
)
PODMAN_SETTINGS = """
[containers]
default_ulimits = ["nofile=1024:1024", "nproc=4096:4096"]  # Podman's own can be above the host's.
[engine]
runtime = "runc"  # crun does not support hybrid cgroups.
cgroup_manager = "cgroupfs"
events_logger = "file"
"""


def podman(folder):
    (folder / "containers.conf").write_text(PODMAN_SETTINGS)
    host = f"unix://{folder}/socket"
    command = ["env", f"CONTAINERS_CONF={folder}/containers.conf", "podman"]
    command += [f"--root={folder}/data", f"--runroot={folder}/run", "--storage-driver=overlay"]
    command += ["--storage-opt=overlay.skip_mount_home=true", "system", "service", "--time=0", host]
    return command, {"DOCKER_HOST": host}


def docker_over_tls(folder):
    certificate = [
        "openssl",
        "req",
        "-x509",
        "-newkey",
        "rsa:2048",
        "-nodes",
        "-subj",
        "/CN=test",
        "-days",
        "1",
    ]
    certificate += [
        "-addext",
        "subjectAltName=IP:127.0.0.1",
        "-keyout",
        "key.pem",
        "-out",
        "cert.pem",
    ]
    subprocess.run(certificate, cwd=folder, check=True, capture_output=True)
    shutil.copy(folder / "cert.pem", folder / "ca.pem")
    (folder / "daemon.json").write_text("{}")
    host = servers.closed_address().replace("http", "tcp")
    paths = {
        "config-file": "daemon.json",
        "data-root": "data",
        "exec-root": "run",
        "pidfile": "pid",
    }
    paths |= {"tlscacert": "ca.pem", "tlscert": "cert.pem", "tlskey": "key.pem"}
    command = [
        "dockerd",
        "--tlsverify",
        f"--host={host}",
        *(f"--{name}={folder / path}" for name, path in paths.items()),
    ]
    command += [f"--{name}=false" for name in ("iptables", "ip6tables", "ip-forward", "ip-masq")]
    command += [
        "--bridge=none",
        f"--containerd-namespace={folder.name}",
        f"--containerd-plugins-namespace={folder.name}-plugins",
    ]
    return command, {"DOCKER_HOST": host, "DOCKER_TLS_VERIFY": "1", "DOCKER_CERT_PATH": str(folder)}


@pytest.fixture(params=[(podman, "podman"), (docker_over_tls, "dockerd")], ids=["podman", "tls"])
def other_engine(request, monkeypatch):
    prepare, program = request.param
    if os.geteuid() or not shutil.which(program):
        pytest.skip(f"this needs root, and {program}")
    folder = Path(tempfile.mkdtemp(prefix="engine-"))  # A socket's path must be short.
    command, variables = prepare(folder)
    # As behind a company's proxy. It must not displace the engine's own authority.
    variables["REQUESTS_CA_BUNDLE"] = network.ca_bundle()
    for name, value in (variables | {"TFMATRIX_CACHE": folder / "cache"}).items():
        monkeypatch.setenv(name, str(value))

    def connect():
        assert engine.poll() is None, (folder / "log").read_text()[-2000:]
        with contextlib.suppress(MachineError):
            return client.connect()

    with (
        (folder / "log").open("w") as log,
        subprocess.Popen(command, stdout=log, stderr=log) as engine,
    ):
        try:
            yield support.wait_until(connect, seconds=60)
        finally:
            engine.terminate()
    shutil.rmtree(folder, ignore_errors=True)


def test_a_cell_an_eviction_and_clean(other_engine, tmp_path):
    def releases_with_images():
        tags = [tag for image in other_engine.images() for tag in image["RepoTags"] or ()]
        return {
            release
            for release in ("2.0.0", support.OLD)
            if any(f":{release}-" in tag for tag in tags)
        }

    matrix = support.project(tmp_path, {"bug": BUG}, support.OLD)
    done = support.run(matrix, backend="docker")
    assert done.verdicts() == {"bug": "reproduced"}, done.stderr
    assert releases_with_images() == {support.OLD}

    done = support.run(matrix, "--tf", "2.0.0", "--budget", "1GB", backend="docker")
    assert done.verdicts() == {"bug": "reproduced"}, done.stderr
    assert releases_with_images() == {"2.0.0"}

    task = Provisioner("failing", Cache(), Cancellation(), "test", time_limit=120)
    dockerfile = f"FROM {EXPORT_TAG}\nRUN echo > /left\nRUN exit 1\n"
    with pytest.raises(MachineError, match="image failed"):
        build_image(task, {"Dockerfile": dockerfile.encode()}, "tfmatrix-test-failing", {}, "host")

    assert support.tfmatrix("clean").status == 0
    assert other_engine.images() == other_engine.containers(all=True) == []
