"""Puts together what a report gives: its programs, how to run each, and the set-ups that it names."""

import ast
import gc
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from runner.domain.case import Header
from runner.domain.errors import InputError
from runner.intake import completing, invocation
from runner.intake.assembly import choose_programs
from runner.intake.blocks import Block, check_length, plain_lines
from runner.intake.candidates import Line, Program, Report
from runner.intake.invocation import BACK_END, BACK_ENDS, DEFAULT_BACK_END
from runner.intake.logs import Failure, find_failures
from runner.intake.needs import needs_named
from runner.intake.snippets import Snippet, check_count, separate
from runner.intake.syntax import Statement, parse, script_text, statements_of
from runner.intake.versions import setups_in
from runner.reports.phrases import counted, listing

_MOST_NAMED = 5
_SIGNS_OF_A_CRASH = ("crash", "abort", "core dump", "segmentation fault", "segfault", "check fail")
_SUPPLIER = "keras_data"


class NoCodeError(InputError):
    pass


class _Context(Struct, frozen=True):
    """What stands around a report's code."""

    title: str
    text: list[Line]
    everything: list[str]
    """Every line, code and magics included."""
    failures: list[Failure]

    @property
    def prose(self) -> list[str]:
        return [line.text for line in self.text]

    @property
    def shows_a_failure(self) -> bool:
        words = "\n".join([self.title, *self.prose]).lower()
        return bool(self.failures) or any(sign in words for sign in _SIGNS_OF_A_CRASH)


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Syntax trees hold no cycles, and looking for some doubles the time that much code takes."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


@_collector_paused()
def read_blocks(
    name: str, blocks: Sequence[Block], *, title: str = "", one_program: bool = False
) -> Report:
    sifted = separate(blocks)
    everything = [title, *(line for block in blocks for line in block.lines)]
    context = _Context(title, sifted.text, everything, find_failures(sifted.text))
    candidates = (
        [sifted.snippets] if one_program else choose_programs(sifted.snippets, sifted.quoted)
    )
    runnable = sum(snippet.runs_something for snippet in sifted.snippets)
    programs: list[Program] = []
    for chosen in candidates or [[]]:
        try:
            programs.append(
                _assembled(chosen, context, runnable - sum(one.runs_something for one in chosen))
            )
        except InputError:
            if not programs:
                raise
    return _report(
        name, programs, context, invocation.back_ends(programs[0].script, title, context.prose)
    )


@_collector_paused()
def read_script(name: str, source: str, *, is_a_case: bool = False) -> Report:
    """A script keeps every line that it has. One whose header gives its symptom gets no call added."""
    check_length(source.count("\n"))
    tree = parse(source)
    if tree is None or "get_ipython()" in source:
        return read_blocks(name, [Block(plain_lines(source), fenced=True)])
    check_count(len(tree.body))
    statements = statements_of(source, tree)
    remarks = _remarks(statements)
    context = _Context("", remarks, [line.text for line in remarks], find_failures(remarks))
    notes: list[str] = []
    if not is_a_case:
        statements, notes = _with_calls(statements, context)
    program = _program(statements, context, notes)
    return _report(name, [program], context, list(filter(None, [invocation.back_end_in(source)])))


def _report(name: str, programs: list[Program], context: _Context, back_ends: list[str]) -> Report:
    prose = [context.title, *context.prose]
    setup, *others = setups_in(prose)
    if not setup.release:
        setup, *others = setups_in([*prose, *context.everything])
    if back_ends and back_ends[0] not in BACK_ENDS:
        setup, *others = (
            replace(one, unmatched=(*one.unmatched, f"Keras's {back_ends[0]} back end"))
            for one in (setup, *others)
        )
    if runnable := [back_end for back_end in back_ends if back_end in BACK_ENDS]:
        first, *rest = programs
        programs = [
            *(_on(one, first) for one in runnable),
            *(_on(runnable[0], program) for program in rest),
        ]
    return Report(
        name=name,
        title=context.title,
        lines=tuple(context.text),
        setup=setup,
        other_setups=tuple(others),
        needs=needs_named(context.title, "\n".join(prose), programs[0].script),
        programs=tuple(programs),
    )


def _on(back_end: str, program: Program) -> Program:
    """The program on one of Keras's back ends. The variable is what brings that back end's packages."""
    variables = {name: value for name, value in program.header.env if name != BACK_END}
    if back_end != DEFAULT_BACK_END:
        variables[BACK_END] = back_end
    notes = program.notes
    if back_end != (invocation.back_end_in(program.script) or DEFAULT_BACK_END):
        notes = (*notes, f"chose Keras's {back_end} back end, which the report names")
    script = invocation.with_back_end(program.script, back_end)
    return replace(
        program,
        script=script,
        header=replace(program.header, env=tuple(variables.items())),
        notes=notes,
    )


def _assembled(chosen: list[Snippet], context: _Context, left_out: int) -> Program:
    if broken := next((snippet.broken for snippet in chosen if snippet.broken), ""):
        # Without that statement it would be another program, and its verdicts would be about that one.
        raise InputError(
            f"its code is not valid Python, from '{broken[:80]}' on",
            hint="Mend that in a copy of the report.",
        )
    statements, added = _with_calls(_joined(chosen), context)
    notes = [note for snippet in chosen for note in snippet.notes]
    if len(chosen) > 1:
        notes.append(f"joined {len(chosen)} snippets")
    if left_out:
        notes.append(f"left out {counted(left_out, 'other snippet')}")
    if not (context.shows_a_failure or added):
        shown = completing.showing_its_result(statements)
        if script_text(shown) != script_text(statements):
            statements, added = shown, ["added a print of its result"]
    program = _program(statements, context, [*notes, *added])
    return replace(program, cut_short=any(snippet.cut_short for snippet in chosen))


def _joined(snippets: Sequence[Snippet]) -> list[Statement]:
    """The statements of all, with a blank line between snippets. Python wants a `__future__` import at the top."""
    statements: list[Statement] = []
    for snippet in snippets:
        first, *rest = snippet.statements
        statements += [
            replace(first, text=("\n" if statements else "") + first.text.lstrip("\n")),
            *rest,
        ]
    return sorted(statements, key=lambda statement: "__future__" not in statement.imports)


def _with_calls(
    statements: list[Statement], context: _Context
) -> tuple[list[Statement], list[str]]:
    """Raises NoCodeError if the code would still run nothing, or could not get past its first step."""
    calls = completing.missing_calls(statements)
    if calls:
        statements = [*statements, Statement.written(""), *map(Statement.written, calls)]
    if not any(statement.defines or statement.runs_something for statement in statements):
        hint = "Attachments and Colab links are not followed: save the script or notebook, and give that file."
        raise NoCodeError("holds no Python code", hint=hint)
    first = next((statement for statement in statements if statement.runs_something), None)
    if first is None and not _fails_while_loading(statements, context.failures):
        defined = {name for one in statements if not one.is_import for name in one.defines}
        does = f"defines {_some(defined)}" if defined else "imports"
        raise NoCodeError(
            f"its code only {does}, and runs nothing", hint="Add the lines that show the bug."
        )
    if first and (missing := first.needs & completing.unknown_names(statements)):
        hint = "Add the lines that do, in a copy of the report."
        raise NoCodeError(
            f"its code starts from {_some(set(missing))}, which nothing defines", hint=hint
        )
    return statements, [
        f"added {_some(set(calls))}, since nothing calls that code"
    ] if calls else []


def _program(statements: list[Statement], context: _Context, notes: list[str]) -> Program:
    if undefined := completing.unknown_names(statements):
        notes = [*notes, f"nothing defines {_some(undefined)}"]
    if imports := completing.missing_imports(statements):
        statements = completing.with_imports(statements, imports)
        notes = [*notes, f"added {'; '.join(imports)}"]
    modules = [module for statement in statements for module in statement.imports]
    packages, unknown_modules = invocation.needed_packages(
        set(modules) - {_SUPPLIER}, context.everything
    )

    data_sets = completing.data_sets_in(script_text(statements))
    files = completing.data_files(
        data_sets, Path(os.environ.get("KERAS_HOME") or "~/.keras").expanduser()
    )
    if data_sets and _SUPPLIER not in modules:
        statements = completing.with_imports(
            statements, [f"import {_SUPPLIER}  # Added to load data with no network."]
        )
        notes = [*notes, f"added import {_SUPPLIER}, which supplies {listing(data_sets)}"]

    script = script_text(statements)
    lines = {line.strip() for line in script.split("\n")}
    failure = min(context.failures, key=lambda failure: not failure.quoted & lines, default=None)
    arguments, variables = invocation.command_line(
        context.prose, failure.position if failure else -1, script
    )
    variables = invocation.exported_variables(context.everything, script) | variables
    return Program(
        script=script,
        header=Header(
            dependencies=("tensorflow", *packages), args=arguments, env=tuple(variables.items())
        ),
        notes=tuple(notes),
        unknown_modules=tuple(unknown_modules),
        files=tuple(files.items()),
        stand_ins=completing.stand_ins(script, list(files)),
    )


def _fails_while_loading(statements: list[Statement], failures: list[Failure]) -> bool:
    imports = {statement.text.strip() for statement in statements if statement.is_import}
    return bool(imports) and any(
        failure.quoted & imports or failure.symptom.raises in ("ImportError", "ModuleNotFoundError")
        for failure in failures
    )


def _remarks(statements: Sequence[Statement]) -> list[Line]:
    """Comments and loose strings, where people note what the code did."""
    lines = []
    for statement in statements:
        comments = [line.partition("# ")[2] for line in statement.text.split("\n") if "# " in line]
        lines += [Line(comment, verbatim=False, block=-2) for comment in comments]
        for node in statement.tree.body:
            if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
                lines += [
                    Line(line, verbatim=False, block=-3)
                    for line in str(node.value.value).split("\n")
                ]
    check_length(len(lines))
    return lines


def _some(names: set[str]) -> str:
    shown = [name[:60] for name in sorted(names)[:_MOST_NAMED]]
    return listing(
        [*shown, f"{len(names) - _MOST_NAMED} more"] if len(names) > _MOST_NAMED else shown
    )
