"""What the victim of each process, env and resource fault really sees. None of this needs Ray."""

import errno
import re
import sys
from pathlib import Path

import pytest

from harness.core.faults import KINDS
from harness.system import native

WORKERS = [sys.executable, Path(__file__).with_name("workers.py")]

SEEN = {
    "kill:at=10": r"a worker ended with (-9|-?15|1)\.",
    "access-violation:at=10": rf"a worker ended with {native.ACCESS_VIOLATION}\.",
    "exit:at=10,code=7": r"a worker ended with 7\.",
    "freeze:at=10,for=600ms": r"step 10 took",
    "raise:at=10": r"after 9 steps: RuntimeError: rl-harness made env.step fail",
    "block:at=10,for=600ms": r"step 10 took",
    "slow:at=10,for=600ms": r"step 10 took",
    "low-memory:at=10": r"after 9 steps: MemoryError",
    "fd-limit:at=10": rf"after 9 steps: OSError: \[Errno {errno.EMFILE}\]",
    "port-taken:at=10": r"after 9 steps: OSError: .*(in use|10048)",
}


def log_of(run):
    return Path(run.log).read_text("utf-8", "replace")


def test_every_kind_is_here_but_the_one_that_needs_ray():
    """Those of saves, of the job and of data need a script that learns: see `tests/scripts`."""
    families = ("process", "env", "resources")
    host_kinds = {name for name, kind in KINDS.items() if kind.family in families}
    assert host_kinds - {fault.partition(":")[0] for fault in SEEN} == {"memory-pressure"}


@pytest.mark.parametrize("fault", SEEN)
def test_what_the_victim_sees(training_check, fault):
    run = training_check(fault, command=WORKERS, deadline="60s")

    assert (run.verdict, run.fired) == ("recovered", 1)
    assert re.search(SEEN[fault], log_of(run))


@pytest.mark.parametrize("fault", ["freeze:at=10", "block:at=10"])
def test_a_hung_worker_that_nobody_replaces_is_missed(training_check, fault):
    run = training_check(fault, command=[*WORKERS, "--no-respawn"], deadline="4s")

    assert run.verdict == "degraded"
    assert run.reason.startswith("runner took no step")


def test_a_runner_is_counted_across_its_restarts(training_check):
    run = training_check("exit:at=10,times=3", command=WORKERS, deadline="60s")

    assert (run.verdict, run.fired, run.restarts) == ("recovered", 3, 3)


def test_all_runners_are_each_counted_apart(training_check):
    run = training_check("raise:at=10,target=all-runners", command=WORKERS, deadline="60s")

    assert (run.verdict, run.fired) == ("recovered", 2)
    assert log_of(run).count("after 9 steps: RuntimeError") == 2


def test_a_fault_can_wait_for_another(training_check):
    faults = ["exit:at=30", "raise:at=5,after=exit"]
    run = training_check(*faults, command=WORKERS, deadline="60s")

    assert (run.verdict, run.fired) == ("recovered", 2)
    assert "after 4 steps: RuntimeError" in log_of(run)


def test_a_fault_can_wait_for_a_time(training_check):
    run = training_check("raise:after=1s", command=WORKERS, deadline="60s")

    assert run.verdict == "recovered"
    assert int(re.search(r"after (\d+) steps", log_of(run))[1]) > 0


def test_killing_the_driver_is_a_crash(training_check):
    run = training_check("kill:at=10,target=driver", command=WORKERS)

    assert (run.verdict, run.fired) == ("crashed", 1)


def test_a_target_that_the_run_does_not_have_is_inconclusive(training_check):
    run = training_check("kill:target=raylet", command=WORKERS, must_fire=False)

    assert (run.verdict, run.fired) == ("inconclusive", 0)
    assert "has no raylet process" in run.reason


def test_a_test_whose_fault_never_fires_fails(training_check):
    with pytest.raises(pytest.fail.Exception, match="fault never fired: kill:at=999999999"):
        training_check("kill:at=999999999", command=WORKERS, deadline="1s")
