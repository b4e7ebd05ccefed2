"""Finds every variable that the thread which trains can reach, and names it as the script does.

The walk goes out from locals and globals, the script's own first, through attributes, closures and
small containers. It reads dictionaries and slots directly, so it runs no property of the user's.
"""

from __future__ import annotations

import collections
import contextlib
import enum
import functools
import gc
import itertools
import os
import re
import sys
import types
import weakref
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, cast

from .. import helpers
from . import values

#: A snapshot ends after so many objects, and says that it left the rest out.
_MOST_OBJECTS = 4000
_MOST_DEPTH = 14
#: Of a container with more items than this, only the size is kept.
_MOST_ITEMS, _MOST_KEYS = 16, 128
_IS_A_FUNCTION = 1
_LOWEST_ADDRESS = 2**32
_OURS = __name__.partition(".")[0]
#: A warm start runs the script from code in this folder.
_WARM = f"{helpers.HARNESS}run{os.sep}warm{os.sep}"
#: These hold nothing further.
_LEAVES = (int, float, bool, str, type(None))
_PLAIN = (bytes, type, types.ModuleType, types.BuiltinFunctionType, os.PathLike)
#: Their objects hold nothing that is learnt.
_PLUMBING = (
    *("threading", "multiprocessing", "logging", "_io", "socket", "subprocess", "asyncio", "queue"),
    *("concurrent", "pathlib", "typing", "tqdm", "rich", "weakref", "_thread", _OURS),
    *("torch.distributed", "torch.utils.tensorboard", "tensorboard", "orbax", "hydra."),
)
#: Of Gymnasium's spaces, and of the checker that it wraps each env in, only one attribute is state.
_ONLY = {"gymnasium.spaces.space.Space": "_np_random", ".PassiveEnvChecker": "env"}
#: These parts of a torch optimizer are not among its settings.
_NOT_SETTINGS = ("params", "state", "defaults")
#: What these kinds of callable are bound to.
_BOUND = {types.MethodType: ("__self__",), functools.partial: ("func", "args", "keywords")}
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
    #: `env` or `optimizer` if one holds it, `settings` for a torch optimizer's, and `module` for a
    #: parameter or a buffer of a torch module.
    within: str = ""
    depth: int = 0
    #: A nearer name of the same object.
    alias: str = ""

    @property
    def is_too_large(self) -> bool:
        """Whether it is a container whose items are not gone through."""
        base = values.container_of(self.value)
        most = _MOST_KEYS if base is dict else _MOST_ITEMS
        return bool(base and base.__len__(self.value) > most)


class Walk:
    def __init__(self, only: Iterable[str] | None = None) -> None:
        """With `only`, it goes straight to those variables, by way of their owners."""
        self._only = None if only is None else {x for name in only for x in _way_to(name)}
        #: Whether there were more objects than a snapshot may visit.
        self.is_cut = False
        #: The variables whose parts could not be listed.
        self.unread: list[str] = []
        #: The script's own source files that are running.
        self.files: list[str] = []
        #: By the name of a local or a global: its function or module.
        self.scopes: dict[str, str] = {}
        self._names: dict[int, str] = {}

    def name_of(self, value: Any) -> str:
        """The nearest. Empty if the walk has not come to it."""
        return self._names.get(id(value), "")

    def __iter__(self) -> Iterator[Variable]:
        """The nearest first. An object has each of its names, and its parts only the nearest.

        An item counts as further off than an attribute. A loaded checkpoint is a dict that holds
        the same objects as the script does, and they must keep the names that they had without it.
        """
        waiting: list[list[Variable]] = [[] for _ in range(_MOST_DEPTH + 3)]
        waiting[0], count = list(self._roots()), 0
        (names := self._names).clear()
        for variable in itertools.chain.from_iterable(waiting[: _MOST_DEPTH + 1]):
            if self._only is not None and variable.name not in self._only:
                continue
            if (count := count + 1) > _MOST_OBJECTS:
                self.is_cut = True
                return
            is_a_leaf = type(variable.value) in _LEAVES
            # Equal numbers may be one object. Two are one variable only if closures share it.
            held = variable.key if is_a_leaf else variable.value
            if is_a_leaf and type(held) is not types.CellType:
                yield variable
            elif id(held) in names and self._only is None:
                yield variable._replace(alias=names[id(held)])
            else:
                yield variable
                names[id(held)] = variable.name
                try:
                    for inner in _inside(variable, by_name=self._only is not None):
                        waiting[inner.depth].append(inner)
                except RuntimeError:
                    # Another thread may change a container while it is read.
                    continue
                except Exception:
                    # What we do not understand is no reason to break its training.
                    self.unread.append(variable.name)

    def _scopes(self) -> list[tuple[str, Any, dict[str, Any]]]:
        """For each: its name, what holds its variables, and those. The outermost comes first."""
        frames, frame = [], sys._getframe(1)
        while frame and not frame.f_code.co_filename.startswith(_WARM):
            if not str(frame.f_globals.get("__name__")).startswith(_PLUMBING):
                frames.append(frame)
            frame = frame.f_back  # type: ignore[assignment]
        own = [frame for frame in reversed(frames) if helpers.is_own(frame.f_code.co_filename)]
        self.files = list(dict.fromkeys(frame.f_code.co_filename for frame in own))
        scopes: list[tuple[str, Any, dict[str, Any]]] = []
        for names in {id(frame.f_globals): frame.f_globals for frame in own}.values():
            scopes.append((names.get("__name__", ""), names, names.copy()))
        others = (frame for frame in reversed(frames) if frame not in own)
        # An env's wrappers are on the stack at one snapshot and not at another.
        for frame in (*own, *itertools.takewhile(lambda each: not _steps_an_env(each), others)):
            if frame.f_code.co_flags & _IS_A_FUNCTION:
                scopes.append((frame.f_code.co_name, frame, _lasting_locals_of(frame)))
        running = {id(frame.f_globals) for frame in own}
        imported = (
            _own_module_of(x) for _, _, names in scopes[: len(running)] for x in names.values()
        )
        for names in {id(x): x for x in imported if x and id(x) not in running}.values():
            scopes.append((names["__name__"], names, names.copy()))
        return scopes

    def _roots(self) -> Iterator[Variable]:
        (taken := self.scopes).clear()
        for scope, owner, names in self._scopes():
            for key, value in names.items():
                if _may_hold_state(value) and not key.startswith(("__", ".")):
                    name = key
                    # Two running functions may have one name too, such as `wrapper`.
                    while name in taken:
                        name = f"{scope}:{name}"
                    taken[name] = scope
                    yield Variable(name, value, owner, key)
        for name, (module, attribute) in _SHARED.items():
            if found := getattr(sys.modules.get(module), "__dict__", {}).get(attribute):
                yield Variable(name, found, None, None)


def _way_to(name: str) -> list[str]:
    return [name[: mark.start()] for mark in re.finditer(r"[.\[]|$", name)]


def _own_module_of(value: Any) -> dict[str, Any] | None:
    """The globals of a module of the script's own, given itself or a function or class of it."""
    if issubclass(type(value), type):
        value = sys.modules.get(str(type.__getattribute__(value, "__module__")))
    if type(value) not in (types.FunctionType, types.ModuleType):
        return None
    names: dict[str, Any] = value.__globals__ if callable(value) else value.__dict__
    file = names.get("__file__")
    is_own = type(file) is str and helpers.is_own(file)
    return names if is_own and not str(names.get("__name__")).startswith(_PLUMBING) else None


def _steps_an_env(frame: types.FrameType) -> bool:
    if not frame.f_code.co_name.startswith("step"):
        return False
    kind: Any = type(_locals_of(frame).get("self"))
    return _stands_for(kind) == "env"


def _locals_of(frame: types.FrameType) -> dict[str, Any]:
    shared = frame.f_locals
    copy = dict(shared)
    # Before Python 3.13 the frame keeps that dict, which would keep its values alive. If the script
    # has called `locals()`, it has the same one.
    if type(shared) is dict and sys.getrefcount(shared) <= 3 and not frame.f_trace:
        shared.clear()
    return copy


def _lasting_locals_of(frame: types.FrameType) -> dict[str, Any]:
    """Those of an env's `step`, such as the action, are gone when it returns."""
    names = _locals_of(frame)
    return {"self": names["self"]} if _steps_an_env(frame) else names


def _may_hold_state(value: Any) -> bool:
    kind: Any = type(value)
    if kind is list and value and type(value[-1]) is weakref.ref:
        # It only points at what others hold.
        return False
    return _is_of_interest(kind) or (issubclass(kind, type) and bool(_own_module_of(value)))


@functools.lru_cache(maxsize=4096)
def _is_of_interest(kind: Any) -> bool:
    module = str(type.__getattribute__(kind, "__module__"))
    return not (issubclass(kind, _PLAIN) or module.startswith(_PLUMBING))


@functools.lru_cache(maxsize=4096)
def _stands_for(kind: Any) -> str:
    if str(kind.__module__).startswith("optax."):
        return "optimizer"
    if ("torch", "Optimizer") in _bases_of(kind):
        return "settings"
    if _only_attribute_of(kind):
        return "env"
    has = [any(name in vars(base) for base in kind.__mro__) for name in ("step", "reset")]
    return "env" * all(has)


@functools.lru_cache(maxsize=4096)
def _only_attribute_of(kind: Any) -> str | None:
    names = (f"{base.__module__}.{base.__name__}" for base in kind.__mro__)
    return next((_ONLY[end] for name in names for end in _ONLY if name.endswith(end)), None)


def _inside(outer: Variable, by_name: bool = False) -> list[Variable]:
    value = outer.value
    kind: Any = type(value)
    within = outer.within or _stands_for(kind)
    is_module = values.is_a(value, "torch.nn", "Module")
    items = [] if outer.is_too_large else list(_items_of(value, is_module))
    if is_module and not values.is_a(getattr(outer.owner, "value", None), "torch.nn", "Module"):
        items.append((".training", "training", vars(value).get("training")))
    if kind is collections.deque or (kind is list and by_name):
        # A load may have made a list of a deque.
        items.append((".maxlen", "maxlen", getattr(value, "maxlen", None)))
    if by_name and (dtype := values.dtype_of(value)):
        items.append((".dtype", "dtype", dtype))
    for _, name, item in items.copy() if is_module else ():
        if type(item).__name__ == "Parameter":
            items.append((f".{name}.requires_grad", f"{name}.requires_grad", item.requires_grad))
    found = []
    for suffix, key, item in items:
        if _may_hold_state(item) and (within != "settings" or _is_a_setting(key)):
            place = "module" if is_module and _is_registered(key, value) else within
            depth = outer.depth + 1 + suffix.startswith("[")
            found.append(Variable(outer.name + suffix, item, outer, key, place, depth))
    return found


def _is_registered(name: str, module: Any) -> bool:
    """Any other tensor is no part of the model, such as a metric's sum."""
    # A TorchScript module has them in something that is no dict.
    held = (vars(module).get(each, {}) for each in ("_parameters", "_buffers"))
    return any(name in each and each[name] is not None for each in held)


def _is_a_setting(key: Any) -> bool:
    return key not in _NOT_SETTINGS and not str(key).startswith("_optimizer_")


def _items_of(value: Any, is_module: bool) -> Iterator[tuple[str, Any, Any]]:
    """For each: what its name adds to its owner's, its key there, and itself."""
    kind: Any = type(value)
    if issubclass(kind, dict):
        yield from _in_a_dict(value)
    elif issubclass(kind, (list, tuple)):
        fields = getattr(kind, "_fields", ())
        for place, item in enumerate(list(values.container_of(value).__iter__(value))):
            yield f".{fields[place]}" if fields else f"[{place}]", place, item
    elif kind is types.FunctionType:
        yield from _in_a_function(value)
    elif kind in _BOUND:
        yield from ((f".{name}", None, getattr(value, name)) for name in _BOUND[kind])
    elif issubclass(kind, type):
        yield from _in_a_class(value)
    elif _is_an_iterator(kind):
        yield from _in_an_iterator(value)
    elif not _is_read_whole(kind):
        for name, item in _attributes(value, is_module).items():
            yield f".{name}", name, item


def _in_a_dict(mapping: Any) -> Iterator[tuple[str, Any, Any]]:
    for place, (key, item) in enumerate(list(dict.items(mapping))):
        if written := str(place) if _is_new_in_each_process(key) else _as_written(key):
            yield f"[{written}]", key, item


def _is_new_in_each_process(key: Any) -> bool:
    """A parameter, a layer, or the `id` of one."""
    if type(key) in (str, int):
        return type(key) is int and key > _LOWEST_ADDRESS and not key % 8
    return values.is_a(key, "torch", "Tensor") or values.is_a(key, "torch.nn", "Module")


def _as_written(key: Any) -> str:
    """Empty for a key whose `repr` could run the script's code."""
    if type(key) in _LEAVES:
        return repr(key)
    if issubclass(type(key), enum.Enum):
        return f"{type(key).__name__}.{values.text_of(key)}" if values.text_of(key) else ""
    if values.is_a(key, "numpy", "generic"):
        return _as_written(key.item()) if key.dtype.kind in "biuU" else ""
    if issubclass(type(key), tuple) and all(parts := [*map(_as_written, tuple.__iter__(key))]):
        return f"({', '.join(parts)}{',' * (len(parts) == 1)})"
    return ""


def _in_a_function(function: Any) -> Iterator[tuple[str, Any, Any]]:
    """Its closure, its attributes, and those of its default arguments that it can add to."""
    if not helpers.is_own((code := function.__code__).co_filename):
        return
    for name, cell in zip(code.co_freevars, function.__closure__ or ()):
        with contextlib.suppress(ValueError):
            yield f".{name}", cell, cell.cell_contents
    yield from ((f".{name}", name, item) for name, item in list(vars(function).items()))
    defaults = zip(code.co_varnames[: code.co_argcount][::-1], (function.__defaults__ or ())[::-1])
    yield from ((f".{name}", None, item) for name, item in defaults if type(item) not in _LEAVES)


def _in_a_class(cls: Any) -> Iterator[tuple[str, Any, Any]]:
    """What its instances share, such as a count of them. Methods and properties are left out."""
    for name, item in list(type.__getattribute__(cls, "__dict__").items()):
        is_a_method = any("__get__" in vars(base) for base in type(item).__mro__)
        if not (is_a_method or name.startswith(("__", "_abc_")) or issubclass(type(item), type)):
            yield f".{name}", name, item


@functools.lru_cache(maxsize=4096)
def _is_an_iterator(kind: Any) -> bool:
    return kind.__module__ in ("builtins", "itertools") and "__next__" in vars(kind)


@functools.lru_cache(maxsize=4096)
def _is_read_whole(kind: Any) -> bool:
    of_arrays = kind.__module__.startswith(("jax", "numpy", "random"))
    return ("torch", "Tensor") in _bases_of(kind) or of_arrays or issubclass(kind, enum.Enum)


def _bases_of(kind: Any) -> set[tuple[str, str]]:
    """Each as its package and its name."""
    return {(str(base.__module__).partition(".")[0], base.__name__) for base in kind.__mro__}


def _in_an_iterator(value: Any) -> Iterator[tuple[str, Any, Any]]:
    """A generator's locals, and the iterators that any iterator takes its items from."""
    if getattr(value, "gi_running", False):
        return
    frame = getattr(value, "gi_frame", None)
    named = _locals_of(frame) if frame else {}
    yield from ((f".{name}", name, item) for name, item in named.items() if name.isidentifier())
    # Before Python 3.11 it is the frame that holds them, and `zip` has them in a tuple.
    held = gc.get_referents(value, *filter(None, [frame]))
    held += [item for each in held if type(each) is tuple for item in each[:_MOST_ITEMS]]
    sources = {id(each): each for each in held if _is_an_iterator(cast(Any, type(each)))}
    for place, source in enumerate(sources.values()):
        yield f".source{place or ''}", None, source


def _attributes(value: Any, is_module: bool) -> dict[str, Any]:
    kind: Any = type(value)
    found = {}
    if kind.__dictoffset__:
        with contextlib.suppress(AttributeError, TypeError):
            found = dict(object.__getattribute__(value, "__dict__"))
        if bases := _own_bases_of(kind):
            found = {**_defaults_in(bases), **found}
    for name, slot in _slots_of(kind):
        with contextlib.suppress(AttributeError):
            found[name] = slot.__get__(value)
    if is_module:
        held = [found.get(name, {}) for name in ("_parameters", "_buffers", "_modules")]
        found = {name: item for name, item in found.items() if name not in _module_plumbing()}
        found.update(pair for each in held for pair in each.items())
    if only := _only_attribute_of(kind):
        return {only: found.get(only)}
    return {name: item for name, item in found.items() if type(name) is str and name[:2] != "__"}


def _defaults_in(bases: list[Any]) -> dict[str, Any]:
    """The numbers that the script's classes have for an instance, until it sets its own."""
    held = (pair for base in bases for pair in vars(base).items())
    return {name: item for name, item in held if type(item) in (int, float, bool)}


@functools.lru_cache(maxsize=4096)
def _own_bases_of(kind: Any) -> list[Any]:
    return [base for base in reversed(kind.__mro__) if _own_module_of(base)]


@functools.lru_cache(maxsize=4096)
def _slots_of(kind: Any) -> list[tuple[str, Any]]:
    declaring = (vars(base) for base in kind.__mro__ if "__slots__" in vars(base))
    members = (pair for names in declaring for pair in names.items())
    return [(name, slot) for name, slot in members if type(slot) is types.MemberDescriptorType]


@functools.cache
def _module_plumbing() -> set[str]:
    """What torch keeps in every module."""
    return set(vars(sys.modules["torch.nn"].Module()))
