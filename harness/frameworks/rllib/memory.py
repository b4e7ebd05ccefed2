"""Ray's memory monitor. It watches the whole machine, so its threshold is set for each run."""

from __future__ import annotations

from harness.core.faults import parse_fault
from harness.core.faults.host import MemoryPressure
from harness.core.plan import Plan
from harness.system import machine


def hoard_of(plan: Plan) -> int:
    """The bytes that a plan's `memory-pressure` takes, or 0 if it has none."""
    faults = map(parse_fault, plan.experiment.faults)
    return min((fault.size for fault in faults if isinstance(fault, MemoryPressure)), default=0)


def changes(plan: Plan) -> dict[str, str]:
    """Puts the threshold halfway between what the run will need, and that with the hoard."""
    if not (hoard := hoard_of(plan)):
        return {}
    used, total = machine.memory_in_use()
    threshold = (used + (plan.measured.memory or 0) + hoard / 2) / total
    return {"RAY_memory_usage_threshold": f"{min(threshold, 0.95):.6f}"}
