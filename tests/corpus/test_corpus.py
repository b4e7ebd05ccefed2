"""All of the corpus as it was stored, and a quick part of it live, with short times."""

import attrs
import pytest

from harness.core.evidence import Evidence
from harness.core.history import events
from harness.core.judge import verdict
from harness.core.result import summarise
from tests.corpus import recorded
from tests.corpus.cases import flaws, scripts

SCRIPTS = {script.path.stem: script for script in scripts()}
#: A stored history cannot show that these are still observed: tasks as runners, an env inside
#: another, and a driver that a Python or a shell starts again. Their twins differ only in verdict.
QUICK = ["async_tasks_ok", "nested_env_ok", "scheduler_ok", "shell_loop_ok"]
SHORT = ["--hold", "1s", "--deadline", "10s"]


def test_every_script_has_a_twin_with_another_truth():
    pairs = {name.rpartition("_")[0] for name in SCRIPTS}

    assert len(pairs) >= 15
    for pair in pairs:
        assert SCRIPTS[f"{pair}_ok"].truth == ["recovered"]
        bug = SCRIPTS[f"{pair}_bug"]
        assert "recovered" not in bug.truth or bug.warns


def test_each_known_flaw_is_of_named_scripts_and_one_survives_a_hang():
    named = {name for flaw in flaws() for name in flaw["scripts"]}

    assert named <= SCRIPTS.keys()
    assert not SCRIPTS["watchdog_ok"].has_flaw("runner-hangs", "degraded")


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("threads_ok", {"verdict": "degraded"}),
        ("threads_ok", {"checks": [{"name": "leaks", "status": "warning", "reason": "it leaks"}]}),
        ("torch_leak_bug", {"checks": []}),
        ("torch_optimizer_bug", {"lost": []}),
        ("torch_optimizer_bug", {"lost": [{"name": "optimizer"}, {"name": "schedule"}]}),
    ],
)
def test_a_wrong_detail_is_not_taken_for_right(name, change):
    run = attrs.asdict(summarise(recorded.read(name)))

    assert (SCRIPTS[name].is_right(run), SCRIPTS[name].is_right({**run, **change})) == (True, False)


@pytest.mark.parametrize("name", SCRIPTS)
def test_todays_checks_give_a_stored_history_its_truth(name):
    history = [event for event in recorded.read(name) if not isinstance(event, events.Verdict)]
    evidence = Evidence.of(history)

    judged = verdict.as_event(evidence, verdict.judge(evidence))

    assert SCRIPTS[name].is_right(attrs.asdict(summarise([*history, judged]))), judged.reason


@pytest.mark.parametrize("name", QUICK)
def test_the_verdict_is_the_truth(tmp_path, name):
    script = SCRIPTS[name]
    if reason := script.lack():
        pytest.skip(reason)

    run = script.check(tmp_path, *SHORT)

    assert script.is_right(run), run["reason"]
    assert not [check for check in run["checks"] if check["status"] == "warning"]


@pytest.mark.libraries
@pytest.mark.parametrize("name", ["jax_scratch_ok", "jax_scratch_bug"])
def test_and_so_it_is_with_jax(tmp_path, name):
    check_live(SCRIPTS[name], tmp_path)


@pytest.mark.rllib
@pytest.mark.parametrize("name", ["offline_flag_ok", "offline_flag_bug", "ranks_ok", "ranks_bug"])
def test_and_with_torch_and_no_env(tmp_path, name):
    check_live(SCRIPTS[name], tmp_path)


def check_live(script, out):
    if reason := script.lack():
        pytest.skip(reason)

    run = script.check(out, "--hold", "1s")

    assert script.is_right(run), run["reason"]


@pytest.mark.rllib
@pytest.mark.parametrize("name", ["rllib_timeout_ok", "rllib_timeout_bug", "tune_restore_ok"])
def test_and_so_it_is_on_ray(tmp_path, monkeypatch, name):
    if reason := SCRIPTS[name].lack():
        pytest.skip(reason)
    monkeypatch.setenv("HOME", str(tmp_path))

    run = SCRIPTS[name].check(tmp_path, "--warm")

    assert run["verdict"] in SCRIPTS[name].truth, run["reason"]
