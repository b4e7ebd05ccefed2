"""skrl's DQN, with `checkpoint_interval` and `agent.load`. It resumes with --checkpoint FILE."""

import argparse

import gymnasium
import torch
from skrl.agents.torch.dqn import DQN, DQN_CFG
from skrl.envs.wrappers.torch import wrap_env
from skrl.memories.torch import RandomMemory
from skrl.models.torch import DeterministicMixin, Model
from skrl.trainers.torch import SequentialTrainer

TIMESTEPS = 10_000_000


class QNetwork(DeterministicMixin, Model):
    def __init__(self, **spaces):
        Model.__init__(self, **spaces)
        DeterministicMixin.__init__(self)
        self.layers = torch.nn.Sequential(
            torch.nn.Linear(self.num_observations, 32),
            torch.nn.ReLU(),
            torch.nn.Linear(32, self.num_actions),
        )

    def compute(self, inputs, role):
        return self.layers(inputs["observations"]), {}


def epsilon(timestep, timesteps):
    return max(0.05, 1 - timestep / 10_000)


def make_agent(env):
    spaces = {"observation_space": env.observation_space, "action_space": env.action_space}
    settings = DQN_CFG(
        batch_size=16, learning_starts=32, update_interval=4, exploration_scheduler=epsilon
    )
    settings.experiment.checkpoint_interval = settings.experiment.write_interval = 1000
    return DQN(
        models={"q_network": QNetwork(**spaces), "target_q_network": QNetwork(**spaces)},
        memory=RandomMemory(memory_size=20_000),
        cfg=settings,
        **spaces,
    )


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--checkpoint")
    options = parser.parse_args()
    env = wrap_env(gymnasium.make("CartPole-v1"))
    agent = make_agent(env)
    settings = {"timesteps": TIMESTEPS, "headless": True, "disable_progressbar": True}
    trainer = SequentialTrainer(env=env, agents=agent, cfg=settings)
    if options.checkpoint:
        agent.load(options.checkpoint)
    trainer.train()


if __name__ == "__main__":
    main()
