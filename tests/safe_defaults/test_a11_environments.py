"""No verdict comes from an environment that a script has changed, or from the wrong back end."""

import hashlib
import json
import os
import shutil
from pathlib import Path

import pytest

from tests.support import ANY, project, run, tfmatrix

# gast is small, and every release has it. Its files are hard links into the download cache.
FIND = """
import importlib.util, os, sysconfig
module = importlib.util.find_spec("gast").origin
package, library = os.path.dirname(module), sysconfig.get_paths()["stdlib"]
"""
CHANGES = {
    "patches": "open(module, 'a').write('\\nPATCHED = 1')",
    "patches at the same size": "open(module, 'r+').write('#')",
    "adds": "open(package + '/added.py', 'w').close()",
    "deletes": "os.remove(package + '/gast.py')",
    "patches Python": "open(library + '/this.py', 'a').write('\\nPATCHED = 1')",
}
LOOKS = f"""{FIND}
print(sorted(name for name in os.listdir(package) if name.endswith(".py")))
print(open(module).read(), open(library + "/this.py").read())
"""
slow = pytest.mark.exhaustive


@pytest.fixture(scope="module")
def own_cache(tmp_path_factory):
    """These tests damage their cache. It starts with the locks of the usual one, to save time."""
    cache = tmp_path_factory.mktemp("damaged")
    for name in ("index", "locks"):
        usual = Path(os.environ["TFMATRIX_CACHE"], "tfmatrix-1", name)
        if usual.is_dir():
            shutil.copytree(usual, cache / "tfmatrix-1" / name)
    yield cache
    shutil.rmtree(cache)


def looked_at(folder, cache, *options):
    matrix = project(folder, {"looks": LOOKS})
    result = run(matrix, "--fresh", *options, TFMATRIX_CACHE=cache).result("looks")
    assert result["verdict"] == "completed", result
    return result["observation"]["stdout"]


@pytest.fixture(scope="module")
def as_built(tmp_path_factory, own_cache):
    return looked_at(tmp_path_factory.mktemp("first"), own_cache)


@pytest.mark.tensorflow
@pytest.mark.parametrize(
    "change", [name if name == "patches" else pytest.param(name, marks=slow) for name in CHANGES]
)
def test_a_script_that_changes_its_packages_gets_no_verdict_and_spoils_no_other(
    tmp_path, own_cache, as_built, change
):
    scripts = {"a": FIND + CHANGES[change], "b": f"import time\ntime.sleep(0.3)\n{LOOKS}"}
    done = run(project(tmp_path, scripts), "--fresh", "--jobs=1", TFMATRIX_CACHE=own_cache)
    assert done.verdicts() == {"a": "error", "b": "completed"}
    assert done.result("b")["observation"]["stdout"] == as_built
    assert looked_at(tmp_path / "later", own_cache) == as_built


@slow
def test_a_change_in_a_layer_reaches_neither_its_release_nor_a_later_build(
    tmp_path, own_cache, as_built
):
    matrix = project(tmp_path, {"a": FIND + CHANGES["patches at the same size"]})
    for _ in range(2):  # The second command must find nothing to reuse.
        assert run(matrix, "--with=pytz", TFMATRIX_CACHE=own_cache).verdicts() == {"a": "error"}
    assert looked_at(tmp_path / "release", own_cache) == as_built
    assert looked_at(tmp_path / "layer", own_cache, "--with=pytz") == as_built


@slow
def test_a_changed_download_is_not_installed_though_nobody_saw_the_change(
    tmp_path, own_cache, as_built
):
    looked_at(tmp_path / "before", own_cache)
    module = next(own_cache.glob("*/prefixes/*-cpu-*/lib/*/site-packages/gast/__init__.py"))
    with module.open("r+") as file:
        file.write("#")
    shutil.rmtree(own_cache / "tfmatrix-1/prefixes")
    assert looked_at(tmp_path / "after", own_cache) == as_built


@pytest.mark.parametrize("chosen_by", ["variable", "settings"])
@pytest.mark.parametrize("exists", [True, False], ids=["dead", "missing"])
def test_a_selected_context_with_no_engine_is_an_error(tmp_path, monkeypatch, chosen_by, exists):
    settings = tmp_path / "docker"
    described = settings / "contexts/meta" / hashlib.sha256(b"mine").hexdigest()
    described.mkdir(parents=True)
    if exists:
        endpoint = {"Host": f"unix://{tmp_path}/no.sock", "SkipTLSVerify": False}
        context = {"Name": "mine", "Metadata": {}, "Endpoints": {"docker": endpoint}}
        (described / "meta.json").write_text(json.dumps(context))
    current = {"currentContext": "mine"} if chosen_by == "settings" else {}
    (settings / "config.json").write_text(json.dumps(current))
    monkeypatch.delenv("DOCKER_HOST", raising=False)
    monkeypatch.setenv("DOCKER_CONTEXT", "mine" if chosen_by == "variable" else "")
    (tmp_path / "s.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    done = tfmatrix("s.py", "--tf", ANY, cwd=tmp_path, DOCKER_CONFIG=settings)
    assert done.status == 3
    assert "context 'mine'" in done.stderr
    assert not (tmp_path / "ran").exists()
