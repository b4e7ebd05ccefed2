"""How long Ray and RLlib may take to notice a fault, and to come back from it."""

from __future__ import annotations

import math

from harness.core.evidence import Evidence
from harness.core.faults import Fault
from harness.core.faults.host import SERVICES
from harness.core.history.events import Allowance

#: Beside two samples, an iteration can wait out each of these for a runner that is silent.
_OTHER_TIMEOUTS = (
    "env_runner_health_probe_timeout_s",
    "sync_filters_on_rollout_workers_timeout_s",
    "metrics_episode_collection_timeout_s",
)

#: Ray's monitor may go on to kill other workers.
_AFTER_PRESSURE = 5.0
#: Ray gives a silent GCS or node about a minute, and runners go on stepping meanwhile.
_AFTER_SERVICE = 90.0
#: A frozen process keeps its connections. gRPC gives up on them after a minute if a ping happened
#: to be under way, and otherwise by its keep-alive, which takes this long.
_KEEP_ALIVE = 420.0
#: A dead node refuses Ray's checks at once, so it is missed sooner: in 30 s by Ray 1, 12 by Ray 2.
_AFTER_NODE_DEATH = 35.0
#: RLlib's timeouts are all about remote runners. This is for Ray to wind down and start again.
_WITHOUT_REMOTE_RUNNERS = 30.0


def allowance(evidence: Evidence) -> Allowance:
    faults = evidence.faults
    silence = 2 * _setting(evidence, "sample_timeout_s")
    silence += sum(_setting(evidence, name) for name in _OTHER_TIMEOUTS)
    restarts = _setting(evidence, "restart_failed_env_runners")
    delay = _setting(evidence, "delay_between_env_runner_restarts_s") if restarts else 0.0
    # Runners restart, or the driver dies, only once Ray has missed a node or a service.
    unnoticed = max(map(_unharmed, filter(hits_ray_itself, faults)), default=0.0)
    if _dies_with_a_runner(evidence) and any(_freezes_for_ever(f, "runner") for f in faults):
        unnoticed = max(unnoticed, _KEEP_ALIVE)
    counts = {trainer.settings.get("num_env_runners") for trainer in evidence.trainers.values()}
    if counts == {0}:
        silence, delay, unnoticed = 0.0, 0.0, max(unnoticed, _WITHOUT_REMOTE_RUNNERS)
    return Allowance(silence, delay, unnoticed, max(map(_unharmed, faults), default=0.0))


def hits_ray_itself(fault: Fault) -> bool:
    return getattr(fault, "target", None) in (*SERVICES, "node")


def _unharmed(fault: Fault) -> float:
    """For how long training can go on as if nothing had happened."""
    if getattr(fault, "target", None) == "node" and fault.kind == "kill":
        return _AFTER_NODE_DEATH
    if _freezes_for_ever(fault, "gcs"):
        return _KEEP_ALIVE + 2 * _AFTER_SERVICE
    if hits_ray_itself(fault):
        return _AFTER_SERVICE
    return _AFTER_PRESSURE if fault.kind == "memory-pressure" else 0.0


def _freezes_for_ever(fault: Fault, target: str) -> bool:
    endless = fault.kind == "freeze" and getattr(fault, "duration", None) == math.inf
    return endless and target in getattr(fault, "target", "")


def _dies_with_a_runner(evidence: Evidence) -> bool:
    """Ray 1, which has no such keep-alive, has no setting for restarts either."""
    names = ("restart_failed_env_runners", "ignore_env_runner_failures")
    trainers = evidence.trainers.values()
    return any(all(trainer.settings.get(name) is False for name in names) for trainer in trainers)


def _setting(evidence: Evidence, name: str) -> float:
    values = (trainer.settings.get(name) for trainer in evidence.trainers.values())
    return max((float(v) for v in values if isinstance(v, (int, float))), default=0.0)
