"""The cause of a failure in a sentence. The errors have the form of real ones, with their configurations cut down."""

import pytest

from runner.saved_models.failures import why_it_failed
from tests.saved_models.attempts import failed

AROUND = "Error when deserializing class 'Bidirectional' using config={'layer': {'units': 3}}.\n\nException encountered: "


@pytest.mark.parametrize(
    ("error", "cause"),
    [
        (("TypeError", AROUND + "Unrecognized keyword arguments passed to LSTM: {'time_major': False}"), "its LSTM layer has the argument `time_major`"),
        (("TypeError", AROUND + "Something new went wrong."), "in a Bidirectional, Something new went wrong"),
        (("ValueError", "Unknown layer: 'Gate'. Please ensure you are using a `keras.utils.custom_object_scope`"), "the class Gate, which this Keras cannot find. If it is your own, give the file that defines it with --code"),
        (("ValueError", "Unknown layer: Gate"), "the class Gate,"),
        (("TypeError", "Cannot deserialize object of type `Gate`. If `Gate` is a custom class"), "the class Gate,"),
        (("ValueError", "Unknown layer: 'TFOpLambda'. Please ensure"), "TensorFlow operations as layers"),
        (("ValueError", "Unknown loss function:dice"), "it needs 'dice'"),
        (("ValueError", "Argument(s) not recognized: {'lr': 0.001}"), "its optimizer has the argument `lr`"),
        (("ValueError", "bad marshal data (unknown type code)"), "the bytecode of another Python"),
        (("FileNotFoundError", "Op type not registered 'DisableCopyOnRead' in binary running on x.\n You may be trying to load on a different device"), "the operation DisableCopyOnRead"),
        (("ValueError", "Didn't find op for builtin opcode 'FULLY_CONNECTED' version '12'. An older version"), "version 12 of the operation FULLY_CONNECTED"),
    ],
)  # fmt: skip
def test_an_error_becomes_its_cause(error, cause):
    said = why_it_failed(failed(error))
    assert said.startswith("loading fails: ") and cause in said and "config=" not in said


def test_an_unknown_error_is_quoted_from_its_start_and_kept_short():
    said = why_it_failed(failed(("KeyError", "The cause. " + "Advice. " * 500), stage="predicting"))
    assert said.startswith("predicting fails: KeyError: The cause.") and len(said) < 320


def test_a_hang_and_a_crash_name_their_stage():
    assert why_it_failed(failed(timed_out=True)) == "loading hangs: it was stopped after 20 seconds"
    assert (
        why_it_failed(failed(signal="SIGSEGV", stage="predicting"))
        == "predicting ends the process with SIGSEGV"
    )


def test_a_model_that_loads_elsewhere_is_not_said_to_lack_the_users_code():
    said = why_it_failed(
        failed(("TypeError", "Could not locate class 'LSTM'.")), loads_elsewhere=True
    )
    assert said == "loading fails: it needs the class LSTM, which this Keras cannot find"
