# /// script
# dependencies = ["tensorflow>=2.7"]
#
# [tool.tfmatrix]
# title = "set_random_seed breaks layer creation in legacy Keras on Python 3.12"
# issue = "https://github.com/keras-team/tf-keras/issues/803"
# symptom = { raises = "TypeError", message = "'float' object cannot be interpreted as an integer" }
# ///
import importlib.util
import os

if importlib.util.find_spec("tf_keras"):  # Before 2.16, TensorFlow's own Keras is the legacy one.
    os.environ["TF_USE_LEGACY_KERAS"] = "1"

import tensorflow as tf

tf.keras.utils.set_random_seed(3)
print(tf.keras.layers.Dense(2)(tf.ones([1, 4])).shape)
