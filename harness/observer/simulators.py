"""Tells of each program that an env starts while it is created, reset or stepped.

Such a launch has a name, which its processes inherit in a variable. So the supervisor finds them
even if a launcher has put them in the background and exited.
"""

from __future__ import annotations

import contextlib
import itertools
import os
import sys
import threading
from collections.abc import Iterator
from typing import Any

from . import helpers, link, roles, wire, workers
from .imports import when_imported
from .patching import StandIn, around

#: Ends the name of a launch whose processes are workers, if they turn out to have envs.
_MAY_WORK = "+"
_PASSING_ON = ("subprocess", "multiprocessing.process", __name__, f"{__package__}.patching")
#: Where `Popen._execute_child` takes the environment.
_ENV = 6
_LATEST = 16

_numbers = itertools.count(1)
_lock = threading.RLock()
#: The code that has started a simulator, and the program that it started.
_sites: set[str] = set()
#: By the env's id: its latest launches that may be of workers.
_unsure: dict[int, list[str]] = {}


def install() -> None:
    when_imported("subprocess", lambda module: around(module.Popen, "_execute_child", _execute))
    when_imported("multiprocessing.process", _patch_multiprocessing)
    if os.name == "posix":
        StandIn(os, "system", _system)


def forget() -> None:
    global _lock
    _lock = threading.RLock()
    _unsure.clear()


def has_env() -> None:
    """This process of a launch has an env of its own. A vector env's worker is no simulator."""
    if roles.launch and roles.launch.endswith(_MAY_WORK):
        launch, roles.launch = roles.launch, None
        os.environ.pop(wire.LAUNCH, None)
        # Forked inside a call that is being counted, its own calls pass for part of that one.
        link.tell("works", launch=launch, counts=roles.thread.inside is None)
        helpers.process_began(workers.process_pool())


def has_workers(env: Any) -> bool:
    """Whether the steps of processes that this env has started are counted."""
    launches = _unsure.get(id(env))
    return bool(launches and link.tell("workers", launches=launches)["counted"])


def _launch(program: str, may_work: bool = False) -> dict[str, Any] | None:
    """What is to be told of a program that is about to be started, if it is an env's."""
    # With this frame in its own list, every caller's variables would live until a collection.
    frames = list(_callers(sys._getframe(1)))
    site = next((f for f in frames if f.f_globals.get("__name__") not in _PASSING_ON), None)
    where = f"{site.f_code.co_filename}:{site.f_lineno} {program}" if site else program
    ours = (f for f in frames if f.f_globals.get("__name__") == f"{__package__}.envs")
    envs = [frame.f_locals["env"] for frame in ours if frame.f_code.co_name == "observed"]
    # A watchdog, or the training loop, may have the env start its simulator again.
    if not envs and where not in _sites:
        return None
    _sites.add(where)
    may_work |= any("Vec" in cls.__name__ for env in envs for cls in type(env).__mro__)
    name = f"{os.getpid()}.{next(_numbers)}" + _MAY_WORK * may_work
    if may_work and envs:
        _unsure[id(envs[0])] = [*_unsure.get(id(envs[0]), [])[-_LATEST:], name]
    return {"launch": name, "site": where, "envs": list(map(id, envs))}


def _callers(frame: Any) -> Iterator[Any]:
    # A forked process still has the frames of the call that forked it.
    while frame and frame.f_code is not _bootstrap.__code__:
        yield frame
        frame = frame.f_back


def _execute(method: Any, popen: Any, /, *args: Any, **kwargs: Any) -> Any:
    command = args[0] if len(args) > _ENV else None
    words = command if isinstance(command, (list, tuple)) else str(command).split()
    if not (command and words) or (launch := _launch(str(words[0]))) is None:
        return method(popen, *args, **kwargs)
    if (env := args[_ENV]) is not None:
        args = (*args[:_ENV], {**env, wire.LAUNCH: launch["launch"]}, *args[_ENV + 1 :])
    with _inherited(launch["launch"]) if env is None else contextlib.nullcontext():
        result = method(popen, *args, **kwargs)
    link.tell("launched", child=popen.pid, **launch)
    return result


@contextlib.contextmanager
def _inherited(name: str) -> Iterator[None]:
    """A copy of `os.environ` would lack what `putenv`, or compiled code, has set."""
    with _lock:
        os.putenv(wire.LAUNCH, name)
        try:
            yield
        finally:
            os.putenv(wire.LAUNCH, os.environ.get(wire.LAUNCH, ""))


def _system(call: Any, /, command: Any = None, *more: Any, **options: Any) -> Any:
    """Only what it leaves in the background can be a simulator."""
    words = command.split() if isinstance(command, str) and not (more or options) else None
    if not words or (launch := _launch(words[0])) is None:
        return call()
    quoted = command.replace("'", "'\\''")
    # What a shell exports shows only in the programs that it runs, and not in its own forks.
    status = call.func(f"export {wire.LAUNCH}={launch['launch']}; exec /bin/sh -c '{quoted}'")
    link.tell("launched", child=None, **launch)
    return status


def _patch_multiprocessing(module: Any) -> None:
    around(module.BaseProcess, "start", _start)
    around(module.BaseProcess, "_bootstrap", _bootstrap)


def _start(method: Any, process: Any, /, *args: Any, **kwargs: Any) -> Any:
    if (launch := _launch(work := workers.work_of(process), may_work=True)) is None:
        return method(process, *args, **kwargs)
    # Not in the variable, which the resource tracker and the fork server would inherit too.
    process._rl_harness_launch = launch["launch"]
    result = method(process, *args, **kwargs)
    link.tell("launched", child=process.pid, work=work, **launch)
    return result


def _bootstrap(method: Any, process: Any, /, *args: Any, **kwargs: Any) -> Any:
    roles.launch = vars(process).get("_rl_harness_launch", roles.launch)
    return method(process, *args, **kwargs)
