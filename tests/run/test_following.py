"""Reading a history while its supervisor writes it."""

import subprocess
import sys
import threading

import psutil

from harness.core.history import codec, events
from harness.run.client import supervisors

#: Each line goes out in many pieces, as a long one does.
WRITER = """
import sys
with open(sys.argv[1], "wb", buffering=0) as file:
    for _ in range(300):
        for piece in sys.argv[2] + "\\n":
            file.write(piece.encode())
"""


def test_a_line_that_is_still_being_written_is_not_read_as_two(tmp_path):
    event, path, seen = events.Obstacle("x" * 1000), tmp_path / "history.jsonl", []
    line = codec.encode(event).decode().strip()

    with subprocess.Popen([sys.executable, "-c", WRITER, path, line]) as writer:
        supervisors._follow(path, psutil.Process(writer.pid), threading.Event(), seen.append)

    assert seen == [event] * 300
