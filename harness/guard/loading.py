"""Checks a checkpoint before any of it is loaded, and loads what RLlib drops.

restore -> load_checkpoint -> restore_from_path <- from_checkpoint
"""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from . import copying, dropped, manifest, places, plain, sampling
from .errors import corrupt
from .wrapping import around


def flaws(folder: Path, algorithm: Any) -> list[str]:
    """A folder with no sign of a checkpoint has none: scripts count on RLlib's own error there."""
    if manifest.governs(folder):
        return manifest.flaws(folder) or plain.lacks_weights(folder, algorithm)
    return plain.flaws(folder, algorithm) if plain.is_begun(folder) else []


class Loader:
    def __init__(self, algorithm: Any, replay_buffer: bool) -> None:
        self._algorithm, self._replay_buffer = algorithm, replay_buffer
        self._checked: Path | None = None
        around(algorithm, "load_checkpoint", self._load_checkpoint)
        around(algorithm, "restore_from_path", self._restore_from_path)

    def _load_checkpoint(self, method: Any, checkpoint_dir: Any) -> Any:
        # It is what a subclass's `save_checkpoint` returned, in place of writing files.
        if isinstance(checkpoint_dir, dict):
            return method(checkpoint_dir)
        with self._whole(checkpoint_dir) as folder:
            return method(str(folder))

    def _restore_from_path(
        self, method: Any, path: Any, *, filesystem: Any = None, **kwargs: Any
    ) -> None:
        algorithm = self._algorithm
        with dropped.learners_errors_raised(algorithm):
            if kwargs.get("component"):
                if folder := places.folder_of(path, filesystem):
                    with _whole_part(folder) as part:
                        method(str(part), **kwargs)
                else:
                    method(path, filesystem=filesystem, **kwargs)
                return
            with self._whole(path, filesystem) as folder:
                method(str(folder), **kwargs)
                if manifest.governs(folder):
                    dropped.load(algorithm, folder, manifest.names(folder), self._replay_buffer)
            sampling.update_runners(algorithm)

    @contextlib.contextmanager
    def _whole(self, path: Any, filesystem: Any = None) -> Iterator[Path]:
        with places.reading(path, filesystem) as folder:
            if folder != self._checked and (found := flaws(folder, self._algorithm)):
                raise corrupt(path, found)
            outer, self._checked = self._checked, folder
            try:
                yield folder
            finally:
                self._checked = outer


def check_from_checkpoint(algorithm_class: Any) -> None:
    """It reads files before there is an algorithm to guard. Plain checkpoints pass untouched."""
    method = vars(algorithm_class)["from_checkpoint"].__func__
    if getattr(method, "guarded", False):
        return

    @functools.wraps(method)
    def from_checkpoint(cls: Any, *args: Any, **kwargs: Any) -> Any:
        given = {**dict(zip(("path", "filesystem"), args)), **kwargs}
        if not given.get("path") or not (
            folder := places.folder_of(given["path"], given.get("filesystem"))
        ):
            return method(cls, *args, **kwargs)
        with places.reading(folder) as source:
            if manifest.governs(source) and (found := manifest.flaws(source)):
                raise corrupt(folder, found)
            if source != folder:
                return method(cls, **{**given, "path": str(source)})
        return method(cls, *args, **kwargs)

    vars(from_checkpoint)["guarded"] = True
    algorithm_class.from_checkpoint = classmethod(from_checkpoint)


@contextlib.contextmanager
def _whole_part(folder: Path) -> Iterator[Path]:
    """A component's folder is somewhere below its checkpoint's."""
    roots = (p for p in folder.parents if (copying.current(p) / manifest.NAME).is_file())
    if (root := next(roots, None)) is None:
        yield folder
        return
    with places.reading(root) as source:
        within = folder.relative_to(root).as_posix()
        if manifest.governs(source) and (found := manifest.flaws(source, within)):
            raise corrupt(root, found)
        yield source / within
