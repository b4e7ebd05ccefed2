"""Variables that a resume loses are found by their own names, and proved by restart trials."""

import itertools
import random
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from harness.core import thresholds
from harness.core.evidence import Evidence
from harness.core.history import events
from harness.core.plan import Plan
from harness.observer import helpers
from harness.observer.state import trial, values
from harness.observer.state.putting_back import at_the_next_turns, put_back
from harness.observer.state.variables import Variable, Walk
from harness.run import stored
from harness.run.supervisor import proofs

KILL = "kill:target=driver,at=100,after=save"
LATER_KILL = "kill:target=driver,at=500,after=save"


@pytest.fixture
def forgetting(training_check, script):
    def check(*names, **options):
        command = script("forgets", "{run}", *names)
        return training_check(KILL, command=command, restart=1, hold="3s", **options)

    return check


def learning(result):
    return next(check for check in result.checks if check["name"] == "learning")


def test_a_whole_resume_is_identical_with_no_word_from_the_learner(forgetting):
    result = forgetting(exact=True)

    assert (result.verdict, learning(result)["status"]) == ("recovered", "passed")
    assert (result.lost, result.reset, result.identical) == ([], [], True)
    assert result.compared["values"] > 5


@pytest.mark.skipif(sys.platform == "win32", reason="its notice is not SIGTERM")
def test_a_save_that_no_step_follows_is_compared_too(training_check, script):
    command = script("forgets", "{run}", "memory")

    result = training_check("preempt:at=500,after=save", command=command, restart=1, hold="2s")

    saved = next(each["before"] for each in result.lost if each["name"] == "agent.memory")
    history = stored.read(Path(result.history).parent)
    steps = [each for each in history if isinstance(each, events.Steps)]
    launches = Evidence.of(history).all(events.Launched)
    assert saved == sum(sum(each.counts.values()) for each in steps if each.t < launches[1].t)


def test_each_loss_that_changes_the_updates_is_proved_and_the_rest_is_only_listed(forgetting):
    result = forgetting("epsilon", "memory", "scores", "count", "step")

    lost = {each["name"]: each for each in result.lost}
    assert result.verdict == "regressed"
    assert set(lost) == {"agent.epsilon", "agent.memory", "rate.count", "step"}
    assert all(each["proved"] for each in lost.values())
    assert (lost["agent.memory"]["before"], lost["agent.memory"]["after"]) == (200, 0)
    assert lost["agent.epsilon"]["where"].startswith("forgets.py:")
    assert result.reset == [{"name": "agent.scores", "before": 200, "after": 0, "tried": True}]
    assert 'state["epsilon"] = agent.epsilon' in str(result.remedies)


def test_a_later_run_of_the_same_control_uses_the_proof(forgetting):
    results = [forgetting("epsilon"), forgetting("epsilon")]

    tried = [Evidence.of(stored.read(Path(x.history).parent)).last(events.Tried) for x in results]
    assert [each.by for each in tried] == [None, Path(results[0].history).parent.name]
    assert [(x["name"], x["proved"]) for x in results[1].lost] == [("agent.epsilon", True)]


def test_a_run_with_further_suspects_need_not_prove_the_known_ones_again(tmp_path):
    plan = Plan.of("run", baseline=str(tmp_path))
    tried = events.Tried(["epsilon", "limit"], ["scores"], far_ahead=["limit"])
    proofs.keep(plan, "first", ["epsilon", "limit", "scores"], tried)
    suspects = ["epsilon", "limit", "scores", "timer"]

    assert proofs.earlier(plan, suspects) is None
    assert proofs.proved_among(plan, suspects) == ["epsilon"]
    assert proofs.proved_among(plan.changed(resume=("--other",)), suspects) == []


def test_a_loss_can_be_allowed_by_a_pattern(forgetting):
    result = forgetting("memory", allow_loss="agent.mem*")

    assert (result.verdict, [each["name"] for each in result.lost]) == (
        "recovered",
        ["agent.memory"],
    )


@pytest.mark.parametrize(("words", "verdict"), [([], "recovered"), (["forgets"], "regressed")])
def test_weights_that_only_wander_are_known_by_their_checkpoint(
    training_check, script, words, verdict
):
    command = script("wanders", "{run}", *words)

    assert training_check(KILL, command=command, restart=1, hold="2s").verdict == verdict


@pytest.mark.parametrize(("use", "lost"), [("", []), ("acts", ["first"])])
def test_a_name_left_on_the_first_weights_is_lost_only_if_it_is_used(
    training_check, script, use, lost
):
    result = training_check(KILL, command=script("aliased", "{run}", use), restart=1, hold="3s")

    assert result.verdict == ("regressed" if lost else "recovered"), result
    assert [each["name"] for each in result.lost if each["proved"]] == lost


def test_a_start_from_scratch_is_seen(forgetting):
    result = forgetting("weights")

    assert (result.verdict, result.reason) == ("regressed", "training started again from scratch")


@pytest.mark.parametrize(("exact", "verdict"), [(False, "recovered"), (True, "regressed")])
def test_a_generator_that_starts_anew_is_a_warning_unless_the_resume_must_be_exact(
    forgetting, exact, verdict
):
    result = forgetting("rng", exact=exact)

    assert (result.verdict, result.identical) == (verdict, False)
    assert result.first_difference == "agent.weights"
    assert "rng" in learning(result)["reason"]
    assert learning(result)["status"] == ("failed" if exact else "warning")


@pytest.fixture
def forgetting_more(training_check, script):
    def check(*words):
        command = script("forgets_more", "{run}", *words)
        return training_check(LATER_KILL, command=command, restart=1, hold="3s")

    return check


def test_nothing_is_said_against_a_script_that_keeps_all(forgetting_more):
    result = forgetting_more()

    assert (result.verdict, learning(result)["status"]) == ("recovered", "passed")
    assert [check for check in result.checks if check["status"] == "warning"] == []
    assert (result.lost, result.reset) == ([], [])


@pytest.mark.parametrize(("more", "warns"), [([], ["seeds"]), (["one_seed"], [])])
def test_a_seed_is_warned_of_unless_the_script_gives_it_again_anyway(forgetting_more, more, warns):
    result = forgetting_more("env_rng", *more)

    assert [check["name"] for check in result.checks if check["status"] == "warning"] == warns


def test_a_generators_place_an_average_an_envs_level_and_a_limit_are_proved(forgetting_more):
    result = forgetting_more("row", "baseline", "level", "warm_until")

    lost = {each["name"].partition(".")[0] for each in result.lost if each["proved"]}
    assert (result.verdict, lost) == ("regressed", {"data", "baseline", "env", "warm_until"})


def test_trials_repeat_where_they_cannot_fork_and_the_seed_is_the_time(forgetting_more):
    result = forgetting_more("baseline", "rng", "threads")

    assert [(each["name"], each["proved"]) for each in result.lost] == [("baseline", True)]


def test_a_loss_does_not_pass_because_snapshots_are_costly(forgetting_more):
    result = forgetting_more("large", "baseline")

    assert result.verdict in ("regressed", "inconclusive")
    assert "baseline" in result.reason


def test_a_save_has_its_snapshot_though_the_first_was_costly(forgetting_more):
    result = forgetting_more("large")

    assert (result.verdict, result.identical) == ("recovered", True)


def test_a_trial_leaves_no_empty_folder_for_the_next_to_resume_from(forgetting_more):
    result = forgetting_more("baseline", "threads", "folders")

    assert [(each["name"], each["proved"]) for each in result.lost] == [("baseline", True)]


@pytest.mark.skipif(sys.platform != "linux", reason="a trial's memory is capped only on Linux")
def test_a_count_that_only_ends_training_is_lost(forgetting_more):
    result = forgetting_more("episodes")

    assert result.reason.endswith("lost episodes, which changes its updates later in training")


@pytest.mark.parametrize(
    ("now", "then"),
    [([7, 0, 0], [7, 2, 3]), ([0, 0, 0], [1, 2, 3]), ([7, 8, 0], [1, 2, 3])],
)
def test_a_buffer_that_is_being_filled_keeps_the_rows_of_this_start(now, then):
    buffer = np.array(now)

    put_back(Variable("buffer", buffer, None, None), np.array([1, 2, 3]))

    assert buffer.tolist() == then


@pytest.mark.parametrize("place", range(0, 9000, 1000))
def test_a_trial_sees_a_change_to_any_one_value_of_a_table(place):
    array, table = np.zeros(9000), dict.fromkeys(range(9000), 0.0)
    before = values.digest_of(array), values.digest_of(table)

    array[place + 1] = table[place + 1] = 0.5

    assert values.digest_of(array) != before[0]
    assert values.digest_of(table) != before[1]


@pytest.mark.parametrize("counter", [itertools.count(1), iter(range(200))])
def test_the_place_of_an_iterator_can_be_put_back_from_a_snapshot(counter):
    put_back(Variable("counter", counter, None, None), trial._like(counter, 129.0))

    assert values.sample_of(counter)[1] == [129]


@pytest.mark.parametrize(("ahead", "kind"), [(180, "clock"), (86400, "clock"), (10**8, "number")])
def test_a_deadline_by_the_time_of_day_is_a_clock(ahead, kind):
    assert values.sample_of(time.time() + ahead)[0] == kind


@pytest.mark.parametrize(
    "make", [np.random.default_rng, np.random.RandomState, random.Random], ids=lambda x: x.__name__
)
def test_a_generators_place_counts_its_draws(make):
    one, other = make(1), make(2)
    one.random()
    before = values.sample_of(one)[1]

    for _ in range(10):
        one.random()

    assert values.sample_of(one)[1] == [before[0] + 20, before[1]]
    assert abs(values.sample_of(other)[1][0] - before[0]) > thresholds.FEW_DRAWS


@pytest.mark.parametrize(
    "item", [lambda x: x, lambda x: (np.full(2, x), 0), lambda x: SimpleNamespace(sigma=x)]
)
def test_the_items_of_a_long_list_are_looked_into(item):
    assert values.contents_of([item(1.0)] * 40) != values.contents_of([item(2.0)] * 40)


def test_what_a_class_of_the_script_holds_is_seen_and_can_be_put_back(monkeypatch):
    monkeypatch.setattr(helpers, "is_own", lambda file: file == __file__)

    class Species:
        next_id = 7

        @property
        def name(self):
            raise AssertionError("a snapshot ran the script's own code")

    [found] = [each for each in Walk() if each.name.startswith("Species.")]
    put_back(found, 50)

    assert (found.name, found.value, Species.next_id) == ("Species.next_id", 7, 50)


def test_a_number_that_an_object_has_from_its_class_is_its_own_from_the_start(monkeypatch):
    class Course:
        lesson = 0

    monkeypatch.setattr(helpers, "is_own", lambda path: path == __file__)
    course = Course()

    [lesson] = (each for each in Walk(["course.lesson"]) if each.name == "course.lesson")
    put_back(lesson, 3)

    assert (lesson.value, course.lesson, Course.lesson) == (0, 3, 0)


def test_what_a_function_or_a_module_of_the_script_holds_is_seen(monkeypatch, tmp_path):
    (tmp_path / "schedules.py").write_text(
        "calls = 3\ndef rate(step, seen=[1]): ...\nrate.last = 0.5\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "schedules", raising=False)
    monkeypatch.setattr(helpers, "is_own", lambda file: file.startswith(str(tmp_path)))
    source = "from schedules import rate\nfound = {x.name: x.value for x in Walk(names)}"
    script = {"Walk": Walk, "names": ["calls", "rate.seen", "rate.last"]}

    exec(compile(source, str(tmp_path / "train.py"), "exec"), script)

    assert [script["found"][name] for name in script["names"]] == [3, [1], 0.5]


def test_the_action_that_an_env_is_given_is_no_variable(monkeypatch):
    class Env:
        def reset(self):
            self.level = 3
            return self

        def step(self, an_action):
            return [each.name for each in Walk()]

    # The frames of pytest hold more than one snapshot may visit.
    monkeypatch.setattr("harness.observer.state.variables._MOST_OBJECTS", 10**6)
    monkeypatch.setattr("harness.observer.state.variables._MOST_DEPTH", 2)

    names = Env().reset().step(1.5)

    assert "an_action" not in names
    assert any(name.endswith("self.level") for name in names)


def test_nothing_is_put_back_again_before_the_scripts_own_loop_turns():
    seen = []
    for turn in range(2):
        seen.append(f"turn {turn}")
        if not turn:
            at_the_next_turns(lambda: seen.append("put back"), 1.0)
            seen.append("end of turn")
    sys.settrace(None)

    assert seen[:3] == ["turn 0", "end of turn", "put back"]


@pytest.mark.skipif(sys.platform != "linux", reason="it starts warm")
def test_the_variables_of_a_warm_start_are_not_the_scripts(training_check, script):
    command = script("forgets", "{run}")

    result = training_check(KILL, command=command, restart=1, resume="again", warm=True)

    assert (result.verdict, bool(result.compared["values"])) == ("recovered", True)
    assert "job.words" not in Path(result.history).read_text()


def test_snapshots_leave_the_final_weights_the_same(training_check, script, tmp_path):
    bare = subprocess.check_output(script("forgets_more", str(tmp_path), "short"), text=True)

    command = script("forgets_more", "{run}", "short")
    result = training_check(KILL, command=command, restart=1, hold="120s")

    assert result.compared["values"]
    assert bare.strip() in Path(result.log).read_text()


@pytest.mark.parametrize("forgotten", [[], ["level"]])
def test_an_env_in_a_worker_is_compared_too(training_check, script, forgotten):
    command = script("forgets_in_a_worker", "{run}", *forgotten)

    result = training_check(LATER_KILL, command=command, restart=1, hold="3s")

    assert result.compared["processes"] == ["driver", "serve"]
    assert result.verdict == ("regressed" if forgotten else "recovered")
    assert ("env.level" in [each["name"] for each in result.lost]) is bool(forgotten)
