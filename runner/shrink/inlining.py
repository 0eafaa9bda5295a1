"""Passes that remove parameters, functions and classes, without changing what the script does."""

import ast
import copy
from collections.abc import Iterator

from runner.shrink.names import Function, Names, Variable, has_a_call, is_name
from runner.shrink.program import Edit, Replacements, assignment, origin, placed_at
from runner.shrink.reduction import Reduction

_Replacing = dict[ast.AST, list[ast.AST]]
"""`Replacements` that are still being collected."""
_SimpleStatement = ast.Expr | ast.Assign | ast.Return
"""Code can be put before one of these, and is then run just once, and just before it."""


def unused_parameters(reduction: Reduction) -> Iterator[Edit]:
    """Deletes a parameter that is never read, with its default and what each call passes for it."""
    names = reduction.best.names
    for function in names.statements:
        if not isinstance(function, Function):
            continue
        calls = _calls(names, function)
        defaults = _defaults(function)
        starred = [rest for rest in (function.args.vararg, function.args.kwarg) if rest]
        for parameter in (*_parameters(names, function), *starred):
            # With no call in sight, a library calls it, and passes whatever is not optional.
            can_go = calls or parameter in defaults or parameter in starred
            if can_go and not names.reads_of(parameter):
                yield _without_parameter(names, function, parameter, calls)


def single_calls(reduction: Reduction) -> Iterator[Edit]:
    """Replaces the only call of a plain function, such as `main`, by the function's body."""
    names = reduction.best.names
    for function in reversed(names.statements):
        if not isinstance(function, ast.FunctionDef) or origin(function) in reduction.essential:
            continue
        calls = _calls(names, function)
        is_only_called_once = len(calls) == len(names.reads_of(function)) == 1
        if not (is_only_called_once and _is_plain(names, function)):
            continue
        if replacements := _inlined(names, function, calls[0]):
            yield Edit(("inline", origin(function)), replacements, keeps_meaning=True)


def single_instances(reduction: Reduction) -> Iterator[Edit]:
    """Replaces a class with one instance by functions and variables, which can then be inlined."""
    names = reduction.best.names
    for definition in names.tree.body:
        if isinstance(definition, ast.ClassDef) and (replacements := _dissolved(names, definition)):
            key = ("dissolve", origin(definition))
            yield Edit(key, replacements, keeps_meaning=not definition.bases)


def _without_parameter(
    names: Names, function: Function, parameter: ast.arg, calls: list[ast.Call]
) -> Edit:
    replacements: _Replacing = {parameter: []}
    if default := _defaults(function).get(parameter):
        replacements[default] = []
    keeps_meaning = True
    for call in calls:
        if argument := _arguments(names, function, call).get(parameter):
            holder = names.parent[argument]
            replacements[holder if isinstance(holder, ast.keyword) else argument] = []
            if has_a_call(argument):
                keeps_meaning = False  # That call may have an effect.
    return Edit(("parameter", origin(parameter)), replacements, keeps_meaning)


# A class with one instance.


def _dissolved(names: Names, definition: ast.ClassDef) -> Replacements | None:
    """Turns each method into a function and each attribute into a global variable.

    Returns None unless the class has only methods, is made once, and is never handed on.
    """
    methods = {
        member.name: member
        for member in definition.body
        if isinstance(member, ast.FunctionDef) and member.args.args
    }
    making = _only_making(names, definition)
    if making is None or definition.decorator_list or len(methods) < len(definition.body):
        return None
    statement = names.statement(making)
    is_given_a_name = isinstance(statement, ast.Assign) and statement.value is making

    instances: list[ast.AST] = [making]
    if isinstance(statement, ast.Assign) and is_given_a_name:
        instances = list(names.reads_of(statement.targets[0]))
    for method in methods.values():
        instances += names.reads_of(method.args.args[0])
    uses = dict(_member_used(names, instance) for instance in instances)
    attributes = {member for node, member in uses.items() if isinstance(_context(node), ast.Store)}

    new_names = {
        member: _free_name(names, member.strip("_")) for member in (*sorted(attributes), *methods)
    }
    if "call" in methods and "__call__" not in methods:
        new_names["__call__"] = new_names["call"]  # As in a Keras layer.
    if not all(new_names.get(member) for member in uses.values()):
        return None

    replacements: _Replacing = {
        node: [ast.copy_location(ast.Name(new_names[member], _context(node)), node)]
        for node, member in uses.items()
    }
    replacements[definition] = [
        _as_function(method, new_names, attributes) for method in methods.values()
    ]
    replacements[statement] = []
    if "__init__" in methods:
        function = placed_at(ast.Name(new_names["__init__"], ast.Load()), making.func)
        call = ast.copy_location(ast.Call(function, making.args, making.keywords), making)
        replacements[statement].append(ast.copy_location(ast.Expr(call), statement))
    if not is_given_a_name:
        replacements[statement].append(statement)
    return replacements


def _only_making(names: Names, definition: ast.ClassDef) -> ast.Call | None:
    """Returns the call that makes an instance, if that is the only use of the class outside it."""
    reads = [read for read in names.reads_of(definition) if definition not in names.ancestors(read)]
    if len(reads) != 1:
        return None
    use = names.parent[reads[0]]
    if isinstance(use, ast.Call) and isinstance(names.statement(use), _SimpleStatement):
        return use
    return None


def _member_used(names: Names, instance: ast.AST) -> tuple[ast.AST, str]:
    """Returns the expression that uses an instance, and the member, or "" if it is handed on."""
    parent = names.parent[instance]
    if isinstance(parent, ast.Attribute):
        return parent, parent.attr
    is_called = isinstance(parent, ast.Call) and parent.func is instance
    return instance, "__call__" if is_called else ""


def _context(node: ast.AST) -> ast.expr_context:
    return getattr(node, "ctx", ast.Load())


def _as_function(
    method: ast.FunctionDef, new_names: dict[str, str], attributes: set[str]
) -> ast.FunctionDef:
    """Returns a method without `self` and `super()`, and with the attributes it sets as globals."""
    body = [step for step in method.body if not ast.unparse(step).startswith("super(")]
    assigned = {
        new_names[node.attr]
        for node in ast.walk(method)
        if isinstance(node, ast.Attribute)
        and isinstance(node.ctx, ast.Store)
        and node.attr in attributes
    }
    if assigned:
        body.insert(0, ast.copy_location(ast.Global(sorted(assigned)), method.args.args[0]))
    function = copy.copy(method)
    function.name = new_names[method.name]
    function.args = copy.copy(method.args)
    function.args.args = method.args.args[1:]
    function.body = body or [ast.copy_location(ast.Pass(), method)]
    return function


# A function with one call.


def _is_plain(names: Names, function: ast.FunctionDef) -> bool:
    """Says whether a function's body means the same when it stands in the place of its call."""
    if function.decorator_list or function.args.vararg or function.args.kwarg:
        return False
    if isinstance(names.parent[function], ast.ClassDef):
        return False
    for node in ast.walk(function):
        needs_a_function = isinstance(node, ast.Return | ast.Yield | ast.YieldFrom | ast.Nonlocal)
        if needs_a_function and names.scope(node) is function and node is not function.body[-1]:
            return False
    return True


def _inlined(names: Names, function: ast.FunctionDef, call: ast.Call) -> Replacements | None:
    """Deletes a function, and puts its body at its call. Returns None where that cannot be."""
    values = _values_of_parameters(names, function, call)
    is_recursive = function in names.ancestors(call)
    if values is None or is_recursive or _would_be_shadowed(names, function, call):
        return None
    last = function.body[-1]
    result = last.value if isinstance(last, ast.Return) else None
    is_formula = result is not None and len(function.body) == 1
    replacements, steps = _bound_at_the_call(names, function, call, values, is_formula)
    replacements[function] = []
    if result and is_formula and not steps:
        return {**replacements, call: [result]}

    statement = names.statement(call)
    is_in_a_lambda_or_comprehension = names.scope(call) is not names.scope(statement)
    if not isinstance(statement, _SimpleStatement) or is_in_a_lambda_or_comprehension:
        return None
    left_out = ast.Return | ast.Global if names.scope(call) is names.tree else ast.Return
    steps += [step for step in function.body if not isinstance(step, left_out)]
    if statement.value is call:
        return {**replacements, statement: [*steps, *_with_result(statement, result, last)]}
    if result is None:
        return None
    return {**replacements, statement: [*steps, statement], call: [result]}


def _values_of_parameters(
    names: Names, function: ast.FunctionDef, call: ast.Call
) -> dict[ast.arg, ast.expr] | None:
    """Returns what each parameter is in this call, in their order, if the text tells."""
    unpacks_a_list = any(isinstance(argument, ast.Starred) for argument in call.args)
    unpacks_a_dict = any(keyword.arg is None for keyword in call.keywords)
    given = _defaults(function) | _arguments(names, function, call)
    parameters = _parameters(names, function)
    if unpacks_a_list or unpacks_a_dict or not given.keys() >= set(parameters):
        return None
    return {parameter: given[parameter] for parameter in parameters}


def _bound_at_the_call(
    names: Names,
    function: ast.FunctionDef,
    call: ast.Call,
    values: dict[ast.arg, ast.expr],
    is_formula: bool,
) -> tuple[_Replacing, list[ast.AST]]:
    """Fits a function's variables to the place of its call.

    Returns the replacements within its body, and the assignments that must come before it. A short
    value is written where its parameter is read. A variable whose name is taken gets another.
    """
    replacements: _Replacing = {}
    substituted = set()
    for parameter, value in values.items():
        reads = names.reads_of(parameter)
        is_short = isinstance(value, ast.Name | ast.Constant) or (is_formula and len(reads) == 1)
        is_never_assigned = len(names.bindings_of(parameter)) == 1
        if is_name(value, parameter.arg) or (is_short and is_never_assigned):
            substituted.add(parameter.arg)
            for read in reads:
                replacements[read] = [placed_at(value, read) if len(reads) > 1 else value]

    new_names = {
        variable: _free_name(names, variable.name)
        for variable in _clashing_variables(names, function, call)
        if variable.name not in substituted
    }
    for node in ast.walk(function):
        if isinstance(node, ast.Name) and names.variable[node] in new_names:
            renamed = ast.Name(new_names[names.variable[node]], node.ctx)
            replacements[node] = [ast.copy_location(renamed, node)]

    assignments: list[ast.AST] = []
    for parameter, value in values.items():
        if parameter.arg not in substituted:
            name = new_names.get(names.variable[parameter], parameter.arg)
            target = placed_at(ast.Name(name, ast.Store()), parameter)
            assignments.append(assignment(target, value, parameter))
    return replacements, assignments


def _with_result(statement: ast.stmt, result: ast.expr | None, last: ast.stmt) -> list[ast.stmt]:
    """Returns what the calling statement becomes with the function's result for its value."""
    if isinstance(statement, ast.Return):
        return [ast.copy_location(ast.Return(result), last)]
    if not isinstance(statement, ast.Assign):
        if result is None or isinstance(result, ast.Name):
            return []
        return [ast.copy_location(ast.Expr(result), last)]
    result = result or placed_at(ast.Constant(None), last)
    if [ast.unparse(target) for target in statement.targets] == [ast.unparse(result)]:
        return []  # It would be `x = x`.
    # Where nothing is left to compute, the statement is no longer one at which the bug can show.
    at = statement.targets[0] if isinstance(result, ast.Name | ast.Constant) else last
    return [ast.copy_location(ast.Assign(statement.targets, result), at)]


def _clashing_variables(names: Names, function: ast.FunctionDef, call: ast.Call) -> list[Variable]:
    """Returns the function's variables whose names are in use around the call."""
    here = names.scope(call)
    scopes_around = (here, *names.ancestors(here))
    in_use = {variable.name for variable in names.bindings if variable.scope in scopes_around}
    # A name that the calling statement assigns is free, unless the call itself reads it.
    assigned = set()
    for target in getattr(names.statement(call), "targets", []):
        parts = getattr(target, "elts", [target])
        assigned |= {part.id for part in parts if isinstance(part, ast.Name)}
    in_use -= assigned - {name.id for name in names.own_names(call)}
    return [
        variable
        for variable in names.bindings
        if variable.scope is function and variable.name in in_use
    ]


def _would_be_shadowed(names: Names, function: ast.FunctionDef, call: ast.Call) -> bool:
    """Says whether a variable beside the call would hide one that the function gets further out."""
    here = names.scope(call)
    if here is names.tree:
        return False
    from_further_out = set()
    for node in ast.walk(function):
        variable = names.variable.get(node)
        if variable and node is not function and variable.scope not in (function, here, None):
            from_further_out.add(variable.name)
    return any(scope is here and name in from_further_out for scope, name in names.bindings)


# Questions that all three passes ask.


def _free_name(names: Names, wanted: str) -> str:
    """Returns `wanted`, with a number added if the script uses that name already."""
    taken = {name for scope, name in (*names.bindings, *names.reads) if scope is not None}
    name = wanted
    number = 1
    while name in taken:
        number += 1
        name = f"{wanted}_{number}"
    return name


def _calls(names: Names, function: Function) -> list[ast.Call]:
    """Returns the calls of a function. For `__init__`, they are the calls of its class."""
    callee = names.parent[function] if function.name == "__init__" else function
    calls = []
    for read in names.reads_of(callee):
        parent = names.parent[read]
        if isinstance(parent, ast.Call) and parent.func is read:
            calls.append(parent)
    return calls


def _parameters(names: Names, function: Function) -> list[ast.arg]:
    """Returns the named parameters that a call gives, in order. `self` is not among them."""
    positional = [*function.args.posonlyargs, *function.args.args]
    is_static = any(is_name(decorator, "staticmethod") for decorator in function.decorator_list)
    if isinstance(names.parent[function], ast.ClassDef) and not is_static:
        positional = positional[1:]
    return positional + function.args.kwonlyargs


def _defaults(function: Function) -> dict[ast.arg, ast.expr]:
    signature = function.args
    positional = signature.posonlyargs + signature.args
    # The defaults belong to the last parameters.
    defaults = dict(zip(reversed(positional), reversed(signature.defaults), strict=False))
    for parameter, default in zip(signature.kwonlyargs, signature.kw_defaults, strict=True):
        if default:
            defaults[parameter] = default
    return defaults


def _arguments(names: Names, function: Function, call: ast.Call) -> dict[ast.arg, ast.expr]:
    """Returns what a call passes for each parameter, by position or by keyword."""
    parameters = _parameters(names, function)
    arguments = dict(zip(parameters, call.args, strict=False))
    by_keyword = {keyword.arg: keyword.value for keyword in call.keywords}
    for parameter in parameters:
        if parameter.arg in by_keyword:
            arguments[parameter] = by_keyword[parameter.arg]
    return arguments
