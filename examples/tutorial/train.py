"""A policy gradient on two CartPole processes. It saves and resumes, but not well enough."""

from pathlib import Path

import gymnasium
import torch

CHECKPOINT = Path("agent.pt")


def save(model, optimizer, update):
    state = {"model": model.state_dict(), "optimizer": optimizer.state_dict(), "update": update}
    torch.save(state, CHECKPOINT)


def resume(model, optimizer):
    if not CHECKPOINT.exists():
        return 0
    state = torch.load(CHECKPOINT)
    model.load_state_dict(state["model"])
    optimizer.load_state_dict(state["optimizer"])
    return state["update"]


def step(envs, actions):
    envs.step_async(actions.numpy())
    return envs.step_wait()


def learn(model, optimizer, envs, observations, epsilon):
    loss, trace = 0, 0
    for _ in range(32):
        policy = model(torch.as_tensor(observations)).softmax(-1)
        choice = torch.distributions.Categorical((1 - epsilon) * policy + epsilon / 2)
        actions = choice.sample()
        observations, _, fell, _, _ = step(envs, actions)
        trace = 0.9 * trace + choice.log_prob(actions)
        loss += (trace * torch.as_tensor(fell)).sum()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    return observations


def main():
    torch.set_num_threads(1)
    envs = gymnasium.make_vec("CartPole-v1", num_envs=2, vectorization_mode="async")
    model = torch.nn.Sequential(torch.nn.Linear(4, 32), torch.nn.Tanh(), torch.nn.Linear(32, 2))
    optimizer = torch.optim.Adam(model.parameters(), lr=0.003)
    epsilon = 0.9
    last_update = resume(model, optimizer)
    observations, _ = envs.reset()
    for update in range(last_update + 1, 100_001):
        observations = learn(model, optimizer, envs, observations, epsilon)
        epsilon = max(0.02, 0.99 * epsilon)
        if update % 20 == 0:
            save(model, optimizer, update)
            print("saved update", update)


if __name__ == "__main__":
    main()
