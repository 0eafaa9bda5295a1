import tensorflow as tf

sides = tf.Variable([0.0, 4.0])
with tf.GradientTape(persistent=True) as outer:
    with tf.GradientTape() as inner:
        width, height = tf.unstack(sides)
        area = width * height
    slopes = tf.unstack(inner.gradient(area, sides))
hessian = [outer.gradient(slope, sides).numpy().tolist() for slope in slopes]
print("right:" if hessian == [[0, 1], [1, 0]] else "wrong:", hessian)
