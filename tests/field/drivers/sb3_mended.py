"""Stable-Baselines3's SAC, with a callback that gives the zip its name after the other files."""

from pathlib import Path

from drafts import draft_of
from stable_baselines3 import SAC
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecNormalize

STEPS = 5_000_000
TINY = {"buffer_size": 5000, "batch_size": 16, "train_freq": 8, "policy_kwargs": {"net_arch": [16]}}


class Save(BaseCallback):
    def _on_step(self):
        if self.num_timesteps % 512 == 0:
            self.model.save_replay_buffer(f"buffer_{self.num_timesteps}.pkl")
            self.training_env.save(f"normaliser_{self.num_timesteps}.pkl")
            with draft_of(f"model_{self.num_timesteps}.zip") as draft:
                self.model.save(draft)
        return True


def main():
    env = make_vec_env("Pendulum-v1")
    if saved := [int(path.stem.removeprefix("model_")) for path in Path().glob("model_*.zip")]:
        env = VecNormalize.load(f"normaliser_{max(saved)}.pkl", env)
        model = SAC.load(f"model_{max(saved)}.zip", env)
        model.load_replay_buffer(f"buffer_{max(saved)}.pkl")
    else:
        model = SAC("MlpPolicy", VecNormalize(env), **TINY)
    model.learn(STEPS - model.num_timesteps, callback=Save(), reset_num_timesteps=False)


if __name__ == "__main__":
    main()
