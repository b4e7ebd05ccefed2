"""Follows the lives of runners: their steps, their hangs, their exceptions and their ends."""

from __future__ import annotations

import collections
from collections.abc import Iterable
from typing import Any

from harness.core.history import codec, events
from harness.core.roles import SCRIPT
from harness.core.timing import timing_of
from harness.observer import wire
from harness.run.recorder import Recorder
from harness.run.supervisor import messages
from harness.run.supervisor.counts import Counts, Slot
from harness.run.supervisor.inbox import Handler
from harness.run.supervisor.pools import Pools
from harness.run.supervisor.trainers import Team

#: One env call that lasts this long marks its runner as one that must be seen to step again.
_STUCK = 3.0
_SAME_TRACEBACKS = 2


class Runners:
    def __init__(self, recorder: Recorder, counts: Counts) -> None:
        self._recorder, self._counts, self._evidence = recorder, counts, recorder.evidence
        self._pools = Pools(recorder.evidence)
        #: Those of a runner's vector env. The runner itself raises if one of them dies.
        self._env_processes: set[Slot] = set()
        self._tracebacks: collections.Counter[tuple[str, str]] = collections.Counter()

    def handlers(self) -> list[Handler]:
        return [self._exception, self._finished, self._detour, self._sampled]

    def sample(self) -> None:
        """Record the steps and updates so far, before any event that they are dated against."""
        event, updates = events.Steps({}), events.Updates({})
        for slot in self._counts.present():
            if slot.learns and (new := slot.updates - slot.recorded):
                updates.counts[slot.pid], slot.recorded = new, slot.recorded + new
            elif slot.runner and (new := slot.cells[wire.STEPS] - slot.recorded):
                resets = slot.calls("reset")
                event.counts[slot.runner] = event.counts.get(slot.runner, 0) + new
                event.resets += resets - slot.resets
                event.handed |= bool(slot.cells[wire.SENT]) and not self._evidence.handed
                slot.recorded, slot.resets = slot.recorded + new, resets
        for each in (event, updates):
            if each.counts:
                self._recorder.record(each)

    def join_team(self, team: Team, message: messages.Join) -> Slot:
        name = team.runner(message.index, message.evaluates)
        if message.builds:
            # A framework can start a runner again while its last process is on its way out.
            self.sample()
            former = [slot for slot in self._counts.present() if slot.runner == name]
            self.bury(former[:1], {})
            self._counts.remove(former)
        slot = self._counts.add(message.pid, name, may_leave=False, driver=message.driver)
        if not message.builds:
            self._env_processes.add(slot)
        self._recorder.record(events.Joined(name, team.name, name not in team.expected(), slot.pid))
        return slot

    def join_pool(self, message: messages.Join) -> Slot:
        pool = message.pool
        born = round(self._recorder.now() - message.age, 6)
        trainers = self._evidence.trainers
        alone = trainers.keys() <= {SCRIPT}
        if SCRIPT not in trainers or (alone and trainers[SCRIPT].stopped is not None):
            self._recorder.record(events.SetUp(SCRIPT))
        taken = {slot.runner for slot in self._counts.present()}
        name, occasional, spare = self._pools.place(pool, born, taken)
        slot = self._counts.add(message.pid, name, may_leave=True, driver=message.driver)
        joined = events.Joined(name, SCRIPT, occasional, slot.pid, slot.driver, pool, spare, born)
        if (rank := message.rank or "").isdecimal():
            joined.rank = int(rank)
        self._recorder.record(joined)
        return slot

    def unsent(self, slot: Slot) -> int:
        """The steps that its runner has not yet passed on."""
        if not any(other.runner == slot.runner for other in self._env_processes):
            return slot.cells[wire.STEPS] - slot.cells[wire.SENT]
        # Those are spread over processes that do not know when they are collected.
        runner = self._evidence.runners[slot.runner or ""]
        since = max([0.0, *self._evidence.trainers[runner.trainer].iterations[-1:]])
        return runner.steps.between(since, float("inf"))

    def bury(self, slots: Iterable[Slot], uncaught: dict[int, str]) -> None:
        for slot in slots:
            self._counts.remove([slot])
            trainer = slot.runner and self._evidence.runners[slot.runner].trainer
            if trainer and self._evidence.trainers[trainer].stopped is not None:
                self._ended(events.Dismissed, slot)
                continue
            self._ended(events.Died, slot, summary=uncaught.get(slot.pid))
            if slot.driver != slot.pid and not slot.learns:
                raised = slot.pid in uncaught or self._tracebacks[slot.label, ""]
                self._recorder.note(
                    f"{slot.label} {'ended' if raised else 'died with no exception'}"
                )

    def release(self, slots: Iterable[Slot], how: type[events.OfRunner]) -> None:
        """A framework's runner has no such end."""
        for slot in slots:
            if slot.may_leave and not slot.gone:
                self._counts.remove([slot])
                self._ended(how, slot)

    def look_for_hangs(self, now: float) -> None:
        for slot in self._counts.present():
            call = slot.current_call()
            if call != slot.call:
                slot.call, slot.call_since, slot.stuck = call, now, False
            elif call and not slot.stuck and now > slot.call_since + _STUCK:
                slot.stuck = True
                if slot.runner:
                    self._recorder.record(events.Stuck(runner=slot.runner, pid=slot.pid))

    def note_hangs(self) -> None:
        # Under a short deadline, a call that filled the final window has hung for all we can see.
        window = timing_of(self._evidence).window
        for slot in self._counts.present():
            seconds = self._recorder.now() - slot.call_since
            if slot.call and (slot.stuck or seconds >= window):
                call = f"env.{wire.EVENTS[slot.call[0] - 1]}"
                self._recorder.note(f"{slot.label} has been in {call} for {seconds:.0f} s")

    def _ended(self, kind: type[events.OfRunner], slot: Slot, **more: Any) -> None:
        if slot.runner and slot not in self._env_processes:
            unsent = self.unsent(slot)
            self._recorder.record(kind(runner=slot.runner, pid=slot.pid, unsent=unsent, **more))

    def _exception(self, message: messages.Raised) -> None:
        self.sample()
        slot, summary = self._counts.slots[message.slot], message.summary
        # An orphan's name may have passed to another.
        event = events.Raised(summary, runner=None if slot.gone else slot.runner, pid=slot.pid)
        if event.runner:
            event.unsent = self.unsent(slot)
            event.in_episode = slot.cells[wire.STEPS] - slot.cells[wire.EPISODE]
        self._recorder.record(event)
        self._tracebacks.update([(slot.label, ""), (slot.label, summary)])
        # A lasting error can be met thousands of times a minute.
        if self._tracebacks[slot.label, summary] <= _SAME_TRACEBACKS:
            self._recorder.note(f"{slot.label} raised:", message.text)

    def _finished(self, message: messages.Finished) -> None:
        self.sample()
        slot = self._counts.slots[message.slot]
        if message.summary and not slot.gone:
            self._counts.remove([slot])
            self._ended(events.Died, slot, summary=message.summary)
        self.release([slot], events.Left)

    def _detour(self, message: messages.Detour) -> None:
        slot = self._counts.slots[message.slot]
        if slot.runner and not slot.gone:
            self._recorder.record(events.Detour(message.over, runner=slot.runner))

    def _sampled(self, message: messages.Sampled) -> None:
        slot = self._counts.slots[message.slot]
        event = codec.from_fields({**message.event, "runner": slot.runner or ""})
        if event and slot.runner and not slot.gone:
            self._recorder.record(event)
