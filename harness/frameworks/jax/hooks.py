"""Counts the calls of each compiled function that trains.

An update under `jit` runs no Python. But while a function is traced, we can see whether it takes a
gradient or applies an optax update. From then on, each of its calls is an update.
"""

from __future__ import annotations

import functools
import sys
import threading
import types
from collections.abc import Callable
from typing import Any

from ...observer import learning, link
from ...observer.imports import when_imported
from ...observer.patching import StandIn
from .state import Learner, describe, shapes_of, was_donated


class _Thread(threading.local):
    #: The outermost compiled function whose call is under way.
    outermost: _Compiled | None = None


_thread = _Thread()
#: For updates that no compiled function makes, by the shapes of their parameters.
_eager: dict[Any, Learner] = {}


def install() -> None:
    if link.run()["compares"]:
        when_imported("jax", _patch_jax)
        when_imported("optax", lambda module: StandIn(module, "apply_updates", _apply_updates))


def _patch_jax(module: Any) -> None:
    for name in ("jit", "pmap"):
        StandIn(module, name, _compile)
    for name in ("grad", "value_and_grad"):
        StandIn(module, name, _differentiate)


class _Compiled:
    """It passes for the compiled function, which it never makes trace again."""

    def __init__(self, function: Any) -> None:
        self._function = function
        self._learner: Learner | None = None
        for name in ("__module__", "__name__", "__qualname__", "__doc__", "__wrapped__"):
            if hasattr(function, name):
                setattr(self, name, getattr(function, name))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._function, name)

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def __reduce__(self) -> Any:
        return self._function.__reduce_ex__(4)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if (outer := _thread.outermost) is not None:
            result = self._function(*args, **kwargs)
            # A function that was traced before does not run its Python again.
            outer._learner = outer._learner or (self._learner and Learner(self._learner.shapes))
            return result
        known = self._learner
        counts = known is not None and not _is_traced((args, kwargs))
        if known and counts:
            _begin(known, (args, kwargs))
        _thread.outermost = self
        try:
            result = self._function(*args, **kwargs)
        finally:
            _thread.outermost = None
        if self._learner and not known and not _is_traced((args, kwargs)):
            # Only this call has shown that it trains. Arguments that were donated to it are gone.
            _begin(self._learner, result if was_donated((args, kwargs)) else (args, kwargs))
            counts = True
        if counts:
            learning.after_update(self._learner)
        return result


def _compile(call: Callable[[], Any], /, *args: Any, **kwargs: Any) -> Any:
    made = call()
    if args or "fun" in kwargs:
        return _Compiled(made)
    return lambda function: _Compiled(made(function))


def _differentiate(call: Callable[[], Any], /, *given: Any, **options: Any) -> Any:
    gradient, place = call(), options.get("argnums", given[1] if given[1:] else 0)

    @functools.wraps(gradient)
    def observed(*args: Any, **kwargs: Any) -> Any:
        # With optax at hand, only its updates count: a gradient may be taken for much else.
        if "optax" not in sys.modules and isinstance(place, int) and args[place:]:
            _trains(args[place])
        return gradient(*args, **kwargs)

    return observed


def _apply_updates(call: Callable[[], Any], /, params: Any, *_: Any, **options: Any) -> Any:
    _trains(params)
    return call()


def _trains(parameters: Any) -> None:
    shapes = shapes_of(parameters)
    if compiled := _thread.outermost:
        compiled._learner = compiled._learner or Learner(shapes)
    elif not _is_traced(parameters):
        _begin(learner := _eager.setdefault(shapes, Learner(shapes)), parameters)
        learning.after_update(learner)


def _begin(learner: Learner, arguments: Any) -> None:
    learner.arguments = arguments
    try:
        # Not the same function for all, as only the one that is called can be looked at.
        learning.before_update(learner, "jax", functools.partial(describe))
    finally:
        learner.arguments = None


def _is_traced(arguments: Any) -> bool:
    """As under a `scan` that no compiled function holds."""
    jax = sys.modules["jax"]
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree_util.tree_leaves(arguments))
