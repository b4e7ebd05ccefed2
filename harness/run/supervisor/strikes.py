"""The state machine of a run's strikes: inputs in, actions out. `injector` does the I/O.

    DUE -> [AIMED] -> [SUMMONED] -> INJECTING -> [DYING, ORDERED or SEARCHING] -> [LASTING] -> DONE

- A fault is recorded only once it is proved. One that cannot be made is recorded as an obstacle.
- While any strike is INJECTING or DYING, the workload's messages wait, so that no reaction to a
  fault is recorded before the fault.
- Each caller is let go once: with an order, or to resume its call. One that has died is not.
- An input that a strike's state does not expect has lost a race, as when two threads of one save
  come to its point. It changes nothing.
- Actions are carried out in their order. `Resume` comes last, as it may begin the next strike.
"""

from __future__ import annotations

import enum
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any, Union

import attrs
import psutil

from harness.core.history import Event, events
from harness.inject import host
from harness.run.supervisor.strike import Caller, State, Strike

# Inputs


@attrs.frozen
class Saving:
    """The caller has begun the save that is to be struck, so many bytes in."""

    caller: Caller
    offset: int


@attrs.frozen
class Found:
    """The moment has come, and these are the target's processes."""

    caller: Caller
    victims: Sequence[psutil.Process]


@attrs.frozen
class NotFound:
    caller: Caller
    #: None once any fault has fired, as that may be what ended the target.
    why: str | None


@attrs.frozen
class Asked:
    """Its victim asks for orders."""

    caller: Caller


@attrs.frozen
class Injected:
    injection: host.Injection
    #: How many lines of the logs already match its sign, and whether no fault has fired yet.
    signs: int = 0
    is_first: bool = True


@attrs.frozen
class Died:
    """All its victims have."""


@attrs.frozen
class Failed:
    """It could not be injected, or its victims lived on."""

    #: None if its victim had just ended by itself.
    why: str | None


@attrs.frozen
class Proved:
    """By its victim's report, or by the answer that a system call was given."""

    proof: str


@attrs.frozen
class Missed:
    """An order could not be carried out, or a save ended before the point."""

    why: str


@attrs.frozen
class Searched:
    #: The new line of the logs that has its sign. None if none came in time.
    line: str | None


@attrs.frozen
class TimeUp:
    #: Whether the victims of a notice had to be killed.
    forced: bool = False


Input = Union[
    Saving, Found, NotFound, Asked, Injected, Died, Failed, Proved, Missed, Searched, TimeUp
]

# Actions


class Do(enum.Enum):
    #: Gives `Injected` or `Failed`.
    INJECT = enum.auto()
    #: Gives `Died` or `Failed`.
    AWAIT_DEATH = enum.auto()
    #: These two give `TimeUp`.
    START_TIMER = enum.auto()
    GIVE_GRACE = enum.auto()
    UNDO = enum.auto()
    #: Start to count for the faults that come after this one.
    TRIGGER = enum.auto()
    SET_MARKS = enum.auto()


@attrs.frozen
class SearchLogs:
    """Gives `Searched`."""

    #: So many lines with its sign are from before.
    skip: int


@attrs.frozen
class Order:
    caller: Caller
    fields: dict[str, Any]


@attrs.frozen
class Resume:
    """Go on to what else is due at its call, and then answer it."""

    caller: Caller


#: An event is to be recorded.
Action = Union[Do, SearchLogs, Order, Resume, Event]


class Strikes:
    def __init__(self) -> None:
        self._numbers = itertools.count()
        #: Those that have begun and are not done, by their numbers.
        self._live: dict[int, Strike] = {}

    def handle(self, strike: Strike, given: Input) -> list[Action]:
        if strike.number is None:
            strike.number = next(self._numbers)
            self._live[strike.number] = strike
        rule = _RULES[strike.state].get(type(given), _unexpected)
        strike.state, actions = rule(strike, given)
        if strike.state is State.DONE:
            self._live.pop(strike.number, None)
        return actions

    def by_number(self, number: int | None) -> Strike | None:
        """None once it is done."""
        return None if number is None else self._live.get(number)

    @property
    def are_striking(self) -> bool:
        return bool(self._in(State.INJECTING, State.DYING))

    @property
    def are_searching(self) -> bool:
        return bool(self._in(State.SEARCHING))

    def summoned(self) -> dict[int, Strike]:
        """By the id of each process that is to ask for orders: the first strike that awaits it."""
        return {strike.victims[0].pid: strike for strike in reversed(self._in(State.SUMMONED))}

    def holding(self, pid: int) -> Strike | None:
        """The one for which this process holds memory, until the logs have shown the effect."""
        ordered = (strike for strike in self._in(State.SEARCHING) if strike.injection.order)
        return next((strike for strike in ordered if strike.victims[0].pid == pid), None)

    def ending(self, now: float) -> list[Strike]:
        return [strike for strike in self._in(State.LASTING) if strike.ends_at <= now]

    def _in(self, *states: State) -> list[Strike]:
        return [strike for strike in self._live.values() if strike.state in states]


#: The next state, and what to do.
_Step = tuple[State, list[Action]]


def _aim(strike: Strike, given: Saving) -> _Step:
    strike.caller, before = given.caller, getattr(strike.fault, "before", None)
    return State.AIMED, _order(strike, {"order": "tear", "offset": given.offset, "before": before})


def _found(strike: Strike, given: Found) -> _Step:
    strike.caller, strike.victims = given.caller, given.victims
    if host.needs_obedience(strike.fault) and not strike.caller_obeys:
        return State.SUMMONED, _resume(strike)
    return State.INJECTING, [Do.INJECT]


def _not_found(strike: Strike, given: NotFound) -> _Step:
    return State.DONE, [*_obstacle(strike, given.why), Resume(given.caller)]


def _asked(strike: Strike, given: Asked) -> _Step:
    strike.caller = given.caller
    return State.INJECTING, [Do.INJECT]


def _injected(strike: Strike, given: Injected) -> _Step:
    injection = strike.injection = given.injection
    if given.signs and given.is_first:
        return _failed(strike, Failed("it ran short before the fault, so the machine is not quiet"))
    actions: list[Action] = [SearchLogs(given.signs)] if injection.sign else []
    if injection.order:
        actions += _order(strike, injection.order)
    if injection.fatal:
        return State.DYING, [*actions, Do.AWAIT_DEATH]
    state = State.SEARCHING if injection.sign else State.ORDERED
    if injection.proof:
        state, fired = _fired(strike, f"{strike.label()} {injection.proof}")
        actions += fired
    return state, [*actions, Do.SET_MARKS, *_resume(strike)]


def _died(strike: Strike, given: Died) -> _Step:
    state, actions = _fired(strike, f"{strike.label()} {strike.injection.fatal}")
    return state, [*actions, Do.SET_MARKS, *([] if strike.caller_obeys else _resume(strike))]


def _failed(strike: Strike, given: Failed) -> _Step:
    return State.DONE, [*_obstacle(strike, given.why), *_resume(strike)]


def _proved(strike: Strike, given: Proved) -> _Step:
    return _fired(strike, given.proof)


def _missed(strike: Strike, given: Missed) -> _Step:
    return State.DONE, _obstacle(strike, given.why)


def _hold(strike: Strike, given: Asked) -> _Step:
    strike.caller = given.caller
    return State.SEARCHING, []


def _searched(strike: Strike, given: Searched) -> _Step:
    if given.line:
        state, actions = _fired(strike, f"{strike.label()} ran short, and {given.line}")
        return state, [*actions, *_resume(strike)]
    quiet = f"{strike.label()} logged no failure in {host.SIGN_TIME:g} s under the limit"
    why = "the memory monitor killed no worker" if strike.injection.order else quiet
    return _failed(strike, Failed(why))


def _time_up(strike: Strike, given: TimeUp) -> _Step:
    return State.DONE, [events.Ended(strike.index, given.forced), Do.UNDO]


def _unexpected(strike: Strike, given: Input) -> _Step:
    """Its caller is let go, and what could not be made is still said."""
    if isinstance(given, Missed):
        return strike.state, _obstacle(strike, given.why)
    return strike.state, [Resume(caller)] if (caller := getattr(given, "caller", None)) else []


_AT_ITS_POINT: dict[type, Callable[[Strike, Any], _Step]] = {
    Found: _found,
    NotFound: _not_found,
    Proved: _proved,
    Missed: _missed,
}
_RULES: dict[State, dict[type, Callable[[Strike, Any], _Step]]] = {
    State.DUE: {Saving: _aim, **_AT_ITS_POINT},
    State.AIMED: _AT_ITS_POINT,
    State.SUMMONED: {Asked: _asked},
    State.INJECTING: {Injected: _injected, Failed: _failed},
    State.DYING: {Died: _died, Failed: _failed},
    State.ORDERED: {Proved: _proved, Missed: _missed},
    State.SEARCHING: {Asked: _hold, Searched: _searched},
    State.LASTING: {TimeUp: _time_up},
    State.DONE: {},
}


def _fired(strike: Strike, proof: str) -> _Step:
    lasts, pids = strike.seconds not in (None, math.inf), [victim.pid for victim in strike.victims]
    fired = events.Fired(
        strike.index, proof + strike.where, strike.runner, lasts, strike.begun, pids, strike.unsent
    )
    recorded = [fired, *(events.Cut(path, unsynced=True) for path in strike.shortened)]
    if strike.injection.notice or lasts:
        wait = Do.GIVE_GRACE if strike.injection.notice else Do.START_TIMER
        return State.LASTING, [*recorded, wait, Do.TRIGGER]
    # One that lasts for ever is undone only as the run ends.
    return State.DONE, [*recorded, *[Do.UNDO] * (strike.seconds is None), Do.TRIGGER]


def _order(strike: Strike, fields: dict[str, Any]) -> list[Action]:
    caller, strike.caller = strike.caller, None
    assert caller is not None
    # The process goes on as soon as it has the answer, so its next mark must be there first.
    return [Do.SET_MARKS, Order(caller, {**fields, "id": strike.number})]


def _resume(strike: Strike) -> list[Action]:
    caller, strike.caller = strike.caller, None
    return [Resume(caller)] if caller else []


def _obstacle(strike: Strike, why: str | None) -> list[Action]:
    return [] if why is None else [events.Obstacle(f"{strike.fault} could not be made: {why}")]
