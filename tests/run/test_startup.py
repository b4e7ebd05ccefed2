"""What is recorded of a script that has shown no progress yet."""

import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from harness.core.history import events
from harness.inject import capabilities
from harness.run import stored
from harness.run.supervisor import startup

LOADS = """
import socket, sys
print(flush=True); input()
data = b"x" * 50_000_000
line = socket.create_connection(("127.0.0.1", int(sys.argv[1])))
print(flush=True); input()
"""


def test_loading_and_a_connection_show_but_not_the_one_to_the_harness():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        with subprocess.Popen([sys.executable, "-c", LOADS, str(port)], **pipes) as child:
            child.stdout.readline()
            # On Windows, a virtual environment's Python is a launcher.
            tree = [top := psutil.Process(child.pid), *top.children()]
            before = startup.usage_of(tree, own_port=0)
            child.stdin.write(b"\n")
            child.stdout.readline()
            after, ours = (startup.usage_of(tree, own_port) for own_port in (0, port))
            child.stdin.write(b"\n")

    assert after.memory - before.memory >= 45
    if lack := capabilities.missing("socket-owner"):
        pytest.skip(lack)
    assert (before.connected, after.connected, ours.connected) == (False, True, False)


@pytest.mark.parametrize(
    ("code", "late"),
    [
        ('"""Doc."""\nimport numpy\nfrom tqdm import tqdm\nwhile True: pass', False),
        ("prepare()\nimport os, torch", True),
        ("def main():\n    prepare()\n    from agent import train", True),
        ("prepare()\nfrom . import random", True),
    ],
)
def test_an_import_below_the_opening_ones_may_be_still_to_come(code, late):
    assert startup.imports_late(code) is late


@pytest.mark.parametrize(("module", "told"), [("numpy", []), ("gymnasium", ["gymnasium"])])
def test_only_a_library_that_can_show_progress_is_recorded(training_check, module, told):
    command = [sys.executable, "-c", f"import {module}"]

    result = training_check("kill", command=command, must_fire=False, warm=False)

    control = Path(result.reason.rpartition("(see ")[2]).parent
    libraries = [each for each in stored.read(control) if isinstance(each, events.Library)]
    assert [each.package for each in libraries] == told
