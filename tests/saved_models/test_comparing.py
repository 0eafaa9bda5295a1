"""`same` needs its proof, and rounding is no difference."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from runner.saved_models.comparing import compare, first_differing_layer
from tests.saved_models.attempts import predicted

RANDOM = np.random.RandomState(0)
VARIED, OTHER = RANDOM.uniform(0.1, 0.9, size=(2, 8, 3)).astype("float32")
ONE_HOT = np.eye(3, dtype="float32")[RANDOM.randint(3, size=8)]
LABELS = RANDOM.randint(2, size=64)


def finding(ours, theirs, **reference):
    return compare(predicted(*ours), predicted(*theirs, **reference), "2.15.1")


@pytest.mark.parametrize(
    "output", [VARIED, VARIED * 1e-7, VARIED * 1e9, VARIED[:, 0], LABELS, np.array(["a", "b"])]
)
def test_an_output_that_varies_and_agrees_is_the_same(output):
    assert finding([output], [output])[:2] == (
        "same",
        "It predicts the same as 2.15.1, on 8 inputs.",
    )


@given(
    trial=st.integers(0, 1),
    place=st.integers(0, 23),
    factor=st.sampled_from([0, -1, 1.01, 0.99, np.nan, np.inf]),
)
def test_one_changed_value_is_a_difference(trial, place, factor):
    ours = [VARIED.copy(), OTHER.copy()]
    ours[trial].flat[place] *= factor
    found = finding(ours, [VARIED, OTHER])
    assert (found.status, found.trial) == ("differs", trial)
    assert f"output[{place // 3}, {place % 3}]: " in found.reason


def test_a_confident_probability_that_moves_a_little_is_evidence():
    output = (0.995 + VARIED / VARIED.max() * 5e-4).astype("float32")
    assert finding([output], [output]).status == "same"


@pytest.mark.parametrize(
    ("output", "flaw"),
    [
        (VARIED * np.nan, "NaN or infinite"),
        (VARIED * 0, "constant"),
        (np.tile(VARIED[0], (8, 1)), "constant"),
        (VARIED * 1e-5 + 0.4, "constant"),
        (LABELS * 0, "constant"),
        (ONE_HOT, "saturated"),
        (np.abs(ONE_HOT - VARIED * 1e-5), "saturated"),
        (ONE_HOT * 2 - 1, "saturated"),
    ],
)
def test_an_output_that_shows_nothing_is_undecided_until_another_trial_does(output, flaw):
    found = finding([output], [output])
    assert found.status == "undecided" and f"is {flaw} for every input" in found.reason
    telling = VARIED if output.ndim == 2 else LABELS
    assert finding([output, telling], [output, telling]).status == "same"


def test_each_output_needs_its_own_proof_and_a_difference_in_any_wins():
    theirs = {"['a']": ONE_HOT, "['b']": VARIED}
    assert "output['a'] is saturated" in finding([theirs], [theirs]).reason
    assert finding([{**theirs, "['b']": OTHER}], [theirs]).status == "differs"


@pytest.mark.parametrize(
    "ours", [VARIED[:, :2], VARIED.astype("float16"), {"['y']": VARIED}, LABELS]
)
def test_another_shape_dtype_or_structure_is_a_difference(ours):
    assert finding([ours], [VARIED]).status == "differs"


def test_rounding_the_sign_of_zero_and_underflow_are_no_difference():
    assert (
        finding([VARIED * np.float32(1 + 1e-6), -VARIED * 0], [VARIED, VARIED * 0]).status == "same"
    )
    assert finding([VARIED, VARIED * 0], [VARIED, VARIED * np.float32(1e-20)]).status == "same"


def test_a_gap_between_rounding_and_a_bug_is_the_same_only_where_the_reference_strays_as_far():
    ours = [VARIED * np.float32(1 + 1e-4)]
    assert finding(ours, [VARIED]).status == "undecided"
    assert finding(ours, [VARIED], nudged=[VARIED * np.float32(1 - 5e-5)]).status == "same"
    assert (
        finding(
            [*ours, OTHER], [VARIED, OTHER], nudged=[VARIED, OTHER * np.float32(1 - 5e-5)]
        ).status
        == "same"
    )
    assert finding([OTHER], [VARIED], nudged=[VARIED * np.float32(1 - 5e-5)]).status == "differs"


def test_a_model_that_samples_is_undecided_even_against_itself():
    for ours in (VARIED[::-1], VARIED):
        found = finding([ours], [VARIED], nudged=[OTHER])
        assert found.status == "undecided" and "changes from one call to the next" in found.reason


def test_nan_on_the_reference_counts_only_for_the_users_own_inputs():
    ours, theirs = [VARIED, OTHER], [VARIED, OTHER * np.nan]
    assert finding(ours, theirs).status == "same"
    assert finding(ours, theirs, kind="the given inputs").status == "differs"


def test_labels_differ_and_one_step_of_a_quantised_output_is_undecided():
    assert finding([1 - LABELS], [LABELS]).status == "differs"
    assert finding([(LABELS + 1).astype("int8")], [LABELS.astype("int8")]).status == "undecided"


def test_the_first_layer_goes_by_the_references_order_and_passes_over_rounding():
    theirs = {"ids": LABELS, "first": VARIED, "inner/gate": VARIED, "last": VARIED}
    ours = {
        "last": OTHER,
        "inner/gate": VARIED * 2,
        "first": VARIED * np.float32(1 + 1e-6),
        "ids": LABELS.astype("int32"),
    }
    layer, values = first_differing_layer(
        predicted(OTHER, layers=ours), predicted(VARIED, layers=theirs)
    )
    assert (layer.path, values) == (
        ("inner", "gate"),
        f"{VARIED.max() * 2!s} against {VARIED.max()!s}",
    )
