"""safetensors opens its files from Rust, where Python's `open` does not see it."""

from __future__ import annotations

import functools
from typing import Any

from ...observer import changes, link, reuse
from ...observer.imports import when_imported
from ...observer.saves import names, reading, writing


def install() -> None:
    changes.ask_before("safetensors", "serialize_file", "filename", position=1)
    if link.run()["compares"]:
        for flavour in ("torch", "numpy", "flax", "tensorflow"):
            when_imported(f"safetensors.{flavour}", _patch)


def _patch(module: Any) -> None:
    """These are the names that its `save_file` and `load_file` call."""
    serialize, safe_open = module.serialize_file, module.safe_open

    def save(tensors: Any, filename: Any, *args: Any, **kwargs: Any) -> Any:
        write = functools.partial(serialize, tensors, filename, *args, **kwargs)
        return writing.compiled(filename, write)

    def load(filename: Any, *args: Any, **kwargs: Any) -> Any:
        reuse.note(filename)
        changes.reads(filename)
        reading.opening(names.full(filename))
        return safe_open(filename, *args, **kwargs)

    module.serialize_file, module.safe_open = save, load
