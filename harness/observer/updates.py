"""Counts updates, and lets faults into them. In a script with no env, each is a step too."""

from __future__ import annotations

from . import link, orders, roles, wire, workers
from .state import snapshots

_STEP = wire.EVENTS.index("step")


def install() -> None:
    if link.run()["progress"] == "updates":
        # An env that such a script has is only there to evaluate.
        roles.place_all()


def before() -> None:
    snapshots.before_update()
    orders.obey(link.count("update"), "an update")
    if link.run()["progress"] == "updates":
        number, cells = link.slot(workers.identity())
        roles.thread.calls += 1
        cells[_STEP] += 1
        if cells[_STEP] >= cells[wire.MARKS + _STEP]:
            answer = link.tell("due", slot=number, event="step")
            if order := orders.obey(answer, "an update"):
                link.tell("missed", id=order["id"], why="the script trains with no env")


def after() -> None:
    link.slot(link.TRAINER)[1][wire.STEPS] += 1
    if link.run()["progress"] == "updates":
        cells = link.slot(workers.identity())[1]
        cells[wire.SENT] = cells[wire.STEPS] = cells[wire.STEPS] + 1
