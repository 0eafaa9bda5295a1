"""Merging, and result folders."""

import itertools
import json
import re
import shutil
from pathlib import Path

import msgspec
import pytest

from runner.domain.result import CaseInfo, Result, ResultSet
from runner.store import files
from runner.store.folder import ResultFolder
from runner.store.merge import merge
from tests.support import project, tfmatrix

SCHEMA_1 = Path(__file__).with_name("schema-1")
"""A real run. It stays as it is for good: what users stored must open in every later release."""


def result(verdict, at, case_hash="new", name="bug", tensorflow="2.9.3"):
    fields = {
        "case": name,
        "script": "repro",
        "tensorflow": tensorflow,
        "target": "cpu",
        "platform": "linux-x86_64",
    }
    more = {
        "mode": "eager",
        "backend": "native",
        "reason": "",
        "lock_hash": "",
        "case_hash": case_hash,
    }
    more |= {"runs": 20, "runs_reproduced": 1} if verdict == "flaky" else {"runs": 1}
    return msgspec.convert({**fields, **more, "verdict": verdict, "finished_at": at}, Result)


def info(case_hash, at, name="bug"):
    return CaseInfo(name=name, hashes={"repro": case_hash}, seen_at=at)


@pytest.mark.parametrize(
    ("verdicts", "winner"),
    [
        (["not-reproduced", "reproduced"], "flaky"),
        (["reproduced", "not-reproduced"], "flaky"),
        (["flaky", "not-reproduced"], "flaky"),
        (["flaky", "reproduced"], "flaky"),
        (["reproduced", "error", "not-run"], "reproduced"),
        (["not-run", "error", "not-run"], "error"),
        (["error", "flaky"], "flaky"),
    ],
)
def test_evidence_adds_up_in_any_order(verdicts, winner):
    for sets in itertools.permutations(
        ResultSet(results=(result(v, str(at)),)) for at, v in enumerate(verdicts)
    ):
        assert [found.verdict for found in merge(sets).results] == [winner]


def test_an_edit_makes_results_stale_and_undoing_it_brings_them_back():
    old = ResultSet(
        cases=(info("old", "1"),), results=(result("reproduced", "1", "old", tensorflow="2.0.4"),)
    )
    # The newer text comes from a machine whose clock is behind.
    new = ResultSet(
        cases=(info("new", "0").following(old.cases[0]),), results=(result("completed", "0"),)
    )
    merged = merge([new, old])
    assert (merged.results, merged.stale) == (new.results, old.results)
    undone = info("old", "3").following(merged.cases[0])
    assert merge([merged, ResultSet(cases=(undone,))]).results == old.results


def test_any_case_name_gets_a_safe_file_name_of_its_own(tmp_path):
    names = ["Bug", "bug", "a:b", "a?b", "..", "ünï|code", "x" * 300]
    folder = ResultFolder(tmp_path, on_damage=pytest.fail)
    folder.open_for_writing([info("new", "1", name) for name in names], "2.9.3")
    folder.add([result("completed", "1", name=name) for name in names])
    assert sorted(found.case for found in merge(folder.read()).results) == sorted(names)
    written = [path.name for path in (tmp_path / "data").iterdir()]
    assert len({name.lower() for name in written}) == len(names)
    assert all(re.fullmatch(r"[\w-]+", name, re.ASCII) for name in written)


@pytest.fixture
def stored(tmp_path):
    return Path(shutil.copytree(SCHEMA_1, tmp_path / "results"))


def test_diff_exits_1_on_a_change(stored):
    path = next(
        path for path in stored.rglob("2*.json") if '"verdict":"reproduced"' in path.read_text()
    )
    path.write_text(
        path.read_text().replace('"verdict":"reproduced"', '"verdict":"not-reproduced"')
    )
    done = tfmatrix("diff", SCHEMA_1, stored)
    assert done.status == 1
    assert "fixed" in done.stdout.lower()


@pytest.mark.parametrize(
    "damage",
    [b"", b'{"schema":1,"results":[{"case":', b'{"schema":1,"results":[{}]}', b"\xff\0\x81"],
)
def test_a_damaged_file_is_named_and_kept(stored, damage):
    path = next(stored.rglob("2*.json"))
    path.write_bytes(damage)
    done = tfmatrix("report", stored, "--format", "json")
    assert (done.status, path.read_bytes()) == (2, damage)
    assert str(path) in done.stderr
    assert done.results
    warnings = []
    ResultFolder(stored, warnings.append).open_for_writing([], None)
    (aside,) = path.parent.glob("*.damaged-*")
    assert aside.read_bytes() == damage
    assert aside.name in str(warnings[0])


def test_a_newer_schema_is_refused_and_nothing_is_touched(stored, tmp_path):
    next(stored.rglob("2*.json")).write_text('{"schema": 2, "results": "another shape"}')
    before = {path: path.read_bytes() for path in stored.rglob("*.*") if path.is_file()}
    for arguments in (
        (project(tmp_path, {"a": ""}),),
        ("report", stored),
        ("report", SCHEMA_1, "--out", stored),
    ):
        done = tfmatrix(*arguments)
        assert done.status == 2
        assert "has schema 2" in done.stderr
    assert {path: path.read_bytes() for path in stored.rglob("*.*") if path.is_file()} == before


def test_a_file_survives_being_resaved(tmp_path):
    results = ResultSet(results=(result("completed", "1"),))
    (tmp_path / "r.json").write_text(
        json.dumps(json.loads(files.encode(results)), indent=2), encoding="utf-16"
    )
    assert files.read(tmp_path / "r.json") == results


def test_a_table_left_without_its_data_is_still_ours(stored):
    assert tfmatrix("report", stored, "--out", stored).status == 0
    shutil.rmtree(stored / "data")
    assert tfmatrix("report", SCHEMA_1, "--out", stored).status == 0


def test_a_folder_of_result_folders_is_merged(stored):
    assert tfmatrix("report", stored.parent).stdout == tfmatrix("report", stored).stdout != ""


def test_a_card_that_is_too_new_does_not_replace_a_verdict():
    too_new = msgspec.structs.replace(result("unsupported", "2"), local=True)
    assert (
        merge([ResultSet(results=(result("reproduced", "1"), too_new))]).results[0].verdict
        == "reproduced"
    )


def test_someones_own_page_is_not_overwritten(stored, tmp_path):
    (tmp_path / "site").mkdir()
    (tmp_path / "site/index.html").write_text("mine")
    done = tfmatrix("report", stored, "--format", "html", "--out", tmp_path / "site")
    assert (done.status, (tmp_path / "site/index.html").read_text()) == (2, "mine")
