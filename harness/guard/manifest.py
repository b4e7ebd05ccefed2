"""The list of a guarded checkpoint's files. Its format, in docs/guard.md, is read for ever."""

from __future__ import annotations

import contextlib
import json
import time
import zlib
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any

from . import disk

NAME = "guard_manifest.json"
FORMAT = 1
#: RLlib's description of an algorithm's checkpoint, and the key that we add to it. Plain RLlib
#: drops the key when it saves over our checkpoint, and so disowns the manifest that it leaves.
METADATA, _MARK = "rllib_checkpoint.json", "guard_format"
_CHUNK = 1 << 20


def write(folder: Path) -> None:
    if (metadata := _json(folder / METADATA)) is not None:
        (folder / METADATA).write_text(json.dumps({**metadata, _MARK: FORMAT}), "utf-8")
    files = {
        path.relative_to(folder).as_posix(): {"size": path.stat().st_size, "crc32": _crc32(path)}
        for path in disk.entries(folder)
        if path.is_file() and path != folder / NAME
    }
    manifest = {"format": FORMAT, "saved": time.time(), "files": files}
    (folder / NAME).write_text(json.dumps(manifest, indent=1), "utf-8")


def governs(folder: Path) -> bool:
    """Whether the checkpoint here, whole or not, was saved with the guard."""
    metadata = _json(folder / METADATA)
    return (folder / NAME).exists() if metadata is None else _MARK in metadata


def is_disowned(folder: Path) -> bool:
    """Whether plain RLlib was the last to save here."""
    metadata = _json(folder / METADATA)
    return metadata is not None and _MARK not in metadata


def in_order(folder: Path) -> list[str]:
    """Every file, as they are to be copied. The first says that the last, the manifest, is due."""
    files = [path.relative_to(folder).as_posix() for path in disk.entries(folder) if path.is_file()]
    return sorted(files, key=lambda name: {METADATA: -1, NAME: 1}.get(name, 0))


def names(folder: Path) -> set[str]:
    """The files of the guarded checkpoint in a folder, if it has one."""
    manifest = _read(folder)
    return {*manifest["files"], NAME} if manifest else set()


def saved(folder: Path) -> float | None:
    manifest = _read(folder) if governs(folder) else None
    return float(manifest["saved"]) if manifest else None


def flaws(folder: Path, within: str = "") -> list[str]:
    """What keeps the checkpoint, or the subfolder `within` it, from being whole."""
    written = (_json(folder / NAME) or {}).get("format")
    if isinstance(written, int) and written > FORMAT:
        raise RuntimeError(
            f"the checkpoint {folder} has format {written}, and this guard reads up to {FORMAT}: "
            "upgrade rl4rs-harness"
        )
    if (manifest := _read(folder)) is None:
        return [f"{NAME} is {'damaged' if (folder / NAME).exists() else 'missing'}"]
    found = (
        _flaw(folder, name, expected)
        for name, expected in manifest["files"].items()
        if PurePosixPath(name).is_relative_to(within)
    )
    return list(dict.fromkeys(filter(None, found)))


def is_split_between(first: Path, second: Path) -> bool:
    """Whether `first` has a manifest, and each of its files is still there, or is in `second`."""
    manifest = _read(first)
    return manifest is not None and all(
        (first / name).is_file() or not _flaw(second, name, expected)
        for name, expected in manifest["files"].items()
    )


def missing(folder: Path, name: str) -> str:
    """Names the whole subfolder, if that is gone."""
    path = PurePosixPath(name)
    gone = [each for each in (path, *path.parents) if not (folder / each).exists()]
    return f"{(gone or [path])[-1]} is missing"


def _flaw(folder: Path, name: str, expected: dict[str, int]) -> str | None:
    path = folder / name
    if not path.is_file():
        return missing(folder, name)
    if (size := path.stat().st_size) != expected["size"]:
        return f"{name} has {size} bytes, not {expected['size']}"
    return None if _crc32(path) == expected["crc32"] else f"{name} has changed since it was saved"


def _read(folder: Path) -> dict[str, Any] | None:
    manifest: Any = _json(folder / NAME)
    with contextlib.suppress(AttributeError, KeyError, TypeError):
        files = manifest["files"].items()
        if manifest["saved"] > 0 and all(_is_entry(name, entry) for name, entry in files):
            return dict(manifest)
    return None


def _is_entry(name: str, entry: dict[str, int]) -> bool:
    # The next save deletes by these names, so none may lead out of the folder.
    path = PureWindowsPath(name)
    return not path.anchor and ".." not in path.parts and {"size", "crc32"} <= entry.keys()


def _json(path: Path) -> dict[str, Any] | None:
    try:
        found = json.loads(path.read_bytes())
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return None
    return found if isinstance(found, dict) else None


def _crc32(path: Path) -> int:
    crc = 0
    with path.open("rb") as file:
        while chunk := file.read(_CHUNK):
            crc = zlib.crc32(chunk, crc)
    return crc
