"""A restart trial: the script starts from its checkpoint, and we put some lost values back.

It leaves the digests of its weights at fixed points of its progress.
`Orders` in `harness.run.supervisor.trial_runs` says what it may be asked.
"""

from __future__ import annotations

import contextlib
import enum
import json
import math
import mmap
import os
import sys
import time
from typing import Any

from .. import wire
from . import entropy, episodes, forking, in_flight, keeping, putting_back, values
from .trial_length import Length
from .variables import Variable, Walk

#: To wait for the script's next turns slows it down, so that is done for only so long.
_TURN_SECONDS = 1.0
#: Each of so many updates is followed by a digest, as a save may end the trial soon after them.
_EARLY_UPDATES = 4
#: Past any schedule or budget, and within 32 bits. All round numbers divide it, so that what is
#: done every so many steps is done at the same steps.
_FAR_AHEAD = 2**9 * 3**3 * 5**6 * 7
#: What a count that is so far ahead may make the script allocate.
_MOST_MEMORY = 2**30

is_on = False
_orders: dict[str, Any] = {}
_clock: entropy.PinnedClock | None = None
#: By the count of steps and updates. That of a save is under the count's negative.
_digests: dict[int, int] = {}
_report: dict[str, Any] = {"changed": [], "same": [], "started with": {}, "anew": {}}
_follower: in_flight.Follower | None = None
_env_follower: in_flight.EnvFollower | None = None
#: By name: the object that a variable had when it was given another value.
_filled: dict[str, Any] = {}
#: Known once training has begun.
_place: str | None = None
_is_a_copy = False
_length: Length | None = None
_next, _count, _updates = 0, 0, 0
#: The folders that it has made since training began.
_folders: list[str] = []


def install() -> None:
    global is_on, _clock
    if is_on := wire.TRIAL in os.environ:
        _orders.update(json.loads(keeping.read(os.environ[wire.TRIAL])))
        entropy.pin_generators(_orders["seed"])
        _clock = entropy.PinnedClock(_orders["clock"]) if _orders["clock"] else None


def awaits_a_load() -> bool:
    return is_on and _orders["loads_late"] and _orders["watcher"] == keeping.place()


def reached(moment: str, count: int) -> None:
    """A snapshot would be taken now, when `count` steps and updates have been made."""
    if moment == "start":
        _begin()
        if again := [name for name in _own("again") if name not in _own("far_ahead")]:
            # The script has used them by now, so only its next turn can show what they do.
            putting_back.at_the_next_turns(lambda: _put_back_again(again), _TURN_SECONDS)
    if moment == "later" and _length:
        _length.has_put_back_all()
    if moment in ("start", "later"):
        _put_back(names := [name for name, when in _own("put_back").items() if when == moment])
        if names and "jax" in sys.modules:
            # A JAX update has its arguments before we see it, and its results then replace them.
            putting_back.after_each_line_under_way(lambda: _put_back(names, only_jax=True))


def _begin() -> None:
    global _length, _place, _is_a_copy, _follower, _env_follower
    _place = keeping.place()
    if _is_a_copy := _orders["may_fork"] and _orders["watcher"] == _place and forking.is_safe():
        _orders.update(forking.fork_for_each(_orders))
    _orders["baseline"] = dict(_orders["baseline"])
    _length = Length(time.monotonic(), _orders["puts_back_later"], _orders["stalls"])
    if _orders["followed"]:
        _follower = in_flight.Follower(_orders["followed"], _orders["watched"])
    if _orders["of_envs"] and _orders["watcher"] == _place:
        _env_follower = in_flight.EnvFollower(_orders["of_envs"])
    sys.addaudithook(_note_a_folder)
    if _clock:
        _clock.let_run()


def _note_a_folder(event: str, arguments: Any) -> None:
    if event == "os.mkdir" and arguments[2] == -1 and not os.path.lexists(arguments[0]):
        _folders.append(os.path.abspath(arguments[0]))  # noqa: PTH100


def progress(steps: int, updates: int, is_a_step: bool) -> None:
    """So many have been made, and the next is a step or else an update."""
    global _next, _count, _updates
    count = steps + updates
    follows_an_early_update = _updates < updates <= _EARLY_UPDATES
    _count, _updates = count, updates
    if _orders["watcher"] != _place or not _length:
        return
    if _follower and (is_a_step or not steps):
        _follower.look(updates)
        if (anew := _follower.report()) != _report["anew"]:
            _report["anew"] = anew
            _write_report()
    if is_due := count >= _next:
        _next = count + 1 + count // 4
        if _env_follower:
            _env_follower.look()
    if (is_due or follows_an_early_update) and (_digest(count) or _has_run_enough()):
        _end()


def before_save() -> None:
    """It ends here if the next trial has to read the checkpoint, or the files are the user's."""
    if not (is_on and _length):
        return
    # Training that is over saves before it ends, and only its end shows that it was over.
    may_be_over = _orders["far_ahead"] and _count + 1 < _baseline_length()
    if may_be_over or (_is_a_copy and _orders["may_save"]):
        _length.has_saved()
        return
    if _orders["watcher"] == _place:
        _digest(-1 - _count)
    _end()


def _end() -> None:
    global _env_follower, _length
    # A reset may take steps, which are no part of the trial.
    follower, _env_follower, _length = _env_follower, None, None
    if follower:
        _report["anew"] = {"at_a_reset": follower.anew_after_a_reset()}
        _write_report()
    # The next trial would take the empty folder of a save for the newest checkpoint.
    for folder in reversed(_folders):
        with contextlib.suppress(OSError):
            os.rmdir(folder)  # noqa: PTH106
    if _is_a_copy:
        os._exit(forking.ENDED)
    keeping.wait_to_be_ended("ended.json")


def _baseline_length() -> int:
    length: int = max(map(abs, _orders["baseline"]))
    return length


def _has_run_enough() -> bool:
    if _orders["baseline"]:
        return _count >= _baseline_length()
    return _length is not None and _length.is_enough(time.monotonic(), len(set(_digests.values())))


def _digest(key: int) -> bool:
    """True if it is not as in the baseline."""
    names = {name.removesuffix("[:]") for name in _orders["watched"]}
    numbers = [_numbers_of(each.value) for each in Walk(names) if each.name in names]
    if not names:
        # What it does then shows only in what its env returns, which may have few values.
        numbers = [[key], episodes.observation()]
    _digests[key] = hash(tuple(map(tuple, numbers)))
    keeping.write(keeping.path_of("digests.json"), json.dumps(list(_digests.items())).encode())
    return bool(_orders["baseline"].get(key, _digests[key]) != _digests[key])


def _numbers_of(value: Any) -> list[float]:
    kind, numbers = values.sample_of(value) or (None, [])
    # An optimizer's last number is its rate.
    return numbers[-1:] if kind == values.OPTIMIZER else [*numbers, values.digest_of(value)]


def _own(order: str) -> Any:
    return _orders[order].get(_place, {})


def _put_back_again(names: list[str]) -> None:
    """An array that is still the same object has its value, and may have new rows since."""
    now = {each.name: each.value for each in Walk(names)}
    _report["changed"] += [name for name in names if _own("put_back")[name] == "turn"]
    _put_back([name for name in names if name in now and now[name] is not _filled.get(name)])
    _write_report()


def _put_back(names: list[str], only_jax: bool = False) -> None:
    wanted = {*_own("put_back"), *_own("report")}
    found = [each for each in Walk(wanted) if each.name in wanted] if wanted else []
    kept = keeping.kept_values(_place) if names else {}
    for variable in found:
        before = values.sample_of(variable.value)
        _report["started with"].setdefault(variable.name, before)
        if variable.name in names and (not only_jax or "jax" in type(variable.value).__module__):
            with contextlib.suppress(Exception):
                is_shared = variable.name in _own("shared")
                put = putting_back.bind if is_shared else putting_back.put_back
                put(_afresh(variable), _value_for(variable, kept))
                _report["changed"] += [variable.name] * (not only_jax)
                _filled[variable.name] = variable.value
    for name in names:
        _join(_own("joined").get(name, {}))
    if found:
        _write_report()


def _join(sources: dict[str, str]) -> None:
    """Each of these names is given the very object of another."""
    found = {each.name: each for each in Walk([*sources, *sources.values()])} if sources else {}
    for name, source in sources.items():
        with contextlib.suppress(Exception):
            putting_back.bind(found[name], found[source].value)


def _write_report() -> None:
    keeping.write(keeping.path_of("report", _place), json.dumps(_report).encode())


def _afresh(variable: Variable) -> Variable:
    """A tuple is made anew for each item that is put back, so the one that was found may be old."""
    if not isinstance(getattr(variable.owner, "value", None), tuple):
        return variable
    return next(each for each in Walk([variable.name]) if each.name == variable.name)


def _value_for(variable: Variable, kept: dict[str, Any]) -> Any:
    """It raises if there is none that would make a difference."""
    name, now = variable.name, variable.value
    if name in _own("far_ahead"):
        _cap_memory()
        return now + _FAR_AHEAD
    value, started_with = kept[name], _report["started with"][name]
    if name in _own("earlier"):
        # The process that it was kept from may not have got as far as the one that was struck.
        value = max(_like(now, _own("earlier")[name]), value, key=lambda x: _distance(x, now))
    elif name in _own("otherwise") and values.sample_of(value) == started_with:
        value = _like(now, _own("otherwise")[name])
    elif name in _own("shifts") and values.sample_of(value) == started_with:
        value += _own("shifts")[name]
    if type(value) is type(now) is int and started_with[1] not in ([value], []):
        # What it has counted since the start still counts, unless it is worked out anew.
        return value if name in _own("again") else now + value - int(started_with[1][0])
    if _distance(value, now) or name in _own("shared"):
        return value
    _report["same"].append(name)
    raise LookupError(name)


def _like(now: Any, earlier: float | str | list[float]) -> Any:
    """An array is filled with those of its values that the snapshot has."""
    kind: Any = type(now)
    if isinstance(earlier, list):
        filled = sys.modules["numpy"].resize(earlier[:-2], now.shape)
        is_a_tensor = values.is_a(now, "torch", "Tensor")
        return now.new_tensor(filled) if is_a_tensor else now * 0 + filled.astype(now.dtype)
    if isinstance(earlier, str) and (base := values.container_of(now)):
        return base(json.loads(earlier))
    if isinstance(earlier, str):
        return kind[earlier] if issubclass(kind, enum.Enum) else earlier
    return now * 0 + earlier if hasattr(kind, "dtype") else earlier


def _distance(one: Any, other: Any) -> float:
    """What is in a container does not show in its size, so two that hold anything differ."""
    first, second = values.sample_of(one), values.sample_of(other)
    if not (first and second and len(first[1]) == len(second[1])):
        return math.inf
    return math.dist(first[1], second[1]) or bool(values.container_of(one) and first[1][0])


def _cap_memory() -> None:
    """It raises where that cannot be done, and the count is then left as it is."""
    resource: Any = __import__("resource")
    in_use = int(keeping.read("/proc/self/statm").split()[0]) * mmap.PAGESIZE
    most = resource.getrlimit(resource.RLIMIT_AS)[1]
    resource.setrlimit(resource.RLIMIT_AS, (in_use + _MOST_MEMORY, most))
