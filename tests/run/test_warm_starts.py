"""A warm start has made the imports of the frameworks that the script uses, and of no others."""

import contextlib
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from harness.core.history import events
from harness.core.plan import Reach
from harness.core.scenarios import Scenario
from harness.explore.survey import survey_of
from harness.frameworks.outside import warmed_for
from harness.run.client import grid
from harness.run.client.checker import Checker
from harness.run.client.request import Request
from harness.run.client.scouting import Scout
from harness.system import machine

SCRIPT = """
import runpy, sys
print("ready:", *sorted({"gymnasium", "numpy", "ray", "torch"} & set(sys.modules)))
runpy.run_path(sys.argv[1], run_name="__main__")
"""


@pytest.mark.skipif(not machine.CAN_FORK_WARM, reason="only Linux starts runs warm")
def test_what_a_cold_run_imported_is_ready_for_a_warm_one(tmp_path):
    command = [sys.executable, "-c", SCRIPT, str(Path(__file__).with_name("workers.py"))]

    def control(**how):
        plan = Request.of(command=command, **how).plan(Scenario.of("kill"))
        made = checker.control(plan, Reach(steps=5), lambda event: None)
        assert made.failure is None
        return made, (made.folder / "output.log").read_text("utf-8").splitlines()

    with contextlib.closing(Checker(tmp_path)) as checker:
        cold, said_cold = control()
        _, said_warm = control(warm=True, packages=survey_of(cold.evidence, "").packages)

    assert "ready:" in said_cold
    assert "ready: gymnasium numpy" in said_warm


@pytest.mark.parametrize(("variable", "ahead"), [("HF_HOME", False), ("WANDB_MODE", True)])
def test_a_library_is_not_imported_ahead_of_the_variable_that_sets_it_up(tmp_path, variable, ahead):
    script = f"""
import os, runpy, sys, types
os.environ["{variable}"] = "set by the script"
sys.modules["transformers"] = types.ModuleType("transformers")
runpy.run_path(sys.argv[1], run_name="__main__")
"""
    command = [sys.executable, "-c", script, str(Path(__file__).with_name("workers.py"))]
    plan = Request.of(command=command).plan(Scenario.of("kill"))

    with contextlib.closing(Checker(tmp_path)) as checker:
        made = checker.control(plan, Reach(steps=5), lambda event: None)

    assert ("transformers" in survey_of(made.evidence, "").packages) is ahead


@pytest.mark.skipif(not machine.CAN_FORK_WARM, reason="only Linux starts runs warm")
@pytest.mark.parametrize(
    ("start", "is_idle", "begun"), [(9.0, True, [("numpy",)]), (9.0, False, []), (1.0, True, [])]
)
def test_the_imports_begin_while_a_slow_starter_trains(monkeypatch, start, is_idle, begun):
    plans = []
    monkeypatch.setattr(grid, "has_an_idle_core", lambda seconds: is_idle)
    scout = Scout(SimpleNamespace(warm_up=plans.append), None, print, may_overlap=True)
    follow = scout._warming_up(Request.of(command=[sys.executable, __file__]))
    imported = events.Imported(["numpy"])
    imported.t = start

    for event in (imported, events.Saved("1", ["a.pkl"]), events.Saved("2", ["a.pkl"])):
        follow(event)

    assert [plan.workload.packages for plan in plans] == begun


def test_torch_is_prepared_before_what_would_import_it():
    order = [each.package for each in warmed_for(["ray", "stable_baselines3", "torch"])]

    assert order == ["torch", "ray", "stable_baselines3"]
