"""Storing, merging, judging and wording columns of checks, and choosing operations by name."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runner.backends.gpus import Gpu, GpuSearch
from runner.checks import hidden_card
from runner.checks.jobs import About, Job, in_parts, shard_of
from runner.checks.tasks import all_tasks, chosen_tasks
from runner.domain.axes import Mode, Target
from runner.domain.checks import Check, CheckColumn, CheckStatus, Outcome, merged_columns
from runner.domain.errors import InputError
from runner.domain.result import ResultSet
from runner.judge.checks import judge_column
from runner.reports.checks import answer_lines, history_lines
from runner.reports.looking_up import operations_about
from runner.reports.markdown import render_markdown
from runner.reports.site import render_site
from runner.reports.site.operations import Operations
from runner.store import files
from runner.store.folder import ResultFolder
from tests.reports.samples import MARKUP

RIGHT, WRONG = Outcome(CheckStatus.RIGHT), Outcome(CheckStatus.WRONG, "It is 1, where 2 is right.")
EAGER = Check("tf.pad", "(x), small", "value", "float32", Mode.EAGER)
GRAPH = EAGER._replace(mode=Mode.GRAPH)


def column(outcomes, release="2.18.1", target=Target.CPU, **fields):
    empty = CheckColumn(tensorflow=release, target=target, platform="linux-x86_64", **fields)
    return empty.holding(outcomes)


checks = st.builds(
    Check,
    st.sampled_from(["tf.a", "tf.b"]),
    st.text(max_size=3),
    st.just("value"),
    st.just("float32"),
    st.sampled_from([Mode.EAGER, Mode.XLA]),
)
outcomes = st.dictionaries(
    checks, st.builds(Outcome, st.sampled_from(CheckStatus), st.text(max_size=3)), max_size=6
)


@given(st.lists(outcomes, min_size=1, max_size=4), st.randoms())
def test_merging_keeps_each_checks_newest_outcome_in_any_order(parts, random):
    columns = [column(part, finished_at=str(time)) for time, part in enumerate(parts)]
    random.shuffle(columns)
    (merged,) = merged_columns(columns + columns[:1])
    assert merged.by_check() == {check: one for part in parts for check, one in part.items()}


def test_a_folder_adds_up_and_keeps_other_hardware_apart(tmp_path):
    folder = ResultFolder(tmp_path, on_damage=pytest.fail)
    folder.add_checks(
        [
            column({EAGER: RIGHT}, finished_at="1"),
            column({EAGER: WRONG}, card="T4", target=Target.CUDA),
        ]
    )
    folder.add_checks([column({GRAPH: WRONG}, finished_at="2")])
    stored = [one.by_check() for document in folder.read() for one in document.check_columns]
    assert stored == [{EAGER: RIGHT, GRAPH: WRONG}, {EAGER: WRONG}]


def test_a_file_that_points_past_its_outcomes_is_damaged(tmp_path):
    content = files.encode(ResultSet(check_columns=(column({EAGER: RIGHT}),)))
    (tmp_path / "a.json").write_bytes(content.replace(b"[0,null", b"[5,null"))
    with pytest.raises(files.DamagedFileError):
        files.read(tmp_path / "a.json")


@pytest.mark.parametrize(
    ("published", "is_new"),
    [
        (column({GRAPH: RIGHT}), True),
        (column({GRAPH: WRONG}), False),
        (column({GRAPH: WRONG}, "2.18.0"), False),
        (column({GRAPH: WRONG}, "2.19.1"), True),
        (column({GRAPH: WRONG}, target=Target.METAL), True),
        (column({GRAPH: WRONG}, is_emulated=True), True),
        (column({EAGER: WRONG}), True),
    ],
)
def test_a_fault_is_new_unless_that_release_shows_it_on_the_cpu(published, is_new):
    ours = column({EAGER: RIGHT, GRAPH: WRONG}, target=Target.METAL)
    assert bool(judge_column(ours, [published]).new) is is_new


def test_a_published_fault_is_not_new_in_a_mode_that_the_table_lacks():
    ours = column({EAGER: WRONG, GRAPH: WRONG})
    assert not judge_column(ours, [column({EAGER: WRONG})]).new
    assert not judge_column(column({GRAPH: WRONG}), [column({EAGER: WRONG})]).new
    assert judge_column(ours, [column({EAGER: WRONG, GRAPH: RIGHT})]).new


def test_the_answer_leads_with_what_is_wrong_only_here_and_its_workarounds():
    wrong_here = Outcome(CheckStatus.WRONG, "It is off.", right_on_cpu=True)
    fallen = EAGER._replace(operation="tf.sort")
    ours = column(
        {EAGER: RIGHT, GRAPH: wrong_here, fallen: Outcome(CheckStatus.RIGHT, fell_back=True)},
        target=Target.METAL,
    )
    lines = answer_lines(judge_column(ours, [column({GRAPH: RIGHT})]), [], in_full=False)
    assert lines[2].strip() == "tf.pad: its value is wrong in graph mode."
    assert 'right here in eager mode and under `with tf.device("/CPU:0")`' in lines[4]
    assert lines[5].endswith("computed on the CPU: tf.sort.")


def test_releases_fold_into_ranges_that_skip_no_unchecked_one():
    by_release = {"2.1.4": WRONG, "2.2.3": WRONG, "2.3.4": RIGHT, "2.10.1": WRONG}
    columns = [column({EAGER: one}, release) for release, one in by_release.items()]
    assert "wrong on 2.1.4 to 2.2.3, 2.10.1, in eager" in history_lines(columns, "tf.pad")[1]
    columns[2] = column({GRAPH: RIGHT}, "2.3.4")
    assert "2.10.1 (not checked on all)" in history_lines(columns, "tf.pad")[1]


def test_a_contributed_column_stays_text():
    odd = column(
        {EAGER._replace(operation=MARKUP, sample=MARKUP): Outcome(CheckStatus.WRONG, MARKUP)},
        card=MARKUP,
    )
    results = ResultSet(check_columns=(odd,))
    assert (
        MARKUP
        not in render_site(results)["operations.html"] + render_site(results)["operations/0.js"]
    )
    assert f"({MARKUP})" not in render_markdown(results)


def test_an_error_finds_the_operations_that_lack_its_kernel_on_that_device():
    lacking = Outcome(
        CheckStatus.MISSING, "Error: (No registered 'Lu' OpKernel for XLA_CPU_JIT devices"
    )
    columns = [column({EAGER: lacking})]
    assert operations_about(
        "it says No registered 'Lu' OpKernel for XLA_GPU_JIT devices", columns
    ) == ["tf.pad"]
    assert operations_about("it says No registered 'Lu' OpKernel for 'GPU' devices", columns) == []


@pytest.mark.parametrize(
    ("name", "operations"),
    [
        ("tf.pad", {"tf.pad"}),
        ("tf.cumprod", {"tf.math.cumprod"}),
        ("cumprod", {"tf.math.cumprod", "keras.ops.cumprod"}),
        ("tf.keras.optimizers.Adam", {"keras.optimizers.Adam"}),
        ("upsampling", {"keras.layers.UpSampling2D"}),
    ],
)
def test_a_name_or_a_word_chooses_its_operations(name, operations):
    assert {
        task.operation for task in chosen_tasks([name], everything=False, modes=())
    } == operations


def test_a_misspelt_name_gets_a_hint():
    with pytest.raises(InputError, match="Did you mean 'cumprod'"):
        chosen_tasks(["tf.cumprood"], everything=False, modes=())


@pytest.mark.parametrize("count", [1, 2, 7])
def test_shards_and_parts_hold_each_check_once(count):
    shards = [Job(tasks=shard_of(all_tasks(), number, count)) for number in range(1, count + 1)]
    tasks = [task for shard in shards for part in in_parts(shard) for task in part.tasks]
    assert len(tasks) == len(set(tasks)) == len(all_tasks())


def facts(**fields):
    usual = {
        "sees_a_card": False,
        "is_built_with_cuda": True,
        "unloadable": [],
        "library_folders": [],
    }
    return hidden_card._Facts(**usual | fields)


CARD = GpuSearch((Gpu("GPU-1", "NVIDIA T4"),))


@pytest.mark.parametrize(
    ("search", "looks", "words"),
    [
        (GpuSearch(has_card=False), [], ""),
        (GpuSearch(missing="the NVIDIA driver is not installed"), [], "driver is not installed"),
        (CARD, [facts(is_built_with_cuda=False)], "built for the CPU only"),
        (CARD, [facts(unloadable=["libcudnn.so.9"])], "cannot load libcudnn.so.9"),
        (
            CARD,
            [facts(library_folders=["/env/a b"]), facts(sees_a_card=True)],
            "export LD_LIBRARY_PATH='/env/a b'",
        ),
        (CARD, [facts(library_folders=["/env"]), facts()], "Its libraries load"),
    ],
)
def test_a_card_that_is_not_seen_is_explained(monkeypatch, search, looks, words):
    monkeypatch.delenv("LD_LIBRARY_PATH", raising=False)
    monkeypatch.setattr(hidden_card, "cards_here", lambda: search)
    monkeypatch.setattr(hidden_card, "_inspect", lambda *_: looks.pop(0))
    about = About("2.18.0", "tensorflow", Target.CPU, "", {}, "linux-x86_64", False)
    said = hidden_card.why_no_card("python", about, {})
    assert words in said
    assert bool(said) is bool(words)


def test_a_check_that_a_release_never_made_does_not_look_right_there():
    other = EAGER._replace(sample="(x), zeros")
    old, new = column({EAGER: RIGHT}, "2.17.1"), column({EAGER: RIGHT, other: WRONG})
    ((before, after),) = Operations([old, new]).as_data()["series"][0]["letters"]
    assert (before[0], after[0]) == ("n", "w")
    mine = column({other: WRONG}, "2.17.1")
    said = answer_lines(judge_column(mine, [old]), (), in_full=False)
    assert "  The table lacks those checks of tf.pad, so any machine may do this." in said
