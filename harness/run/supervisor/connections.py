"""Records the addresses on this machine that the script's envs connect to."""

from __future__ import annotations

import contextlib
import os
import time

import psutil

from harness.core.history import events
from harness.inject.proxy.address import authority
from harness.observer import wire
from harness.run.recorder import Recorder
from harness.run.supervisor import messages
from harness.run.supervisor.counts import Counts
from harness.run.supervisor.inbox import Inbox, in_background
from harness.run.supervisor.launch import names_of
from harness.run.supervisor.steps import steps_begun
from harness.system import native, sockets

#: How long a simulator is given to listen, if its client was made before it did.
_STARTING_TIME = 30.0


class Connections:
    def __init__(self, recorder: Recorder, counts: Counts, inbox: Inbox) -> None:
        self._recorder, self._counts, self._inbox = recorder, counts, inbox
        self._known: set[tuple[str, int]] = set()

    def connected(self, message: messages.Connected) -> None:
        host, port = message.host, message.port
        # Addresses that one `--intercept` covers are one address.
        key = names_of(host)[0], port
        if key in self._known or len(self._known) >= wire.MOST_ADDRESSES:
            return
        self._known.add(key)
        slots = self._counts.present()
        busy = {slot.runner for slot in slots if slot.pid == message.pid and slot.current_call()}
        runner = busy.pop() if len(busy) == 1 else None

        steps, limit = steps_begun(self._counts), time.monotonic() + _STARTING_TIME

        def identify() -> None:
            if not ((own := _is_own(port)) or message.made):
                message.answer()
                # A library connects when it can, and it has once steps follow each other.
                while steps_begun(self._counts) < steps + 2 and time.monotonic() < limit:
                    time.sleep(0.01)
                own = _is_own(port)
            event = events.Connected(authority(host, port), runner, own)
            self._inbox.put(lambda: self._recorder.record(event))
            message.answer()

        # The env waits, so that its script cannot end before the event is on its way.
        message.held = True
        in_background(self._inbox, identify, lambda _: None)


def _is_own(port: int) -> bool:
    for process in native.descendants(os.getpid()):
        with contextlib.suppress(psutil.Error, OSError, RuntimeError):
            if sockets.serves_on(process, port):
                return True
    return False
