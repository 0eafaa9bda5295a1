"""Reads the values of a header's TOML, so that each error names its line in the script.

`Block` holds the lines of the header. A `Table` is one of its tables, with a method for each type.
"""

import re
import tomllib
from collections.abc import Sequence
from typing import Any, NamedTuple

from runner.domain.errors import InputError, spelling_hint
from runner.matrix import values
from runner.matrix.values import InputText


class Block(NamedTuple):
    """The lines between `# /// script` and `# ///`, without their comment marks."""

    lines: list[str]
    file: str
    opening_line: int
    """The number of the line `# /// script` in the file."""

    def parsed(self) -> dict[str, Any]:
        try:
            return tomllib.loads("\n".join(self.lines))
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            # Before Python 3.14, tomllib gives the place only within its message.
            problem, _, place = str(error).partition(" (at ")
            number = re.match(r"line (\d+)", place)
            line = self.opening_line + (int(number[1]) if number else len(self.lines))
            raise InputError(
                f"the header is not valid TOML: {problem}",
                where=f"{self.file}:{line}",
                hint="Texts need straight quotes, and a key can be given once.",
            ) from error

    def where(self, word: str) -> str:
        """Returns `file:line` for a key or a value, since tomllib does not keep their places."""
        as_a_key = re.compile(rf"\b{re.escape(word)}\s*[=\]]", re.IGNORECASE)
        numbered = list(enumerate(self.lines, start=self.opening_line + 1))
        numbers = [number for number, line in numbered if as_a_key.search(line)]
        numbers = numbers or [number for number, line in numbered if word in line]
        return f"{self.file}:{numbers[0] if numbers else self.opening_line}"

    def error(self, word: str, message: str, hint: str = "") -> InputError:
        """Returns an error that points to the line on which `word` stands."""
        return InputError(message, where=self.where(word), hint=hint)


class Table:
    """One table of a header. Its keys are read in lower case."""

    def __init__(self, block: Block, name: str, content: object) -> None:
        if not isinstance(content, dict):
            hint = 'For example: symptom = { raises = "ValueError" }.'
            raise block.error(name, f"{name} must be a table", hint)
        self.block = block
        self.name = name
        self.items: dict[str, Any] = {key.lower(): value for key, value in content.items()}
        if len(self.items) < len(content):
            raise block.error(name, f"a key of {name} is given twice")

    def __contains__(self, key: str) -> bool:
        return key in self.items

    def allow_only(self, known: Sequence[str], misplaced: Sequence[str] = ()) -> None:
        """Refuses any other key. One in `misplaced` is right elsewhere, and the hint says where."""
        for key in self.items:
            if key in known:
                continue
            if key in misplaced:
                side = "above" if key == "dependencies" else "under"
                hint = f"It belongs {side} [tool.tfmatrix]."
            else:
                hint = spelling_hint(key, known)
            raise self.block.error(key, f"'{key}' is not a key of {self.name}", hint)

    def table(self, key: str, name: str = "") -> "Table":
        """Returns the table under a key, or an empty one. Errors call it `name`, or by its key."""
        return Table(self.block, name or key, self.items.get(key, {}))

    def text(self, key: str) -> str:
        """Returns the text under a key, or "" if the key is absent."""
        text = self.items.get(key, "")
        if not isinstance(text, str):
            raise self.block.error(key, f"`{key}` must be text in quotes")
        return text

    def texts(self, key: str) -> tuple[str, ...]:
        """Returns the list under a key. A single text stands for a list of one."""
        value = self.items.get(key, [])
        listed = value if isinstance(value, list) else [value]
        return tuple(self.as_text(item, key) for item in listed)

    def switch(self, key: str) -> bool:
        return key in self and values.switch(self.word(key), f"`{key}`")

    def word(self, key: str) -> InputText:
        """Returns a value with its place, for the readers in `matrix.values`."""
        return InputText(str(self.items[key]), self.block.where(key))

    def as_text(self, value: object, key: str) -> str:
        """Returns a text or a whole number as the text that a script will be given."""
        # TOML has already lost how a float or a truth value was spelled, and a script may care.
        if type(value) not in (str, int) or "\0" in str(value):
            raise self.block.error(key, f"`{key}` takes text in quotes")
        return str(value)
