"""Fires a run's faults, and records each one only once it is proved.

Striking and proving can take seconds, so they are done in the background.
"""

from __future__ import annotations

import functools
import itertools
import math
import time
from collections.abc import Callable
from typing import Any

import psutil

from harness.core.faults.host import HostFault, PowerCut
from harness.core.history import events
from harness.inject import host
from harness.run.recorder import Recorder
from harness.run.supervisor.counts import Counts, Slot
from harness.run.supervisor.inbox import Inbox, Message, in_background
from harness.run.supervisor.runners import Runners
from harness.run.supervisor.schedule import Schedule
from harness.run.supervisor.strike import Strike
from harness.run.supervisor.victims import Victims
from harness.system import Unsupported

#: How long a fault is given to show in the logs of a framework's services.
_SIGN_TIME = 12.0
_LOOK_EVERY = 0.05
_PROD_EVERY = 0.5


class Injector:
    def __init__(
        self,
        recorder: Recorder,
        counts: Counts,
        inbox: Inbox,
        victims: Victims,
        runners: Runners,
        logged: Callable[[str], list[str]],
        on_firing: Callable[[str], None],
    ) -> None:
        self._recorder, self._counts, self._inbox, self._victims = recorder, counts, inbox, victims
        self._runners, self._logged, self._on_firing = runners, logged, on_firing
        self._schedule = Schedule(counts, recorder.evidence)
        self._ids = itertools.count()
        #: Waiting for the victim to ask for orders, for its report, and for a line in the logs.
        self._owed: list[Strike] = []
        self._ordered: dict[int, Strike] = {}
        self._watched: list[Strike] = []
        self._timers: list[tuple[float, Callable[[], None]]] = []
        self._undos: list[Callable[[], None]] = []
        self._to_look: set[int] = set()
        self._events: dict[int, str] = {}
        #: Whether a injection is being dealt, or a death awaited.
        self.striking = False
        #: The next step that the proxy must hear of.
        self.step_awaited: Callable[[], int | None] = lambda: None
        #: Once the job is dead: drops what it had not synced. Gives those files, and their loss.
        self.cut_power: Callable[[], tuple[list[str], str]] = lambda: ([], "")
        #: Called off the main thread, while the victim waits.
        self.before_second_strike: Callable[[], None] = lambda: None

    @property
    def unproved(self) -> bool:
        """Whether a log is still being searched for a proof."""
        return bool(self._watched)

    def handlers(self) -> dict[str, Callable[[Message], None]]:
        return {
            "due": self._due,
            "more": self._more,
            "proof": self._proof,
            "missed": self._missed,
        }

    def arm(self, index: int, fault: HostFault) -> None:
        self._schedule.arm(index, fault)
        self.set_marks()

    def set_marks(self) -> None:
        self._schedule.welcome()
        summoned = {strike.victims[0].pid for strike in self._owed} | self._to_look
        self._schedule.set_marks(summoned, self.step_awaited())

    def deliver(self, message: Message, then: Callable[[], None] | None = None) -> bool:
        """Make a fault that was waiting for this process, if there is one."""
        owed = next((s for s in self._owed if s.victims[0].pid == message.pid), None)
        if owed is not None:
            self._owed.remove(owed)
            self._strike(owed, message, then or message.answer)
        return owed is not None

    def tick(self) -> None:
        now = self._recorder.now()
        ripe = [timer for timer in self._timers if timer[0] <= now]
        self._timers = [timer for timer in self._timers if timer[0] > now]
        for _, act in ripe:
            act()

    def undo_all(self) -> None:
        while self._undos:
            self._undos.pop()()

    def _due(self, message: Message) -> None:
        self._events[message["slot"]] = message["event"]
        self._next(self._counts.slots[message["slot"]], message)

    def _more(self, message: Message) -> None:
        for strike in self._watched:
            if strike.injection.order and strike.victims[0].pid == message.pid:
                strike.held, message.held = message, True
                return
        if message["slot"] in self._events:
            self._next(self._counts.slots[message["slot"]], message)

    def _next(self, slot: Slot, message: Message) -> None:
        """Fire what is due at this call, up to the first fault that gives its process an order."""
        due = self._schedule.take_due(slot, self._events[slot.number])

        def go_on() -> None:
            for counter in due:
                strike = Strike(counter.index, counter.fault, slot, [])
                if strike.fault.on == "save":
                    self.lay_in_wait(strike, message, getattr(strike.fault, "offset") or 0)  # noqa: B009
                    return
                if self._begin(strike, message, go_on):
                    return
            looks = message.pid in self._to_look
            self._to_look.discard(message.pid)
            self.set_marks()
            message.answer(**({"order": "saved"} if looks else {}))

        if not self.deliver(message, go_on):
            go_on()

    def _begin(self, strike: Strike, message: Message, go_on: Callable[[], None]) -> bool:
        """False if it cannot be dealt at this call."""
        target, obedient = strike.fault.target, host.needs_obedience(strike.fault)
        strike.slot = slot = self._victims.slot_of(target, strike.slot)
        whole_job = strike.fault.family == "job"
        strike.victims = self._victims.find(target, slot, message.fields.get("env"), whole_job)
        if obedient and "runner" in target and slot.runner:
            strike.victims = [slot.process] if slot.process else []
        if not strike.victims:
            if not self._recorder.evidence.firings:
                self.cannot(strike, self._victims.why_none(target))
        elif obedient and not strike.obeys(message):
            self._owed.append(strike)
        else:
            self._strike(strike, message, go_on)
            return True
        return False

    def lay_in_wait(self, strike: Strike, message: Message, offset: int) -> None:
        """The observer is to say when the save has come to the point."""
        before = getattr(strike.fault, "before", None)
        self._order(strike, {"order": "tear", "offset": offset, "before": before}, message)

    def waiting(self, number: int) -> Strike:
        """The strike that lies in wait under the id of this order."""
        return self._ordered[number]

    def strike_at(self, strike: Strike, message: Message, where: str) -> None:
        """The sender of the message has come to the point of a save or a load, and waits there."""
        self._place(strike, message, where)
        if not self._begin(strike, message, message.answer):
            message.answer()

    def proved(self, strike: Strike, message: Message, proof: str, where: str) -> None:
        """For a fault that is made by the answer to a system call."""
        self._place(strike, message, where)
        self._runners.sample()
        strike.begun, strike.victims = (
            self._recorder.clock(),
            self._victims.find("caller", strike.slot, None),
        )
        self._fired(strike, f"{proof} in pid {message.pid}")

    def _place(self, strike: Strike, message: Message, where: str) -> None:
        own = (slot for slot in self._counts.present() if slot.pid == message.pid and slot.learns)
        strike.slot, strike.where = next(own, None) or Slot.of_a_writer(message.pid), f", {where}"

    def ask_for_snapshots(self) -> None:
        """Each learner is to look at its state when it next trains, as it has just been saved."""
        self._to_look = {slot.pid for slot in self._counts.present() if slot.updates}
        self.set_marks()

    def _missed(self, message: Message) -> None:
        self.cannot(self._ordered.pop(message["id"]), message["why"])

    def _strike(self, strike: Strike, message: Message, go_on: Callable[[], None]) -> None:
        self._runners.sample()
        strike.begun, strike.caller, strike.go_on = self._recorder.clock(), message, go_on
        strike.unsent = self._runners.unsent(strike.slot) if strike.runner else None
        strike.name = self._victims.name_of(strike.fault.target, strike.victims[0])
        self.striking = message.held = True
        strike.ready()

        def deal() -> int:
            if len(self._recorder.evidence.firings) == 1:
                self.before_second_strike()
            strike.injection = injection = host.strike(
                strike.fault, strike.victims, strike.obeys(message)
            )
            if isinstance(strike.fault, PowerCut):
                host.end_after(0, [], self._victims.job)
                strike.shortened, dropped = self.cut_power()
                strike.where += f"; {dropped}"
            self._undos += [injection.undo] if injection.undo else []
            return len(self._logged(injection.sign)) if injection.sign else 0

        dealt, failed = (functools.partial(f, strike) for f in (self._dealt, self._failed))
        in_background(self._inbox, deal, dealt, failed)

    def _dealt(self, strike: Strike, signs: int) -> None:
        """`signs` is how often its sign already stands in the logs."""
        injection = strike.injection
        if signs and not self._recorder.evidence.firings:
            reason = "it ran short before the fault, so the machine is not quiet"
            self._failed(strike, Unsupported(reason))
            return
        if injection.sign:
            self._watch(strike, signs)
        if injection.order:
            self._order(strike, injection.order, strike.caller)
        if injection.fatal:
            death = functools.partial(host.await_death, strike.victims)
            failed = functools.partial(self._failed, strike)
            in_background(self._inbox, death, lambda _: self._proved(strike), failed)
        else:
            self._proved(strike)

    def _proved(self, strike: Strike) -> None:
        self.striking, injection = False, strike.injection
        if seen := injection.proof or injection.fatal:
            self._fired(strike, f"{strike.label()} {seen}")
        self.set_marks()
        if not (injection.order or (injection.fatal and strike.obeys(strike.caller))):
            strike.go_on()

    def _failed(self, strike: Strike, error: BaseException) -> None:
        self.striking = False
        if not isinstance(error, (Unsupported, psutil.Error, OSError)):
            raise error
        if not isinstance(error, psutil.NoSuchProcess):
            self.cannot(strike, str(error))
        strike.go_on()

    def _order(self, strike: Strike, order: dict[str, Any], message: Message) -> None:
        number = next(self._ids)
        self._ordered[number] = strike
        # The process goes on as soon as it has the answer, so its next mark must be there first.
        self.set_marks()
        message.answer(**order, id=number, slot=message.fields.get("slot"))

    def _watch(self, strike: Strike, signs: int) -> None:
        """Look for a new line in the logs, where its sign stood `signs` times before."""

        def look() -> str | None:
            start, prodded = time.monotonic(), -math.inf
            while (now := time.monotonic()) < start + _SIGN_TIME:
                if strike.injection.prod and now > prodded + _PROD_EVERY:
                    strike.injection.prod()
                    prodded = now
                if lines := self._logged(strike.injection.sign or "")[signs:]:
                    return lines[-1]
                time.sleep(_LOOK_EVERY)
            return None

        def looked(line: str | None) -> None:
            self._watched.remove(strike)
            if line:
                self._fired(strike, f"{strike.label()} ran short, and {line}")
            elif strike.injection.order:
                self.cannot(strike, "the memory monitor killed no worker")
            else:
                quiet = f"logged no failure in {_SIGN_TIME:g} s under the limit"
                self.cannot(strike, f"{strike.label()} {quiet}")
            if strike.held:
                strike.held.answer()

        self._watched.append(strike)
        in_background(self._inbox, look, looked)

    def _proof(self, message: Message) -> None:
        strike = self._ordered.pop(message["id"])
        if message["proof"] is None:
            self.cannot(strike, "the call that should have failed succeeded")
        else:
            self._fired(strike, message["proof"])

    def _fired(self, strike: Strike, proof: str) -> None:
        lasting, proof = strike.seconds not in (None, math.inf), proof + strike.where
        pids = [victim.pid for victim in strike.victims]
        self._recorder.record(
            events.Fired(
                strike.index, proof, strike.runner, lasting, strike.begun, pids, strike.unsent
            )
        )
        for path in strike.shortened:
            self._recorder.record(events.Cut(path, unsynced=True))
        if strike.injection.notice:
            self._give_grace(strike)
        elif lasting:
            self._after(strike.seconds or 0, functools.partial(self._end, strike))
        elif strike.seconds is None:
            self._undo(strike)
        self._on_firing(strike.fault.kind)

    def _give_grace(self, strike: Strike) -> None:
        self._recorder.note(f"the {strike.fault.target} was preempted")
        awaited = self._victims.principals(strike.victims)
        wait = functools.partial(host.end_after, strike.seconds or 0, awaited, self._victims.job)
        in_background(self._inbox, wait, functools.partial(self._end, strike))

    def _end(self, strike: Strike, forced: bool = False) -> None:
        self._runners.sample()
        self._recorder.record(events.Ended(strike.index, forced))
        self._undo(strike)

    def _undo(self, strike: Strike) -> None:
        if strike.injection.undo in self._undos:
            self._undos.remove(strike.injection.undo)
            strike.injection.undo()

    def _after(self, seconds: float, act: Callable[[], None]) -> None:
        self._timers.append((self._recorder.now() + seconds, act))

    def cannot(self, strike: Strike, why: str) -> None:
        self._recorder.record(events.Obstacle(f"{strike.fault} could not be made: {why}"))
