"""`harness.record_update`."""

from __future__ import annotations

import importlib
import sys
from typing import Any

#: What the observer calls this package in the processes of a run.
_OBSERVER = "_rl_harness.observer"


def record_update(**state: Any) -> None:
    """Call this after each update of a learner that is neither torch nor JAX.

    Each keyword is a part of what has been learnt: a number, an array, or dicts, lists and tuples
    of them. Name the model `weights`. Only fingerprints are kept. Outside a run it does nothing.
    """
    if _OBSERVER in sys.modules:
        importlib.import_module(f"{_OBSERVER}.arrays").record_update(state)
