"""From results to findings, and to the page that shows them."""

import io

import attrs
import msgspec
import pytest

from harness.core.plan import Plan
from harness.explore.findings import findings_of
from harness.explore.summary import Summary, gate_of
from harness.explore.trials import trials_for
from harness.report import exploration, page, terminal
from harness.run.client import config
from tests.core.stories import Script
from tests.core.test_resumes import Learner, parts_at, struck
from tests.explore.test_planning import PLAIN, saving

ENDED = msgspec.structs.replace(PLAIN, ended=True)


@pytest.fixture(scope="module")
def told():
    pool, learner = Script().train(40), Learner().learn(40)
    return {
        "short": Script(pool).train(2).kill().train(60).result,
        "ended": Script(pool).train(2).kill().exit(1).result,
        "lost": struck(learner).restart(16, parts_at(16, optimizer=0)).learn(20).result,
        "fine": struck(learner).restart(16).learn(20).result,
    }


def found(survey, told, runs):
    results = [attrs.evolve(told[how], name=name) for name, how in runs.items()]
    trials = {trial.name: trial for trial in trials_for(survey)}
    return findings_of(survey, trials, results, lambda result: None), results


def test_runs_that_one_change_mends_are_one_finding_and_the_worst_comes_first(told):
    runs = {
        "runner-killed": "short",
        "runner-hangs": "short",
        "runner-raises": "short",
        "driver-killed": "lost",
        "pre-empted": "lost",
        "disk-full": "fine",
    }

    findings, _ = found(saving([100]), told, runs)

    assert [(finding.verdict, finding.runs) for finding in findings] == [
        ("regressed", ["driver-killed", "pre-empted"]),
        ("degraded", ["runner-killed", "runner-raises"]),
        ("degraded", ["runner-hangs"]),
    ]
    assert "time limit" in findings[2].change
    assert "time limit" not in findings[1].change


def test_a_script_that_never_saves_gets_that_as_its_one_finding(told):
    runs = {"driver-killed": "lost", "runner-killed": "ended", "low-memory": "ended"}

    [finding], _ = found(ENDED, told, runs)

    assert finding.reason.startswith("no checkpoint was seen before its end")
    assert finding.runs == list(runs)
    assert finding.change.splitlines()[-1].startswith("also watch each runner")


def test_a_torn_save_is_not_blamed_where_no_save_is_resumed_from():
    control = Learner().learn(40)
    anew = {"start": parts_at(0), "new": True}
    told = {
        "whole": struck(control).restart(0, **anew).learn(20).result,
        "torn": struck(control).save("/run/24.pt", whole=False).restart(0, **anew).learn(20).result,
    }

    both, _ = found(saving([100]), told, {"driver-killed": "whole", "killed-in-save": "torn"})

    assert [finding.runs for finding in both] == [["driver-killed", "killed-in-save"]]
    problems = [c["problem"] for how in told.values() for c in how.checks if "problem" in c]
    assert problems == ["resume", "torn"]


def test_a_learner_that_dies_in_a_save_and_is_not_replaced_is_a_lost_learner(told):
    survey = msgspec.structs.replace(saving([100]), learner="apart")

    [finding], _ = found(survey, told, {"killed-in-save": "short", "learner-killed": "short"})

    assert finding.change.startswith("watch each learner")


def test_a_run_that_failed_in_another_way_than_the_first_says_how(told):
    [finding], results = found(ENDED, told, {"runner-killed": "ended", "low-memory": "ended"})

    assert exploration.outcomes_of(finding, results) == {told["ended"].reason: finding.runs}
    assert exploration.outcomes_of(attrs.evolve(finding, reason=results[0].reason), results) == {
        "": finding.runs
    }


def test_users_text_stays_text_on_the_page_and_in_the_terminal(told):
    findings, results = found(saving([100]), told, {"driver-killed": "lost"})
    odd = "<b>\x1b[2J[bold]"
    summary = Summary([odd], [attrs.evolve(findings[0], reason=odd)], {odd: odd}, odd)

    exploration.show(terminal.console(text := io.StringIO()), summary, results)
    html = page.as_html(results, summary)

    assert text.getvalue().count("<b>\\x1b[2J[bold]") == html.count("&lt;b&gt;\\x1b[2J[bold]") == 5
    assert "lost optimizer: 16 steps before, 0 after" in " ".join(text.getvalue().split())


def test_the_gate_reads_back_as_the_same_runs(tmp_path):
    command = ["python", "C:\\my runs\\train.py", "it's", '"é"', "{run}"]
    plans = [
        Plan.of(
            name="one", faults=["kill:at=7"], command=command, restart=2, hold=1.5, cwd="{run}"
        ),
        Plan.of(name="two", faults=["kill", "kill:after=kill"], command=command, deadline=90),
    ]
    (path := tmp_path / "pyproject.toml").write_text(gate_of(plans), "utf-8")

    read = config.load(path)

    assert (
        list(read.request.workload.command),
        read.request.experiment.hold,
        read.request.workload.cwd,
    ) == (
        command,
        1.5,
        "{run}",
    )
    one, two = read.scenarios.values()
    assert (one.options["restart"], two.options["deadline"], tuple(map(str, two.faults))) == (
        2,
        90,
        plans[1].experiment.faults,
    )
