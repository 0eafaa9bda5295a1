"""Reports whose meaning only a run can settle, on real TensorFlow."""

import json

import pytest

from tests.support import NEW, OLD, ROOT, case, needs_old, tfmatrix

pytestmark = [pytest.mark.tensorflow, needs_old]


def report(title, code, rest="", release=OLD):
    return f"# {title}\n\nTensorFlow version: {release}\n\n```python\nimport tensorflow as tf\n{code}\n```\n\n{rest}\n"


NEWER = "hasattr(tf.nn, 'gelu')"
REPORTS = {
    "wrong-value": (
        report(
            "The sum is wrong",
            f"print(tf.constant([1.0, 2.25 + {NEWER}]))",
            "### Actual\n\n```\n[1.  2.25]\n```\n\n### Expected\n\n```\n[1.  3.25]\n```",
        ),
        "fixed",
    ),
    "other-value": (
        report(
            "The sum is wrong", f"print(tf.constant([1.0, 2.25 + {NEWER}]))", "```\n[1.  2.25]\n```"
        ),
        "changed",
    ),
    "missing-error": (
        report(
            "A negative size is silently accepted",
            f"if {NEWER}:\n    raise ValueError('negative size')\nprint(tf.ones(1))",
            "It should raise `ValueError: negative size`.",
        ),
        "fixed",
    ),
    "unquoted-failure": (
        report("Reshaping stopped working", "print(tf.reshape(tf.ones(3), [2]))", "It fails."),
        "present",
    ),
    "not-there": (
        report(
            "Ones are refused", "print(tf.ones(1))", "```\nKeyError: 'no such kernel here'\n```"
        ),
        "not-seen",
    ),
    "wrong-only-in-words": (
        report("The dtype is wrong", "print(tf.ones(1).dtype)", "It cannot be used."),
        "unchanged",
    ),
    "other-results-and-only-words": (
        report("The gate opens too early", f"print(tf.constant(0.25 + {NEWER}))"),
        "changed",
    ),
    "only-words-and-legacy-keras": (
        report("The step is too small", "tf.keras.optimizers.SGD(lr=0.5)\nprint(tf.ones(2) / 8)"),
        "unchanged",
    ),
    "only-words-and-no-longer-runs": (
        report("The sum is odd", f"print(tf.ones(2))\ntf.reshape(tf.ones(3), [3 - {NEWER}])"),
        "changed",
    ),
    "only-words-and-random-inputs": (
        report("The square is odd", "import numpy as np\nprint(tf.square(np.random.rand(3)))"),
        "unchanged",
    ),
    "only-words-and-nothing-printed": (
        report("The loop is odd", "for _ in range(2):\n    tf.ones(1)"),
        "undecided",
    ),
    "prints-what-the-reporter-did-not-see": (
        report("The sum is wrong", "print(tf.ones(2) / 8)", "It gives [0.375 0.375]."),
        "undecided",
    ),
    "label-with-an-apostrophe": (
        report(
            "The quotient is wrong",
            'print("TF\'s result:", (tf.constant(5.0) / 8).numpy())',
            "```\nTF's result: 0.625\n```",
        ),
        "present",
    ),
    "only-a-side-line-matches": (
        report(
            "The mean is wrong",
            "print('cards:', 17 - 17)\nprint(tf.constant('low').numpy().decode(), 5 / 8)",
            "```\ncards: 0\n```",
        ),
        "unchanged",
    ),
    "own-check-passes-and-the-values-stay": (
        report(
            "Halves are lost",
            f"print('half', (tf.constant([7, 9]) // 2).numpy())\nassert {NEWER}",
            "```\nhalf [3 4]\nAssertionError\n```",
        ),
        "changed",
    ),
    "one-of-two-values-stays": (
        report(
            "The two means are wrong",
            f"print(tf.constant(1.75 + 0.5 * {NEWER}).numpy())\nprint(tf.constant(7 / 8).numpy())",
            "They should both be 2.25.",
        ),
        "changed",
    ),
    "variable-in-a-sentence": (
        report(
            "Reshaping fails",
            "import os\ntf.reshape(tf.ones(3), [3 - ('TF_' + 'ODD_SIZES' in os.environ)])",
            "Set TF_ODD_SIZES to 1 first.\n\n"
            "```\nInvalidArgumentError: Input to reshape is a tensor with 3 values\n```",
        ),
        "present",
    ),
    "private-folder": (
        report("Saving is wrong", "raise OSError(30, 'Read-only file system', '/home/me')"),
        "needs",
    ),
    "same-error-from-a-counter-example": (
        report(
            "The reshape fails",
            f"tf.reshape(tf.ones(3), [2 + {NEWER}])\ntf.reshape(tf.ones(3), [2])",
            "```\nInvalidArgumentError: Input to reshape is a tensor with 3 values\n```",
        ),
        "changed",
    ),
    "failure-where-it-is-said-to-work": (
        report(
            "Reshaping stopped working",
            "tf.ones(1)\n# This one works.\ntf.reshape(tf.ones(3), [2])",
            "It fails.",
        ),
        "undecided",
    ),
    "clean-error-where-a-crash-is-reported": (
        report(
            "Reshaping crashes", "tf.reshape(tf.ones(3), [2])", "```\nAborted (core dumped)\n```"
        ),
        "undecided",
    ),
    "built-from-source": (
        report(
            "Ones are refused",
            "print(tf.ones(1))",
            "After `bazel build`:\n\n```\nKeyError: 'no kernel here'\n```",
        ),
        "undecided",
    ),
    "error-that-is-only-logged": (
        report(
            "The conversion fails",
            f"if not {NEWER}:\n    tf.get_logger().warning('Cause: this node has no fields')",
            "```\nAttributeError: this node has no fields\n```",
        ),
        "fixed",
    ),
    "label-edited-after-the-run": (
        report(
            "The leaky_relu and leakyRelu values are wrong",
            f"print('wide', tf.constant(25.7929))\nprint('half', tf.constant(15.375 + {NEWER}))",
            "```\nwide tf.Tensor(25.7929, shape=(), dtype=float32)\nnarrow tf.Tensor(15.375, shape=(), dtype=float32)\n```",
        ),
        "changed",
    ),
    "only-legacy-keras-runs-it": (
        report(
            "The sum is wrong",
            "tf.keras.optimizers.SGD(lr=0.5)\nprint(tf.ones(2) / 8)",
            "It gives [0.125 0.125].",
        ),
        "present",
    ),
    "error-only-on-a-later-release": (
        report(
            "Reshaping fails",
            f"tf.reshape(tf.ones(3), [3 - {NEWER}])",
            "```\nInvalidArgumentError: Input to reshape is a tensor with 3 values\n```",
        ),
        "undecided",
    ),
    "gpu": (
        report("Wrong sum on the GPU", "with tf.device('/GPU:0'):\n    print(tf.ones(1) + 1)"),
        "needs",
    ),
    "private-file": (
        report("Loading is wrong", "print(tf.constant(open('mine.csv').read()))"),
        "needs",
    ),
    "no-code": ("# It is all broken\n\nPlease help.\n", "unreadable"),
}


def sweep(folder, *options):
    done = tfmatrix(
        "sweep",
        "reports",
        "--tf",
        NEW,
        "--backend",
        "native",
        "--json",
        *options,
        cwd=folder,
        CUDA_VISIBLE_DEVICES="",
    )
    return {
        entry["source"][len("reports/") : -len(".md")]: entry
        for entry in json.loads(done.stdout)["reports"]
    }


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sweep")
    (folder / "reports").mkdir()
    for name, (text, _) in REPORTS.items():
        (folder / "reports" / f"{name}.md").write_text(text)
    return folder


@pytest.fixture(scope="module")
def entries(folder):
    return sweep(folder)


@pytest.mark.parametrize("name", REPORTS)
def test_the_status(entries, name):
    assert entries[name]["status"] == REPORTS[name][1], entries[name]["answer"]


def test_needs_are_named_with_the_command_that_settles_them(entries):
    assert (entries["gpu"]["needs"], entries["private-file"]["needs"]) == (["cuda"], ["files"])
    assert "--target cuda" in entries["gpu"]["answer"]


def test_an_answer_that_rests_on_legacy_keras_says_so(entries):
    assert "legacy Keras" in entries["only-legacy-keras-runs-it"]["answer"]


def test_a_change_names_its_release_its_line_and_both_values(entries):
    said = entries["other-results-and-only-words"]["answer"]
    assert said.startswith(f"Changed: on {NEW} the script gives other results")
    assert "line 2" in said and "1.25 against 0.25" in said
    assert "fails at line 3" in entries["only-words-and-no-longer-runs"]["answer"]


def test_every_comment_can_be_pasted(entries, folder):
    for comment in (folder / "sweep-results/triaged").glob("*.md"):
        text = comment.read_text()
        assert f"tfmatrix triage {comment.name} " in text and "--pick" not in text
        assert len(text.partition("\n")[0]) < 260
    legacy = (folder / "sweep-results/triaged/only-words-and-legacy-keras.md").read_text()
    assert "| tf-keras 2.18" in legacy


def triage(folder, name, text, *options):
    (folder / name).write_text(text)
    axes = (
        "--tf",
        f"{OLD},{NEW}",
        "--mode",
        "as-written",
        "--no-swap",
        "--backend",
        "native",
        "--json",
    )
    done = tfmatrix("triage", name, *axes, *options, cwd=folder)
    return json.loads(done.stdout)["triage"] if done.stdout else done.stderr


@pytest.mark.exhaustive
def test_a_pick_settles_what_was_handed_over_and_the_stored_results_agree(tmp_path):
    text = REPORTS["other-value"][0].replace("[1.  2.25]", "too small")
    first = triage(tmp_path, "a.md", text)
    assert first["status"] == "changed"
    assert [(one["number"], one["releases"]) for one in first["candidates"][:2]] == [
        (1, [OLD]),
        (2, [NEW]),
    ]
    settled = triage(tmp_path, "a.md", text, "--pick", "1", "--right", "2")
    assert settled["status"] == "fixed"
    assert (
        f"Fixed after {OLD}, by {NEW}" in tfmatrix("report", "triage-results", cwd=tmp_path).stdout
    )
    assert "there is no candidate 9" in triage(tmp_path, "a.md", text, "--pick", "9")


def test_a_script_with_no_report_broke_where_it_begins_to_raise(tmp_path):
    found = triage(
        tmp_path, "a.py", f"import tensorflow as tf\ntf.reshape(tf.ones(3), [3 - {NEWER}])\n"
    )
    assert found["answer"].startswith(f"Broke after {OLD}, by {NEW}")


@pytest.mark.exhaustive
def test_the_reference_release_is_where_it_had_not_broken_and_lines_are_the_users(tmp_path):
    script = case(
        f"import tensorflow as tf\nprint(tf.constant(1.0 + {NEWER}))\n",
        symptom=f'{{ differs = "{OLD}" }}',
    )
    found = triage(tmp_path, "a.py", script)
    assert found["answer"].startswith(f"Broke after {OLD}, by {NEW}")
    assert "line 7" in found["comment"]


def test_a_sweep_resumes_and_its_shards_merge_into_the_same_table(entries, folder):
    again = sweep(folder)
    assert [again[name]["finished_at"] for name in ("gpu", "wrong-value")] == [
        entries[name]["finished_at"] for name in ("gpu", "wrong-value")
    ]
    parts = [
        sweep(folder, "--shard", f"{number}/2", "--out", f"shards/{number}") for number in (1, 2)
    ]
    assert sorted([*parts[0], *parts[1]]) == sorted(REPORTS)
    table = tfmatrix("report", "shards", cwd=folder).stdout
    assert table == (folder / "sweep-results/README.md").read_text()
    assert table.index("## fixed (3)") < table.index("## changed (") < table.index("## unchanged (")


@pytest.mark.exhaustive
def test_the_search_finds_the_exact_release(tmp_path):
    done = tfmatrix(
        "triage",
        ROOT / "cases/chained-gather-nd",
        "--mode",
        "eager",
        "--backend",
        "native",
        "--no-swap",
        cwd=tmp_path,
    )
    assert done.stdout.startswith("**Fixed in 2.1.0"), done.stdout


@pytest.mark.exhaustive
def test_a_swap_blames_keras_and_finds_its_release(tmp_path):
    options = "--tf", "2.20.0,2.21.0", "--mode", "as-written", "--backend", "native"
    done = tfmatrix("triage", ROOT / "cases/metric-ignores-mask", *options, cwd=tmp_path)
    assert done.stdout.startswith("**Fixed in Keras 3."), done.stdout
