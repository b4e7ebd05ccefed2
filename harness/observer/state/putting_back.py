"""Gives a variable of a running script another value. Only restart trials do that."""

from __future__ import annotations

import collections
import itertools
import math
import sys
import time
import types
from collections.abc import Callable, Iterator
from typing import Any

from .. import helpers
from . import values
from .variables import Variable

#: The clock is read once in so many lines.
_LINES = 101


def to_keep(value: Any) -> Any:
    """What `put_back` will need of it."""
    if values.is_a(value, "torch.optim", "Optimizer"):
        return value.state_dict()
    if type(value) in values.ITERATORS:
        return value.__length_hint__()
    return values.count_of(value) if type(value) is itertools.count else value


def put_back(variable: Variable, saved: Any) -> None:
    """In place where that can be done, as others may hold the same object."""
    now = variable.value
    same_shape = getattr(now, "shape", None) == getattr(saved, "shape", ())
    if values.is_a(now, "torch.optim", "Optimizer"):
        now.load_state_dict(saved)
    elif type(now) in values.ITERATORS:
        while now.__length_hint__() > saved:
            next(now)
    elif type(now) is itertools.count:
        while values.count_of(now) < saved:
            next(now)
    elif values.is_a(now, "torch", "Tensor") and same_shape:
        _fill(now.data, saved.data)
    elif values.is_a(now, "numpy", "ndarray") and same_shape and now.flags.writeable:
        _fill(now, saved)
    elif isinstance(now, values.CONTAINERS) and not isinstance(now, tuple):
        now.clear()
        (now.update if isinstance(now, (dict, set)) else now.extend)(saved)
    else:
        bind(variable, saved)


def _fill(now: Any, saved: Any) -> None:
    """An array that is mostly zeros is being filled, and keeps what this start has written to it.

    Otherwise a rollout buffer would seem to matter, as its first row was spoilt before it was used.
    """
    empty = now == 0
    if 2 * int(empty.sum()) > math.prod(now.shape) > 1:
        now[empty] = saved[empty]
    else:
        now[...] = saved


def bind(variable: Variable, saved: Any) -> None:
    owner, key = variable.owner, variable.key
    if not isinstance(owner, Variable):
        _bind_name(owner, key, saved)
        _shift_loop(owner, key, _difference(saved, variable.value))
    elif isinstance(owner.value, types.GeneratorType):
        _bind_name(owner.value.gi_frame, key, saved)
    elif isinstance(key, types.CellType):
        key.cell_contents = saved
    elif key == "maxlen" and type(owner.value) in (collections.deque, list):
        _set_limit(owner, saved)
    elif key == "dtype" and values.dtype_of(owner.value):
        bind(owner, owner.value.astype(saved))
    elif isinstance(owner.value, (dict, list)):
        owner.value[key] = saved
    elif isinstance(owner.value, tuple):
        items = [*owner.value[:key], saved, *owner.value[key + 1 :]]
        bind(owner, getattr(type(owner.value), "_make", tuple)(items))
    elif isinstance(owner.value, type):
        type.__setattr__(owner.value, key, saved)
    elif values.is_a(owner.value, "torch.nn", "Module"):
        _set_in_a_module(owner.value, key, saved)
    else:
        object.__setattr__(owner.value, key, saved)


def _set_limit(container: Variable, limit: int | None) -> None:
    if type(container.value) is list:
        bind(container, collections.deque(container.value, limit))
    else:
        collections.deque.__init__(container.value, list(container.value), limit)


def _set_in_a_module(module: Any, name: str, saved: Any) -> None:
    if name == "training":
        module.train(saved)
    elif name.endswith(".requires_grad"):
        getattr(module, name.partition(".")[0]).requires_grad_(saved)
    else:
        setattr(module, name, saved)


def _difference(saved: Any, now: Any) -> int:
    return saved - now if type(saved) is type(now) is int else 0


def _bind_name(scope: Any, name: str, value: Any) -> None:
    """`scope` is a frame, or a module's globals."""
    if isinstance(scope, dict):
        scope[name] = value
        return
    scope.f_locals[name] = value
    if sys.version_info < (3, 13):
        import ctypes

        ctypes.pythonapi.PyFrame_LocalsToFast(ctypes.py_object(scope), ctypes.c_int(0))


def _shift_loop(scope: Any, name: str, by: int) -> None:
    """The counter of a `for` loop is set anew at each turn, so it is moved on again after each."""
    frame: Any = sys._getframe()
    while frame and not (frame is scope or (frame.f_locals is scope is frame.f_globals)):
        frame = frame.f_back
    if not (by and frame and (stores := _loop_stores(frame.f_code, name))):
        return

    def shift(last: int) -> bool:
        if any(last <= store < frame.f_lasti for store in stores):
            frame.f_locals[name] += by
        return False

    _at_each_line(frame, shift)


def after_each_line_under_way(act: Callable[[], None]) -> None:
    """Once for each of the script's frames on the stack, when it goes on to another line."""

    def look(last: int) -> bool:
        act()
        return True

    for frame in _own_frames():
        _at_each_line(frame, look)


def at_the_next_turns(act: Callable[[], None], seconds: float) -> None:
    """Once for each of the script's loops that are under way, if it begins again so soon."""
    limit = time.thread_time() + seconds
    lines = itertools.count()

    def arm(frame: Any) -> None:
        paused, heads = frame.f_lasti, set()

        def look(last: int) -> bool:
            if frame.f_lasti <= paused <= last and frame.f_lasti not in heads:
                heads.add(frame.f_lasti)
                act()
            return not next(lines) % _LINES and time.thread_time() > limit

        _at_each_line(frame, look)

    for frame in _own_frames():
        arm(frame)


def _own_frames() -> Iterator[Any]:
    frame: Any = sys._getframe()
    while frame := frame.f_back:
        if helpers.is_own(frame.f_code.co_filename):
            yield frame


def _at_each_line(frame: Any, look: Callable[[int], bool]) -> None:
    """Until `look` is true. It is given the place in the frame's code of the line before."""
    before, last, is_done = frame.f_trace, frame.f_lasti, False

    def trace(traced: Any, event: str, argument: Any) -> Any:
        nonlocal last, is_done
        if before:
            before(traced, event, argument)
        if event == "line" and not is_done:
            is_done, last = look(last), traced.f_lasti
        if is_done and traced.f_trace is trace:
            traced.f_trace = before
            if not any(each.f_trace for each in _own_frames()):
                sys.settrace(None)
        return traced.f_trace

    frame.f_trace = trace
    sys.settrace(lambda *_: None)


def _loop_stores(code: types.CodeType, name: str) -> list[int]:
    """Where a `for` statement gives this name its value."""
    import dis

    steps = list(dis.get_instructions(code))
    return [
        step.offset
        for before, step in zip(steps, steps[1:])
        if before.opname == "FOR_ITER" and step.opname.startswith("STORE") and step.argval == name
    ]
