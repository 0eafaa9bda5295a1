"""Turns a Jupyter notebook into the blocks of a report."""

import warnings
from collections.abc import Iterator
from typing import Any

import nbformat

from runner.intake.blocks import Block, plain_lines
from runner.model.errors import InputError

_PYTHON_CELL_MAGICS = ("%%time", "%%capture", "%%prun")


def notebook_blocks(text: str) -> list[Block]:
    """Every cell up to the first that failed: a script would get no further."""
    blocks: list[Block] = []
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            notebook = nbformat.convert(nbformat.reader.reads(text), 4)  # type: ignore[no-untyped-call]
        for cell in notebook["cells"]:
            blocks += _cell_blocks(cell)
            if any(output["output_type"] == "error" for output in cell.get("outputs", ())):
                break
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError, nbformat.ValidationError) as error:
        raise InputError("is not a notebook that Jupyter could open") from error
    return blocks


def _cell_blocks(cell: Any) -> Iterator[Block]:
    source = cell["source"]
    if cell["cell_type"] != "code":
        yield Block(plain_lines(source), foreign=True)
        return
    is_python = not source.lstrip().startswith("%%") or source.lstrip().startswith(_PYTHON_CELL_MAGICS)
    shows_value = any(output["output_type"] == "execute_result" for output in cell["outputs"])
    yield Block(plain_lines(source + ("\nOut[]:" if shows_value else "")), fenced=True, foreign=not is_python)
    for output in cell["outputs"]:
        if output["output_type"] == "error":
            said = f"{output['ename']}: {output['evalue']}"
            if output["evalue"] == "ignored":  # Colab writes that, and keeps the text only in the traceback.
                said = next(reversed(output["traceback"]), output["ename"])
            log = f"Traceback (most recent call last):\n{said}"
            yield Block(plain_lines(log), fenced=True, foreign=True)
        elif output["output_type"] in ("stream", "execute_result"):
            printed = output.get("text") or output.get("data", {}).get("text/plain", "")
            label = "TensorFlow version: " if "tf.__version__" in source or "tf.version.VERSION" in source else ""
            yield Block(plain_lines(label + printed[-10_000:]), fenced=True, foreign=True)
