import importlib.util
import os

if importlib.util.find_spec("tf_keras"):  # Before 2.16, TensorFlow's own Keras is the legacy one.
    os.environ["TF_USE_LEGACY_KERAS"] = "1"

import random

import numpy as np
import tensorflow as tf


def seeded_output(seed):
    # Seed each library directly: set_random_seed also switches on the Keras seed generator that fails.
    random.seed(seed)
    np.random.seed(seed)
    tf.random.set_seed(seed)
    return tf.keras.layers.Dense(2)(tf.ones([1, 4])).numpy()


first = seeded_output(3)
np.testing.assert_array_equal(seeded_output(3), first)
assert not np.array_equal(seeded_output(4), first)
print("the seed decides the weights:", first)
