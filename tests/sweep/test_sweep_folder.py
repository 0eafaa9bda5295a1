"""A sweep's folder, through the command line.

`released-caa3cae-sweep` and `released-901e487` were written by those commits, from real runs.
"""

# ruff: noqa: F811
import json
import shutil

import pytest

from runner.system.files import digest
from tests.intake.github_server import github  # noqa: F401
from tests.support import NEW, ROOT, files_in, tfmatrix

STORED = ROOT / "tests/store/released-caa3cae-sweep"
STATUSES = {"no-ops": "fixed", "reshape": "present", "own-file": "needs", "no-code": "unreadable"}


@pytest.fixture
def here(tmp_path):
    return shutil.copytree(STORED, tmp_path / "here")


def sweep(here, *arguments, out="swept"):
    return tfmatrix(
        "sweep", *arguments, "--tf", NEW, "--backend", "native", "--json", "--out", out, cwd=here
    )


def reports(done):
    return {entry["source"]: entry for entry in json.loads(done.stdout)["reports"]}


def stored(folder, source):
    return folder / "answers" / f"{digest(source)}.json"


def copy_answer(here, shard, source, **changes):
    """Makes a folder with the stored answer to one report, under another source."""
    entry = (
        json.loads(stored(here / "swept", "reports/reshape.md").read_text())
        | {"source": source}
        | changes
    )
    (here / shard / "answers").mkdir(parents=True)
    stored(here / shard, source).write_text(json.dumps(entry))
    (here / shard / "triaged/reshape").mkdir(parents=True)
    (here / shard / "triaged/reshape/repro.py").write_text(f"# {source}")
    (here / shard / "triaged/reshape.md").write_text(f"About {source}")


def test_an_earlier_releases_folder_opens_whole_and_its_fixed_is_not_shown_as_proven(here):
    done = tfmatrix("report", "swept", "--format", "json", "--out", "merged", cwd=here)
    assert done.status == 0
    for name, status in STATUSES.items():
        before = json.loads(stored(here / "swept", f"reports/{name}.md").read_text())
        now = reports(done)[f"reports/{name}.md"]
        assert (now["status"], now["outdated"]) == (status, True)
        assert all(now[key] == value for key, value in before.items() if key != "reported")
        assert all(
            now["reported"][key] == value
            for key, value in (before["reported"] or {}).items()
            if key != "observation"
        )
    assert len(files_in(here / "merged/triaged")) == len(files_in(here / "swept/triaged")) == 6
    table = (here / "merged/README.md").read_text()
    assert "## fixed without proof (1)" in table
    assert "## fixed (" not in table


def test_the_table_holds_the_reports_of_earlier_calls_too(here):
    (here / "empty.md").write_text("It is broken.")
    assert list(reports(sweep(here, "empty.md"))) == ["empty.md"]
    assert (
        "5 reports: 1 fixed without proof, 1 present, 1 needs, 2 unreadable."
        in (here / "swept/README.md").read_text()
    )


def test_reports_of_one_name_keep_their_own_comment_and_case(here):
    copy_answer(here, "one", "a/reshape.md")
    copy_answer(here, "two", "b/reshape.md", name="reshape")
    for _ in range(2):
        merged = reports(
            tfmatrix("report", "one", "two", "--format", "json", "--out", "merged", cwd=here)
        )
        for source, entry in merged.items():
            assert (
                here / "merged/triaged" / f"{entry['name']}.md"
            ).read_text() == f"About {source}"
            assert (
                here / "merged/triaged" / entry["name"] / "repro.py"
            ).read_text() == f"# {source}"
        assert (len(merged), len(files_in(here / "merged/triaged"))) == (2, 4)


@pytest.mark.parametrize("order", [("new", "old", "failed"), ("failed", "old", "new")])
def test_an_answer_with_its_proof_outranks_an_outdated_one_and_a_failure(here, order):
    copy_answer(here, "new", "bug.md", status="changed", outdated=False, finished_at="2001")
    copy_answer(here, "old", "bug.md", status="fixed", finished_at="2002")
    copy_answer(
        here,
        "failed",
        "bug.md",
        status="undecided",
        outdated=False,
        complete=False,
        finished_at="2003",
    )
    assert (
        reports(tfmatrix("report", *order, "--format", "json", cwd=here))["bug.md"]["status"]
        == "changed"
    )


def test_a_damaged_answer_is_named_and_the_rest_is_shown(here):
    damaged = stored(here / "swept", "reports/reshape.md")
    damaged.write_text('{"source": "reports/resh')
    done = tfmatrix("report", "swept", cwd=here)
    assert (done.status, damaged.name in done.stderr, "3 reports" in done.stdout) == (2, True, True)


@pytest.mark.parametrize("status", [401, 403, 404, 502])
def test_a_refusal_by_github_replaces_no_answer(here, github, status):
    url = "https://github.com/owner/repo/issues/7"
    copy_answer(here, "out", url, status="fixed", outdated=False)
    before = stored(here / "out", url).read_bytes()
    github.answers["/api/repos/owner/repo/issues/7"] = status, {}, ""
    done = sweep(here, url, out="out")
    assert (done.status, reports(done)[url]["complete"]) == (3, False)
    assert stored(here / "out", url).read_bytes() == before
    assert "## fixed (1)" in (here / "out/README.md").read_text()


def test_a_readme_of_the_users_is_not_replaced(here):
    (here / "README.md").write_text("Mine")
    done = sweep(here, "reports/no-code.md", out=".")
    assert (done.status, (here / "README.md").read_text(), (here / "answers").exists()) == (
        2,
        "Mine",
        False,
    )


@pytest.mark.tensorflow
def test_an_outdated_answer_is_run_again_and_a_swept_case_stays_as_it_is(here):
    entry = reports(sweep(here, "reports/reshape.md"))["reports/reshape.md"]
    # Nothing tells whether the earlier release's comment was edited, so the new one goes beside it.
    assert (entry["status"], entry["outdated"], entry["name"]) == ("present", False, "reshape-2")
    for name in ("no-ops", "own-file", "reshape-2"):
        shutil.rmtree(here / "swept/triaged" / name)
        (here / f"swept/triaged/{name}.md").unlink()
    before = {path: path.read_bytes() for path in files_in(here / "swept/triaged")}
    again = reports(sweep(here / "swept", "triaged", out="."))
    assert again["triaged/reshape"]["status"] == "present"
    assert {path: path.read_bytes() for path in before} == before


@pytest.mark.tensorflow
def test_a_stored_answer_is_concluded_anew_from_its_results(here):
    swept = reports(sweep(here, "reports/reshape.md", out="out"))
    file = stored(here / "out", "reports/reshape.md")
    document = json.loads(file.read_text())
    file.write_text(json.dumps(document | {"status": "fixed", "answer": "In other words."}))
    assert tfmatrix("report", "out", "--out", "merged", cwd=here).status == 0
    assert reports(tfmatrix("report", "merged", "--format", "json", cwd=here)) == swept
    assert json.loads(stored(here / "merged", "reports/reshape.md").read_text()) == document


@pytest.mark.parametrize("basis", [[], {"cases": []}, {"schema": 99}, {"results": [{}]}])
def test_an_answer_with_damaged_results_is_named(here, basis):
    copy_answer(here, "out", "bug.md", basis=basis)
    done = tfmatrix("report", "out", cwd=here)
    assert (done.status, stored(here / "out", "bug.md").name in done.stderr) == (2, True)


def test_a_folder_from_before_results_were_stored_opens_whole(tmp_path):
    swept = ROOT / "tests/sweep/released-901e487/swept"
    done = tfmatrix("report", swept, "--format", "json", "--out", tmp_path / "merged")
    assert done.status == 0
    for source, entry in reports(done).items():
        assert entry == json.loads(stored(swept, source).read_text())
    for file in [swept / "README.md", *files_in(swept / "triaged")]:
        assert (tmp_path / "merged" / file.relative_to(swept)).read_bytes() == file.read_bytes()
