"""Strategies that follow from the fault classes.

A kind is drawn from `KINDS`, and each of its keys from the values below that the key's own reader
accepts. So a new kind needs nothing here, and a key that is not listed keeps its default.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import attrs
from hypothesis import strategies as st

from harness.core.errors import UsageError, unknown
from harness.core.faults import KINDS, Fault, keys, keys_of
from harness.core.faults.network import PHASES

#: Each event, and the highest `at` that a short episode is likely to reach. Shrinking moves up this
#: table, and a failure at a step is the one that says the most.
REACH: Mapping[str, int] = {"step": 12, "any": 12, "reset": 2, "create": 1, "connect": 1}

_BRIEF = (0.002, 0.01)
#: Simplest first. Whatever takes time is brief, so that a schedule runs in milliseconds.
_VALUES: Mapping[str, Sequence[Any]] = {
    "times": (1, 2, 3),
    "phase": ("after-request", *(phase for phase in PHASES if phase != "after-request")),
    "offset": (None, 0, 1, 9, 40),
    "duration": _BRIEF,
    "jitter": (None, 0.001),
    "gap": (0.0001,),
    "rate": (10**6, 10**5),
    "size": (1000, 64, 256 * 10**6),
    "status": (503, 502, 504),
    "code": (1, 0, 255),
    "target": ("runner", "runner2", "all-runners", "server", "driver", "raylet", "agent", "gcs"),
}


def faults(*kinds: str | type[Fault], **values: Any) -> st.SearchStrategy[Fault]:
    """Faults of these kinds or families, by default `network`. Each one ends by itself.

    A keyword gives a key its value, or a strategy for it, in every kind that has that key:
    `faults("reset", "hang", on="step", at=st.integers(1, 500), duration="forever")`.
    """
    return faults_within(REACH, _chosen(kinds or ("network",)), values)


def schedules(
    of: st.SearchStrategy[Fault] | None = None,
    *,
    min_size: int = 1,
    max_size: int = 4,
) -> st.SearchStrategy[list[Fault]]:
    """Lists of faults to inject together. They shrink to fewer, earlier and plainer faults."""
    of = faults() if of is None else of
    if not isinstance(of, st.SearchStrategy):
        raise UsageError(f"a schedule is drawn from a strategy such as faults(), not {of!r}")
    keys.whole(keys.whole(0)(min_size))(max_size)
    if min_size == 1:
        # Hypothesis often fails to drop a list's first element when `min_size` forces that one.
        return st.lists(of, max_size=max_size, unique=True).filter(_has_any)
    return st.lists(of, min_size=min_size, max_size=max_size, unique=True)


def _has_any(schedule: list[Fault]) -> bool:
    return schedule != []  # A filter on the length would be turned back into `min_size`.


def plainest(kinds: Sequence[type[Fault]], on: str) -> list[Fault]:
    """Each kind in each of its phases, at the first event."""
    found = []
    for kind in kinds:
        names = attrs.fields_dict(kind)
        plain = {name: each[0] for name, each in _VALUES.items() if name in names}
        plain["on"] = on
        variants = [{**plain, "phase": phase} for phase in PHASES] if "phase" in names else [plain]
        found += [kind(**each) for each in variants if not _objection(kind, each)]
    return found


def faults_within(
    reach: Mapping[str, int], kinds: Sequence[type[Fault]], values: Mapping[str, Any]
) -> st.SearchStrategy[Fault]:
    """`faults`, for traffic of which it is known how many of each event it holds."""
    values = {"duration" if name == "for" else name: value for name, value in values.items()}
    known = {field.name for kind in kinds for field in attrs.fields(kind)}
    for name in values.keys() - known:
        raise unknown("key", name, sorted(known))
    return st.one_of([_of_kind(kind, reach, values) for kind in _able(kinds, values)])


def _chosen(kinds: Sequence[str | type[Fault]]) -> list[type[Fault]]:
    chosen: list[type[Fault]] = []
    for name in kinds:
        found = [kind for kind in KINDS.values() if name in (kind, kind.kind, kind.family)]
        if not found:
            families = dict.fromkeys(kind.family for kind in KINDS.values())
            raise unknown("kind", str(name), [*KINDS, *families])
        chosen += found
    return list(dict.fromkeys(chosen))


def _able(kinds: Sequence[type[Fault]], values: Mapping[str, Any]) -> list[type[Fault]]:
    """The kinds that can take the given values: `phase="mid-response"` rules some out."""
    errors = {kind: _objection(kind, _fixed(kind, values)) for kind in kinds}
    able = [kind for kind, error in errors.items() if error is None]
    for name in values:
        with_key = [kind for kind in kinds if name in attrs.fields_dict(kind)]
        if not set(with_key) & set(able):
            raise UsageError(errors[with_key[0]])
    return able


def _fixed(kind: type[Fault], values: Mapping[str, Any]) -> dict[str, Any]:
    given = {name: value for name, value in values.items() if name in attrs.fields_dict(kind)}
    fixed = {
        name: value for name, value in given.items() if not isinstance(value, st.SearchStrategy)
    }
    if "probability" in given:
        fixed.setdefault("probability", 1)  # Stands in for a drawn one, which `seed` depends on.
    return fixed


def _objection(kind: type[Fault], arguments: Mapping[str, Any]) -> str | None:
    try:
        kind(**arguments)
    except UsageError as error:
        return str(error)
    return None


def _of_kind(
    kind: type[Fault], reach: Mapping[str, int], values: Mapping[str, Any]
) -> st.SearchStrategy[Fault]:
    fixed = _fixed(kind, values)
    drawn: dict[str, st.SearchStrategy[Any]] = {}
    for name in (field.name for field in keys_of(kind).values()):
        if name in values:
            given = values[name]
            drawn[name] = given if isinstance(given, st.SearchStrategy) else st.just(given)
            continue
        candidates = list(reach) if name == "on" else _VALUES.get(name, ())
        if valid := [each for each in candidates if not _objection(kind, {**fixed, name: each})]:
            drawn[name] = st.sampled_from(valid)

    def build(arguments: dict[str, Any], at: int) -> Fault:
        # `at` is drawn apart from `on`, so that either can shrink while the other stays.
        return kind(**{"at": at % reach.get(arguments.get("on", ""), 1) + 1, **arguments})

    return st.builds(build, st.fixed_dictionaries(drawn), st.integers(0, max(reach.values()) - 1))
