"""Two numbers for a random generator's state: its place, and what only a new seed changes.

Where the algorithm allows, places that are a few draws apart are a few apart too. Other states have
places that are far from each other.
"""

from __future__ import annotations

import zlib
from collections.abc import Sequence
from typing import Any

_PLACES = 2**48
#: The low bits of what PCG64 multiplies its state by at each draw.
_PCG_MULTIPLIER = 0x4385DF649FCCF645


def of_any(state: Any, seed: Any = None) -> list[float]:
    return [zlib.crc32(repr(state).encode()) * 2**16, zlib.crc32(repr(seed).encode())]


def of_a_twister(block: Sequence[int], used: int, seed: Any = None) -> list[float]:
    """A Mersenne twister makes a block of numbers at a time, and counts those that it has used."""
    place, stream = of_any(list(block), seed)
    return [place + used, stream]


def of_torch(state: bytes) -> list[float]:
    """On the CPU its state is a seed, two counts, how many it has used, and the block."""
    if not state[24:]:
        return of_any(state, state[:8])
    return of_a_twister(state[24:], int.from_bytes(state[16:18], "little"), state[:8])


def of_numpy(whole: dict[str, Any]) -> list[float]:
    state = whole["state"]
    if "pos" in state:
        return of_a_twister(state["key"][:4].tolist(), state["pos"])
    if whole["bit_generator"] != "PCG64":
        return of_any(whole, state.get("inc") or state.get("key", [None])[0])
    draws = _draws_to(state["state"] % _PLACES, state["inc"] % _PLACES)
    # A draw of 32 bits leaves the other half for the next.
    return [2 * draws - whole["has_uint32"], of_any(None, state["inc"])[1]]


def _draws_to(state: int, increment: int) -> int:
    """From a state of 0. To jump ahead by 2 ** n draws changes bit n, and no lower one."""
    now, draws, multiplier = 0, 0, _PCG_MULTIPLIER
    for bit in (2**n for n in range(_PLACES.bit_length() - 1)):
        if (now ^ state) & bit:
            now, draws = (now * multiplier + increment) % _PLACES, draws | bit
        increment, multiplier = (multiplier + 1) * increment % _PLACES, multiplier**2 % _PLACES
    return draws
