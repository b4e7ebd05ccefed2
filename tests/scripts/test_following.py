"""The weights that a runner acts with are seen, however many envs it steps in a row."""

import importlib.util

import pytest


@pytest.mark.smoke
@pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="torch is not installed")
@pytest.mark.parametrize(
    ("replacement", "verdict", "status"),
    [("follows", "recovered", "passed"), ("stale", "degraded", "failed")],
)
def test_a_new_actor_of_a_vector_env_must_follow_the_learner(
    training_check, script, replacement, verdict, status
):
    command = script("several_envs", replacement)

    result = training_check("raise:at=600", command=command, hold=5, deadline=10)

    [following] = [check for check in result.checks if check["name"] == "following"]
    assert (result.verdict, following["status"]) == (verdict, status)
