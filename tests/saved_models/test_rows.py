"""The stored rows, and their table."""

from itertools import permutations

from runner.domain.model_rows import ModelRow, ModelStatus, merged_rows
from runner.reports.models import model_lines, model_sections


def row(release, status, day=1, **fields):
    fields = {"file": "a.h5", "reason": "Why.", "reference": "2.9.3", "file_hash": "1", **fields}
    return ModelRow(
        tensorflow=release, status=ModelStatus(status), finished_at=f"2030-01-0{day}", **fields
    )


def test_merging_in_any_order_keeps_the_newest_real_answer_for_the_files_present_content():
    wanted = (row("2.9.3", "same", 2), row("2.18.0", "fails", 3))
    dropped = (
        row("2.16.2", "same", file_hash="0"),
        row("2.18.0", "same", 2),
        row("2.9.3", "undecided", 4, is_real=False),
    )
    assert {merged_rows(order) for order in permutations([*wanted, *dropped])} == {wanted}


def test_releases_with_one_cause_share_a_line_and_the_table_comes_last():
    broken = [row(release, "fails", ways_out=("Do so.",)) for release in ("2.18.0", "2.22.1")]
    assert list(model_lines([row("2.9.3", "same"), *broken, row("2.9.3", "same", file="b")])) == [
        "a.h5",
        "  fails on 2.18.0 and 2.22.1: Why.",
        "    Workaround: Do so.",
        "",
        "Model  Compared with  2.9.3  2.18.0  2.22.1",
        "a.h5   2.9.3          same   fails   fails",
        "b      2.9.3          same",
    ]


def test_names_and_errors_stay_text_in_markdown():
    markdown = "\n\n".join(
        model_sections([row("2.18.0", "fails", file="a|b.h5", reason="<img src=x>\n# title")])
    )
    assert "a\\|b.h5" in markdown and "\\<img" in markdown and "\n# title" not in markdown
