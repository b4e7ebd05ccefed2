"""What an optimizer holds of what has been learnt, as fingerprints and single numbers."""

from __future__ import annotations

import math
import re
import weakref
from typing import Any

from ...observer.learning import part
from . import modules
from .fingerprints import digest_of, fingerprint, values_of

_MOST_LONE = 8
_MOST_BUFFERS = 12
#: All that these know is in the rate, so a script need not restore them.
_MEMORYLESS = ("LambdaLR", "ExponentialLR", "MultiplicativeLR")


class _Known:
    """What does not change from one snapshot to the next. It keeps nothing alive."""

    def __init__(self, tensors: list[Any]) -> None:
        self.ids = list(map(id, tensors))
        owners = modules.owners_of(tensors)
        self.owners = list(map(weakref.ref, owners))
        self.roots = list(map(weakref.ref, modules.roots_of(owners)))
        owned = {id(tensor) for owner in owners for tensor in owner._parameters.values()}
        single = [place for place, tensor in enumerate(tensors) if tensor.numel() == 1]
        loose = [place for place, tensor in enumerate(tensors) if id(tensor) not in owned]
        lone = loose if owners and len(single) < len(tensors) else single
        self.lone = {place: modules.name_of(tensors[place]) for place in lone[:_MOST_LONE]}


_known: weakref.WeakKeyDictionary[Any, _Known] = weakref.WeakKeyDictionary()
schedules: weakref.WeakKeyDictionary[Any, weakref.ref[Any]] = weakref.WeakKeyDictionary()
#: The digest of its tensors when an optimizer was made, until it first steps.
as_made: weakref.WeakKeyDictionary[Any, str] = weakref.WeakKeyDictionary()


def tensors_of(optimizer: Any) -> list[Any]:
    return [tensor for group in optimizer.param_groups for tensor in group["params"]]


def describe(optimizer: Any) -> dict[str, Any]:
    tensors = tensors_of(optimizer)
    known = _known.get(optimizer)
    if known is None or known.ids != list(map(id, tensors)):
        known = _known[optimizer] = _Known(tensors)
    parts = {"optimizer": _moments(optimizer, tensors), **_schedule(optimizer), **_buffers(known)}
    weights = [tensor for place, tensor in enumerate(tensors) if place not in known.lone]
    if weights:
        parts["weights"] = part("exact", None, *fingerprint(weights))
    for place, name in known.lone.items():
        values = values_of([tensors[place]])
        level = values[0] if len(values) == 1 else None
        parts[f"parameter:{name}/{place}"] = part("exact", level, *fingerprint([tensors[place]]))
    untouched = optimizer in as_made and as_made[optimizer] == fingerprint(tensors)[0]
    return {
        "shape": [type(optimizer).__name__, *(tuple(tensor.shape) for tensor in tensors)],
        "parts": parts,
        "new": untouched and not any(modules.was_loaded(owner()) for owner in known.owners),
        "shared": any(t.is_cpu and not t.is_sparse and t.is_shared() for t in tensors[:1]),
    }


def _moments(optimizer: Any, tensors: list[Any]) -> Any:
    states = [state for tensor in tensors if (state := optimizer.state.get(tensor))]
    moments = [
        state[name]
        for state in states[:: len(states) // 4 + 1]
        for name in sorted(state, key=str)
        if name != "step" and hasattr(state[name], "numel")
    ]
    steps = states[0].get("step") if states else 0
    return part("exact", steps, *fingerprint(moments)) if moments else part("exact", 0)


def _schedule(optimizer: Any) -> dict[str, Any]:
    rate = optimizer.param_groups[0].get("lr")
    parts = {} if rate is None else {"schedule/rate": part("rate", rate)}
    schedule = optimizer in schedules and schedules[optimizer]()
    if schedule and type(schedule).__name__ not in _MEMORYLESS:
        parts["schedule/place"] = part("count", schedule.last_epoch)
    return parts


def _buffers(known: _Known) -> dict[str, Any]:
    roots = [root for found in known.roots if (root := found()) is not None]
    # A wrapper, or a second model around the same layers, changes the path but not the name.
    buffers = sorted(
        ((path.rpartition(".")[2], each) for root in roots for path, each in root.named_buffers()),
        key=lambda pair: (pair[0], tuple(pair[1].shape)),
    )
    parts = {}
    for place in range(0, len(buffers), len(buffers) // _MOST_BUFFERS + 1):
        name, buffer = buffers[place]
        # A mask may hold infinities by design.
        values = list(filter(math.isfinite, values_of([buffer])))
        counts = len(values) == 1 and re.search(r"count|num|step|^_?n$", name)
        level = sum(map(abs, values)) / max(len(values), 1)
        moves = "count" if counts else "drift"
        parts[f"module:{name}/{place}"] = part(moves, level, digest_of(values))
    return parts
