"""Types the manual's commands, page by page, in a folder that has only what `tfmatrix examples` puts there.

Every line of an `sh` block is run, and every `$ ` line of a `console` block. A block marked `file=NAME` is saved under
that name first. One marked `untested` needs a service or hardware that the tests lack.
"""

import os
import re
import shutil
import subprocess
import sys

import pytest

from tests.docs.test_manual import PAGES, tokens
from tests.support import ROOT

SKILL = ROOT / "skills/tfmatrix/SKILL.md"
RUNS_NOTHING = re.compile(r"tfmatrix (examples$|find |plan |doctor$|\S+ .*--dry-run)")


def steps(page):
    """Each is a file's name and its text, or no name and a command."""
    for block in (token for token in tokens(page) if token.type == "fence"):
        language, *marks = block.info.split() or [""]
        if named := [mark.removeprefix("file=") for mark in marks if mark.startswith("file=")]:
            yield named[0], block.content
        elif language in ("sh", "console") and "untested" not in marks:
            for line in block.content.replace("\\\n", " ").splitlines():
                if line.strip() and (language == "sh" or line.startswith("$ ")):
                    yield None, line.removeprefix("$ ")


def type_in(page, folder, programs, wanted):
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    variables["PATH"] = f"{programs}{os.pathsep}{variables['PATH']}"
    for name, text in [(None, "tfmatrix examples"), *steps(page)]:
        if name:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)
        elif wanted(text):
            command = ["bash", "-o", "pipefail", "-c", text]
            done = subprocess.run(
                command, cwd=folder, env=variables, input="", capture_output=True, text=True
            )
            assert done.returncode in (0, 1), f"{text}\n{done.stderr[-3000:]}"
            assert not re.search(r'File "[^"]*/runner/', done.stderr), (
                f"{text}\n{done.stderr[-3000:]}"
            )


def install(source, folder):
    subprocess.run(
        [sys.executable, "-m", "uv", "venv", "-q", "--seed", "--python", sys.executable, folder],
        check=True,
    )
    subprocess.run(
        [sys.executable, "-m", "uv", "pip", "install", "-q", "--python", folder, source], check=True
    )
    return folder / "bin"


@pytest.fixture(scope="module")
def from_a_wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    subprocess.run(
        [sys.executable, "-m", "uv", "build", "-q", "--out-dir", folder, ROOT], check=True
    )
    yield install(next(folder.glob("*.whl")), folder / "venv")
    shutil.rmtree(folder)


def with_commands(wanted):
    pages = [
        page
        for page in (*PAGES, SKILL)
        if any(wanted(text) for name, text in steps(page) if not name)
    ]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


@with_commands(RUNS_NOTHING.match)
def test_the_commands_that_run_no_script(page, tmp_path, from_a_wheel):
    type_in(page, tmp_path, from_a_wheel, RUNS_NOTHING.match)


@pytest.mark.exhaustive
@with_commands(bool)
def test_every_command(page, tmp_path, from_a_wheel):
    type_in(page, tmp_path, from_a_wheel, bool)


@pytest.mark.exhaustive
def test_the_readme_after_an_install_from_git(tmp_path):
    (tmp_path / "work").mkdir()
    type_in(PAGES[0], tmp_path / "work", install(f"git+{ROOT.as_uri()}", tmp_path / "venv"), bool)
