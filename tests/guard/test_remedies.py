"""What `--advise` tries, and says, when a checkpoint is the trouble."""

import signal
import subprocess
import sys

import attrs
import pytest

from harness.core.plan import Plan
from harness.frameworks.rllib import remedies
from harness.run import stored
from harness.run.client.advice import advised
from harness.run.recorder import Recorder

RLLIB = {"restart_failed_env_runners": False, "sample_timeout_s": 60}
TORN = {"verdict": "crashed", "cause": "corrupt-checkpoint", "faults": ["kill:on=save"]}
LOST = {"verdict": "regressed", "cause": "preempted", "faults": ["preempt"]}

SCRIPT = """
import os, resource, signal, sys
from pathlib import Path
path, save = sys.argv[1], lambda file: Path(file).write_text(state)
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (5, 5))
for state in ("one", "two", "too long"):
    {}
"""


@pytest.fixture
def advice_for(tmp_path):
    def advise(guard_helps, **fields):
        plan = Plan.of(name="story", faults=["kill"])
        Recorder(tmp_path, plan).close()
        failed = attrs.evolve(stored.load(tmp_path), **fields)
        mended = attrs.evolve(failed, verdict="recovered", recovery_seconds=2)
        return advised(
            plan, failed, lambda run: mended if run.workload.guard and guard_helps else failed
        )

    return lambda *args, **fields: advise(*args, **fields).advice


@pytest.mark.parametrize("trouble", [TORN, LOST])
def test_the_guard_is_all_that_is_tried(advice_for, trouble):
    advice = advice_for(True, settings=RLLIB, **trouble)

    assert [(tried["set"], tried["guard"]) for tried in advice["tried"]] == [({}, True)]
    assert "config = guard(config)" in advice["snippet"]


def test_a_script_that_never_resumes_is_told_of_the_option(advice_for):
    assert "checkpoints=FOLDER" in advice_for(False, settings=RLLIB, **LOST)["instead"]


@pytest.mark.parametrize(("trouble", "words"), [(TORN, remedies.SAFE_SAVE), (LOST, "each part")])
def test_another_framework_is_told_what_to_write(advice_for, trouble, words):
    advice = advice_for(True, settings={}, **trouble)

    assert advice["tried"] == []
    assert words in advice["instead"]


@pytest.mark.skipif(sys.platform == "win32", reason="it needs a limit on the size of files")
@pytest.mark.parametrize(("line", "left"), [(remedies.SAFE_SAVE, "two"), ("save(path)", "too l")])
def test_the_line_that_is_advised_survives_a_kill_in_the_middle(tmp_path, line, left):
    command = [sys.executable, "-c", SCRIPT.format(line), tmp_path / "checkpoint"]

    assert subprocess.call(command) == -signal.SIGXFSZ
    assert (tmp_path / "checkpoint").read_text() == left
