"""Follows the programs that envs have started. See `harness.observer.simulators`.

A program is taken for a simulator once it has outlasted a step. A tool that an env runs to its end
never does, and by then a vector env's worker has shown what it is.
"""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Sequence

import attrs
import psutil

from harness.core.evidence import Evidence
from harness.observer import wire
from harness.run.supervisor import messages
from harness.run.supervisor.counts import Counts, Slot, process_of
from harness.run.supervisor.inbox import Handler
from harness.run.supervisor.lives import Lives
from harness.run.supervisor.pacing import Pacer
from harness.system import native, programs

_NAMED = 5


@attrs.define(eq=False)
class _Launch:
    name: str
    #: The process that made it, the envs whose calls that was in, and the code that did it.
    pid: int
    envs: list[int]
    site: str
    #: What was started, which may only be a launcher.
    child: psutil.Process | None
    #: The function that the child runs, if it is no program of its own.
    work: str | None
    #: The steps that had returned by then.
    steps: int
    #: Each process that has been its simulator, and what that is called.
    followed: dict[psutil.Process, str] = attrs.Factory(dict)
    #: When it was made, and when it was last searched.
    made: float = attrs.Factory(time.monotonic)
    searched: float = 0.0


class Simulators:
    def __init__(self, evidence: Evidence, counts: Counts, lives: Lives) -> None:
        self._evidence, self._counts, self._lives = evidence, counts, lives
        self._launches: dict[str, _Launch] = {}
        #: The launches that turned out to be of workers, and whether their steps are counted.
        #: One may say so before it is told of.
        self._workers: dict[str, bool] = {}
        self._searches = Pacer(20)

    def handlers(self) -> list[Handler]:
        return [self._launched, self._works, self._has_workers]

    def tick(self) -> None:
        """Find the simulator of each new launch, and any that a launcher has started again."""
        if self._launches and not self._searches.rest:
            with self._searches.turn():
                self._search(list(filter(self._is_due, self._launches.values())))

    def target(self, caller: Slot, env: int | None, above: Sequence[int]) -> list[psutil.Process]:
        """The processes of the simulator that is nearest to a call of `env`, that one first."""
        found = self._search(list(self._launches.values()))
        struck = {pid for firing in self._evidence.firings for pid in firing.pids}
        team = {
            s.pid for s in self._counts.present() if caller.runner and s.runner == caller.runner
        }

        def nearness(launch: _Launch) -> tuple[bool, ...]:
            own, inherited = launch.pid == caller.pid, launch.pid in above
            # An env that has given up on a frozen one has started another since.
            fresh = found[launch][0].pid not in struck
            its = (own or inherited) and env in launch.envs
            return fresh, its and own, own and not launch.envs, its, own, launch.pid in team

        nearest = max(map(nearness, found), default=None)
        # An env may leave the old ones running, and may start a display or a recorder as well.
        newest = {launch.site: found[launch] for launch in found if nearness(launch) == nearest}
        return max(newest.values(), key=lambda each: programs.seconds_run(each[0]), default=[])

    def name_of(self, process: psutil.Process) -> str | None:
        known = (each.followed.get(process) for each in self._launches.values())
        return next(filter(None, known), None)

    def seen_instead(self) -> str:
        """For a run that has none."""
        if ended := dict.fromkeys(life.work for life in self._evidence.lives("simulator")):
            return f"{', '.join(ended)} had ended by then"
        known = {s.pid for s in self._counts.slots} | {
            x.pid for x in self._evidence.lives("driver")
        }
        others = (p for p in native.descendants(os.getpid()) if p.pid not in known)
        names = sorted({programs.name_of(process) for process in others} - {""})[:_NAMED]
        seen = "no program that an env started, in its constructor, reset or step, was running"
        return seen + f"; the run's other programs were {', '.join(names)}" * bool(names)

    def _launched(self, message: messages.Launched) -> None:
        if (name := message.launch) not in self._workers:
            child = process_of(message.child) if message.child else None
            told = (message.envs, message.site, child, message.work)
            self._launches[name] = _Launch(name, message.pid, *told, self._steps(message.pid))

    def _works(self, message: messages.Works) -> None:
        self._workers[message.launch] = message.counts
        if launch := self._launches.pop(message.launch, None):
            for process in launch.followed:
                self._lives.end_process(process.pid, "left")

    def _has_workers(self, message: messages.Workers) -> None:
        message.answer(counted=any(map(self._workers.get, message.launches)))

    def _is_due(self, launch: _Launch) -> bool:
        """What seems to be the simulator may yet start it. So look again, ever more rarely."""
        if self._current(launch):
            return time.monotonic() - launch.searched > launch.searched - launch.made
        return self._steps(launch.pid) != launch.steps

    def _steps(self, pid: int) -> int:
        """Those of that process. If it only builds envs for others, those of the whole run."""
        own = [slot for slot in self._counts.present() if slot.pid == pid and not slot.learns]
        return sum(slot.cells[wire.STEPS] for slot in own) if own else self._evidence.steps.total

    def _current(self, launch: _Launch) -> psutil.Process | None:
        present = (life.process for life in self._lives.present if life.role == "simulator")
        return next((process for process in present if process in launch.followed), None)

    def _search(self, launches: list[_Launch]) -> dict[_Launch, list[psutil.Process]]:
        """The programs of each that has any. The first is the one whose life is followed."""
        found = {}
        orphans = _orphans() if launches else {}
        for launch in launches:
            launch.searched = time.monotonic()
            roots = [*filter(None, [launch.child]), *orphans.get(launch.name, ())]
            if not (roots := list(filter(native.is_alive, dict.fromkeys(roots)))):
                del self._launches[launch.name]
            elif first := self._follow(launch, working := programs.at_work(roots)):
                found[launch] = [first, *(one for one in working if one != first)]
        return found

    def _follow(self, launch: _Launch, working: list[psutil.Process]) -> psutil.Process | None:
        if (current := self._current(launch)) in working:
            return current
        if current and native.is_alive(current):
            del launch.followed[current]
            self._lives.end_process(current.pid, "left")
        elif current:
            self._lives.end_process(current.pid, "died")
        if replacement := next((one for one in working if self.name_of(one) is None), None):
            work = (launch.work if replacement == launch.child else None) or programs.name_of(
                replacement
            )
            launch.followed[replacement] = work
            env = f"{launch.pid}/{launch.envs[0]}" if launch.envs else None
            self._lives.begin("simulator", work, replacement.pid, 0, replacement.pid, env)
        return replacement


def _orphans() -> dict[str, list[psutil.Process]]:
    """By launch: the run's processes that have lost their parents."""
    names: dict[int, tuple[psutil.Process, int, str]] = {}
    for process in native.descendants(os.getpid()):
        with contextlib.suppress(psutil.Error, OSError):
            names[process.pid] = process, process.ppid(), process.environ().get(wire.LAUNCH, "")
    found: dict[str, list[psutil.Process]] = {}
    for process, parent, name in names.values():
        if name and parent not in names:
            found.setdefault(name, []).append(process)
    return found
