"""Scenarios: named lists of faults."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import attrs

from harness.core.errors import UsageError
from harness.core.faults import Fault, parse_fault
from harness.core.faults.base import MILESTONES
from harness.core.options import joined


@attrs.frozen
class Scenario:
    name: str
    faults: tuple[Fault, ...]
    #: The verdicts that meet the expectation.
    expect: tuple[str, ...] = ("recovered",)
    #: By their names: options that add to those of the check that it is part of, or replace them.
    options: Mapping[str, Any] = attrs.Factory(dict)

    def __attrs_post_init__(self) -> None:
        if not self.faults:
            raise UsageError("a scenario needs at least one fault")
        for index, fault in enumerate(self.faults):
            earlier = [*MILESTONES, *(other.kind for other in self.faults[:index])]
            if isinstance(fault.after, str) and fault.after not in earlier:
                raise UsageError(f"fault '{fault}': no {fault.after!r} fault comes before it")

    @classmethod
    def of(cls, *faults: str | Fault, name: str | None = None) -> Scenario:
        parsed = tuple(map(parse_fault, faults))
        return cls(name or " + ".join(map(str, parsed)), parsed)

    def with_options(self, **given: Any) -> Scenario:
        return attrs.evolve(self, options=joined(self.options, given))

    @property
    def needs_proxy(self) -> bool:
        return any(fault.family == "network" for fault in self.faults)

    @property
    def needs_saves(self) -> bool:
        """Whether it has no meaning for a workload that keeps no checkpoints."""
        events = [event for fault in self.faults for event in (fault.on, fault.after)]
        return self.has("preempt") or "save" in events or "load" in events

    @property
    def needs_learning(self) -> bool:
        return self.needs_saves or any(getattr(f, "needs_learning", False) for f in self.faults)

    def targets(self, name: str) -> bool:
        return any(getattr(fault, "target", None) == name for fault in self.faults)

    def has(self, kind: str) -> bool:
        return any(fault.kind == kind for fault in self.faults)


#: In the middle of a sample, once training is under way.
_WHEN = "at=10,after=iteration"
_NETWORK = ("refuse", "reset", "abort")
_HOST = ("kill", "access-violation", "raise", "block", "freeze", "low-memory", "memory-pressure")

#: At the second save, there is a first to lose.
_OF_CHECKPOINTS = {
    "preempt": "preempt:at=10,after=save,grace=10s",
    "kill-after-save": "kill:at=10,after=save,target=driver",
    "kill-in-save": "kill:on=save,at=2,offset=100",
    "disk-full": "disk-full:at=2,offset=100",
}

STANDARD = {
    scenario.name: scenario
    for scenario in (
        *(Scenario.of(f"{kind}:on=step,{_WHEN}", name=kind) for kind in _NETWORK),
        *(Scenario.of(f"{kind}:{_WHEN}", name=kind) for kind in _HOST),
        Scenario.of(f"kill:{_WHEN},target=raylet", name="raylet-death"),
        Scenario.of(f"kill:{_WHEN},target=agent", name="agent-death"),
        Scenario.of("refuse", name="refused-at-start"),
        Scenario.of(f"kill:{_WHEN}", "refuse:after=kill,for=20s", name="outage-during-restart"),
        *(
            Scenario(name, (parse_fault(f),), options={"restart": 2})
            for name, f in _OF_CHECKPOINTS.items()
        ),
    )
}
