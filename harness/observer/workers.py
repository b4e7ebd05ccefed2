"""Names the processes, threads and tasks that step envs where no framework numbers them.

Workers that run the same function make a pool.
"""

from __future__ import annotations

import itertools
import json
import os
import sys
import threading
import time
import weakref
from typing import Any

from . import link

#: A script may start a thread or a task for each step. Beyond this many, they share one life.
_MOST = 2048


class _Thread(threading.local):
    identity: str | None = None
    born: float | None = None
    #: Whether the identity is this thread's alone.
    own = False


_thread = _Thread()
_tasks: weakref.WeakKeyDictionary[Any, str] = weakref.WeakKeyDictionary()
_numbers = itertools.count(1)
_born = time.monotonic()
_forked = False


def after_fork() -> None:
    global _born, _forked, _numbers
    _born, _forked, _numbers = time.monotonic(), True, itertools.count(1)
    vars(_thread).clear()
    _tasks.clear()


def thread_began() -> None:
    _thread.born = time.monotonic()


def thread_ended(error: BaseException | None) -> None:
    if _thread.own and _thread.identity:
        _leave(_thread.identity, error)


def identity() -> str:
    tasks = sys.modules.get("asyncio.tasks")
    if tasks and tasks.events._get_running_loop() and (task := tasks.current_task()):
        return _tasks.get(task) or _join_task(task)
    if _thread.identity is None:
        thread = threading.current_thread()
        name = None if thread is threading.main_thread() else work_of(thread)
        _thread.identity, _thread.own = _join(name, time.monotonic() - (_thread.born or _born))
    return _thread.identity


def process_pool() -> str:
    module = sys.modules.get("multiprocessing.process")
    if module and module.parent_process():
        return work_of(module.current_process())
    if os.getpid() == link.driver():
        return "driver"
    return "fork" if _forked else os.path.basename(sys.argv[0])  # noqa: PTH119


def work_of(worker: Any) -> str:
    target = getattr(worker, "_target", None) or worker
    target = getattr(target, "func", target)
    return str(getattr(target, "__name__", type(target).__name__))


def _join_task(task: Any) -> str:
    taken, own = _join(work_of(task.get_coro()), 0.0)
    _tasks[task] = taken
    if own:
        task.add_done_callback(lambda done: _leave(taken, done._exception))
    return taken


def _join(name: str | None, age: float) -> tuple[str, bool]:
    """The identity of a named thread or task, or of the process, and whether it is its own."""
    number = next(_numbers) if name else 0
    own = 0 < number <= _MOST
    pool = ".".join(filter(None, [process_pool(), name]))
    taken = json.dumps({"role": "worker", "pool": pool, "thread": number if own else 0})
    link.slot(taken, age=age)
    return taken, own


def _leave(taken: str, error: BaseException | None) -> None:
    link.tell("finished", slot=link.slot(taken)[0], summary=link.summary_of(error))
