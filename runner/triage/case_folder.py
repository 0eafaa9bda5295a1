"""Writes what was understood of a report as a case."""

import re
from pathlib import Path

from msgspec import to_builtins

from runner.intake.report import Report
from runner.matrix.cases import load_case
from runner.model.case import Case, Header
from runner.system.files import write_atomically

_NEEDS_ESCAPE = re.compile(r'[\\"\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]')


def save_case(report: Report, folder: Path) -> Case:
    for name, content in report.files:
        write_atomically(folder / name, content)
    write_atomically(folder / "repro.py", case_text(report).encode(errors="replace"))
    case = load_case(folder)
    return Case(case.name, case.scripts[:1])


def case_text(report: Report) -> str:
    return header_text(report.header) + report.script


def header_text(header: Header) -> str:
    fields = to_builtins(header) | {"env": dict(header.env)}
    fields["requires-python"] = fields.pop("requires_python")
    lines = {key: f"# {key} = {_toml(value)}" for key, value in fields.items() if value}
    standard = [lines.pop(key) for key in ("requires-python", "dependencies") if key in lines]
    ours = ["#", "# [tool.tfmatrix]", *lines.values()] if lines else []
    return "\n".join(["# /// script", *standard, *ours, "# ///", ""])


def _toml(value: object) -> str:
    match value:
        case str():
            return f'"{_NEEDS_ESCAPE.sub(_escaped, value)}"'
        case dict():
            return f"{{ {', '.join(f'{key} = {_toml(item)}' for key, item in value.items())} }}"
        case list() | tuple():
            return f"[{', '.join(map(_toml, value))}]"
        case _:
            return str(value).lower().removesuffix(".0")


def _escaped(match: re.Match[str]) -> str:
    if "\ud800" <= match[0] <= "\udfff":
        return "\ufffd"
    return f"\\{match[0]}" if match[0] in '\\"' else f"\\u{ord(match[0]):04x}"
