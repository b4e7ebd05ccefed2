"""The search for the smallest schedule under which a client's trajectory changes."""

from __future__ import annotations

import collections
import contextlib
import json
import random
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import hypothesis
from hypothesis import strategies as st
from hypothesis.errors import NoSuchExample

from harness.core.errors import UsageError
from harness.core.faults import KINDS, Fault, keys, parse_fault
from harness.core.faults.network import Delay, NetworkFault
from harness.strategies import drawing
from harness.strategies.trajectory import Rollout, Run, play

#: Each try at shrinking a hang costs the whole timeout.
_SHRINKING_SECONDS = 60


class TrajectoryMismatch(AssertionError):
    """Under `schedule`, the env did not do what it does without faults."""

    def __init__(self, message: str, schedule: Sequence[Fault] = ()) -> None:
        super().__init__(message)
        self.schedule = list(schedule)


def check_trajectory(
    make_env: Callable[[str], Any],
    upstream: str,
    *,
    schedule: st.SearchStrategy[list[Fault]] | Iterable[str | Fault] | str | Fault | None = None,
    steps: int = 20,
    actions: Iterable[Any] | None = None,
    may_raise: type[Exception] | tuple[type[Exception], ...] = (),
    max_examples: int = 100,
    seed: int = 0,
    timeout: float | str = 30,
) -> int:
    """Assert that network faults change nothing that an env returns.

    `make_env(url)` builds a Gymnasium env that reaches `upstream` by way of `url`. `schedule` is a
    strategy to search, or the faults of a single run; by default it is drawn from every network
    fault. Returns the number of different schedules in which a fault fired.
    """
    __tracebackhide__ = True
    if not callable(make_env):
        raise UsageError(f"make_env is a function from a URL to an env, not {make_env!r}")
    seed, steps = _whole("seed", seed, 0), _whole("steps", steps, 1)
    max_examples = _whole("max_examples", max_examples, 1)
    listed = None if actions is None else list(actions)
    trials = _Trials(
        Rollout(make_env, upstream, steps, listed, seed, keys.seconds(timeout)), may_raise
    )
    if schedule is None:
        faults, musts = _faults_for(trials.control)
        trials.search(drawing.schedules(faults), max_examples, musts)
    elif isinstance(schedule, st.SearchStrategy):
        trials.search(schedule, max_examples)
    else:
        trials.replay(_parsed(schedule))
    return trials.fired


class _Trials:
    def __init__(self, rollout: Rollout, may_raise: Any) -> None:
        __tracebackhide__ = True
        self._rollout, self._may_raise = rollout, may_raise
        self.control = _control(rollout)
        self.fired = 0
        self._passed: set[tuple[Fault, ...]] = set()
        # A failure is remembered, or one that depends on timing would end the search as flaky.
        self._failed: dict[tuple[Fault, ...], Run] = {}
        self._limit = float("inf")

    def search(
        self, schedules: st.SearchStrategy[Any], max_examples: int, musts: Sequence[Fault] = ()
    ) -> None:
        """Try drawn schedules, then each of `musts` alone: chance can miss a whole kind."""
        __tracebackhide__ = True
        settings = hypothesis.settings(
            max_examples=max_examples,
            database=None,
            deadline=None,
            derandomize=False,
            phases=[hypothesis.Phase.generate, hypothesis.Phase.shrink],
            verbosity=hypothesis.Verbosity.quiet,
        )
        smallest = None
        with contextlib.suppress(NoSuchExample):
            chance = random.Random(self._rollout.seed)
            smallest = hypothesis.find(
                schedules.map(_parsed), self._fails, settings=settings, random=chance
            )
        if smallest is None:
            smallest = next(filter(self._fails, [(fault,) for fault in musts]), None)
        if smallest is not None:
            raise self._mismatch(self._without_bystanders(smallest))
        if not self.fired:
            tried = len(self._passed)
            raise AssertionError(f"no fault fired in {tried} schedules, so nothing was checked")

    def replay(self, schedule: tuple[Fault, ...]) -> None:
        __tracebackhide__ = True
        if not schedule:
            raise UsageError("the schedule is empty, so nothing would be checked")
        run = self._run(schedule)
        if schedule in self._failed:
            raise self._mismatch(schedule)
        if unfired := set(schedule) - {firing.fault for firing in run.firings}:
            raise AssertionError(f"fault never fired: {'; '.join(sorted(map(str, unfired)))}")

    def _without_bystanders(self, schedule: tuple[Fault, ...]) -> tuple[Fault, ...]:
        """Drop every fault that the failure does not need, whatever strategy drew them."""
        shorter = (schedule[:i] + schedule[i + 1 :] for i in range(len(schedule)))
        found = next((each for each in shorter if each and self._fails(each)), None)
        return schedule if found is None else self._without_bystanders(found)

    def _fails(self, schedule: tuple[Fault, ...]) -> bool:
        is_new = schedule not in self._passed and schedule not in self._failed
        if is_new and time.monotonic() < self._limit:
            self._run(schedule)
        return schedule in self._failed

    def _run(self, schedule: tuple[Fault, ...]) -> Run:
        run = play(self._rollout, schedule, self.control)
        if run.error is not None and not isinstance(run.error, Exception):
            raise run.error
        self.fired += bool(run.firings)
        excused = run.firings and isinstance(run.error, self._may_raise)
        if run.problem or (run.error is not None and not excused):
            self._failed[schedule] = run
            self._limit = min(self._limit, time.monotonic() + _SHRINKING_SECONDS)
        else:
            self._passed.add(schedule)
        return run

    def _mismatch(self, schedule: tuple[Fault, ...]) -> TrajectoryMismatch:
        run = self._failed[schedule]
        lines = [run.problem or f"{run.call} raised {run.error!r:.300}"]
        applied = sum(
            each.event == "step" and each.status == 200 and not each.replayed
            for each in run.exchanges
        )
        if run.problem and applied > run.steps:
            lines.append(
                f"The server answered {applied} step requests, none marked as a replay, "
                f"for {run.steps} of the client's."
            )
        lines += [f"{firing.fault} fired: {firing.proof}" for firing in run.firings]
        if not run.firings:
            lines.append("No fault had fired: the env or its server is unsteady without them.")
        lines.append("To see it again in a test:")
        lines += [f"    proxy.inject({json.dumps(str(fault))})" for fault in schedule]
        lines.append(f"or give this check schedule={json.dumps(list(map(str, schedule)))}")
        mismatch = TrajectoryMismatch("\n".join(lines), schedule)
        mismatch.__cause__ = run.error
        return mismatch


def _control(rollout: Rollout) -> Run:
    """The fault-free run. It is made twice, as a difference means nothing if it never repeats."""
    __tracebackhide__ = True
    run = None
    for _ in range(2):
        run = play(rollout, expected=run)
        if run.error is not None:
            raise run.error
        if run.problem:
            need = "a longer timeout" if run.hung else "an env that repeats itself after a seed"
            raise UsageError(f"even with no fault, {run.problem}. The check needs {need}")
    assert run is not None
    # `refuse` fires with no client in sight, so firings alone do not prove that there was one.
    if not (run.exchanges or play(rollout, [Delay(on="connect", duration=0.001)]).firings):
        raise UsageError("nothing reached the proxy: make_env must use the URL that it is given")
    return run


def _faults_for(control: Run) -> tuple[st.SearchStrategy[Fault], list[Fault]]:
    """Every network fault at the events that the fault-free run had, and the plainest of them."""
    kinds = [kind for kind in KINDS.values() if issubclass(kind, NetworkFault)]
    if not control.exchanges:  # Not HTTP, so there are only connections and their bytes.
        offsets = {"offset": st.none() | st.integers(0, 200)}
        plain = [kind for kind in kinds if not kind.http_only]
        return drawing.faults_within({"any": 2}, plain, offsets), drawing.plainest(plain, "any")
    counts = collections.Counter(exchange.event for exchange in control.exchanges)
    counts.update(any=len(control.exchanges), connect=1)
    reach = {event: counts[event] for event in drawing.REACH if counts[event]}
    return drawing.faults_within(reach, kinds, {}), drawing.plainest(kinds, next(iter(reach)))


def _parsed(schedule: Iterable[str | Fault] | str | Fault) -> tuple[Fault, ...]:
    several = isinstance(schedule, Iterable) and not isinstance(schedule, str)
    given: Any = schedule if several else [schedule]
    return tuple(parse_fault(fault) for fault in given)


def _whole(name: str, value: int, least: int) -> int:
    try:
        return int(keys.whole(least)(value))
    except UsageError as error:
        raise UsageError(f"{name}: {error}") from None
