"""`triage` and `sweep` lose no edit, no file of the user's, and no other report's answer."""

import json
import subprocess

import pytest

from tests.support import ANY, command, files_in, tfmatrix, variables, wait_until

CELL = ("--tf", ANY, "--mode", "as-written", "--backend", "native")
MY_WORDS = "\nI checked this myself, and it also happens on my laptop.\n"


def write_report(path, key="lost", before=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(
        f"TensorFlow version: {ANY}\n\n```python\nimport tensorflow as tf\n{before}\n"
        f"print(tf.ones(1), {{}}['{key} for good'])\n```\n\n"
        f"It fails:\n\n```\nKeyError: '{key} for good'\n```\n"
    )


def answer(folder, name, *sources):
    done = tfmatrix(name, *sources, *CELL, "--out", "out", cwd=folder)
    assert done.status == 0, done.stderr


def append(path, text):
    with path.open("a") as file:
        file.write(text)


def comments(folder):
    return [path.read_text() for path in sorted((folder / "out/triaged").glob("*.md"))]


@pytest.mark.tensorflow
@pytest.mark.parametrize("name", ["triage", "sweep"])
@pytest.mark.parametrize(
    ("file", "text"),
    [("bug.md", MY_WORDS), ("bug/notes.py", "# To do.\n"), ("bug/repro.py", "# My remark.\n")],
    ids=["an-edited-comment", "a-file-of-comments", "a-remark-in-the-case"],
)
def test_what_the_user_wrote_stays_and_the_new_answer_goes_beside_it(tmp_path, name, file, text):
    write_report(tmp_path / "bug.md")
    answer(tmp_path, name, "bug.md")
    append(tmp_path / "out/triaged" / file, text)
    before = {path: path.read_bytes() for path in files_in(tmp_path / "out/triaged")}

    append(tmp_path / "bug.md", "\nThank you.\n")
    answer(tmp_path, name, "bug.md")
    assert {path: path.is_file() and path.read_bytes() for path in before} == before
    assert len(comments(tmp_path)) == 2


@pytest.mark.tensorflow
def test_triage_replaces_its_own_answer_and_not_that_of_another_report_of_the_name(tmp_path):
    write_report(tmp_path / "a/bug.md", "lost")
    write_report(tmp_path / "b/bug.md", "gone")
    for source in ("a/bug.md", "b/bug.md", tmp_path / "a/bug.md"):
        answer(tmp_path, "triage", source)
    assert sorted("gone for good" in text for text in comments(tmp_path)) == [False, True]
    stored = tfmatrix("report", "out", "--format", "json", cwd=tmp_path)
    assert list(stored.verdicts().values()) == ["reproduced", "reproduced"]


@pytest.mark.tensorflow
def test_an_answer_that_goes_beside_an_edited_one_takes_no_other_reports_place(tmp_path):
    write_report(tmp_path / "bug.md", "lost")
    write_report(tmp_path / "bug-2.md", "gone")
    answer(tmp_path, "sweep", "bug.md", "bug-2.md")
    append(tmp_path / "out/triaged/bug.md", MY_WORDS)
    append(tmp_path / "bug.md", "\nThank you.\n")
    answer(tmp_path, "sweep", "bug.md")
    assert "gone for good" in (tmp_path / "out/triaged/bug-2.md").read_text()
    assert len(comments(tmp_path)) == 3


@pytest.mark.tensorflow
def test_two_sweeps_at_once_keep_both_rows_and_both_comments(tmp_path):
    started, go_on = tmp_path / "started", tmp_path / "go-on"
    waiting = (
        f"import os, time\nopen({str(started)!r}, 'w').close()\n"
        f"while not os.path.exists({str(go_on)!r}):\n    time.sleep(0.05)"
    )
    write_report(tmp_path / "a/bug.md", "lost", before=waiting)
    write_report(tmp_path / "b/bug.md", "gone")
    slow = command("sweep", "a/bug.md", *CELL, "--timeout", "300", "--out", "out")
    with subprocess.Popen(slow, cwd=tmp_path, env=variables()) as first:
        try:
            wait_until(lambda: started.exists() or first.poll() is not None)
            answer(tmp_path, "sweep", "b/bug.md")
        finally:
            go_on.touch()
    assert first.returncode == 0
    assert "2 reports: 2 present." in (tmp_path / "out/README.md").read_text()
    entries = json.loads(tfmatrix("report", "out", "--format", "json", cwd=tmp_path).stdout)
    for entry in entries["reports"]:
        comment = (tmp_path / "out/triaged" / f"{entry['name']}.md").read_text()
        assert {"a/bug.md": "lost for", "b/bug.md": "gone for"}[entry["source"]] in comment


@pytest.mark.parametrize("name", ["triage", "sweep"])
def test_a_file_in_the_place_of_the_folder_of_cases_is_refused_before_any_run(tmp_path, name):
    write_report(tmp_path / "bug.md")
    (tmp_path / "out").mkdir()
    (tmp_path / "out/triaged").write_text("mine")
    done = subprocess.run(
        command(name, "bug.md", *CELL, "--out", "out"),
        cwd=tmp_path,
        env=variables(),
        capture_output=True,
        timeout=120,  # It only keeps an endless search for a free name from hanging the tests.
    )
    assert (done.returncode, (tmp_path / "out/triaged").read_text()) == (2, "mine")
