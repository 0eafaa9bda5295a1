"""Supplies the imports that reports take for granted."""

import ast
from collections.abc import Sequence

from runner.intake.syntax import Statement, parse, undefined_names

_TF = "import tensorflow as tf"
_TFP = "import tensorflow_probability as tfp"
_STANDARD = "collections contextlib copy functools gc itertools json logging math os pickle random re sys tempfile time"
_LAYERS = (
    "Activation Add BatchNormalization Bidirectional Concatenate Conv1D Conv2D Conv2DTranspose Conv3D Dense Dropout "
    "Embedding Flatten GRU GlobalAveragePooling2D Input LSTM Lambda Layer LayerNormalization Masking MaxPooling2D "
    "Reshape SimpleRNN TimeDistributed"
)
_KERAS = "Model Sequential activations callbacks initializers layers losses metrics models optimizers regularizers"

USUAL_IMPORTS: dict[str, tuple[str, ...]] = {
    **{name: (f"import {name}",) for name in [*_STANDARD.split(), "numpy", "tensorflow", "unittest", "warnings"]},
    "np": ("import numpy as np",),
    "pd": ("import pandas as pd",),
    "plt": ("import matplotlib.pyplot as plt",),
    "tf": (_TF,),
    "tf1": ("import tensorflow.compat.v1 as tf1",),
    "tnp": ("import tensorflow.experimental.numpy as tnp",),
    "keras": ("from tensorflow import keras",),
    "K": ("from tensorflow.keras import backend as K",),
    **{name: (f"from tensorflow.keras import {name}",) for name in _KERAS.split()},
    **{name: (f"from tensorflow.keras.layers import {name}",) for name in _LAYERS.split()},
    **{name: (f"from tensorflow.keras.optimizers import {name}",) for name in ("Adam", "RMSprop", "SGD")},
    "load_model": ("from tensorflow.keras.models import load_model",),
    "tfa": ("import tensorflow_addons as tfa",),
    "tfds": ("import tensorflow_datasets as tfds",),
    "tfp": (_TFP,),
    "tfb": (_TFP, "tfb = tfp.bijectors"),
    "tfd": (_TFP, "tfd = tfp.distributions"),
    "tfpl": (_TFP, "tfpl = tfp.layers"),
    "tfk": (_TF, "tfk = tf.keras"),
    "tfkl": (_TF, "tfkl = tf.keras.layers"),
    "display": ("display = print",),
}


def missing_imports(statements: Sequence[Statement]) -> list[str]:
    missing = undefined_names(statements)
    lines = dict.fromkeys(line for name, usual in USUAL_IMPORTS.items() if name in missing for line in usual)
    return sorted(lines, key=lambda line: " = " in line)


def unknown_names(statements: Sequence[Statement]) -> set[str]:
    """The names that neither the code nor a usual import defines."""
    if any("*" in statement.defines for statement in statements):
        return set()
    return {name for name in undefined_names(statements) if name not in USUAL_IMPORTS}


def with_imports(script: str, imports: list[str]) -> str:
    """They go before the first statement that needs one, for the script may set variables that TensorFlow reads."""
    tree = parse(script)
    names = {name for line in imports if (parsed := parse(line)) for name in Statement.of(line, parsed).defines}
    lines = script.split("\n")
    at = 0
    for node in tree.body if tree else ():
        if Statement.of("", ast.Module([node], [])).needs & names:
            break
        if isinstance(node, ast.Import | ast.ImportFrom) or "environ" in lines[node.lineno - 1]:
            at = node.end_lineno or at
    gap = [""] if lines[at:] and lines[at] else []
    return "\n".join([*lines[:at], *imports, *gap, *lines[at:]])
