"""The files that a run leaves in its folder. Under `files`, each has the path that it was given."""

from __future__ import annotations

import contextlib
import os
import shutil
import stat
from collections.abc import Iterator
from pathlib import Path

from harness.core.plan import own_folder

FILES = "files"
#: In a run's folder: where experiment trackers log.
TRACKERS = "trackers"

#: So much of a disk is left free, or a tenth of what was free at first if that is less.
_RESERVE = 10**9


def place_of(files: Path, path: str) -> Path:
    """On Windows, the drive's letter is the first folder."""
    drive, rest = os.path.splitdrive(path)
    return files / drive.strip(":\\?") / rest.lstrip(os.sep)


def listed(files: Path) -> Iterator[tuple[Path, str]]:
    """Each file or symbolic link under `files`, with the path that the script knows it by."""
    for top, folders, names in os.walk(files):
        for name in [*names, *(name for name in folders if os.path.islink(f"{top}/{name}"))]:
            if not is_removal(file := Path(top, name)):
                yield file, str(file)[len(str(files)) :]


def is_removal(file: Path) -> bool:
    """An overlay notes a file that was removed as a device of that name."""
    return stat.S_ISCHR(file.lstat().st_mode)


def link(file: Path, target: Path) -> None:
    """Or copy it, to another disk. Nothing is seen at `target` until it is whole."""
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        os.link(file, target, follow_symlinks=False)
    except FileExistsError:
        return
    except OSError:
        draft = target.with_name(f".{os.getpid()}.lock")
        shutil.copy2(file, draft, follow_symlinks=False)
        draft.replace(target)


def open_up(folder: Path) -> None:
    """Let the owner read and remove all that is in it."""
    with contextlib.suppress(OSError):
        if (mode := folder.stat().st_mode) & stat.S_IRWXU != stat.S_IRWXU:
            folder.chmod(mode | stat.S_IRWXU)
        with os.scandir(folder) as entries:
            inside = [entry.path for entry in entries if entry.is_dir(follow_symlinks=False)]
        for path in inside:
            open_up(Path(path))


def tidy(files: Path) -> None:
    """Leave only what the script wrote: no note of a removal, and no empty folder."""
    for top, _, names in os.walk(files, topdown=False):
        with contextlib.suppress(OSError):
            for file in filter(is_removal, (Path(top, name) for name in names)):
                file.unlink()
            os.rmdir(top)


def size_of(run: Path) -> int:
    """The bytes that a run's script has left in the run's folder."""
    files = (file for folder in _written(run) for file, _ in listed(folder))
    return sum(file.lstat().st_size for file in files)


def remove(run: Path) -> None:
    """All but the history and the logs."""
    for folder in _written(run):
        remove_folder(folder)


def remove_folder(folder: Path) -> None:
    if not folder.is_symlink():
        open_up(folder)
        shutil.rmtree(folder, ignore_errors=True)


def reserve(free: int) -> int:
    """The bytes to leave free, on a disk that has so many now."""
    return min(_RESERVE, free // 10)


def _written(run: Path) -> list[Path]:
    return [run / FILES, own_folder(run)]
