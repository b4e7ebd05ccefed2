"""One file of the user's script, parsed and never run."""

from __future__ import annotations

import ast
import contextlib
import itertools
import tokenize
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TypeVar, Union

T = TypeVar("T")
Scope = Union[ast.Module, ast.FunctionDef]
LOOPS = (ast.For, ast.While)


class Unfit(Exception):
    """The script is written in a way that we cannot make a patch for."""


def first(found: Iterable[T]) -> T:
    for each in found:
        return each
    raise Unfit


def name_of(call: ast.Call) -> str:
    """`save` for both `save(...)` and `torch.save(...)`."""
    return str(getattr(call.func, "attr", getattr(call.func, "id", "")))


def receiver(call: ast.Call) -> ast.expr:
    if not isinstance(call.func, ast.Attribute):
        raise Unfit
    return call.func.value


def variable_called(call: ast.Call) -> ast.expr:
    """The same, where it can be named again: `trainer`, but not `Trainer()`."""
    if calls_in(receiver(call)):
        raise Unfit
    return receiver(call)


def argument(call: ast.Call, place: int | None, *keywords: str) -> ast.expr | None:
    given = [each.value for each in call.keywords if each.arg in keywords]
    return next(iter(given or (call.args[place:] if place is not None else [])), None)


def calls_in(node: ast.AST, *names: str) -> list[ast.Call]:
    """In the order of the text. With no names, all of them."""
    found = [each for each in ast.walk(node) if isinstance(each, ast.Call)]
    return sorted((call for call in found if not names or name_of(call) in names), key=position)


def position(node: ast.AST) -> tuple[int, int]:
    return getattr(node, "lineno", 0), getattr(node, "col_offset", 0)


def shown(path: str | Path) -> str:
    """Relative to the working folder, if it is in it."""
    with contextlib.suppress(ValueError):
        return Path(path).relative_to(Path.cwd()).as_posix()
    return str(path)


class Source:
    def __init__(self, path: Path) -> None:
        self.path, self.name = path, shown(path)
        try:
            with tokenize.open(path) as file, warnings.catch_warnings():
                warnings.simplefilter("ignore")
                self.text = file.read().removesuffix("\n") + "\n"
                self.tree = ast.parse(self.text)
        except (OSError, SyntaxError, ValueError, RecursionError):
            raise Unfit from None
        #: Python counts a node's columns in these.
        self.data = self.text.encode()
        self._starts = [0, *itertools.accumulate(map(len, self.data.splitlines(keepends=True)))]
        self.nodes = sorted(ast.walk(self.tree), key=position)
        self.parents = {child: node for node in self.nodes for child in ast.iter_child_nodes(node)}

    def span(self, node: ast.expr | ast.stmt | ast.arg | ast.keyword) -> tuple[int, int]:
        end = self._starts[(node.end_lineno or 1) - 1] + (node.end_col_offset or 0)
        return self._starts[node.lineno - 1] + node.col_offset, end

    def code(self, node: ast.expr | ast.stmt) -> str:
        """As the user wrote it, or else on one line."""
        start, end = self.span(node)
        written = self.data[start:end].decode()
        return ast.unparse(node) if "\n" in written else written

    def place(self, node: ast.AST) -> str:
        return f"{self.name}:{position(node)[0]}"

    def ancestors(self, node: ast.AST) -> Iterator[ast.AST]:
        """The nearest first."""
        while node in self.parents:
            yield (node := self.parents[node])

    def statement(self, node: ast.AST) -> ast.stmt:
        return first(x for x in (node, *self.ancestors(node)) if isinstance(x, ast.stmt))

    def scope(self, node: ast.AST) -> Scope:
        return first(
            x for x in self.ancestors(node) if isinstance(x, (ast.Module, ast.FunctionDef))
        )

    def class_of(self, node: ast.AST) -> str | None:
        return next((x.name for x in self.ancestors(node) if isinstance(x, ast.ClassDef)), None)

    def block(self, statement: ast.stmt) -> list[ast.stmt]:
        """The statements that it is one of."""
        fields = (value for _, value in ast.iter_fields(self.parents[statement]))
        return first(value for value in fields if isinstance(value, list) and statement in value)

    def beside(self, node: ast.AST, other: ast.AST) -> ast.stmt:
        """The statement that holds `node`, in the innermost block that also holds `other`."""
        others = {other, *self.ancestors(other)}
        own = (x for x in (node, *self.ancestors(node)) if isinstance(x, ast.stmt))
        return first(x for x in own if others.intersection(self.block(x)))

    def calls_at(self, line: int) -> list[ast.Call]:
        return [x for x in calls_in(self.tree) if x.lineno <= line <= (x.end_lineno or x.lineno)]

    def callers(self, scope: Scope) -> list[ast.Call]:
        """By its name. A library's function of the same name is not the script's."""
        if isinstance(scope, ast.Module):
            return []
        owner = self.class_of(scope)
        name = owner if owner and scope.name == "__init__" else scope.name
        is_method = bool(owner) and name != owner
        return [
            call
            for call in calls_in(self.tree, name)
            if isinstance(call.func, ast.Attribute) == is_method
            and not (is_method and self.is_imported(ast.unparse(call.func).partition(".")[0]))
            and scope not in self.ancestors(call)
        ]

    def function_of(self, call: ast.Call) -> ast.FunctionDef | None:
        """The function of this file that it calls."""
        own = (x for x in self.nodes if isinstance(x, ast.FunctionDef) and x.name == name_of(call))
        return next((each for each in own if call in self.callers(each)), None)

    def is_imported(self, name: str) -> bool:
        imports = (node for node in self.nodes if isinstance(node, ast.alias))
        return any((each.asname or each.name).partition(".")[0] == name for each in imports)

    def uses(self, name: str) -> bool:
        return self.is_imported(name) or any(
            name in (getattr(node, field, None) for field in ("id", "name", "arg"))
            for node in self.nodes
            if not isinstance(node, ast.keyword)
        )
