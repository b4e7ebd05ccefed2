"""What `--resume` adds to a command."""

import os

import pytest

from harness.core.errors import UsageError
from harness.run.client.keywords import plan_of
from harness.run.supervisor.resuming import words_for


@pytest.fixture
def folder(tmp_path):
    """With signs of a pattern in its own name."""
    (made := tmp_path / "runs [1]" / "step-9").mkdir(parents=True)
    for name, changed in (("step-10", 100), ("step-2", 300), ("step-3", 300)):
        (made.parent / name).touch()
        os.utime(made.parent / name, (changed, changed))
    os.utime(made, (200, 200))
    return made.parent


def test_the_newest_is_the_one_that_was_changed_last_and_then_the_first_by_name(folder):
    words = ["--from={newest:step-*}", "{newest:{run}/step-[19]*}", "--plain"]

    found = words_for(words, folder, folder)

    assert found == ["--from=step-2", os.path.join(folder, "step-9"), "--plain"]  # noqa: PTH118


def test_with_no_match_the_command_starts_without_any_of_the_words(folder):
    assert words_for(["--resume", "{newest:*.pt}"], folder, folder) == []


def test_a_pattern_that_is_not_closed_is_refused():
    with pytest.raises(UsageError, match=r"\{newest:GLOB\}"):
        plan_of("kill", command="python train.py", resume="--from {newest:*.pt")
