"""The tutorial's commands, changes and table, taken from its page. Only the hold is shorter."""

import importlib.util
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs" / "tutorial.md").read_text("utf-8")
README = (ROOT / "README.md").read_text("utf-8")
#: What those pages quote of the report, apart from the numbers that differ between runs.
SHOWN = [
    "training resumed, but lost epsilon, which changes its updates",
    "0.9 after; putting it back changes the updates",
    "save epsilon (set at train.py:50) with the checkpoint, and restore it",
    "written at train.py:13 (by torch), and read at train.py:19 (by torch). As a patch:",
    "A save: 2 of its 2 crash points were tried, and training resumes from none",
]

pytestmark = [
    pytest.mark.rllib,
    pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="torch is not installed"),
    pytest.mark.skipif(sys.platform != "linux", reason="only Linux can make disk-full"),
]


def blocks(language):
    return re.findall(rf"(?s)```{language}\n(.*?)```", PAGE)


def run(line, folder):
    program, name, *words = shlex.split(line)
    assert program == "rl-harness"
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    command = [sys.executable, "-m", "harness", name, "--hold", "1s", *words]
    return subprocess.run(
        command, cwd=folder, env={**os.environ, "PATH": path}, capture_output=True, text=True
    )


def findings_in(text):
    """Each verdict, with the runs that show it."""
    found = re.findall(r"(?ms)^\d\. (\w+):.*?^   when +(.*?)\n(?! {9})", text)
    return [(verdict, re.findall(r"[\w-]+", names)) for verdict, names in found]


def test_the_findings_are_as_shown_and_the_changes_mend_them(tmp_path):
    script = Path(shutil.copy(ROOT / "examples" / "tutorial" / "train.py", tmp_path))
    explore, check = blocks("sh")

    before = run(explore, tmp_path)

    assert before.returncode == 1, before.stderr
    assert findings_in(before.stdout) == findings_in(blocks("text")[0]) != [], before.stdout
    said = " ".join(before.stdout.split())
    for words in SHOWN:
        assert words in said, before.stdout
        assert words in " ".join((PAGE + README).split())
    # The argument that it is passed as is no other variable.
    assert "learn:epsilon" not in said
    for hunk in "@@\n".join(blocks("diff")).split("@@\n"):
        lines = hunk.splitlines(keepends=True)
        old, new = ("".join(x[1:] for x in lines if x[0] != sign) for sign in "+-")
        text = script.read_text("utf-8")
        assert text.count(old) == 1
        script.write_text(text.replace(old, new), "utf-8")
    (tmp_path / "pyproject.toml").write_text(blocks("toml")[0], "utf-8")

    after = run(check, tmp_path)

    assert after.returncode == 0, after.stdout
    assert after.stderr.count(": recovered") == 3
    assert (tmp_path / "faults.html").exists()
