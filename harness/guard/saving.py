"""Makes each of an algorithm's saves all or nothing.

    save -> save_checkpoint -> save_to_path

The outermost of these that is called gets a draft in the place of its folder. Tune calls `save` on
the class, past the guard, and then copies the checkpoint to the trial's folder.
"""

from __future__ import annotations

import contextlib
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from . import copying, disk, dropped, manifest, places, plain, swap
from .errors import corrupt
from .wrapping import around


class Saver:
    def __init__(self, algorithm: Any, replay_buffer: bool) -> None:
        self._algorithm, self._replay_buffer = algorithm, replay_buffer
        self._drafts: list[Path] = []
        self._filling: list[Path] = []
        around(algorithm, "save", self._save)
        around(algorithm, "save_checkpoint", self._save_checkpoint)
        around(algorithm, "save_to_path", self._save_to_path)
        around(algorithm, "_report_class_trainable_checkpoint", self._report)

    def _save(self, method: Any, checkpoint_dir: Any = None, *args: Any, **kwargs: Any) -> Any:
        """RLlib's would make the folder first, and a kill could leave it empty."""
        if not checkpoint_dir:
            return method(checkpoint_dir, *args, **kwargs)
        with self._draft(checkpoint_dir) as draft:
            result = method(str(draft), *args, **kwargs)
            # A subclass's `save` need not call `save_checkpoint`.
            if not (draft / manifest.NAME).exists():
                manifest.write(draft)
        made: Any = getattr(result, "checkpoint", None)
        if made is not None and Path(made.path) == draft:
            made.path = places.name_of(checkpoint_dir)
        return checkpoint_dir if result == str(draft) else result

    def _save_checkpoint(self, method: Any, checkpoint_dir: Any) -> Any:
        with self._draft(checkpoint_dir) as draft, self._completed(draft, whole=True):
            result = method(str(draft))
            _refuse(checkpoint_dir, plain.lacks_weights(draft, self._algorithm))
        return checkpoint_dir if result == str(draft) else result

    def _save_to_path(
        self, method: Any, path: Any = None, *, filesystem: Any = None, **kwargs: Any
    ) -> str:
        path = path or Path(tempfile.gettempdir(), str(uuid.uuid4()))
        # A state that the script gives may be a part, or of another time.
        whole = kwargs.get("state") is None
        with self._draft(path, filesystem) as draft, self._completed(draft, whole):
            method(str(draft), **kwargs)
            if whole:
                _refuse(path, plain.omitted_weights(draft, self._algorithm))
            elif last := places.folder_of(path, filesystem):
                kept_in = copying.current(last)
                _refuse(path, plain.omitted_weights(draft, self._algorithm, kept_in))
        return places.name_of(path, filesystem)

    def _report(self, method: Any, *args: Any, **kwargs: Any) -> Any:
        storage = self._algorithm._storage
        if not storage or not places.folder_of(storage.trial_fs_path, storage.storage_filesystem):
            return method(*args, **kwargs)

        def persist(checkpoint: Any) -> Any:
            storage._check_validation_file()
            with swap.replacing(Path(storage.checkpoint_fs_path)) as draft:
                _copy_content(Path(checkpoint.path), draft)
            return type(checkpoint)(storage.checkpoint_fs_path, storage.storage_filesystem)

        storage.persist_current_checkpoint = persist
        try:
            return method(*args, **kwargs)
        finally:
            del storage.persist_current_checkpoint

    @contextlib.contextmanager
    def _draft(self, path: Any, filesystem: Any = None) -> Iterator[Path]:
        if (folder := places.folder_of(path, filesystem)) and folder in self._drafts:
            yield folder
            return
        with places.writing(path, filesystem) as draft, _noted(draft, self._drafts):
            yield draft

    @contextlib.contextmanager
    def _completed(self, draft: Path, whole: bool) -> Iterator[None]:
        """Add our files, once RLlib and the script's subclass have written theirs."""
        if draft in self._filling:
            yield
            return
        algorithm = self._algorithm
        with dropped.learners_errors_raised(algorithm), _noted(draft, self._filling):
            yield
            if whole and (draft / "learner_group").exists():
                dropped.save(algorithm, draft, self._replay_buffer)
        manifest.write(draft)


def _refuse(path: Any, flaws: list[str]) -> None:
    if flaws:
        raise corrupt(f"drafted for {path}", flaws)


def _copy_content(source: Path, target: Path) -> None:
    """Without the modes: Tune's source is a temporary folder, which only its owner may enter."""
    for path in disk.entries(source):
        if path.is_dir():
            (target / path.relative_to(source)).mkdir()
        else:
            shutil.copyfile(path, target / path.relative_to(source))


@contextlib.contextmanager
def _noted(folder: Path, folders: list[Path]) -> Iterator[None]:
    folders.append(folder)
    try:
        yield
    finally:
        folders.remove(folder)
