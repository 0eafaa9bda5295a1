"""Real builds that fail, hang, are retried or are broken off. Each adds one small package, to stay quick."""

import json
import os
import re
import shutil
import subprocess
import uuid
from pathlib import Path

import pytest

from runner.backends.docker.base_image import EXPORT_TAG
from runner.backends.docker.building import build_image
from runner.domain.errors import MachineError
from runner.environments.provisioner import Provisioner
from runner.system.cache import Cache
from runner.system.cancel import Cancellation
from tests.servers import IndexFront, closed_address
from tests.support import (
    ANY,
    NEW,
    case,
    command,
    files_in,
    project,
    run,
    tfmatrix,
    variables,
    wait_until,
)

pytestmark = pytest.mark.tensorflow

PLAIN = "import importlib.util\nprint([importlib.util.find_spec(name) for name in ('pytz', 'tqdm', 'colorama')])"


def wanting(package):
    return case(f"import {package}, tensorflow", dependencies=["tensorflow", package])


@pytest.fixture
def known(tmp_path, backend):
    """The base environment is built, so that only the extra package is at stake."""
    assert run(project(tmp_path / "warm", {"plain": PLAIN}), backend=backend).status == 0


def test_a_cases_own_packages_change_no_other_case(tmp_path, backend):
    cases = {
        "extra": wanting("pytz"),
        "plain": PLAIN,
        "too-new": case("", dependencies=["pytz>=9999"]),
        "bound": case("", dependencies=["numpy>=99"]),
        "marker": case("", dependencies=["pytz>=9999; python_version < '3'"]),
    }
    done = run(project(tmp_path, cases), backend=backend)
    assert list(done.verdicts().values()) == [
        "unsupported",
        "completed",
        "completed",
        "completed",
        "unsupported",
    ]
    extra, plain = done.result("extra"), done.result("plain")
    assert plain["observation"]["stdout"] == "[None, None, None]\n"
    assert extra["packages"].keys() - plain["packages"].keys() == {"pytz"}
    assert plain["packages"].items() <= extra["packages"].items()
    assert "pytz>=9999" in done.result("too-new")["reason"]


def test_a_package_that_needs_what_is_there_adds_only_itself(tmp_path):
    """tensorflow-hub needs tf-keras, NumPy and protobuf, and tf-keras needs TensorFlow."""
    project(tmp_path, {"hub": case("", dependencies=["tensorflow-hub"])})
    done = tfmatrix("export", tmp_path / "cases/hub.py", "--tf", NEW, "--out", tmp_path / "locked")
    assert done.status == 0, done.stderr
    assert re.findall(r"(\S+)==", (tmp_path / "locked/extras.txt").read_text()) == [
        "tensorflow-hub"
    ]


def test_a_failing_build_costs_only_its_own_cells_and_names_its_log(tmp_path):
    wheel = tmp_path / "tensorflow-2.18.0-py3-none-any.whl"
    wheel.write_text("not a zip")
    builds = {"broken": {"wheel": wheel.name, "like": ANY}}
    done = run(project(tmp_path, {"plain": PLAIN}, [ANY, "broken"], builds=builds))
    assert (done.status, done.verdicts("tensorflow")) == (
        3,
        {(ANY,): "completed", ("broken",): "error"},
    )
    log = done.result("plain", tensorflow="broken")["reason"].rpartition("See ")[2]
    assert "zip" in Path(log.replace("<cache>", str(Cache().root))).read_text().lower()


def test_a_hanging_step_has_a_time_limit(tmp_path, known, backend):
    def hang(front, request):
        return "colorama" in request.path and front.released.wait() and 500

    with IndexFront(hang) as front:
        matrix = project(
            tmp_path, {"extra": wanting("colorama"), "plain": PLAIN}, **{"build-timeout": 2}
        )
        done = run(matrix, backend=backend, PIP_INDEX_URL=f"http://{front.address}")
    assert done.verdicts() == {"extra": "error", "plain": "completed"}
    assert "took longer than 2 s" in done.result("extra")["reason"]


def test_a_hanging_image_build_is_stopped_and_leaves_no_container(tmp_path, engine):
    """On the small base image: on a cell's, a slow storage driver could use up the limit before the step starts."""
    assert run(project(tmp_path, {"plain": PLAIN}), backend="docker").status == 0
    marker = uuid.uuid4().hex
    task = Provisioner("hanging", Cache(), Cancellation(), "test", time_limit=8)
    dockerfile = f"FROM {EXPORT_TAG}\nRUN echo started {marker} && sleep 600\n"
    with pytest.raises(MachineError, match="building the image took longer than 8 s"):
        build_image(task, {"Dockerfile": dockerfile.encode()}, "tfmatrix-test-hanging", {}, "none")
    assert f"started {marker}" in task.log_path.read_text().splitlines()
    assert not [c for c in engine.api.containers(all=True) if marker in c["Command"]]


def test_passing_faults_are_retried_and_credentials_reach_nothing(tmp_path, engine):
    secret = f"s3cret{uuid.uuid4().hex}"

    def flaky_and_private(front, request):
        if request.login != f"me:{secret}":
            return 401
        return (
            503
            if [path for path, _ in front.requests].count(request.path)
            <= 1 + 4 * ("tqdm" in request.path)
            else None
        )

    assert run(project(tmp_path / "warm", {"plain": PLAIN}), backend="docker").status == 0
    with IndexFront(flaky_and_private) as front:
        matrix = project(tmp_path, {"extra": wanting("tqdm")})
        done = run(matrix, backend="docker", PIP_INDEX_URL=f"http://me:{secret}@{front.address}")
    assert done.verdicts() == {"extra": "completed"}
    assert secret not in done.stdout + done.stderr
    folders = (
        tmp_path / "results",
        Cache().logs,
        Cache().locks,
        Cache().index,
        Cache().observations,
    )
    assert not [
        path
        for folder in folders
        for path in files_in(folder)
        if secret.encode() in path.read_bytes()
    ]
    assert not [
        path for path in files_in(tmp_path / "results/environments") if "http" in path.read_text()
    ]
    for image in engine.api.images(all=True, quiet=True, filters={"label": "tfmatrix"}):
        assert secret not in str(engine.api.inspect_image(image)) + str(engine.api.history(image))


@pytest.mark.exhaustive
def test_a_half_built_environment_is_not_trusted(tmp_path):
    matrix = project(tmp_path, {"extra": wanting("pyparsing")})
    assert (
        tfmatrix(
            "export", tmp_path / "cases/extra.py", "--tf", ANY, "--out", tmp_path / "locked"
        ).status
        == 0
    )
    before = set(Cache().prefixes.iterdir())
    with IndexFront(
        lambda front, request: "pyparsing" in request.path and front.released.wait() and 500
    ) as front:
        env = variables(PIP_INDEX_URL=f"http://{front.address}")
        process = subprocess.Popen(command(matrix, "--backend", "native", "--fresh"), env=env)
        wait_until(
            lambda: (
                any("pyparsing" in path for path, _ in front.requests) or process.poll() is not None
            )
        )
        process.kill()
        process.wait()
        half_built = set(Cache().prefixes.iterdir()) - before
        assert run(matrix, "--fresh").verdicts() == {"extra": "completed"}
    assert half_built or os.environ.get("TFMATRIX_TEST_CACHE")


def test_a_warm_cache_works_offline(tmp_path, known, backend):
    for page in Cache().index.glob("*/*.json"):
        content = json.loads(page.read_text())
        page.write_text(json.dumps({**content, "fetched": content["fetched"] - 7200}))
    proxy = closed_address()
    offline = {"HTTPS_PROXY": proxy, "https_proxy": proxy, "NO_PROXY": "", "no_proxy": ""}
    done = run(project(tmp_path, {"plain": PLAIN}), "--fresh", backend=backend, **offline)
    assert (done.status, done.verdicts()) == (0, {"plain": "completed"})


def test_with_no_network_and_no_cache_the_cause_is_named(tmp_path):
    done = run(
        project(tmp_path, {"plain": PLAIN}),
        TFMATRIX_CACHE=tmp_path / "cold",
        PIP_INDEX_URL=closed_address(),
    )
    assert done.status == 3
    assert "the package index did not list tensorflow" in done.stderr


def test_a_full_disk_is_named_and_loses_nothing(tmp_path):
    disk = tmp_path / "results"
    disk.mkdir()
    if not shutil.which("mount") or subprocess.call(
        ["mount", "-t", "tmpfs", "-o", "size=1m", "tmpfs", disk]
    ):
        pytest.skip("a small file system cannot be mounted here")
    try:
        matrix = project(tmp_path, {"plain": PLAIN})
        assert run(matrix).status == 0
        saved = {path: path.read_bytes() for path in files_in(disk)}
        with pytest.raises(OSError, match="No space"):
            (disk / "ballast").write_bytes(bytes(2**21))
        done = run(matrix, "--fresh")
        assert done.status == 3
        assert "No space left on device" in done.stderr
        (disk / "ballast").unlink()
        assert {path: path.read_bytes() for path in files_in(disk)} == saved
    finally:
        subprocess.check_call(["umount", disk])
