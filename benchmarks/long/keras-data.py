# /// script
# [tool.tfmatrix]
# symptom = { raises = "InvalidArgumentError", message = "batch" }
# ///
import numpy as np
import tensorflow as tf

REVIEWS = ["good film", "bad", "very good cast", "bad bad plot twist", "good", "very bad film"]
BATCH_SIZE = 3


def vocabulary(texts):
    words = sorted({word for text in texts for word in text.split()})
    return {word: number for number, word in enumerate(words, 1)}


def encode(texts, numbers):
    return tf.ragged.constant([[numbers[word] for word in text.split()] for text in texts])


def load(texts, numbers, balance=True):
    labels = np.array(["good" in text for text in texts], "int32")
    data = tf.data.Dataset.from_tensor_slices((encode(texts, numbers), labels))
    data = data.cache()
    if balance:
        data = data.rejection_resample(lambda words, label: label, [0.5, 0.5], initial_dist=[0.5, 0.5], seed=1)
        data = data.map(lambda _, example: example)
    return data.batch(BATCH_SIZE).prefetch(1)


def build(size, width=4):
    words = tf.keras.Input((None,), dtype="int32", ragged=True)
    embedded = tf.keras.layers.Embedding(size + 1, width)(words)
    pooled = tf.reduce_mean(embedded, axis=1)
    hidden = tf.keras.layers.Dense(8, activation="relu")(pooled)
    return tf.keras.Model(words, tf.keras.layers.Dense(1)(hidden))


def main():
    numbers = vocabulary(REVIEWS)
    model = build(len(numbers))
    loss = tf.keras.losses.BinaryCrossentropy(from_logits=True)
    seen = 0
    for words, labels in load(REVIEWS, numbers):
        seen += len(labels)
        print("loss", float(loss(labels[:, None], model(words))))
    print(seen, "reviews")


if __name__ == "__main__":
    main()
