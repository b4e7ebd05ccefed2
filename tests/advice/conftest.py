import re
import sys
from pathlib import Path

import pytest

SAMPLES = Path(__file__).with_name("samples")

collect_ignore = ["samples"]


def pasted(text, advice):
    """The script, with the patch that the advice shows. Each line that it quotes must match."""
    lines, result, done = text.split("\n"), [], 0
    shown = [line[4:] for line in advice.partition("As a patch:\n")[2].split("\n")][2:]
    assert shown, advice
    for line in shown:
        if hunk := re.match(r"@@ -(\d+)", line):
            result += lines[done : int(hunk[1]) - 1]
            done = int(hunk[1]) - 1
            continue
        if line[:1] != "+":
            assert lines[done] == line[1:]
            done += 1
        result += [line[1:]] * (line[:1] != "-")
    return "\n".join([*result, *lines[done:]])


def troubles(result):
    return [c["reason"] for c in result.checks if c["status"] in ("failed", "warning")]


class Script:
    """A copy of a sample, with some of its text replaced."""

    def __init__(self, training_check, folder, name, changes):
        self._check, self.path = training_check, folder / "train.py"
        text = (SAMPLES / f"{name}.py").read_text("utf-8")
        for old, new in changes.items():
            assert text.count(old) == 1, old
            text = text.replace(old, new)
        self.path.write_text(text, "utf-8")
        self._versions = 0

    def check(self, fault, launcher=(), **options):
        # Another command gets a control of its own.
        command = [sys.executable, *launcher, self.path, f"version-{self._versions}"]
        warm = bool(re.search("torch|baselines", self.path.read_text("utf-8")))
        options = {"cwd": "{run}", "restart": 1, "warm": warm, "deadline": "60s", **options}
        return self._check(fault, command=command, **options)

    def line_of(self, words):
        lines = self.path.read_text("utf-8").splitlines()
        return f"train.py:{next(n for n, line in enumerate(lines, 1) if words in line)}"

    def paste(self, advice):
        self.path.write_text(pasted(self.path.read_text("utf-8"), advice), "utf-8")
        self._versions += 1

    def is_mended(self, fault, *words, **options):
        """The fault shows a finding, with these words in its advice. Pasted, that leaves none."""
        before = self.check(fault, **options)
        assert troubles(before), before
        [advice] = [remedy["text"] for remedy in before.remedies]
        print(advice)
        assert [word for word in words if word not in advice] == []
        self.paste(advice)
        after = self.check(fault, **options)
        assert (after.verdict, troubles(after), after.remedies) == ("recovered", [], []), after
        return advice


@pytest.fixture
def script(training_check, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda name, changes=None: Script(training_check, tmp_path, name, changes or {})
