"""Counts the calls of each compiled function that trains.

An update under `jit` or `scan` runs no Python. But while a function is traced, we can see whether
it takes a gradient or applies an optax update. From then on, each of its calls is an update, unless
another such call is under way. We add nothing to what is traced, and never have it traced again.
"""

from __future__ import annotations

import contextlib
import functools
import sys
import threading
import types
import weakref
from collections.abc import Callable
from typing import Any

from ...observer import learning, link
from ...observer.imports import when_imported
from ...observer.patching import StandIn
from .state import FirstCall, Learner, Shapes, describe, shapes_of, was_donated

#: The loops of `jax.lax`, each with the position and the name of its body among its arguments.
_LOOPS = {
    "scan": (0, "f"),
    "map": (0, "f"),
    "fori_loop": (2, "body_fun"),
    "while_loop": (1, "body_fun"),
}
#: The methods that compile a function ahead of its first call.
_STAGES = ("trace", "lower", "compile")


class _Thread(threading.local):
    def __init__(self) -> None:
        #: The functions whose calls are under way, the outermost first.
        self.calls: list[_Traced] = []
        #: The arguments of the outermost, while it is not yet known to train.
        self.first_call: FirstCall | None = None


_thread = _Thread()
#: By the id of a Python function. JAX keeps a trace for as long as its function lives.
_traced: dict[int, _Traced] = {}
#: For updates that no function under `jit` or `pmap` makes, by the shapes of their parameters.
_shared: dict[Shapes, Learner] = {}


def install() -> None:
    if link.run()["compares"]:
        when_imported("jax", _patch_jax)
        when_imported("optax", lambda module: StandIn(module, "apply_updates", _apply_updates))


def _patch_jax(module: Any) -> None:
    for name in ("jit", "pmap"):
        StandIn(module, name, _compile)
    StandIn(module, "vmap", _vectorise)
    StandIn(module, "eval_shape", _only_trace)
    for name, body in _LOOPS.items():
        StandIn(module.lax, name, functools.partial(_loop, *body))
    for name in ("grad", "value_and_grad"):
        StandIn(module, name, _differentiate)


class _Traced:
    """What tracing has shown of a Python function."""

    def __init__(self) -> None:
        #: Of the parameters that it updates, if it trains.
        self.shapes: Shapes | None = None
        #: Left by compiled forms that are gone, as a script may make a new one for each call.
        self.spare: list[Learner] = []

    def run(self, call: Callable[[], Any]) -> Any:
        _thread.calls.append(self)
        try:
            return call()
        finally:
            _thread.calls.pop()
            # A function that was traced before does not run its Python again.
            if self.shapes is not None and _thread.calls:
                _trains(self.shapes)

    def count(
        self, call: Callable[[], Any], arguments: Any, learner_of: Callable[[Shapes], Learner]
    ) -> Any:
        if _thread.calls or (self.shapes is not None and _is_traced(arguments)):
            return self.run(call)
        if self.shapes is not None:
            _begin(learner := learner_of(self.shapes), arguments)
            result = self.run(call)
        else:
            first = _thread.first_call = FirstCall(arguments)
            try:
                result = self.run(call)
            finally:
                _thread.first_call = None
            if self.shapes is None or _is_traced(arguments):
                return result
            # Only this call has shown that it trains. Arguments that were donated to it are gone.
            learner = learner_of(self.shapes)
            if was_donated(arguments):
                learner.parts, arguments = first.parts, None if first.parts else result
            _begin(learner, arguments)
        learning.after_update(learner)
        return result


def _traced_of(function: Any) -> _Traced:
    if (traced := _traced.get(id(function))) is None:
        traced = _Traced()
        # JAX keeps no trace of a callable that it cannot refer to weakly.
        with contextlib.suppress(TypeError):
            weakref.finalize(function, _traced.pop, id(function), None)
            _traced[id(function)] = traced
    return traced


class _Compiled:
    """It passes for a compiled function, or for a stage of its compilation."""

    def __init__(self, function: Any, traced: _Traced) -> None:
        self._function, self._traced = function, traced
        self._learner: Learner | None = None
        for name in ("__module__", "__name__", "__qualname__", "__doc__", "__wrapped__"):
            if hasattr(function, name):
                setattr(self, name, getattr(function, name))

    def __getattr__(self, name: str) -> Any:
        found = getattr(self._function, name)
        return functools.partial(self._stage, found) if name in _STAGES else found

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def __reduce__(self) -> Any:
        return self._function.__reduce_ex__(4)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        call = functools.partial(self._function, *args, **kwargs)
        return self._traced.count(call, (args, kwargs), self._learner_of)

    def _learner_of(self, shapes: Shapes) -> Learner:
        if self._learner is None:
            spare = self._traced.spare
            self._learner = spare.pop() if spare else Learner(shapes)
            weakref.finalize(self, spare.append, self._learner)
        return self._learner

    def _stage(self, method: Any, /, *args: Any, **kwargs: Any) -> Any:
        made = self._traced.run(functools.partial(method, *args, **kwargs))
        return made if self._traced.shapes is None else _Compiled(made, self._traced)


def _compile(call: Callable[[], Any], /, *args: Any, **kwargs: Any) -> Any:
    made = call()
    if args or "fun" in kwargs:
        return _Compiled(made, _traced_of(args[0] if args else kwargs["fun"]))
    return lambda function: _Compiled(made(function), _traced_of(function))


def _vectorise(call: Callable[[], Any], /, *_: Any, **options: Any) -> Any:
    vectorised, traced = call(), _Traced()

    @functools.wraps(vectorised)
    def observed(*args: Any, **kwargs: Any) -> Any:
        call = functools.partial(vectorised, *args, **kwargs)
        return traced.count(call, (args, kwargs), _shared_learner)

    return observed


def _loop(place: int, name: str, call: Callable[[], Any], /, *args: Any, **kwargs: Any) -> Any:
    body = args[place] if args[place:] else kwargs.get(name)
    return _traced_of(body).count(call, (args, kwargs), _shared_learner)


def _only_trace(call: Callable[[], Any], /, fun: Any, *_: Any, **options: Any) -> Any:
    return _traced_of(fun).run(call)


def _differentiate(call: Callable[[], Any], /, *given: Any, **options: Any) -> Any:
    gradient, place = call(), options.get("argnums", given[1] if given[1:] else 0)

    @functools.wraps(gradient)
    def observed(*args: Any, **kwargs: Any) -> Any:
        # With optax at hand, only its updates count: a gradient may be taken for much else.
        if "optax" not in sys.modules and isinstance(place, int) and args[place:]:
            _updates(args[place])
        return gradient(*args, **kwargs)

    return observed


def _apply_updates(call: Callable[[], Any], /, params: Any, *_: Any, **options: Any) -> Any:
    _updates(params)
    return call()


def _updates(parameters: Any) -> None:
    if _thread.calls:
        _trains(shapes_of(parameters))
    elif not _is_traced(parameters):
        _begin(learner := _shared_learner(shapes_of(parameters)), parameters)
        learning.after_update(learner)


def _trains(shapes: Shapes) -> None:
    """Each caller learns this from its callee, as that returns."""
    if (innermost := _thread.calls[-1]).shapes is None:
        innermost.shapes = shapes
    if _thread.first_call:
        _thread.first_call.look(shapes)


def _shared_learner(shapes: Shapes) -> Learner:
    return _shared.setdefault(shapes, Learner(shapes))


def _begin(learner: Learner, arguments: Any) -> None:
    learner.arguments = arguments
    try:
        # Not the same function for all, as only the one that is called can be looked at.
        learning.before_update(learner, "jax", functools.partial(describe))
    finally:
        learner.arguments = None


def _is_traced(arguments: Any) -> bool:
    """As under `make_jaxpr`, which computes nothing."""
    jax = sys.modules["jax"]
    kinds = set(map(type, jax.tree_util.tree_leaves(arguments)))
    return any(issubclass(kind, jax.core.Tracer) for kind in kinds)
