import json
import textwrap

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from runner.domain.errors import InputError
from runner.domain.symptom import Symptom
from runner.intake.blocks import split_blocks
from runner.intake.logs import find_failures
from runner.intake.notebooks import notebook_blocks
from runner.intake.report import read_blocks, read_script
from runner.intake.syntax import parse

SCRIPT = """\
import tensorflow as tf

@tf.function
def halve(x):
    # Integers too.

    return x / 2

print(halve(tf.constant(
3)))
"""


def read(text):
    return read_blocks("report", split_blocks(text)).programs[0]


def fence(code, language=""):
    return f"```{language}\n{code.rstrip()}\n```\n"


def code_lines(text):
    return [line for line in read(text).script.split("\n") if line]


@pytest.mark.parametrize(
    "text",
    [
        fence(SCRIPT, "python"),
        fence(SCRIPT, "shell"),
        fence(SCRIPT),
        f"~~~py\n{SCRIPT}~~~",
        f"```python\n{SCRIPT}",
        f"```{SCRIPT.rstrip()}```",
        f"Run this: ```\n{SCRIPT}```</details>",
        f"```shell\n```python\n{SCRIPT}```\n```\n\nThanks (really",
        f"`{SCRIPT.rstrip()}`",
        f"<pre><code>{SCRIPT}</code></pre>",
        f"<details><summary>Code</summary>\n{fence(SCRIPT)}</details>",
        f"Steps:\n\n1. Run this\n\n{textwrap.indent(fence(SCRIPT), '    ')}\n2. Look",
        f"Here:\n\n{textwrap.indent(SCRIPT, '    ')}\nThat's all (I think).",
        textwrap.indent(fence(SCRIPT), "> ", lambda _: True),
        f"Issue type\n\nBug\n\nSource\n\nbinary\n\n3.9\n\nCode\n{SCRIPT}\nYes\n\nUbuntu (22.04)\n",
        f"### Code\n\n{SCRIPT}\n### Log\n\nNone",
        fence(f"$ cat > bug.py <<EOF\n{SCRIPT}EOF\n$ python bug.py", "console"),
        fence(f"!pip install -q tensorflow\n%tensorflow_version 2.x\n{SCRIPT}"),
        fence(SCRIPT.replace("    ", "\xa0" * 4)),
        fence(
            f"{SCRIPT}tf.Tensor(1.5, shape=(), dtype=float64)\nx = tf.Tensor([1. 2.], shape=(2,))\nloss: 0.25\nTrue"
        ),
        fence(
            f'{SCRIPT}Traceback (most recent call last):\n  File "a.py", line 1, in f\n    halve(1)\nKeyError: 1'
        ),
        f"<!-- For example:\n{fence('import tensorflow as tf; tf.ones(1)')}-->\n{fence(SCRIPT)}",
        fence("Compute(context);", "c++") + fence(SCRIPT),
        f"The source has\n\n    if isinstance(op, Thing):\n        return convert(op)\n\nand I run\n\n{SCRIPT}",
        f"{fence(SCRIPT)}\nThe cause is in\n{fence('result = kernel(ctx, attrs)')}",
        f"{fence(SCRIPT)}\nAs a workaround for the error:\n{fence('print(halve(3.0))')}",
        f"This works:\n{fence(SCRIPT.replace('3', '3.0'))}\nThis does not work:\n{fence(SCRIPT)}",
        f"This fails:\n{fence(SCRIPT)}\nbut this is fine:\n{fence(SCRIPT.replace('3', '3.0'))}",
    ],
)
def test_the_script_is_found_in_any_wrapping(text):
    assert read(text).script == SCRIPT


def test_the_snippet_that_the_traceback_quotes_is_chosen():
    first, second = "import tensorflow as tf\ntf.ones(1)", "import tensorflow as tf\ntf.zeros(-1)"
    log = 'Traceback (most recent call last):\n  File "a.py", line 2, in <module>\n    tf.zeros(-1)\nValueError: no'
    assert read(fence(first) + fence(second) + fence(log)).script == second + "\n"


def test_snippets_that_build_on_each_other_are_joined():
    text = f"This works:\n{fence('x = tf.ones(2)')}and this fails:\n{fence('tf.split(x, np.int8(3))')}Error: so"
    assert code_lines(text)[:3] == [
        "import numpy as np",
        "import tensorflow as tf",
        "x = tf.ones(2)",
    ]
    assert read(text).notes[0] == "joined 2 snippets"


def test_a_script_that_loads_follows_the_one_that_saves():
    saves = "import tensorflow as tf\ntf.saved_model.save(tf.Module(), 'kept')"
    loads = "import tensorflow as tf\nprint(tf.saved_model.load('kept'))"
    assert read(f"{fence(saves)}then\n{fence(loads)}").script == f"{saves}\n\n{loads}\n"


@pytest.mark.parametrize(
    "session",
    [
        ">>> def f(x):\n...     return x + 1\n...\n>>> y = f(tf.ones(1))\n>>> y.numpy()\narray([2.], dtype=float32)",
        "In [1]: def f(x):\n   ...:     return x + 1\n   ...:\n\nIn [2]: y = f(tf.ones(1))\n\n"
        "In [3]: y.numpy()\nOut[3]: array([2.])",
    ],
)
@pytest.mark.parametrize("wrap", [fence, "See\n\n{}\n\nOdd.".format])
def test_a_session_becomes_a_script_that_prints_what_the_session_showed(session, wrap):
    assert code_lines(wrap(session)) == [
        "import tensorflow as tf",
        "def f(x):",
        "    return x + 1",
        "y = f(tf.ones(1))",
        "print(y.numpy())",
    ]


def test_a_doctest_and_a_fence_inside_a_docstring_stay_there():
    script = 'def f():\n    """Use:\n\n    ```python\n    >>> f()\n    1\n    ```\n    """\n    return 1\n\nprint(f())\n'
    assert read(script).script == read(fence(script)).script == script


def test_magics_go_and_the_code_that_they_time_stays():
    lines = code_lines(fence("%%time\nfor i in range(2):\n    !ls\n%timeit -n 1 print(tf.ones(i))"))
    assert lines[1:] == ["for i in range(2):", "    pass  # !ls", "print(tf.ones(i))"]


def test_a_one_liner_is_code_and_the_templates_version_command_is_not():
    text = 'python -c "import tensorflow as tf; print(tf.version.VERSION)"\n\n$ python3 -c "print(tf.ones(1))"'
    assert code_lines(text) == ["import tensorflow as tf", "print(tf.ones(1))"]


def test_added_imports_follow_the_variables_that_tensorflow_reads():
    lines = code_lines(
        fence("import os\nos.environ['TF_USE_LEGACY_KERAS'] = '1'\nprint(tfd.Normal(0., 1.))")
    )
    assert lines[2:4] == ["import tensorflow_probability as tfp", "tfd = tfp.distributions"]


def test_a_script_file_stays_as_written():
    source = '"""Docs."""\nimport tensorflow as tf\n\nprint(tf.ones(-1))  # ValueError: Dimension must be positive\n'
    report = read_script("a", source).programs[0]
    assert report.script == source


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("", "holds no Python code"),
        ("It is wrong (see https://example.com/notebook).\n\nBug\n\nv2.9", "holds no Python code"),
        (fence("pip install tensorflow\nbazel build //:all", "shell"), "holds no Python code"),
        (
            fence(
                'Traceback (most recent call last):\n  File "a.py", line 1\n    tf.ones(1)\nKeyError'
            ),
            "no Python",
        ),
        (
            fence("import tensorflow as tf\ntf.random.set_seed(1)\n@tf.function()\ndef f(): g()"),
            "runs nothing",
        ),
        (fence("model.fit(data)"), "data and model, which nothing defines"),
        (
            fence("import tensorflow as tf\ndef f(x):\nreturn x\nprint(f(1))"),
            r"not valid Python, from 'def f\(x\):'",
        ),
        ("f(\n" * 5000, "too tangled"),
    ],
)
def test_a_report_that_cannot_run_is_refused_with_what_is_missing(text, complaint):
    with pytest.raises(InputError, match=complaint):
        read(text)


def test_an_import_is_enough_where_the_import_is_what_fails():
    text = fence("from tensorflow.keras import gone") + "ImportError: cannot import name 'gone'"
    assert read(text).script == "from tensorflow.keras import gone\n"


def test_a_sessions_traceback_is_its_symptom_and_its_warnings_are_not_values():
    session = (
        ">>> tf.ones(1)\nWARNING:tensorflow:old\n>>> tf.ones(-1)\nTraceback (most recent call last):\n"
        '  File "<stdin>", line 1, in <module>\nKeyError'
    )
    assert code_lines(fence(session))[1:] == ["tf.ones(1)", "tf.ones(-1)"]
    assert find_failures(read_blocks("r", split_blocks(fence(session))).lines)[
        0
    ].symptom == Symptom(raises="KeyError")


def test_packages_are_plain_names_that_the_script_imports():
    report = read(
        fence(
            "!pip install -q -i https://example.com/simple rare_lib==1.2 unused git+https://example.com/x ./y\n"
            "import json, rare_lib, sklearn.metrics, tensorflow_addons, my_helpers, x, y\nprint(tf.ones(1))"
        )
    )
    assert report.header.dependencies == (
        "tensorflow",
        "rare-lib",
        "scikit-learn",
        "tensorflow-addons",
    )
    assert report.unknown_modules == ("my_helpers", "x", "y")


def test_arguments_come_from_the_command_that_failed():
    log = (
        "$ python bug.py --size 1\nok\n"
        "(env) me@box:~$ TF_ENABLE_ONEDNN_OPTS=0 PYTHONPATH=/x python3 -u bug.py --size 'a b' 2> log\nKeyError: 3\n"
        "$ python bug.py --size 2\nok"
    )
    header = read(fence("print(tf.ones(sys.argv[2]))") + fence(log)).header
    assert (header.args, header.env) == (("--size", "a b"), (("TF_ENABLE_ONEDNN_OPTS", "0"),))


def notebook(*cells):
    return json.dumps({"nbformat": 4, "nbformat_minor": 4, "metadata": {}, "cells": cells})


def cell(source, *outputs):
    return {
        "cell_type": "code",
        "metadata": {},
        "source": source.splitlines(keepends=True),
        "outputs": outputs,
    }


def test_a_notebook_is_read_up_to_its_first_error():
    text = notebook(
        {"cell_type": "markdown", "metadata": {}, "source": "Try\n\ntf.zeros(9)"},
        cell("%%bash\nls(1)"),
        cell(
            "import tensorflow as tf\nprint(tf.__version__)",
            {"output_type": "stream", "text": ["2.11.1\n"]},
        ),
        cell(
            "x = tf.ones(2)\nx",
            {"output_type": "execute_result", "data": {"text/plain": "<tf.Tensor>"}},
        ),
        cell(
            "import tensorflow as tf\ntf.ones(-1)",
            {"output_type": "error", "ename": "Oops", "evalue": "not so fast"},
        ),
        cell("print('later')"),
    )
    report = read_blocks("book", notebook_blocks(text), one_program=True)
    (program,) = report.programs
    assert [line for line in program.script.split("\n") if line and "import" not in line] == [
        "print(tf.__version__)",
        "x = tf.ones(2)",
        "print(x)",
        "tf.ones(-1)",
    ]
    assert (report.setup.release, find_failures(report.lines)[0].symptom) == (
        "2.11.1",
        Symptom(raises="Oops", message="not so fast"),
    )


@pytest.mark.parametrize(
    "text", ["", "[]", "{}", '{"nbformat": 9}', notebook(3), notebook({"cell_type": "code"})]
)
def test_a_damaged_notebook_is_bad_input(text):
    with pytest.raises(InputError, match="not a notebook"):
        notebook_blocks(text)


SCRAPS = [
    *SCRIPT.split("\n"),
    *(
        "```",
        "```python",
        "~~~",
        ">>> f(",
        "... 1)",
        "In [1]:",
        "Out[1]: 2",
        '"""',
        "x = (",
        ")",
        "\\",
        "\x0c",
        "else:",
    ),
    *(
        "Traceback (most recent call last):",
        '  File "a.py", line 1',
        "ValueError: in user code:",
        "  KeyError:",
    ),
    *(
        "# note",
        "## Log",
        "- item",
        "<pre>",
        "<!--",
        "!ls",
        "tf 2.9",
        "$ python a.py '",
        "Aborted",
        "return 1",
        "x",
    ),
    *("from __future__ import annotations", "from a import *", "tf.ones(1); x", "global x"),
]


@settings(max_examples=300)
@given(st.lists(st.sampled_from(SCRAPS) | st.text(max_size=8), max_size=25))
def test_any_text_gives_valid_python_or_a_refusal(lines):
    try:
        script = read("\n".join(lines)).script
    except InputError:
        return
    assert parse(script)


def test_a_snippet_that_only_shows_the_input_is_not_the_program():
    shown = fence("import numpy as np\nrows = np.eye(2)")
    code = fence("import tensorflow as tf\nprint(tf.linalg.det(tf.eye(2)))\nprint(other.det())")
    assert (
        "tf.linalg.det"
        in read_blocks("r", split_blocks(f"{shown}\n\nThen:\n\n{code}")).programs[0].script
    )


def test_output_with_a_line_that_parses_is_not_run():
    output = "Python and its path\nos.terminal_size(columns=80, lines=24)\nAll is done now."
    assert "terminal_size" not in read(fence(SCRIPT) + "\nHere:\n\n" + fence(output)).script


def test_a_damaged_last_line_is_mended_or_else_noted():
    assert 'name="a"' in read(fence(SCRIPT + "x: tf.Tensor = tf.ones(1, name=“a”)")).script
    program = read(fence(SCRIPT + "x: tf.Tensor = tf.ones(1, name=?)"))
    assert program.cut_short and "left out 1 line" in program.notes[0]
