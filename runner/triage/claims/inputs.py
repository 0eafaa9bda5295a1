"""`Inputs` tells which printed values are merely what the script started from.

Scripts print their inputs beside their results, and reports paste both. An input is the same on
every release, so taking it for the bug would make the bug look present for ever.
"""

import ast

from runner.judge.printed_values import PrintedLine, cut_after_values, same_values
from runner.system.syntax import parse_python
from runner.triage.claims import cues
from runner.triage.claims.code import called_name
from runner.triage.claims.output import PrintedValue, is_telling

_MOST_LINES = 2000
_LONGEST_LINE = 1000


class Inputs:
    """The values that are written in a script, and the labels with which it prints its inputs."""

    def __init__(self, script: str) -> None:
        self.labels = _labels_of_inputs(script)
        self._literals: list[PrintedLine] = []
        for line in script.split("\n")[:_MOST_LINES]:
            self._literals += _literals_in(line)

    def includes(self, value: PrintedValue) -> bool:
        """Says whether a printed value is an input, by its label or because the script holds it."""
        if value.line.words and value.line.words in self.labels:
            return True
        return cues.INPUT_LABEL.opens(value.label) or self.has_literal(value.piece)

    def has_literal(self, piece: PrintedLine) -> bool:
        """Says whether those values are written in the script, and not just by chance."""
        if not is_telling(piece):
            return False
        return any(same_values(literal.values, piece.values) for literal in self._literals)


def _labels_of_inputs(script: str) -> set[tuple[str, ...]]:
    """Returns the words of each print of a variable from which something else is computed."""
    labels_by_variable: dict[str, tuple[str, ...]] = {}
    computations: list[list[ast.expr]] = []
    for node in ast.walk(parse_python(script) or ast.Pass()):
        if isinstance(node, ast.BinOp):
            computations.append([node.left, node.right])
        elif isinstance(node, ast.Call) and called_name(node) != "print":
            computations.append(node.args)
        elif isinstance(node, ast.Call) and node.args:
            variable = ast.unparse(node.args[-1]).removesuffix(".tolist()").removesuffix(".numpy()")
            texts = [str(part.value) for part in node.args if isinstance(part, ast.Constant)]
            labels_by_variable[variable] = PrintedLine.of(" ".join(texts)).words
    labels = set()
    for operands in computations:
        variables = [operand.id for operand in operands if isinstance(operand, ast.Name)]
        printed = [variable for variable in variables if variable in labels_by_variable]
        # A step that takes two printed variables is taken to compare them, as `allclose` does.
        if len(printed) == 1:
            labels.add(labels_by_variable[printed[0]])
    return labels


def _literals_in(line: str) -> list[PrintedLine]:
    """Returns the values in a line of code: each argument by itself, and each call's together."""
    code = line.partition("#")[0][:_LONGEST_LINE]
    without_calls = code.replace("(", " ").replace(")", " ")
    return [
        PrintedLine.of(text) for text in cut_after_values(without_calls) + cut_after_values(code)
    ]
