import numpy as np
import tensorflow as tf

model = tf.keras.Sequential([tf.keras.layers.Dense(1, input_shape=(3,))])
model.set_weights([np.array([[1.0], [2.0], [3.0]], "float32"), np.array([0.5], "float32")])
model.compile(optimizer="sgd", loss="mse")
model.save("regressor.h5")

# Skip the saved training configuration, which holds the loss's name, and compile again.
again = tf.keras.models.load_model("regressor.h5", compile=False)
again.compile(optimizer="sgd", loss="mse")

x, y = np.ones((2, 3), "float32"), np.zeros((2, 1), "float32")
np.testing.assert_allclose(again.predict(x, verbose=0), [[6.5], [6.5]])
np.testing.assert_allclose(again.evaluate(x, y, verbose=0), 6.5**2)
print("the reloaded model predicts and evaluates correctly")
