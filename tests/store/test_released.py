"""What released versions stored opens whole, and merges with new results.

Each folder is a real run, and stays as it is for good. `schema-1` was written by commit 72e1319, and `released-caa3cae`
by that commit, which took the outputs of `prints` and `differs` for identical though one has ✅ and the other ❌.
"""

import json
import shutil
from pathlib import Path

import pytest
from msgspec.structs import replace

from runner.domain.result import Evidence
from runner.store.folder import ResultFolder
from runner.store.merge import merge
from tests.support import tfmatrix

FOLDERS = [Path(__file__).with_name(name) for name in ("schema-1", "released-caa3cae")]
each_folder = pytest.mark.parametrize("released", FOLDERS, ids=lambda path: path.name)


def without_cause(result):
    return json.dumps(
        {key: value for key, value in result.items() if key != "cause"}, sort_keys=True
    )


@each_folder
def test_it_opens_whole(released, tmp_path):
    on_disk = [
        one for path in released.rglob("*.json") for one in json.loads(path.read_text())["results"]
    ]
    assert len(on_disk) > 5
    done = tfmatrix("report", released, "--format", "json", "--out", tmp_path)
    assert sorted(map(without_cause, done.results)) == sorted(map(without_cause, on_disk))
    for kept in (
        path for found in on_disk for path in (found.get("lock"), found.get("dockerfile")) if path
    ):
        assert (tmp_path / kept).read_bytes() == (released / kept).read_bytes()
    assert tfmatrix("diff", released, tmp_path).status == 0


@each_folder
def test_it_is_still_ours_and_its_sightings_add_up_with_new_runs(released, tmp_path):
    folder = ResultFolder(shutil.copytree(released, tmp_path / "results"), on_damage=pytest.fail)
    before = merge(folder.read())
    seen = next(result for result in before.results if result.verdict == "reproduced")
    edited = [
        replace(case, sources=dict.fromkeys(case.sources, "# edited")) for case in before.cases
    ]
    folder.open_for_writing(edited, before.latest)
    clean = replace(seen, verdict=type(seen.verdict)("not-reproduced"), runs=1, runs_reproduced=0)
    (standing,) = folder.add(
        [replace(clean, evidence=Evidence(unseen=("new",)), finished_at="2100")]
    )
    assert (standing.verdict, standing.runs_reproduced, standing.runs) == (
        "flaky",
        seen.runs,
        seen.runs + 1,
    )
    assert len(merge(folder.read()).results) == len(before.results)
    assert tfmatrix("report", folder.path, "--format", "html", "--out", folder.path).status == 0
