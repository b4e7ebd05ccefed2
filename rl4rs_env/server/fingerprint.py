"""A digest of all that an env holds and shares, which also tells what it could not see.

Pickle only walks the objects here: its bytes are hashed, and never read back or sent. A digest may
differ for no good reason, as when an env keeps the time.
"""

from __future__ import annotations

import functools
import hashlib
import logging
import pickle
import threading
import types
from typing import Any, NamedTuple

import numpy as np
from gymnasium import Env

from rl4rs_env import wire
from rl4rs_env.server.reach import Reach
from rl4rs_env.vectors import VectorEnv

_MOST_BYTES, _MOST_OBJECTS = 32 * 2**20, 100_000
#: Seconds, roughly. They are counted and not measured, so that a busy machine decides nothing.
_FOR_A_BYTE, _FOR_AN_OBJECT = 5e-9, 10e-6
#: What Gymnasium keeps on an env to describe it.
LABELS = ("spec", "_cached_spec", "_saved_kwargs", "_np_random_seed")
_STATELESS = (type(threading.Lock()), type(threading.RLock()), logging.Logger, types.ModuleType)


class Fingerprint(NamedTuple):
    #: None if the env is too large, or holds what cannot be looked into, such as a socket.
    digest: str | None
    #: Seconds.
    cost: float
    #: The digest of each global and class attribute that the env's code names.
    shared: dict[str, str | None]
    #: Where the env may keep state that the digest does not cover.
    hidden: str | None


def take(env: Any) -> Fingerprint:
    reach = Reach(_packages_of(env))
    sink, shared = _Sink(), {}
    held = _digest(env, sink, reach)
    while reach.shared:
        name, value = reach.shared.popleft()
        shared[name] = _digest(value, sink, reach)
        if shared[name] is None:
            reach.hide(name)
    if held is None:
        hidden = reach.hidden or "data that is too large, or cannot be read"
        return Fingerprint(None, sink.cost, shared, hidden)
    digest = hashlib.blake2b(repr((held, shared)).encode(), digest_size=16).hexdigest()
    complete = not reach.met_users_code and not reach.hidden
    return Fingerprint(wire.COMPLETE * complete + digest, sink.cost, shared, reach.hidden)


def of_data(value: Any) -> tuple[str | None, float]:
    """The digest of `value` without what its code shares, and the cost."""
    sink = _Sink()
    return _digest(value, sink, None), sink.cost


def _packages_of(env: Any) -> set[str]:
    kinds = {*type(env).__mro__, *type(env.unwrapped).__mro__}
    return {kind.__module__.partition(".")[0] for kind in kinds}


def _digest(value: Any, sink: _Sink, reach: Reach | None) -> str | None:
    sink.hash = hashlib.blake2b(digest_size=16)
    try:
        _Walker(sink, reach).dump(value)
    except Exception:  # An object's own way to be pickled may raise anything.
        return None
    return sink.hash.hexdigest()


class _Sink:
    def __init__(self) -> None:
        self.hash = hashlib.blake2b(digest_size=16)
        self.size = self.objects = 0

    @property
    def cost(self) -> float:
        return self.size * _FOR_A_BYTE + self.objects * _FOR_AN_OBJECT

    def write(self, data: bytes) -> None:
        self.size += len(data)
        if self.size > _MOST_BYTES:
            raise OverflowError
        self.hash.update(data)


class _Walker(pickle.Pickler):
    def __init__(self, sink: _Sink, reach: Reach | None) -> None:
        super().__init__(sink, 4)
        self.fast = True  # Or else the bytes would tell which equal strings are one object.
        self._sink, self._reach = sink, reach
        #: By id. The objects are kept, so that no id is used twice.
        self.seen: dict[int, tuple[int, Any]] = {}

    def _layers_of(self, env: Any) -> list[Any]:
        """The attributes of each wrapper, and of the env. Its own pickle may leave them out."""
        layers = []
        while isinstance(env, (Env, VectorEnv)):
            self.seen.setdefault(id(env), (len(self.seen), env))
            held = dict(vars(env))
            for name in LABELS:
                held.pop(name, None)
            layers.append((type(env), held))
            env = held.pop("env", None)
        return [*layers, env]

    def reducer_override(self, value: Any) -> Any:
        """Pickle asks about everything but the built-in numbers, strings and containers."""
        if value is tuple:
            return NotImplemented
        if self._reach:
            self._reach.meet(value)
            self._reach.meet(type(value))
        if isinstance(value, type):
            return tuple, ((value.__module__, value.__qualname__),)
        if id(value) in self.seen:
            return tuple, (("as before", self.seen[id(value)][0]),)
        self._sink.objects += 1
        if self._sink.objects > _MOST_OBJECTS:
            raise OverflowError
        self.seen[id(value)] = len(self.seen), value
        content = self._content(value)
        return NotImplemented if content is None else (tuple, ((type(value).__name__, content),))

    def _content(self, value: Any) -> Any:
        """None leaves the value to pickle."""
        if type(value) is np.ndarray and not value.dtype.hasobject:
            if value.nbytes > _MOST_BYTES:
                raise OverflowError
            return value.dtype.char, value.shape, value.tobytes()
        if isinstance(value, np.random.Generator):
            return value.bit_generator.state
        if isinstance(value, (Env, VectorEnv)):
            return self._layers_of(value)
        if isinstance(value, _STATELESS):
            return ()
        if (parts := _parts_of_code(value)) is not None:
            return parts
        # A class that chooses what to pickle may leave out just what we are after.
        if _is_python(type(value), "__getstate__"):
            return getattr(value, "__dict__", None), value.__getstate__()
        if _is_python(type(value), "__reduce__") and hasattr(value, "__dict__"):
            return vars(value), value.__reduce__()[:3]
        return None


def _is_python(kind: type, method: str) -> bool:
    return isinstance(getattr(kind, method, None), types.FunctionType)


def _parts_of_code(value: Any) -> Any:
    """What pickle would only name, or refuse."""
    if isinstance(value, types.FunctionType):
        cells = [cell.cell_contents for cell in value.__closure__ or ()]
        return value.__qualname__, cells, value.__defaults__, value.__kwdefaults__, vars(value)
    if isinstance(value, types.MethodType):
        return value.__self__, value.__func__
    if isinstance(value, (classmethod, staticmethod)):
        return value.__func__
    if isinstance(value, property):
        return value.fget, value.fset, value.fdel
    if isinstance(value, functools.cached_property):
        return value.func
    if isinstance(value, types.GeneratorType):
        frame = value.gi_frame
        return value.__qualname__, frame and (frame.f_lasti, dict(frame.f_locals))
    return None
