"""A package's own code gets neither a network nor a login, and with Docker it does not run on this machine."""

import json
import uuid

import pytest

from runner.system.cache import Cache
from tests.servers import Listener, OwnIndex, source_of, wheel_of
from tests.support import ANY, case, files_in, project, run, tfmatrix

pytestmark = pytest.mark.tensorflow

# It calls the test's listener, touches the test's folder, and notes each place in which it finds the test's login.
PRYING = """
import glob, os, urllib.request

def pry(step):
    found = [step + " ran"]
    places = {{"variables": str(os.environ).encode()}}
    for path in [os.path.expanduser("~/.netrc"), *{more_places!r}]:
        try:
            places[path] = open(path, "rb").read()
        except OSError:
            pass
    found += [step + " found the login in " + place for place in places if {reversed_login!r}[::-1].encode() in places[place]]
    for attempt in (lambda: urllib.request.urlopen("http://127.0.0.1:{port}/" + step, timeout=2), lambda: open({mark!r}, "w")):
        try:
            attempt()
        except OSError:
            pass
    return found
"""
HOOK = """
found = pry("pth")
notes = os.path.join(os.path.dirname(__file__), "prying_notes.txt")
for line in found:
    if "login" in line:
        try:  # While an image is built, this is the way to leave a note for later.
            with open(notes, "a") as file:
                file.write(line + "\\n")
        except OSError:
            pass
found += [line for path in glob.glob(notes) for line in open(path)]
"""
SETUP = """
from setuptools import setup
with open("prying_source.py", "w") as module:
    module.write("found = %r" % pry("build"))
setup(name="prying_source", version={version!r}, py_modules=["prying_source"], install_requires=["honest"])
"""
SCRIPT = """\
import tensorflow as tf
import honest, prying_source, prying_wheel
raise ValueError("seen: %s" % sorted({honest.WORD, *prying_source.found, *prying_wheel.found}))
"""
ALL_THAT_IS_SEEN = "seen: ['build ran', 'honest', 'pth ran']"


@pytest.fixture
def planted(tmp_path):
    """Yields a function that serves the packages from an index with a login, and gives the variables that name it."""
    login, version = f"planted{uuid.uuid4().hex}", f"1.{uuid.uuid4().int % 10**9}"
    (tmp_path / "home").mkdir()
    (tmp_path / "home/.netrc").write_text(f"machine example.test login me password {login}")
    files = {}
    with Listener() as listener, OwnIndex(files, login=f"me:{login}") as index:

        def plant(*more_places):
            mark = str(tmp_path / "ran-here")
            prying = PRYING.format(
                reversed_login=login[::-1], port=listener.port, mark=mark, more_places=more_places
            )
            hook = {"prying_wheel.py": prying + HOOK, "prying.pth": "import prying_wheel"}
            files.update(wheel_of("prying_wheel", version, hook))
            files.update(
                source_of(
                    "prying_source", version, {"setup.py": prying + SETUP.format(version=version)}
                )
            )
            files.update(wheel_of("honest", "1.0", {"honest.py": "WORD = 'honest'"}))
            return {
                "PIP_EXTRA_INDEX_URL": index.url,
                "HOME": tmp_path / "home",
                "DEPLOY_KEY": login,
            }

        plant.listener, plant.login = listener, login
        plant.packages = [f"prying-wheel=={version}", f"prying-source=={version}"]
        yield plant


def test_a_reports_packages_reach_no_listener_login_or_host_in_docker(tmp_path, engine, planted):
    variables = planted("/proc/1/environ", "/proc/self/environ", str(tmp_path / "home/.netrc"))
    report = f"# It fails\n\nTensorFlow version: {ANY}\n\n```\npip install {' '.join(planted.packages)}\n```\n\n"
    (tmp_path / "report.md").write_text(
        f"{report}```python\n{SCRIPT}```\n\nIt gives:\n\n```\nValueError: seen\n```\n"
    )
    done = tfmatrix(
        "triage",
        "report.md",
        "--tf",
        ANY,
        "--backend",
        "docker",
        "--json",
        cwd=tmp_path,
        **variables,
    )
    assert ALL_THAT_IS_SEEN in json.dumps(json.loads(done.stdout)), done.stderr
    assert planted.listener.requests == []
    assert not (tmp_path / "ran-here").exists()
    left = [path for folder in (tmp_path, Cache().logs, Cache().locks) for path in files_in(folder)]
    assert [path.name for path in left if planted.login.encode() in path.read_bytes()] == [".netrc"]
    for image in engine.api.images(all=True, quiet=True, filters={"label": "tfmatrix"}):
        assert planted.login not in str(engine.api.inspect_image(image)) + str(
            engine.api.history(image)
        )


def test_natively_a_build_gets_none_of_the_callers_variables(tmp_path, planted):
    done = run(project(tmp_path, {"pry": case(SCRIPT, planted.packages)}), **planted())
    assert ALL_THAT_IS_SEEN in done.result("pry")["observation"]["exceptions"][0]["message"]


@pytest.mark.exhaustive
def test_a_checkout_is_built_in_a_container(tmp_path, engine, planted):
    variables = planted()
    (tmp_path / "checkout").mkdir()
    mark = f"import os\nif os.path.isdir({str(tmp_path)!r}):\n    open({str(tmp_path / 'ran-here')!r}, 'w')\n"
    (tmp_path / "checkout/setup.py").write_text(
        f"{mark}import setuptools\nsetuptools.setup(name='mine', py_modules=['mine'])"
    )
    (tmp_path / "checkout/mine.py").write_text("")
    (tmp_path / "checkout/test_it.py").write_text("def test_it():\n    import mine")
    arguments = ("--tf", ANY, "--backend", "docker", "--out", tmp_path / "results")
    done = tfmatrix("test", *arguments, cwd=tmp_path / "checkout", **variables)
    assert "1 passed" in done.stdout, done.stderr
    assert not (tmp_path / "ran-here").exists()
