import hashlib
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from harness.files import kept, protection

HERE = Path(__file__).parent
RANKS = [protection.PRIVATE_VIEW, protection.ANY_WRITER, protection.PYTHON_WRITERS]
ORDINARY = 54321
IS_ROOT = sys.platform == "linux" and os.geteuid() == 0

collect_ignore = ["samples", "hosts.py"]


class Host:
    """A user's home, project and store, on a host that has one kind of protection."""

    def __init__(self, root, name, user):
        self.root, self.protection, self.user = root, name, user
        self.home, self.project, self.store = (root / name for name in ("home", "project", "store"))
        self.out = self.project / "rl-harness-runs"
        for folder in (self.home, self.project, self.store):
            folder.mkdir()

    def give(self, files):
        for path, text in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
        self.own()

    def own(self):
        if self.user == "ordinary" and IS_ROOT:
            for path in (self.root, *self.root.rglob("*")):
                os.lchown(path, ORDINARY, ORDINARY)

    def digest(self):
        """Of every file and folder outside the runs' folder."""
        found = {}
        for top, folders, names in os.walk(self.root):
            folders[:] = [name for name in folders if Path(top, name) != self.out]
            for path in (Path(top, name) for name in folders + names):
                status = path.lstat()
                content = hashlib.sha256(path.read_bytes()).hexdigest() if path.is_file() else None
                found[path] = status.st_mode, content, content and status.st_mtime_ns
        return found

    def start(self, *words, **variables):
        as_here = [sys.executable, HERE / "hosts.py", self.protection, self.user]
        homes = dict.fromkeys(("HOME", "USERPROFILE"), self.home)
        env = {**os.environ, **homes, **variables}
        env = {name: str(value) for name, value in env.items() if name != "XDG_CACHE_HOME"}
        command = [*as_here * (sys.platform == "linux"), sys.executable, *words]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "encoding": "utf-8"}
        return subprocess.Popen(list(map(str, command)), cwd=self.project, env=env, **pipes)

    def run(self, *words, **variables):
        """The exit status and the output of `python WORDS`."""
        with self.start(*words, **variables) as process:
            said = process.communicate()[0]
        return process.returncode, said

    def harness(self, verb, *options, script, **variables):
        return self.run(*self.words(verb, *options, script=script), **variables)

    def words(self, verb, *options, script):
        name, *rest = script
        command = [sys.executable, self.sample(name), *rest]
        report = self.out / "report.json"
        self.out.mkdir(exist_ok=True)
        if self.user == "ordinary" and IS_ROOT:
            os.chown(self.out, ORDINARY, ORDINARY)
        return ["-m", "harness", verb, "--hold=500ms", f"--json={report}", *options, "--", *command]

    def sample(self, name):
        return HERE / "samples" / f"{name}.py"

    def report(self):
        return json.loads((self.out / "report.json").read_text("utf-8"))

    def kept(self, run, path):
        """Where a run's folder has what the script wrote to this path."""
        [folder] = self.out.glob(f"*/{run}")
        return kept.place_of(folder / kept.FILES, str(path))


@pytest.fixture
def host(request):
    """Its parameter is a protection, and `root` or `ordinary`."""
    name, user = request.param.split(":")
    best, lack = protection.on_this_host()
    if RANKS.index(name) < RANKS.index(best):
        pytest.skip(f"this host has no {name}: {lack}")
    if user == "root" and not IS_ROOT:
        pytest.skip("the tests do not run as root")
    # pytest's own folders are closed to other users.
    root = Path(tempfile.mkdtemp(prefix="harm ")).resolve()
    made = Host(root, name, user)
    made.own()
    try:
        if user == "ordinary" and IS_ROOT:
            status, said = made.run("-m", "harness.files.protection")
            if status or not said.startswith(name):
                pytest.skip(f"an ordinary user with {name} cannot be made here: {said[-200:]}")
        yield made
    finally:
        kept.remove_folder(root)
