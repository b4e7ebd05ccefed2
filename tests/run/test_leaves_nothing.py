"""However a run ends, no process, port or temporary folder of it is left."""

import json
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from harness.core.scenarios import STANDARD
from harness.inject import capabilities
from harness.run.client.checker import Checker
from harness.run.client.request import Request
from harness.system import native
from tests.run.waiting import wait_for

WORKERS = ["--hold", "500ms", "--", sys.executable, str(Path(__file__).with_name("workers.py"))]
WORKLOADS = [
    pytest.param(WORKERS, id="script"),
    pytest.param(["--warm"], id="warm", marks=pytest.mark.rllib),
]


def fired(out):
    histories = (path.read_bytes() for path in out.glob("*/history.jsonl"))
    return next((text for text in histories if b'"fired"' in text), None)


@pytest.mark.parametrize("workload", WORKLOADS)
@pytest.mark.parametrize("ending", ["deadline", "ctrl-c", "kill", "kill-supervisor"])
def test_nothing_is_left(tmp_path, workload, ending):
    if ending == "ctrl-c" and (reason := capabilities.missing("posix")):
        pytest.skip(reason)
    if workload != WORKERS and (reason := Checker.lack(Request().plan(STANDARD["freeze"]))):
        pytest.skip(reason)
    deadline = ["--deadline", "8s" if ending == "deadline" else "10m"]
    command = [sys.executable, "-m", "harness", "check", "--fault", "freeze:at=5", *deadline]
    with subprocess.Popen(
        [*command, "--out", "out", *workload], cwd=tmp_path, stderr=subprocess.PIPE
    ) as child:
        harness = psutil.Process(child.pid)
        try:
            header, *events = map(
                json.loads, wait_for(lambda: fired(tmp_path / "out")).splitlines()[:-1]
            )
            processes = harness.children(recursive=True)
            scratch = Path(header["environment"]["RAY_TMPDIR"])
            assert scratch.is_dir()
            assert {event["pid"] for event in events if "pid" in event} < {p.pid for p in processes}
            if ending == "ctrl-c":
                child.send_signal(signal.SIGINT)
            elif ending == "kill":
                native.kill(harness)
            elif ending == "kill-supervisor":
                psutil.Process(header["supervisor"]).kill()
            errors = child.communicate(timeout=300)[1]
        finally:
            child.kill()

    if ending == "kill":
        wait_for(lambda: not any(map(native.is_alive, processes)), 60)
    else:
        assert child.returncode == {"deadline": 1, "ctrl-c": 130, "kill-supervisor": 4}[ending]
    assert [process for process in processes if native.is_alive(process)] == []
    assert not scratch.exists()
    assert b"Traceback" not in errors
    assert [path.name for path in tmp_path.iterdir()] == ["out"]


@pytest.mark.parametrize("ending", ["ctrl-c", "kill"])
def test_no_save_is_left_torn(tmp_path, ending):
    if ending == "ctrl-c" and (reason := capabilities.missing("posix")):
        pytest.skip(reason)
    saver = Path(__file__).parents[1] / "scripts" / "samples" / "slow_saver.py"
    command = [sys.executable, "-m", "harness", "check", "--fault", "slow:at=3", "--hold", "10m"]
    command, checkpoint = [*command, "--writable", tmp_path], tmp_path / "slow.ckpt"
    with subprocess.Popen([*command, "--", sys.executable, saver, tmp_path], cwd=tmp_path) as child:
        harness = psutil.Process(child.pid)
        try:
            wait_for(checkpoint.exists)
            processes = harness.children(recursive=True)
            if ending == "ctrl-c":
                child.send_signal(signal.SIGINT)
            else:
                native.kill(harness)
            wait_for(lambda: not any(map(native.is_alive, processes)), 60)
        finally:
            child.kill()

    assert checkpoint.read_bytes() == b"first half, second half"
