"""One run of an env through a proxy of its own: what each call returned, and what fired."""

from __future__ import annotations

import contextlib
import copy
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from harness.core import units
from harness.core.faults import Fault
from harness.inject.proxy import Exchange, FaultProxy, Firing


@attrs.frozen
class Rollout:
    """What is the same in every run."""

    make_env: Callable[[str], Any]
    upstream: str
    steps: int
    actions: Sequence[Any] | None
    seed: int
    #: For each call, so that a long episode is not taken for a hang.
    timeout: float


@attrs.frozen
class Moment:
    """One call and what it returned. `info` is left out, as it may hold timings or retry counts."""

    call: str
    values: Mapping[str, Any]


@attrs.define
class Run:
    """Also the listener of its proxy."""

    moments: list[Moment] = attrs.Factory(list)
    #: The call that was made last, whether or not it returned.
    call: str = "building the env"
    called_at: float = attrs.Factory(time.monotonic)
    steps: int = 0
    error: BaseException | None = None
    #: Why the run is not the expected one, unless `error` says so.
    problem: str | None = None
    hung: bool = False
    over: threading.Event = attrs.Factory(threading.Event)
    firings: list[Firing] = attrs.Factory(list)
    exchanges: list[Exchange] = attrs.Factory(list)

    def calling(self, call: str) -> None:
        self.called_at, self.call = time.monotonic(), call

    def fired(self, firing: Firing) -> None:
        self.firings.append(firing)

    def ended(self, fault: Fault) -> None:
        pass

    def exchanged(self, exchange: Exchange) -> None:
        self.exchanges.append(exchange)


def play(rollout: Rollout, schedule: Sequence[Fault] = (), expected: Run | None = None) -> Run:
    """Run the rollout under a schedule, as far as its first difference from `expected`."""
    run = Run()
    with FaultProxy(rollout.upstream, listener=run) as proxy:
        for fault in schedule:
            proxy.inject(fault)
        # A client with no timeout can hang for good, and only another thread can walk away.
        player = threading.Thread(target=_play, args=(rollout, proxy, run, expected), daemon=True)
        player.start()
        while (
            player.is_alive() and (left := run.called_at + rollout.timeout - time.monotonic()) > 0
        ):
            player.join(left)
        if not run.over.is_set():
            problem = f"{run.call} did not return within {units.show_duration(rollout.timeout)}"
            return attrs.evolve(run, error=None, problem=problem, hung=True)
    return run


def _play(rollout: Rollout, proxy: FaultProxy, run: Run, expected: Run | None) -> None:
    env = None
    try:
        env = rollout.make_env(proxy.url)
        for number, values in enumerate(_calls(rollout, env, run)):
            run.moments.append(Moment(run.call, copy.deepcopy(values)))
            if expected and (found := _difference(values, expected.moments[number].values)):
                run.problem = f"{run.call} returned {found}"
                break
    except BaseException as error:  # Handed to the caller's thread.
        run.error = error
    run.over.set()
    # Closing is no part of a trajectory. It is done so that the server can forget the env.
    proxy.clear()
    with contextlib.suppress(Exception):
        if env is not None:
            env.close()


def _calls(rollout: Rollout, env: Any, run: Run) -> Iterator[dict[str, Any]]:
    actions = rollout.actions
    if actions is None:
        space = copy.deepcopy(env.action_space)
        space.seed(rollout.seed)
        actions = [space.sample() for _ in range(rollout.steps)]
    run.calling("the first reset")
    yield {"observation": env.reset(seed=rollout.seed)[0]}
    for action in actions:
        run.steps += 1
        run.calling(f"step {run.steps}")
        observation, reward, terminated, truncated, _ = env.step(copy.deepcopy(action))
        yield {
            "observation": observation,
            "reward": reward,
            "terminated": terminated,
            "truncated": truncated,
        }
        if _all(terminated) or _all(truncated):
            # With no seed, a reset that was applied twice shows as another episode.
            run.calling(f"the reset after step {run.steps}")
            yield {"observation": env.reset()[0]}


def _all(ended: Any) -> bool:
    """Whether the episode is over, for one env, a batch, or RLlib's dict of agents."""
    if isinstance(ended, Mapping):
        return bool(ended.get("__all__", all(ended.values())))
    return bool(np.all(ended))


def _difference(seen: Any, expected: Any, where: str = "") -> str | None:
    """The first place where two nested values differ, in words. NaN equals NaN."""
    if isinstance(seen, Mapping) and isinstance(expected, Mapping):
        if seen.keys() != expected.keys():
            return f"{where} with keys {list(seen)}, not {list(expected)}"
        parts = [(seen[k], expected[k], f"{where}[{k!r}]" if where else k) for k in expected]
    elif _is_array(seen) and _is_array(expected):
        return _array_difference(seen, expected, where)
    elif _is_sequence(seen) and _is_sequence(expected):
        if len(seen) != len(expected):
            return f"{where} of length {len(seen)}, not {len(expected)}"
        parts = [(*pair, f"{where}[{i}]") for i, pair in enumerate(zip(seen, expected))]
    elif hasattr(seen, "__array__") or hasattr(expected, "__array__"):
        return _array_difference(np.asarray(seen), np.asarray(expected), where)
    else:
        same = seen == expected or (seen != seen and expected != expected)
        return None if same else f"{where} = {seen!r:.200}, not {expected!r:.200}"
    return next(filter(None, (_difference(*part) for part in parts)), None)


def _array_difference(seen: Any, expected: Any, where: str) -> str | None:
    if seen.shape != expected.shape:
        return f"{where} of shape {seen.shape}, not {expected.shape}"
    differs = np.asarray((seen != expected) & ((seen == seen) | (expected == expected)))
    if not differs.any():
        return None
    index = np.unravel_index(differs.argmax(), differs.shape)
    place = f"[{', '.join(map(str, index))}]" if index else ""
    return f"{where}{place} = {seen[index]!s}, not {expected[index]!s}"


def _is_array(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype != object


def _is_sequence(value: Any) -> bool:
    return isinstance(value, (list, tuple)) or (isinstance(value, np.ndarray) and value.ndim > 0)
