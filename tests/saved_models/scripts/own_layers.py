"""Custom objects, as a user gives them to --code."""

import tensorflow as tf

L, K = tf.keras.layers, tf.keras.backend


class TokensAndPlaces(L.Layer):
    def __init__(self, length, words, size, **kwargs):
        super().__init__(**kwargs)
        self.length, self.words, self.size = length, words, size
        self.of_word = L.Embedding(words, size)
        self.of_place = L.Embedding(length, size)

    def call(self, ids):
        return self.of_word(ids) + self.of_place(tf.range(self.length))

    def get_config(self):
        return {
            **super().get_config(),
            "length": self.length,
            "words": self.words,
            "size": self.size,
        }


class Block(L.Layer):
    def __init__(self, size, **kwargs):
        super().__init__(**kwargs)
        self.size = size
        self.attention = L.MultiHeadAttention(2, size)
        self.norm = L.BatchNormalization()
        self.gate = L.Dense(size, activation="sigmoid")

    def call(self, x):
        x = self.norm(x + self.attention(x, x))
        return x * self.gate(x)

    def get_config(self):
        return {**super().get_config(), "size": self.size}


class Attention(L.Layer):
    """It has the name of a built-in layer."""

    def build(self, shape):
        self.query = self.add_weight(name="query", shape=(shape[-1], 1))

    def call(self, x):
        return tf.reduce_sum(x * tf.nn.softmax(x @ self.query, axis=1), axis=1)


class Subclassed(tf.keras.Model):
    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        self.first, self.second = L.Dense(5, activation="sigmoid"), L.Dense(2)

    def call(self, x):
        return self.second(self.first(x))


class OldGate(L.Layer):
    """Its own code calls a function whose meaning has changed, which no conversion can mend."""

    def call(self, x):
        return tf.keras.activations.hard_sigmoid(x)


def bent(x):
    return x * tf.tanh(x)
