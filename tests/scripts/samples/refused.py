"""Is refused a write, and tries to go on: `refused.py always|after-a-fault MARK`."""

import sys
from pathlib import Path

from _rl_harness.observer.refusing import stop_run
from loop import Corridor

when, mark = sys.argv[1:]
env = Corridor()
env.reset()
while True:
    try:
        env.step(0)
    except RuntimeError:
        when = "always"
    if when == "always":
        try:
            stop_run("this write is not allowed")
        finally:
            Path(mark).touch()
