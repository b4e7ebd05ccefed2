"""What the top of the package offers, and what it must not load."""

import subprocess
import sys

import harness
from harness.core.faults import parse_fault
from harness.frameworks.rllib import workload
from harness.inject.proxy import FaultProxy


def test_the_few_names_at_the_top():
    assert (harness.parse_fault, harness.FaultProxy) == (parse_fault, FaultProxy)
    assert set(harness.__all__) <= set(dir(harness))


def test_the_plugin_loads_none_of_them():
    code = "import sys, harness.plugin.training, harness.plugin.fixtures; print(*sys.modules)"

    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()

    ours = {name.split(".")[1] for name in loaded if name.startswith("harness.")}
    assert ours == {"plugin"}


def test_only_an_untested_ray_gets_a_warning():
    assert [workload.untested(version) for version in (None, "2.61.3", "1.12.0")] == [None] * 3
    assert "Ray 2.55.0 is untested" in workload.untested("2.55.0")
