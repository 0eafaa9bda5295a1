import tensorflow as tf

holder = tf.Module()


@tf.function
def stats(values):
    return {"low": tf.reduce_min(values), "high": tf.reduce_max(values)}


# A module wraps any dict assigned to it, so assign outside the function.
holder.last = stats(tf.constant([1.0, 4.0]))

assert (float(holder.last["low"]), float(holder.last["high"])) == (1.0, 4.0)
print("high:", float(holder.last["high"]))
