"""Pre-emption, a kill after or in a save, and a full disk: with the guard, and without it."""

import json
from pathlib import Path

import pytest

from harness.core.evidence import Evidence
from harness.frameworks.rllib import workload
from harness.run import stored

pytestmark = [
    pytest.mark.rllib,
    pytest.mark.skipif(
        (workload.ray_version() or "").startswith("1."), reason="the guard needs Ray 2"
    ),
]


@pytest.mark.parametrize("scenario", ["preempt", "kill-after-save"])
def test_a_resume_keeps_the_kl_coefficient_only_with_the_guard(training_check, scenario):
    guarded = training_check(scenario=scenario, runners=0, guard=True)
    assert (guarded.verdict, guarded.lost) == ("recovered", [])

    bare = training_check(scenario=scenario, runners=0)
    assert bare.verdict == "regressed"
    drops_moments = workload.ray_version().startswith("2.51.") and "torch" in bare.versions
    lost = ["optimizer"] * drops_moments + ["parameter:kl_coeff"]
    assert [part["name"] for part in bare.lost] == lost
    [remedy] = [each for each in bare.remedies if each["for"] == ["parameter:kl_coeff"]]
    assert "config = guard(config)" in remedy["text"]


@pytest.mark.parametrize(
    ("scenario", "kind"), [("kill-in-save", "kill"), ("disk-full", "disk-full")]
)
def test_a_struck_save_leaves_a_whole_checkpoint_only_with_the_guard(
    training_check, scenario, kind
):
    """The standard scenario tears the first file, which no restore reads. This tears the last."""
    early = training_check(scenario=scenario, runners=0)
    assert early.verdict == "regressed"
    history = map(json.loads, Path(early.history).read_bytes().splitlines())
    sizes = next(event["sizes"] for event in history if event["event"] == "saved")
    fault = f"{kind}:on=save,at=2,offset={sum(sizes) - sizes[-1] // 2}"

    bare = training_check(fault, runners=0, restart=2)
    assert bare.verdict == "crashed"
    assert "was left torn" in bare.reason

    guarded = training_check(fault, runners=0, restart=2, guard=True)
    assert (guarded.verdict, guarded.lost, guarded.steps_lost) == ("recovered", [], 5 * 32)
    saves = Evidence.of(stored.read(Path(guarded.history).parent)).whole_saves()
    assert {Path(path).name for save in saves for path in save.paths} == {"checkpoint"}
