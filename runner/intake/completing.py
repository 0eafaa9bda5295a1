"""Adds what a report's code takes for granted: imports, a call of its test, and a print."""

import ast
from collections.abc import Iterator, Sequence
from itertools import pairwise

from runner.intake.syntax import (
    DEFINITIONS,
    Statement,
    called_name,
    last_name,
    parse,
    undefined_names,
)

_TF = "import tensorflow as tf"
_TFP = "import tensorflow_probability as tfp"
_MODULES = (
    "collections contextlib copy functools gc itertools jax json logging math numpy os pathlib "
    "pickle pytest random re sys tempfile tensorflow time torch unittest warnings"
)
_NAMES_BY_MODULE = {
    "tensorflow": "keras",
    "keras": "KerasTensor ops",
    "tensorflow.keras": (
        "Model Sequential activations callbacks initializers layers losses metrics models "
        "optimizers regularizers"
    ),
    "tensorflow.keras.layers": (
        "Activation Add AveragePooling2D BatchNormalization Bidirectional Concatenate Conv1D "
        "Conv2D Conv2DTranspose Conv3D Dense Dropout Embedding Flatten GRU GlobalAveragePooling2D "
        "GlobalMaxPooling2D Input InputLayer LSTM Lambda Layer LayerNormalization Masking "
        "MaxPooling2D MultiHeadAttention ReLU Reshape SimpleRNN TextVectorization TimeDistributed"
    ),
    "tensorflow.keras.callbacks": "Callback EarlyStopping ModelCheckpoint",
    "tensorflow.keras.datasets": "cifar10 fashion_mnist imdb mnist",
    "tensorflow.keras.models": "load_model",
    "tensorflow.keras.optimizers": "Adam RMSprop SGD",
    "tensorflow.keras.utils": "to_categorical",
    "typing": "Any Callable Dict List Optional Tuple Union",
}
_USUAL_IMPORTS: dict[str, tuple[str, ...]] = {
    **{name: (f"import {name}",) for name in _MODULES.split()},
    "np": ("import numpy as np",),
    "jnp": ("import jax.numpy as jnp",),
    "pd": ("import pandas as pd",),
    "plt": ("import matplotlib.pyplot as plt",),
    "tf": (_TF,),
    "tf1": ("import tensorflow.compat.v1 as tf1",),
    "tnp": ("import tensorflow.experimental.numpy as tnp",),
    "K": ("from tensorflow.keras import backend as K",),
    **{
        name: (f"from {module} import {name}",)
        for module, names in _NAMES_BY_MODULE.items()
        for name in names.split()
    },
    "tfa": ("import tensorflow_addons as tfa",),
    "tfds": ("import tensorflow_datasets as tfds",),
    "tfp": (_TFP,),
    "tfb": (_TFP, "tfb = tfp.bijectors"),
    "tfd": (_TFP, "tfd = tfp.distributions"),
    "tfpl": (_TFP, "tfpl = tfp.layers"),
    "tfk": (_TF, "tfk = tf.keras"),
    "tfkl": (_TF, "tfkl = tf.keras.layers"),
    "display": ("display = print",),
}
"""The lines that define each name which people use without importing it."""
_TEST_ARGUMENTS = {
    "self": "tf.test.TestCase()",
    "tmp_path": "pathlib.Path()",
    "tmpdir": "pathlib.Path()",
}
"""What to pass to a test for each parameter that we can supply without pytest."""
_SHOW_THEMSELVES = ("print", "summary", "fit", "show", "main")
"""Calls that print what matters, and whose value is of no interest."""
_LONGEST_PRINTED = 10_000


def unknown_names(statements: Sequence[Statement]) -> set[str]:
    """Returns the names that neither the code nor a usual import defines."""
    if any("*" in statement.defines for statement in statements):
        return set()  # `from x import *` may define anything.
    return {name for name in undefined_names(statements) if name not in _USUAL_IMPORTS}


def missing_imports(statements: Sequence[Statement]) -> list[str]:
    """Returns the lines that define the usual names which the code lacks, the imports first."""
    missing = undefined_names(statements)
    lines: list[str] = []
    for name, usual_lines in _USUAL_IMPORTS.items():
        if name in missing:
            lines += usual_lines
    return sorted(dict.fromkeys(lines), key=lambda line: " = " in line)


def with_imports(statements: Sequence[Statement], imports: Sequence[str]) -> list[Statement]:
    """Returns the statements with some imports added."""
    added = [Statement.written(line) for line in imports]
    names = {name for statement in added for name in statement.defines}
    place = _place_for_imports(statements, names)
    above, below = statements[:place], statements[place:]
    if added and below and not below[0].text.startswith("\n"):
        added.append(Statement.written(""))
    return [*above, *added, *below]


def missing_calls(statements: Sequence[Statement]) -> list[str]:
    """Returns calls of the tests that nothing calls, or else of the functions that end the code."""
    uncalled = _uncalled_definitions(statements)
    test_calls = [call for node in uncalled for call in _test_calls(node)]
    if test_calls:
        has_a_test_runner = _has_call_of("main", statements)
        return [] if has_a_test_runner else list(dict.fromkeys(test_calls))

    defined_at_the_end: set[str] = set()
    for statement in reversed(statements):
        if statement.runs_something:
            break
        defined_at_the_end |= statement.defines
    functions = [node for node in uncalled if isinstance(node, ast.FunctionDef)]
    return [
        _call_showing_its_value(function)
        for function in functions
        if function.name in defined_at_the_end and not _required_parameters(function)
    ]


def showing_its_result(statements: Sequence[Statement]) -> list[Statement]:
    """Makes the code print what the reporter looked at, as in a session or a notebook.

    That is each bare expression with a comment on it, or if nothing is printed, the last value.
    """
    shown = []
    for statement, following in pairwise([*statements, Statement.written("")]):
        shown.append(printing(statement) if _has_a_remark(statement, following) else statement)
    if _has_call_of("print", shown):
        return shown
    last = max(index for index, statement in enumerate(shown) if statement.tree.body)
    match shown[last].tree.body:
        case [ast.Assign(targets=[ast.Name(id=name)], value=ast.Call())]:
            shown.append(Statement.written(f"print({name})"))
        case _:
            shown[last] = printing(shown[last])
    return shown


def printing(statement: Statement) -> Statement:
    """Wraps a bare expression in `print`, with its comments kept. Other statements stay as is."""
    match statement.tree.body:
        case [ast.Expr(value=ast.Constant())]:
            return statement
        case [ast.Expr(value=ast.Call() as call)] if called_name(call) in _SHOW_THEMSELVES:
            return statement
        case [ast.Expr() as expression] if len(statement.text) < _LONGEST_PRINTED:
            return _wrapped_in_print(statement, expression)
    return statement


def _wrapped_in_print(statement: Statement, expression: ast.Expr) -> Statement:
    lines = statement.text.split("\n")
    start = next(index for index, line in enumerate(lines) if line and not line.startswith("#"))
    # The parser counts columns in bytes.
    end_comment = lines[-1].encode()[expression.end_col_offset :].decode(errors="replace")
    code = "\n".join(lines[start:]).removesuffix(end_comment)
    call = f"print(({code}))" if isinstance(expression.value, ast.Tuple) else f"print({code})"
    tree = parse(call)
    if tree is None:
        return statement
    return Statement.of("\n".join([*lines[:start], call + end_comment]), tree)


def _has_a_remark(statement: Statement, following: Statement) -> bool:
    """Says whether a statement has a comment beside it, or one below that is not the next one's."""
    if "#" in statement.last_line:
        return True
    stands_apart_from_the_next = not following.tree.body or "\n\n" in following.text
    return following.text.startswith("#") and stands_apart_from_the_next


def _place_for_imports(statements: Sequence[Statement], names: set[str]) -> int:
    """Returns the index after the script's own opening, and before the first use of the names.

    The opening may set variables that TensorFlow reads when it is imported.
    """
    place = 0
    for index, statement in enumerate(statements):
        if statement.needs & names:
            break
        if statement.is_import or "environ" in statement.last_line:
            place = index + 1
        elif statement.runs_something:
            break
    return place


def _has_call_of(name: str, statements: Sequence[Statement]) -> bool:
    return any(called_name(call) == name for statement in statements for call in statement.calls)


def _uncalled_definitions(statements: Sequence[Statement]) -> list[ast.stmt]:
    """Returns the functions and classes that nothing uses, and that need no unknown name."""
    used = {name for statement in statements for name in statement.needs}
    unknown = unknown_names(statements)
    definitions: list[ast.stmt] = []
    for statement in statements:
        if statement.needs & unknown:
            continue
        for node in statement.tree.body:
            if isinstance(node, DEFINITIONS) and node.name not in used:
                definitions.append(node)
    return definitions


def _test_calls(node: ast.stmt) -> Iterator[str]:
    """Yields the lines that run a definition's tests, if it is a test or a class of them."""
    if isinstance(node, ast.FunctionDef) and node.name.startswith("test"):
        yield from _calls_of_a_test(node.name, node, _required_parameters(node))
    elif isinstance(node, ast.ClassDef):
        methods = [member for member in node.body if isinstance(member, ast.FunctionDef)]
        tests = [method for method in methods if method.name.startswith("test")]
        if tests and any(last_name(base).endswith("TestCase") for base in node.bases):
            yield "unittest.main()"
        elif node.name.startswith("Test") and not node.bases:
            for test in tests:
                after_self = _required_parameters(test)[1:]
                yield from _calls_of_a_test(f"{node.name}().{test.name}", test, after_self)


def _calls_of_a_test(callee: str, test: ast.FunctionDef, parameters: list[str]) -> Iterator[str]:
    if all(parameter in _TEST_ARGUMENTS for parameter in parameters):
        arguments = ", ".join(_TEST_ARGUMENTS[parameter] for parameter in parameters)
        yield f"{callee}({arguments})"
    elif test.decorator_list and "self" not in parameters:
        # Only pytest can run a test that has fixtures or parameters of its own.
        yield 'pytest.main([__file__, "-q", "-s"])'


def _required_parameters(function: ast.FunctionDef) -> list[str]:
    positional = [*function.args.posonlyargs, *function.args.args]
    without_default = len(positional) - len(function.args.defaults)
    return [parameter.arg for parameter in positional[:without_default]]


def _call_showing_its_value(function: ast.FunctionDef) -> str:
    call = f"{function.name}()"
    return f"print({call})" if isinstance(function.body[-1], ast.Return) else call
