"""Whose drafts a save removes, and that a draft which was removed never becomes a checkpoint."""

import os
import shutil
import socket
import sys
import time
from pathlib import Path

import pytest

from harness.guard import CorruptCheckpointError, drafts
from tests.guard.crashes import content, moments
from tests.guard.toy import guarded, loaded

OLD, NEW = [1, 1, 1], [2, 2, 2]


@pytest.fixture
def saving(start_toy):
    """A process that has saved in `last`, and waits in the middle of its next save."""
    return start_toy("guarded", "go on", "stop in the save", until="saving")


@pytest.fixture
def other_host(monkeypatch):
    """The test's own process is on another host than its children, and began after them."""
    monkeypatch.setattr(socket, "gethostname", lambda: "another")
    monkeypatch.setattr(drafts, "_STARTED", time.time() + 3600)


def hidden(folder):
    return list(folder.glob(".*"))


def finish(process):
    """Whether its save succeeds."""
    print(file=process.stdin, flush=True)
    return "updating\n" in process.stdout


def age(folder, hours):
    for path in (folder, *folder.rglob("*")):
        os.utime(path, (time.time() - hours * 3600,) * 2)


def test_on_one_host_a_draft_is_swept_only_when_its_writer_is_dead(saving, tmp_path):
    guarded().save(tmp_path / "other")
    assert len(hidden(tmp_path)) == 1

    saving.kill()
    saving.wait()
    guarded().save(tmp_path / "other")

    assert hidden(tmp_path) == []


@pytest.mark.skipif(sys.platform == "win32", reason="it has no flock")
def test_a_job_on_another_host_leaves_a_save_alone_whatever_the_locks_say(
    saving, other_host, tmp_path, monkeypatch
):
    monkeypatch.setattr("fcntl.flock", lambda *_: None)

    guarded().save(tmp_path / "other")

    assert finish(saving)
    assert loaded(tmp_path / "last") == NEW


def test_two_saves_of_one_process_leave_each_other_alone(tmp_path):
    toy = guarded().train()
    toy.in_save = lambda: guarded().save(tmp_path / "other")

    toy.save(tmp_path / "last")

    assert loaded(tmp_path / "last") == OLD


@pytest.mark.parametrize(("hours", "left"), [(5, 1), (7, 0)])
def test_another_hosts_draft_goes_when_it_has_long_been_unchanged(
    saving, other_host, tmp_path, hours, left
):
    [draft] = hidden(tmp_path)
    age(draft, 7)
    age(draft / "draft" / "algorithm_state.pkl", hours)

    guarded().save(tmp_path / "other")

    assert len(hidden(tmp_path)) == left


@pytest.mark.parametrize(("hours", "left"), [(5, 1), (7, 0)])
def test_so_does_one_that_names_no_owner(tmp_path, hours, left):
    draft = tmp_path / ".guard-draft-0123456789abcdef"
    draft.mkdir()
    age(draft, hours)

    guarded().save(tmp_path / "other")

    assert len(hidden(tmp_path)) == left


def test_a_job_that_restarts_elsewhere_sweeps_its_draft_and_the_old_writer_fails(
    saving, other_host, tmp_path
):
    guarded().train().train().train().save(tmp_path / "last")
    assert hidden(tmp_path) == []

    assert not finish(saving)
    assert (loaded(tmp_path / "last"), hidden(tmp_path)) == ([3, 3, 3], [])


def test_a_draft_that_anyone_removes_in_the_middle_fails_the_save(tmp_path):
    toy = guarded()
    toy.train().save(tmp_path / "last")
    before = content(tmp_path)
    toy.in_save = lambda: shutil.rmtree(*hidden(tmp_path))

    with pytest.raises(CorruptCheckpointError, match=r"something removed .*guard-draft"):
        toy.train().save(tmp_path / "last")

    assert content(tmp_path) == before


def test_a_sweep_after_the_last_check_fails_the_save_too(tmp_path, monkeypatch):
    toy, rename = guarded(), Path.rename
    toy.train().save(tmp_path / "last")

    def swept_first(source, target):
        if source.name == "draft" and source.exists():
            drafts._remove(source.parent)
        return rename(source, target)

    monkeypatch.setattr(Path, "rename", swept_first)
    with pytest.raises(CorruptCheckpointError, match="something removed"):
        toy.train().save(tmp_path / "last")

    assert loaded(tmp_path / "last") == OLD


def test_a_sweep_leaves_no_part_of_a_draft_where_its_writer_looks(saving, tmp_path):
    [draft] = hidden(tmp_path)
    whole = content(draft)
    saving.kill()
    saving.wait()

    for _ in moments(tmp_path, lambda: drafts.sweep(tmp_path, "other")):
        assert not draft.exists() or content(draft) == whole
        drafts.sweep(tmp_path, "other")
        assert hidden(tmp_path) == []
