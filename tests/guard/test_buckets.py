"""Saves on a mounted bucket, which renames no folder, and may not overwrite or delete a file."""

import errno
import os
import platform
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from harness.guard import CorruptCheckpointError, disk
from tests.guard import no_renames, toy
from tests.guard.crashes import content, moments, power_cuts
from tests.guard.toy import Toy, guarded, loaded

OLD, NEW = [1, 1, 1], [2, 2, 2]
#: What each refuses: to rename a `folder` or only a `full folder`, to `overwrite`, to `delete`.
BUCKETS = {
    "gcsfuse": {"full folder"},
    "Mountpoint, allowed to delete": {"folder", "overwrite"},
    "Mountpoint, allowed to overwrite": {"folder", "delete"},
    "Mountpoint": {"folder", "overwrite", "delete"},
}
REPLACING = list(BUCKETS)[:3]


@pytest.fixture
def bucket(request, tmp_path, monkeypatch):
    """A folder in which Python's calls are refused, as that bucket's documents say."""
    root, refused = tmp_path / "bucket", BUCKETS[request.param]
    root.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(disk, "exchange", lambda one, other: False)

    def refuse(owner, name, number, is_refused):
        call = getattr(owner, name)

        def checked(path, *args, **kwargs):
            if root in Path(path).parents and is_refused(Path(path), *args):
                if kwargs.get("ignore_errors"):
                    return None
                raise OSError(number, os.strerror(number), str(path))
            return call(path, *args, **kwargs)

        monkeypatch.setattr(owner, name, checked)

    def overwrites(path, mode="r", *_):
        return "overwrite" in refused and "w" in mode and path.exists()

    def deletes(path, *_):
        return "delete" in refused and any(map(Path.is_file, (path, *path.rglob("*"))))

    if "folder" in refused:
        refuse(Path, "rename", errno.ENOSYS, lambda *_: True)
    refuse(Path, "rename", errno.EMFILE, lambda path, _: any(path.iterdir()))
    refuse(Path, "open", errno.EPERM, overwrites)
    refuse(Path, "unlink", errno.EPERM, deletes)
    refuse(shutil, "rmtree", errno.EPERM, deletes)
    return root


@pytest.mark.skipif(
    sys.platform != "linux" or platform.machine() not in no_renames.CALLS,
    reason="it needs Linux's seccomp, on x86-64 or Arm",
)
@pytest.mark.parametrize("error", ["ENOSYS", "ENOTSUP", "EPERM", "EMFILE"])
def test_training_saves_and_resumes_where_the_kernel_refuses_each_rename(tmp_path, error):
    def run(*words, orders=""):
        command = [sys.executable, no_renames.__file__, str(getattr(errno, error)), sys.executable]
        return subprocess.run([*command, *words], input=orders, capture_output=True, text=True)

    refusal = run("-c", "import os, sys; os.rename(sys.argv[1], sys.argv[1])", tmp_path).stderr
    assert os.strerror(getattr(errno, error)) in refusal

    # It ends when it has no more orders.
    errors = [run(toy.__file__, tmp_path, "guarded", orders="go on\n" * 2).stderr for _ in range(2)]

    assert all("EOFError" in each for each in errors), errors
    assert loaded(tmp_path / "last", Toy) == loaded(tmp_path / "last") == [4, 4, 4]
    assert list(tmp_path.rglob(".*")) == []


@pytest.mark.parametrize("bucket", BUCKETS, indirect=True)
def test_saves_under_new_names_are_whole_and_leave_nothing_else(bucket, tmp_path):
    algorithm = guarded()

    for name in ("1", "2"):
        algorithm.train().save(bucket / name)

    assert guarded(checkpoints=bucket).layers == [2, 2]
    assert (loaded(bucket / "1"), list(tmp_path.rglob(".*"))) == (OLD, [])


@pytest.mark.parametrize("bucket", REPLACING, indirect=True)
@pytest.mark.parametrize("writer", [guarded, Toy])
def test_a_kill_at_any_moment_leaves_the_old_checkpoint_or_the_new(bucket, writer):
    folder, algorithm, found = bucket / "last", guarded().train().train(), []
    writer().train().save(folder)

    for _ in moments(bucket, lambda: algorithm.save(folder)):
        before = content(bucket)
        found.append(loaded(folder))
        assert guarded(checkpoints=bucket).layers == found[-1][1:]
        assert content(bucket) == before
        guarded().train().train().train().save(folder)
        assert loaded(folder, Toy) == loaded(folder) == [3, 3, 3]

    assert found == [OLD] * found.count(OLD) + [NEW] * found.count(NEW)
    assert (found[0], found[-1]) == (OLD, NEW)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot sync a folder")
@pytest.mark.parametrize("bucket", REPLACING[1:], indirect=True)
def test_so_does_a_power_cut(bucket):
    folder, algorithm = bucket / "last", guarded()
    algorithm.train().save(folder)

    cuts = power_cuts(bucket, lambda: algorithm.train().save(folder))

    found = {str((over, loaded(folder))) for over in cuts}
    assert found == set(map(str, [(False, OLD), (False, NEW), (True, NEW)]))


@pytest.mark.parametrize("bucket", ["Mountpoint"], indirect=True)
def test_a_kill_in_a_save_under_a_new_name_leaves_the_one_before(bucket):
    algorithm = guarded()
    algorithm.train().save(bucket / "1")

    cuts = moments(bucket, lambda: algorithm.train().save(bucket / "2"))

    assert {guarded(checkpoints=bucket).iteration for _ in cuts} == {1, 2}


@pytest.mark.parametrize("bucket", ["Mountpoint"], indirect=True)
def test_where_no_file_may_be_replaced_it_says_so_and_keeps_the_checkpoint(bucket):
    algorithm = guarded()
    algorithm.train().save(bucket / "last")

    with pytest.raises(PermissionError, match="Give each save a new name"):
        algorithm.train().save(bucket / "last")

    assert loaded(bucket / "last") == OLD


def test_a_load_fails_if_a_save_takes_away_the_copy_that_it_reads(tmp_path):
    guarded().train().save(tmp_path / ".guard-copy")
    reader = guarded()
    reader.local_replay_buffer.set_state = lambda _: guarded().save(tmp_path)

    with pytest.raises(CorruptCheckpointError, match="while they were being read"):
        reader.load_checkpoint(tmp_path)
