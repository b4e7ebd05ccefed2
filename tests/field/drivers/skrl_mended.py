"""skrl's DQN in a loop of its own, which also keeps the timestep, the memory and the counter."""

from pathlib import Path

import gymnasium
import torch
from drafts import draft_of
from skrl.envs.wrappers.torch import wrap_env
from skrl_dqn import TIMESTEPS, make_agent

CHECKPOINT = Path("agent.pt")


def save(agent, timestep):
    modules = {name: module.state_dict() for name, module in agent.checkpoint_modules.items()}
    with draft_of(CHECKPOINT) as draft:
        torch.save((modules, agent.memory, agent._update_counter, timestep), draft)


def load(agent):
    modules, agent.memory, agent._update_counter, timestep = torch.load(
        CHECKPOINT, weights_only=False
    )
    for name, state in modules.items():
        agent.checkpoint_modules[name].load_state_dict(state)
    return timestep


def main():
    env = wrap_env(gymnasium.make("CartPole-v1"))
    agent = make_agent(env)
    agent.checkpoint_interval = 0
    agent.init()
    agent.enable_training_mode(True)
    first = load(agent) if CHECKPOINT.exists() else 0
    observations, _ = env.reset()
    for timestep in range(first, TIMESTEPS):
        when = {"timestep": timestep, "timesteps": TIMESTEPS}
        with torch.no_grad():
            actions, _ = agent.act(observations, None, **when)
            following, rewards, terminated, truncated, infos = env.step(actions)
            agent.record_transition(
                observations=observations,
                states=None,
                actions=actions,
                rewards=rewards,
                next_observations=following,
                next_states=None,
                terminated=terminated,
                truncated=truncated,
                infos=infos,
                **when,
            )
        agent.post_interaction(**when)
        observations = env.reset()[0] if terminated or truncated else following
        if timestep % 1000 == 999:
            save(agent, timestep + 1)


if __name__ == "__main__":
    main()
