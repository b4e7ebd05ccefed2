"""Where a value in a script comes from, as far as its own file shows."""

from __future__ import annotations

import ast
import copy
from collections.abc import Iterator
from typing import NamedTuple

from harness.advice.source import LOOPS, Scope, Source, Unfit, argument, first


class Binding(NamedTuple):
    """A place that gives a variable, or an attribute, a value."""

    source: Source
    name: str
    value: ast.expr
    statement: ast.stmt


def bindings(source: Source) -> Iterator[Binding]:
    """In the order of the text."""
    for node in source.nodes:
        if isinstance(node, ast.Assign):
            pairs = [(target, node.value) for target in node.targets]
        elif isinstance(node, (ast.AnnAssign, ast.NamedExpr)) and node.value:
            pairs = [(node.target, node.value)]
        elif isinstance(node, ast.For):
            pairs = [(node.target, node.iter)]
        elif isinstance(node, ast.With):
            pairs = [(x.optional_vars, x.context_expr) for x in node.items if x.optional_vars]
        else:
            continue
        for target, value in pairs:
            for name, part in _unpacked(target, value):
                yield Binding(source, name, part, source.statement(node))


def _unpacked(target: ast.expr, value: ast.expr) -> Iterator[tuple[str, ast.expr]]:
    if not isinstance(target, (ast.Tuple, ast.List)):
        yield ast.unparse(target), value
        return
    matches = isinstance(value, ast.Tuple) and len(value.elts) == len(target.elts)
    for place, each in enumerate(target.elts):
        yield from _unpacked(each, value.elts[place] if matches else value)  # type: ignore[attr-defined]


def parameters(scope: Scope) -> list[str]:
    if isinstance(scope, ast.Module):
        return []
    return [x.arg for x in (*scope.args.posonlyargs, *scope.args.args, *scope.args.kwonlyargs)]


def passed(source: Source, scope: Scope, call: ast.Call, name: str) -> ast.expr | None:
    """What a call gives for one of a function's parameters."""
    place = parameters(scope).index(name) - bool(source.class_of(scope))
    return getattr(call.func, "value", None) if place < 0 else argument(call, place, name)


def home(source: Source, name: str, seen_from: ast.AST) -> Scope | None:
    """The scope whose variable that name stands for."""
    scopes = {source.scope(each.statement) for each in bindings(source) if each.name == name}
    for scope in source.ancestors(seen_from):
        if isinstance(scope, (ast.Module, ast.FunctionDef)):
            declared = (x.names for x in scope.body if isinstance(x, (ast.Global, ast.Nonlocal)))
            is_outer = any(name in names for names in declared)
            if (scope in scopes and not is_outer) or name in parameters(scope):
                return scope
    return None


def values(source: Source, node: ast.expr) -> list[ast.expr]:
    """What a name or an attribute is given, and what a function of the script returns."""
    if isinstance(node, ast.Call):
        inner = ast.walk(source.function_of(node) or node)
        return [each.value for each in inner if isinstance(each, ast.Return) and each.value]
    found = [each for each in bindings(source) if each.name == ast.unparse(node)]
    if not isinstance(node, ast.Name):
        return [each.value for each in found]
    if (scope := home(source, node.id, node)) is None:
        return []
    given = [each.value for each in found if source.scope(each.statement) is scope]
    if node.id in parameters(scope):
        given += filter(None, (passed(source, scope, x, node.id) for x in source.callers(scope)))
    return given


def origins(source: Source, node: ast.expr) -> list[ast.AST]:
    """Every expression that flows into this one, the nearest first."""
    found = list(ast.walk(node))
    for each in found:
        if isinstance(each, (ast.Name, ast.Attribute, ast.Call)):
            found += [
                x for value in values(source, each) for x in ast.walk(value) if x not in found
            ]
    return found


def way_to(source: Source, node: ast.AST) -> Iterator[ast.AST]:
    """The node, the call of its function, the call of that one's, and so on. Loops come first."""
    seen = set()
    while node not in seen:
        yield node
        seen.add(node)
        callers = source.callers(source.scope(node))
        node = max(callers, key=lambda call: bool(loops_around(source, call)), default=node)


def loops_around(source: Source, node: ast.AST) -> list[ast.For | ast.While]:
    """Those of its own function, the innermost first."""
    loops = (each for each in source.ancestors(node) if isinstance(each, LOOPS))
    return [loop for loop in loops if source.scope(loop) is source.scope(node)]


def training_loop(source: Source, node: ast.AST) -> ast.For | ast.While:
    """The outermost loop of the nearest function that runs this node again and again."""
    return first(loops[-1] for x in way_to(source, node) if (loops := loops_around(source, x)))


def before_loop(source: Source, node: ast.expr, loop: ast.stmt, depth: int = 0) -> ast.expr:
    """The same expression in the names that stand before a loop, or in the loop's counter."""
    outer = {source.scope(loop), *source.ancestors(loop)}
    if isinstance(node, ast.Name) and (scope := home(source, node.id, node)):
        given = values(source, node)
        is_counter = isinstance(loop, ast.For) and given == [loop.iter]
        is_inner = bool(given) and all(loop in source.ancestors(each) for each in given)
        if (scope in outer and not is_inner) or is_counter:
            return node
        if len({ast.dump(each) for each in given}) != 1 or depth > 8:
            raise Unfit
        return before_loop(source, given[0], loop, depth + 1)
    changed = copy.copy(node)
    for field, value in ast.iter_fields(node):
        if isinstance(value, list):
            setattr(changed, field, [x and before_loop(source, x, loop, depth) for x in value])
        elif isinstance(value, (ast.expr, ast.keyword)):
            setattr(changed, field, before_loop(source, value, loop, depth))  # type: ignore[arg-type]
    return changed
