"""Says which Keras `tf.keras` is: Keras 2 or Keras 3.

TensorFlow came with Keras 2 up to 2.15, and comes with Keras 3 since. Two things change that: a
pin of the `keras` package, and "legacy Keras", a variable that makes TensorFlow take Keras 2 from
the `tf-keras` package.
"""

from collections.abc import Mapping

from msgspec.structs import replace

from runner.domain.axes import Cell, Minor, Variant, minor_of, version_of

LAST_WITH_KERAS_2: Minor = (2, 15)
"""The last minor release of TensorFlow that comes with Keras 2."""

LEGACY_KERAS = ("TF_USE_LEGACY_KERAS", "1")
"""The variable that turns legacy Keras on, and the value that we give it."""

# TensorFlow takes exactly these values for "on".
_LEGACY_KERAS_ON = ("1", "true", "True")
_KERAS_PACKAGES = ("keras", "keras-nightly")


def is_keras_3(packages: Mapping[str, str], variables: Mapping[str, str]) -> bool:
    """Says whether `tf.keras` is Keras 3 with these packages and environment variables.

    `packages` maps names to versions, as in a result or a lock.
    """
    return is_keras_3_installed(packages) and not is_legacy_keras(variables)


def cell_is_keras_3(cell: Cell) -> bool:
    """Says whether `tf.keras` will be Keras 3 in a cell, without locking it.

    The cell's pins and variables count. A requirements file does not, since only a lock can tell
    which of its pins hold.
    """
    if is_legacy_keras(dict(cell.variant.env)):
        return False
    pins = dict(cell.variant.pins)
    if any(name in pins for name in _KERAS_PACKAGES):
        return is_keras_3_installed(pins)
    return comes_with_keras_3(cell.tensorflow)


def comes_with_keras_3(tensorflow: str) -> bool:
    """Says whether a release has Keras 3 by default. A custom build is taken to be a recent one."""
    version = version_of(tensorflow)
    return version is None or minor_of(version) > LAST_WITH_KERAS_2


def is_keras_3_installed(packages: Mapping[str, str]) -> bool:
    """Says whether `import keras` gives Keras 3, which legacy Keras does not change."""
    for name in _KERAS_PACKAGES:
        version = version_of(packages.get(name, ""))
        if version is not None:
            return version.major >= 3
    return False  # Before 2.5, Keras 2 was part of TensorFlow's own package.


def is_legacy_keras(variables: Mapping[str, str]) -> bool:
    """Says whether these environment variables turn legacy Keras on."""
    return variables.get(LEGACY_KERAS[0]) in _LEGACY_KERAS_ON


def with_legacy_keras(variant: Variant) -> Variant:
    """Returns the variant with legacy Keras turned on, whatever value the variable had."""
    variables = dict(variant.env)
    if is_legacy_keras(variables):
        return variant
    name, value = LEGACY_KERAS
    variables[name] = value
    return replace(variant, env=tuple(sorted(variables.items())))
