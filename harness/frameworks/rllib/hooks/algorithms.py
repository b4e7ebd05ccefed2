"""RLlib and Tune: algorithms, their iterations, and who their runners are."""

from __future__ import annotations

import functools
import json
import os
import threading
from collections.abc import Callable
from typing import Any

from ....observer import envs, handover, link, orders, roles
from ....observer.imports import when_asked_for, when_imported
from ....observer.patching import around
from . import ray_core, settings, state

_RUNNERS = {
    "ray.rllib.env.single_agent_env_runner": "SingleAgentEnvRunner",
    "ray.rllib.env.multi_agent_env_runner": "MultiAgentEnvRunner",
    "ray.rllib.evaluation.rollout_worker": "RolloutWorker",
    # The base class places runners that a script defines itself.
    "ray.rllib.env.env_runner": "EnvRunner",
}
_ALGORITHMS = {"ray.rllib.algorithms.algorithm": "Algorithm", "ray.rllib.agents.trainer": "Trainer"}

#: By the id of the runner. An attribute would travel with anything that pickles it.
_identities: dict[int, str] = {}
_trials: dict[int, str | None] = {}


class _Thread(threading.local):
    #: During an iteration: the runners whose samples have arrived, once any has been asked.
    arrived: set[int] | None = None
    algorithm: Any = None


_thread = _Thread()


def install() -> None:
    when_asked_for("ray.rllib", roles.place_all)
    when_imported(
        "ray.rllib.utils.actor_manager",
        lambda module: around(module.FaultTolerantActorManager, "foreach_actor", _ask_actors),
    )
    for table, patch in ((_RUNNERS, _patch_runner), (_ALGORITHMS, _patch_algorithm)):
        for module, name in table.items():
            when_imported(module, functools.partial(_patch_class, name, patch))
    when_imported("ray.tune.callback", _patch_tune)
    for module in ("ray.tune.experiment.trial", "ray.tune.trial"):
        when_imported(module, functools.partial(_patch_class, "Trial", _patch_trial))


def _patch_class(name: str, patch: Callable[[Any], None], module: Any) -> None:
    cls = getattr(module, name, None)
    if cls is not None and cls.__module__ == module.__name__:
        patch(cls)


def _patch_runner(cls: Any) -> None:
    around(cls, "__init__", _build_runner)
    around(cls, "make_env", functools.partial(_work, True))
    around(cls, "sample", _sample)


def _build_runner(method: Any, runner: Any, /, *args: Any, **kwargs: Any) -> Any:
    if kwargs.get("log_dir") and "worker_index" in kwargs:
        config = kwargs.get("config") or kwargs.get("policy_config")
        identity = {
            "role": "runner",
            "key": kwargs["log_dir"],
            "index": kwargs["worker_index"],
            "evaluates": bool(settings.read(config, "in_evaluation")),
        }
        _identities[id(runner)] = described = json.dumps(identity)
        if identity["index"]:
            roles.assume(described)
        link.slot(described, builds=True)
    return _work(True, method, runner, *args, **kwargs)


def _work(building: bool, method: Any, runner: Any, /, *args: Any, **kwargs: Any) -> Any:
    identity = _identities.get(id(runner))
    try:
        with roles.working_for(identity, building):
            return method(runner, *args, **kwargs)
    except Exception as error:
        envs.report(error, identity)
        raise


def _sample(method: Any, runner: Any, /, *args: Any, **kwargs: Any) -> Any:
    result = _work(False, method, runner, *args, **kwargs)
    if identity := _identities.get(id(runner)):
        handover.note(link.slot(identity)[1])
    return result


def _ask_actors(method: Any, manager: Any, /, func: Any, *args: Any, **kwargs: Any) -> Any:
    """A sample that misses its timeout is left out of the results, and nothing else shows it."""
    results = method(manager, func, *args, **kwargs)
    if "synchronous_parallel_sample" in getattr(func, "__qualname__", ""):
        group = getattr(_thread.algorithm, "env_runner_group", None)
        if manager is getattr(group, "_worker_manager", None):
            _thread.arrived = {*(_thread.arrived or ()), *(r.actor_id for r in results if r.ok)}
    return results


def _patch_algorithm(cls: Any) -> None:
    around(cls, "__init__", _construct)
    around(cls, "setup", _set_up)
    around(cls, "cleanup", _clean_up)
    trainable = next(base for base in cls.__mro__ if base.__name__ == "Trainable")
    around(trainable, "train", functools.partial(_train, cls))


def _construct(
    method: Any, algorithm: Any, /, config: Any = None, *args: Any, **kwargs: Any
) -> Any:
    # Ray 2's algorithms drop this from their config, and then do not know their trial.
    trial = config.get("__trial_info__") if isinstance(config, dict) else None
    _trials[id(algorithm)] = trial and trial.trial_id
    return method(algorithm, settings.apply(algorithm, config), *args, **kwargs)


def _set_up(method: Any, algorithm: Any, /, config: Any) -> None:
    resolved = algorithm.config
    if isinstance(resolved, dict):
        resolved = {**algorithm.get_default_config(), **config}
    values, lacking = settings.resolve(resolved)
    link.tell(
        "trainer",
        key=algorithm.logdir,
        work=_trials.pop(id(algorithm), None),
        remote_runners=values.get("num_env_runners") or 0,
        driver=link.driver(),
        algorithm=type(algorithm).__name__,
        version=ray_core.version(),
        settings=values,
        lacking=lacking,
    )
    guard = _load_guard() if link.run()["guard"] else None
    _attempt(method, algorithm, config)
    if guard:
        guard._attach(algorithm)


def _load_guard() -> Any:
    """This Python need not have the harness, so it stays out of the config, which is pickled."""
    from .... import guard

    if reason := guard._unsupported():
        link.record("obstacle", reason=reason, refused=True)
    return guard


def _train(kind: type, method: Any, algorithm: Any, /, *args: Any, **kwargs: Any) -> Any:
    if not isinstance(algorithm, kind):
        return method(algorithm, *args, **kwargs)
    if link.run()["compares"]:
        state.training(algorithm)
    _thread.algorithm, _thread.arrived = algorithm, None
    try:
        result = _attempt(method, algorithm, *args, **kwargs)
    finally:
        _thread.algorithm = None
    arrived = None if _thread.arrived is None else sorted(_thread.arrived)
    answer = link.tell(
        "iteration", key=_key(algorithm), counters=_counters(result), arrived=arrived
    )
    orders.obey(answer, "Algorithm.train")
    return result


def _key(algorithm: Any) -> Any:
    # Not `_logdir` itself: on Ray 1, `logdir` is that with a slash at its end.
    return getattr(algorithm, "_logdir", None) and algorithm.logdir


def _attempt(method: Any, algorithm: Any, /, *args: Any, **kwargs: Any) -> Any:
    try:
        return method(algorithm, *args, **kwargs)
    except Exception as error:
        link.tell("failure", key=_key(algorithm), **link.describe(error))
        raise


def _clean_up(method: Any, algorithm: Any, /) -> Any:
    link.tell("stopping", key=_key(algorithm))
    return method(algorithm)


def _counters(result: dict[str, Any]) -> dict[str, int]:
    merged = {**result, **(result.get("fault_tolerance") or {})}
    names = {
        "num_env_steps_sampled_lifetime": "steps",
        "timesteps_total": "steps",
        "num_healthy_workers": "healthy_runners",
        "num_remote_worker_restarts": "restarts",
    }
    counters = {}
    for theirs, ours in names.items():
        try:
            counters[ours] = int(merged[theirs])
        except (KeyError, TypeError, ValueError, OverflowError):
            continue
    return counters


def _patch_tune(module: Any) -> None:
    def give_up(method: Any, callbacks: Any, /, **info: Any) -> Any:
        link.tell("abandoned", work=info["trial"].trial_id, reason="Tune gave up on a trial")
        return method(callbacks, **info)

    def start(method: Any, callbacks: Any, /, **info: Any) -> Any:
        link.record("taken-up", work=info["trial"].trial_id)
        return method(callbacks, **info)

    around(module.CallbackList, "on_trial_start", start)
    # Tune calls this only once a trial has no retries left.
    around(module.CallbackList, "on_trial_error", give_up)


def _patch_trial(cls: Any) -> None:
    def construct(method: Any, trial: Any, /, *args: Any, **kwargs: Any) -> None:
        if isinstance(kwargs.get("config"), dict):
            kwargs["config"] = settings.with_runners(kwargs["config"])
        method(trial, *args, **kwargs)
        trial.max_failures = link.run()["settings"].get("max_failures", trial.max_failures)
        if os.getpid() == link.driver():
            link.record("tune", max_failures=trial.max_failures)

    around(cls, "__init__", construct)
