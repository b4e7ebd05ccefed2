"""The field suite: a driver for each common RL library, and what is true of it.

Each truth is a TOML file beside the drivers. It was established without the harness, from the
library's source and a plain kill, and is model-labelled.
"""

import fnmatch
import importlib.metadata
import json
import os
import subprocess
import sys
from pathlib import Path

import msgspec
import tomli_w

DRIVERS = Path(__file__).with_name("drivers")
_ONE_THREAD_OFFLINE = {
    "OMP_NUM_THREADS": "1",
    "TOKENIZERS_PARALLELISM": "false",
    "HF_HUB_OFFLINE": "1",
}


class Source(msgspec.Struct, forbid_unknown_fields=True):
    """Lines of the library that bear a truth out, and a word that is in them."""

    file: str
    lines: tuple[int, int]
    word: str
    shows: str


class Case(msgspec.Struct, forbid_unknown_fields=True, kw_only=True):
    name: str
    #: The script, from the drivers' folder, and its arguments.
    driver: list[str]
    resume: str = ""
    budget: str = "5m"
    #: Faults for a run that is quicker than an exploration, by the names that `explore` gives them.
    checks: dict[str, str] = {}
    #: What a resume from a whole checkpoint loses. A pattern stands for one name or several.
    lost: list[str] = []
    #: Known parts that those losses move, and that a run may name as well.
    effects: list[str] = []
    #: By the name of a run: what it loses besides, as when it mixes two saves.
    also_lost: dict[str, list[str]] = {}
    #: By a pattern of their names: the runs that end otherwise than such a resume.
    outcomes: dict[str, str] = {}
    #: The warnings that are true of it, by their problem or else their check.
    warns: list[str] = []

    def truth_of(self, name):
        matches = (each for runs, each in self.outcomes.items() if fnmatch.fnmatch(name, runs))
        return next(matches, "regressed" if self.lost else "recovered")

    def errors_in(self, run):
        """What the run says that is false, and what is true that it does not say."""
        truth, errors = self.truth_of(run["name"]), []
        if outcome_of(run) != truth:
            return [f"{outcome_of(run)}, and not {truth}: {run['reason']}"]
        if truth in ("recovered", "regressed"):
            named = {part["name"] for part in run["lost"]}.difference(self.effects)
            lost = self.lost * (truth == "regressed") + self.also_lost.get(run["name"], [])
            matches = {pattern: set(fnmatch.filter(named, pattern)) for pattern in lost}
            errors += [f"missed {pattern}" for pattern, names in matches.items() if not names]
            errors += [f"accused {name}" for name in sorted(named.difference(*matches.values()))]
        warnings = (check for check in run["checks"] if check["status"] == "warning")
        false = (each for each in warnings if each.get("problem", each["name"]) not in self.warns)
        return errors + [f"warned: {each['reason']}" for each in false]

    def explore(self, folder):
        """Its JSON report, from the command line as a user would type it."""
        return self._report("explore", folder, "--budget", self.budget)

    def check(self, folder, *options, only=None):
        """Likewise, for its `checks`. As scenarios of one command, they share a fault-free run."""
        scenarios = {name: {"faults": self.checks[name]} for name in only or self.checks}
        table = {"restart": 2, "hold": "3s", "scenarios": scenarios}
        (folder / "work").mkdir(parents=True)
        (folder / "work" / "pyproject.toml").write_text(
            tomli_w.dumps({"tool": {"rl-harness": table}})
        )
        return self._report("check", folder, *options)

    def _report(self, name, folder, *options):
        work, home, report = folder / "work", folder / "home", folder / "report.json"
        work.mkdir(parents=True, exist_ok=True)
        home.mkdir()
        resume = ["--resume", self.resume] if self.resume else []
        outputs = ["--out", folder / "runs", "--json", report]
        script, *arguments = self.driver
        command = [sys.executable, "-m", "harness", name, *options, *resume, *outputs, "--"]
        command += [sys.executable, (DRIVERS / script).resolve(), *arguments]
        env = {**os.environ, **_ONE_THREAD_OFFLINE, "HOME": str(home)}
        with (folder / "output.txt").open("w") as output:
            status = subprocess.call(command, cwd=work, env=env, stdout=output, stderr=output)
        assert status in (0, 1, 3), (folder / "output.txt").read_text()
        return json.loads(report.read_bytes())


class Library(msgspec.Struct, forbid_unknown_fields=True, kw_only=True):
    title: str
    package: str
    version: str
    #: The file of `constraints/` that installs it.
    stack: str
    #: What a plain SIGKILL and a restart showed, with no harness.
    plain_kill: str
    #: What a reader of its row should know, to be fair to the library.
    note: str = ""
    #: Whether the driver steps its envs in other processes.
    has_workers: bool = False
    source: list[Source]
    #: The first saves and resumes as the library's docs say. The others are its variants.
    case: list[Case]

    def lack(self):
        """Why it cannot run here."""
        try:
            installed = importlib.metadata.version(self.package)
        except importlib.metadata.PackageNotFoundError:
            return f"{self.package} is not installed"
        if installed != self.version:
            return f"the truth is of {self.package} {self.version}, and this is {installed}"
        return None


def outcome_of(run):
    """Its verdict, but for the worst way to regress."""
    lost = [part["name"] for part in run["lost"]]
    return "from scratch" if run["verdict"] == "regressed" and "weights" in lost else run["verdict"]


def libraries():
    paths = sorted(DRIVERS.glob("*.toml"))
    return {path.stem: msgspec.toml.decode(path.read_bytes(), type=Library) for path in paths}
