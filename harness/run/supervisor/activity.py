"""Looks, on a thread of its own, at which lives run, how long they wait, and what they hold."""

from __future__ import annotations

import contextlib
import functools
import itertools
import os
import threading
import time
from collections.abc import Callable

import psutil

from harness.core.history import events
from harness.run.recorder import Recorder
from harness.run.supervisor.inbox import Inbox
from harness.run.supervisor.lives import Lives
from harness.run.supervisor.pacing import Pacer
from harness.system import native, scheduling

_EVERY = 0.25
#: Where waits cannot be read, a machine that is less busy than this is taken to have none.
_QUIET_PERCENT = 75
#: And a busier one, to have waits that could explain any slowness.
_UNKNOWN_WAIT = 1e6


class Activity:
    def __init__(
        self, recorder: Recorder, lives: Lives, inbox: Inbox, seen: Callable[[str], str]
    ) -> None:
        """`seen` gives the place of what the workload knows by a path."""
        self._recorder, self._lives, self._inbox, self._seen = recorder, lives, inbox, seen
        self._turns: dict[int, int] = {}
        self._shares: dict[str, scheduling.Share] | None = None
        threading.Thread(target=self._poll_until_the_end, daemon=True).start()

    def _poll_until_the_end(self) -> None:
        evidence, looking, weighing = self._recorder.evidence, Pacer(100), Pacer(60)
        counting, turns = Pacer(200), itertools.cycle(range(4))
        while evidence.end is None:
            time.sleep(max(_EVERY, looking.rest))
            with looking.turn():
                event = self._who_ran()
            if evidence.firings and not weighing.rest:
                with weighing.turn():
                    event.ran, event.waited = self._load()
            if evidence.first_step is not None:
                self._inbox.put(functools.partial(self._recorder.record, event))
                if not (next(turns) or counting.rest):
                    with counting.turn():
                        self.count_holdings()

    def count_holdings(self) -> None:
        """Any thread may ask."""
        self._inbox.put(functools.partial(self._recorder.record, self._holdings()))

    def _holdings(self) -> events.Holdings:
        processes, descriptors, memory = native.descendants(os.getpid()), 0, 0
        for process in processes:
            with contextlib.suppress(psutil.Error):
                descriptors += native.descriptors(process)
                memory += process.memory_info().rss
        saves = self._recorder.evidence.saves.copy().values()
        # On Windows, `stat` opens a file, and the script's rename over it would fail meanwhile.
        paths = {self._seen(path) for save in saves for path in save.paths}
        files = sum(os.access(path, os.F_OK) for path in paths)
        return events.Holdings(len(processes), descriptors, memory // 10**6, files)

    def _who_ran(self) -> events.Activity:
        event, before, self._turns = events.Activity(), self._turns, {}
        for life in self._lives.watched():
            known = life.process and life.thread and scheduling.turns_of(life.process, life.thread)
            if known:
                self._turns[life.number] = known
                (event.asleep if known == before.get(life.number) else event.awake).append(
                    life.number
                )
        return event

    def _load(self) -> tuple[float, float]:
        if not scheduling.DETAILED:
            return (1.0, 0.0 if psutil.cpu_percent() < _QUIET_PERCENT else _UNKNOWN_WAIT)
        each = map(scheduling.shares_of, native.descendants(os.getpid()))
        now = {thread: share for shares in each for thread, share in shares.items()}
        before, self._shares = now if self._shares is None else self._shares, now
        none = scheduling.Share(0.0, 0.0, 0)
        pairs = [(share, before.get(thread, none)) for thread, share in now.items()]
        ran = sum(new.ran - old.ran for new, old in pairs)
        return round(ran, 5), round(sum(new.waited - old.waited for new, old in pairs), 5)
