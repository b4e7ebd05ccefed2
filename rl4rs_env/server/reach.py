"""What an env's code can reach outside the env: the data that it shares, and all that is hidden.

There is no list of places in which state may lie. The names in the code are followed wherever they
lead. Whatever is neither the user's Python nor known to keep no state counts as hidden.
"""

from __future__ import annotations

import builtins
import dis
import functools
import os
import re
import sys
import sysconfig
import types
from collections import deque
from collections.abc import Collection, Iterator
from typing import Any

#: Their functions and classes act only on what they are given. Native parts have a leading `_`.
_STATELESS = re.compile(
    r"""_?(abc|bisect|builtins|cmath|collections|contextlib|copy|copyreg|dataclasses|enum
    |fractions|functools|gymnasium|heapq|itertools|json|logging|math|numbers|numpy|operator|random
    |re|reprlib|rl4rs_env|statistics|string|struct|types|typing|warnings)(\.|$)
    |.*\.cython_function_or_method$  # Only the type: each such function has its own module.
    |time\.sleep$|_?thread(ing)?\.(allocate_lock|R?[Ll]ock)$""",
    re.VERBOSE,
)
#: The exceptions, which lead to files or to code that is named only at run time.
_WAYS_OUT = re.compile(
    r"""builtins\.(__import__|eval|exec|globals|input)$|functools\._lru_cache_wrapper$
    |numpy\.(.*\.)?(ctypeslib\..*|fromfile|fromregex|genfromtxt|load\w*|\w*memmap|save\w*)$""",
    re.VERBOSE,
)
#: These have a global generator, whose use only a global name shows.
_WITH_GENERATORS = ("numpy", "random")
_STANDARD_LIBRARY = os.path.normcase(sysconfig.get_path("stdlib"))
_LOADS_GLOBAL = ("LOAD_GLOBAL", "LOAD_NAME", "STORE_GLOBAL", "DELETE_GLOBAL")
_USES_ATTRIBUTE = ("LOAD_ATTR", "LOAD_METHOD", "STORE_ATTR", "DELETE_ATTR")
#: What may stand between a module and its attribute, as in `module.count += 1`.
_BETWEEN = ("COPY", "DUP_TOP", "EXTENDED_ARG")


class Reach:
    """Is told of each class and function that a walk meets, and finds what else to walk."""

    def __init__(self, packages: Collection[str]) -> None:
        #: The env's own packages, which are the user's even if they are installed.
        self._packages = packages
        self._met: dict[int, Any] = {}
        self._named: set[tuple[int, str]] = set()
        #: Globals and class attributes that are yet to be walked, with their names.
        self.shared: deque[tuple[str, Any]] = deque()
        #: The name of the first thing that may keep state out of sight.
        self.hidden: str | None = None
        self.met_users_code = False

    def meet(self, value: Any) -> None:
        if id(value) in self._met:
            return
        self._met[id(value)] = value
        if isinstance(value, types.ModuleType):
            self.hide(f"the module {value.__name__}")
        elif isinstance(value, type):
            self._meet_class(value)
        elif isinstance(value, types.FunctionType):
            if self._is_users(value.__globals__.get("__name__"), value.__qualname__):
                self._follow(value)
        elif callable(value) and not _is_method(value) and hasattr(value, "__name__"):
            module = getattr(value, "__module__", None) or type(value).__module__
            if self._is_users(module, value.__name__):  # A wrapper that is not a plain function.
                self.hide(f"{module}.{value.__name__}")

    def hide(self, name: str) -> None:
        self.hidden = self.hidden or name

    def _meet_class(self, kind: type) -> None:
        if not self._is_users(kind.__module__, kind.__qualname__):
            return
        for other in (type(kind), *kind.__bases__):
            self.meet(other)
        for name, value in list(vars(kind).items()):
            is_code = isinstance(value, (types.FunctionType, classmethod, staticmethod))
            # The server never renders. Data under the other names is Python's own.
            if name not in ("render", "_abc_impl") and (is_code or not name.startswith("__")):
                self.shared.append((f"{kind.__module__}.{kind.__qualname__}.{name}", value))

    def _follow(self, function: types.FunctionType) -> None:
        for first, *attributes in _names_in(function.__code__):
            if first == "import":
                [module] = attributes
                if module.startswith(_WITH_GENERATORS) or not _STATELESS.match(module):
                    self.hide(f"the module {module}")
                continue
            scope, name = function.__globals__, first
            if name not in scope:
                scope = vars(builtins)
            while attributes and isinstance(scope.get(name), types.ModuleType):
                module, name = scope[name], attributes.pop(0)
                scope = vars(module)
                if name not in scope and "__getattr__" in scope:  # It is made on demand.
                    scope = {"__name__": module.__name__, name: getattr(module, name, None)}
            if (id(scope), name) not in self._named and name in scope:
                self._met[id(scope)] = scope
                self._named.add((id(scope), name))
                self.shared.append((f"{scope.get('__name__')}.{name}", scope[name]))

    def _is_users(self, module: Any, name: str) -> bool:
        """Whether to follow this code. If not, it is hidden unless it is known to keep no state."""
        full = f"{module}.{name}"
        if _STATELESS.match(full) and not _WAYS_OUT.match(full):
            return False
        # Generated code, such as a named tuple's, is in no module.
        loaded = sys.modules.get(module)
        file = os.path.normcase(str(getattr(loaded, "__file__", None))) if loaded else "made.py"
        installed = file.startswith(_STANDARD_LIBRARY) or re.search(r"(site|dist)-packages", file)
        own = str(module).partition(".")[0] in self._packages and not _WAYS_OUT.match(full)
        if file.endswith(".py") and (own or not installed):
            self.met_users_code = True
            return True
        self.hide(full)
        return False


def _is_method(value: Any) -> bool:
    """A method's parts are walked in their turn. A native function's "object" is its module."""
    owner = getattr(value, "__self__", getattr(value, "__func__", None))
    return owner is not None and type(owner).__name__ not in ("module", "PyCapsule")


@functools.lru_cache(maxsize=4096)
def _names_in(code: types.CodeType) -> list[list[str]]:
    """Each global with the attributes that are taken of it, and `["import", module]`."""
    return list(_read(code))


def _read(code: types.CodeType) -> Iterator[list[str]]:
    chain: list[str] = []
    for each in dis.get_instructions(code):
        if chain and each.opname in _USES_ATTRIBUTE:
            chain.append(each.argval)
        elif each.opname not in _BETWEEN:
            if chain:
                yield chain
            chain = [each.argval] if each.opname in _LOADS_GLOBAL else []
        if each.opname == "IMPORT_NAME":
            yield ["import", each.argval]
        elif isinstance(each.argval, types.CodeType):
            yield from _read(each.argval)
