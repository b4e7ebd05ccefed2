"""A digest of a model's weights, from a fixed sample whose size does not grow with the model."""

from __future__ import annotations

import itertools
import math
import struct
import sys
from collections.abc import Sequence
from typing import Any

from ...observer import learning

_MOST_TENSORS = 32
_MOST_VALUES = 64


def fingerprint(tensors: Sequence[Any]) -> tuple[str, bool]:
    """The digest, and whether every value in the sample is finite."""
    values = values_of(tensors)
    return digest_of(values), all(map(math.isfinite, values))


def digest_of(values: list[float]) -> str:
    return learning.digest(struct.pack(f"{len(values)}d", *values))


def values_of(tensors: Sequence[Any]) -> list[float]:
    by_device: dict[Any, list[tuple[int, Any]]] = {}
    # An odd spacing, as weights and biases take turns.
    chosen = tensors[:: math.ceil(len(tensors) / _MOST_TENSORS) | 1]
    for place, sample in enumerate(map(_sample, chosen)):
        by_device.setdefault(sample.device, []).append((place, sample))
    # Each read waits for its device, so there is one for all the samples on it.
    read: dict[int, list[float]] = {}
    for samples in by_device.values():
        values = iter(sys.modules["torch"].cat([sample for _, sample in samples]).tolist())
        read.update((place, list(itertools.islice(values, len(x)))) for place, x in samples)
    # In their own order, as a load may put a tensor on another device.
    return [value for place in sorted(read) for value in read[place]]


def has_a_value(tensor: Any) -> bool:
    """Whether it is not all zeros."""
    return bool(_plain(tensor).any())


def _plain(tensor: Any) -> Any:
    # Of a tensor that is spread over processes, the part that this one has.
    tensor = getattr(tensor, "_local_tensor", tensor).detach()
    if tensor.is_sparse:
        tensor = tensor._values()
    return sys.modules["torch"].view_as_real(tensor) if tensor.is_complex() else tensor


def _sample(tensor: Any) -> Any:
    """Evenly spaced values of its memory, through a view. Only those are copied."""
    tensor = _plain(tensor)
    span = 1 + sum((size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride()))
    count = min(tensor.numel(), span, _MOST_VALUES)
    # An odd spacing, so that a matrix is not sampled down one column.
    spacing = max(1, (span // max(count, 1) - 1) | 1)
    return tensor.as_strided((count,), (spacing,)).float()
