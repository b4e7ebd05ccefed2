"""Turns what the observers say, and what the system shows, into events about each role."""

from __future__ import annotations

from collections.abc import Callable, Iterable

import msgspec

from harness.core.history import codec, events
from harness.core.roles import SCRIPT
from harness.frameworks.outside import configured_by, known
from harness.run.recorder import Recorder
from harness.run.supervisor import messages
from harness.run.supervisor.counts import Counts, Slot, process_of
from harness.run.supervisor.drivers import Drivers
from harness.run.supervisor.inbox import Handler
from harness.run.supervisor.lives import Lives
from harness.run.supervisor.pacing import Pacer
from harness.run.supervisor.runners import Runners
from harness.run.supervisor.simulators import Simulators
from harness.run.supervisor.trainers import Team, Teams
from harness.system.exits import Exits

#: With no more runners than this, every process is looked at whenever it matters.
_FEW = 16


class Watch:
    def __init__(
        self, recorder: Recorder, counts: Counts, on_iteration: Callable[[], None]
    ) -> None:
        self._recorder, self._counts, self._on_iteration = recorder, counts, on_iteration
        self._evidence = recorder.evidence
        self.runners, self.lives = Runners(recorder, counts), Lives(recorder)
        self.drivers = Drivers(recorder, self.lives)
        self.simulators = Simulators(recorder.evidence, counts, self.lives)
        self._teams, self._sweeps = Teams(recorder.evidence), Pacer(20)
        self._exits = Exits()
        #: The last exception that ended a driver, or a Python that no other had started.
        self.last_uncaught: str | None = None
        #: Whether that outermost Python is the command itself, and nothing will start it again.
        self.is_last_chance: Callable[[], bool] = lambda: False
        self._allow()

    def handlers(self) -> list[Handler]:
        return [
            *self.runners.handlers(),
            *self.lives.handlers(),
            *self.drivers.handlers(),
            *self.simulators.handlers(),
            self._event,
            self._trainer,
            self._iteration,
            self._failure,
            self._stopping,
            self._abandoned,
            self._uncaught,
            self._leaving,
            self._dismissed,
        ]

    def tick(self) -> None:
        self.sweep()
        self.simulators.tick()
        now = self._recorder.now()
        self.runners.look_for_hangs(now)
        self.drivers.look_for_unobserved(now)
        # A script's own pool has no iterations, so its first steps stand for one.
        if self._evidence.trainers.keys() == {SCRIPT} and any(
            runner.steps.total and not runner.occasional
            for runner in self._evidence.runners.values()
        ):
            self._on_iteration()

    def sweep(self, thorough: bool = False) -> None:
        """Find the dead. One that is found first has taken its last step by the sample after it."""
        slots, dead = self._counts.present(), set()
        if thorough or len(slots) <= _FEW or not self._sweeps.rest:
            with self._sweeps.turn():
                processes = {each.pid: each.process for each in self.lives.present}
                pairs = [*processes.items(), *{slot.pid: slot.process for slot in slots}.items()]
                ended = self._exits.among(process for _, process in pairs if process)
                dead = {pid for pid, process in pairs if not process or process in ended}
        else:
            runners = self._evidence.runners
            hurt = (slot for slot in slots if slot.runner and runners[slot.runner].troubles)
            dead = {slot.pid for slot in hurt if not slot.alive()}
        self.runners.sample()
        self.runners.bury([slot for slot in slots if slot.pid in dead], self.lives.uncaught)
        for pid in dead:
            # What its orphans go on to do is no part of training.
            self.runners.release([slot for slot in slots if slot.driver == pid], events.Dismissed)
            self.lives.end_process(pid, "died")

    def join(self, message: messages.Join) -> Slot:
        earlier = self._evidence.all(events.Imported)
        told = (name for each in earlier for name in each.packages)
        packages = set(message.packages).difference(told)
        if packages or not (earlier or message.role == "server"):
            configured = configured_by(message.variables, packages)
            self._recorder.record(events.Imported(sorted(packages), message.versions, configured))
        if message.role == "server":
            return self._counts.add(message.pid, None, may_leave=True)
        if message.role == "trainer":
            slot = self._counts.add(message.pid, None, may_leave=True, driver=message.driver)
            slot.learns = True
            return slot
        if team := self._teams.by_key(message.key):
            return self.runners.join_team(team, message)
        self.sweep()
        self.drivers.follow(message.driver)
        self.lives.stepping.add(message.pid)
        return self.runners.join_pool(message)

    def _allow(self) -> None:
        """Record the longest that any framework may take."""
        each = [msgspec.structs.asdict(one.allowance(self._evidence)) for one in known()]
        self._recorder.record(events.Allowance(**{k: max(x[k] for x in each) for k in each[0]}))

    def _event(self, message: messages.Record) -> None:
        if event := codec.from_fields(message.event):
            self.runners.sample()
            self._recorder.record(event)

    def _trainer(self, message: messages.Trainer) -> None:
        self.sweep()
        self.drivers.follow(message.driver)
        if SCRIPT in self._evidence.trainers:
            # What stepped envs until now was only preparing for this.
            self._recorder.record(events.Stopping(SCRIPT))
        driver, remote = message.driver, message.remote_runners
        new = Team("", message.work, process_of(message.pid), driver, remote)
        team, runners = self._teams.set_up(message.key, new), self._evidence.runners
        # The runners of an earlier attempt may take a while to go, and that is no new trouble.
        slots = self._counts.present()
        self._counts.remove(
            [s for s in slots if s.runner and runners[s.runner].trainer == team.name]
        )
        told = {
            name: getattr(message, name) for name in ("algorithm", "version", "settings", "lacking")
        }
        self._recorder.record(events.SetUp(team.name, team.expected(), driver=driver, **told))
        self._allow()

    def _iteration(self, message: messages.Iteration) -> None:
        if team := self._teams.by_key(message.key):
            self.runners.sample()
            arrived = None if message.arrived is None else list(map(team.runner, message.arrived))
            self._recorder.record(events.Iteration(team.name, message.counters, arrived))
            self._on_iteration()

    def _failure(self, message: messages.Failure) -> None:
        self.runners.sample()
        team = self._teams.by_key(message.key)
        trainer = team.name if team else None
        self._recorder.record(events.Raised(message.summary, trainer, pid=message.pid))

    def _stopping(self, message: messages.Stopping) -> None:
        team = self._teams.by_key(message.key)
        self._stop(self._evidence.trainers if message.everyone else [team.name] if team else [])

    def _stop(self, trainers: Iterable[str]) -> None:
        self.runners.sample()
        for name in list(trainers):
            self._recorder.record(events.Stopping(name))

    def _abandoned(self, message: messages.Abandoned) -> None:
        team = self._teams.by_work(message.work)
        raised = team and self._evidence.trainers[team.name].raised
        reason = message.reason + (f", which raised {raised}" if raised else "")
        self._recorder.record(events.Abandoned(message.work, reason))

    def _uncaught(self, message: messages.Uncaught) -> None:
        self.lives.uncaught[message.pid] = summary = message.summary
        outermost = self.drivers.outermost is not None and self.drivers.outermost.pid == message.pid
        drives = self.drivers.is_one(message.pid)
        if drives or outermost:
            self.last_uncaught = summary
        if drives:
            self.sweep(thorough=True)
            # It may hang on its way out, while its workers step on.
            self.lives.end_process(message.pid, "died")
            if outermost and self.is_last_chance():
                self._recorder.record(events.Crashed(f"the driver raised {summary}"))
            slots = [slot for slot in self._counts.present() if slot.driver == message.pid]
            self.runners.bury([s for s in slots if s.pid == message.pid], self.lives.uncaught)
            self.runners.release(slots, events.Dismissed)

    def _leaving(self, message: messages.Leaving) -> None:
        self.sweep()
        self.runners.release(self._of_process(message.pid), events.Left)
        if [life.pid for life in self.drivers.training()] == [message.pid]:
            self._stop(self._evidence.trainers)
        self.lives.end_process(message.pid, "left")

    def _dismissed(self, message: messages.Dismissed) -> None:
        self.sweep()
        how = events.Dismissed if self._evidence.firings else events.Left
        self.runners.release(self._of_process(message.worker), how)
        self.lives.end_process(message.worker, "dismissed")

    def _of_process(self, pid: int) -> list[Slot]:
        return [slot for slot in self._counts.present() if slot.pid == pid]
