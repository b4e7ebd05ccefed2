"""Names the workers of a script's own pools. They have no index, so they are told apart by count.

The control shows which pool does the training, and how many workers it has. Those are `runner`,
`runner2` and so on; the workers of any other pool carry its name, as in `script/evaluate`.
"""

from __future__ import annotations

import collections
from collections.abc import Collection
from typing import NamedTuple

from harness.core.evidence import Evidence
from harness.core.roles import SCRIPT
from harness.run.supervisor.trainers import numbered


class Place(NamedTuple):
    name: str
    occasional: bool
    #: Its worker came to take over from one that still had its name.
    spare: bool


class Pools:
    def __init__(self, evidence: Evidence) -> None:
        self._evidence = evidence
        self._names: dict[str, list[str]] = collections.defaultdict(list)
        #: How many workers of each pool had been started when the first fault fired.
        self._originals: collections.Counter[str] = collections.Counter()

    def place(self, pool: str, born: float, taken: Collection[str | None]) -> Place:
        evidence, plan, control = self._evidence, self._evidence.plan, self._evidence.control
        fired = evidence.struck if evidence.firings else None
        # A replacement may run another function than the first workers did.
        usual = {runner.pool for runner in control.runners.values()} if control else {pool}
        trains = pool == plan.measured.pool or (
            fired is not None and pool not in usual | {*self._names}
        )
        pool = (plan.measured.pool or pool) if trains else pool
        names = self._names[pool]
        original = fired is None or born < fired
        if fired is not None and original:
            self._originals[pool] += 1
        # One that is merely late to start must not pass for the replacement of one that died.
        size = max(self._originals[pool], plan.measured.workers if trains else 0)
        free = [name for name in names if name not in taken]
        hurt = [name for name in free if self._is_hurt(name)]
        spare = False
        if free and (len(names) >= size or (hurt and not original)):
            name = min(hurt or free, key=lambda name: evidence.runners[name].joins[-1])
        else:
            spare = trains and not original and len(names) >= size
            name = numbered("runner" if trains else f"{SCRIPT}/{pool}", len(names) + 1)
            names.append(name)
        if fired is None:
            self._originals[pool] = len(names)
        beside_a_framework = evidence.trainers.keys() != {SCRIPT}
        return Place(name, beside_a_framework or (bool(evidence.faults) and not trains), spare)

    def _is_hurt(self, name: str) -> bool:
        runner = self._evidence.runners[name]
        return bool(runner.troubles) and runner.troubles[-1] > runner.joins[-1]
