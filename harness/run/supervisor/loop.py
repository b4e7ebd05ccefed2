"""The loop that owns a run: its workload, its clock, and its end."""

from __future__ import annotations

import contextlib
import functools
import itertools
import os
import queue
import shutil
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import attrs
import psutil

from harness.core.faults import Fault
from harness.core.faults.host import HostFault
from harness.core.history import events
from harness.core.judge import trial, verdict
from harness.core.judge.table import PASSED, Judgement
from harness.core.plan import Plan
from harness.core.timing import timing_of
from harness.core.units import parse_address
from harness.files.protection import Protection
from harness.frameworks.outside import known
from harness.run import stored
from harness.run.recorder import LOG, Recorder
from harness.run.sources import Sources
from harness.run.supervisor import launch, postmortem, restart_trials, startup
from harness.run.supervisor.activity import Activity
from harness.run.supervisor.connections import Connections
from harness.run.supervisor.counts import Counts
from harness.run.supervisor.files import Files
from harness.run.supervisor.inbox import Inbox, Listener, Message, call_and_wait, in_background
from harness.run.supervisor.injector import Injector
from harness.run.supervisor.operations import Operations
from harness.run.supervisor.pacing import Pacer
from harness.run.supervisor.saves import Saves
from harness.run.supervisor.snapshots import Snapshots
from harness.run.supervisor.tearing import Tears
from harness.run.supervisor.traffic import Traffic
from harness.run.supervisor.triggers import Triggers
from harness.run.supervisor.victims import Victims
from harness.run.supervisor.watch import Watch
from harness.run.supervisor.workload import WorkloadProcess
from harness.system import machine, native

T = TypeVar("T")

_TICK = 0.05
#: How long a script may take to stop, once asked, before its shutdown counts as hung.
_SHUTDOWN = 10.0
#: And how long a save that is under way at the end is waited for, so as not to tear it.
_SAVING = 10.0
#: Messages that cannot be mistaken for a reaction to a strike, and so need not wait for its proof.
_URGENT = ("started", "driver", "began", "event", "change", "refused")
#: Those that are handled after the end, too.
_TO_THE_LAST = ("join", "writing", "saved", "unsaved", "compiled-end", "change", "refused")


class Supervisor:
    def __init__(
        self,
        plan: Plan,
        folder: Path,
        scratch: Path,
        protection: Protection | None,
        extra: dict[str, str],
    ) -> None:
        self._plan, self._scratch = plan, scratch
        self.cut = False
        self._inbox: Inbox = queue.SimpleQueue()
        self._postponed: list[Message] = []
        changes = launch.changes(plan, folder, scratch, os.environ)
        changes.update(protection.variables() if protection else {})
        self._env = launch.changed(os.environ, {**changes, **extra})
        self.recorder = recorder = Recorder(
            folder, plan, host=native.describe_host(), environment=changes, supervisor=os.getpid()
        )
        self._evidence = recorder.evidence
        self._files = Files(protection, recorder, self._inbox, self._is_over)
        if plan.measured.baseline:
            recorder.record(events.Control(stored.read(Path(plan.measured.baseline))))
        self._listener, self._counts = Listener(self._inbox), Counts(scratch / "counts")
        self._triggers = Triggers(self._evidence.faults, self._arm)
        self._watch = Watch(recorder, self._counts, lambda: self._triggers.happened("iteration"))
        victims = Victims(
            self._counts,
            self._watch.drivers,
            self._watch.simulators,
            lambda: self._server.listener() if self._server else None,
            lambda **which: self._workload.processes(**which) if self._workload else [],
        )
        self._injector = Injector(
            recorder,
            self._counts,
            self._inbox,
            victims,
            self._watch.runners,
            lambda sign: [line for each in known() for line in each.logged(scratch, sign)],
            self._triggers.happened,
        )
        self._saves = Saves(
            recorder,
            self._files,
            self._counts,
            lambda: self._triggers.happened("save"),
            self._is_over,
        )
        self._saves.on_unobserved = self._injector.ask_for_snapshots
        self._tears = Tears(recorder, self._injector, self._saves, self._inbox, self._is_over)
        self._operations = protection and self._watch_files(protection)
        self._handlers = {**self._watch.handlers(), **self._injector.handlers()}
        self._handlers.update(self._saves.handlers(), **self._tears.handlers())
        self._handlers.update(refused=self._files.refused)
        connections = Connections(recorder, self._counts, self._inbox)
        self._handlers.update(
            join=self._join, connected=connections.connected, change=self._files.asked
        )
        self._sources, self._snapshots = Sources(folder), Snapshots(recorder, scratch)
        self._handlers.update(snapshot=self._snapshots.add)
        self._server: launch.Server | None = None
        self._traffic: Traffic | None = None
        self._workload: WorkloadProcess | None = None
        self._restarting = False
        if plan.workload.command:
            startup.watch(recorder, self._inbox, self._sources, self._listener.port)
        if plan.compares:
            activity = Activity(recorder, self._watch.lives, self._inbox, self._files.seen)
            self._injector.before_second_strike = activity.count_holdings

    def _watch_files(self, protection: Protection) -> Operations:
        on_main_thread = functools.partial(call_and_wait, self._inbox, self._is_over)
        operations = Operations(
            protection, self.recorder, self._counts, self._saves, self._tears, on_main_thread
        )
        self._injector.cut_power = operations.cut_power
        self._files.watch(operations)
        return operations

    def run(self) -> None:
        judgement = None
        try:
            if (judgement := self._until_certain()) and not self._plan.trial:
                self._wind_up(judgement)
            if self.cut:
                self._await_saves()
        finally:
            self._injector.undo_all()
            native.end_descendants(os.getpid())
            if self._operations:
                self._operations.close()
            self._files.close(passed=bool(judgement and judgement.verdict == PASSED))
            self.recorder.close()
            self._counts.close()

    def _is_over(self) -> bool:
        return self.cut or self._evidence.end is not None

    def _until_certain(self) -> Judgement | None:
        cpu, judging = psutil.cpu_times(), Pacer(20)
        decide = trial.decide if self._plan.trial else verdict.decide
        # Until a fault has fired, only a limit can end a run, so one tick in five is judged.
        turns = itertools.cycle(range(5))
        while not self.cut:
            self._serve(_TICK if self._workload else _TICK / 5)
            if self._workload is None:
                self._start()
            running = self._workload and not self._restarting
            status = self._workload.child.poll() if self._workload and running else None
            # Whatever led to an exit must be in the history before it.
            self._serve(0)
            self._tick_files()
            self._injector.tick()
            if self._injector.striking:
                # Until a strike is proved, no death or exit can be laid to it.
                self._watch.runners.sample()
                continue
            self._watch.tick()
            if self._evidence.first_step is not None:
                self._triggers.elapsed(self.recorder.now() - self._evidence.first_step)
            if status is not None and (
                self._injector.unproved or self._evidence.lasting("preempt")
            ):
                continue
            if status is not None:
                self._exited(status)
            elif judging.rest or (next(turns) and not (self._evidence.firings or self._plan.trial)):
                continue
            with judging.turn():
                judgement = decide(self._evidence, now := self.recorder.now())
            if judgement:
                if self._plan.trial and self._operations:
                    self._operations.record_reads()
                    now = self.recorder.now()
                timing = attrs.asdict(timing_of(self._evidence))
                self.recorder.record(events.End(timing, _load(cpu), self._memory()), now)
                return judgement
        return None

    def _tick_files(self) -> None:
        self._files.tick()
        self._saves.tick()
        if self._operations:
            self._operations.tick()

    def _serve(self, seconds: float) -> None:
        """Handle messages for this long, and then those that are still waiting."""
        limit = time.monotonic() + seconds
        with contextlib.suppress(queue.Empty):
            while (left := limit - time.monotonic()) > 0:
                self._handle(self._inbox.get(timeout=left))
        for _ in range(self._inbox.qsize()):
            self._handle(self._inbox.get())
        self.recorder.mask_log()

    def _handle(self, item: Message | Callable[[], None]) -> None:
        if not isinstance(item, Message):
            if not self._is_over():
                item()
        elif self._only_lists_sources(item):
            item.answer()
        elif self._injector.striking and item.kind not in _URGENT:
            self._postponed.append(item)
        else:
            self._answer(item)
        self._catch_up()

    def _only_lists_sources(self, message: Message) -> bool:
        """Any message may bring some."""
        if self._plan.workload.command:
            self._sources.add(message.fields.get("sources", {}))
        return message.kind == "sources"

    def _catch_up(self) -> None:
        while self._postponed and (self.cut or not self._injector.striking):
            self._answer(self._postponed.pop(0))

    def _answer(self, message: Message) -> None:
        if not self._is_over() or message.kind in _TO_THE_LAST:
            self._handlers[message.kind](message)
            if message.kind == "iteration":
                self._injector.deliver(message)
        if not message.held:
            message.answer()

    def _start(self) -> None:
        """Start the server if there is one, and the workload as soon as the server is ready."""
        plan, recorder = self._plan, self.recorder
        address = parse_address(plan.workload.intercept) if plan.workload.intercept else None
        try:
            if plan.workload.server or not plan.workload.command:
                self._server = self._server or launch.Server(
                    self._observed(None), recorder, self._files
                )
                if (address := self._server.ready_at()) is None:
                    return
            if address:
                host = f"[{address[0]}]" if ":" in address[0] else address[0]
                sample, fired = self._watch.runners.sample, self._triggers.happened
                upstream = f"http://{host}:{address[1]}"
                self._traffic = Traffic(
                    upstream, recorder, self._counts, self._inbox, sample, fired
                )
                self._handlers.update(self._traffic.handlers(self._injector.handlers()["due"]))
                self._injector.step_awaited = self._traffic.proxy.next_step_due
            self._triggers.happened(None)
            command = launch.command_of(plan, self._traffic.proxy.url if self._traffic else "")
            self._workload = WorkloadProcess(
                command, self._observed(address), recorder, self._files
            )
            self._watch.is_last_chance = self._workload.is_last_chance
        except (launch.ServerFailed, OSError) as error:
            recorder.record(events.Obstacle(str(error)))

    def _observed(self, address: tuple[str, int] | None) -> dict[str, str]:
        proxy = self._traffic.proxy.port if self._traffic else None
        host, port = address if address and self._plan.workload.intercept else ("127.0.0.1", proxy)
        line = {"port": self._listener.port, "token": self._listener.token}
        routes = {"proxy": proxy, "hosts": launch.names_of(host), "intercepted": port}
        places: dict[str, Any] = {"counts": str(self._counts.path), **self._files.briefing()}
        places.update(snapshots=self._snapshots.briefing(), roles=self._saves.roles)
        places.update(scratch=str(self._scratch), reads=self._plan.trial is not None)
        places.update(loads="load" in self._tears.aimed_at, aims="save" in self._tears.aimed_at)
        return launch.observed(self._env, self._plan, **places, **line, **routes)

    def _arm(self, index: int, fault: Fault) -> None:
        if self._tears.arm(index, fault):
            return
        if isinstance(fault, HostFault):
            self._injector.arm(index, fault)
        elif self._traffic:
            self._traffic.arm(index, fault)
            self._injector.set_marks()

    def _join(self, message: Message) -> None:
        if self._is_over():
            slot = self._counts.add(message.pid, None, may_leave=True)
        else:
            slot = self._watch.join(message)
        slot.rank = message.fields.get("rank")
        self._injector.set_marks()
        message.answer(slot=slot.number)

    def _exited(self, status: int) -> None:
        workload, watch = self._workload, self._watch
        assert workload is not None
        watch.sweep(thorough=True)
        how = native.describe_exit(status)
        if not status:
            watch.drivers.report_if_unobserved()
        elif watch.last_uncaught:
            how += f", after {watch.last_uncaught}"
        else:
            self.recorder.note(f"the script ended with {how}")
        if not workload.may_restart(failed=bool(status)):
            self.recorder.record(events.Exited(status, how))
            return

        def launch_again(_: object) -> None:
            watch.sweep(thorough=True)
            self.recorder.note("starting the script again")
            self._restarting, watch.last_uncaught = False, None
            workload.launch(after=how)

        self._restarting = True
        in_background(self._inbox, workload.end_remains, launch_again)

    def _memory(self) -> int | None:
        """What a cold control's processes use. Only they say what another run will need."""
        if self._plan.experiment.faults or self._plan.workload.warm:
            return None
        return sum(map(machine.own_memory, native.descendants(os.getpid()))) or None

    def _wind_up(self, judgement: Judgement) -> None:
        self._watch.runners.note_hangs()
        log = self.recorder.folder / LOG
        dead = [slot.pid for slot in self._counts.slots if slot.gone and not slot.may_leave]
        for framework in known():
            for title, text in framework.last_words(self._scratch, list(dict.fromkeys(dead))):
                self.recorder.note(title, text)
        # A process that we do not watch shows its death only by its effects.
        struck = any(fault.family in ("process", "job") for fault in self._evidence.faults)
        died = bool(dead) or struck or judgement.verdict not in ("recovered", PASSED)
        usual = self._evidence.control.last(events.Cause) if self._evidence.control else None
        marks = self.recorder.landmarks
        if cause := self._await(lambda: postmortem.examine(log, marks, died, usual)):
            self.recorder.record(cause)
        # A user's script may have work to save. Of our own, only a hang is worth waiting to see.
        worth_waiting = self._plan.workload.command or judgement.verdict in (
            "stalled",
            "starved",
            "degraded",
        )
        self._await_saves()
        if self.cut:
            return
        size = log.stat().st_size
        tried = self._workload and restart_trials.compare_and_try(
            judgement,
            self._snapshots,
            self._workload,
            self._saves,
            self._serve_briefly,
        )
        if not tried:
            if not (self._workload and self._workload.child.poll() is None and worth_waiting):
                return
            self._shut_down(
                self._watch.drivers.target() or psutil.Process(self._workload.child.pid)
            )
        native.end_descendants(os.getpid())
        _move_tail(log, size, log.with_name("shutdown.log"))

    def _serve_briefly(self) -> bool:
        """False if the run has been cut short."""
        self._serve(_TICK / 2)
        return not self.cut

    def _await_saves(self) -> None:
        self._catch_up()
        limit = time.monotonic() + _SAVING
        while self._plan.workload.command and self._saves.under_way() and time.monotonic() < limit:
            self._serve(_TICK)

    def _await(self, work: Callable[[], T]) -> T | None:
        """Do it on another thread, while this one answers. None if the run is cut short."""
        answers: Inbox = queue.SimpleQueue()
        results: list[T] = []
        in_background(answers, work, results.append)
        while not (results or self.cut):
            self._serve(0)
            with contextlib.suppress(queue.Empty):
                done: Any = answers.get(timeout=_TICK)
                done()
        return next(iter(results), None)

    def _shut_down(self, driver: psutil.Process) -> None:
        start = time.monotonic()
        # One that has raised is already on its way out.
        if driver.pid not in self._watch.lives.uncaught:
            with contextlib.suppress(psutil.Error):
                native.ask_to_exit(driver)
        self._saves.let_begin()
        while native.is_alive(driver) and time.monotonic() < start + _SHUTDOWN and not self.cut:
            self._serve(_TICK)
        if self.cut:
            self._await_saves()
        else:
            seconds = round(time.monotonic() - start, 2)
            self.recorder.record(events.Shutdown(native.is_alive(driver), seconds))


def _move_tail(log: Path, size: int, other: Path) -> None:
    """What a script says as we stop it is no part of how it failed."""
    if log.stat().st_size > size:
        with log.open("r+b") as source, other.open("wb") as target:
            source.seek(size)
            shutil.copyfileobj(source, target)
            source.truncate(size)


def _load(before: Any) -> float | None:
    """The share of the machine's processors that was in use since `before`."""
    after = psutil.cpu_times()
    total = sum(after) - sum(before)
    return round(1 - (after.idle - before.idle) / total, 2) if total > 0 else None
