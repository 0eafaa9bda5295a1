"""Cuts a Jupyter notebook into blocks: its cells, and what each printed."""

import warnings
from collections.abc import Iterator
from typing import Any

from runner.domain.errors import InputError
from runner.intake.blocks import Block, check_length, plain_lines

_PYTHON_CELL_MAGICS = ("%%time", "%%capture", "%%prun")
"""Under any other cell magic, such as `%%bash`, a cell is not Python."""
_LONGEST_OUTPUT = 10_000
_MALFORMED = (ValueError, LookupError, TypeError, AttributeError, RecursionError)
"""What reading a cell raises if its JSON has another shape than a notebook's."""


def notebook_blocks(text: str) -> list[Block]:
    """Returns every cell up to the first that failed, since a script would get no further."""
    import nbformat  # It is slow to import.

    blocks: list[Block] = []
    try:
        with warnings.catch_warnings(action="ignore"):
            as_saved = nbformat.reader.reads(text)  # type: ignore[no-untyped-call]
            notebook = nbformat.convert(as_saved, 4)  # type: ignore[no-untyped-call]
        for cell in notebook["cells"]:
            blocks += _cell_blocks(cell)
            if any(output["output_type"] == "error" for output in cell.get("outputs", ())):
                break
    except (*_MALFORMED, nbformat.ValidationError) as error:
        raise InputError("is not a notebook that Jupyter could open") from error
    check_length(sum(len(block.lines) for block in blocks))
    return blocks


def _cell_blocks(cell: Any) -> Iterator[Block]:
    source = cell["source"]
    if cell["cell_type"] != "code":
        yield Block(plain_lines(source), foreign=True)
        return
    yield _code_block(source, cell["outputs"])
    # With this label, a bare "2.15.0" is read as the reporter's version.
    prints_the_version = "tf.__version__" in source or "tf.version.VERSION" in source
    label = "TensorFlow version: " if prints_the_version else ""
    for output in cell["outputs"]:
        if output["output_type"] == "error":
            yield _output_block(f"Traceback (most recent call last):\n{_error_in(output)}")
        elif output["output_type"] in ("stream", "execute_result"):
            printed = output.get("text") or output.get("data", {}).get("text/plain", "")
            yield _output_block(label + printed[-_LONGEST_OUTPUT:])


def _code_block(source: str, outputs: Any) -> Block:
    start = source.lstrip()
    is_python = not start.startswith("%%") or start.startswith(_PYTHON_CELL_MAGICS)
    if any(output["output_type"] == "execute_result" for output in outputs):
        # As in a pasted session, this line makes the script print the cell's last expression.
        source += "\nOut[]:"
    return Block(plain_lines(source), fenced=True, foreign=not is_python)


def _output_block(text: str) -> Block:
    return Block(plain_lines(text), fenced=True, foreign=True)


def _error_in(output: Any) -> str:
    name, message = output["ename"], output["evalue"]
    if message != "ignored":
        return f"{name}: {message}"
    # Colab writes "ignored", and keeps the real text only at the end of the traceback.
    return str(output["traceback"][-1] if output["traceback"] else name)
