"""Takes the observers' messages, from any number of processes, and hands them over one by one."""

from __future__ import annotations

import contextlib
import hmac
import json
import queue
import secrets
import socket
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar, Union

from harness.run.supervisor import messages
from harness.run.supervisor.messages import Message

T = TypeVar("T")

_LONGEST = 2**20


#: It takes one `message`, whose annotation says which type it handles.
Handler = Callable[[Any], None]
#: Other threads put functions in, for the supervisor's thread to call.
Inbox = queue.SimpleQueue[Union[Message, Callable[[], None]]]


def in_background(
    inbox: Inbox,
    work: Callable[[], T],
    then: Callable[[T], None],
    otherwise: Callable[[BaseException], None] | None = None,
) -> None:
    """Do what may wait on a thread of its own. Its result or error comes through the inbox."""
    outcome: Future[T] = Future()

    def deliver() -> None:
        if otherwise and (error := outcome.exception()):
            otherwise(error)
        else:
            then(outcome.result())

    def run() -> None:
        try:
            outcome.set_result(work())
        except Exception as error:
            outcome.set_exception(error)
        inbox.put(deliver)

    threading.Thread(target=run, daemon=True).start()


def call_and_wait(inbox: Inbox, run_is_over: Callable[[], bool], work: Callable[[], None]) -> None:
    """For another thread: have the supervisor's own do it, unless the run ends first."""
    done = threading.Event()

    def do() -> None:
        work()
        done.set()

    inbox.put(do)
    while not (run_is_over() or done.wait(0.01)):
        pass


class Listener:
    def __init__(self, inbox: Inbox) -> None:
        self._inbox = inbox
        #: Any program on the machine can reach the port; only the run's processes know this.
        self.token = secrets.token_hex(16)
        self._listener = socket.create_server(("127.0.0.1", 0), backlog=256)
        self.port: int = self._listener.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                connection = self._listener.accept()[0]
                threading.Thread(target=self._read, args=(connection,), daemon=True).start()

    def _read(self, connection: socket.socket) -> None:
        errors = contextlib.suppress(OSError, ValueError, TypeError, KeyError, RecursionError)
        with errors, connection, connection.makefile("rb") as lines:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while line := lines.readline(_LONGEST):
                fields = json.loads(line, parse_constant=lambda _: None)
                if not hmac.compare_digest(fields["token"], self.token):
                    return
                message = messages.from_fields(fields)
                message.connection = connection
                self._inbox.put(message)
