"""How a Stable-Baselines3 script keeps what it has learnt."""

from __future__ import annotations

from collections.abc import Set

from harness.frameworks import snippets
from harness.frameworks.outside import Knowledge

SNIPPET = """\
def save(model, folder):
    draft = Path(folder, "draft")
    model.save(draft / "model.zip")  # keeps weights optimizer parameter module
    model.save_replay_buffer(draft / "buffer.pkl")  # keeps replay-buffer
    model.get_vec_normalize_env().save(draft / "normalize.pkl")  # keeps normaliser
    draft.rename(Path(folder, f"saved-{time.time_ns()}"))

def resume(model, folder):
    for newest in sorted(Path(folder).glob("saved-*"))[-1:]:
        env = model.get_env()
        env = VecNormalize.load(newest / "normalize.pkl", env.venv)  # keeps normaliser
        model = type(model).load(newest / "model.zip", env)  # keeps weights optimizer parameter module
        model.load_replay_buffer(newest / "buffer.pkl")  # keeps replay-buffer
    return model

def train(model, steps):
    model.learn(steps, reset_num_timesteps=False)  # keeps counter schedule"""  # noqa: E501


class Framework(Knowledge):
    package, modules = "stable_baselines3", ("stable_baselines3",)

    def remedy(self, problem: str, frameworks: Set[str]) -> str | None:
        return snippets.advice(SNIPPET, problem) if "sb3" in frameworks else None
