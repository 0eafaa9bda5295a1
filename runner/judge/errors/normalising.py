"""Drops the details that differ between two sightings of one error.

Stored signatures are made with these rules, so a change here parts old results from new ones.
"""

import re

from runner.judge.errors.messages import folded

# Each is a pattern and its replacement, applied in this order. The bounds on repetition keep the
# patterns quick on a message that holds a whole tensor.
_RULES = (
    # The graph's nodes: "[[{{node dense/MatMul}}]]", "[[a/b/_12]]", "[[StatefulPartitionedCall]]".
    (r"\[\[(?:\{\{node |[Nn]ode:? ).{0,500}?\]\]|\[\[[\w/.-]{1,300}/_\d+\]\]", ""),
    (r"\[\[\w{0,200}PartitionedCall\w{0,9}\]\]|\{\{(function_)?node [^}]{0,300}\}\}", ""),
    # Where an operation was defined, and in which function it ran.
    (
        r"\(defined at [^)]{0,500}\)|\[_XlaMustCompile[^\]]{0,500}\]"
        r"|\[Op:__inference_[^\]]{0,300}\]",
        "",
    ),
    # An operation's name at the end, and "(0) Invalid argument: " at the start.
    (r"(?<=\]) name: ?\S*$|^\(\d+\) [A-Za-z_ ]{1,30}: ", ""),
    # An address.
    (r"\b0x[0-9a-fA-F]{6,}\b", "0x"),
    # The folders of a path. Its last name stays.
    (r"(?<![\w/])(?:<\w+>|~)?(?:/[\w.@+-]+){2,}/([\w.@+-]+)|(?:<\w+>|~)/([\w.@+-]+)", r"\1\2"),
    # A temporary name.
    (r"\b(?:__autograph_generated_file|tmp)[a-z0-9_]{8}\b", "tmp"),
    # The line in a source file.
    (r"\.(py|cc|h):\d+", r".\1"),
    # The counters in "__inference_step_123", "dense_1/kernel", "layer 'dense_1'" and "id=7".
    (r"\b(__(?:inference|forward|backward)\w*?)_\d+\b", r"\1"),
    (r"\b([A-Za-z]\w*?)_\d+(?=[:/]\w)", r"\1"),
    (r"\b((?:layer|node|model) ['\"]?[A-Za-z]\w*?)_\d+\b|\b(keras_tensor)_\d+\b", r"\1\2"),
    (r"\bid=\d+,? ?", ""),
    # The modules in which TensorFlow and Keras have lived.
    (r"\btensorflow_core\b", "tensorflow"),
    (
        r"\b(?:tensorflow\.python\.keras|(?:tf_)?keras\.src"
        r"|keras\.(?:api\.)?_(?:v2|tf_keras)\.keras)\b",
        "keras",
    ),
    (r"\._api\.v[12]\b", ""),
    # What Python adds since 3.10: the class in "Dense.call() got ...", and a suggestion.
    (r"\b(?:\w+\.){1,8}(\w+\(\) (?:got|takes|missing))", r"\1"),
    (r"\.? Did you mean:? '\w+'\?", ""),
)
_COMPILED_RULES = [(re.compile(pattern), replacement) for pattern, replacement in _RULES]


def normalised(text: str) -> str:
    """Returns a text without its incidental details. That is for comparing, and not for quoting."""
    text = folded(text)
    for pattern, replacement in _COMPILED_RULES:
        text = pattern.sub(replacement, text).strip()
    return folded(text).rstrip(" .:")
