"""Results lead to one conclusion by any route, and no sighting of a bug is lost on the way."""

import itertools
import json
import random

import pytest

from tests.support import ANY, NEW, case, project, run, tfmatrix

GREEN = "#1a7f4b"


def stored(at, *, seen=0, unseen=0, lock="lock", release="2.18.0", **more):
    """Returns a result of that many runs with the bug and without, which ended on day `at`."""
    verdict = "not-reproduced"
    if seen:
        verdict = "flaky" if unseen else "reproduced"
    count = f"Reproduced in {seen} of {seen + unseen} runs. " if verdict == "flaky" else ""
    names = [f"{at}.{number:02}" for number in range(seen + unseen)]
    causes = {"flaky": "runs-disagree", "reproduced": "symptom-seen", "not-reproduced": "correct"}
    return {
        "case": "rare",
        "script": "repro",
        "tensorflow": release,
        "target": "cpu",
        "platform": "linux-x86_64",
        "mode": "as-written",
        "backend": "docker",
        "verdict": verdict,
        "cause": causes[verdict],
        "reason": f"{count}It did so on day {at}.",
        "case_hash": "hash",
        "lock_hash": lock,
        "finished_at": f"2026-12-{at:02}T06:00:00Z",
        "runs": seen + unseen,
        "runs_reproduced": seen,
        "evidence": {"seen": names[:seen], "unseen": names[seen:]},
        **more,
    }


def written(path, *results):
    info = {"name": "rare", "hashes": {"repro": "hash"}, "seen_at": "2026-12-01"}
    info["symptom"] = {"raises": "ValueError"}
    document = {"schema": 1, "latest": "2.18.0", "cases": [info], "results": results}
    path.write_text(json.dumps(document))
    return path


def merged(path, *sources):
    done = tfmatrix("report", *sources, "--format", "json")
    assert done.status == 0, done.stderr
    path.write_text(done.stdout)
    return path


@pytest.mark.parametrize(("clean_runs", "is_fixed"), [(1, False), (60, True)])
def test_the_answer_the_table_and_the_badge_agree_on_a_rare_bug(tmp_path, clean_runs, is_fixed):
    sighting = stored(1, seen=1, unseen=19, release="2.17.0")
    source = written(tmp_path / "results.json", sighting, stored(2, unseen=clean_runs))
    assert tfmatrix("report", source, "--format", "html", "--out", tmp_path / "site").status == 0
    table = (tmp_path / "site" / "README.md").read_text()
    row = next(line for line in table.splitlines() if line.startswith("| [rare]"))
    assert ("fixed in 2.18.0" in table.lower()) is is_fixed
    assert ("✅" in row) is is_fixed
    assert (GREEN in (tmp_path / "site" / "badges" / "rare.svg").read_text()) is is_fixed


def test_merging_in_two_steps_keeps_a_sighting_from_another_lock(tmp_path):
    sighting = written(tmp_path / "a.json", stored(1, seen=1, lock="first"))
    other_lock = written(tmp_path / "b.json", stored(2, unseen=1, lock="second"))
    back_again = written(tmp_path / "c.json", stored(3, unseen=1, lock="first"))

    first_step = merged(tmp_path / "ab.json", sighting, other_lock)
    assert json.loads(first_step.read_text())["results"][0]["verdict"] == "not-reproduced"
    in_two_steps = merged(tmp_path / "two.json", first_step, back_again).read_text()
    (result,) = json.loads(in_two_steps)["results"]
    assert (result["verdict"], result["runs_reproduced"], result["runs"]) == ("flaky", 1, 2)
    at_once = merged(tmp_path / "one.json", back_again, other_lock, sighting)
    assert in_two_steps == at_once.read_text()


def test_no_order_grouping_or_repetition_of_merges_changes_a_result(tmp_path):
    chance = random.Random(10)
    shards = [[], [], []]
    for minor, day in itertools.product(range(100), range(1, 7)):
        runs = chance.choice([{"seen": 2}, {"unseen": 3}, {"seen": 1, "unseen": 4}])
        lock = chance.choice(["first", "second"])
        chance.choice(shards).append(stored(day, **runs, lock=lock, release=f"2.{minor}.0"))
    a, b, c = (written(tmp_path / f"{n}.json", *shard) for n, shard in enumerate(shards))

    at_once = merged(tmp_path / "abc.json", a, b, c)
    pair = merged(tmp_path / "ca.json", c, a)
    for sources in ([b, pair], [at_once, a, pair]):
        again = merged(tmp_path / "again.json", *sources)
        assert json.loads(again.read_text()) == json.loads(at_once.read_text())


@pytest.mark.tensorflow
def test_at_matches_in_a_projects_script_of_any_name(tmp_path):
    (tmp_path / "src").mkdir()
    code = "def parse(text):\n    return int(text)\n\n\nfloat('1')\nparse('one')\n"
    for at, verdict in (("int(text)", "reproduced"), ("float(", "other-failure")):
        symptom = f'{{ raises = "ValueError", at = "{at}" }}'
        (tmp_path / "src" / "train.py").write_text(case(code, symptom=symptom))
        options = ["--project", ".", "--tf", ANY, "--backend", "native", "--json"]
        done = tfmatrix("src/train.py", *options, cwd=tmp_path)
        assert [result["verdict"] for result in done.results] == [verdict]


def by_chance(code):
    """Returns a case that has its bug while the link `chance` exists. It names no path to that."""
    return case(
        f"import os\n{code}\nif os.path.islink('CHANCE'[::-1]):\n    raise KeyError\n",
        symptom='{ raises = "KeyError" }',
    )


@pytest.mark.tensorflow
def test_a_sighting_outlives_a_clean_run_unless_an_outside_input_was_edited(tmp_path):
    log, data, mended = (str(tmp_path / name) for name in ("log.txt", "data.txt", "mended.txt"))
    for name in ("log.txt", "data.txt", "mended.txt"):
        (tmp_path / name).write_text("first\n")
    uses = {
        "appends": f"print('ran', file=open({log!r}, 'a'), flush=True)",
        "appends-from-a-child": f"os.system('echo ran >> {log}')",
        "reads": f"open({data!r}).read()",
        "mended": f"open({mended!r}).read()",
    }
    chance = tmp_path / "chance"
    cases = {
        name: by_chance(use).replace("CHANCE", str(chance)[::-1]) for name, use in uses.items()
    }
    matrix = project(tmp_path / "project", cases, NEW)

    chance.symlink_to("anything")
    assert set(run(matrix).verdicts().values()) == {"reproduced"}
    chance.unlink()
    (tmp_path / "mended.txt").write_text("second\n")
    assert run(matrix).verdicts() == dict.fromkeys(uses, "flaky") | {"mended": "not-reproduced"}
    assert tfmatrix("report", matrix.parent / "results").stdout.count("Never reproduced") == 1
