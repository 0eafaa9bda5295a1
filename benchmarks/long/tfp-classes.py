# /// script
# [tool.tfmatrix]
# symptom = { raises = "AttributeError", message = "'tuple' object has no attribute 'shape'" }
# ///
import tensorflow as tf
import tensorflow_probability as tfp

tfd = tfp.distributions


class Survey:
    def __init__(self, answers):
        self.answers = tf.constant(answers)

    def summary(self):
        return {"mean": float(tf.reduce_mean(self.answers)), "count": len(self.answers)}


class Model(tf.Module):
    def __init__(self, spread=2.0):
        super().__init__()
        self.parameters = tf.Variable([0.0, 0.5])
        self.prior = tfd.Normal(0.0, spread)

    def likelihood(self):
        return tfd.Normal(self.parameters[0], tf.nn.softplus(self.parameters[1]))

    def terms(self, survey):
        fit = self.likelihood().log_prob(survey.answers)
        return fit, self.prior.log_prob(self.parameters)

    def step(self, survey, rate):
        with tf.GradientTape() as tape:
            loss = -sum(tf.reduce_sum(term) for term in self.terms(survey))
        self.parameters.assign_sub(rate * tape.gradient(loss, self.parameters))
        return float(loss)


class Influence:
    def __init__(self, model):
        self.model = model

    def of(self, survey):
        with tf.GradientTape() as tape:
            terms = self.model.terms(survey)
        slopes = tape.jacobian(terms, self.model.parameters)
        return tf.norm(slopes[0], axis=1)


survey = Survey([1.0, 1.5, 0.5, 4.0])
print(survey.summary())
model = Model()
for number in range(3):
    print(number, model.step(survey, rate=0.01))
influence = Influence(model).of(survey)
print("most influential:", int(tf.argmax(influence)))
