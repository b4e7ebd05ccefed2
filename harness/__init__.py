"""Injects real faults into real RL training, and tells whether it survives.

pytest imports this at every start, so each name is loaded when it is first used.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from harness.api import check
    from harness.core.faults import parse_fault
    from harness.inject.proxy import FaultProxy
    from harness.recording import record_update

__all__ = ["FaultProxy", "check", "parse_fault", "record_update"]

_HOMES = {
    "FaultProxy": "inject.proxy",
    "check": "api",
    "parse_fault": "core.faults",
    "record_update": "recording",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
