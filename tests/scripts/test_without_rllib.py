"""Scripts whose own processes and threads step the envs. Tests of one command share a control."""

import multiprocessing

import pytest

KILL, RAISE = "kill:at=20", "raise:at=20"
#: For a verdict that only the deadline can give.
SHORT = "3s"


@pytest.fixture(params=["fork", "spawn"])
def start(request):
    if request.param not in multiprocessing.get_all_start_methods():
        pytest.skip(f"this host cannot {request.param}")
    return f"--start={request.param}"


def test_a_vector_env_crashes_with_its_worker(training_check, script, start):
    result = training_check(KILL, command=script("vector", start))
    assert (result.verdict, result.cause) == ("crashed", "worker-killed")


def test_a_vector_env_waits_for_a_blocked_worker_for_ever(training_check, script):
    result = training_check("block:at=20", command=script("vector"), deadline=SHORT)
    assert (result.verdict, result.cause) == ("stalled", "worker-hang")


def test_a_vector_env_that_is_rebuilt_recovers(training_check, script, start):
    """The new workers come while an old one still has its name."""
    result = training_check(KILL, command=script("vector", start, "--rebuild=2"))
    assert (result.verdict, result.restarts) == ("recovered", 1)


def test_a_vector_env_that_is_rebuilt_smaller_is_degraded(training_check, script):
    result = training_check(KILL, command=script("vector", "--rebuild=1"), deadline="5s")
    assert result.verdict == "degraded"


def test_a_worker_that_is_respawned_recovers(training_check, script, start):
    result = training_check(KILL, command=script("a3c", start, "--on-death=respawn"))
    assert (result.verdict, result.restarts) == ("recovered", 1)


def test_a_replacement_may_start_before_the_death_is_proved(training_check, script):
    result = training_check("exit:at=20", command=script("quick_replacement"))
    assert (result.verdict, result.restarts) == ("recovered", 1)


def test_a_worker_that_starts_late_is_no_replacement(training_check, script):
    result = training_check("kill:at=1", command=script("a3c", "--late=0.5"), deadline="4s")
    assert result.verdict == "degraded"
    assert result.reason.startswith("runner took no step")


def test_an_evaluator_that_rests_is_neither_the_target_nor_missed(training_check, script):
    result = training_check(KILL, command=script("a3c", "--evaluator", "--on-death=respawn"))
    assert result.verdict == "recovered"


def test_a_script_that_ends_well_without_one_worker_is_degraded(training_check, script):
    result = training_check(KILL, command=script("a3c", "--steps=200", "--late=0.3"))
    assert result.verdict == "degraded"


@pytest.mark.parametrize(
    ("on_death", "deadline", "verdict"),
    [("ignore", SHORT, "degraded"), ("respawn", None, "recovered")],
)
def test_threads_are_workers_too(training_check, script, on_death, deadline, verdict):
    command = script("a3c", "--start=thread", f"--on-death={on_death}")
    result = training_check(RAISE, command=command, deadline=deadline)
    assert (result.verdict, result.cause) == (verdict, "worker-exception")


def test_workers_that_the_script_ends_itself_have_not_died(training_check, script):
    result = training_check(RAISE, command=script("generations"))
    assert (result.verdict, result.restarts) == ("recovered", 0)


def test_a_crash_of_the_scripts_own_is_not_blamed_on_the_fault(training_check, script):
    """The bug strikes later than the first control looked."""
    command = script("a3c", "--bug=1100", "--on-death=raise")
    result = training_check("slow:for=10ms,at=20,times=always", command=command)
    assert result.verdict == "inconclusive"
    assert "control failed" in result.reason
    assert "worker 1 failed" in result.reason


def test_nor_is_a_worker_that_it_loses_just_before_its_end(training_check, script):
    """With no fault, the other worker is done by then, so the death looks like winding up."""
    command = script("a3c", "--bug=300", "--steps=400", "--late=0.5")
    result = training_check("slow:for=10ms,at=20,times=always", command=command)
    assert result.verdict == "inconclusive"
    assert "failed, and was not replaced" in result.reason
