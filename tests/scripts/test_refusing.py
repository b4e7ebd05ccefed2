"""A run that a hook stops, before a write that no run may make."""

import pytest

from harness.core.errors import UsageError


def test_a_refused_control_is_a_usage_error(training_check, script, tmp_path):
    command = script("refused", "always", tmp_path / "went-on")

    with pytest.raises(UsageError, match=r"^this write is not allowed$"):
        training_check("raise:at=5", command=command, writable=tmp_path)

    assert not (tmp_path / "went-on").exists()


def test_a_refusal_is_heard_in_a_run_that_has_a_proxy(training_check, script, tmp_path, env_server):
    command, address = script("refused", "always", tmp_path / "went-on"), env_server.url

    with pytest.raises(UsageError, match=r"^this write is not allowed$"):
        training_check("raise:at=5", command=command, intercept=address, writable=tmp_path)


def test_a_refusal_after_a_fault_is_not_held_against_the_script(training_check, script, tmp_path):
    command = script("refused", "after-a-fault", tmp_path / "went-on")

    result = training_check("raise:at=5", command=command, restart=1, writable=tmp_path)

    assert (result.verdict, result.reason) == ("inconclusive", "this write is not allowed")
    assert result.fired == 1
    assert not (tmp_path / "went-on").exists()
