import tensorflow as tf

slope, offset = tf.Variable(3.0), tf.Variable(5.0)


@tf.function
def gradients():
    with tf.GradientTape() as tape:
        loss = slope * slope + offset
    return tape.gradient(loss, [slope, offset])


by_slope, by_offset = gradients()
print("slope:", float(by_slope), "offset:", float(by_offset))
