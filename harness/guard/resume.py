"""Starts an algorithm from the newest whole checkpoint in a folder."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from . import copying, loading, manifest, plain, swap
from .errors import CorruptCheckpointError, corrupt
from .wrapping import around

_log = logging.getLogger("harness.guard")


def resume(algorithm: Any, folder: Path) -> None:
    if (newest := _newest_whole(folder, algorithm)) is None:
        return
    algorithm.load_checkpoint(str(newest))
    _log.warning("guard: resumed from %s, at iteration %d", newest, algorithm.iteration)
    if algorithm._storage:
        _prefer_to_tunes(algorithm, newest)


def _newest_whole(folder: Path, algorithm: Any) -> Path | None:
    """None only if nothing was ever saved: starting anew must not hide a loss."""
    sources = {swap.settle(folder): folder, **dict(_below(folder))}
    errors = []
    for source in sorted(filter(plain.is_begun, sources), key=_saved, reverse=True):
        if not (flaws := loading.flaws(source, algorithm)):
            return sources[source]
        errors.append(str(corrupt(sources[source], flaws)))
        _log.warning("guard: %s; passing it over", errors[-1])
    if errors:
        raise CorruptCheckpointError("\n".join([f"{folder} has no whole checkpoint", *errors]))
    return None


def _below(folder: Path) -> Iterator[tuple[Path, Path]]:
    """Where each subfolder's files are to be read, and itself. A checkpoint holds no other."""
    for path in filter(Path.is_dir, folder.glob("[!.]*")):
        yield (source := swap.settle(path)), path
        if not (plain.is_begun(source) or path.is_symlink()):
            yield from _below(path)


def _saved(checkpoint: Path) -> float:
    checkpoint = copying.current(checkpoint)
    metadata = checkpoint / manifest.METADATA
    return (
        manifest.saved(checkpoint)
        or (metadata if metadata.exists() else checkpoint).stat().st_mtime
    )


def _prefer_to_tunes(algorithm: Any, ours: Path) -> None:
    """Tune goes on to restore the trial's last checkpoint that it knows of, which may be older."""
    trial = Path(algorithm._storage.trial_fs_path).resolve()

    def load_checkpoint(method: Any, checkpoint_dir: Any) -> Any:
        if algorithm._last_result is None and not isinstance(checkpoint_dir, dict):
            theirs = Path(checkpoint_dir).resolve()
            if theirs.parent == trial and _saved(theirs) < _saved(ours):
                return method(str(ours))
        return method(checkpoint_dir)

    around(algorithm, "load_checkpoint", load_checkpoint)
