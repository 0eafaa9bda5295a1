"""Passes that remove parameters, functions and classes, without changing what the script does."""

import ast
import copy
from collections.abc import Iterator

from runner.shrink.names import Function, Names, Variable
from runner.shrink.program import Edit, Replacements, assignment, origin, placed_at
from runner.shrink.reduction import Reduction


def unused_parameters(reduction: Reduction) -> Iterator[Edit]:
    """A parameter that is never read goes, with its default and with what each call passes for it."""
    names = reduction.best.names
    for function in (
        statement for statement in names.statements if isinstance(statement, Function)
    ):
        calls = _calls(names, function)
        defaults = _defaults(function)
        for parameter in (*_parameters(names, function), function.args.vararg, function.args.kwarg):
            is_optional = parameter in defaults or parameter in (
                function.args.vararg,
                function.args.kwarg,
            )
            if parameter and not names.reads_of(parameter) and (calls or is_optional):
                passed = [_arguments(names, function, call).get(parameter) for call in calls]
                gone = [
                    parameter,
                    defaults.get(parameter),
                    *(_with_keyword(names, one) for one in passed if one),
                ]
                is_inert = not any(
                    isinstance(part, ast.Call) for one in passed if one for part in ast.walk(one)
                )
                yield Edit(
                    ("parameter", origin(parameter)),
                    {one: [] for one in gone if one},
                    keeps_meaning=is_inert,
                )


def single_calls(reduction: Reduction) -> Iterator[Edit]:
    """A plain function that is called once gives way to its body, as `main` does."""
    names = reduction.best.names
    for function in reversed(names.statements):
        if isinstance(function, ast.FunctionDef) and origin(function) not in reduction.essential:
            calls = _calls(names, function)
            is_movable = len(calls) == len(names.reads_of(function)) == 1 and _is_plain(
                names, function
            )
            if is_movable and (replacements := _inlined(names, function, calls[0])):
                yield Edit(("inline", origin(function)), replacements, keeps_meaning=True)


def single_instances(reduction: Reduction) -> Iterator[Edit]:
    """A class with one instance gives way to plain functions and variables, which `single_calls` can then inline."""
    names = reduction.best.names
    for definition in names.tree.body:
        if isinstance(definition, ast.ClassDef) and (replacements := _dissolved(names, definition)):
            yield Edit(
                ("dissolve", origin(definition)), replacements, keeps_meaning=not definition.bases
            )


def _dissolved(names: Names, definition: ast.ClassDef) -> Replacements | None:
    methods = {
        one.name: one
        for one in definition.body
        if isinstance(one, ast.FunctionDef) and one.args.args
    }
    made = [
        names.parent[read]
        for read in names.reads_of(definition)
        if definition not in names.ancestors(read)
    ]
    if definition.decorator_list or len(methods) < len(definition.body) or len(made) != 1:
        return None
    making, statement = made[0], names.statement(made[0])
    if not isinstance(making, ast.Call) or not isinstance(
        statement, ast.Assign | ast.Expr | ast.Return
    ):
        return None
    is_named = isinstance(statement, ast.Assign) and statement.value is making
    instances = (
        names.reads_of(statement.targets[0])
        if isinstance(statement, ast.Assign) and is_named
        else [making]
    )
    selves = [read for method in methods.values() for read in names.reads_of(method.args.args[0])]
    uses = {_member_used(names, one) for one in (*instances, *selves)}
    stored = {name for node, name in uses if isinstance(getattr(node, "ctx", None), ast.Store)}
    called = "call" if "call" in methods and "__call__" not in methods else "__call__"
    new = {name: _free_name(names, name.strip("_")) for name in (*sorted(stored), *methods)}
    new["__call__"] = new.get(called, "")
    if not all(new.get(name) for _, name in uses):
        return None
    replacements: dict[ast.AST, list[ast.AST]] = {
        node: [ast.copy_location(ast.Name(new[name], getattr(node, "ctx", ast.Load())), node)]
        for node, name in uses
    }
    replacements[definition] = [_as_function(method, new, stored) for method in methods.values()]
    first = []
    if "__init__" in methods:
        call = ast.Call(
            placed_at(ast.Name(new["__init__"], ast.Load()), making.func),
            making.args,
            making.keywords,
        )
        first = [ast.copy_location(ast.Expr(ast.copy_location(call, making)), statement)]
    return {**replacements, statement: first if is_named else [*first, statement]}


def _member_used(names: Names, instance: ast.AST) -> tuple[ast.AST, str]:
    """The expression that uses the instance, and the member that it asks for. That is empty if it is handed on."""
    parent = names.parent[instance]
    if isinstance(parent, ast.Attribute):
        return parent, parent.attr
    return instance, "__call__" if isinstance(parent, ast.Call) and parent.func is instance else ""


def _as_function(method: ast.FunctionDef, new: dict[str, str], stored: set[str]) -> ast.FunctionDef:
    function, signature = copy.copy(method), copy.copy(method.args)
    signature.args = signature.args[1:]
    attributes = (node for node in ast.walk(method) if isinstance(node, ast.Attribute))
    own = sorted(
        {
            new[node.attr]
            for node in attributes
            if isinstance(node.ctx, ast.Store) and node.attr in stored
        }
    )
    declared: list[ast.stmt] = (
        [ast.copy_location(ast.Global(own), method.args.args[0])] if own else []
    )
    body = [one for one in method.body if not ast.unparse(one).startswith("super(")]
    function.name, function.args = new[method.name], signature
    function.body = [*declared, *body] or [ast.copy_location(ast.Pass(), method)]
    return function


def _free_name(names: Names, wanted: str) -> str:
    taken = {
        variable.name for variable in (*names.bindings, *names.reads) if variable.scope is not None
    }
    return next(
        name
        for name in (wanted, *(f"{wanted}_{n}" for n in range(2, len(taken) + 3)))
        if name not in taken
    )


def _calls(names: Names, function: Function) -> list[ast.Call]:
    owner = names.parent[function]
    reads = names.reads_of(owner if function.name == "__init__" else function)
    return [
        call
        for read in reads
        if isinstance(call := names.parent[read], ast.Call) and call.func is read
    ]


def _parameters(names: Names, function: Function) -> list[ast.arg]:
    """Those that a call gives, in order."""
    is_static = any(
        getattr(decorator, "id", "") == "staticmethod" for decorator in function.decorator_list
    )
    has_self = isinstance(names.parent[function], ast.ClassDef) and not is_static
    return [*function.args.posonlyargs, *function.args.args][has_self:] + function.args.kwonlyargs


def _defaults(function: Function) -> dict[ast.AST | None, ast.expr]:
    signature = function.args
    positional = zip(
        reversed(signature.posonlyargs + signature.args), reversed(signature.defaults), strict=False
    )
    named = zip(signature.kwonlyargs, signature.kw_defaults, strict=True)
    return {parameter: default for parameter, default in (*positional, *named) if default}


def _arguments(names: Names, function: Function, call: ast.Call) -> dict[ast.arg, ast.expr]:
    parameters = _parameters(names, function)
    named = {
        one: keyword.value
        for one in parameters
        for keyword in call.keywords
        if keyword.arg == one.arg
    }
    return dict(zip(parameters, call.args, strict=False)) | named


def _with_keyword(names: Names, argument: ast.expr) -> ast.AST:
    return names.parent[argument] if isinstance(names.parent[argument], ast.keyword) else argument


def _is_plain(names: Names, function: ast.FunctionDef) -> bool:
    inside = [
        node
        for node in ast.walk(function)
        if node in names.parent and names.scope(node) is function
    ]
    jumps = (
        node
        for node in inside
        if isinstance(node, ast.Return | ast.Yield | ast.YieldFrom | ast.Nonlocal)
    )
    is_special = function.decorator_list or function.args.vararg or function.args.kwarg
    is_method = isinstance(names.parent[function], ast.ClassDef)
    return not is_special and not is_method and all(jump is function.body[-1] for jump in jumps)


def _inlined(names: Names, function: ast.FunctionDef, call: ast.Call) -> Replacements | None:
    given = _defaults(function) | _arguments(names, function, call)
    parameters = _parameters(names, function)
    is_unpacking = any(isinstance(one, ast.Starred) for one in call.args) or not all(
        one.arg for one in call.keywords
    )
    if is_unpacking or not given.keys() >= set(parameters) or function in names.ancestors(call):
        return None
    last = function.body[-1]
    result = last.value if isinstance(last, ast.Return) else None
    is_formula = result is not None and len(function.body) == 1
    replacements: dict[ast.AST, list[ast.AST]] = {function: []}
    substituted = set()
    for parameter in parameters:
        value, reads = given[parameter], names.reads_of(parameter)
        is_short = isinstance(value, ast.Name | ast.Constant) or (is_formula and len(reads) == 1)
        if getattr(value, "id", "") == parameter.arg or (
            is_short and len(names.bindings_of(parameter)) == 1
        ):
            replacements |= {
                read: [placed_at(value, read) if len(reads) > 1 else value] for read in reads
            }
            substituted.add(parameter.arg)
    if _is_hidden(names, function, call):
        return None
    new = {
        one: _free_name(names, one.name)
        for one in _clashes(names, function, call)
        if one.name not in substituted
    }
    for node in (
        node
        for node in ast.walk(function)
        if isinstance(node, ast.Name) and names.variable[node] in new
    ):
        replacements[node] = [
            ast.copy_location(ast.Name(new[names.variable[node]], node.ctx), node)
        ]
    steps: list[ast.AST] = [
        assignment(
            placed_at(ast.Name(new.get(names.variable[one], one.arg), ast.Store()), one),
            given[one],
            one,
        )
        for one in parameters
        if one.arg not in substituted
    ]
    if result and is_formula and not steps:
        return {**replacements, call: [result]}
    statement = names.statement(call)
    if not isinstance(statement, ast.Expr | ast.Assign | ast.Return) or names.scope(
        call
    ) is not names.scope(statement):
        return None
    left_out = ast.Return | ast.Global if names.scope(call) is names.tree else ast.Return
    steps += [step for step in function.body if not isinstance(step, left_out)]
    if statement.value is call:
        return {**replacements, statement: [*steps, *_ending(statement, result, last)]}
    return {**replacements, statement: [*steps, statement], call: [result]} if result else None


def _ending(statement: ast.stmt, result: ast.expr | None, last: ast.stmt) -> list[ast.stmt]:
    """What the calling statement becomes, once the function's result stands in place of the call."""
    if isinstance(statement, ast.Return):
        return [ast.copy_location(ast.Return(result), last)]
    if not isinstance(statement, ast.Assign):
        return (
            [ast.copy_location(ast.Expr(result), last)]
            if result and not isinstance(result, ast.Name)
            else []
        )
    result = result or placed_at(ast.Constant(None), last)
    is_same = [ast.unparse(target) for target in statement.targets] == [ast.unparse(result)]
    # Where nothing is left to compute, the statement is no longer one at which the bug can show.
    at = statement.targets[0] if isinstance(result, ast.Name | ast.Constant) else last
    return [] if is_same else [ast.copy_location(ast.Assign(statement.targets, result), at)]


def _clashes(names: Names, function: ast.FunctionDef, call: ast.Call) -> list[Variable]:
    """The function's variables whose names are in use around the call."""
    here = names.scope(call)
    around = {
        variable.name
        for variable in names.bindings
        if variable.scope in (here, *names.ancestors(here))
    }
    targets = getattr(names.statement(call), "targets", [])
    overwritten = {
        part.id
        for target in targets
        for part in getattr(target, "elts", [target])
        if isinstance(part, ast.Name)
    }
    overwritten -= {name.id for name in names.own_names(call)}
    return [
        one for one in names.bindings if one.scope is function and one.name in around - overwritten
    ]


def _is_hidden(names: Names, function: ast.FunctionDef, call: ast.Call) -> bool:
    """Whether a variable beside the call would hide one that the function reads from further out."""
    here = names.scope(call)
    used = {
        names.variable[node]
        for node in ast.walk(function)
        if node in names.variable and node is not function
    }
    outer = {variable.name for variable in used if variable.scope not in (function, here, None)}
    return here is not names.tree and any(
        one.scope is here and one.name in outer for one in names.bindings
    )
