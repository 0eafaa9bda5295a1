import tensorflow as tf

loss_per_example = tf.reduce_mean([0.25])
# A ValueError is the right ending here.
loss_per_example.shape.assert_is_compatible_with([1])
print("accepted as a vector")
