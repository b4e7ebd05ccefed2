"""How long `explore` takes, today and at a release: `python benchmarks/explore_time.py COMMIT`.

Both explore that release's tutorial script, one after the other. Exits 1 unless today's takes at
most half as long, and has its first finding in a third of the release's time. It needs torch.
"""

from __future__ import annotations

import math
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from benchmarks import releases


def explore(source: Path, script: Path) -> tuple[float, float]:
    """The seconds that it takes, and those until it first says that it has found something."""
    command = [sys.executable, "-m", "harness", "explore", "--", sys.executable, script]
    options = {"env": releases.environment_for(source), "text": True, "stderr": subprocess.STDOUT}
    with tempfile.TemporaryDirectory() as folder:
        start, first = time.monotonic(), math.inf
        with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, **options) as process:
            for line in process.stdout:
                print(f"{(now := time.monotonic() - start):5.1f} {line}", end="")
                first = min(first, now) if line.startswith("Found:") else first
        if process.returncode != 1:
            sys.exit("it found nothing")
        return time.monotonic() - start, first


if __name__ == "__main__":
    with releases.source_at(sys.argv[1]) as release:
        tutorial = release / "examples/tutorial/train.py"
        (then, _), (now, first) = (explore(each, tutorial) for each in (release, releases.TODAY))
    print(f"{then:.0f} s then, and {now:.0f} s now: {now / then:.2f} times as long")
    print(f"the first finding came after {first:.0f} s, which is {first / then:.2f} of that")
    sys.exit(int(now > then / 2 or first > then / 3))
