"""Adds what a report's code takes for granted: its imports, a call of its test, a print of its result, its data."""

import ast
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path

from runner.intake.syntax import DEFINITIONS, Statement, called_name, parse, undefined_names
from runner.matrix.cases import MAX_DATA_BYTES

_TF = "import tensorflow as tf"
_TFP = "import tensorflow_probability as tfp"
_MODULES = (
    "collections contextlib copy functools gc itertools jax json logging math numpy os pathlib pickle pytest random re "
    "sys tempfile tensorflow time torch unittest warnings"
)
_NAMES_BY_MODULE = {
    "tensorflow": "keras",
    "keras": "KerasTensor ops",
    "tensorflow.keras": "Model Sequential activations callbacks initializers layers losses metrics models optimizers "
    "regularizers",
    "tensorflow.keras.layers": "Activation Add AveragePooling2D BatchNormalization Bidirectional Concatenate Conv1D "
    "Conv2D Conv2DTranspose Conv3D Dense Dropout Embedding Flatten GRU GlobalAveragePooling2D GlobalMaxPooling2D Input "
    "InputLayer LSTM Lambda Layer LayerNormalization Masking MaxPooling2D MultiHeadAttention ReLU Reshape SimpleRNN "
    "TextVectorization TimeDistributed",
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
        name: (f"from {one} import {name}",)
        for one, names in _NAMES_BY_MODULE.items()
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
_TEST_ARGUMENTS = {
    "self": "tf.test.TestCase()",
    "tmp_path": "pathlib.Path()",
    "tmpdir": "pathlib.Path()",
}
_SHOW_THEMSELVES = ("print", "summary", "fit", "show", "main")

_SUPPLIER = Path(__file__).parent / "in_cell" / "keras_data.py"
_DATA_SET_FILES = {
    "mnist": ("mnist.npz",),
    "fashion_mnist": tuple(
        f"fashion-mnist/{part}-{kind}-ubyte.gz"
        for part in ("train", "t10k")
        for kind in ("labels-idx1", "images-idx3")
    ),
    "imdb": ("imdb.npz", "imdb_word_index.json"),
    "reuters": ("reuters.npz", "reuters_word_index.json"),
    "boston_housing": ("boston_housing.npz",),
    "california_housing": ("california_housing.npz",),
    # These two are larger than a case may be.
    "cifar10": (),
    "cifar100": (),
}


def unknown_names(statements: Sequence[Statement]) -> set[str]:
    """The names that neither the code nor a usual import defines."""
    if any("*" in statement.defines for statement in statements):
        return set()
    return {name for name in undefined_names(statements) if name not in _USUAL_IMPORTS}


def missing_imports(statements: Sequence[Statement]) -> list[str]:
    missing = undefined_names(statements)
    lines = dict.fromkeys(
        line for name, usual in _USUAL_IMPORTS.items() if name in missing for line in usual
    )
    return sorted(lines, key=lambda line: " = " in line)


def with_imports(statements: Sequence[Statement], imports: Sequence[str]) -> list[Statement]:
    """They go after the script's own opening, since that may set variables which TensorFlow reads on import."""
    added = [Statement.written(line) for line in imports]
    names = {name for statement in added for name in statement.defines}
    at = 0
    for index, statement in enumerate(statements):
        sets_up = statement.is_import or "environ" in statement.text.rpartition("\n")[2]
        if statement.needs & names or (statement.runs_something and not sets_up):
            break
        at = index + 1 if sets_up else at
    gap = (
        [Statement.written("")]
        if added and statements[at:] and not statements[at].text.startswith("\n")
        else []
    )
    return [*statements[:at], *added, *gap, *statements[at:]]


def missing_calls(statements: Sequence[Statement]) -> list[str]:
    """Calls of the tests that nothing calls. If there is none, calls of the functions with which the code ends."""
    used = {name for statement in statements for name in statement.needs}
    unknown = unknown_names(statements)
    nodes = [
        node
        for statement in statements
        if not statement.needs & unknown
        for node in statement.tree.body
    ]
    idle = [node for node in nodes if isinstance(node, DEFINITIONS) and node.name not in used]
    tests = [call for node in idle for call in _test_calls(node)]
    if tests:
        has_runner = any(
            called_name(call) == "main" for statement in statements for call in statement.calls
        )
        return [] if has_runner else list(dict.fromkeys(tests))
    last_run = max(
        (index for index, statement in enumerate(statements) if statement.runs_something),
        default=-1,
    )
    ending = {name for statement in statements[last_run + 1 :] for name in statement.defines}
    functions = [node for node in idle if isinstance(node, ast.FunctionDef) and node.name in ending]
    return [_shown_call(function) for function in functions if not _required(function)]


def showing_its_result(statements: Sequence[Statement]) -> list[Statement]:
    """Prints the bare expressions that have a comment and, if nothing is printed at all, the last line's value."""
    shown = []
    for statement, following in pairwise([*statements, Statement.written("")]):
        is_remark_below = following.text.startswith("#") and (
            not following.tree.body or "\n\n" in following.text
        )
        has_remark = is_remark_below or "#" in statement.text.rpartition("\n")[2]
        shown.append(printing(statement) if has_remark else statement)
    if any(called_name(call) == "print" for statement in shown for call in statement.calls):
        return shown
    at = max(index for index, statement in enumerate(shown) if statement.tree.body)
    match shown[at].tree.body:
        case [ast.Assign(targets=[ast.Name(id=name)], value=ast.Call())]:
            return [*shown, Statement.written(f"print({name})")]
    return [*shown[:at], printing(shown[at]), *shown[at + 1 :]]


def printing(statement: Statement) -> Statement:
    """A bare expression shows its value in a session, so it has to in a script."""
    match statement.tree.body:
        case [ast.Expr(value=ast.Call() as call)] if called_name(call) in _SHOW_THEMSELVES:
            return statement
        case [ast.Expr(value=value) as node] if (
            not isinstance(value, ast.Constant) and len(statement.text) < 10_000
        ):
            lines = statement.text.split("\n")
            above = next(
                index for index, line in enumerate(lines) if line and not line.startswith("#")
            )
            comment = lines[-1].encode()[node.end_col_offset :].decode(errors="replace")
            code = "\n".join(lines[above:]).removesuffix(comment)
            text = f"print(({code}))" if isinstance(value, ast.Tuple) else f"print({code})"
            if tree := parse(text):
                return Statement.of("\n".join([*lines[:above], text + comment]), tree)
    return statement


def data_sets_in(script: str) -> list[str]:
    """Those of Keras's data sets that a script loads."""
    if "datasets" not in script or not ("load_data(" in script or "get_word_index(" in script):
        return []
    words = set(script.translate(str.maketrans(".,()", "    ")).split())
    return [name for name in _DATA_SET_FILES if name in words]


def data_files(data_sets: Sequence[str], keras_home: Path) -> dict[str, bytes]:
    """The module that supplies those data sets to a script, and the user's own copies of them as far as they fit."""
    files = {_SUPPLIER.name: _SUPPLIER.read_bytes()} if data_sets else {}
    for name in data_sets:
        paths = [
            path
            for file in _DATA_SET_FILES[name]
            if (path := keras_home / "datasets" / file).is_file()
        ]
        if (
            sum(map(len, files.values())) + sum(path.stat().st_size for path in paths)
            <= MAX_DATA_BYTES
        ):
            files |= {f"keras-data/{path.name}": path.read_bytes() for path in paths}
    return files


def stand_ins(script: str, files: Sequence[str]) -> tuple[str, ...]:
    """The data sets that will be made up, since the supplying module finds no whole copy among the case's files."""
    given = {Path(name).name for name in files}

    def is_given(name: str) -> bool:
        needed = [
            file
            for file in _DATA_SET_FILES[name]
            if "get_word_index" in script or "word_index" not in file
        ]
        return bool(needed) and all(Path(file).name in given for file in needed)

    return tuple(
        name for name in data_sets_in(script) if _SUPPLIER.name in given and not is_given(name)
    )


def _test_calls(node: ast.stmt) -> Iterator[str]:
    if isinstance(node, ast.FunctionDef) and node.name.startswith("test"):
        yield from _calls_of_a_test(node.name, node, _required(node))
    elif isinstance(node, ast.ClassDef):
        tests = [
            one
            for one in node.body
            if isinstance(one, ast.FunctionDef) and one.name.startswith("test")
        ]
        if tests and any(
            getattr(base, "attr", getattr(base, "id", "")).endswith("TestCase")
            for base in node.bases
        ):
            yield "unittest.main()"
        elif node.name.startswith("Test") and not node.bases:
            for test in tests:
                yield from _calls_of_a_test(f"{node.name}().{test.name}", test, _required(test)[1:])


def _calls_of_a_test(name: str, test: ast.FunctionDef, parameters: list[str]) -> Iterator[str]:
    """Only pytest can run a test that has fixtures or parameters of its own."""
    if all(parameter in _TEST_ARGUMENTS for parameter in parameters):
        yield f"{name}({', '.join(_TEST_ARGUMENTS[parameter] for parameter in parameters)})"
    elif test.decorator_list and "self" not in parameters:
        yield 'pytest.main([__file__, "-q", "-s"])'


def _required(function: ast.FunctionDef) -> list[str]:
    positional = [*function.args.posonlyargs, *function.args.args]
    return [
        parameter.arg for parameter in positional[: len(positional) - len(function.args.defaults)]
    ]


def _shown_call(function: ast.FunctionDef) -> str:
    return (
        f"print({function.name}())"
        if isinstance(function.body[-1], ast.Return)
        else f"{function.name}()"
    )
