"""What differs between the generations of RLlib."""

import importlib.metadata
import importlib.util

import pytest

from faults.logs import log_of

try:
    RAY = importlib.metadata.version("ray")
except importlib.metadata.PackageNotFoundError:
    RAY = ""

#: With no torch, the built-in workload uses TensorFlow, which only the old API stack supports.
OLD_API_STACK = not importlib.util.find_spec("torch")

needs_ray_2 = pytest.mark.skipif(RAY.startswith("1."), reason="Ray 1 cannot restart anything")


def verdict_without_a_raylet(run):
    """Ray 2.51's driver can outlive its raylet, by a race. RLlib's own warnings say if it did."""
    outlived = RAY.startswith("2.51.") and log_of(run).count("No samples returned from remote") > 10
    return "starved" if outlived else "crashed"
