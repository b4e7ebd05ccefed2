"""Takes what is in the inbox, and gives each message to the methods that handle its type."""

from __future__ import annotations

import collections
import contextlib
import queue
import time
from collections.abc import Callable, Iterable
from typing import Any, get_type_hints

import msgspec

from harness.core.history import events
from harness.run.recorder import Recorder
from harness.run.supervisor import messages
from harness.run.supervisor.counts import Counts
from harness.run.supervisor.inbox import Handler, Inbox
from harness.run.supervisor.messages import Message


class Dispatcher:
    def __init__(
        self,
        inbox: Inbox,
        recorder: Recorder,
        counts: Counts,
        on_sources: Callable[[dict[str, str]], None],
        must_wait: Callable[[], bool],
        run_is_over: Callable[[], bool],
    ) -> None:
        """While `must_wait`, only urgent messages are handled. The others keep their order."""
        self._inbox, self._recorder, self._counts = inbox, recorder, counts
        self._on_sources, self._must_wait, self._run_is_over = on_sources, must_wait, run_is_over
        self._handlers: dict[type, list[Handler]] = collections.defaultdict(list)
        self._postponed: collections.deque[Message] = collections.deque()
        self.add([self._malformed])

    def add(self, handlers: Iterable[Handler], first: bool = False) -> None:
        """Each gets the type of its argument `message`, after those that were added before it."""
        for handler in handlers:
            others = self._handlers[get_type_hints(handler)["message"]]
            others.insert(0 if first else len(others), handler)

    def serve(self, seconds: float) -> None:
        """Handle messages for this long, and then those that are still waiting."""
        limit = time.monotonic() + seconds
        with contextlib.suppress(queue.Empty):
            while (left := limit - time.monotonic()) > 0:
                self._take(self._inbox.get(timeout=left))
        for _ in range(self._inbox.qsize()):
            self._take(self._inbox.get())
        self._recorder.mask_log()

    def catch_up(self) -> None:
        while self._postponed and not self._must_wait():
            self._handle(self._postponed.popleft())

    def _take(self, item: Message | Callable[[], Any]) -> None:
        if isinstance(item, Message):
            self._on_sources(item.sources)
            if self._must_wait() and not item.is_urgent:
                self._postponed.append(item)
            else:
                self._handle(item)
        elif not self._run_is_over():
            item()
        self.catch_up()

    def _handle(self, message: Message) -> None:
        if message.outlasts_the_run or not self._run_is_over():
            try:
                self._check_slot(message)
                for handler in self._handlers[type(message)]:
                    handler(message)
            except msgspec.ValidationError as error:
                # The event that a message carries is read only by its handler.
                self._give_up(str(error))
        if not message.held:
            message.answer()

    def _check_slot(self, message: Message) -> None:
        if isinstance(message, messages.OfSlot) and not 0 <= message.slot < len(self._counts.slots):
            raise msgspec.ValidationError(f"there is no slot {message.slot}")

    def _malformed(self, message: messages.Malformed) -> None:
        self._give_up(message.why)

    def _give_up(self, why: str) -> None:
        """What it had to say is unknown, so no verdict can rest on what is left."""
        self._recorder.record(events.Obstacle(f"an observer's message could not be read ({why})"))
