"""Puts a new checkpoint in the place of the last one, all or nothing.

One rename decides whether a save has happened, and at no time is the folder absent or half made:

- a new or empty folder is replaced by the draft;
- a folder that holds a checkpoint alone is exchanged with the draft, where the system can;
- otherwise the draft becomes a hidden subfolder, whose files then replace the old ones one by one.
  If that is cut short, `settle` finishes it before the next load or save.

Where no folder can be renamed, `copying` takes over. What a step rests on is synced before it.
"""

from __future__ import annotations

import contextlib
import errno
import os
import shutil
import stat
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from . import copying, disk, drafts, manifest
from .errors import corrupt

_NEXT = ".guard-next"


@contextlib.contextmanager
def replacing(folder: Path) -> Iterator[Path]:
    """An empty folder, whose content becomes the checkpoint in `folder` unless the block raises."""
    folder = folder.resolve()
    if folder.exists() and not folder.is_dir():
        raise NotADirectoryError(errno.ENOTDIR, "a checkpoint must be a folder", str(folder))
    disk.make_folder(folder.parent)
    _clear_up(folder)
    with contextlib.ExitStack() as stack:
        parent = folder.parent if _can_draft_beside(folder) else folder
        draft = stack.enter_context(drafts.draft_in(parent, str(folder)))
        if not (renames := drafts.can_be_renamed(draft)):
            # Such a place may not let a file be changed or removed either.
            stack.close()
            draft = stack.enter_context(drafts.scratch(str(folder)))
        yield draft
        if renames:
            _sync(draft)
        files = checked_files(draft, str(folder))
        if not (renames and _rename_in(draft, folder)):
            copying.copy_in(draft, files, folder)


def checked_files(draft: Path, checkpoint: str) -> list[str]:
    """The files of a finished draft. It raises unless they are all that were written."""
    files, listed = manifest.in_order(draft), manifest.names(draft)
    drafts.check(draft, checkpoint)
    if lost := sorted({*listed, manifest.NAME}.difference(files)):
        raise corrupt(f"drafted for {checkpoint}", [f"{name} is missing" for name in lost])
    return files


def settle(folder: Path) -> Path:
    """Finish a save that has happened. The checkpoint is then to be read in the folder returned."""
    new = folder / _NEXT
    # A bucket may rename a folder file by file, and be stopped halfway. That save has not happened.
    if manifest.is_split_between(new, folder):
        _move_files(new, folder)
    return copying.current(folder)


def _clear_up(folder: Path) -> None:
    settle(folder)
    shutil.rmtree(folder / _NEXT, ignore_errors=True)
    copying.finish(folder)
    drafts.sweep(folder.parent, str(folder))
    drafts.sweep(folder, str(folder))


def _rename_in(draft: Path, folder: Path) -> bool:
    if _swap_whole(draft, folder):
        disk.sync(folder.parent)
    elif folder.exists() and disk.rename_folder(draft, folder / _NEXT):
        settle(folder)
    else:
        return False
    return True


def _move_files(new: Path, folder: Path) -> None:
    """A process that loads the checkpoint may be doing the same."""
    targets = {path: folder / path.relative_to(new) for path in disk.entries(new)}
    folders = [path for path in targets if path.is_dir()]
    parents = {folder, *(targets[path] for path in folders)}
    disk.sync(folder)
    if wanted := manifest.names(new):
        disk.remove(folder, manifest.names(folder) - wanted)
    for path in folders:
        targets[path].mkdir(exist_ok=True)
    for parent in parents:
        disk.sync(parent)
    for path, target in targets.items():
        if path not in folders and path != new / manifest.NAME:
            with contextlib.suppress(FileNotFoundError):
                path.replace(target)
    for parent in parents:
        disk.sync(parent)
    with contextlib.suppress(FileNotFoundError):
        (new / manifest.NAME).replace(folder / manifest.NAME)
    disk.sync(folder)
    # Only what is empty: by now it may hold the next save.
    for path in (*reversed(folders), new):
        with contextlib.suppress(OSError):
            path.rmdir()


def _can_draft_beside(folder: Path) -> bool:
    """It is better there: a script may take a folder that is not empty for a checkpoint."""
    if not folder.exists():
        return True
    own, parents = folder.stat(), folder.parent.stat()
    gives_its_group = own.st_mode & stat.S_ISGID and own.st_gid != parents.st_gid
    return not (os.path.ismount(folder) or gives_its_group) and os.access(folder.parent, os.W_OK)


def _sync(draft: Path) -> None:
    for path in (*disk.entries(draft), draft):
        disk.sync(path)


def _swap_whole(draft: Path, folder: Path) -> bool:
    if not folder.exists():
        return disk.rename_folder(draft, folder)
    same_owner = folder.stat().st_uid == draft.stat().st_uid
    if not (same_owner and _is_replaceable(folder, draft)) or _is_cwd(folder):
        return False
    shutil.copymode(folder, draft)
    # This takes the place of an empty folder only.
    with contextlib.suppress(OSError):
        draft.rename(folder)
        return True
    if not disk.exchange(draft, folder):
        return False
    # Someone may have added a file since we looked.
    return _is_replaceable(draft, folder) or not disk.exchange(draft, folder)


def _is_replaceable(old: Path, new: Path) -> bool:
    """Whether `old` holds nothing but its checkpoint, and files that `new` would overwrite."""
    files = {PurePosixPath(name) for name in manifest.names(old) | manifest.names(new)}
    ours = files.union(*(file.parents for file in files))
    return all(PurePosixPath(path.relative_to(old).as_posix()) in ours for path in old.rglob("*"))


def _is_cwd(folder: Path) -> bool:
    with contextlib.suppress(FileNotFoundError):
        return Path.cwd().resolve() == folder
    return False
