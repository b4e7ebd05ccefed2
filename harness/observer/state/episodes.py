"""Where this thread is in its env's episodes."""

from __future__ import annotations

from typing import Any

from .. import roles, wire
from . import values

_RESETS = wire.EVENTS.index("reset")
#: Of so many envs, by id: the steps that had been made at its last reset.
_steps_at_reset: dict[int, int] = {}
_MOST_ENVS = 1024
#: Those of the envs and wrappers that have been made or reset.
classes: set[type] = set()


def forget() -> None:
    _steps_at_reset.clear()


def note_a_reset(env: Any) -> None:
    if len(_steps_at_reset) < _MOST_ENVS:
        _steps_at_reset[id(env)] = roles.thread.cells[wire.STEPS]


def envs() -> int:
    return len(_steps_at_reset)


def resets() -> int:
    cells = roles.thread.cells
    return cells[_RESETS] if cells else 0


def is_under_way() -> bool:
    """Whether it has made a step since the last reset of any of its envs."""
    cells = roles.thread.cells
    return bool(cells) and set(_steps_at_reset.values()) != {cells[wire.STEPS]}


def is_beginning() -> bool:
    cells = roles.thread.cells
    return bool(resets() and cells[wire.STEPS] == cells[wire.EPISODE])


def observation() -> list[float]:
    """What the env last returned. A variable that holds it is part of the episode under way."""
    result: Any = roles.thread.returned
    try:
        sample = values.sample_of(result[0] if type(result) is tuple else result)
    except Exception:
        return []
    return sample[1] if sample and sample[0] in (values.ARRAY, values.INTEGER) else []
