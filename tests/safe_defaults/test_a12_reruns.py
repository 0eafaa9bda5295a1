"""A command that the table prints runs the same cell again."""

import re
import shlex
import subprocess
import textwrap

import pytest

from tests.support import ANY, Done, command, tfmatrix, variables

pytestmark = pytest.mark.tensorflow
SAME = ("case_hash", "requirements", "lock_hash", "env", "pins", "tensorflow", "mode")


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(textwrap.dedent(text))


@pytest.mark.parametrize(
    "options",
    [
        "-r envs/prod/requirements.txt",
        "-r 'envs/a with b.txt' --with 'six>=1,<2' --env 'A=b, c' --env B={home}/x",
        "--project ../library --data ../set --data {home}/far -- --name 'a b'",
    ],
)
def test_the_tables_command_reruns_the_same_cell(tmp_path, options):
    work, home = tmp_path / "work", tmp_path / "home"
    files = {"s.py": "print(1)", "requirements.txt": "wheel", "envs/prod/requirements.txt": "six"}
    write(work, {**files, "envs/a with b.txt": "six"})
    write(tmp_path, {"library/requirements.txt": "six", "set/a": "1", "home/far/b": "2"})
    ours = ["--backend", "native", "--json"]
    given = shlex.split(options.format(home=home))
    first = tfmatrix("s.py", "--tf", ANY, *ours, *given, cwd=work, HOME=home).results[0]

    table = (work / "tfmatrix-results/README.md").read_text()
    (printed,) = re.findall(r"(?m)^tfmatrix s\.py(.*)", table)
    line = shlex.join(command("s.py", *ours)) + printed
    done = subprocess.run(
        line, shell=True, capture_output=True, text=True, cwd=work, env=variables(HOME=home)
    )
    again = Done(done.returncode, done.stdout, done.stderr).results[0]
    assert [again.get(key) for key in SAME] == [first.get(key) for key in SAME]
    assert again["reused"]


def test_the_why_command_of_a_suite_keeps_pytests_options(tmp_path):
    conftest = "def pytest_addoption(parser): parser.addoption('--runslow', action='store_true')"
    test = "import os\ndef test_it(): assert os.environ['A'] == '1'"
    write(tmp_path, {"conftest.py": conftest, "tests/test_a.py": test})
    cells = ("--tf", ANY, "--env", "A=1", "--env", "A=2", "--backend", "native")
    done = tfmatrix("test", *cells, "--", "--runslow", "tests/", cwd=tmp_path)
    assert re.search(r"tfmatrix why tests/test_a.py::test_it .* -- --runslow$", done.stdout, re.M)
