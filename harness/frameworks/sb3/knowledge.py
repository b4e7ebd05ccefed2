"""How a Stable-Baselines3 script keeps what it has learnt."""

from __future__ import annotations

from collections.abc import Set

from harness.frameworks import snippets
from harness.frameworks.outside import Knowledge

SNIPPET = """\
def save(model, folder):
    draft = Path(folder, "draft")
    model.save(draft / "model.zip")  # keeps weights optimizer parameter module
    if hasattr(model, "replay_buffer"):
        model.save_replay_buffer(draft / "buffer.pkl")  # keeps replay-buffer
    if model.get_vec_normalize_env():
        model.get_vec_normalize_env().save(draft / "normalize.pkl")  # keeps normaliser
    for path in draft.iterdir():
        with path.open("r+b") as file:
            os.fsync(file.fileno())
    draft.rename(Path(folder, f"saved-{time.time_ns()}"))
    for old in sorted(Path(folder).glob("saved-*"))[:-2]:
        shutil.rmtree(old)

def resume(model, folder):
    for newest in sorted(Path(folder).glob("saved-*"))[-1:]:
        env = model.get_env()
        if model.get_vec_normalize_env():
            env = VecNormalize.load(newest / "normalize.pkl", env.venv)  # keeps normaliser
        model = type(model).load(newest / "model.zip", env)  # keeps weights optimizer parameter module
        if hasattr(model, "replay_buffer"):
            model.load_replay_buffer(newest / "buffer.pkl")  # keeps replay-buffer
    return model

def train(model, total_steps, callback):
    model.learn(total_steps - model.num_timesteps, callback, reset_num_timesteps=False)  # keeps counter schedule"""  # noqa: E501


class Framework(Knowledge):
    package, modules = "stable_baselines3", ("stable_baselines3",)

    def remedy(self, problem: str, frameworks: Set[str]) -> str | None:
        return snippets.advice(SNIPPET, problem) if "sb3" in frameworks else None
