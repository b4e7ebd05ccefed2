"""`ID/replay/`: makes many of a client's earlier calls again, and answers with checksums only."""

from __future__ import annotations

import copy
import logging
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from rl4rs_env.errors import one_line
from rl4rs_env.server.fingerprint import Fingerprint
from rl4rs_env.server.hosted import Hosted
from rl4rs_env.server.lane import Outcome
from rl4rs_env.server.messages import Refusal
from rl4rs_env.wire import exact, frames

_log = logging.getLogger("rl4rs_env")
_LONGEST = 60


def run(hosted: Hosted, batch: dict[str, Any]) -> dict[str, Any]:
    """Make the calls in order, until one fails or the time is up. The first is always made."""
    calls, turns, seconds = _read(batch, hosted.size)
    before = hosted.fingerprint()
    limit = time.perf_counter() + seconds
    checksums: list[int] = []
    reply: dict[str, Any] = {"checksums": checksums, "fingerprints": [], "error": None}
    ready: dict[tuple[int, int], Callable[[], Outcome]] = {}
    try:
        for turn in turns:
            make = ready.get(turn)
            if make is None:
                call = _decode(calls[turn[1]])
                make = hosted.prepare(turn[0], call)
                # Any other action could be changed by the env that gets it.
                if isinstance(call.get("action"), (int, np.integer)):
                    ready[turn] = make
            result, extras = make()
            if "fingerprint" in extras:
                reply["fingerprints"].append([len(checksums), extras["fingerprint"]])
            checksums.append(frames.checksum(result))
            if time.perf_counter() > limit:
                break
    except Exception as error:
        _log.warning("a replay failed: %r", error)
        reply["error"] = one_line(f"{type(error).__name__}: {error}")
    return {**reply, "outside": _state_outside(before, hosted.fingerprint())}


def _state_outside(before: Fingerprint, after: Fingerprint) -> str | None:
    """Where the env may have state that its own calls do not rebuild."""
    for name, digest in after.shared.items():
        if before.shared.get(name) != digest:
            return f"it changes {name}, which other envs share"
    return after.hidden and f"it uses {after.hidden}"


def _read(batch: dict[str, Any], size: int) -> tuple[list[Any], list[tuple[int, int]], float]:
    try:
        calls, seconds = list(batch["calls"]), min(float(batch["seconds"]), _LONGEST)
        envs, order = (np.array(batch[name], np.int64).reshape(-1) for name in ("envs", "order"))
        fits = (envs >= 0) & (envs < size) & (order >= 0) & (order < len(calls))
        if len(envs) != len(order) or not fits.all():
            raise ValueError("an index is out of range")
    except (LookupError, TypeError, ValueError, OverflowError) as error:
        raise Refusal(f"a replay needs 'calls', 'order', 'envs' and 'seconds': {error!r}") from None
    return calls, list(zip(envs.tolist(), order.tolist())), seconds


def _decode(call: Any) -> Any:
    if isinstance(call, bytes):
        return frames.unpack(call)[0].value
    return exact.restore(copy.deepcopy(call))
