"""The corpus: scripts that state, in their first lines, how to check them and the right verdict.

The truths follow from how the scripts are built, and are model-labelled.
"""

import importlib.util
import json
import os
import re
import shlex
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import attrs
import msgspec

from harness.inject import capabilities
from harness.run import stored

SCRIPTS = Path(__file__).with_name("scripts")
_UNTRIED = "could not be tried"


class Script(NamedTuple):
    path: Path
    options: list
    truth: list
    needs: list
    arguments: list
    #: The parts that are lost, and the checks that warn if it recovers.
    lost: list
    warns: list

    def lack(self):
        """Why it cannot run here."""
        for need in self.needs:
            if need == "posix" and (reason := capabilities.missing(need)):
                return reason
            if need != "posix" and not importlib.util.find_spec(need):
                return f"{need} is not installed"
        return None

    def is_right(self, run):
        lost = {part["name"] for part in run["lost"]}
        if run["verdict"] == "recovered":
            # A warning that a variable could not be tried claims nothing about the script.
            warnings = (check for check in run["checks"] if check["status"] == "warning")
            warned = {each["name"] for each in warnings if _UNTRIED not in each["reason"]}
            return "recovered" in self.truth and not lost and warned == set(self.warns)
        # With its weights, a start from scratch loses all the rest too.
        exactly = run["verdict"] == "regressed" and "weights" not in lost
        named = lost == set(self.lost) if exactly else lost >= set(self.lost)
        return run["verdict"] in self.truth and named

    def has_flaw(self, run, problem):
        """Whether that verdict or warning of this run of `explore` is known to be true of it."""
        asked = {"scripts": self.path.stem, "runs": run, "shows": problem}
        return any(all(name in flaw[key] for key, name in asked.items()) for flaw in flaws())

    def check(self, out, *more):
        """The run's JSON, from the command line as a user would type it."""
        with self._started("check", out, *self.options, *more) as process:
            errors = process.stderr.read()
        assert process.returncode in (0, 1, 3), errors
        [run] = json.loads((out / "r.json").read_bytes())["runs"]
        return run

    def explore(self, out, *more, until=lambda run: False):
        """Its runs in the order that they `ended`, in seconds. It is stopped at the one wanted."""
        began, runs = time.monotonic(), []
        with self._started("explore", out, "--fresh", *more) as process:
            for line in process.stderr:
                if done := re.match(r"\[\d+/\d+\] ([\w-]+): ", line):
                    folders = [out / done[1], *sorted(out.glob(f"{done[1]}.*"))]
                    run = attrs.asdict(stored.load(folders[-1]))
                    runs.append({**run, "ended": time.monotonic() - began})
                    if until(run) and not any(map(until, runs[:-1])):
                        process.terminate()
        assert process.returncode in (0, 1, 3) or any(map(until, runs)), line
        return runs

    def _started(self, name, out, *options):
        out.mkdir(parents=True, exist_ok=True)
        program = "sh" if self.path.suffix == ".sh" else sys.executable
        options = [*options, "--cwd", "{run}", "--out", out, "--json", out / "r.json"]
        command = [sys.executable, "-m", "harness", name, *options, "--", program, self.path]
        env = {**os.environ, "PYTHON": sys.executable, "OMP_NUM_THREADS": "1"}
        pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "errors": "replace"}
        return subprocess.Popen([*command, *self.arguments], env=env, **pipes)


def problems_in(run):
    """Its verdict if that is a failure, or else the names of the checks that warned."""
    if run["verdict"] == "recovered":
        warned = (check["name"] for check in run["checks"] if check["status"] == "warning")
        return list(warned)
    return [] if run["verdict"] == "inconclusive" else [run["verdict"]]


def flaws():
    return msgspec.toml.decode(SCRIPTS.with_name("flaws.toml").read_bytes())["flaw"]


def scripts():
    return [
        _read(path) for path in sorted(SCRIPTS.iterdir()) if path.stem.endswith(("_ok", "_bug"))
    ]


def _read(path):
    said = dict(re.findall(r"(?m)^# (\w+): (.*)$", path.read_text("utf-8")))
    words = {name: shlex.split(said.get(name, "")) for name in Script._fields[3:]}
    return Script(path, shlex.split(said["check"]), said["truth"].split(" or "), **words)
