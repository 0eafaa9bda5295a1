# /// script
# dependencies = ["tensorflow>=2.1"]
#
# [tool.tfmatrix]
# title = "Two lookup tables of different types cannot read one file"
# issue = "https://github.com/tensorflow/tensorflow/issues/62631"
# symptom = { raises = "InvalidArgumentError", message = "Conflicting key/value dtypes" }
# ///
import tensorflow as tf

with open("postcodes.txt", "w") as file:
    file.write("1010\n8001\n")


def table_of(key_type):
    columns = tf.lookup.TextFileIndex
    lines = tf.lookup.TextFileInitializer("postcodes.txt", key_type, columns.WHOLE_LINE, tf.int64, columns.LINE_NUMBER)
    return tf.lookup.StaticHashTable(lines, default_value=-1)


by_text, by_number = table_of(tf.string), table_of(tf.int64)
print(int(by_text.lookup(tf.constant("8001"))), int(by_number.lookup(tf.constant(8001, tf.int64))))
