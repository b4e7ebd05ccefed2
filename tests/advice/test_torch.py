"""The remedies for torch and Stable-Baselines3, each pasted into a script that has the fault."""

import glob
import importlib.util
import re
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from harness.frameworks.sb3 import knowledge

pytestmark = [
    pytest.mark.trainers,
    pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="torch is not installed"),
]
TORN = "kill:on=save,at=3,offset=1kB"
KILLED = "kill:target=driver,at=5,after=save"


def test_only_the_lost_parts_are_added_in_the_scripts_own_words(script):
    made = """\
    heat = torch.zeros(1, requires_grad=True)
    adam = torch.optim.Adam([*net.parameters(), heat])
    decay = torch.optim.lr_scheduler.StepLR(adam, 7)
"""
    broken = script(
        "agent",
        {
            ', "adam": adam.state_dict()': "",
            '    adam.load_state_dict(state["adam"])\n': "",
            "    adam = torch.optim.Adam(net.parameters())\n": made,
            "- 50": "- 50 + heat",
            "adam.step()": "adam.step(); decay.step()",
        },
    )

    advice = broken.is_mended(
        KILLED, f"adam (set at {broken.line_of('optim.Adam')})", "decay", "heat"
    )

    assert not [
        word for word in ("scheduler", "log_alpha", "net.state") if f"+    {word}" in advice
    ]


def test_a_normaliser_is_saved_in_a_form_that_torch_loads(script):
    envs = """\
    envs = gymnasium.wrappers.vector.NormalizeObservation(gymnasium.make_vec("CartPole-v1", 2))
    done = """
    changes = {"import torch": "import gymnasium\nimport torch", "    done = ": envs}
    changes["    for update"] = "    envs.reset()\n    for update"
    stepping = "adam.step()\n        envs.step(torch.zeros(2, dtype=int).numpy())"

    script("agent", {**changes, "adam.step()": stepping}).is_mended(KILLED, "obs_rms")


def test_a_script_that_never_saves_gets_both_halves(script):
    changes = {"resume(net, adam)\n": "0\n", "save(net, adam, update)\n": "pass\n"}
    broken = script("agent", changes)

    broken.is_mended("kill:target=driver,at=100", "net.load_state_dict", "adam.state_dict()")


def test_sharded_saves_pass_over_a_folder_with_no_metadata(script):
    script("sharded").is_mended(TORN, ".metadata", "(by torch)")


def test_sharded_saves_into_one_folder_get_new_ones(script):
    changes = {"step-*": "last", '''f"step-{int(adam.state[net.bias]['step'])}"''': '"last"'}

    script("sharded", changes).is_mended(TORN, "writes over the shards")


@pytest.mark.skipif(not importlib.util.find_spec("stable_baselines3"), reason="it is not installed")
class TestStableBaselines3:
    def test_each_finding_in_turn(self, script):
        broken = script("baselines")

        broken.is_mended(KILLED, "reset_num_timesteps=False", "10**5 - model.num_timesteps")
        broken.is_mended(TORN, "CheckpointCallback writes in place", "(by stable_baselines3)")
        if sys.platform != "win32":
            broken.is_mended("preempt:at=400", "sys.exit(143)")

    def test_ppo_with_no_normaliser_and_no_resume(self, script):
        text = (broken := script("baselines")).path.read_text("utf-8").replace("DQN", "PPO")
        text = text.replace("buffer_size=5000", "n_steps=64").replace("= VecNormalize(", "= (")
        lines = [line for line in text.splitlines() if "path" not in line or "import" in line]
        broken.path.write_text("\n".join(lines), "utf-8")

        assert "replay_buffer" not in broken.is_mended(KILLED, "never loads")

    def test_a_script_that_saves_by_itself(self, script):
        own = """\
while True:
    model.learn(300, reset_num_timesteps=False)
    model.save("saves/model")"""
        saving = 'saver = CheckpointCallback(300, "saves")\nmodel.learn(10**5, saver)'
        broken = script("baselines", {saving: own})

        broken.is_mended(KILLED, "save_replay_buffer")
        broken.is_mended("kill:on=save,at=3,offset=1kB,path=*.zip", "rename it")

    def test_the_files_beside_a_model_do_not_pile_up(self, tmp_path):
        functions = {"glob": glob, "re": re, "Path": Path}
        exec(f"{knowledge._BESIDE}\n{knowledge._REMOVE_OLDER}", functions)
        for steps in (300, 600):
            for name in ("model", "other", f"kept_{steps}_steps.zip"):
                arguments = tmp_path / name, "buffer", SimpleNamespace(num_timesteps=steps)
                functions["beside"](*arguments).touch()
                functions["remove_older"](*arguments)

        left = {path.name.removesuffix("_steps.pkl") for path in tmp_path.iterdir()}
        assert left == {"modelbuffer_600", "otherbuffer_600", "kept_buffer_300", "kept_buffer_600"}
