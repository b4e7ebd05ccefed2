"""Tells of the lives of a script's own processes, threads and tasks, whatever they do.

A learner or a watchdog steps no env, so nothing else would show that it has died.
"""

from __future__ import annotations

import collections
import contextlib
import itertools
import os
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any

from . import link, roles, workers
from .imports import when_imported
from .patching import around

#: Work that is started more often than this is no lasting part of the script.
_MOST = 64
_STANDARD_LIBRARY = os.path.dirname(os.__file__)  # noqa: PTH120
#: It is not among the installed packages if it runs from a checkout.
HARNESS = os.sep.join([*__file__.split(os.sep)[:-2], ""])  # noqa: PTH118, PTH206

_numbers = itertools.count(1)
_starts: collections.Counter[str] = collections.Counter()


def install() -> None:
    around(threading.Thread, "_bootstrap_inner", _run_thread)
    when_imported("concurrent.futures.thread", lambda m: around(m._WorkItem, "run", _run_job))
    when_imported("asyncio.base_events", lambda m: around(m.BaseEventLoop, "create_task", _task))


def forget() -> None:
    _starts.clear()


def process_began(work: str) -> None:
    if link.run()["compares"] and not (roles.is_placed() or roles.launch):
        link.tell("began", work=work, number=0, thread=os.getpid())


def is_own(path: str) -> bool:
    """Whether a source file is the script's, and not a library's or ours."""
    installed = "site-packages" in path or "dist-packages" in path
    return not (installed or path.startswith((_STANDARD_LIBRARY, HARNESS, "<frozen", "-")))


def _begin(code: Any, name: str, thread: int | None) -> Callable[[BaseException | None], None]:
    """Returns what is to be called at its end."""
    if code is None or not (link.run()["compares"] and is_own(code.co_filename)):
        return lambda error: None
    work, number = f"{workers.process_pool()}.{name}", next(_numbers)
    _starts[work] += 1
    if _starts[work] > _MOST or roles.is_placed():
        return lambda error: None
    link.tell("began", work=work, number=number, thread=thread)
    pid = os.getpid()

    def end(error: BaseException | None) -> None:
        if isinstance(error, Exception):
            # Whatever comes in its place has to be told of.
            _starts[work] = 0
        if pid == os.getpid() and not sys.is_finalizing():
            link.tell("ended", number=number, summary=link.summary_of(error))

    return end


def _code_of(function: Any) -> Any:
    return getattr(getattr(function, "func", function), "__code__", None)


@contextlib.contextmanager
def _life(function: Any, name: str) -> Iterator[list[Any]]:
    errors: list[Any] = [None]
    end = _begin(_code_of(function), name, threading.get_native_id())
    try:
        yield errors
    finally:
        end(errors[-1])
        # An exception holds all the variables of its thread.
        errors.clear()


def _run_thread(method: Any, thread: Any) -> None:
    workers.thread_began()
    report = thread._invoke_excepthook

    def report_and_keep(failed: Any) -> None:
        errors.append(sys.exc_info()[1])
        report(failed)

    thread._invoke_excepthook = report_and_keep
    with _life(thread._target or thread.run, workers.work_of(thread)) as errors:
        method(thread)
        workers.thread_ended(errors[-1])


def _run_job(method: Any, job: Any) -> None:
    """An executor's thread outlives a job that fails, and the future keeps the exception."""
    future = job.future
    with _life(job.fn, workers.work_of(job.fn)) as errors:
        method(job)
        errors.append(future._exception)


def _task(method: Any, loop: Any, /, coro: Any, **options: Any) -> Any:
    task = method(loop, coro, **options)
    code = getattr(coro, "cr_code", None)
    if code and is_own(code.co_filename):
        end = _begin(code, code.co_name, None)
        # Asking for the exception would keep asyncio from saying that nobody had.
        task.add_done_callback(lambda done: end(done._exception))
    return task
