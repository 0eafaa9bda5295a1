"""Says what to use in the place of what no rule rewrites."""

from msgspec.structs import replace

from runner.domain.upgrade import Blocker
from runner.upgrade.rewriting.dotted import canonical, is_within

_NO_GRAPHS = "a model that is called directly, or tf.function"
_TRAINING = "the `training` argument of call()"
_ADVICE = {
    "distutils": "its counterpart in packaging, shutil or sysconfig, or the package setuptools",
    "imp": "importlib",
    "keras.backend.function": _NO_GRAPHS,
    "keras.backend.placeholder": "keras.Input",
    "keras.backend.get_session": _NO_GRAPHS,
    "keras.backend.in_test_phase": _TRAINING,
    "keras.backend.in_train_phase": _TRAINING,
    "keras.backend.learning_phase": _TRAINING,
    "keras.backend.set_learning_phase": _TRAINING,
    "keras.backend.print_tensor": "tf.print",
    "keras.backend.random_binomial": "keras.random.binomial",
    "keras.layers.AbstractRNNCell": "keras.layers.Layer, with state_size and get_initial_state()",
    "keras.layers.DenseFeatures": "keras.utils.FeatureSpace, or the preprocessing layers",
    "keras.layers.LocallyConnected1D": "a layer of your own, or tf-keras",
    "keras.layers.LocallyConnected2D": "a layer of your own, or tf-keras",
    "keras.layers.experimental.SyncBatchNormalization": "BatchNormalization(synchronized=True)",
    "keras.mixed_precision.experimental": "keras.mixed_precision",
    "keras.wrappers.scikit_learn": "the package scikeras",
    "tensorflow.contrib": "its successor in TensorFlow 2",
    "tensorflow.estimator": "a Keras model, with fit() and evaluate()",
    "tensorflow_estimator": "a Keras model, with fit() and evaluate()",
    "tensorflow_addons": "its counterpart in Keras, or a copy of what you use",
}


def advice_for(subject: str) -> str:
    """Returns what to use in the place of a name, or "" if we know nothing."""
    name = canonical(subject).replace("tensorflow.compat.v1.", "tensorflow.")
    return next((advice for old, advice in _ADVICE.items() if is_within(name, old)), "")


def with_advice(blocker: Blocker, of_a_rule: str = "") -> Blocker:
    """Returns a blocker with the best that is known to use in its place."""
    return replace(blocker, instead=of_a_rule or advice_for(blocker.subject) or blocker.instead)
