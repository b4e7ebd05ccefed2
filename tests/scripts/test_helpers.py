"""Threads that step no env are lives too."""

from pathlib import Path

import pytest

from harness.system import scheduling


@pytest.mark.parametrize(
    ("fate", "verdict", "reason"),
    [
        ("survives", "recovered", "training went on"),
        ("raises", "degraded", "driver.learn died of TypeError: there is no batch"),
        ("returns", "degraded", "driver.learn has ended"),
        ("hangs", "degraded", "driver.learn has not run for"),
    ],
)
def test_a_learner_thread_is_missed_while_its_actor_steps_on(
    training_check, script, fate, verdict, reason
):
    if fate == "hangs" and not scheduling.DETAILED:
        pytest.skip("only Linux tells whether one thread runs")

    result = training_check("raise:at=200", command=script("learner", fate), hold=2, deadline=3)

    assert result.verdict == verdict
    assert reason in result.reason


def test_watching_processes_and_threads_keeps_nothing_of_the_script_alive(training_check, script):
    result = training_check("kill:at=5", command=script("forgetful"))

    assert "still alive: []" in Path(result.log).read_text("utf-8")
