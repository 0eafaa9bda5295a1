"""Puts together what a report says: the script, how to run it, and how it fails."""

import ast
from collections.abc import Sequence

from msgspec import Struct

from runner.intake.assembly import choose_program
from runner.intake.blocks import Block, plain_lines
from runner.intake.commands import exported_variables, invocation
from runner.intake.failures import Failure, find_failures
from runner.intake.imports import missing_imports, unknown_names
from runner.intake.packages import installed_by_pip, needed_packages
from runner.intake.snippets import Line, Snippet, printing, separate
from runner.intake.syntax import Statement, called_name, parse
from runner.intake.versions import reported_version
from runner.model.case import Header
from runner.model.errors import InputError
from runner.reports.phrases import counted, listing

_MOST_NAMED = 5


class Report(Struct, frozen=True, kw_only=True):
    name: str
    script: str
    header: Header
    version: str | None = None
    symptom_source: str = ""
    notes: tuple[str, ...] = ()
    """What was guessed, added or left out."""
    unknown_modules: tuple[str, ...] = ()
    """Imported, with no package known to hold them."""
    files: tuple[tuple[str, bytes], ...] = ()
    """The rest of its case folder, if it came from one."""


def read_blocks(name: str, blocks: Sequence[Block], *, one_program: bool = False) -> Report:
    snippets, text = separate(blocks)
    failures = find_failures(text)
    quoted = {line for failure in failures for line in failure.quoted}
    program = list(snippets) if one_program else choose_program(snippets, quoted)
    statements = [statement for snippet in program for statement in snippet.statements]
    broken = [line[:80] for snippet in program for line in snippet.broken]
    if broken:
        # Without that statement it would be another program, and its verdicts would be about that one.
        raise InputError(
            f"its code is not valid Python, from '{broken[0]}' on", hint="Mend that in a copy of the report."
        )
    if not failures:
        failures = find_failures(_remarks(statements))
        text = _remarks(statements) if failures else text
    _require_something_to_run(statements, failures)
    if not failures and not any(_calls(statement, "print") for statement in statements):
        last = program[-1]
        program[-1] = Snippet((*last.statements[:-1], printing(last.statements[-1])), last.introduction)
    script = "\n\n".join(snippet.text for snippet in program) + "\n"
    notes = [f"joined {len(program)} snippets"] if len(program) > 1 else []
    if others := sum(snippet.runs_something for snippet in snippets) - sum(s.runs_something for s in program):
        notes.append(f"left out {counted(others, 'other snippet')}")
    everything = [line for block in blocks for line in block.lines]
    return _completed(name, script, statements, text, everything, failures, notes)


def read_script(name: str, source: str, *, must_run: bool = True) -> Report:
    """A script stays as it is written, but for missing imports."""
    tree = parse(source)
    if tree is None:
        return read_blocks(name, [Block(plain_lines(source), fenced=True)])
    statements = [Statement.of("", ast.Module([node], [])) for node in tree.body]
    remarks = _remarks([Statement.of(source, tree)])
    failures = find_failures(remarks)
    if must_run:
        _require_something_to_run(statements, failures)
    return _completed(name, source, statements, remarks, [line.text for line in remarks], failures, [])


def _completed(
    name: str,
    script: str,
    statements: list[Statement],
    text: list[Line],
    everything: list[str],
    failures: list[Failure],
    notes: list[str],
) -> Report:
    added = missing_imports(statements)
    modules = [module for statement in statements for module in statement.imports]
    modules += [line.split()[1] for line in added if " = " not in line]
    packages, unknown_modules = needed_packages(modules, installed_by_pip(everything))
    if added:
        script = _with_imports(script, added)
        notes.append(f"added {'; '.join(added)}")
    if undefined := unknown_names(statements):
        notes.append(f"nothing defines {_some(undefined)}")
    failure = _failure_of(script, failures)
    prose = [line.text for line in text]
    arguments, variables = invocation(prose, failure.position if failure else None, script)
    header = Header(
        dependencies=("tensorflow", *packages),
        symptom=failure.symptom if failure else None,
        args=arguments,
        env=tuple((exported_variables(everything, script) | variables).items()),
    )
    return Report(
        name=name,
        script=script,
        header=header,
        version=reported_version(prose) or reported_version(everything),
        symptom_source=failure.source if failure else "",
        notes=tuple(notes),
        unknown_modules=tuple(unknown_modules),
    )


def _require_something_to_run(statements: list[Statement], failures: list[Failure]) -> None:
    if not any(statement.defines or statement.runs_something for statement in statements):
        hint = "Links and attachments are not followed: save the script or notebook, and give that file."
        raise InputError("holds no Python code", hint=hint)
    first = next((statement for statement in statements if statement.runs_something), None)
    if first is None and not _fails_while_loading(statements, failures):
        defined = {name for one in statements if not one.is_import for name in one.defines}
        does = f"defines {_some(defined)}" if defined else "imports"
        raise InputError(f"its code only {does}, and runs nothing", hint="Add the lines that show the bug.")
    if first and (missing := first.needs & unknown_names(statements)):
        hint = "Add the lines that do, in a copy of the report."
        raise InputError(f"its code starts from {_some(set(missing))}, which nothing defines", hint=hint)


def _fails_while_loading(statements: list[Statement], failures: list[Failure]) -> bool:
    imports = {statement.text.strip() for statement in statements if statement.is_import}
    return bool(imports) and any(
        failure.quoted & imports or failure.symptom.raises in ("ImportError", "ModuleNotFoundError")
        for failure in failures
    )


def _failure_of(script: str, failures: list[Failure]) -> Failure | None:
    """The first whose traceback passes through the script, or else the first."""
    lines = {line.strip() for line in script.split("\n")} - {""}
    return next((failure for failure in failures if failure.quoted & lines), failures[0] if failures else None)


def _remarks(statements: Sequence[Statement]) -> list[Line]:
    """Comments and loose strings, where people note what the code did."""
    lines = []
    for statement in statements:
        comments = [line.partition("# ")[2] for line in statement.text.split("\n") if "# " in line]
        lines += [Line(comment, verbatim=False, block=0) for comment in comments]
        for node in statement.tree.body:
            if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
                lines += [Line(line, verbatim=False, block=1) for line in str(node.value.value).split("\n")]
    return lines


def _with_imports(script: str, imports: list[str]) -> str:
    """They go before the first statement that needs one, for the script may set variables that TensorFlow reads."""
    tree = parse(script)
    names = {name for line in imports if (parsed := parse(line)) for name in Statement.of(line, parsed).defines}
    lines = script.split("\n")
    at = 0
    for node in tree.body if tree else ():
        if Statement.of("", ast.Module([node], [])).needs & names:
            break
        if isinstance(node, ast.Import | ast.ImportFrom) or "environ" in lines[node.lineno - 1]:
            at = node.end_lineno or at
    gap = [""] if lines[at:] and lines[at] else []
    return "\n".join([*lines[:at], *imports, *gap, *lines[at:]])


def _calls(statement: Statement, name: str) -> bool:
    return any(isinstance(node, ast.Call) and called_name(node) == name for node in ast.walk(statement.tree))


def _some(names: set[str]) -> str:
    shown = [name[:60] for name in sorted(names)[:_MOST_NAMED]]
    return listing([*shown, *([f"{len(names) - _MOST_NAMED} more"] if len(names) > _MOST_NAMED else [])])
