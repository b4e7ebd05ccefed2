"""An option means the same as a flag, a key and a keyword, and a run's command line repeats it."""

import shlex
import sys
from pathlib import Path

import attrs
import pytest
import tomli_w

from harness.cli import check, runs
from harness.core.options import OPTIONS
from harness.core.plan import Experiment, Measured, Plan, Reach, Workload
from harness.core.scenarios import Scenario
from harness.run.client import config
from harness.run.client.keywords import plan_of

SHARED = {
    "profile": "ignore",
    "overrides": {"sample_timeout_s": 10},
    "deadline": "90s",
    "hold": 1.5,
    "restart": 3,
    "allow_loss": ["optimizer", "agent.memory*"],
    "allow_unchecked": "learning",
    "writable": ["my data"],
    "guard": True,
    "warm": False,
}
BUILT_IN = {**SHARED, "runners": 0, "client": "plain"}
SCRIPT = {
    **SHARED,
    "command": [sys.executable, "train.py", "my run"],
    "resume": "--from {newest:*.pt}",
    "cwd": "{run}",
    "intercept": "127.0.0.1:5000",
    "server": [sys.executable, "serve.py"],
    "exact": True,
}


def test_every_option_is_tried_here():
    assert {*BUILT_IN, *SCRIPT} == set(OPTIONS)


@pytest.mark.parametrize("given", [BUILT_IN, SCRIPT], ids=["built-in", "script"])
def test_keywords_keys_and_flags_give_the_same_plan(given, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = {OPTIONS[name].key: value for name, value in given.items()}
    Path("own.toml").write_text(tomli_w.dumps({"tool": {"rl-harness": table}}), "utf-8")

    plan = plan_of("kill", **{OPTIONS[name].keyword: value for name, value in given.items()})

    assert plan.options().keys() == given.keys()
    assert config.load(Path("own.toml")).request.plan(Scenario.of("kill")) == plan
    flags = check.command.make_context("check", shlex.split(plan.command_line())[2:]).params
    asked = runs.read_options(flags)
    assert asked.request.plan(*asked.scenarios) == plan


def test_a_flag_replaces_what_a_scenario_has_and_adds_to_its_lists(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    own = {"faults": "kill", "restart": 2, "hold": 5, "allow-loss": "optimizer"}
    table = {"tool": {"rl-harness": {"hold": 9, "deadline": 7, "scenarios": {"own": own}}}}
    Path("pyproject.toml").write_text(tomli_w.dumps(table), "utf-8")
    words = ["--restart", "0", "--allow-loss", "schedule"]

    asked = runs.read_options(check.command.make_context("check", words).params)

    made = asked.request.plan(*asked.scenarios).experiment
    assert (made.restart, made.hold, made.deadline) == (0, 5, 7)
    assert set(made.allow_loss) == {"optimizer", "schedule"}


def test_a_misspelt_keyword_is_named():
    with pytest.raises(TypeError, match="'deadlin'; did you mean 'deadline'"):
        plan_of("kill", deadlin=5)


def test_no_two_parts_of_a_plan_have_a_field_of_the_same_name():
    parts = (Plan, Workload, Experiment, Measured)
    names = [name for part in parts for name in attrs.fields_dict(part)]

    assert len(names) == len(set(names))


def test_a_plan_is_stored_flat_under_the_names_of_format_1():
    plan = Plan.of("any", command=["train"], hold=2.0, pace=0.5, reach=Reach(adds_hold=True))

    stored = plan.as_json()

    assert (stored["command"], stored["hold"], stored["pace"]) == (["train"], 2.0, 0.5)
    assert stored["reach"]["lingers"] is True
    assert Plan.from_json(stored) == plan
