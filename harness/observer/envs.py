"""Counts the calls of an env, and lets faults into them.

Where one env holds another, the inner one's calls are those that count. So an env that mends its
simulator gets the chance to.
"""

from __future__ import annotations

import contextlib
import functools
import operator
import types
from collections.abc import Callable
from typing import Any

from . import env_sampling, link, orders, roles, simulators, sites, wire
from .families import Family
from .state import episodes, snapshots

#: In place of an event: a method that begins a step which another one finishes.
PRELUDE = "prelude"

#: The classes whose calls were seen to lead to those of another env.
_wrappers: set[type] = set()
#: Those among them that are never counted, as the inner env is called elsewhere or beforehand.
_passers: set[type] = set()


def report(error: BaseException, identity: str | None) -> None:
    """Put a worker's exception in the history, once, before its framework can lose it."""
    if identity is None or not isinstance(error, Exception):
        return
    origins = (error, error.__cause__, error.__context__)
    if any(hasattr(origin, "_rl_harness_seen") for origin in origins):
        return
    with contextlib.suppress(AttributeError):
        error._rl_harness_seen = True  # type: ignore[attr-defined]
    link.tell("exception", slot=link.slot(identity)[0], **link.describe(error))


class Hook:
    """A method that is observed when called on an instance.

    Seen from the class, and when pickled, it is the plain function. So classes that travel by
    value to workers, or into checkpoints, carry nothing of ours.
    """

    def __init__(self, method: Any, event: str, family: Family) -> None:
        self._method, self._family = method, family
        self._takes_env = not isinstance(method, (staticmethod, classmethod))
        self._function = function = method if self._takes_env else _taking_env(method)
        self._may_be_traced = type(family).is_traced is not Family.is_traced
        if event == PRELUDE:
            self._observed = _prelude(function)
        elif event == "step":
            self._observed = _observed(function, event, family)
        else:
            self._observed = _between_steps(_observed(function, event, family), family)

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        if instance is None:
            return self._method if self._takes_env else self._method.__get__(None, owner)
        if self._may_be_traced and self._family.is_traced():
            # torch.compile can follow a partial, but not the making of a method.
            return functools.partial(self._function, instance)
        return types.MethodType(self._observed, instance)

    def __reduce__(self) -> Any:
        return operator.getitem, ((self._method,), 0)


def _taking_env(method: Any) -> Callable[..., Any]:
    """An env that holds no state may step with a static method, or with a class's."""
    function, of_class = method.__func__, isinstance(method, classmethod)

    def call(env: Any, /, *args: Any, **kwargs: Any) -> Any:
        return function(type(env), *args, **kwargs) if of_class else function(*args, **kwargs)

    return functools.update_wrapper(call, function)


def _prelude(function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def observed(env: Any, /, *args: Any, **kwargs: Any) -> Any:
        before = roles.thread.calls
        result = function(env, *args, **kwargs)
        if roles.thread.calls != before:
            _pass_on(env)
        return result

    return observed


def _between_steps(call: Callable[..., Any], family: Family) -> Callable[..., Any]:
    """A constructor or a reset. By the end of those, an env's workers have envs of their own."""

    def pass_on_to_workers(env: Any) -> None:
        if family.yields_to_workers and simulators.has_workers(env):
            _pass_on(env)

    @functools.wraps(call)
    def checked(env: Any, /, *args: Any, **kwargs: Any) -> Any:
        simulators.has_env()
        episodes.classes.add(type(env))
        pass_on_to_workers(env)
        result = call(env, *args, **kwargs)
        pass_on_to_workers(env)
        return result

    return checked


def _pass_on(env: Any) -> None:
    _wrappers.add(type(env))
    _passers.add(type(env))


def _observed(function: Callable[..., Any], event: str, family: Family) -> Callable[..., Any]:
    counter = wire.EVENTS.index(event)
    mark = wire.MARKS + counter
    call = "the env's constructor" if event == "create" else f"env.{event}"
    thread, steps, creates = roles.thread, event == "step", event == "create"
    sample = env_sampling.after(event, family)

    @functools.wraps(function)
    def observed(env: Any, /, *args: Any, **kwargs: Any) -> Any:
        if (outer := thread.inside) is not None:
            _wrappers.update({type(outer)} - {type(env)} if not creates else ())
            return function(env, *args, **kwargs)
        wraps = not creates and type(env) in _wrappers
        idle = (thread.building and not creates) or (wraps and type(env) in _passers)
        if (identity := None if idle else thread.identity or roles.current(event)) is None or wraps:
            return _through(identity, counter, family, function, env, *args, **kwargs)
        number, cells = link.slot(identity)
        if thread.moves_on:
            thread.moves_on()
        if steps and snapshots.at_steps:
            snapshots.before_step()
        thread.inside, thread.cells = env, cells
        thread.calls += 1
        cells[wire.BUSY] = counter + 1
        order = None
        try:
            cells[counter] += 1
            if steps and (sites.interrupted or not cells[counter] % sites.EVERY):
                sites.stepping(number)
            if cells[counter] >= cells[mark]:
                order = orders.obey(link.tell("due", slot=number, event=event, env=id(env)), call)
            result = function(env, *args, **kwargs)
        except BaseException as error:
            _raised(error, identity, number if steps else None)
            raise
        finally:
            thread.inside = None
            cells[wire.BUSY] = 0
        cells[wire.STEPS if steps else wire.EPISODE] = cells[wire.STEPS] + steps
        if sample:
            thread.returned = result if snapshots.at_steps else None
            sample(number, env, result if steps else kwargs)
        return orders.spoil(order, family, env, result) if order else result

    return observed


def _raised(error: BaseException, identity: str, stepping: int | None) -> None:
    if stepping is not None:
        sites.raised(stepping)
    report(error, identity)


def _through(
    identity: str | None,
    counter: int,
    family: Family,
    function: Any,
    env: Any,
    /,
    *args: Any,
    **kwargs: Any,
) -> Any:
    """A wrapper's call. It is counted only if it turns out to make none of an inner env."""
    if identity is None:
        return function(env, *args, **kwargs)
    before = roles.thread.calls
    try:
        result = function(env, *args, **kwargs)
    except BaseException as error:
        report(error, identity)
        raise
    if roles.thread.calls == before and type(env) not in _passers:
        roles.thread.calls += 1
        cells = link.slot(identity)[1]
        cells[counter] += 1
        cells[wire.STEPS] += wire.EVENTS[counter] == "step"
        _wrappers.discard(type(env))
    if wire.EVENTS[counter] == "step" and env_sampling.after("step", family):
        env_sampling.observed(link.slot(identity)[0], family, env, result)
    return result
