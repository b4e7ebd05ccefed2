"""The PPO of rl_games, with an agent that keeps its rate, and renames each save into place."""

import argparse

import torch
from drafts import draft_of
from rl_games.algos_torch.a2c_continuous import A2CAgent
from rl_games_ppo import make_runner


class Agent(A2CAgent):
    def save(self, stem):
        with draft_of(f"{stem}.pth") as draft:
            torch.save(self.get_full_state_weights(), draft)

    def set_full_state_weights(self, weights, set_epoch=True):
        super().set_full_state_weights(weights, set_epoch)
        self.last_lr = self.optimizer.param_groups[0]["lr"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--checkpoint")
    runner = make_runner()
    runner.algo_factory.register_builder("a2c_continuous", Agent)
    runner.run({"train": True, "checkpoint": parser.parse_args().checkpoint})
