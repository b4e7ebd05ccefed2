"""Changes to a script's files, shown as a diff. The files themselves are never written."""

from __future__ import annotations

import ast
import difflib
import itertools
import re
import textwrap
from collections.abc import Sequence

from harness.advice.snippets import IMPORTS
from harness.advice.source import Source, Unfit

_INDENT = "    "


class Edits:
    """To one file. Each is given in the file's own positions, whatever the others do."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self._edits: list[tuple[int, int, str]] = []
        self._defined: list[str] = []
        self._names: set[str] = set()
        #: The keywords and parameters that calls and functions have been given.
        self._added: set[tuple[ast.AST, str]] = set()

    def fresh(self, name: str) -> str:
        """A name that the script does not use."""
        names = itertools.chain([name], (f"{name}_{n}" for n in itertools.count(2)))
        found = next(x for x in names if not self.source.uses(x) and x not in self._names)
        self._names.add(found)
        return found

    def replace(self, node: ast.expr | ast.stmt, code: str) -> None:
        self._add(*self.source.span(node), code)

    def surround(self, node: ast.expr, form: str) -> None:
        """`form` has `{}` for the expression, which other edits may still change."""
        (start, end), (opening, closing) = self.source.span(node), form.split("{}")
        self._add(start, start, opening)
        self._add(end, end, closing)

    def set_keyword(self, call: ast.Call, name: str, code: str) -> None:
        if given := [each.value for each in call.keywords if each.arg == name]:
            self.replace(given[0], code)
            return
        spans = [self.source.span(each) for each in call.args]
        spans += [self.source.span(each) for each in call.keywords]
        end = self.source.span(call)[1] - 1
        if spans and max(spans)[1] > end:
            # A lone generator shares the call's brackets.
            self.surround(call.args[0], f"({{}}, {name}={code})")
            return
        # The last argument may stand in brackets of its own.
        last = max(spans)[1] if spans else end
        closers = re.match(rb"(\s*\))*", self.source.data[last:end])
        last += closers.end() if closers else 0
        if (call, name) not in self._added:
            has_one = bool(spans) or any(node is call for node, _ in self._added)
            self._add(last, last, ", " * has_one + f"{name}={code}")
            self._added.add((call, name))

    def add_parameter(self, function: ast.FunctionDef, name: str) -> None:
        own = function.args
        if own.defaults or own.vararg or own.kwarg or own.kwonlyargs or own.posonlyargs:
            raise Unfit
        start = self.source.data.index(b"(", self.source.span(function)[0]) + 1
        at = self.source.span(own.args[-1])[1] if own.args else start
        if (function, name) not in self._added:
            has_one = bool(own.args) or any(node is function for node, _ in self._added)
            self._add(at, at, ", " * has_one + name)
            self._added.add((function, name))

    def before(self, statement: ast.stmt, code: str) -> None:
        start, indent = self.source.span(statement)[0], self._on_its_own_line(statement)
        self._add(start, start, f"{textwrap.indent(code, indent).lstrip()}\n{indent}")

    def after(self, statement: ast.stmt, code: str) -> None:
        end, indent = self.source.span(statement)[1], self._on_its_own_line(statement)
        comment = re.match(rb"[ \t]*(#.*)?(?=\n)", self.source.data[end:])
        end += comment.end() if comment else 0
        self._add(end, end, f"\n{textwrap.indent(code, indent)}")

    def put_under(self, header: str, statements: Sequence[ast.stmt]) -> None:
        """Make neighbouring statements the body of a `with` or an `if`."""
        self.before(statements[0], header)
        for statement in statements:
            self._on_its_own_line(statement)
            start, end = self.source.span(statement)
            self._add(start, start, _INDENT)
            for line in re.compile(rb"\n[ \t]*(?=\S)").finditer(self.source.data, start, end):
                self._add(line.end(), line.end(), _INDENT)

    def define(self, *snippets: str) -> None:
        """Below the imports, unless the script has them already."""
        for snippet in snippets:
            name = re.search(r"(?m)^(?:def |class )?(\w+)(?=\(| = )", snippet)
            if snippet not in self._defined and not (name and self.source.uses(name[1])):
                self._defined.append(snippet)

    def _add(self, start: int, end: int, code: str) -> None:
        if start == end or (start, end, code) not in self._edits:
            self._edits.append((start, end, code))

    def _leading(self, statement: ast.stmt) -> str:
        start = self.source.span(statement)[0]
        return self.source.data[start - statement.col_offset : start].decode()

    def _on_its_own_line(self, statement: ast.stmt) -> str:
        """Splits `a; b` and `if a: b`, and returns the statement's indentation."""
        source, block = self.source, self.source.block(statement)
        if source.data.startswith(b"elif", source.span(statement)[0]):
            raise Unfit
        indent = self._leading(block[0])
        if indent.strip():
            indent = indent[: len(indent) - len(indent.lstrip())] + _INDENT
        for each in block:
            shares = each.lineno in (statement.lineno, statement.end_lineno)
            if shares and self._leading(each).strip():
                start = source.span(each)[0]
                self._add(len(source.data[:start].rstrip(b"; \t")), start, f"\n{indent}")
        return indent

    def _top(self) -> list[tuple[int, int, str]]:
        """The imports that the new lines need, and the definitions."""
        source, new = self.source, "\n".join([*self._defined, *(x[2] for x in self._edits)])
        imports = (ast.Import, ast.ImportFrom)
        # Those that come before the first definition or change.
        limit = min(start for start, _, _ in self._edits)
        early = [x for x in source.tree.body if source.span(x)[1] < limit]
        early = list(itertools.takewhile(lambda x: not hasattr(x, "decorator_list"), early))
        leading = [x for x in early if isinstance(x, imports)]
        have = {alias.asname or alias.name for each in leading for alias in each.names}
        lines = [
            line
            for name, line in IMPORTS.items()
            if name not in have and re.search(rf"(?<![\w.]){name}(\.\w|\()", new)
        ]
        text = "\n\n\n".join(filter(None, ["\n".join(lines), *self._defined]))
        if not text:
            return []
        text = "\n\n" * (not lines) + text + "\n" * bool(self._defined)
        at = source.data.index(b"\n", source.span(leading[-1])[1]) + 1 if leading else 0
        return [(at, at, f"{text}\n")]

    def result(self) -> str:
        pieces, done = [], 0
        for start, end, code in sorted([*self._top(), *self._edits], key=lambda edit: edit[:2]):
            if start < done:
                raise Unfit
            pieces += [self.source.data[done:start], code.encode()]
            done = end
        text = b"".join([*pieces, self.source.data[done:]]).decode()
        try:
            ast.parse(text)
        except SyntaxError:
            raise Unfit from None
        return text

    def diff(self) -> list[str]:
        if not self._edits:
            return []
        old, new, name = self.source.text, self.result(), self.source.name
        before, after = (text.split("\n")[:-1] for text in (old, new))
        return list(difflib.unified_diff(before, after, name, name, n=1, lineterm=""))


class Patch(dict[Source, Edits]):
    def __missing__(self, source: Source) -> Edits:
        return self.setdefault(source, Edits(source))

    def diff(self) -> str:
        return "\n".join(line for edits in self.values() for line in edits.diff())
