"""A run's fault proxy: tells it what the observers say, and puts its firings in the history."""

from __future__ import annotations

import functools
import socket
from collections.abc import Callable

import attrs

from harness.core.faults import Fault
from harness.core.faults.network import NetworkFault
from harness.core.history import Event, events
from harness.inject.proxy import FaultProxy, Firing
from harness.run.recorder import Recorder
from harness.run.supervisor import messages
from harness.run.supervisor.audit import Audit
from harness.run.supervisor.counts import Counts
from harness.run.supervisor.inbox import Handler, Inbox
from harness.run.supervisor.steps import EnvStep, steps_begun
from harness.system.sockets import Port


class Traffic:
    """The proxy calls this on its own thread, so what it tells goes through the inbox."""

    def __init__(
        self,
        upstream: str,
        recorder: Recorder,
        counts: Counts,
        inbox: Inbox,
        sample: Callable[[], None],
        on_firing: Callable[[str], None],
    ) -> None:
        self._recorder, self._inbox, self._sample, self._on_firing = (
            recorder,
            inbox,
            sample,
            on_firing,
        )
        #: By id, as a scenario may hold two faults that are equal.
        self._indexes: dict[int, tuple[int, Fault]] = {}
        self._audit = Audit(self._record_later)
        self.exchanged = self._audit.exchanged
        self.proxy = FaultProxy(upstream, listener=self, refusals_observed=True)
        self._counts = counts
        #: Where a client is sent that the upstream would refuse.
        self._closed = Port(socket.AF_INET, ("127.0.0.1", 0))
        self._closed.listen()
        self._closed.refuse()
        faults = recorder.evidence.faults
        on_steps = any(isinstance(fault, NetworkFault) and fault.on_any_step for fault in faults)
        if on_steps and recorder.evidence.plan.workload.intercept:
            self.proxy.follow_envs(functools.partial(steps_begun, counts))

    def handlers(self) -> list[Handler]:
        return [self._connecting, self._connection_refused, self._unseen_client, self._due]

    def arm(self, index: int, fault: Fault) -> None:
        now = attrs.evolve(fault, after=None)
        self._indexes[id(now)] = index, now
        self.proxy.inject(now)

    def fired(self, firing: Firing) -> None:
        index = self._indexes[id(firing.fault)][0]
        begun = self._recorder.clock()
        self._record_later(events.Fired(index, firing.proof, lasting=firing.lasting, begun=begun))
        if self.proxy.follows_envs:
            self._audit.struck_blind()
        self._inbox.put(functools.partial(self._on_firing, firing.fault.kind))

    def ended(self, fault: Fault) -> None:
        self._record_later(events.Ended(self._indexes[id(fault)][0]))

    def _connecting(self, message: messages.Connecting) -> None:
        def direct(refused: bool) -> None:
            message.answer(port=self._closed.address[1] if refused else self.proxy.port)

        message.held = True
        self.proxy.expect(direct)

    def _connection_refused(self, message: messages.ConnectionRefused) -> None:
        self.proxy.saw_refusal()

    def _unseen_client(self, message: messages.UnseenClient) -> None:
        self.proxy.expect_unseen()

    def _due(self, message: messages.Due) -> None:
        slot = self._counts.slots[message.slot]
        if self.proxy.follows_envs and message.event == "step" and slot.runner:
            self.proxy.step_begins(EnvStep(self._counts, slot, self.proxy.port))

    def _record_later(self, event: Event) -> None:
        def record() -> None:
            self._sample()
            self._recorder.record(event)

        self._inbox.put(record)
