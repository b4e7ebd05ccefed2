"""Says whether a script that shows no progress has imported anything that could show some."""

from __future__ import annotations

import functools

from . import link
from .imports import when_imported

#: Beside the frameworks: the old name of Gymnasium, and the home of `record_update`.
_OTHERS = ("gym", "harness")


def install() -> None:
    for package in {*link.run().get("packages", ()), *_OTHERS} - {"", "numpy"}:
        when_imported(package, functools.partial(_record, package))


def _record(package: str, module: object) -> None:
    if link.is_open():
        link.record("library", package=package)
