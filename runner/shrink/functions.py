"""Passes that remove parameters and functions, without changing what the script does."""

import ast
from collections.abc import Iterator

from runner.shrink.names import Function, Names
from runner.shrink.program import Edit, Replacements, assignment, origin, placed_at
from runner.shrink.reduction import Reduction


def unused_parameters(reduction: Reduction) -> Iterator[Edit]:
    """A parameter that is never read goes, with its default and with what each call passes for it."""
    names = reduction.best.names
    for function in (statement for statement in names.statements if isinstance(statement, Function)):
        calls = _calls(names, function)
        defaults = _defaults(function)
        for parameter in (*_parameters(names, function), function.args.vararg, function.args.kwarg):
            is_optional = parameter in defaults or parameter in (function.args.vararg, function.args.kwarg)
            if parameter and not names.reads_of(parameter) and (calls or is_optional):
                passed = [_arguments(names, function, call).get(parameter) for call in calls]
                gone = [parameter, defaults.get(parameter), *(_with_keyword(names, one) for one in passed if one)]
                is_inert = not any(isinstance(part, ast.Call) for one in passed if one for part in ast.walk(one))
                yield Edit(("parameter", origin(parameter)), {one: [] for one in gone if one}, keeps_meaning=is_inert)


def single_calls(reduction: Reduction) -> Iterator[Edit]:
    """A plain function that is called once gives way to its body, as `main` does."""
    names = reduction.best.names
    for function in reversed(names.statements):
        if isinstance(function, ast.FunctionDef) and origin(function) not in reduction.essential:
            calls = _calls(names, function)
            is_movable = len(calls) == len(names.reads_of(function)) == 1 and _is_plain(names, function)
            if is_movable and (replacements := _inlined(names, function, calls[0])):
                yield Edit(("inline", origin(function)), replacements, keeps_meaning=True)


def _calls(names: Names, function: Function) -> list[ast.Call]:
    owner = names.parent[function]
    reads = names.reads_of(owner if function.name == "__init__" else function)
    return [call for read in reads if isinstance(call := names.parent[read], ast.Call) and call.func is read]


def _parameters(names: Names, function: Function) -> list[ast.arg]:
    """Those that a call gives, in order."""
    is_static = any(getattr(decorator, "id", "") == "staticmethod" for decorator in function.decorator_list)
    has_self = isinstance(names.parent[function], ast.ClassDef) and not is_static
    return [*function.args.posonlyargs, *function.args.args][has_self:] + function.args.kwonlyargs


def _defaults(function: Function) -> dict[ast.AST | None, ast.expr]:
    signature = function.args
    positional = zip(reversed(signature.posonlyargs + signature.args), reversed(signature.defaults), strict=False)
    named = zip(signature.kwonlyargs, signature.kw_defaults, strict=True)
    return {parameter: default for parameter, default in (*positional, *named) if default}


def _arguments(names: Names, function: Function, call: ast.Call) -> dict[ast.arg, ast.expr]:
    parameters = _parameters(names, function)
    named = {one: keyword.value for one in parameters for keyword in call.keywords if keyword.arg == one.arg}
    return dict(zip(parameters, call.args, strict=False)) | named


def _with_keyword(names: Names, argument: ast.expr) -> ast.AST:
    return names.parent[argument] if isinstance(names.parent[argument], ast.keyword) else argument


def _is_plain(names: Names, function: ast.FunctionDef) -> bool:
    inside = [node for node in ast.walk(function) if node in names.parent and names.scope(node) is function]
    jumps = (node for node in inside if isinstance(node, ast.Return | ast.Yield | ast.YieldFrom | ast.Nonlocal))
    is_special = function.decorator_list or function.args.vararg or function.args.kwarg
    is_method = isinstance(names.parent[function], ast.ClassDef)
    return not is_special and not is_method and all(jump is function.body[-1] for jump in jumps)


def _inlined(names: Names, function: ast.FunctionDef, call: ast.Call) -> Replacements | None:
    given = _defaults(function) | _arguments(names, function, call)
    parameters = _parameters(names, function)
    is_unpacking = any(isinstance(one, ast.Starred) for one in call.args) or not all(one.arg for one in call.keywords)
    if is_unpacking or not given.keys() >= set(parameters) or function in names.ancestors(call):
        return None
    last = function.body[-1]
    result = last.value if isinstance(last, ast.Return) else None
    is_formula = result is not None and len(function.body) == 1
    replacements: dict[ast.AST, list[ast.AST]] = {function: []}
    steps: list[ast.AST] = []
    substituted = set()
    for parameter in parameters:
        value, reads = given[parameter], names.reads_of(parameter)
        is_short = isinstance(value, ast.Name | ast.Constant) or (is_formula and len(reads) == 1)
        if getattr(value, "id", "") == parameter.arg or (is_short and len(names.bindings_of(parameter)) == 1):
            replacements |= {read: [placed_at(value, read) if len(reads) > 1 else value] for read in reads}
            substituted.add(parameter.arg)
        else:
            steps.append(assignment(placed_at(ast.Name(parameter.arg, ast.Store()), parameter), value, parameter))
    statement = names.statement(call)
    if _names_clash(names, function, call, substituted):
        return None
    if result and is_formula and not steps:
        return {**replacements, call: [result]}
    if not isinstance(statement, ast.Expr | ast.Assign | ast.Return) or statement.value is not call:
        return None
    steps += [step for step in function.body if not isinstance(step, ast.Return)]
    return {**replacements, statement: [*steps, *_ending(statement, result, last)]}


def _ending(statement: ast.stmt, result: ast.expr | None, last: ast.stmt) -> list[ast.stmt]:
    """What the calling statement becomes, once the function's result stands in place of the call."""
    if isinstance(statement, ast.Return):
        return [ast.copy_location(ast.Return(result), last)]
    if not isinstance(statement, ast.Assign):
        return [ast.copy_location(ast.Expr(result), last)] if result and not isinstance(result, ast.Name) else []
    result = result or placed_at(ast.Constant(None), last)
    is_same = [ast.unparse(target) for target in statement.targets] == [ast.unparse(result)]
    return [] if is_same else [ast.copy_location(ast.Assign(statement.targets, result), last)]


def _names_clash(names: Names, function: ast.FunctionDef, call: ast.Call, substituted: set[str]) -> bool:
    """Whether the function's variables would be mixed up with those around the call."""
    inside = set(ast.walk(function))
    used = {variable for node, variable in names.variable.items() if node in inside and node is not function}
    moving = {variable.name for variable in used if variable.scope is function} - substituted
    here = names.scope(call)
    around = {variable for variable in names.bindings if variable.scope in (here, *names.ancestors(here))}
    targets = getattr(names.statement(call), "targets", [])
    overwritten = {part.id for target in targets for part in ast.walk(target) if isinstance(part, ast.Name)}
    overwritten -= {name.id for name in names.own_names(call)}
    outer = {variable.name for variable in used if variable.scope not in (function, here, None)}
    is_hidden = any(variable.scope is here and variable.name in outer for variable in around) and here is not names.tree
    return is_hidden or any(variable.name in moving - overwritten for variable in around)
