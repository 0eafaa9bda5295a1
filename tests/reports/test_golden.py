"""`report` says the same about the published and the stored results as it did when they were saved.

Each source has two golden files: its Markdown, and a digest of its JSON and of each badge. After a
change that is meant, run these tests with UPDATE_GOLDEN=1, and read the difference in git.
"""

import hashlib
import os
from pathlib import Path

import pytest

from tests.support import ROOT, tfmatrix

GOLDEN = Path(__file__).with_name("golden")
STORED = ROOT / "tests" / "store"
SOURCES = {
    "published": ROOT / "results",
    "schema-1": STORED / "schema-1",
    "released-caa3cae": STORED / "released-caa3cae",
    "released-caa3cae-sweep": STORED / "released-caa3cae-sweep" / "swept",
}
each_source = pytest.mark.parametrize("name", SOURCES)


def assert_is_golden(file_name, text):
    golden = GOLDEN / file_name
    if os.environ.get("UPDATE_GOLDEN"):
        golden.write_text(text)
    assert text.splitlines() == golden.read_text().splitlines()


def digest_line(name, text):
    return f"{hashlib.sha256(text.encode()).hexdigest()[:16]}  {name}\n"


@each_source
def test_the_markdown_is_unchanged(name):
    done = tfmatrix("report", SOURCES[name])
    assert done.status == 0
    assert_is_golden(f"{name}.md", done.stdout)


@each_source
def test_the_json_and_the_badges_are_unchanged(name, tmp_path):
    lines = [digest_line("json", tfmatrix("report", SOURCES[name], "--format", "json").stdout)]
    if not name.endswith("sweep"):
        assert tfmatrix("report", SOURCES[name], "--format", "html", "--out", tmp_path).status == 0
        badges = sorted(tmp_path.glob("badges/*"))
        assert badges
        lines += [digest_line(f"badges/{badge.name}", badge.read_text()) for badge in badges]
    assert_is_golden(f"{name}.digests", "".join(lines))
