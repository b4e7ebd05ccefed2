"""Kills a runner that is blocked, and creates anew one that Ray gave up on."""

from __future__ import annotations

import contextlib
import logging
import threading
import time
import weakref
from collections.abc import Callable
from typing import Any

_log = logging.getLogger("harness.guard")

TICK = 0.25
#: Ray asks a process to exit before it forces it to.
_KILL_GRACE = 10.0
#: Of `ActorTableData.ActorState`.
ALIVE, _DEAD = 2, 4


class _Runner:
    """What is known of one remote runner, across its processes."""

    def __init__(self, actor: Any, patience: float) -> None:
        self.patience = patience
        #: Starts since training last had a sample, and how many of them were ours.
        self.starts = self.attempts = 0
        self.replacements = 0
        self.trouble: str | None = None
        self.follow(actor)

    def follow(self, actor: Any) -> None:
        self.actor, self.ping = actor, None
        self.state: int | None = None
        #: When it entered that state, and when it last answered.
        self.since = self.heard = time.monotonic()
        #: We killed it, and RLlib may not have noticed.
        self.killed = False
        #: When to create it anew.
        self.due: float | None = None
        self.lost = False


class Watchdog:
    """Looks after one group of runners.

    A thread pings and kills, as training may be waiting for a blocked runner without a timeout.
    RLlib's own records are changed only in `mend`, on the thread that uses them.
    """

    def __init__(self, group: Any, title: str, patience: float) -> None:
        self.group, self.title, self.patience = group, title, patience
        self.runners: dict[int, _Runner] = {}
        self._config, self._manager = group._remote_config, group._worker_manager
        self._lock = threading.Lock()
        self.mend()
        threading.Thread(target=_patrol, args=(weakref.ref(self), _job()), daemon=True).start()

    def mend(self) -> None:
        with self._lock:
            actors = self._manager.actors()
            for index in self.runners.keys() - actors.keys():
                del self.runners[index]
            for index, actor in list(actors.items()):
                if index not in self.runners or self.runners[index].actor is not actor:
                    self.runners[index] = _Runner(actor, self.patience)
                runner = self.runners[index]
                if runner.killed or runner.due is not None:
                    # RLlib sends its weights to a runner that comes back from being unhealthy.
                    self._manager.set_actor_state(index, healthy=False)
                    runner.killed = False
                if runner.due is not None and time.monotonic() >= runner.due:
                    self._replace(index, runner)

    def ping_all(self) -> None:
        with self._lock:
            for index, runner in self.runners.items():
                if runner.due is None and not runner.lost and index in self._manager.actors():
                    self._ping(index, runner)

    def _ping(self, index: int, runner: _Runner) -> None:
        import ray

        now, state = time.monotonic(), runner.actor._get_local_state()
        state = state if state in (ALIVE, _DEAD) else None
        if state != runner.state:
            runner.starts += state is None
            runner.state, runner.since, runner.heard = state, now, now
        if runner.ping is not None and ray.wait([runner.ping], timeout=0)[0]:
            ping, runner.ping = runner.ping, None
            try:
                ray.get(ping)
                runner.heard = now
            except ray.exceptions.RayError as error:
                if state == _DEAD and isinstance(error, ray.exceptions.ActorDiedError):
                    self._bury(index, runner, error)
                    return
        if runner.ping is None:
            runner.ping = runner.actor.ping.remote()
        if state == ALIVE and now - runner.heard > runner.patience:
            self._say(index, f"answered nothing for {now - runner.heard:.0f} s", "killing it")
            # If it never got going, its env may only be slow.
            if runner.heard - runner.since < runner.patience:
                runner.patience *= 2
            runner.killed, runner.heard = True, now + _KILL_GRACE
            ray.kill(runner.actor, no_restart=False)
        elif state is None and now - runner.since > self._config.env_runner_restore_timeout_s:
            ray.kill(runner.actor)
            self._plan_replacement(index, runner, f"did not start in {now - runner.since:.0f} s")

    def _bury(self, index: int, runner: _Runner, error: Any) -> None:
        if error.actor_init_failed:
            said = str(error).strip().splitlines()[-1]
            self._plan_replacement(index, runner, f"failed to start ({said})")
        else:
            runner.lost, runner.trouble = True, "died, and the settings allow no more restarts"

    def _plan_replacement(self, index: int, runner: _Runner, trouble: str) -> None:
        config = self._config
        allowed = config.max_num_env_runner_restarts if config.restart_failed_env_runners else 0
        if 0 <= allowed <= runner.replacements:
            runner.lost = True
            self._say(index, trouble, "the settings allow no more restarts")
            return
        wait = min(
            2 ** min(runner.attempts, 10), max(config.delay_between_env_runner_restarts_s, 1)
        )
        runner.due = time.monotonic() + wait
        self._say(index, trouble, f"creating it anew in {wait:g} s")

    def _replace(self, index: int, runner: _Runner) -> None:
        # In the same place, as RLlib's `add_workers` would give it another index and bundle.
        actor = self.group._make_worker(
            env_creator=self.group._env_creator,
            validate_env=None,
            worker_index=index,
            num_workers=len(self.runners),
            recreated_worker=True,
            config=self._config,
        )
        self._manager.actors()[index] = actor
        runner.follow(actor)
        runner.starts += 1
        runner.attempts += 1
        runner.replacements += 1

    def _say(self, index: int, trouble: str, remedy: str) -> None:
        self.runners[index].trouble = trouble
        _log.warning("guard: %s %d %s; %s", self.title, index, trouble, remedy)


def _job() -> tuple[str, str] | None:
    import ray

    if not ray.is_initialized():
        return None
    context = ray.get_runtime_context()
    return context.get_node_id(), context.get_job_id()


def _patrol(reference: Callable[[], Watchdog | None], job: tuple[str, str] | None) -> None:
    """Until the algorithm is dropped or Ray is shut down. A later call would start Ray again."""
    from ray._private import worker

    while True:
        time.sleep(TICK)
        with getattr(worker, "_connect_or_shutdown_lock", contextlib.nullcontext()):
            if (watchdog := reference()) is None or _job() != job:
                return
            watchdog.ping_all()
            del watchdog
