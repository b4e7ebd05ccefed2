"""Finds the process that a target names. Only the run's own processes are ever considered."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable

import psutil

from harness.frameworks.outside import known
from harness.run.supervisor.counts import Counts, Slot
from harness.run.supervisor.drivers import Drivers
from harness.run.supervisor.simulators import Simulators
from harness.system import native


class Victims:
    def __init__(
        self,
        counts: Counts,
        drivers: Drivers,
        simulators: Simulators,
        server: Callable[[], psutil.Process | None],
        job: Callable[..., list[psutil.Process]],
    ) -> None:
        """`job` is `WorkloadProcess.processes`."""
        self._counts, self._drivers, self._server, self.job = counts, drivers, server, job
        self._simulators = simulators

    def slot_of(self, target: str, caller: Slot) -> Slot:
        """The slot of the runner that is meant, if the caller is none."""
        named = (slot for slot in self._counts.present() if slot.runner == target)
        return next(named, caller) if caller.learns else caller

    def principals(self, victims: list[psutil.Process]) -> list[psutil.Process]:
        """Those that a job has to wait for: its first process, its drivers, and all that save."""
        savers = {slot.pid for slot in self._counts.present() if slot.learns}
        others = [
            p
            for p in (self.job() if victims[1:] else ())
            if p.pid in savers or self._drivers.is_one(p.pid)
        ]
        return [victims[0], *others]

    def find(
        self, target: str, caller: Slot, env: int | None, whole_job: bool = False
    ) -> list[psutil.Process]:
        """The living processes of a target, at a call that `caller` makes, if of `env`."""
        if whole_job and target == "driver":
            # A scheduler knows only the process that it started, which may be a shell.
            return self.find("job", caller, None)[:1]
        found: list[psutil.Process | None]
        present = self._counts.present()
        if target == "driver":
            found = [self._drivers.target(caller.driver)]
        elif target == "simulator":
            found = [*self._simulators.target(caller, env, [p.pid for p in _ancestors(caller)])]
        elif target == "job":
            found = [*self.job(but_warm=True)]
        elif target == "caller":
            found = [caller.process]
        elif target.startswith("rank"):
            found = [next((s.process for s in present if f"rank{s.rank}" == target), None)]
        elif target == "learner":
            learners = (s.process for s in (caller, *present) if s.calls("update") and s.alive())
            found = [next(learners, None)]
        elif target == "server":
            serving = (s.process for s in present if not (s.runner or s.learns) and s.alive())
            found = [next(serving, None) or self._server()]
        elif "runner" in target:
            found = [] if caller.learns else [_runner_of(caller, present)]
        else:
            first = (slot for slot in present if slot.runner == "runner" and target == "node")
            near = _ancestors(next(first, caller))
            found = [process for each in known() for process in each.processes(target, near)]
        return [process for process in found if process and native.is_alive(process)]

    def why_none(self, target: str) -> str:
        seen = f": {self._simulators.seen_instead()}" if target == "simulator" else ""
        return f"this run has no {target} process{seen}"

    def name_of(self, target: str, victim: psutil.Process) -> str | None:
        """What a proof calls it, if the target does not say enough."""
        return (
            f"the simulator {self._simulators.name_of(victim)}" if target == "simulator" else None
        )


def _runner_of(caller: Slot, present: list[Slot]) -> psutil.Process | None:
    """A runner whose envs have processes of their own is still the one above them."""
    own = {slot.pid for slot in present if slot.runner == caller.runner}
    above = reversed(_ancestors(caller)) if len(own) > 1 else ()
    return next((process for process in above if process.pid in own), caller.process)


def _ancestors(slot: Slot) -> list[psutil.Process]:
    """From its parent up to the supervisor, which is left out."""
    with contextlib.suppress(psutil.Error):
        parents = slot.process.parents() if slot.process else []
        pids = [parent.pid for parent in parents]
        if os.getpid() in pids:
            return parents[: pids.index(os.getpid())]
    return []
