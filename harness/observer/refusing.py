"""Stopping a run before the script makes a write that no run may make."""

from __future__ import annotations

import os
from typing import NoReturn

from . import link

_STATUS = 77


def stop_run(reason: str) -> NoReturn:
    """Tell the supervisor, which ends the run, and end this process at once.

    An exception could be caught, and a wait could be broken by a signal's handler. The history has
    the reason before the process ends, so its end is not held against the script.
    """
    try:
        link.tell("refused", reason=reason)
    finally:
        os._exit(_STATUS)
