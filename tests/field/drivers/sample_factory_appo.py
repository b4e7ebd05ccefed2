"""Sample Factory's APPO, in one process. The same command resumes it."""

import sys

import gymnasium
from sample_factory.cfg.arguments import parse_full_cfg, parse_sf_args
from sample_factory.envs.env_utils import register_env
from sample_factory.train import run_rl

TINY = [
    "--env=CartPole-v1",
    "--device=cpu",
    "--serial_mode=True",
    "--async_rl=False",
    "--num_workers=1",
    "--num_envs_per_worker=4",
    "--worker_num_splits=1",
    "--use_rnn=False",
    "--rollout=16",
    "--batch_size=64",
    "--save_every_sec=2",
    "--save_best_after=0",
    "--save_best_every_sec=1",
    "--encoder_mlp_layers=16",
]


def make_env(name, cfg=None, env_config=None, render_mode=None):
    return gymnasium.make(name)


def main():
    register_env("CartPole-v1", make_env)
    parser, _ = parse_sf_args(TINY)
    sys.exit(run_rl(parse_full_cfg(parser, TINY)))


if __name__ == "__main__":
    main()
