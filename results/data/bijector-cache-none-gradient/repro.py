# /// script
# dependencies = ["tensorflow", "tensorflow-probability"]
#
# [tool.tfmatrix]
# title = "The gradient of log_prob at a distribution's own sample is None"
# issue = "https://github.com/tensorflow/probability/issues/1190"
# symptom = { prints = "gradient is None: True" }
# ///
import tensorflow as tf
import tensorflow_probability as tfp

prior = tfp.distributions.MultivariateNormalTriL(scale_tril=[[2.0, 0.0], [0.5, 1.0]])
draw = prior.sample()
with tf.GradientTape() as tape:
    tape.watch(draw)
    density = prior.log_prob(draw)
score = tape.gradient(density, draw)
print("gradient is None:", score is None)
