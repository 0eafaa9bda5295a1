# /// script
# dependencies = ["tensorflow>=2", "tensorflow-probability"]
#
# [tool.tfmatrix]
# title = "Multinomial.log_prob is NaN when a class has probability zero"
# issue = "https://github.com/tensorflow/probability/issues/867"
# symptom = { prints = "nan" }
# correct = { prints = "-1.584" }
# ///
import tensorflow_probability as tfp

# A loaded die whose second face can never come up, and never did.
die = tfp.distributions.Multinomial(total_count=10.0, probs=[0.5, 0.0, 0.5])
print("log_prob:", die.log_prob([4.0, 0.0, 6.0]))
