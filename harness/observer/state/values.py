"""A few numbers that stand for a value. Only the methods of known libraries are called."""

from __future__ import annotations

import collections
import sys
import zlib
from typing import Any

NUMBER, SIZE, ARRAY, GENERATOR = "number", "size", "array", "generator"
CONTAINERS = (list, collections.deque, dict, set, tuple)

_MOST_VALUES = 16
#: A JAX array up to this size is read whole, as picking values from it would compile a function.
_READ_WHOLE = 2**16


def is_a(value: Any, module: str, name: str) -> bool:
    """`isinstance` could run the value's own code."""
    kind = getattr(sys.modules.get(module), "__dict__", {}).get(name)
    return isinstance(kind, type) and type.__subclasscheck__(kind, type(value))


def sample_of(value: Any) -> tuple[str, list[float]] | None:
    """Its kind, and its numbers. None if it is none of these kinds."""
    kind = type(value)
    if kind in (int, float, bool):
        return NUMBER, [float(value)]
    if base := next((each for each in CONTAINERS if issubclass(kind, each)), None):
        return SIZE, [float(base.__len__(value))]
    if (values := _of_an_array(value)) is not None:
        return NUMBER if len(values) == 1 else ARRAY, values
    if (state := _of_a_generator(value)) is not None:
        return GENERATOR, [float(zlib.crc32(state))]
    return None


def _of_an_array(value: Any) -> list[float] | None:
    if is_a(value, "torch", "Tensor"):
        return _of_a_tensor(value)
    numpy = sys.modules.get("numpy")
    if numpy and type(value).__module__.startswith("jax") and hasattr(value, "is_deleted"):
        if value.is_deleted() or "key" in str(value.dtype) or not value.size:
            return None
        value = numpy.asarray(value if value.size <= _READ_WHOLE else value.ravel()[:_MOST_VALUES])
    if not (numpy and (is_a(value, "numpy", "ndarray") or is_a(value, "numpy", "generic"))):
        return None
    array = numpy.asarray(value)
    if array.dtype.kind not in "biufV" or array.dtype.names or not array.size:
        return None
    picked: list[float] = array.flat[:: _spacing(array.size)].astype(float).tolist()
    return picked


def _of_a_tensor(tensor: Any) -> list[float] | None:
    tensor = getattr(tensor, "_local_tensor", tensor)
    if type(tensor).__name__ not in ("Tensor", "Parameter") or not tensor.numel():
        return None
    if tensor.is_meta or tensor.is_complex() or not tensor.is_contiguous():
        return None
    picked: list[float] = tensor.detach().view(-1)[:: _spacing(tensor.numel())].tolist()
    return list(map(float, picked))


def _spacing(size: int) -> int:
    """Odd, so that a matrix is not sampled down one column."""
    return -(-size // _MOST_VALUES) | 1


def _of_a_generator(value: Any) -> bytes | None:
    if type(value) is getattr(sys.modules.get("random"), "Random", None):
        return repr(hash(value.getstate()[1])).encode()
    if is_a(value, "numpy.random", "Generator"):
        return repr(value.bit_generator.state).encode()
    if is_a(value, "numpy.random", "RandomState"):
        state = value.get_state(legacy=False)["state"]
        return repr([state.get("pos"), list(state.get("key", ())[:4]), state.get("state")]).encode()
    if is_a(value, "torch", "Generator"):
        return bytes(value.get_state()[:64].tolist())
    return None
