"""Each snippet that advice quotes is seen to recover, and to regress without the quoted lines."""

import importlib
import importlib.util
import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import gymnasium
import numpy as np
import pytest

from harness.frameworks import snippets

TORN = "kill:on=save,at=3,offset=3"
NEEDS = {"torch": "torch", "sb3": "stable_baselines3"}


@pytest.fixture
def with_snippet(training_check, script, tmp_path):
    def check(framework, fault, without=()):
        if not importlib.util.find_spec(need := NEEDS.get(framework, "numpy")):
            pytest.skip(f"{need} is not installed")
        whole = importlib.import_module(f"harness.frameworks.{framework}.knowledge").SNIPPET
        lines = [
            f"{line[: line.index(line.strip())]}pass"
            if {*without} & {*snippets.kept_by(line)}
            else line
            for line in whole.splitlines()
        ]
        (path := tmp_path / "snippet.txt").write_text("\n".join([*lines, snippets.NOTICE]), "utf-8")
        command = script("snippet_user", framework, path, "{run}")
        # That script has a normaliser, and no learner.
        unchecked = ["learning"] * (framework == "gymnasium")
        return training_check(
            fault, command=command, restart=1, deadline="60s", allow_unchecked=unchecked
        )

    return check


@pytest.mark.parametrize(
    ("framework", "parts"),
    [
        ("gymnasium", ["normaliser:obs_rms"]),
        pytest.param(
            "torch", ["optimizer", "schedule", "parameter:log_alpha"], marks=pytest.mark.smoke
        ),
        pytest.param("sb3", ["replay-buffer", "normaliser:obs_rms"], marks=pytest.mark.smoke),
    ],
)
def test_the_quoted_lines_keep_their_parts(with_snippet, framework, parts):
    whole = with_snippet(framework, TORN)
    short = with_snippet(framework, TORN, without=[part.partition(":")[0] for part in parts])

    assert (whole.verdict, whole.lost, whole.remedies) == ("recovered", [], [])
    assert short.verdict == "regressed"
    snippet = importlib.import_module(f"harness.frameworks.{framework}.knowledge").SNIPPET
    advised = {name: remedy["text"] for remedy in short.remedies for name in remedy["for"]}
    assert {part: advised.get(part) for part in parts} == {
        part: snippets.advice(snippet, part) for part in parts
    }


def test_the_plain_snippet_survives_a_torn_save(with_snippet):
    assert with_snippet("numpy", TORN).verdict == "recovered"


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no SIGTERM to handle")
def test_the_lines_for_notice_lose_no_update(with_snippet):
    result = with_snippet("numpy", "preempt:at=15")

    assert (result.verdict, result.updates_lost) == ("recovered", 0)
    assert [check for check in result.checks if check["status"] == "warning"] == []


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks its workers")
def test_a_forked_worker_still_ends_when_it_is_told_to():
    worker = "multiprocessing.get_context('fork').Process(target=time.sleep, args=[20])"
    code = f"(w := {worker}).start(); time.sleep(0.5); w.terminate(); w.join(); print(w.exitcode)"
    script = f"import multiprocessing, os, signal, time\n{snippets.NOTICE}\n{code}"

    assert subprocess.check_output([sys.executable, "-c", script]).strip() == b"-15"


def test_the_normalisers_lines_save_plain_numbers_and_find_a_vector_envs():
    vector = pytest.importorskip("gymnasium.wrappers.vector")
    names, state = {"np": np}, {}
    exec(importlib.import_module("harness.frameworks.gymnasium.knowledge").SNIPPET, names)
    old, new = (vector.NormalizeObservation(gymnasium.make_vec("CartPole-v1", 2)) for _ in range(2))
    old.reset()

    names["save"](state, vector.RecordEpisodeStatistics(old))
    names["resume"](json.loads(json.dumps(state)), new)

    assert new.obs_rms.mean.tolist() == old.obs_rms.mean.tolist() != [0] * 4


@pytest.mark.smoke
def test_the_lines_for_stable_baselines3_suit_ppo_keep_two_saves_and_keep_the_budget(tmp_path):
    sb3 = pytest.importorskip("stable_baselines3")
    names = {"Path": Path, "os": os, "shutil": shutil, "time": time}
    exec(importlib.import_module("harness.frameworks.sb3.knowledge").SNIPPET, names)

    for total in (16, 32, 48):
        model = sb3.PPO("MlpPolicy", "CartPole-v1", n_steps=8, batch_size=8, n_epochs=1)
        model = names["resume"](model, tmp_path)
        names["train"](model, total, None)
        names["save"](model, tmp_path)

    assert (model.num_timesteps, len(list(tmp_path.iterdir()))) == (48, 2)
