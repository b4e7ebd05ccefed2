"""Builds the parts of a supervisor, connects them, and starts the workload under them."""

from __future__ import annotations

import functools
import os
import queue
from pathlib import Path
from typing import Any

from harness.core.faults import Fault
from harness.core.faults.host import HostFault
from harness.core.history import events
from harness.core.plan import Plan
from harness.core.units import parse_address
from harness.files.protection import Protection
from harness.frameworks.outside import known
from harness.run import stored
from harness.run.recorder import Recorder
from harness.run.sources import Sources
from harness.run.supervisor import launch, messages, startup
from harness.run.supervisor.activity import Activity
from harness.run.supervisor.connections import Connections
from harness.run.supervisor.counts import Counts
from harness.run.supervisor.dispatch import Dispatcher
from harness.run.supervisor.files import Files
from harness.run.supervisor.inbox import Inbox, Listener, call_and_wait
from harness.run.supervisor.injector import Injector
from harness.run.supervisor.operations import Operations
from harness.run.supervisor.saves import Saves
from harness.run.supervisor.snapshots import Snapshots
from harness.run.supervisor.tearing import Tears
from harness.run.supervisor.traffic import Traffic
from harness.run.supervisor.triggers import Triggers
from harness.run.supervisor.victims import Victims
from harness.run.supervisor.watch import Watch
from harness.run.supervisor.workload import WorkloadProcess
from harness.system import native

#: How long messages are served for, between two turns of a loop.
TICK = 0.05


class Parts:
    def __init__(
        self,
        plan: Plan,
        folder: Path,
        scratch: Path,
        protection: Protection | None,
        extra: dict[str, str],
    ) -> None:
        """`extra` is added to the workload's environment."""
        self.plan, self.scratch = plan, scratch
        #: Set, by any thread, when the caller no longer wants the run.
        self.is_cut_short = False
        self.workload: WorkloadProcess | None = None
        self._server: launch.Server | None = None
        self._traffic: Traffic | None = None
        self.inbox: Inbox = queue.SimpleQueue()
        changes = launch.changes(plan, folder, scratch, os.environ)
        changes.update(protection.variables() if protection else {})
        self._env = launch.changed(os.environ, {**changes, **extra})
        self.recorder = recorder = Recorder(
            folder, plan, host=native.describe_host(), environment=changes, supervisor=os.getpid()
        )
        self.evidence = recorder.evidence
        self.files = Files(protection, recorder, self.inbox, self.is_over)
        if plan.measured.baseline:
            recorder.record(events.Control(stored.read(Path(plan.measured.baseline))))
        self._listener, self.counts = Listener(self.inbox), Counts(scratch / "counts")
        self.triggers = triggers = Triggers(self.evidence.faults, self._arm)
        self.watch = Watch(recorder, self.counts, lambda: triggers.happened("iteration"))
        self.injector = self._new_injector()
        self.saves = Saves(
            recorder, self.files, self.counts, lambda: triggers.happened("save"), self.is_over
        )
        self.saves.on_unobserved = self.injector.ask_for_snapshots
        self._tears = Tears(recorder, self.injector, self.saves, self.inbox, self.is_over)
        self.operations = self._watch_files(protection) if protection else None
        sources, self.snapshots = Sources(folder), Snapshots(recorder, scratch)
        self.dispatcher = self._new_dispatcher(sources)
        if plan.workload.command:
            startup.watch(recorder, self.inbox, sources, self._listener.port)
        if plan.compares:
            activity = Activity(recorder, self.watch.lives, self.inbox, self.files.seen)
            self.injector.before_second_strike = activity.count_holdings

    def is_over(self) -> bool:
        return self.is_cut_short or self.evidence.end is not None

    def start(self) -> None:
        """Start the server if there is one, and the workload as soon as the server is ready."""
        asked, recorder = self.plan.workload, self.recorder
        address = parse_address(asked.intercept) if asked.intercept else None
        try:
            if asked.server or not asked.command:
                self._server = self._server or launch.Server(
                    self._observed(None), recorder, self.files
                )
                if (address := self._server.ready_at()) is None:
                    return
            if address:
                self._start_proxy(*address)
            self.triggers.happened(None)
            command = launch.command_of(self.plan, self._traffic.proxy.url if self._traffic else "")
            self.workload = WorkloadProcess(command, self._observed(address), recorder, self.files)
            self.watch.is_last_chance = self.workload.is_last_chance
        except (launch.ServerFailed, OSError) as error:
            recorder.record(events.Obstacle(str(error)))

    def close(self, passed: bool) -> None:
        self.injector.undo_all()
        native.end_descendants(os.getpid())
        if self.operations:
            self.operations.close()
        self.files.close(passed)
        self.recorder.close()
        self.counts.close()

    def _new_injector(self) -> Injector:
        victims = Victims(
            self.counts,
            self.watch.drivers,
            self.watch.simulators,
            lambda: self._server.listener() if self._server else None,
            lambda **which: self.workload.processes(**which) if self.workload else [],
        )
        return Injector(
            self.recorder,
            self.counts,
            self.inbox,
            victims,
            self.watch.runners,
            lambda sign: [line for each in known() for line in each.logged(self.scratch, sign)],
            self.triggers.happened,
        )

    def _new_dispatcher(self, sources: Sources) -> Dispatcher:
        dispatcher = Dispatcher(
            self.inbox,
            self.recorder,
            self.counts,
            sources.add if self.plan.workload.command else lambda stamps: None,
            lambda: self.injector.strikes.are_striking and not self.is_cut_short,
            self.is_over,
        )
        # An iteration is recorded before the injector can strike at it.
        for part in (self.watch, self.injector, self.saves, self._tears, self.files):
            dispatcher.add(part.handlers())
        connections = Connections(self.recorder, self.counts, self.inbox)
        dispatcher.add([self._join, connections.connected, self.snapshots.add])
        return dispatcher

    def _watch_files(self, protection: Protection) -> Operations:
        on_main_thread = functools.partial(call_and_wait, self.inbox, self.is_over)
        operations = Operations(
            protection, self.recorder, self.counts, self.saves, self._tears, on_main_thread
        )
        self.injector.cut_power = operations.cut_power
        self.files.watch(operations)
        return operations

    def _start_proxy(self, host: str, port: int) -> None:
        upstream = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
        sample, fired = self.watch.runners.sample, self.triggers.happened
        self._traffic = Traffic(upstream, self.recorder, self.counts, self.inbox, sample, fired)
        # The proxy must know of a step before the injector lets it begin.
        self.dispatcher.add(self._traffic.handlers(), first=True)
        self.injector.step_awaited = self._traffic.proxy.next_step_due

    def _observed(self, address: tuple[str, int] | None) -> dict[str, str]:
        proxy = self._traffic.proxy.port if self._traffic else None
        host, port = address if address and self.plan.workload.intercept else ("127.0.0.1", proxy)
        line = {"port": self._listener.port, "token": self._listener.token}
        routes = {"proxy": proxy, "hosts": launch.names_of(host), "intercepted": port}
        places: dict[str, Any] = {"counts": str(self.counts.path), **self.files.briefing()}
        places.update(snapshots=self.snapshots.briefing(), roles=self.saves.roles)
        places.update(scratch=str(self.scratch), reads=self.plan.trial is not None)
        places.update(loads="load" in self._tears.aimed_at, aims="save" in self._tears.aimed_at)
        return launch.observed(self._env, self.plan, **places, **line, **routes)

    def _arm(self, index: int, fault: Fault) -> None:
        if self._tears.arm(index, fault):
            return
        if isinstance(fault, HostFault):
            self.injector.arm(index, fault)
        elif self._traffic:
            self._traffic.arm(index, fault)
            self.injector.set_marks()

    def _join(self, message: messages.Join) -> None:
        if self.is_over():
            slot = self.counts.add(message.pid, None, may_leave=True)
        else:
            slot = self.watch.join(message)
        slot.rank = message.rank
        self.injector.set_marks()
        message.answer(slot=slot.number)
