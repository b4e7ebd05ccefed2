"""Fires a run's faults: tells the state machine in `strikes` what happens, and does what it says.

Injecting and proving can take seconds, so they are done in the background.
"""

from __future__ import annotations

import functools
from collections.abc import Callable

import psutil

from harness.core.faults.host import HostFault, PowerCut
from harness.inject import host
from harness.run.recorder import Recorder
from harness.run.supervisor import messages, strikes
from harness.run.supervisor.counts import Counts, Slot
from harness.run.supervisor.inbox import Handler, Inbox, in_background
from harness.run.supervisor.runners import Runners
from harness.run.supervisor.schedule import Schedule
from harness.run.supervisor.strike import Caller, Strike
from harness.run.supervisor.strikes import Do, Strikes
from harness.run.supervisor.victims import Victims
from harness.system import Unsupported


def caller_of(message: messages.Message) -> Caller:
    """Its sender, which is now for the injector to answer."""
    message.held = True
    return Caller(message.pid, message.answer)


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
        self._schedule, self.strikes = Schedule(counts, recorder.evidence), Strikes()
        self._doers: dict[Do, Callable[[Strike], None]] = {
            Do.INJECT: self._inject,
            Do.AWAIT_DEATH: self._await_death,
            Do.START_TIMER: self._start_timer,
            Do.GIVE_GRACE: self._give_grace,
            Do.UNDO: self._undo,
            Do.TRIGGER: lambda strike: on_firing(strike.fault.kind),
            Do.SET_MARKS: lambda strike: self.set_marks(),
        }
        #: Added to in the background, as the run may end before the machine hears of an injection.
        self._undos: list[Callable[[], None]] = []
        #: The processes that are to take a snapshot at their next call.
        self._snapshots_wanted: set[int] = set()
        #: By the number of each slot: the kind of call at which it last asked.
        self._last_calls: dict[int | None, tuple[Slot, str]] = {}
        #: The next step that the proxy must hear of.
        self.step_awaited: Callable[[], int | None] = lambda: None
        #: Once the job is dead: drops what it had not synced. Gives those files, and their loss.
        self.cut_power: Callable[[], tuple[list[str], str]] = lambda: ([], "")
        #: Called off the main thread, while the victim waits.
        self.before_second_strike: Callable[[], None] = lambda: None

    def handlers(self) -> list[Handler]:
        return [self._due, self._more, self._iteration, self._proof, self._missed]

    def arm(self, index: int, fault: HostFault) -> None:
        self._schedule.arm(index, fault)
        self.set_marks()

    def set_marks(self) -> None:
        self._schedule.welcome()
        summoned = {*self.strikes.summoned(), *self._snapshots_wanted}
        self._schedule.set_marks(summoned, self.step_awaited())

    def ask_for_snapshots(self) -> None:
        """Each learner is to take one when it next trains, as its state has just been saved."""
        self._snapshots_wanted = {slot.pid for slot in self._counts.present() if slot.updates}
        self.set_marks()

    def tick(self) -> None:
        for strike in self.strikes.ending(self._recorder.now()):
            self._time_up(strike)

    def undo_all(self) -> None:
        while self._undos:
            self._undos.pop()()

    def tell(self, strike: Strike, given: strikes.Input) -> None:
        for action in self.strikes.handle(strike, given):
            if isinstance(action, Do):
                self._doers[action](strike)
            elif isinstance(action, strikes.SearchLogs):
                self._search_logs(strike, action.skip)
            elif isinstance(action, strikes.Order):
                slot = action.caller.slot
                action.caller.answer(**action.fields, slot=slot.number if slot else None)
            elif isinstance(action, strikes.Resume):
                self._resume(action.caller)
            else:
                self._recorder.record(action)

    # What happens

    def strike_at(self, strike: Strike, caller: Caller, where: str) -> None:
        """The caller has come to the point of a save or a load, and waits there."""
        self._place(strike, caller.pid, where)
        self._find_victims(strike, caller)

    def proved_at(self, strike: Strike, pid: int, proof: str, where: str) -> None:
        """For a fault that is made by the answer to a system call."""
        self._place(strike, pid, where)
        self._runners.sample()
        strike.begun = self._recorder.clock()
        strike.victims = self._victims.find("caller", strike.slot, None)
        self.tell(strike, strikes.Proved(f"{proof} in pid {pid}"))

    def _place(self, strike: Strike, pid: int, where: str) -> None:
        own = (slot for slot in self._counts.present() if slot.pid == pid and slot.learns)
        strike.slot, strike.where = next(own, None) or Slot.of_a_writer(pid), f", {where}"

    def _due(self, message: messages.Due) -> None:
        call = self._last_calls[message.slot] = self._counts.slots[message.slot], message.event
        self._at_call(caller_of(message), *call, message.env)

    def _more(self, message: messages.More) -> None:
        if strike := self.strikes.holding(message.pid):
            self.tell(strike, strikes.Asked(caller_of(message)))
        elif call := self._last_calls.get(message.slot):
            self._at_call(caller_of(message), *call, None)

    def _at_call(self, caller: Caller, slot: Slot, event: str, env: int | None) -> None:
        caller.slot, caller.env, caller.due = slot, env, self._schedule.take_due(slot, event)
        if strike := self.strikes.summoned().get(caller.pid):
            self.tell(strike, strikes.Asked(caller))
        else:
            self._resume(caller)

    def _iteration(self, message: messages.Iteration) -> None:
        """A driver that steps no env can ask for orders only here."""
        if strike := self.strikes.summoned().get(message.pid):
            self.tell(strike, strikes.Asked(caller_of(message)))

    def _proof(self, message: messages.Proof) -> None:
        if strike := self.strikes.by_number(message.id):
            refuted = strikes.Missed("the call that should have failed succeeded")
            self.tell(strike, refuted if message.proof is None else strikes.Proved(message.proof))

    def _missed(self, message: messages.Missed) -> None:
        if strike := self.strikes.by_number(message.id):
            self.tell(strike, strikes.Missed(message.why))

    def _find_victims(self, strike: Strike, caller: Caller) -> None:
        target, whole_job = strike.fault.target, strike.fault.family == "job"
        strike.slot = slot = self._victims.slot_of(target, strike.slot)
        victims = self._victims.find(target, slot, caller.env, whole_job)
        if host.needs_obedience(strike.fault) and "runner" in target and slot.runner:
            victims = [slot.process] if slot.process else []
        if victims:
            self.tell(strike, strikes.Found(caller, victims))
        else:
            why = None if self._recorder.evidence.firings else self._victims.why_none(target)
            self.tell(strike, strikes.NotFound(caller, why))

    def _time_up(self, strike: Strike, forced: bool = False) -> None:
        self._runners.sample()
        self.tell(strike, strikes.TimeUp(forced))

    def _failed(self, strike: Strike, error: BaseException) -> None:
        if not isinstance(error, (Unsupported, psutil.Error, OSError)):
            raise error
        is_gone = isinstance(error, psutil.NoSuchProcess)
        self.tell(strike, strikes.Failed(None if is_gone else str(error)))

    # What is done

    def _resume(self, caller: Caller) -> None:
        if caller.slot is None or caller.due is None:
            caller.answer()
        elif counter := next(caller.due, None):
            strike = Strike(counter.index, counter.fault, caller.slot)
            if strike.fault.on == "save":
                self.tell(strike, strikes.Saving(caller, getattr(strike.fault, "offset", 0) or 0))
            else:
                self._find_victims(strike, caller)
        else:
            order = {"order": "saved"} if caller.pid in self._snapshots_wanted else {}
            self._snapshots_wanted.discard(caller.pid)
            self.set_marks()
            caller.answer(**order)

    def _inject(self, strike: Strike) -> None:
        assert strike.caller is not None
        self._runners.sample()
        strike.begun = self._recorder.clock()
        strike.unsent = self._runners.unsent(strike.slot) if strike.runner else None
        strike.name = self._victims.name_of(strike.fault.target, strike.victims[0])
        strike.caller.prepare(strike.victims)
        firings = self._recorder.evidence.firings

        def inject() -> tuple[host.Injection, int]:
            if len(firings) == 1:
                self.before_second_strike()
            injection = host.strike(strike.fault, strike.victims, strike.caller_obeys)
            if isinstance(strike.fault, PowerCut):
                host.end_after(0, [], self._victims.job)
                strike.shortened, dropped = self.cut_power()
                strike.where += f"; {dropped}"
            self._undos += [injection.undo] if injection.undo else []
            return injection, len(self._logged(injection.sign)) if injection.sign else 0

        def injected(made: tuple[host.Injection, int]) -> None:
            self.tell(strike, strikes.Injected(*made, is_first=not firings))

        in_background(self._inbox, inject, injected, functools.partial(self._failed, strike))

    def _await_death(self, strike: Strike) -> None:
        in_background(
            self._inbox,
            functools.partial(host.await_death, strike.victims),
            lambda _: self.tell(strike, strikes.Died()),
            functools.partial(self._failed, strike),
        )

    def _search_logs(self, strike: Strike, skip: int) -> None:
        def new_lines() -> list[str]:
            return self._logged(strike.injection.sign or "")[skip:]

        search = functools.partial(host.await_sign, strike.injection, new_lines)
        in_background(self._inbox, search, lambda line: self.tell(strike, strikes.Searched(line)))

    def _start_timer(self, strike: Strike) -> None:
        strike.ends_at = self._recorder.now() + (strike.seconds or 0)

    def _give_grace(self, strike: Strike) -> None:
        self._recorder.note(f"the {strike.fault.target} was preempted")
        awaited = self._victims.principals(list(strike.victims))
        wait = functools.partial(host.end_after, strike.seconds or 0, awaited, self._victims.job)
        in_background(self._inbox, wait, functools.partial(self._time_up, strike))

    def _undo(self, strike: Strike) -> None:
        if strike.injection.undo in self._undos:
            self._undos.remove(strike.injection.undo)
            strike.injection.undo()
