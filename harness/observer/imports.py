"""Running a function when a module has been imported, without importing it ourselves."""

from __future__ import annotations

import builtins
import sys
from collections.abc import Callable
from typing import Any

_waiting: dict[str, list[Callable[[Any], object]]] = {}


def when_imported(name: str, patch: Callable[[Any], object]) -> None:
    if name in sys.modules:
        patch(sys.modules[name])
        return
    _waiting.setdefault(name, []).append(patch)
    if _FINDER not in sys.meta_path:
        sys.meta_path.insert(0, _FINDER)


def when_asked_for(package: str, act: Callable[[], None]) -> None:
    """When the script imports it. A warm process has it already, whether or not it is wanted."""
    if package not in sys.modules:
        when_imported(package, lambda _: act())
        return
    usual = builtins.__import__

    def noticing(
        name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> Any:
        if any(f"{name}.{each}.".startswith(f"{package}.") for each in ("", *(fromlist or ()))):
            act()
            if builtins.__import__ is noticing:
                builtins.__import__ = usual
        return usual(name, globals, locals, fromlist, level)

    builtins.__import__ = noticing


class _Finder:
    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name not in _waiting:
            return None
        for finder in sys.meta_path:
            find = getattr(finder, "find_spec", None)
            spec = find(name, path, target) if find and finder is not self else None
            if spec is not None:
                if hasattr(spec.loader, "exec_module"):
                    spec.loader = _Loader(spec.loader)
                return spec
        return None


class _Loader:
    def __init__(self, loader: Any) -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        for patch in _waiting.pop(module.__spec__.name, ()):
            patch(module)


_FINDER: Any = _Finder()
