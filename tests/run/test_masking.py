"""Masking a file that is still being written."""

import os

import pytest

from harness.core.history import events
from harness.core.plan import Plan
from harness.core.secrets import Secrets
from harness.run import masking, stored
from harness.run.recorder import Recorder

SECRETS = Secrets(["--token", "hunter2"], {})


def test_a_secret_that_is_written_in_two_parts_is_masked(tmp_path):
    growing = masking.GrowingFile(log := tmp_path / "output.log", SECRETS)

    with log.open("ab", buffering=0) as file:
        for part in (b"\xff hunter2 hun", b"ter2", b" end"):
            file.write(part)
            growing.mask()

    assert log.read_bytes() == b"\xff ******* ******* end"


@pytest.mark.parametrize("link", ["symlink", "link"])
def test_a_file_of_the_users_that_a_tracker_links_to_is_not_changed(link, tmp_path):
    real, logs = tmp_path / "config.yaml", tmp_path / "run" / masking.TRACKERS
    logs.mkdir(parents=True)
    for path in (real, logs / "copy"):
        path.write_bytes(b"hunter2")
    try:
        getattr(os, link)(real, logs / "linked")
    except OSError as error:
        pytest.skip(f"links cannot be made here: {error}")

    masking.mask_folder(logs.parent, SECRETS)

    assert (real.read_bytes(), (logs / "copy").read_bytes()) == (b"hunter2", b"*******")


def test_a_password_that_is_one_of_our_own_words_spoils_no_history(tmp_path):
    recorder = Recorder(tmp_path, Plan.of(name="run", command=["train", "--password", "obstacle"]))

    recorder.record(events.Obstacle("it said obstacle"))
    recorder.close()

    assert stored.read(tmp_path)[-1].reason == "it said ***"
    assert recorder.evidence.first(events.Obstacle).reason == "it said ***"
