"""Envs that are no gym envs, each on its real package."""

import importlib.util
import json

import pytest

from tests.core.stories import statuses

STEPS = 20
#: By library: its package, how many ways the sample steps it, and the steps of its workers.
LIBRARIES = {
    "pettingzoo": ("pettingzoo", 3, 0),
    "sb3": ("stable_baselines3", 4, STEPS),
    "torchrl": ("torchrl", 3, 0),
    "envpool": ("envpool", 3, 0),
}


@pytest.mark.smoke
@pytest.mark.parametrize("library", LIBRARIES)
def test_each_step_is_counted_once_and_faults_fire_in_it(training_check, script, tmp_path, library):
    """A step that was missed, or counted twice, would move the faults that come after it."""
    package, ways, elsewhere = LIBRARIES[library]
    if not importlib.util.find_spec(package):
        pytest.skip(f"{package} is not installed")
    starts = range(0, ways * STEPS, STEPS)
    faults = [
        f"{kind}:at={start + n}" for start in starts for kind, n in (("raise", 5), ("nan", 9))
    ]
    command = script("other_envs", tmp_path / "met.json", library)

    result = training_check(*faults, command=command, hold=60, deadline=60, writable=tmp_path)

    met = json.loads((tmp_path / "met.json").read_text())
    assert list(met.values()) == [["rl-harness made env.step fail at 5", "nan at 9"]] * ways, met
    assert result.steps == ways * (STEPS - 1) + elsewhere
    assert statuses(result)["observations"] == "passed"
