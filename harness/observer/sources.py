"""Notes each source file that a process runs, so that results are not kept past an edit.

The script's own files are told at once. Those of installed packages go with the next message.
"""

from __future__ import annotations

import _frozen_importlib_external as loaders  # type: ignore[import-not-found,unused-ignore]
import contextlib
import os
import sys
import time
from typing import Any

from . import helpers, link, wire
from .patching import around

_STANDARD_LIBRARY = os.path.dirname(os.__file__)  # noqa: PTH120
_HARNESS = os.path.dirname(os.path.dirname(__file__)) + os.sep  # noqa: PTH120
#: More than this are sent by themselves, as a message's length is limited.
_MOST_UNSENT = 500


def install() -> None:
    around(loaders.SourceLoader, "get_code", _get_code)
    _note(getattr(sys, "argv", [""])[0])


def _get_code(method: Any, loader: Any, /, *args: Any, **kwargs: Any) -> Any:
    path = str(getattr(loader, "path", ""))
    standard = path.startswith(_STANDARD_LIBRARY) and "-packages" not in path
    if not (standard or path.startswith(_HARNESS)):
        _note(path)
    return method(loader, *args, **kwargs)


def _note(path: str) -> None:
    with contextlib.suppress(OSError, ValueError):
        status = os.stat(path)  # noqa: PTH116
        # What a run has generated, such as a compiled kernel, is made anew by the next.
        if not link.run()["started"] <= status.st_mtime <= time.time():
            link.sources[os.path.abspath(path)] = wire.stamp(status)  # noqa: PTH100
        if link.sources and (helpers.is_own(path) or len(link.sources) > _MOST_UNSENT):
            link.tell("sources")
