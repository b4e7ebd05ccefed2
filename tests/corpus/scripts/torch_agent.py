"""A small torch agent that saves and resumes. Each word in `traits` changes one thing about it."""

import contextlib
import copy
import os
import signal
import sys
import time
from pathlib import Path

import torch
from common import PACE, make_env
from torch import nn

STEPS = 16  # In a rollout.
SAVE_EVERY = 8  # Rollouts.


class Policy(nn.Module):
    def __init__(self):
        super().__init__()
        self.body, self.head = nn.Linear(4, 16), nn.Linear(16, 2)
        self.register_buffer("mean", torch.zeros(4))
        self.register_buffer("count", torch.zeros(()))

    def observe(self, observation):
        self.count += 1
        self.mean += (observation - self.mean) / self.count

    def forward(self, observation):
        return self.head(torch.tanh(self.body(observation - self.mean)))


class Agent:
    def __init__(self, traits):
        torch.set_num_threads(1)
        self.traits, self.policy, self.rollouts = traits, Policy(), 0
        self.policy.body.requires_grad_("frozen" not in traits)
        self.optimizer = torch.optim.Adam(self.policy.parameters(), lr=1e-3)
        self.log_alpha = torch.zeros(1, requires_grad=True)
        self.alpha_optimizer = torch.optim.SGD([self.log_alpha], lr=1e-2)
        self.target = copy.deepcopy(self.policy)
        self.schedule = torch.optim.lr_scheduler.StepLR(self.optimizer, 20, 0.95)
        if "warm-restarts" in traits:
            self.schedule = torch.optim.lr_scheduler.CosineAnnealingWarmRestarts(self.optimizer, 15)
        self.env, self.warm_until = make_env(), 30 * ("warm-up" in traits)
        self.observation, _ = self.env.reset()
        self.draft = "agent.tmp"

    def rollout(self):
        seen, actions, falls = [], [], []
        for _ in range(STEPS):
            seen.append(torch.as_tensor(self.observation))
            with torch.no_grad():
                if seen[-1].isfinite().all():
                    self.policy.observe(seen[-1])
                actions.append(int(torch.rand(()) < self.policy(seen[-1]).softmax(-1)[1]))
            self.observation, reward, fell, truncated, _ = self.env.step(actions[-1])
            falls.append(reward - 5 * fell)
            if fell or truncated:
                self.observation, _ = self.env.reset()
            time.sleep(PACE)
        self.rollouts += 1
        return torch.stack(seen), torch.tensor(actions), torch.tensor(falls)

    def learn(self, seen, actions, rewards):
        chances = self.policy(seen).log_softmax(-1)
        loss = -(chances[range(STEPS), actions] * rewards).mean()
        if "skips-nan" in self.traits and not loss.isfinite():
            return
        (loss + self.log_alpha.sum()).backward()
        if "accumulates" in self.traits and self.rollouts % 4:
            return
        for optimizer in (self.optimizer, self.alpha_optimizer):
            optimizer.step()
            optimizer.zero_grad()
        self.schedule.step()
        if "target" in self.traits and self.rollouts % 10 == 0:
            self.target.load_state_dict(self.policy.state_dict())

    def state(self):
        parts = {name: getattr(self, name).state_dict() for name in ("policy", "optimizer")}
        return {**parts, "schedule": self.schedule.state_dict(), "log_alpha": self.log_alpha}

    def save(self):
        state, path = {**self.state(), "rollouts": self.rollouts}, Path("agent.pt")
        if "numbered" in self.traits:
            path = Path(f"agent-{self.rollouts}.pt")
        if "removes-first" in self.traits:
            path.unlink(missing_ok=True)
        if "keeps-previous" in self.traits and path.exists():
            path.replace("previous.pt")
        if "in-place" in self.traits:
            torch.save(state, path)
            return
        with contextlib.suppress(*[OSError, RuntimeError] * ("tolerant" in self.traits)):
            torch.save(state, self.draft)
            os.replace(self.draft, path)  # noqa: PTH105

    def resume(self):
        paths = sorted(Path().glob("agent*.pt"), key=lambda path: path.stat().st_mtime)
        newest_first = paths if "oldest" in self.traits else paths[::-1]
        for path in [*newest_first, *Path().glob("previous.pt")]:
            with contextlib.suppress(*[Exception] * ("catches" in self.traits)):
                return self.restore(torch.load(path))
        return None

    def restore(self, state):
        traits, self.rollouts = self.traits, state["rollouts"]
        self.warm_until += self.rollouts
        if "no-statistics" in traits:
            state["policy"].update(mean=torch.zeros(4), count=torch.zeros(()))
        self.policy.load_state_dict(state["policy"])
        if "no-optimizer" not in traits:
            self.optimizer.load_state_dict(state["optimizer"])
        if "no-schedule" not in traits:
            self.schedule.load_state_dict(state["schedule"])
        if "no-alpha" not in traits:
            self.log_alpha.data.copy_(state["log_alpha"].data)
        self.go_wrong(traits)

    def go_wrong(self, traits):
        if "rebinds" in traits:
            self.policy = copy.deepcopy(self.policy)
        if "never-warm" in traits:
            self.warm_until += 10**6
        if "wrong-type" in traits:
            for moments in self.optimizer.state.values():
                moments["exp_avg"] = moments["exp_avg"][:1]
        if "wrong-folder" in traits:
            self.draft = "missing/agent.tmp"
        if "done-already" in traits:
            sys.exit(0)


def main(*traits):
    agent, notices = Agent(traits), []
    if "no-resume" not in traits:
        agent.resume()
    if "on-notice" in traits:
        signal.signal(getattr(signal, "SIGBREAK", signal.SIGTERM), lambda *_: notices.append(1))
    if "marks-done" in traits:
        signal.signal(signal.SIGTERM, lambda *_: (Path("agent.pt").unlink(), sys.exit(0)))
    while not notices:
        batch = agent.rollout()
        if agent.rollouts >= agent.warm_until:
            agent.learn(*batch)
        if notices or agent.rollouts % SAVE_EVERY == 0:
            agent.save()
    if notices:
        sys.exit(143)
