"""An interrupted exploration goes on only if nothing that it ran has changed."""

import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from harness.system import native

LOOP = Path(__file__).parents[1] / "scripts" / "samples" / "loop.py"
EXPLORE = [sys.executable, "-m", "harness", "explore", "--hold=500ms", "--only=workers"]


@pytest.fixture
def start(tmp_path):
    (tmp_path / "helper.py").write_bytes(LOOP.read_bytes())
    (tmp_path / "train.py").write_text("import helper\nhelper.main(10**9)")
    started = []

    def until(words, *options):
        """The process, and all that it has said up to a line with these words, or to its end."""
        command = [*EXPLORE, "--deadline=2s", *options, "--", sys.executable, "train.py"]
        pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "encoding": "utf-8"}
        started.append(process := subprocess.Popen(command, cwd=tmp_path, **pipes))
        said = ""
        for line in process.stderr:
            said += line
            if words in line:
                break
        return process, said

    yield until
    for process in started:
        process.kill()
        process.communicate()


@pytest.mark.parametrize("edited", [False, True])
def test_an_edit_to_an_imported_file_starts_it_over(start, tmp_path, edited):
    first, _ = start("faults to try")
    native.kill(psutil.Process(first.pid))
    first.wait()
    if edited:
        with (tmp_path / "helper.py").open("a") as file:
            file.write("# mended\n")

    _, said = start("faults to try")

    assert ("Resuming" in said, "helper.py has changed" in said) == (not edited, edited)


def test_two_at_once_never_share_a_folder(start, tmp_path):
    for options in (["--out=mine"], [], []):
        start("really starts", "--hold=10m", *options)

    refused, said = start("really starts", "--out=mine")

    assert len(list(tmp_path.glob("rl-harness-runs/explore-*"))) == 2
    assert (refused.wait(), "another rl-harness is at work in mine" in said) == (2, True)
