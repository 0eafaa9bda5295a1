"""Runs every command that writes among a user's own files, with secrets that the script prints."""

import json
import os
import shutil
import subprocess

import pytest

from tests.store.test_results import SCHEMA_1
from tests.support import NEW, ROOT, case, files_in, tfmatrix

pytestmark = [pytest.mark.tensorflow, pytest.mark.exhaustive]
PLANTED = "pl4nted"
CODE = """\
import os
import tensorflow as tf

said = " ".join(os.environ.get(name, "") for name in ("HF_TOKEN", "DATABASE", "API_KEY"))
print(said)
tf.print(tf.constant(said))
open("log.txt", "w").write(said)
raise KeyError("lost " + said)
"""
SECRETS = [
    "--env",
    f"HF_TOKEN=hf_{PLANTED}_1",
    "--env",
    f"DATABASE=postgres://me:{PLANTED}-two@db/x",
]
CELL = ["--tf", NEW, "--backend", "native", *SECRETS]
USERS_FILES = {
    "bug.py": case(
        CODE, symptom='{ raises = "KeyError" }', env=f'{{ API_KEY = "{PLANTED}-three" }}'
    ),
    "report.md": f"TensorFlow version: {NEW}\n\n```python\n{CODE}```\n\nIt fails:\n\n```\nKeyError: 'lost\n```\n",
    "matrix.yaml": json.dumps(
        {"tensorflow": NEW, "cases": ["bug.py"], "env": {"HF_TOKEN": f"hf_{PLANTED}_4"}}
    ),
    "test_it.py": "import os\n\ndef test_it():\n    print(os.environ)\n    assert not os.environ['HF_TOKEN']\n",
    "data/metrics.json": '{"loss": 1}',
    "triaged/report/notes.txt": "mine",
    "triaged/other.md": f"```python\n{CODE}```\n",
    "files/notes.txt": "mine",
    "mine.keras": "mine",
}
IN_THE_WAY = dict.fromkeys(
    ("README.md", "index.html", "junit.xml", "badge.svg", "triaged/report.md"), "mine"
)
WRITE_HERE = [
    ["bug.py", *CELL, "--keep-files", "--out", "."],
    ["matrix.yaml", "--backend", "native", "--json", "--out", "."],
    ["test", *CELL, "--out", "."],
    ["why", "bug.py", *CELL, "--mode", "as-written,eager", "--out", "."],
    ["triage", "report.md", *CELL, "--out", "."],
    ["triage", "bug.py", *CELL, "--json", "--out", "."],
    ["sweep", "triaged", "report.md", *CELL, "--out", "."],
    ["model", "rising.h5", *CELL, "--saved-on", NEW, "--out", "."],
    ["report", SCHEMA_1, "--format", "html", "--out", "."],
]
WRITE_A_FILE = [
    ["shrink", "bug.py", *CELL, "--out"],
    ["model", "rising.h5", *CELL, "--convert"],
    ["export", "bug.py", "--tf", NEW, *SECRETS, "--out"],
    ["doctor", "--check", "--tf", NEW, "--backend", "native", "--out"],
]


def type_it(arguments, folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    shutil.copy(ROOT / "examples/models/rising.h5", folder)
    before = {path: path.read_bytes() for path in files_in(folder)}
    done = tfmatrix(*arguments, cwd=folder)
    assert {path: path.read_bytes() for path in before} == before
    assert PLANTED not in done.stdout + done.stderr
    assert not [
        path
        for path in files_in(folder)
        if path not in before and PLANTED.encode() in path.read_bytes()
    ]
    return done


def first_words(arguments):
    return "-".join(word for word in arguments[:2] if isinstance(word, str))


@pytest.mark.parametrize("arguments", WRITE_HERE, ids=first_words)
def test_it_writes_beside_the_users_files(arguments, tmp_path):
    done = type_it(arguments, tmp_path, USERS_FILES)
    assert done.status in (0, 1), done.stderr


@pytest.mark.parametrize("arguments", WRITE_HERE, ids=first_words)
def test_it_stops_where_they_are_in_the_way(arguments, tmp_path):
    assert type_it(arguments, tmp_path, USERS_FILES | IN_THE_WAY).status == 2


@pytest.mark.parametrize("arguments", WRITE_A_FILE, ids=first_words)
def test_it_replaces_neither_its_input_nor_another_file(arguments, tmp_path):
    for name in ("bug.py", "rising.h5", "mine.keras"):
        assert type_it([*arguments, name], tmp_path, USERS_FILES).status == 2


@pytest.mark.parametrize("arguments", [WRITE_A_FILE[0], WRITE_A_FILE[2]], ids=first_words)
def test_the_script_that_it_writes_has_no_secret(arguments, tmp_path):
    files = USERS_FILES | {"bug.py": case(CODE, symptom='{ raises = "KeyError" }')}
    assert type_it([*arguments, "new"], tmp_path, files).status == 0


@pytest.mark.parametrize("arguments", [WRITE_A_FILE[0], WRITE_A_FILE[2]], ids=first_words)
def test_it_makes_no_copy_of_a_script_whose_header_holds_a_secret(arguments, tmp_path):
    done = type_it([*arguments, "new"], tmp_path, USERS_FILES)
    assert (done.status, "line 5" in done.stderr) == (2, True)


def test_no_image_and_no_file_in_the_cache_holds_the_secret(engine, tmp_path, cache_folder):
    type_it(["triage", "report.md", "--tf", NEW, *SECRETS], tmp_path, USERS_FILES)
    described = [(image.attrs, image.history()) for image in engine.images.list(all=True)]
    assert PLANTED not in str(described)
    search = [
        "grep",
        "-rlF",
        "--exclude-dir=prefixes",
        "--exclude-dir=downloads",
        PLANTED,
        os.fspath(cache_folder),
    ]
    assert subprocess.run(search, capture_output=True, text=True).stdout == ""
