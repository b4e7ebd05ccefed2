"""The faults that only a process can do to itself. Each reports its proof, and then strikes."""

from __future__ import annotations

import _socket
import faulthandler
import os
import sys
import time
from collections.abc import Callable
from typing import Any

from . import link
from .families import Family


def obey(answer: dict[str, Any], call: str) -> dict[str, Any] | None:
    """Carry out an order, if the answer holds one, and then any that follows it.

    One that only the caller can carry out is returned.
    """
    while answer.get("order") in _ORDERS:
        answer = _ORDERS[answer["order"]](answer, call)
    return answer if "order" in answer else None


def add(name: str, carry_out: Callable[[dict[str, Any], str], dict[str, Any]]) -> None:
    """An order that is no fault."""
    _ORDERS[name] = carry_out


def prove(order: dict[str, Any], proof: str | None) -> dict[str, Any]:
    """None says that the fault could not be made real."""
    return link.tell("proof", id=order["id"], proof=proof and f"{proof} in pid {os.getpid()}")


def _raise(order: dict[str, Any], call: str) -> dict[str, Any]:
    prove(order, f"{call} raised RuntimeError")
    raise RuntimeError(f"rl-harness made {call} fail")


def _wait(order: dict[str, Any], call: str) -> dict[str, Any]:
    seconds = order["seconds"]
    prove(order, f"{call} held " + ("for ever" if seconds is None else f"for {seconds:g} s"))
    while seconds is None:
        time.sleep(3600)
    time.sleep(seconds)
    return link.tell("more", slot=order["slot"])


def _exit(order: dict[str, Any], call: str) -> dict[str, Any]:
    os._exit(order["code"])


def _access_violation(order: dict[str, Any], call: str) -> dict[str, Any]:
    if not faulthandler.is_enabled():
        faulthandler.enable(2)
    if hasattr(faulthandler, "_read_null"):
        faulthandler._read_null()
    # Python has since dropped that. Only Windows turns this one into an exception.
    import ctypes

    ctypes.string_at(0)
    return prove(order, None)


def _allocate(order: dict[str, Any], call: str) -> dict[str, Any]:
    try:
        bytearray(order["size"])
    except MemoryError:
        prove(order, f"allocating {order['size'] // 10**6} MB raised MemoryError")
        raise
    return prove(order, None)


def _hoard(order: dict[str, Any], call: str) -> dict[str, Any]:
    held = [b"\1" * 2**24 for _ in range(order["size"] // 2**24)]
    # The supervisor answers only once Ray's monitor has struck, or has had its time.
    answer = link.tell("more", slot=order["slot"])
    del held
    return answer


def _open(order: dict[str, Any], call: str) -> dict[str, Any]:
    try:
        os.close(os.open(sys.executable, os.O_RDONLY))
    except OSError as error:
        prove(order, f"open failed with {error.strerror}")
        raise
    return prove(order, None)


def _bind(order: dict[str, Any], call: str) -> dict[str, Any]:
    listener = _socket.socket()
    try:
        listener.bind(("127.0.0.1", order["port"]))
    except OSError as error:
        prove(order, f"bind to port {order['port']} failed with {error.strerror}")
        raise
    finally:
        listener.close()
    return prove(order, None)


def spoil(order: dict[str, Any], family: Family, env: Any, result: Any) -> Any:
    """A step's result with a NaN in it."""
    observation, reward = family.read(env, result)
    # Most scripts throw away the observation that ends an episode, and would never meet the NaN.
    unused = not order["where"] and reward is not None and family.ends_episode(result)
    spoilt = None if order["where"] == "reward" or unused else _with_nan(observation)
    if spoilt is not None:
        prove(order, "env.step returned a NaN in its observation")
        return family.write(env, result, spoilt, reward)
    if order["where"] == "observation":
        link.tell("missed", id=order["id"], why="the observation holds no array of floats")
        return result
    if reward is None or (isinstance(reward, dict) and not reward):
        link.tell("missed", id=order["id"], why="that step gave no reward")
        return result
    prove(order, "env.step returned NaN as its reward")
    return family.write(env, result, observation, _as_nan(reward))


def _as_nan(reward: Any) -> Any:
    if isinstance(reward, dict):
        return {agent: _as_nan(each) for agent, each in reward.items()}
    return reward * float("nan")


def _with_nan(value: Any) -> Any:
    """A copy, as the env may go on using its own. None if it holds no array of floats."""
    if isinstance(value, (dict, tuple)):
        parts = dict(value if isinstance(value, dict) else enumerate(value))
        for key, part in parts.items():
            if (spoilt := _with_nan(part)) is not None:
                parts[key] = spoilt
                return parts if isinstance(value, dict) else tuple(parts.values())
    elif "float" in str(getattr(value, "dtype", "")) and len(getattr(value, "shape", ())):
        spoilt = value * 1
        spoilt[(0,) * len(value.shape)] = float("nan")
        return spoilt
    return None


_ORDERS: dict[str, Callable[[dict[str, Any], str], dict[str, Any]]] = {
    "raise": _raise,
    "wait": _wait,
    "exit": _exit,
    "access-violation": _access_violation,
    "allocate": _allocate,
    "hoard": _hoard,
    "open": _open,
    "bind": _bind,
}
