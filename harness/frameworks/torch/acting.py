"""Sees the weights that a runner acts with: those of the last layer that runs between two steps."""

from __future__ import annotations

import contextlib
import sys
import threading
from collections.abc import Callable
from typing import Any

from . import modules
from .fingerprints import fingerprint


def begin() -> Callable[[], dict[str, Any] | None] | None:
    # A hook that comes and goes would have compiled code compiled again.
    if getattr(sys.modules.get("torch._dynamo.utils"), "counters", None):
        return None
    thread = threading.get_ident()
    last: list[Any] = []

    def note(module: Any, inputs: Any) -> None:
        if module._parameters and threading.get_ident() == thread:
            last[:] = [module]

    handle = sys.modules["torch.nn.modules.module"].register_module_forward_pre_hook(note)

    def finish() -> dict[str, Any] | None:
        handle.remove()
        with contextlib.suppress(Exception):
            tensors = [tensor for tensor in last[0]._parameters.values() if tensor is not None]
            return {"weights": fingerprint(tensors)[0], "new": modules.is_as_made(last[0])}
        return None

    return finish
