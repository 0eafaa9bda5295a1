import tensorflow as tf

x = tf.Variable([3.0, 0.0, 4.0])
with tf.GradientTape() as tape:
    # A scan is differentiated product by product, with no division by the input.
    products = tf.scan(tf.multiply, tf.convert_to_tensor(x))
    total = tf.reduce_sum(products)
gradient = tape.gradient(total, x).numpy().tolist()

a, b, c = x.numpy().tolist()
assert products.numpy().tolist() == [a, a * b, a * b * c]
assert gradient == [1 + b + b * c, a + a * c, a * b]
print("gradient:", gradient)
