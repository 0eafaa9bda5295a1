"""Opens each converted file beside it with plain Keras 3, and holds it against the answers that 2.15 recorded."""

import glob
import json
import runpy

import keras
import numpy as np
import tensorflow as tf

custom_objects = runpy.run_path("own_layers.py") if glob.glob("own_layers.py") else None
wrong = []
files = sorted(glob.glob("*.keras"))
for file in files:
    known = np.load(file.removesuffix(".keras") + ".npz")
    model = keras.models.load_model(file, custom_objects=custom_objects)
    x = [tf.constant(known[name]) for name in known if name != "y"]
    x = {"a": x[0], "z": x[1]} if file.startswith("keyed") else x if len(x) > 1 else x[0]
    y = np.asarray(tf.nest.flatten(model(x))[0])
    limit = 1e-2 if file.startswith("half_precision") else 1e-5
    if (
        y.shape != known["y"].shape
        or not np.abs(y - known["y"]).max() <= limit * np.abs(known["y"]).max()
    ):
        wrong.append(file)
print(json.dumps({"judged": len(files), "wrong": wrong}))
