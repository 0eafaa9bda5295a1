import pytest

from runner.catalog.keras import cell_is_keras_3, is_keras_3, with_legacy_keras
from runner.catalog.packages import likely_package_of
from runner.domain.axes import Cell, Mode, Platform, Target, Variant


@pytest.mark.parametrize(
    ("packages", "legacy", "expected"),
    [
        ({}, None, False),
        ({"keras": "2.15.0"}, None, False),
        ({"keras-nightly": "2.5.0.dev2021032900"}, None, False),
        ({"keras-nightly": "3.13.0.dev2026010103"}, None, True),
        ({"keras": "3.0.5"}, None, True),
        ({"keras": "3.0.5"}, "1", False),
        ({"keras": "3.0.5"}, "True", False),
        ({"keras": "3.0.5"}, "0", True),
    ],
)
def test_the_packages_and_the_variable_decide_which_keras_ran(packages, legacy, expected):
    variables = {"TF_USE_LEGACY_KERAS": legacy} if legacy else {}
    assert is_keras_3(packages, variables) is expected


@pytest.mark.parametrize(
    ("tensorflow", "variant", "expected"),
    [
        ("2.15.1", Variant(), False),
        ("2.16.1", Variant(), True),
        ("my-build", Variant(), True),
        ("2.15.1", Variant(pins=(("keras", "3.0.5"),)), True),
        ("2.16.1", Variant(pins=(("keras", "2.15.0"),)), False),
        ("2.18.0", with_legacy_keras(Variant(env=(("TF_USE_LEGACY_KERAS", "0"),))), False),
    ],
)
def test_pins_and_legacy_keras_count_in_a_cell_that_is_not_locked(tensorflow, variant, expected):
    cell = Cell(tensorflow, Target.CPU, Platform.LINUX_X86_64, Mode.AS_WRITTEN, variant)
    assert cell_is_keras_3(cell) is expected


def test_a_module_is_looked_up_before_its_name_is_taken_for_a_package():
    modules = ["absl", "grpc", "tree", "my_lib.part"]
    assert list(map(likely_package_of, modules)) == ["absl-py", "grpcio", "dm-tree", "my-lib"]
