"""An exit is found at the next look, and a process that runs is not asked about again."""

import contextlib
import os
import subprocess
import sys
import time

import psutil
import pytest

from harness.system import exits, native


@pytest.fixture
def children():
    command = [sys.executable, "-c", "import sys; sys.stdin.read()"]
    with contextlib.ExitStack() as stack:
        yield [
            stack.enter_context(subprocess.Popen(command, stdin=subprocess.PIPE)) for _ in range(3)
        ]


@pytest.mark.parametrize("handles", [0, 1, 64])
def test_only_the_one_that_has_ended_is_found(children, monkeypatch, handles):
    monkeypatch.setattr(exits, "_MOST_HANDLES", handles)
    processes, watch = [psutil.Process(child.pid) for child in children], exits.Exits()
    assert watch.among(processes) == set()

    children[1].stdin.close()
    # It is not waited for, and so stays a zombie.
    while native.is_alive(processes[1]):
        time.sleep(0.01)

    assert watch.among(processes) == watch.among(processes) == {processes[1]}
    assert watch.among([]) == set()


@pytest.mark.skipif(not hasattr(os, "pidfd_open"), reason="this Python has no process handles")
def test_those_that_run_cost_no_further_look_and_leave_no_descriptor(children, monkeypatch):
    processes, watch = [psutil.Process(child.pid) for child in children], exits.Exits()
    before = psutil.Process().num_fds()
    watch.among(processes)
    monkeypatch.setattr(native, "is_alive", lambda process: pytest.fail("it was asked about"))

    assert watch.among(processes) == set()

    watch.among([])
    assert psutil.Process().num_fds() == before
