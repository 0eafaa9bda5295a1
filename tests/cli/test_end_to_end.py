"""The founding cases, a custom build, an export and the installed wheel, on real TensorFlow."""

import os
import subprocess
import sys
import uuid
import zipfile

import pytest
from uv import find_uv_bin

from runner.system.cache import Cache
from tests.support import ANY, HAS_OLD, NEW, ROOT, Done, needs_old, project, run, tfmatrix

pytestmark = pytest.mark.tensorflow
YES, NO, CANNOT = "reproduced", "not-reproduced", "unsupported"


def test_the_founding_cases(backend, tmp_path, cache_folder):
    done = run(
        ROOT / "matrix.yaml", "--tf", ANY, "--target", "cpu", "--out", tmp_path, backend=backend
    )
    expected = {
        "nested-jvp-variable": [YES, NO, NO],
        "bijector-tanh-nan": [NO, YES, YES],
        "chained-gather-nd": [NO, NO, NO],
        "spline-flow-pad-gradient": [CANNOT if HAS_OLD else NO] * 3,
    }
    assert done.status == 0
    assert {
        name: [done.result(name, mode=m)["verdict"] for m in ("eager", "graph", "xla")]
        for name in expected
    } == expected
    assert {r["verdict"] for r in done.results if r["script"] == "workaround"} <= {NO, CANNOT}
    assert f"Reproduces on {ANY}, eager only" in done.stderr
    result = done.result("nested-jvp-variable", mode="eager")
    assert result["backend"] == backend
    assert "variable without handle data" in result["observation"]["traceback"]
    assert "TFMATRIX_MODE=eager" in (tmp_path / result["dockerfile"]).read_text()
    assert f"numpy=={result['packages']['numpy']} " in (tmp_path / result["lock"]).read_text()
    written = "".join(path.read_text() for path in tmp_path.rglob("*") if path.is_file())
    assert not [path for path in (cache_folder, str(ROOT), str(tmp_path)) if path in written]


@pytest.mark.exhaustive
def test_xlas_own_stack_traces_hold_no_path_of_this_machine(tmp_path, cache_folder):
    options = (
        "--case",
        "xla-ragged-add",
        "--tf",
        NEW,
        "--target",
        "cpu",
        "--mode",
        "xla",
        "--out",
        tmp_path,
    )
    done = run(ROOT / "published.yaml", *options)
    message = done.result("xla-ragged-add")["observation"]["exceptions"][0]["message"]
    assert 'File "<harness>/script.py"' in message
    assert 'File "repro.py"' in message
    assert not [path for path in (cache_folder, str(ROOT)) if path[1:] in done.stdout]


@needs_old
@pytest.mark.parametrize(
    "layers",
    [
        # The legacy builder shares the runner's layers only with a build that has a proxy argument too.
        pytest.param("--build-arg=FTP_PROXY=", id="shared-layers"),
        pytest.param("--no-cache", id="from-nothing", marks=pytest.mark.exhaustive),
    ],
)
def test_an_export_reproduces_its_bug_in_its_mode_with_docker_alone(
    engine, tmp_path, request, layers
):
    folder, tag = tmp_path / "export", f"tfmatrix-test-export:{uuid.uuid4().hex}"
    assert (
        run(project(tmp_path, {"a": "pass"}), backend="docker").status == 0
    )  # It makes the base image.
    options = ("--tf", ANY, "--mode", "eager", "--out", folder)
    assert tfmatrix("export", "nested-jvp-variable", *options, cwd=ROOT).status == 0
    assert "TFMATRIX_MODE=eager" in (folder / "Dockerfile").read_text()
    build = [
        "docker",
        "build",
        "--network",
        "host",
        "--build-arg",
        "BASE=tfmatrix-base",
        layers,
        "-t",
        tag,
        folder,
    ]
    subprocess.run(build, check=True, env={**os.environ, "DOCKER_BUILDKIT": "0"})
    request.addfinalizer(lambda: engine.api.remove_image(tag))
    start = ["docker", "run", "--rm", "--network", "none"]
    eager = subprocess.run([*start, tag], capture_output=True, text=True)
    assert eager.returncode == 1
    assert "variable without handle data" in eager.stderr
    assert subprocess.call([*start, "--env", "TFMATRIX_MODE=graph", tag]) == 0


@needs_old
def test_a_local_wheel_runs_beside_the_release(tmp_path):
    """The wheel is the release's own, with one line added, as a fix would be."""
    assert run(project(tmp_path, {"a": "pass"})).status == 0
    wheel = tmp_path / f"tensorflow_cpu-{ANY}+fix-cp37-cp37m-linux_x86_64.whl"
    _repack_installed(wheel, added="\nPATCHED = True\n")
    probe = "import os, tensorflow as tf\nprint(getattr(tf, 'PATCHED', False), os.environ.get('SWITCH'))"
    builds = {"my-fix": {"wheel": wheel.name, "like": ANY, "env": {"SWITCH": "on"}}}
    done = run(project(tmp_path, {"a": probe}, [ANY, "my-fix"], builds=builds))
    assert [result["observation"]["stdout"] for result in done.results] == [
        "False None\n",
        "True on\n",
    ]
    assert done.result("a", tensorflow="my-fix")["packages"]["tensorflow-cpu"] == f"{ANY}+fix"
    assert str(tmp_path) not in "".join(
        p.read_text() for p in (tmp_path / "results").rglob("*") if p.is_file()
    )


def _repack_installed(wheel, added):
    info = next(
        Cache().prefixes.glob(f"{ANY}-cpu-*/lib/*/site-packages/tensorflow_cpu-{ANY}.dist-info")
    )
    names = [line.partition(",")[0] for line in (info / "RECORD").read_text().splitlines()]
    renamed = info.name.replace(ANY, f"{ANY}+fix")
    with zipfile.ZipFile(wheel, "w") as archive:
        for name in names:
            if (
                name.startswith("tensorflow")
                and ".dist-info" not in name
                and "/include/" not in name
            ):
                content = (info.parent / name).read_bytes()
                archive.writestr(
                    name, content + added.encode() * (name == "tensorflow/__init__.py")
                )
        archive.writestr(
            f"{renamed}/METADATA",
            (info / "METADATA").read_text().replace(f"Version: {ANY}", f"Version: {ANY}+fix"),
        )
        archive.writestr(f"{renamed}/WHEEL", (info / "WHEEL").read_text())
        archive.writestr(f"{renamed}/RECORD", "")


def test_the_installed_wheel_runs_a_users_matrix_outside_the_checkout(engine, tmp_path):
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    env["UV_CACHE_DIR"] = str(tmp_path / "uv")
    for arguments in (
        ["build", "--quiet", "--wheel", "--out-dir", tmp_path, ROOT],
        ["venv", "--quiet", "--python", sys.executable, tmp_path / "venv"],
    ):
        subprocess.run([find_uv_bin(), *arguments], check=True, env=env, cwd=tmp_path)
    (wheel,) = tmp_path.glob("*.whl")
    assert {
        name.partition("/")[0] for name in zipfile.ZipFile(wheel).namelist() if "-info" not in name
    } == {"runner"}
    subprocess.run(
        [find_uv_bin(), "pip", "install", "--quiet", "--python", tmp_path / "venv", wheel],
        check=True,
        env=env,
    )
    folder = project(tmp_path / "mine", {"a": "import tensorflow"}).parent

    def installed(*arguments):
        done = subprocess.run(
            [tmp_path / "venv/bin/tfmatrix", *arguments],
            capture_output=True,
            text=True,
            cwd=folder,
            env=env,
        )
        return Done(done.returncode, done.stdout, done.stderr)

    result = installed("matrix.yaml", "--json", "--fresh").result("a")
    assert (result["verdict"], result["backend"]) == ("completed", "docker")
    assert installed("report", "results", "--format", "html").status == 0
    assert (folder / "results/site/index.html").exists()
