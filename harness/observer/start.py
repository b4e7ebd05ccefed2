"""Puts the observer, and each framework's hooks, in place."""

from __future__ import annotations

import importlib
import os

from . import (
    changes,
    env_sampling,
    handover,
    helpers,
    learning,
    libraries,
    lifetime,
    link,
    reuse,
    roles,
    simulators,
    sites,
    sockets,
    sources,
    updates,
    wire,
    workers,
)
from .saves import files, writing
from .state import snapshots


def start() -> None:
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=_after_fork)
    roles.inherit()
    serves = os.environ.get(wire.ROLE) == "server"
    changes.install()
    sources.install()
    if not serves:
        for part in (lifetime, simulators, helpers, handover, reuse, sockets, updates, snapshots):
            part.install()
        if link.run()["compares"]:
            libraries.install()
            files.install()
    for name in importlib.import_module("..frameworks", __package__).having("hooks"):
        hooks = importlib.import_module(name)
        if not serves or getattr(hooks, "IN_SERVERS", False):
            hooks.install()


def _after_fork() -> None:
    for part in (link, sites, simulators, helpers, env_sampling, learning, writing, snapshots):
        part.forget()
    workers.after_fork()
    # A vector env forks its workers from inside the call that builds it, and they never return.
    roles.thread.building, roles.thread.cells = False, None
