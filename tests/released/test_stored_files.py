"""What users stored with the first release still opens whole. These files are never renewed."""

import json
import pickle
import shutil
import sys
from pathlib import Path

import pytest

from harness.frameworks.rllib import workload
from harness.run.client import config

HERE = Path(__file__).parent
VERDICTS = ["recovered", "degraded", "starved", "stalled", "crashed", "corrupted", "inconclusive"]


@pytest.mark.parametrize("verdict", VERDICTS)
def test_a_history_keeps_its_verdict_and_every_field(rl_harness, verdict):
    stored = shutil.copytree(HERE / "runs" / verdict, Path("run"))

    status, _, errors = rl_harness("report", stored, "--json", "r.json", "--html", "r.html")

    assert status == 0, errors
    [then], [now] = (
        json.loads(p.read_bytes())["runs"] for p in (stored / "report.json", Path("r.json"))
    )
    assert now["verdict"] == verdict
    kept = then.keys() - {"history", "log"}
    assert {name: now[name] for name in kept} == {name: then[name] for name in kept}
    assert "<figure>" in Path("r.html").read_text("utf-8")
    assert rl_harness("compare", stored / "report.json", "r.json")[0] == 0


def test_a_table_with_every_key_opens_whole():
    stored = config.load(HERE / "every-key.toml")

    [hang] = stored.scenarios.values()
    assert stored.request.given == {
        "command": ("python", "train.py"),
        "server": ("python", "simulator.py"),
        "intercept": "127.0.0.1:5000",
        "runners": 3,
        "client": "plain",
        "warm": False,
        "profile": "ignore",
        "deadline": 90,
        "guard": True,
        "overrides": {"sample_timeout_s": 10},
    }
    assert list(map(str, hang.faults)) == ["block:at=200", "kill:after=block"]
    assert hang.expect == ("degraded", "stalled")
    assert hang.options == {
        "profile": "recommended",
        "overrides": {"max_failures": 2},
        "deadline": 30,
        "guard": True,
    }


@pytest.mark.rllib
@pytest.mark.smoke
@pytest.mark.skipif(
    sys.version_info[:2] != (3, 11) or workload.ray_version() != "2.61.0",
    reason="the pickle holds code of Python 3.11, and a config of Ray 2.61",
)
def test_the_config_in_a_guarded_checkpoint_still_guards_its_algorithm(monkeypatch):
    from unittest import mock

    import harness.guard

    state = pickle.loads((HERE / "guarded-config.pkl").read_bytes())
    attach = mock.create_autospec(harness.guard._attach)
    monkeypatch.setattr(harness.guard, "_attach", attach)

    state["callbacks_class"]().on_algorithm_init(algorithm="the algorithm")

    attach.assert_called_once_with("the algorithm", 7, 42)
