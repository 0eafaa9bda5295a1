import tensorflow as tf

with open("postcodes.txt", "w") as file:
    file.write("1010\n8001\n")
tf.io.gfile.copy("postcodes.txt", "postcodes-copy.txt")


def table_of(path, key_type):
    columns = tf.lookup.TextFileIndex
    lines = tf.lookup.TextFileInitializer(path, key_type, columns.WHOLE_LINE, tf.int64, columns.LINE_NUMBER)
    return tf.lookup.StaticHashTable(lines, default_value=-1)


by_text, by_number = table_of("postcodes.txt", tf.string), table_of("postcodes-copy.txt", tf.int64)
assert int(by_text.lookup(tf.constant("8001"))) == int(by_number.lookup(tf.constant(8001, tf.int64))) == 1
