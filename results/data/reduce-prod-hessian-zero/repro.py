# /// script
# dependencies = ["tensorflow>=2"]
#
# [tool.tfmatrix]
# title = "The second derivative of reduce_prod is wrong at a zero"
# issue = "https://github.com/tensorflow/tensorflow/issues/61117"
# symptom = { prints = "wrong:" }
# ///
import tensorflow as tf

sides = tf.Variable([0.0, 4.0])
with tf.GradientTape(persistent=True) as outer:
    with tf.GradientTape() as inner:
        area = tf.reduce_prod(sides)
    slopes = tf.unstack(inner.gradient(area, sides))
hessian = [outer.gradient(slope, sides).numpy().tolist() for slope in slopes]
print("right:" if hessian == [[0, 1], [1, 0]] else "wrong:", hessian)
