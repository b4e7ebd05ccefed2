"""Runs at the start of every Windows Python under Wine, to make up for what Wine 8 does badly.

It is copied into the installation, and so imports only the standard library.
"""

from __future__ import annotations

import errno
import os
import sys
from typing import Any

_INSTALLATION = os.path.join(sys.prefix, "").lower()  # noqa: PTH118
_listings: dict[str, dict[str, os.stat_result]] = {}


def _installed(path: object) -> bool:
    return isinstance(path, str) and path.lower().startswith(_INSTALLATION) and ".." not in path


def _listed(path: str) -> os.stat_result | None:
    folder, name = os.path.split(path.lower())
    if folder not in _listings:
        try:
            _listings[folder] = {entry.name.lower(): entry.stat() for entry in os.scandir(folder)}
        except OSError:
            return None
    return _listings[folder].get(name)


def _import_from_listings() -> None:
    """Each `stat` is several calls to Wine's server, and importing RLlib makes 20,000.

    The installation never changes while Python runs, so one listing answers for a whole folder.
    `inspect` asks two more questions about the source of every module.
    """
    importer: Any = sys.modules["_frozen_importlib_external"]
    paths: Any = os.path
    stat, exists, realpath = importer._path_stat, paths.exists, paths.realpath

    def listed_stat(path: str) -> Any:
        if not _installed(path):
            return stat(path)
        if found := _listed(path):
            return found
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), path)

    def is_source(path: Any) -> bool:
        return _installed(path) and path.endswith(".py") and _listed(path) is not None

    importer._path_stat = listed_stat
    paths.exists = lambda path: is_source(path) or exists(path)
    paths.realpath = lambda path, **how: path if is_source(path) else realpath(path, **how)


# From 3.12, `shutil` uses this if it is there, and Wine 8 lacks the function behind it.
vars(__import__("_winapi")).pop("CopyFile2", None)
_import_from_listings()
