"""The causes that a released `why` stored open whole.

The folder is three real runs of commit 901e487, and stays as it is for good: one across releases,
one across a package's versions, and one across a variable.
"""

import json
import shutil

import pytest

from runner.domain.culprit import Culprit
from runner.store.folder import ResultFolder
from runner.store.merge import merge
from tests.support import ROOT, tfmatrix

RELEASED = ROOT / "tests/store/released-901e487-why"


def stored(kind):
    documents = [json.loads(path.read_text()) for path in RELEASED.rglob("*.json")]
    return [item for document in documents for item in document.get(kind, [])]


def causes(cases):
    return {case["name"]: case["explanations"] for case in cases}


def test_every_cause_and_result_is_read_and_written_again_unchanged(tmp_path):
    done = tfmatrix("report", RELEASED, "--format", "json", "--out", tmp_path)
    printed = json.loads(done.stdout)
    assert sorted(causes(stored("cases"))) == ["gate", "side", "sorts"]
    assert causes(printed["cases"]) == causes(stored("cases"))
    assert len(printed["results"]) == len(stored("results")) == 6
    copied = json.loads(tfmatrix("report", tmp_path, "--format", "json").stdout)
    assert causes(copied["cases"]) == causes(stored("cases"))


def test_the_table_still_gives_each_cause():
    table = tfmatrix("report", RELEASED).stdout
    released = (RELEASED / "README.md").read_text().replace("way out", "workaround").splitlines()
    sentences = [line for line in released if line.startswith("Cause:")]
    assert len(sentences) == 3
    assert [sentence for sentence in sentences if sentence not in table] == []


def test_a_stored_package_is_a_culprit(tmp_path):
    folder = ResultFolder(shutil.copytree(RELEASED, tmp_path / "results"), on_damage=pytest.fail)
    culprits = {case.name: case.explanations[0].culprit for case in merge(folder.read()).cases}
    assert culprits == {
        "gate": Culprit("keras", "2.15.0", "3.2.0"),
        "sorts": Culprit("numpy", "2.3.5", "2.4.1", adjacent=True),
        "side": None,
    }
