"""Puts a `Report` together: its programs, how to run each, and the set-ups that it names.

`read_blocks` does so for text that mixes code and prose, and `read_script` for a Python file.
"""

import ast
import gc
import os
from collections.abc import Iterator, Sequence, Set
from contextlib import contextmanager
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from runner.catalog.packages import line_that_needs_tensorboard
from runner.domain.case import Header
from runner.domain.errors import InputError
from runner.intake import back_ends, completing, data_sets, invocation
from runner.intake.assembly import choose_programs
from runner.intake.blocks import Block, check_length, plain_lines
from runner.intake.candidates import Line, Program, Report, Setup
from runner.intake.logs import QuotedFailure, find_failures
from runner.intake.needs import needs_named
from runner.intake.snippets import Snippet, check_count, separate
from runner.intake.syntax import Statement, parse, script_text, statements_of
from runner.intake.versions import setups_in
from runner.reports.phrases import counted, listing

_MOST_NAMED = 5
_LONGEST_NAME = 60
_LONGEST_QUOTED_CODE = 80
_SIGNS_OF_A_CRASH = ("crash", "abort", "core dump", "segmentation fault", "segfault", "check fail")
# The values of `Line.block` for the text within a script.
_IN_A_COMMENT = -2
_IN_A_LOOSE_STRING = -3


class NoCodeError(InputError):
    """The text holds no code that could show a bug. An issue may have it in a comment or a gist."""


class _Context(Struct, frozen=True):
    """What stands around a report's code."""

    title: str
    text: list[Line]
    everything: list[str]
    """Every line, code and magics included."""
    failures: list[QuotedFailure]

    @property
    def prose(self) -> list[str]:
        return [line.text for line in self.text]

    @property
    def shows_a_failure(self) -> bool:
        words = "\n".join([self.title, *self.prose]).lower()
        return bool(self.failures) or any(sign in words for sign in _SIGNS_OF_A_CRASH)


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Pauses garbage collection. Syntax trees hold no cycles, and the search doubles the time."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


@_collector_paused()
def read_blocks(
    name: str, blocks: Sequence[Block], *, title: str = "", one_program: bool = False
) -> Report:
    """Reads a report from its blocks. With `one_program`, as for a notebook, all code is joined."""
    sifted = separate(blocks)
    everything = [title, *(line for block in blocks for line in block.lines)]
    context = _Context(title, sifted.text, everything, find_failures(sifted.text))
    if one_program or not sifted.snippets:
        candidates = [sifted.snippets]
    else:
        candidates = choose_programs(sifted.snippets, sifted.quoted)

    programs: list[Program] = []
    for chosen in candidates:
        left_out = _count_running(sifted.snippets) - _count_running(chosen)
        try:
            programs.append(_program_of_snippets(chosen, context, left_out))
        except InputError:
            # If the likeliest program cannot be had, a less likely one must not stand in for it.
            if not programs:
                raise
    named_back_ends = back_ends.back_ends(programs[0].script, title, context.prose)
    return _report(name, programs, context, named_back_ends)


@_collector_paused()
def read_script(name: str, source: str, *, is_a_case: bool = False) -> Report:
    """Reads a Python file, and keeps all its lines. A case's script gets no call added either."""
    check_length(source.count("\n"))
    tree = parse(source)
    if tree is None or "get_ipython()" in source:
        # It is a pasted session or an exported notebook, or else it is damaged.
        return read_blocks(name, [Block(plain_lines(source), fenced=True)])
    check_count(len(tree.body))
    statements = statements_of(source, tree)
    remarks = _remarks(statements)
    context = _Context("", remarks, [line.text for line in remarks], find_failures(remarks))
    notes: list[str] = []
    if not is_a_case:
        statements, notes = _with_calls(statements)
        _check_that_it_runs(statements, context)
    back_end = back_ends.back_end_in(source)
    program = _finished_program(statements, context, notes)
    return _report(name, [program], context, [back_end] if back_end else [])


def _report(
    name: str, programs: list[Program], context: _Context, named_back_ends: list[str]
) -> Report:
    setup, *other_setups = _setups(context, named_back_ends)
    programs = _on_back_ends(programs, named_back_ends)
    programs += _with_named_variables(programs[0], context)
    words = "\n".join([context.title, *context.prose])
    return Report(
        name=name,
        title=context.title,
        lines=tuple(context.text),
        setup=setup,
        other_setups=tuple(other_setups),
        needs=needs_named(context.title, words, programs[0].script),
        programs=tuple(programs),
    )


def _setups(context: _Context, named_back_ends: list[str]) -> list[Setup]:
    prose = [context.title, *context.prose]
    setups = setups_in(prose)
    if not setups[0].release:
        # It may stand among the code, as in `!pip install tensorflow==2.9`.
        setups = setups_in([*prose, *context.everything])
    if named_back_ends and named_back_ends[0] not in back_ends.RUNNABLE:
        lacking = f"Keras's {named_back_ends[0]} back end"
        setups = [replace(setup, unmatched=(*setup.unmatched, lacking)) for setup in setups]
    return setups


def _on_back_ends(programs: list[Program], named_back_ends: list[str]) -> list[Program]:
    """Returns the likeliest program on every back end, and the others on the likeliest one."""
    runnable = [name for name in named_back_ends if name in back_ends.RUNNABLE]
    if not runnable:
        return programs
    likeliest, *others = programs
    on_each = [back_ends.on_back_end(likeliest, name) for name in runnable]
    return on_each + [back_ends.on_back_end(program, runnable[0]) for program in others]


def _with_named_variables(program: Program, context: _Context) -> list[Program]:
    """Returns the program with the variables that the report only names, if there are any.

    It is tried last, since such a variable may as well be the reporter's workaround.
    """
    known = dict(program.header.env)
    named = invocation.named_variables(context.prose, program.script)
    new = {name: value for name, value in named.items() if name not in known}
    if not new or program.header.symptom:
        return []
    header = replace(program.header, env=(*program.header.env, *new.items()))
    note = f"set {_name_some(new.keys())}, which the report names"
    return [replace(program, header=header, notes=(*program.notes, note))]


def _count_running(snippets: Sequence[Snippet]) -> int:
    return sum(snippet.runs_something for snippet in snippets)


def _program_of_snippets(snippets: list[Snippet], context: _Context, left_out: int) -> Program:
    """Joins snippets into a program. `left_out` counts the report's others that run something."""
    for snippet in snippets:
        if snippet.broken:
            # Without that statement it would be another program, with other verdicts.
            raise InputError(
                f"its code is not valid Python, from '{snippet.broken[:_LONGEST_QUOTED_CODE]}' on",
                hint="Mend that in a copy of the report.",
            )
    statements, notes_on_calls = _with_calls(_joined(snippets))
    _check_that_it_runs(statements, context)

    notes = [note for snippet in snippets for note in snippet.notes]
    if len(snippets) > 1:
        notes.append(f"joined {len(snippets)} snippets")
    if left_out:
        notes.append(f"left out {counted(left_out, 'other snippet')}")
    notes += notes_on_calls
    if not (context.shows_a_failure or notes_on_calls):
        # The bug is then a wrong value, which the script has to show.
        showing = completing.showing_its_result(statements)
        if script_text(showing) != script_text(statements):
            statements = showing
            notes.append("added a print of its result")
    program = _finished_program(statements, context, notes)
    return replace(program, cut_short=any(snippet.cut_short for snippet in snippets))


def _joined(snippets: Sequence[Snippet]) -> list[Statement]:
    """Returns the statements of all the snippets, with one blank line between two snippets."""
    statements: list[Statement] = []
    for snippet in snippets:
        first, *rest = snippet.statements
        gap = "\n" if statements else ""
        statements += [replace(first, text=gap + first.text.lstrip("\n")), *rest]
    # Python wants a `__future__` import at the top.
    return sorted(statements, key=lambda statement: "__future__" not in statement.imports)


def _with_calls(statements: list[Statement]) -> tuple[list[Statement], list[str]]:
    """Adds calls of the tests or functions that nothing calls. Returns a note on that too."""
    calls = completing.missing_calls(statements)
    if not calls:
        return statements, []
    added = [Statement.written(line) for line in ("", *calls)]
    return statements + added, [f"added {_name_some(set(calls))}, since nothing calls that code"]


def _check_that_it_runs(statements: list[Statement], context: _Context) -> None:
    """Raises `NoCodeError` if the code runs nothing, or cannot get past its first step."""
    running = [statement for statement in statements if statement.runs_something]
    if running:
        if missing := running[0].needs & completing.unknown_names(statements):
            raise NoCodeError(
                f"its code starts from {_name_some(missing)}, which nothing defines",
                hint="Add the lines that do, in a copy of the report.",
            )
    elif not any(statement.defines for statement in statements):
        raise NoCodeError(
            "holds no Python code",
            hint="Attachments and Colab links are not followed: save the script or notebook, "
            "and give that file.",
        )
    elif not _fails_while_importing(statements, context.failures):
        definitions = [statement for statement in statements if not statement.is_import]
        defined = {name for statement in definitions for name in statement.defines}
        does = f"defines {_name_some(defined)}" if defined else "imports"
        raise NoCodeError(
            f"its code only {does}, and runs nothing", hint="Add the lines that show the bug."
        )


def _fails_while_importing(statements: list[Statement], failures: list[QuotedFailure]) -> bool:
    """Says whether the reported error comes from an import, so that imports alone can show it."""
    imports = {statement.text.strip() for statement in statements if statement.is_import}
    return bool(imports) and any(
        failure.quoted & imports or failure.symptom.raises in ("ImportError", "ModuleNotFoundError")
        for failure in failures
    )


def _finished_program(statements: list[Statement], context: _Context, notes: list[str]) -> Program:
    """Adds the imports and data that the code lacks, and works out how it is run."""
    notes = list(notes)
    if undefined := completing.unknown_names(statements):
        notes.append(f"nothing defines {_name_some(undefined)}")
    if imports := completing.missing_imports(statements):
        statements = completing.with_imports(statements, imports)
        notes.append(f"added {'; '.join(imports)}")

    modules = {module for statement in statements for module in statement.imports}
    supplier = data_sets.SUPPLIER
    packages, unknown_modules = invocation.needed_packages(modules - {supplier}, context.everything)

    loaded = data_sets.data_sets_in(script_text(statements))
    keras_home = Path(os.environ.get("KERAS_HOME") or "~/.keras").expanduser()
    files = data_sets.data_files(loaded, keras_home)
    if loaded and supplier not in modules:
        line = f"import {supplier}  # Added to load data with no network."
        statements = completing.with_imports(statements, [line])
        notes.append(f"added import {supplier}, which supplies {listing(loaded)}")

    script = script_text(statements)
    if line_that_needs_tensorboard(script) and "tensorboard" not in packages:
        packages.append("tensorboard")  # Recent releases do not bring it.
    return Program(
        script=script,
        header=_header(script, packages, context),
        notes=tuple(notes),
        unknown_modules=tuple(unknown_modules),
        files=tuple(files.items()),
        stand_ins=data_sets.stand_ins(script, list(files)),
    )


def _header(script: str, packages: list[str], context: _Context) -> Header:
    """Returns how to run a script, going by the command that led to its own failure."""
    lines = {line.strip() for line in script.split("\n")}
    own_failures = [failure for failure in context.failures if failure.quoted & lines]
    failures = own_failures or context.failures
    failure_at = failures[0].position if failures else -1
    command = invocation.command_line(context.prose, failure_at, script)
    variables = invocation.exported_variables(context.everything, script) | command.variables
    return Header(
        dependencies=("tensorflow", *packages), args=command.arguments, env=tuple(variables.items())
    )


def _remarks(statements: Sequence[Statement]) -> list[Line]:
    """Returns a script's comments and loose strings, where people note what the code did."""
    remarks = []
    for statement in statements:
        for line in statement.text.split("\n"):
            _, hash_sign, comment = line.partition("# ")
            if hash_sign:
                remarks.append(Line(comment, verbatim=False, block=_IN_A_COMMENT))
        for node in statement.tree.body:
            if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
                for line in str(node.value.value).split("\n"):
                    remarks.append(Line(line, verbatim=False, block=_IN_A_LOOSE_STRING))
    check_length(len(remarks))
    return remarks


def _name_some(names: Set[str]) -> str:
    """Lists the first few names, and counts the rest."""
    shown = [name[:_LONGEST_NAME] for name in sorted(names)[:_MOST_NAMED]]
    if len(names) > _MOST_NAMED:
        shown.append(f"{len(names) - _MOST_NAMED} more")
    return listing(shown)
