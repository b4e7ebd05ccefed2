"""A restart trial: the script starts from its checkpoint, and we put some lost values back.

Its entropy is pinned, so that two trials with nothing put back make the same updates. It ends
before it saves, and leaves the digests of its weights at fixed points of its progress.

The supervisor and the trials talk through files in a private folder, which is removed with the run:
`keep.json` asks for values, `values.pickle` holds them, and `trial.json` is a trial's answer.
"""

from __future__ import annotations

import contextlib
import io
import json
import os
import sys
import time
import types
from typing import Any

from .. import link, wire, workers
from ..imports import when_imported
from . import values
from .variables import Variable, Walk

#: It goes on for so many seconds, and until its weights have had so many values; but no longer than
#: the last.
_LEAST_SECONDS, _LEAST_DIGESTS, _MOST_SECONDS = 1.0, 4, 10.0

is_on = False
_orders: dict[str, Any] = {}
_digests: dict[int, int] = {}
_began, _next, _count = 0.0, 0, 0


def install() -> None:
    global is_on
    if wire.TRIAL in os.environ:
        is_on = True
        with io.FileIO(os.environ[wire.TRIAL]) as file:
            _orders.update(json.load(file))
        when_imported("random", _pin_python)
        when_imported("numpy.random", _pin_numpy)
        when_imported("torch", lambda torch: torch.default_generator.manual_seed(0))


def _pin_python(random: Any) -> None:
    """numpy and Gymnasium draw their seeds from `random._urandom`."""
    source = random.Random(0)
    random._urandom = source.randbytes
    random.seed(0)
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=lambda: random.seed(0))


def _pin_numpy(random: Any) -> None:
    random.seed(0)


def _path(name: str) -> str:
    return f"{link.run()['snapshots']['folder']}{os.sep}{name}"


def _leave(name: str, content: bytes) -> None:
    """Write the answer whole, and wait for the supervisor to end the process."""
    with io.FileIO(draft := _path(f"{name}.{os.getpid()}"), "w") as file:
        file.write(content)
    os.replace(draft, _path(name))  # noqa: PTH105
    time.sleep(60)
    os._exit(70)


def keep_if_asked() -> None:
    """In the judged run, once it is over: the files and these values are now of one save."""
    try:
        with io.FileIO(_path("keep.json")) as file:
            asked = json.load(file)
    except FileNotFoundError:
        return
    if asked["pid"] != os.getpid():
        return
    import pickle

    kept = {}
    for variable in Walk():
        if variable.name in asked["names"]:
            # One that cannot be pickled is found to be missing, and is then not tried.
            with contextlib.suppress(Exception):
                kept[variable.name] = pickle.dumps(variable.value, pickle.HIGHEST_PROTOCOL)
    with io.BufferedWriter(io.FileIO(_path("values.pickle"), "w")) as buffered:
        pickle.dump(kept, buffered)
    _leave("kept.json", json.dumps(list(kept)).encode())


def progress(count: int) -> None:
    """`count` steps and updates have been made."""
    global _began, _next, _count
    _count = count
    if count < _next or _orders["place"] != place():
        return
    if not _began:
        _put_back(_orders["put back"])
        _began = time.monotonic()
    _digests[count] = _digest()
    _next = count + 1 + count // 3
    seconds, distinct = time.monotonic() - _began, len(set(_digests.values()))
    if seconds > (_LEAST_SECONDS if distinct >= _LEAST_DIGESTS else _MOST_SECONDS):
        end()


def _digest() -> int:
    watched = (each for each in Walk() if each.name in _orders["watched"])
    return hash(tuple(tuple(x[1]) for each in watched if (x := values.sample_of(each.value))))


def place() -> str:
    """The same for a process and for the one that does its work after a restart."""
    return f"{workers.process_pool()} {os.environ.get('RANK', '')}".strip()


def before_save() -> None:
    """The checkpoint has to stay as it is for the next trial."""
    if is_on and _began:
        # Under a number of its own, as it is taken at another point of the loop than the others.
        _digests[-1 - _count] = _digest()
        end()


def end() -> None:
    answer = {"digests": list(_digests.items()), "put back": _orders.get("done", [])}
    _leave("trial.json", json.dumps(answer).encode())


def _put_back(names: list[str]) -> None:
    import pickle

    with io.BufferedReader(io.FileIO(_path("values.pickle"))) as file:
        kept = pickle.load(file) if names else {}
    done = _orders["done"] = []
    for variable in [each for each in Walk() if each.name in names and each.name in kept]:
        with contextlib.suppress(Exception):
            _set(variable, pickle.loads(kept[variable.name]))
            done.append(variable.name)


def _set(variable: Variable, saved: Any) -> None:
    """In place where that can be done, as others may hold the same object."""
    now = variable.value
    same_shape = getattr(now, "shape", None) == getattr(saved, "shape", ())
    if values.is_a(now, "torch", "Tensor") and same_shape:
        now.data.copy_(saved.data)
    elif values.is_a(now, "numpy", "ndarray") and same_shape and now.flags.writeable:
        now[...] = saved
    elif isinstance(now, values.CONTAINERS) and not isinstance(now, tuple):
        now.clear()
        (now.update if isinstance(now, (dict, set)) else now.extend)(saved)
    else:
        _bind(variable, saved)


def _bind(variable: Variable, saved: Any) -> None:
    owner, key = variable.owner, variable.key
    if not isinstance(owner, Variable):
        _bind_name(owner, key, saved)
        _shift_loop(owner, key, saved - variable.value if type(saved) is int else 0)
    elif isinstance(key, types.CellType):
        key.cell_contents = saved
    elif isinstance(owner.value, (dict, list)):
        owner.value[key] = saved
    elif isinstance(owner.value, tuple):
        items = [*owner.value[:key], saved, *owner.value[key + 1 :]]
        _bind(owner, getattr(type(owner.value), "_make", tuple)(items))
    else:
        object.__setattr__(owner.value, key, saved)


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
    before, last = frame.f_trace, [frame.f_lasti]

    def trace(traced: Any, event: str, argument: Any) -> Any:
        if before:
            before(traced, event, argument)
        if event == "line" and any(last[0] <= store < traced.f_lasti for store in stores):
            traced.f_locals[name] += by
        last[0] = traced.f_lasti
        return trace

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
