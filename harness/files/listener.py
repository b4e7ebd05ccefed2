"""Makes every system call that would change a file wait, in all of a workload, and answers it."""

from __future__ import annotations

import contextlib
import errno
import os
import socket
import sys
import threading
from collections.abc import Callable

import psutil

from harness.files import calls, writes
from harness.files.changes import Change, Decision, Refused
from harness.system import namespaces, seccomp

assert sys.platform == "linux"

#: Is told of a change, and of the id of the thread that waits to make it.
Decide = Callable[[Change, int], Decision]
#: Is told why the run must stop, and the id of the thread that waits.
Stop = Callable[[str, int], None]


class Listener:
    def __init__(self, view: int | None) -> None:
        """`view` is the descriptor of a private view's root."""
        self._view, self._calls = view, calls.Calls(view is not None)
        self._writes = writes.Writes()
        self._ours, self._theirs = socket.socketpair()

    def confine(self) -> None:
        """For a new child process, which then sends us the descriptor that its calls arrive on."""
        self._ours.close()
        if self._view is not None:
            namespaces.change_root(self._view)
        # In a view, a program whose calls we cannot read still cannot reach the real files.
        watched = [*self._writes.watched(), *self._calls.watched()]
        listener = seccomp.install(watched, other_machines=self._view is None)
        with self._theirs:
            socket.send_fds(self._theirs, [b"\n"], [listener])
        os.close(listener)
        namespaces.drop_capabilities()

    def start(self, decide: Decide, stop: Stop) -> None:
        threading.Thread(target=self._accept, args=(decide, stop), daemon=True).start()

    def _accept(self, decide: Decide, stop: Stop) -> None:
        # So that a path means to us what it means to the workload.
        if self._view is not None:
            namespaces.change_root(self._view)
        while received := socket.recv_fds(self._ours, 1, 1)[1]:
            os.set_inheritable(received[0], False)
            threading.Thread(
                target=self._serve, args=(*received, decide, stop), daemon=True
            ).start()

    def _serve(self, listener: int, decide: Decide, stop: Stop) -> None:
        for call in seccomp.calls(listener):
            answer: tuple[int | None, int] = errno.EACCES, 0
            try:
                answer = self._answer(listener, call, decide)
            except Refused as refusal:
                stop(str(refusal), call.thread)
            except Exception as failure:
                stop(f"a change to a file could not be checked: {failure!r}", call.thread)
            seccomp.answer(listener, call, *answer)
        os.close(listener)

    def _answer(self, listener: int, call: seccomp.Call, decide: Decide) -> tuple[int | None, int]:
        if self._writes.is_one(call):
            return self._writes.decide(call), 0
        if (change := self._change_of(call)) is None:
            return None, 0
        decision = decide(change, call.thread)
        if decision is None or isinstance(decision, int):
            return decision, 0
        return self._writes.open(listener, call, change, decision)

    def _change_of(self, call: seccomp.Call) -> Change | None:
        try:
            return self._calls.change_of(call)
        except PermissionError as error:
            if self._view is None:
                with contextlib.suppress(psutil.Error):
                    name = psutil.Process(call.thread).name()
                    raise Refused(f"ran {name}, whose writes cannot be checked ({error})") from None
        except OverflowError:
            pass
        except OSError as error:
            # The caller has ended, or its arguments are so wrong that the kernel will refuse them.
            if error.errno not in (errno.ENOENT, errno.ESRCH, errno.EIO, errno.EINVAL):
                raise
        return None
