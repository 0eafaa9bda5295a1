"""Reads and writes the PEP 723 block of a case."""

import math
import re
import signal
import tomllib
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from msgspec import to_builtins
from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet

from runner.catalog.releases import Exact, Minors, parse_spec
from runner.domain.case import Header
from runner.domain.errors import InputError, spelling_hint
from runner.domain.symptom import Symptom, Tolerance
from runner.matrix import values
from runner.matrix.values import InputText

_OPENING = re.compile(r"\s*#\s*///\s*script\s*", re.IGNORECASE)
_CLOSING = re.compile(r"\s*#\s*///\s*")
_KEYS = (
    "title",
    "issue",
    "symptom",
    "correct",
    "trace",
    "args",
    "env",
    "timeout",
    "repeat",
    "tolerance",
    "untrusted",
)
_SYMPTOM_KEYS = Symptom.__struct_fields__
_SWITCHES = ("hangs", "completes", "leaks")
_MEASURED = ("differs", "leaks", "slower")


def split_header(text: str, file: str) -> tuple[Header | None, str]:
    """The header, if there is one, and the script without it."""
    lines = text.split("\n")
    first = next((number for number, line in enumerate(lines) if _OPENING.fullmatch(line)), None)
    if first is None:
        stray = next(
            (n for n, line in enumerate(lines) if re.match(r"#\s*\[tool\.tfmatrix", line)), None
        )
        if stray is not None:
            raise InputError(
                "the header has no opening line",
                where=f"{file}:{stray + 1}",
                hint="Begin with `# /// script`.",
            )
        return None, text
    for last in range(first + 1, len(lines)):
        if _CLOSING.fullmatch(lines[last]):
            toml = [re.sub(r"^\s*#[ \xa0]?", "", line) for line in lines[first + 1 : last]]
            return _Reader(toml, file, first + 2).header(), "\n".join(
                lines[:first] + lines[last + 1 :]
            )
        if lines[last].strip() and not lines[last].lstrip().startswith("#"):
            break
    raise InputError(
        "the header is never closed",
        where=f"{file}:{first + 1}",
        hint="End it with a line `# ///`.",
    )


def header_text(header: Header) -> str:
    """The block that `split_header` reads back as `header`, with a line end after it."""
    ours = {
        key: value
        for key, value in to_builtins(header).items()
        if value or (key == "tolerance" and value == {})
    }
    standard = {
        key.replace("_", "-"): ours.pop(key)
        for key in ("requires_python", "dependencies")
        if key in ours
    }
    if header.env:
        ours["env"] = dict(header.env)
    lines = [*_toml_lines(standard), *(["", "[tool.tfmatrix]", *_toml_lines(ours)] if ours else [])]
    text = "".join(f"# {line}".rstrip() + "\n" for line in ["/// script", *lines, "///"])
    return text.encode(errors="replace").decode()


def _toml_lines(table: dict[str, Any]) -> list[str]:
    import tomlkit  # Slow to import, and only writing needs it.

    return [f"{tomlkit.key(key).as_string()} = {_toml(value)}" for key, value in table.items()]


def _toml(value: object) -> str:
    if isinstance(value, dict):
        return f"{{ {', '.join(_toml_lines(value))} }}"
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    import tomlkit

    return tomlkit.item(value).as_string()


def _one_release(word: InputText) -> str:
    match parse_spec(word.text):
        case Exact(version):
            return str(version)
        case Minors(first, last) if first and first == last:
            return f"{first[0]}.{first[1]}"
        case str(name):
            return name
    raise InputError(f"'{word.text}' is more than one release")


class _Reader:
    def __init__(self, lines: list[str], file: str, first_line: int) -> None:
        self._lines = lines
        self._file = file
        self._first_line = first_line

    def header(self) -> Header:
        top = self._table(
            self._parsed(), "the header", ("dependencies", "requires-python", "tool"), _KEYS
        )
        tools = self._table(top.get("tool", {}), "tool", None)
        for name in tools:
            if name != "tfmatrix" and spelling_hint(name, ["tfmatrix"]).startswith("Did"):
                raise self._error(
                    name, f"[tool.{name}] is not ours", "Did you mean [tool.tfmatrix]?"
                )
        ours = self._table(tools.get("tfmatrix", {}), "[tool.tfmatrix]", _KEYS, ("dependencies",))
        env = ours.get("env", {})
        if not isinstance(env, dict):
            raise self._error("env", "`env` must be a table", 'Write env = { NAME = "value" }.')
        return Header(
            dependencies=tuple(map(self._dependency, self._texts(top, "dependencies"))),
            requires_python=self._python(self._text(top, "requires-python")),
            title=" ".join(self._text(ours, "title").split()),
            issue=self._text(ours, "issue").strip(),
            symptom=self._symptom(ours, "symptom"),
            correct=self._symptom(ours, "correct"),
            trace=self._texts(ours, "trace"),
            args=self._texts(ours, "args"),
            env=tuple(
                values.variable(name, self._scalar(env[name], name), self._where(name))
                for name in env
            ),
            timeout=values.seconds(self._word(ours, "timeout"), "`timeout`")
            if "timeout" in ours
            else None,
            repeat=values.count(self._word(ours, "repeat"), "`repeat`", values.MAX_REPEAT)
            if "repeat" in ours
            else None,
            tolerance=self._tolerance(ours["tolerance"]) if "tolerance" in ours else None,
            untrusted="untrusted" in ours
            and values.switch(self._word(ours, "untrusted"), "`untrusted`"),
        )

    def _parsed(self) -> dict[str, Any]:
        try:
            return tomllib.loads("\n".join(self._lines))
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            problem, _, place = str(error).partition(" (at ")
            line = re.match(r"line (\d+)", place)
            where = f"{self._file}:{self._first_line - 1 + (int(line[1]) if line else len(self._lines))}"
            hint = "Texts need straight quotes, and a key can be given once."
            raise InputError(
                f"the header is not valid TOML: {problem}", where=where, hint=hint
            ) from error

    def _table(
        self, value: object, what: str, known: Sequence[str] | None, misplaced: Sequence[str] = ()
    ) -> dict[str, Any]:
        if not isinstance(value, dict):
            raise self._error(
                what, f"{what} must be a table", 'For example: symptom = { raises = "ValueError" }.'
            )
        table = {key.lower(): item for key, item in value.items()}
        if len(table) < len(value):
            raise self._error(what, f"a key of {what} is given twice")
        for key in table:
            if known is not None and key not in known:
                moved = (
                    f"It belongs {'above' if key == 'dependencies' else 'under'} [tool.tfmatrix]."
                )
                raise self._error(
                    key,
                    f"'{key}' is not a key of {what}",
                    moved if key in misplaced else spelling_hint(key, known),
                )
        return table

    def _symptom(self, ours: dict[str, Any], key: str) -> Symptom | None:
        if key not in ours:
            return None
        table = self._table(ours[key], key, _SYMPTOM_KEYS, ("tolerance",))
        texts = {
            name: self._text(table, name) for name in table if name not in (*_SWITCHES, "shows")
        }
        shown = self._texts(table, "shows")
        switches = [
            name
            for name in _SWITCHES
            if name in table and values.switch(self._word(table, name), f"`{name}`")
        ]
        given = [*texts, *switches, *(["shows"] if shown else [])]
        if not given or not all(text.strip() for text in (*texts.values(), *shown)):
            raise self._error(
                key,
                f"`{key}` has nothing to look for",
                f"Give a value to one of: {', '.join(_SYMPTOM_KEYS)}.",
            )
        raises = texts.get("raises", "").strip()
        if raises and not all(part.isidentifier() for part in raises.split(".")):
            raise self._error(
                "raises", f"'{raises}' is not the name of a class", "Put the text under `message`."
            )
        if "hangs" in switches and "signal" in texts:
            raise self._error(key, "no run both hangs and dies of a signal")
        if "completes" in switches and {"raises", "message", "signal", "hangs"} & set(given):
            raise self._error(key, "no run both completes and fails")
        if "at" in given and (
            {"signal", "hangs"} & set(given) or not {"raises", "message"} & set(given)
        ):
            raise self._error(
                key, "`at` names the statement that raises an exception", "Give it beside `raises`."
            )
        if measured := next((name for name in given if name in _MEASURED), None):
            if key == "correct":
                raise self._error(key, f"`{measured}` can be a symptom, but not correct behaviour")
            if len(given) > 1:
                raise self._error(
                    key,
                    f"`{measured}` cannot be combined with other keys",
                    "Write a case for each.",
                )
        return Symptom(
            raises=raises or None,
            message=texts.get("message"),
            prints=texts.get("prints"),
            signal=self._signal(texts["signal"]) if "signal" in texts else None,
            hangs="hangs" in switches,
            completes="completes" in switches,
            shows=shown,
            differs=self._reference(table, "differs"),
            leaks="leaks" in switches,
            slower=self._reference(table, "slower"),
            warns=texts.get("warns"),
            at=texts.get("at"),
        )

    def _reference(self, table: dict[str, Any], key: str) -> str | None:
        """A mode, a target or one release, in its plain spelling."""
        if key not in table:
            return None
        word = InputText(table[key].strip(), self._where(key))
        for read in (values.mode, values.target, _one_release):
            with suppress(InputError):
                return str(read(word))
        hint = 'For example: "eager", "cpu", "2.12" or "2.12.0".'
        raise self._error(key, f"'{word.text}' is not a mode, a target or a single release", hint)

    def _tolerance(self, value: object) -> Tolerance:
        table = self._table(
            value if isinstance(value, dict) else {"rtol": value}, "tolerance", ("rtol", "atol")
        )
        if not all(
            type(number) in (int, float) and 0 <= number < math.inf for number in table.values()
        ):
            hint = "Write tolerance = 1e-3, or tolerance = { rtol = 1e-3, atol = 1e-6 }."
            raise self._error(
                "tolerance", "a tolerance is a number, 0 or more, without quotes", hint
            )
        return Tolerance(**{name: float(number) for name, number in table.items()})

    def _signal(self, text: str) -> str:
        name = "SIG" + text.strip().upper().removeprefix("SIG")
        if name not in signal.Signals.__members__:
            raise self._error(
                "signal", f"'{text}' is not a signal", "For example: SIGABRT, SIGSEGV, SIGFPE."
            )
        return signal.Signals[name].name

    def _dependency(self, text: str) -> str:
        try:
            requirement = Requirement(text)
        except InvalidRequirement as error:
            raise self._error(
                text, f"'{text}' is not a requirement", 'Write, for example, "pandas>=1.0".'
            ) from error
        if requirement.url or requirement.name.endswith(
            (".whl", ".zip", ".gz", ".tar", ".tgz", ".bz2", ".xz")
        ):
            raise self._error(
                text, f"'{requirement.name}' must come from the index, not from a URL or a file"
            )
        return str(requirement)

    def _python(self, text: str) -> str:
        try:
            return str(SpecifierSet(text))
        except InvalidSpecifier as error:
            raise self._error(
                "requires-python", f"'{text}' is not a version bound", 'Write ">=3.9".'
            ) from error

    def _text(self, table: dict[str, Any], key: str) -> str:
        if not isinstance(table.get(key, ""), str):
            raise self._error(key, f"`{key}` must be text in quotes")
        return str(table.get(key, ""))

    def _texts(self, table: dict[str, Any], key: str) -> tuple[str, ...]:
        value = table.get(key, [])
        return tuple(
            self._scalar(item, key) for item in (value if isinstance(value, list) else [value])
        )

    def _word(self, table: dict[str, Any], key: str) -> InputText:
        return InputText(str(table[key]), self._where(key))

    def _scalar(self, value: object, key: str) -> str:
        # TOML has already lost how a float or a truth value was spelled, and a script may care.
        if type(value) not in (str, int) or "\0" in str(value):
            raise self._error(key, f"`{key}` takes text in quotes")
        return str(value)

    def _where(self, key: str) -> str:
        as_key = re.compile(rf"\b{re.escape(key)}\s*[=\]]", re.IGNORECASE)
        found = [n for n, line in enumerate(self._lines) if as_key.search(line)]
        found = found or [n for n, line in enumerate(self._lines) if key in line]
        return f"{self._file}:{self._first_line + (found[0] if found else -1)}"

    def _error(self, key: str, message: str, hint: str = "") -> InputError:
        return InputError(message, where=self._where(key), hint=hint)
