"""What counts as a secret in a command or an environment, and what is left alone."""

import shlex

import pytest

from harness.core.plan import Plan
from harness.core.secrets import Secrets

HEX = "5f1d7c0a9b3e48d2a6c4f08e7b1d3a59c2e6f4b0"


def shown(command, **environ):
    plan = Plan.of(name="run", command=shlex.split(command))
    return list(Secrets.of(plan, environ).masked_plan(plan).workload.command)


@pytest.mark.parametrize(
    ("command", "secret"),
    [
        ("train --wandb-key {} --lr 3", "hunter2"),
        ("train --token={}", "hunter2"),
        ("train --hf_token {}", "-hunter2"),
        ("train --password {}", "abc"),
        ("train --password {}", "123456"),
        ("train --password '{}'", "two words; & more"),
        ("train '--password={}'", "two words; & more"),
        ("train --apiKey {}", "geheim\N{LATIN SMALL LETTER U WITH DIAERESIS}"),
        ("train --key {}", HEX),
        ("train +logger.wandb.api_key={} seed=1", "hunter2"),
        ("env HF_TOKEN={} A=1 train", "hunter2"),
        ("env AWS_SECRET_ACCESS_KEY={} train", "/k3Jd+" + "a/B" * 11 + "x"),
        ("docker run --env HF_TOKEN={} image", "hunter2"),
        ("docker run --env=HF_TOKEN={} image", "hunter2"),
        ("srun --export=ALL,HF_TOKEN={},A=1 train", "hunter2"),
        ("sh -c 'HF_TOKEN={} python train.py'", "hunter2"),
        ("bash -lc 'export HF_TOKEN={}; train'", "hunter2"),
        ("sh -c 'train --token {}&& echo done'", "hunter2"),
        ("""sh -c 'train --password "{}" --lr 3'""", "two words"),
        ("sh -c 'train --password {} --lr 3'", r"a\$b\ c"),
        ("sh -c 'wandb login {} && train'", HEX),
        ("train --db postgres://me:{}@host/runs", "p%40ss"),
        ("train --db redis://:{}@host:6379", "p@ss:1"),
        ("train --repo https://{}@host/repo.git", HEX),
        ("train --data 'https://host/a?token={}&part=1'", "hunter2"),
        ("""train --config '{{"api_key": "{}", "lr": 3}}'""", "hunter2"),
        ("train --header 'Authorization: Bearer {}'", "abc.def.ghi"),
        ("train {}", "hf_" + "aBc" * 11),
    ],
)
def test_a_secret_is_masked_and_the_rest_of_the_command_is_kept(command, secret):
    assert shown(command.format(secret)) == shlex.split(command.format("***"))
    assert shown(command.format("***")) == shlex.split(command.format("***"))


@pytest.mark.parametrize(
    "command",
    [
        "train --max-tokens 512 --tokenizer gpt2 --key reward",
        "train --max-token 4096 --eos-token '</s>' --obs-key pixels --sort_key=episode_return_mean",
        "train --use-auth-token --lr 3 --token true --pass forward",
        "train --token-file token.txt --credentials ~/keys.json --secret {run}/a",
        f"train --commit {HEX} --url http://me@host:5000/a@b",
        "sh -c 'HF_TOKEN=$HF_TOKEN train --wandb-key \"${KEY}\"'",
        "env TOKENIZERS_PARALLELISM=false PWD=/home/me train task-0123456789abcdef0123456789abcdef",
    ],
)
def test_ordinary_words_are_left_alone(command):
    assert shown(command) == shlex.split(command)


def test_the_secrets_of_the_environment_are_masked_in_any_text():
    environ = {"WANDB_API_KEY": HEX + "\r\n", "PROXY": "http://me:p%40ss@host", "USER": "someone"}

    masked = Secrets([], environ).masked({"lines": [f"\x1b[1m{HEX}", "someone, p@ss"], "count": 1})

    assert masked == {"lines": ["\x1b[1m***", "someone, ***"], "count": 1}


def test_a_secret_is_found_as_python_or_a_url_spells_it():
    secrets = Secrets(["--password", "a\\b/c"], {})

    assert secrets.masked(r"a\b/c ['a\\b/c'] ?p=a%5Cb%2Fc") == "*** ['***'] ?p=***"


def test_a_short_secret_spoils_no_other_words():
    secrets = Secrets(["--password", "a"], {"AWS_SECRET_ACCESS_KEY": "test", "USE_TOKEN": "1"})

    assert secrets.masked("a test in tests/, 1 of 2") == "a *** in tests/, 1 of 2"


def test_every_part_of_a_plan_that_the_user_words_is_masked():
    def plan(secret):
        settings = {"env_config": {"api_key": f"{secret}"}}
        plan = Plan.of(name="run", server=["serve", "--token", secret], settings=settings)
        return plan.changed(overrides=settings, writable=[f"ftp://me:{secret}@host"])

    assert Secrets.of(plan("hunter2"), {}).masked_plan(plan("hunter2")) == plan("***")
