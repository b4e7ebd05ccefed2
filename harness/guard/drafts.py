"""Hidden folders in which a checkpoint is written before it gets its name.

    .guard-draft-CHECKPOINT-HOST-PID-RANDOM/draft

The name says whose draft it is, so a later save can remove what a kill left behind. No file lock
would tell that: Lustre's `localflock`, BeeGFS and mounted buckets lock on one host only.

A draft can still be taken from a live writer, and RLlib then makes its folders again and goes on.
So an empty folder `intact` lies beside it, which nothing makes again, and the writer looks for it
once all is written. A sweep renames a draft before it removes it, so it can never reach into one
that has become a checkpoint.
"""

from __future__ import annotations

import contextlib
import hashlib
import os
import re
import shutil
import socket
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from . import disk
from .errors import CorruptCheckpointError

_PREFIX, _INTACT = ".guard-draft-", "intact"
#: Earlier releases named no owner.
_NAME = re.compile(rf"{re.escape(_PREFIX)}(?:(\w{{8}})-(\w{{8}})-(\d{{1,9}})-)?[0-9a-f]{{16}}")
_SWEPT = ".guard-swept-"
#: Anyone's draft counts as abandoned once nothing in it has changed for this many seconds.
_LONGEST_PAUSE = 6 * 3600

_STARTED = time.time()
#: The names of the drafts that this process is writing.
_ours: set[str] = set()


@contextlib.contextmanager
def draft_in(parent: Path, checkpoint: str) -> Iterator[Path]:
    """An empty folder. Whatever is at its path afterwards is removed."""
    owner = f"{_digest(checkpoint)}-{_host()}-{os.getpid()}"
    home = parent / f"{_PREFIX}{owner}-{os.urandom(8).hex()}"
    with contextlib.ExitStack() as undo:
        _ours.add(home.name)
        undo.callback(_ours.discard, home.name)
        home.mkdir()
        undo.callback(shutil.rmtree, home, ignore_errors=True)
        (home / _INTACT).mkdir()
        (home / "draft").mkdir()
        try:
            yield home / "draft"
        except OSError:
            check(home / "draft", checkpoint)
            raise


def scratch(checkpoint: str) -> contextlib.AbstractContextManager[Path]:
    """A draft in the system's temporary folder."""
    parent = Path(tempfile.gettempdir())
    sweep(parent, checkpoint)
    return draft_in(parent, checkpoint)


def check(draft: Path, checkpoint: str) -> None:
    """Raise if the draft has been removed at any time since it was made."""
    if not draft.with_name(_INTACT).is_dir():
        raise CorruptCheckpointError(
            f"the guard's working copy of {checkpoint} is not whole: "
            f"something removed {draft.parent} while it was in use"
        )


def can_be_renamed(draft: Path) -> bool:
    """Try it with an empty folder, which even a bucket that deletes nothing lets us remove."""
    probe = draft.with_name("probe")
    probe.mkdir()
    return disk.rename_folder(probe, draft.with_name("renamed"))


def sweep(parent: Path, checkpoint: str) -> None:
    """Remove the drafts that nobody is writing, on behalf of a save to `checkpoint`."""
    for home in list(parent.glob(".guard-*")):
        # It may be another user's, or be removed by someone else meanwhile.
        with contextlib.suppress(OSError):
            if home.is_symlink():
                continue
            if home.name.startswith(_SWEPT):
                shutil.rmtree(home)
            elif _is_abandoned(home, checkpoint):
                _remove(home)


def _is_abandoned(home: Path, checkpoint: str) -> bool:
    if not (name := _NAME.fullmatch(home.name)) or home.name in _ours:
        return False
    import psutil  # Ray brings its own.

    target, host, pid = name.groups()
    if host == _host() and (int(pid) == os.getpid() or not psutil.pid_exists(int(pid))):
        return True
    changed = max(path.lstat().st_mtime for path in (home, *disk.entries(home)))
    # This job, before it was restarted on another host or in a new container.
    if host != _host() and target == _digest(checkpoint) and changed < _STARTED:
        return True
    return changed < time.time() - _LONGEST_PAUSE


def _remove(home: Path) -> None:
    swept = home.with_name(_SWEPT + os.urandom(8).hex())
    if disk.rename_folder(home, swept):
        shutil.rmtree(swept)
        return
    # Its writer cannot rename it either, and copies only the files of an intact draft.
    with contextlib.suppress(FileNotFoundError):
        (home / _INTACT).rmdir()
    shutil.rmtree(home)


def _host() -> str:
    """The same for processes that can see each other's ids. A container has its own."""
    parts = [socket.gethostname()]
    with contextlib.suppress(OSError):
        parts.append(Path("/proc/sys/kernel/random/boot_id").read_text("ascii"))
        parts.append(str(Path("/proc/self/ns/pid").readlink()))
    return _digest(" ".join(parts))


def _digest(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:8]
