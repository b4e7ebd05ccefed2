"""Lets a command write its reports, though its terminal or reader is gone, or it is told to end."""

from __future__ import annotations

import contextlib
import errno
import signal
import sys
from collections.abc import Iterator
from typing import Any, TextIO

#: Windows sends the second for Ctrl-Break, and when its console is closed.
_SIGNALS = [getattr(signal, name) for name in ("SIGHUP", "SIGBREAK") if hasattr(signal, name)]
#: From a pipe with no reader, a closed terminal, and either of them on Windows.
_NOBODY_READS = (errno.EPIPE, errno.EIO, errno.EINVAL)


class _Lenient:
    """A stream that keeps an error instead of raising it."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self.error: OSError | None = None

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        try:
            self._stream.write(text)
        except OSError as error:
            self.error = error
        return len(text)

    def flush(self) -> None:
        try:
            self._stream.flush()
        except OSError as error:
            self.error = error


def let_printing_fail() -> None:
    for name in ("stdout", "stderr"):
        if stream := getattr(sys, name):
            setattr(sys, name, _Lenient(stream))


def lost_output() -> OSError | None:
    """Why standard output could not be written, unless nobody was there to read it."""
    error: OSError | None = getattr(sys.stdout, "error", None)
    return error if error and error.errno not in _NOBODY_READS else None


def ignore(*others: int) -> None:
    for number in (*_SIGNALS, *others):
        signal.signal(number, signal.SIG_IGN)


@contextlib.contextmanager
def as_ctrl_c() -> Iterator[None]:
    """Within the block, a hangup or SIGTERM interrupts. After it, neither can cost a report."""

    def interrupt(*_: object) -> None:
        # Only once: a terminal and its shell both send it, as do `timeout` and its group.
        ignore(signal.SIGTERM)
        raise KeyboardInterrupt

    # A shell starts its background jobs with SIGINT ignored, and runs can last for hours.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, interrupt)
    for number in _SIGNALS:
        if signal.getsignal(number) != signal.SIG_IGN:  # As it is under `nohup`.
            signal.signal(number, interrupt)
    try:
        yield
    finally:
        ignore(signal.SIGTERM)
