"""A few numbers that stand for a value. Only the methods of known libraries are called."""

from __future__ import annotations

import collections
import enum
import functools
import itertools
import json
import math
import sys
import time
import zlib
from typing import Any, cast

from . import generators

#: The kinds of value. `harness.core.judge.snapshots` says what each one's numbers are.
NUMBER, INTEGER, CLOCK, LABEL, UNSET = "number", "integer", "clock", "label", "unset"
FLAG, SIZE, ARRAY, GENERATOR, OPTIMIZER = "flag", "size", "array", "generator", "optimizer"
OBJECT = "object"
CONTAINERS = (list, collections.deque, dict, set, tuple)
#: They know how many items they have left.
ITERATORS = (type(iter(range(0))), type(iter([0])), type(iter((0,))))

Sample = tuple[str, list[float]]

#: So many of an array's values are kept, and the mean size of so many.
_PICKED, _AVERAGED = 16, 2048
#: So many are in the digest that a trial takes.
_DIGESTED = 2**18
#: Of a container's items that are no plain numbers, one in so many is looked into.
_OF_OBJECTS = 5
#: A JAX array up to this size is read whole, as picking values from it would compile a function.
_READ_WHOLE = 2**16
#: Larger values count as 0. A mask holds infinities, and an unfilled array holds anything.
_LARGEST = 1e30
#: A longer string is text, and not the name of a phase or a mode.
_LONGEST_LABEL = 32
#: Within a large container, labels are told apart by so many numbers.
_LABELS = 997
#: Each with its first reading, and how many seconds ahead of it a deadline may be. Only the time of
#: day is so large that no other number comes near it.
_CLOCKS = [
    (clock, clock(), ahead)
    for clock, ahead in ((time.time, 30 * 86400), (time.monotonic, 60), (time.perf_counter, 60))
]


def is_a(value: Any, module: str, name: str) -> bool:
    """`isinstance` could run the value's own code."""
    return _is_a(cast(Any, type(value)), module, name)


@functools.lru_cache(maxsize=16384)
def _is_a(own: Any, module: str, name: str) -> bool:
    kind = getattr(sys.modules.get(module), "__dict__", {}).get(name)
    return isinstance(kind, type) and type.__subclasscheck__(kind, own)


def sample_of(value: Any) -> Sample | None:
    """Its kind, and its numbers. None if it is none of these kinds."""
    kind = type(value)
    if kind in (int, float, bool):
        return (FLAG, [float(value)]) if kind is bool else _of_a_number(value)
    if value is None:
        return UNSET, []
    if text := text_of(value):
        return LABEL, [zlib.crc32(ascii(text).encode())]
    if base := container_of(value):
        return SIZE, [base.__len__(value)]
    if kind in ITERATORS:
        return SIZE, [value.__length_hint__()]
    if kind is itertools.count:
        return NUMBER, [count_of(value)]
    if not _is_of_a_known_library(cast(Any, kind)):
        return None
    if is_a(value, "torch.optim", "Optimizer"):
        return _of_an_optimizer(vars(value))
    if numbers := _of_a_generator(value):
        return GENERATOR, numbers
    return _of_a_tensor(value) if is_a(value, "torch", "Tensor") else _of_an_array(value)


@functools.lru_cache(maxsize=4096)
def _is_of_a_known_library(kind: Any) -> bool:
    modules = (str(base.__module__) for base in kind.__mro__)
    return any(each.startswith(("numpy", "torch", "jax", "random")) for each in modules)


def text_of(value: Any) -> str:
    """Of a short string, or the name of a member of an enum. Empty for anything else."""
    if issubclass(type(value), enum.Enum):
        value = object.__getattribute__(value, "_name_")
    return value if type(value) is str and len(value) < _LONGEST_LABEL else ""


def key_type_of(value: Any) -> str:
    """Of a dict's first key. Empty for anything else."""
    keys = dict.__iter__(value) if issubclass(type(value), dict) else ()
    return next((type(key).__name__ for key in keys), "")


def dtype_of(value: Any) -> str:
    """Of a numpy array. Empty for anything else."""
    is_an_array = type(value) is getattr(sys.modules.get("numpy"), "ndarray", None)
    return _name_of(value.dtype) if is_an_array else ""


@functools.lru_cache(maxsize=64)
def _name_of(dtype: Any) -> str:
    return str(dtype.name)


def first_parameter_of(optimizer: Any) -> Any:
    groups = vars(optimizer)["param_groups"]
    return next((each for group in groups for each in group["params"]), None)


def container_of(value: Any) -> Any:
    """The built-in class of container that it is, if any."""
    return _container_for(cast(Any, type(value)))


@functools.lru_cache(maxsize=4096)
def _container_for(kind: Any) -> Any:
    return next((each for each in CONTAINERS if issubclass(kind, each)), None)


def count_of(counter: Any) -> float:
    """The next value of an `itertools.count`, which tells it in no other way."""
    return float(repr(counter)[len("count(") : -1].partition(",")[0])


def as_json(container: Any) -> str:
    """Of a small one that holds only numbers and labels. Empty for any other."""
    base = container_of(container)
    items = list(dict.items(container) if base is dict else base.__iter__(container))
    held = itertools.chain(*items) if base is dict else items
    is_plain = all(type(x) in (int, float, bool) or (type(x) is str and text_of(x)) for x in held)
    return json.dumps(items) if is_plain else ""


def contents_of(container: Any) -> Sample | None:
    """Of a container that is too large to go through: the numbers in its first items."""
    base = container_of(container)
    items = dict.values(container) if base is dict else base.__iter__(container)
    first = list(itertools.islice(items, _AVERAGED // 8))
    if base is set and type(first[0]) is str:
        # Each process has them in another order.
        return None
    numbers = map(_of_an_item, first if type(first[0]) in (int, float) else first[::_OF_OBJECTS])
    if not (found := [number for number in numbers if number is not None]):
        return None
    return _of_values(found[:: _spacing(len(found), _PICKED)], 0, sum(map(abs, found)) / len(found))


def digest_of(value: Any) -> int:
    """Of far more of a numpy array or a container than a sample has, as few values may change."""
    if dtype_of(value) and value.dtype.kind in "biuf":
        return zlib.crc32(value.flat[:: _spacing(value.size, _DIGESTED)].tobytes())
    if not (base := container_of(value)):
        return 0
    items = dict.values(value) if base is dict else base.__iter__(value)
    numbers = map(_of_an_item, itertools.islice(items, _DIGESTED // _PICKED))
    return zlib.crc32(repr(list(numbers)).encode())


def _of_an_item(item: Any) -> float | None:
    """A name, such as a task's, has a small number of its own."""
    if text := item[:_LONGEST_LABEL] if type(item) is str else text_of(item):
        return zlib.crc32(ascii(text).encode()) % _LABELS
    if is_a(item, "torch", "Tensor") or _is_jax(item):
        kind, numbers = sample_of(item) or (None, [])
        return sum(numbers[:_PICKED]) if kind in (ARRAY, NUMBER, INTEGER) else None
    return _number_in(item)


def _number_in(item: Any, depth: int = 2) -> float | None:
    """Itself, or the sum of the first numbers in a row, an array or an object."""
    kind: Any = type(item)
    if kind in (int, float, bool):
        return float(item)
    if kind.__module__ == "numpy" and hasattr(item, "flat"):
        return float(sum(item.flat[:_PICKED].tolist())) if item.dtype.kind in "biuf" else None
    if kind.__dictoffset__ and not container_of(item):
        item = object.__getattribute__(item, "__dict__")
    if not (depth and (base := container_of(item))):
        return None
    parts = itertools.islice(dict.values(item) if base is dict else base.__iter__(item), _PICKED)
    numbers = [x for each in parts if (x := _number_in(each, depth - 1)) is not None]
    return sum(numbers) if numbers else None


def _of_a_number(value: float) -> Sample:
    if not math.isfinite(value):
        # As in `best = -inf`.
        return UNSET, []
    if value != int(value) or value > 2**30:
        for clock, first, ahead in _CLOCKS:
            if first - 1 <= value <= clock() + ahead:
                return CLOCK, [value]
    return INTEGER if type(value) is int else NUMBER, [float(value)]


def _of_values(picked: list[float], size: int, mean: float) -> Sample:
    """Every array has as many numbers, so that one which grows can be held against itself."""
    numbers = [*picked, *[0.0] * (_PICKED - len(picked)), size, mean]
    return ARRAY, [float(each) if abs(each) < _LARGEST else 0.0 for each in numbers]


def _of_an_array(value: Any) -> Sample | None:
    numpy = sys.modules.get("numpy")
    if numpy and _is_jax(value):
        if value.is_deleted():
            return None
        value = numpy.asarray(value if value.size <= _READ_WHOLE else value.ravel()[:_AVERAGED])
    if not (numpy and (is_a(value, "numpy", "ndarray") or is_a(value, "numpy", "generic"))):
        return None
    array = numpy.asarray(value)
    if array.dtype.kind not in "biufV" or array.dtype.names:
        return None
    if array.size <= 1:
        return sample_of(array.item() if array.size else None)
    # The script may have asked numpy to raise at an overflow.
    with numpy.errstate(all="ignore"):
        spread = array.flat[:: _spacing(array.size, _AVERAGED)].astype(float)
        mean = abs(spread[abs(spread) < _LARGEST]).sum() / len(spread)
    return _of_values(spread[:: _spacing(len(spread), _PICKED)].tolist(), array.size, mean)


def _of_a_tensor(tensor: Any) -> Sample | None:
    tensor = getattr(tensor, "_local_tensor", tensor)
    if type(tensor).__name__ not in ("Tensor", "Parameter") or tensor.is_meta:
        return None
    if tensor.is_complex() or tensor.is_sparse:
        return None
    if (size := tensor.numel()) <= 1:
        return sample_of(tensor.item() if size else None)
    spacing, tensor = _spacing(size, _AVERAGED // 8), tensor.detach()
    if tensor.is_contiguous():
        spread = tensor.view(-1)[::spacing].tolist()
    else:
        # As with `channels_last`. To flatten it would copy it.
        places = sys.modules["torch"].arange(0, size, spacing, device=tensor.device)
        spread = tensor.take(places).tolist()
    mean = sum(each for each in map(abs, spread) if each < _LARGEST) / len(spread)
    return _of_values(spread[:: _spacing(len(spread), _PICKED)], size, mean)


def _spacing(size: int, most: int) -> int:
    """Odd, so that a matrix is not sampled down one column."""
    return -(-size // most) | 1


def _of_an_optimizer(attributes: dict[str, Any]) -> Sample | None:
    """None for a wrapper, which only passes calls on to one."""
    if not {"param_groups", "state"} <= attributes.keys():
        return None
    rates = [group.get("lr") or 0.0 for group in attributes["param_groups"]]
    return OPTIMIZER, [len(attributes["state"]), sum(map(float, rates))]


def _is_jax(value: Any) -> bool:
    return type(value).__module__.startswith("jax") and hasattr(value, "is_deleted")


def _of_a_generator(value: Any) -> list[float] | None:
    if type(value) is getattr(sys.modules.get("random"), "Random", None):
        state = value.getstate()[1]
        return generators.of_a_twister(state[:4], state[-1])
    if is_a(value, "numpy.random", "Generator"):
        return generators.of_numpy(value.bit_generator.state)
    if is_a(value, "numpy.random", "RandomState"):
        return generators.of_numpy(value.get_state(legacy=False))
    if is_a(value, "torch", "Generator"):
        return generators.of_torch(bytes(value.get_state()[:64].tolist()))
    if _is_jax(value) and not value.is_deleted():
        # A key is a pair of such numbers, which may be wrapped.
        key = getattr(value, "_base_array", value)
        if key.dtype == "uint32" and key.shape[-1:] == (2,):
            return generators.of_any(sys.modules["numpy"].asarray(key).tobytes())
    return None
