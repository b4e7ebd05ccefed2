"""What users stored with release c343384 still opens whole. These files are never renewed.

`runs.zip` has what `check`, `explore` and an `explore` that got Ctrl-C left of the tutorial's
script. `guarded.zip` has a checkpoint of SAC on Ray 2.61, and one of the toy algorithm whose
process was killed while its files were being moved into place. They are archives so that no
checkout changes their line ends.
"""

import json
import shutil
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from harness.frameworks.rllib import workload
from harness.guard import CorruptCheckpointError, manifest
from harness.run.client import config
from tests.guard import toy
from tests.ray_token import RAY_TOKEN

STORED = Path(__file__).with_name("c343384")
VERDICTS = {
    "check": ["regressed"],
    "explore": ["regressed", "regressed", "crashed", "crashed"],
    "interrupted": ["regressed"],
}


def unpacked(name, folder):
    shutil.unpack_archive(STORED / name, folder)
    return folder


def read(path):
    return json.loads(Path(path).read_bytes())


def without_additions(now, then):
    """`now`, less the fields that later releases have added at any depth."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {key: without_additions(now[key], then[key]) for key in then if key in now}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return list(map(without_additions, now, then))
    return now


@pytest.mark.parametrize("command", VERDICTS)
def test_the_histories_give_every_field_of_their_first_report(rl_harness, tmp_path, command):
    stored = unpacked("runs.zip", tmp_path) / command
    files = ["--json", "r.json", "--html", "r.html", "--junit", "r.xml"]

    status, _, errors = rl_harness("report", stored / "runs", *files)

    assert status == 0, errors
    then, now = read(stored / "report.json"), read("r.json")
    by_name = {run["name"]: run for run in now["runs"]}
    finished = [by_name.pop(run["name"]) for run in then["runs"]]
    assert [run["verdict"] for run in finished] == VERDICTS[command]
    for run in then["runs"]:
        del run["history"], run["log"]
    assert without_additions({**now, "runs": finished}, then) == then
    # The run that Ctrl-C cut short has a history too.
    unfinished = [run["verdict"] for run in by_name.values()]
    assert unfinished == ["inconclusive"] * (command == "interrupted")
    cases = {case.get("name") for case in ElementTree.parse("r.xml").iter("testcase")}
    page = Path("r.html").read_text("utf-8")
    assert all(run["name"] in cases and run["name"] in page for run in finished)


@pytest.mark.parametrize("command", VERDICTS)
def test_a_report_can_be_compared_with_one_of_today(rl_harness, tmp_path, command):
    stored = unpacked("runs.zip", tmp_path) / command
    rl_harness("report", stored / "runs", "--json", "r.json")

    status, out, _ = rl_harness("compare", stored / "report.json", "r.json")

    assert status == 0
    assert f"{len(VERDICTS[command])} the same" in out


def test_the_table_that_an_exploration_offered_opens_whole(tmp_path):
    report = read(unpacked("runs.zip", tmp_path) / "explore" / "report.json")
    (tmp_path / "gate.toml").write_text(report["exploration"]["gate"], "utf-8")

    stored = config.load(tmp_path / "gate.toml")

    faults = {run["name"]: run["faults"] for run in report["runs"]}
    assert list(stored.scenarios) == ["driver-killed", "killed-in-save"]
    for name, scenario in stored.scenarios.items():
        assert list(map(str, scenario.faults)) == faults[name]
        assert scenario.options == {"restart": 2}


def test_a_table_with_the_keys_that_it_added_opens_whole():
    stored = config.load(STORED / "new-keys.toml")

    [torn] = stored.scenarios.values()
    assert stored.request.given == {
        "command": ("python", "train.py", "--out", "{run}"),
        "cwd": "{run}",
        "hold": 20,
        "restart": 2,
        "allow_loss": ("optimizer",),
    }
    assert torn.expect == ("regressed",)
    assert torn.options == {"hold": 5, "restart": 1, "allow_loss": ("optimizer", "replay-buffer")}


def test_a_guarded_checkpoint_is_whole_and_damage_to_it_still_shows(tmp_path):
    checkpoint = unpacked("guarded.zip", tmp_path) / "checkpoint"
    assert manifest.governs(checkpoint)
    assert manifest.flaws(checkpoint) == []

    (checkpoint / "guard_state.pkl").unlink()

    with pytest.raises(CorruptCheckpointError, match=r"guard_state\.pkl is missing$"):
        toy.loaded(checkpoint)


def test_a_save_that_a_kill_cut_short_is_finished(tmp_path):
    folder = unpacked("guarded.zip", tmp_path) / "killed-in-save"
    assert toy.loaded(folder, toy.Toy) == [2, 1, 1]

    assert toy.loaded(folder) == [2, 2, 2]
    assert (folder / "notes.txt").read_text() == "mine"


@pytest.mark.rllib
@pytest.mark.smoke
@pytest.mark.skipif(
    sys.version_info[:2] != (3, 11) or workload.ray_version() != "2.61.0",
    reason="the checkpoint holds code of Python 3.11, and a config of Ray 2.61",
)
def test_a_guarded_checkpoint_gives_back_what_was_learnt(tmp_path, monkeypatch):
    import ray
    from ray.rllib.algorithms.algorithm import Algorithm

    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.setenv("RAY_AUTH_TOKEN", RAY_TOKEN)
    stored = unpacked("guarded.zip", tmp_path)
    ray.init(num_cpus=0, include_dashboard=False, object_store_memory=100 * 2**20)
    try:
        algorithm = Algorithm.from_checkpoint(str(stored / "checkpoint"))
        learner = algorithm.learner_group._learner
        weights = learner.module["default_policy"].state_dict().values()

        assert read(stored / "learnt.json") == {
            "iteration": algorithm.iteration,
            "buffered": algorithm.local_replay_buffer.get_num_timesteps(),
            "log_alpha": learner.curr_log_alpha["default_policy"].item(),
            "first_weights": [each.flatten()[0].item() for each in weights],
        }
        assert algorithm.train()["training_iteration"] == 3
    finally:
        ray.shutdown()
