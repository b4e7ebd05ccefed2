"""A save is all or nothing, wherever it stops."""

import errno
import os
import sys
from collections import namedtuple
from pathlib import Path
from types import SimpleNamespace

import pytest

from harness.guard import CorruptCheckpointError, _attach, disk, manifest
from tests.guard.crashes import content, moments, power_cuts
from tests.guard.toy import POLICY, Toy, guarded, loaded

OLD, NEW = [1, 1, 1], [2, 2, 2]
Checkpoint = namedtuple("Checkpoint", "path filesystem")


@pytest.fixture(params=["alone", "beside notes", "no exchange", "over plain"])
def folder(request, tmp_path, monkeypatch):
    """It holds the checkpoint of the first iteration, and each way of replacing it is needed."""
    folder = tmp_path / "checkpoint"
    (Toy() if request.param == "over plain" else guarded()).train().save(folder)
    if request.param == "beside notes":
        (folder / "notes.txt").write_text("mine")
    if request.param == "no exchange":
        monkeypatch.setattr(disk, "exchange", lambda one, other: False)
    return folder


def test_a_kill_at_any_moment_leaves_the_old_checkpoint_or_the_new(folder, tmp_path):
    toy, notes, found = guarded().train().train(), list(folder.glob("*.txt")), []

    for _ in moments(tmp_path, lambda: toy.save(folder)):
        found.append(loaded(folder))
        assert all(path.read_text() == "mine" for path in notes)

    assert found == [OLD] * found.count(OLD) + [NEW] * found.count(NEW)
    assert (found[0], found[-1]) == (OLD, NEW)


def test_the_save_after_any_kill_is_whole_and_clears_up(folder, tmp_path):
    toy, later = guarded().train().train(), guarded().train().train().train()

    for _ in moments(tmp_path, lambda: toy.save(folder)):
        later.save(folder)
        assert loaded(folder) == [3, 3, 3]
        assert list(tmp_path.rglob(".*")) == []


def test_without_the_guard_a_kill_can_mix_the_two(tmp_path):
    toy, found = Toy().train(), []
    toy.save(tmp_path)

    for _ in moments(tmp_path, lambda: toy.train().save(tmp_path)):
        try:
            found.append(loaded(tmp_path, Toy))
        except EOFError:
            found.append("torn")

    assert "torn" in found
    assert [2, 1, 1] in found


def test_a_first_save_makes_its_folder_only_when_it_is_whole(tmp_path):
    toy, folder = guarded().train(), tmp_path / "new" / "checkpoint"

    found = [
        folder.exists() and loaded(folder) for _ in moments(tmp_path, lambda: toy.save(folder))
    ]

    assert {*map(str, found)} == {"False", str(OLD)}


@pytest.mark.parametrize(("kind", "left"), [("guarded", OLD), ("bare", [2, 1, 1])])
def test_a_real_kill_in_the_middle_of_a_save(start_toy, tmp_path, kind, left):
    process = start_toy(kind, "go on", "stop in the save", until="saving")

    process.kill()
    process.wait()

    assert loaded(tmp_path / "last") == left


def test_a_failed_save_raises_and_changes_nothing(folder, tmp_path):
    def fail():
        raise OSError(errno.ENOSPC, "No space left on device")

    toy, before = guarded().train().train(), content(tmp_path)
    toy.in_save = fail

    with pytest.raises(OSError, match="No space left"):
        toy.save(folder)

    assert content(tmp_path) == before


def test_each_file_is_on_the_disk_before_the_checkpoint_has_its_name(tmp_path, monkeypatch):
    folder, early, late, fsync = tmp_path / "checkpoint", set(), set(), os.fsync

    def note(descriptor):
        fsync(descriptor)
        (late if folder.exists() else early).add(os.fstat(descriptor).st_ino)

    monkeypatch.setattr(os, "fsync", note)
    guarded().train().save(folder)

    folders = sys.platform != "win32"
    paths = [path for path in (folder, *folder.rglob("*")) if folders or path.is_file()]
    assert early == {path.stat().st_ino for path in paths}
    assert late == ({tmp_path.stat().st_ino} if folders else set())


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot sync a folder")
def test_a_power_cut_at_any_moment_leaves_the_old_checkpoint_or_the_new(folder, tmp_path):
    def save_with_another_policy():
        def add_policy():
            [draft] = tmp_path.rglob("draft")
            (draft / "policies/second").mkdir(parents=True)
            (draft / "policies/second/policy_state.pkl").write_bytes(b".")

        toy = guarded().train().train()
        toy.in_save = add_policy
        toy.save(folder)

    found = [(over, loaded(folder)) for over in power_cuts(tmp_path, save_with_another_policy)]

    assert {str(each) for each in found} == set(map(str, [(False, OLD), (False, NEW), (True, NEW)]))


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot sync a folder")
def test_without_the_guard_a_power_cut_can_empty_a_save_that_has_returned(tmp_path):
    cuts = power_cuts(tmp_path, lambda: Toy().train().save(tmp_path))

    assert b"" in [content(tmp_path).get("algorithm_state.pkl") for over in cuts if over]


def test_a_folder_whose_renaming_was_cut_short_never_joins_the_checkpoint(folder):
    """A bucket that can rename a folder does so file by file."""
    guarded().train().train().save(folder / ".guard-next")
    (folder / ".guard-next" / POLICY).unlink()

    assert loaded(folder) == OLD
    guarded().train().train().train().save(folder)
    assert (loaded(folder), list(folder.glob(".*"))) == ([3, 3, 3], [])


def test_a_save_without_weights_raises_and_changes_nothing(folder, tmp_path):
    """RLlib returns as usual if it had no healthy learner to ask."""

    class Forgetful(Toy):
        def save_checkpoint(self, checkpoint_dir):
            super().save_checkpoint(checkpoint_dir)
            Path(checkpoint_dir, POLICY).unlink()

    toy, before = Forgetful(), content(tmp_path)
    _attach(toy)

    with pytest.raises(CorruptCheckpointError, match=f"drafted for .* {POLICY} is missing"):
        toy.save(folder)

    assert content(tmp_path) == before


def test_a_subclass_may_save_in_a_layout_of_its_own(tmp_path):
    class Own(Toy):
        def save(self, checkpoint_dir):
            Path(checkpoint_dir, "mine").write_text(str(self.iteration))

    toy = Own()
    _attach(toy)
    (tmp_path / "notes.txt").touch()

    toy.train().save(tmp_path)

    assert (tmp_path / "mine").read_text() == "1"


@pytest.mark.skipif(sys.platform == "win32", reason="it needs POSIX's modes")
def test_tunes_copy_gets_the_modes_of_any_new_folder(tmp_path):
    (tmp_path / "temporary").mkdir(mode=0o700)
    (tmp_path / "usual").mkdir()
    kept = tmp_path / "trial" / "checkpoint_000000"

    class Trial(Toy):
        _storage = SimpleNamespace(
            trial_fs_path=kept.parent,
            checkpoint_fs_path=kept,
            storage_filesystem=None,
            _check_validation_file=lambda: None,
        )

        def _report_class_trainable_checkpoint(self, path):
            self._storage.persist_current_checkpoint(Checkpoint(path, None))

    trial = Trial()
    _attach(trial)
    trial.train().save_checkpoint(tmp_path / "temporary")
    trial._report_class_trainable_checkpoint(tmp_path / "temporary")

    assert kept.stat().st_mode == (tmp_path / "usual").stat().st_mode
    assert loaded(kept) == OLD


def test_a_file_of_the_last_checkpoint_alone_goes_with_it(folder):
    (folder / "policies/retired").mkdir()
    (folder / "policies/retired/policy_state.pkl").touch()
    manifest.write(folder)

    guarded().save(folder)

    assert [path.name for path in (folder / "policies").iterdir()] == ["default"]


@pytest.mark.parametrize("name", ["../theirs.txt", "{root}/theirs.txt"])
def test_a_manifest_cannot_have_a_file_outside_its_folder_removed(folder, tmp_path, name):
    (tmp_path / "theirs.txt").touch()
    guarded().save(folder)
    listed = (folder / manifest.NAME).read_text()
    outside = name.format(root=tmp_path.as_posix())
    (folder / manifest.NAME).write_text(listed.replace(POLICY, outside))
    (folder / "other.txt").touch()

    guarded().train().save(folder)

    assert (tmp_path / "theirs.txt").exists()
    assert loaded(folder) == OLD


def test_a_save_into_the_working_directory_keeps_that_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    toy = guarded()

    toy.train().save(".")
    toy.train().save(".")

    assert Path.cwd() == tmp_path
    assert loaded(".") == NEW


@pytest.mark.skipif(sys.platform == "win32", reason="a link needs a privilege there")
def test_a_link_to_the_folder_stays_a_link(folder, tmp_path):
    (tmp_path / "link").symlink_to(folder)

    guarded().train().train().save(tmp_path / "link")

    assert (tmp_path / "link").is_symlink()
    assert loaded(folder) == NEW


def test_a_folder_that_no_rename_can_enter_gets_a_copy(folder, monkeypatch):
    def rename(source, target):
        if (folder in source.parents) != (folder in target.parents) or target == folder:
            raise OSError(errno.EXDEV, "Invalid cross-device link")
        return source.replace(target)

    monkeypatch.setattr(Path, "rename", rename)
    monkeypatch.setattr(disk, "exchange", lambda one, other: False)

    guarded().train().train().save(folder)

    assert loaded(folder) == NEW


def test_a_file_is_not_replaced_by_a_checkpoint(tmp_path):
    (tmp_path / "file").write_text("mine")

    with pytest.raises(NotADirectoryError, match="a checkpoint must be a folder"):
        guarded().save(tmp_path / "file")

    assert content(tmp_path) == {"file": b"mine"}
