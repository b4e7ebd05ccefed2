"""An Orbax save begins at its call, and is whole when its folder has been given its name."""

from __future__ import annotations

from typing import Any

from ...observer import link
from ...observer.imports import when_imported
from ...observer.patching import around
from ...observer.saves import names, reading, writing


def install() -> None:
    if link.run()["compares"]:
        names.bystanders |= {"orbax", "etils"}
        when_imported("orbax.checkpoint", _patch)


def _patch(module: Any) -> None:
    for cls in (module.Checkpointer, module.AsyncCheckpointer):
        around(cls, "save", _save)
    around(module.Checkpointer, "restore", _restore)


def _save(method: Any, checkpointer: Any, /, directory: Any, *args: Any, **kwargs: Any) -> Any:
    with writing.in_the_background(directory):
        return method(checkpointer, directory, *args, **kwargs)


def _restore(method: Any, checkpointer: Any, /, directory: Any, *args: Any, **kwargs: Any) -> Any:
    reading.loading(names.full(directory))
    return method(checkpointer, directory, *args, **kwargs)
