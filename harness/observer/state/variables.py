"""Finds every variable that the thread which trains can reach, and names it as the script does.

The walk goes out from locals and globals, the script's own first, through attributes, closures and
small containers. It reads dictionaries and slots directly, so it runs no property of the user's.
"""

from __future__ import annotations

import contextlib
import functools
import itertools
import os
import sys
import types
from collections.abc import Iterator
from typing import Any, NamedTuple

from .. import helpers
from . import values

#: A snapshot ends after so many objects, and says that it left the rest out.
_MOST_OBJECTS = 3000
_MOST_DEPTH = 14
#: Of a container with more items than this, only the size is kept.
_MOST_ITEMS, _MOST_KEYS = 16, 128
_IS_A_FUNCTION = 1
_OURS = __name__.partition(".")[0]
_PLAIN = (type(None), str, bytes, type, types.ModuleType, types.BuiltinFunctionType, os.PathLike)
#: Their objects hold nothing that is learnt. An optimizer's state is judged as a known part.
_PLUMBING = (
    *("threading", "multiprocessing", "logging", "_io", "socket", "subprocess", "asyncio", "queue"),
    *("concurrent", "pathlib", "enum", "typing", "tqdm", "rich", "weakref", "_thread", _OURS),
    *("torch.optim.", "torch.distributed", "torch.utils.tensorboard", "gymnasium.spaces", "orbax"),
)
#: The generators that a library keeps for the whole process.
_SHARED = {"random": ("random", "_inst"), "numpy.random": ("numpy.random.mtrand", "_rand")}
_SHARED["torch's generator"] = ("torch", "default_generator")


class Variable(NamedTuple):
    #: Such as `agent.memory`. A local with the name of an outer one has its function's before it.
    name: str
    value: Any
    #: The variable whose value holds it; or else its frame, or the globals.
    owner: Any
    key: Any
    #: `env` if an env holds it, and `module` for a tensor of a torch module.
    within: str = ""
    depth: int = 0


class Walk:
    def __init__(self) -> None:
        #: Whether there were more objects than a snapshot may visit.
        self.is_cut = False
        #: The script's own source files that are running.
        self.files: list[str] = []

    def __iter__(self) -> Iterator[Variable]:
        """The nearest first. An object has each of its names, and its parts only the nearest.

        An item counts as further off than an attribute. A loaded checkpoint is a dict that holds
        the same objects as the script does, and they must keep the names that they had without it.
        """
        waiting: list[list[Variable]] = [[] for _ in range(_MOST_DEPTH + 3)]
        waiting[0], seen, count = list(self._roots()), set(), 0
        for variable in itertools.chain.from_iterable(waiting[: _MOST_DEPTH + 1]):
            if (count := count + 1) > _MOST_OBJECTS:
                self.is_cut = True
                return
            yield variable
            if type(variable.value) not in (int, float, bool) and id(variable.value) not in seen:
                seen.add(id(variable.value))
                # Another thread may change a container while it is read.
                with contextlib.suppress(RuntimeError):
                    for inner in _inside(variable):
                        waiting[inner.depth].append(inner)

    def _scopes(self) -> list[tuple[str, Any, dict[str, Any]]]:
        """For each: its name, what holds its variables, and those. The outermost comes first."""
        frames, frame = [], sys._getframe(1)
        while frame:
            if not str(frame.f_globals.get("__name__")).startswith(_PLUMBING):
                frames.append(frame)
            frame = frame.f_back  # type: ignore[assignment]
        own = [frame for frame in reversed(frames) if helpers.is_own(frame.f_code.co_filename)]
        self.files = list(dict.fromkeys(frame.f_code.co_filename for frame in own))
        scopes: list[tuple[str, Any, dict[str, Any]]] = []
        for names in {id(frame.f_globals): frame.f_globals for frame in own}.values():
            scopes.append((names.get("__name__", ""), names, names.copy()))
        for frame in (*own, *(frame for frame in reversed(frames) if frame not in own)):
            if frame.f_code.co_flags & _IS_A_FUNCTION:
                scopes.append((frame.f_code.co_name, frame, _locals_of(frame)))
        return scopes

    def _roots(self) -> Iterator[Variable]:
        taken = set()
        for scope, owner, names in self._scopes():
            for key, value in names.items():
                if _may_hold_state(value) and not key.startswith(("__", ".")):
                    yield Variable(f"{scope}:{key}" if key in taken else key, value, owner, key)
                    taken.add(key)
        for name, (module, attribute) in _SHARED.items():
            if found := getattr(sys.modules.get(module), "__dict__", {}).get(attribute):
                yield Variable(name, found, None, None)


def _locals_of(frame: types.FrameType) -> dict[str, Any]:
    shared = frame.f_locals
    copy = dict(shared)
    # Before Python 3.13 the frame keeps that dict, which would keep its values alive. If the script
    # has called `locals()`, it has the same one.
    if type(shared) is dict and sys.getrefcount(shared) <= 3 and not frame.f_trace:
        shared.clear()
    return copy


def _may_hold_state(value: Any) -> bool:
    kind: Any = type(value)
    return _is_of_interest(kind)


@functools.lru_cache(maxsize=4096)
def _is_of_interest(kind: Any) -> bool:
    module = str(type.__getattribute__(kind, "__module__"))
    is_schedule = module.startswith("torch.optim.lr_scheduler")
    return is_schedule or not (issubclass(kind, _PLAIN) or module.startswith(_PLUMBING))


@functools.lru_cache(maxsize=4096)
def _is_an_env(kind: Any) -> bool:
    return all(any(name in vars(base) for base in kind.__mro__) for name in ("step", "reset"))


def _inside(outer: Variable) -> list[Variable]:
    value = outer.value
    kind: Any = type(value)
    within = outer.within or "env" * _is_an_env(kind)
    is_module = values.is_a(value, "torch.nn", "Module")
    found = []
    for suffix, key, item in _items_of(value, is_module):
        if _may_hold_state(item):
            place = "module" if is_module and values.is_a(item, "torch", "Tensor") else within
            depth = outer.depth + 1 + suffix.startswith("[")
            found.append(Variable(outer.name + suffix, item, outer, key, place, depth))
    return found


def _items_of(value: Any, is_module: bool) -> Iterator[tuple[str, Any, Any]]:
    """For each: what its name adds to its owner's, its key there, and itself."""
    kind = type(value)
    if issubclass(kind, dict):
        for key, item in list(dict.items(value)) if dict.__len__(value) <= _MOST_KEYS else ():
            if type(key) in (str, int):
                yield f"[{key!r}]", key, item
    elif issubclass(kind, (list, tuple)):
        base = list if issubclass(kind, list) else tuple
        fields = getattr(kind, "_fields", ())
        items = list(base.__iter__(value)) if base.__len__(value) <= _MOST_ITEMS else []
        for place, item in enumerate(items):
            yield f".{fields[place]}" if fields else f"[{place}]", place, item
    elif kind is types.FunctionType:
        cells = value.__closure__ if helpers.is_own(value.__code__.co_filename) else None
        for name, cell in zip(value.__code__.co_freevars, cells or ()):
            with contextlib.suppress(ValueError):
                yield f".{name}", cell, cell.cell_contents
    elif not kind.__module__.startswith(("jax", "numpy", "random")) and not values.is_a(
        value, "torch", "Tensor"
    ):
        for name, item in _attributes(value, is_module).items():
            yield f".{name}", name, item


def _attributes(value: Any, is_module: bool) -> dict[str, Any]:
    kind: Any = type(value)
    found = {}
    if kind.__dictoffset__:
        with contextlib.suppress(AttributeError, TypeError):
            found = dict(object.__getattribute__(value, "__dict__"))
    for name, slot in _slots_of(kind):
        with contextlib.suppress(AttributeError):
            found[name] = slot.__get__(value)
    if is_module:
        held = [found.get(name, {}) for name in ("_parameters", "_buffers", "_modules")]
        found = {name: item for name, item in found.items() if name not in _module_plumbing()}
        found.update(pair for each in held for pair in each.items())
    return {name: item for name, item in found.items() if type(name) is str}


@functools.lru_cache(maxsize=4096)
def _slots_of(kind: Any) -> list[tuple[str, Any]]:
    declaring = (vars(base) for base in kind.__mro__ if "__slots__" in vars(base))
    members = (pair for names in declaring for pair in names.items())
    return [(name, slot) for name, slot in members if type(slot) is types.MemberDescriptorType]


@functools.cache
def _module_plumbing() -> set[str]:
    """What torch keeps in every module."""
    return set(vars(sys.modules["torch.nn"].Module()))
