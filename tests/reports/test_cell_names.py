"""The order and the names of cells, and the tables that list them."""

import pytest
from msgspec.structs import replace

from runner.domain.axes import Cell, Mode, Platform, Target, Variant
from runner.domain.cell_order import cell_order, cell_order_by_variant
from runner.reports.cell_names import cell_label, contrast_name, label_beside, setup_name
from runner.reports.columns import aligned_lines, aligned_markdown

PLAIN = Cell("2.9.3", Target.CPU, Platform.LINUX_X86_64, Mode.AS_WRITTEN)
NEWER = replace(PLAIN, tensorflow="2.10.1")
COMPILED = replace(PLAIN, mode=Mode.XLA)
ON_CUDA = replace(PLAIN, target=Target.CUDA)
ON_A_MAC = replace(PLAIN, platform=Platform.MACOS_ARM64)
PINNED = replace(PLAIN, variant=Variant(pins=(("keras", "3.6.0"),)))
LEGACY = replace(PLAIN, variant=Variant(env=(("TF_USE_LEGACY_KERAS", "1"),)))
WITH_A_FILE = replace(PLAIN, variant=Variant(requirements="req.txt 0a1b2c3d"))
OTHERS = [NEWER, COMPILED, ON_CUDA, ON_A_MAC, PINNED, LEGACY, WITH_A_FILE]


def test_cells_sort_by_release_then_variant_hardware_and_mode():
    cells = [PLAIN, COMPILED, ON_A_MAC, ON_CUDA, PINNED, NEWER]
    assert sorted(set(cells), key=cell_order) == cells
    assert sorted(cells, key=cell_order_by_variant)[-2:] == [NEWER, PINNED]


def test_labels_are_distinct_and_leave_out_what_is_usual():
    cells = [PLAIN, *OTHERS]
    assert len({cell_label(cell, among=cells) for cell in cells}) == len(cells)
    assert [cell_label(PLAIN), cell_label(ON_CUDA)] == ["2.9.3", "2.9.3 cuda"]
    assert label_beside(PLAIN, ON_CUDA) == "2.9.3 cpu"


@pytest.mark.parametrize("other", OTHERS)
def test_two_cells_never_get_the_same_contrasting_name(other):
    assert contrast_name(PLAIN, other) != contrast_name(other, PLAIN)


def test_a_setup_is_named_in_prose():
    assert setup_name(PINNED) == "2.9.3 with Keras 3.6.0"
    assert setup_name(LEGACY) == "2.9.3 with legacy Keras"


def test_columns_line_up():
    rows = [["a", "bbbb"], ["cc", ""]]
    assert aligned_lines(rows) == ["a   bbbb", "cc"]
    assert aligned_markdown(rows).splitlines() == [
        "| a   | bbbb |",
        "| --- | ---- |",
        "| cc  |      |",
    ]
