"""`--restart`, `{run}` and `--cwd`, on a script that resumes from a file."""

import sys
from pathlib import Path

import psutil

import harness
from harness.core.history import events
from harness.run.client.checker import Checker
from harness.run.client.keywords import plan_of
from harness.system import native

KILL = "kill:at=50,target=driver"
ENDLESS = 10**9


def log_of(result):
    return Path(result.log).read_text("utf-8", "replace")


def finding(result, name):
    return next(check for check in result.checks if check["name"] == name)


def test_a_restart_resumes_in_the_folder_of_its_own_run(training_check, script):
    command = script("resumes", "{run}", ENDLESS)

    result = training_check(KILL, command=command, restart=1, allow_unchecked="learning")

    assert result.verdict == "recovered"
    assert [line for line in log_of(result).splitlines() if "from" in line] == [
        "starting from 0",
        "starting from 49",
    ]
    assert finding(result, "folder")["status"] == "passed"
    assert (result.steps_lost, result.steps_lost_range) == (None, [0, 49])
    assert "--restart 1" in result.repeat
    assert training_check(KILL, command=command).verdict == "crashed"


def test_what_is_left_of_a_command_is_ended_before_it_is_started_again(script, tmp_path):
    left = []

    def follow(event):
        if isinstance(event, events.Launched) and event.after:
            [children] = tmp_path.glob("kill*/run/children")
            first = int(children.read_text("utf-8").split()[0])
            left.append(psutil.pid_exists(first) and native.is_alive(psutil.Process(first)))

    plan = plan_of(KILL, command=script("resumes", "{run}", ENDLESS), restart=1, hold="1s")
    Checker(tmp_path).run(plan, follow)

    assert left == [False]


def test_restarts_that_run_out_are_a_loop(training_check, script):
    command = script("resumes", "{run}", ENDLESS)

    result = training_check(f"{KILL},times=3", command=command, restart=2)

    assert (result.verdict, result.fired) == ("crashed", 3)
    assert "it is a loop, as it failed again after each of 2 restarts" in result.reason


def test_a_script_is_found_from_here_and_runs_in_its_new_folder(samples, tmp_path, monkeypatch):
    monkeypatch.chdir(samples)
    command = [sys.executable, "resumes.py", ".", ENDLESS]

    result = harness.check("slow:for=1ms", command=command, cwd="{run}", hold=0.5, out=tmp_path)

    assert result.verdict == "recovered"
    assert len(list(tmp_path.glob("*/run/steps"))) >= 2
    assert not (samples / "steps").exists()


def test_a_run_that_resumes_from_its_control_is_told_so(training_check, script, tmp_path):
    command = script("resumes", tmp_path, 100)

    result = training_check(KILL, command=command, writable=tmp_path, must_fire=False)

    assert result.verdict == "inconclusive"
    assert f"read {tmp_path / 'steps'}, which an earlier run wrote" in result.reason
    assert "{run}" in finding(result, "folder")["reason"]
