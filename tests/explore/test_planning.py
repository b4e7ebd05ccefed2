"""From a control's history to the trials that are worth making."""

import attrs
import msgspec
import pytest

from harness.core.scenarios import Scenario
from harness.explore.agenda import Agenda
from harness.explore.crashes import Crashes
from harness.explore.survey import Checkpoint, Survey, survey_of
from harness.explore.trials import trials_for
from tests.core.stories import Script
from tests.core.test_resumes import Learner

PLAIN = Survey(
    startup=1, seconds=20, ended=False, runners=2, runners_apart=True, runner_steps=7, all_steps=14
)


def saving(sizes, renames=0, shared=False, number=2, **more):
    checkpoint = Checkpoint(number, ["a.pt"], sizes, renames, shared, False, **more)
    return msgspec.structs.replace(PLAIN, saves=5, after="save", checkpoint=checkpoint)


def tried(survey):
    return {trial.name: " + ".join(trial.faults) for trial in trials_for(survey) if not trial.lack}


def points(survey):
    return [fault.split(",")[-1] for fault in tried(survey).values() if "on=save" in fault]


def test_the_strike_comes_halfway_between_the_second_save_and_the_third():
    survey = survey_of(Learner().learn(10).evidence, "/run")

    assert (survey.runners, survey.saves, survey.checkpoint.number) == (1, 4, 2)
    assert (survey.checkpoint.paths, survey.checkpoint.shared) == (["16.pt"], False)
    # Saves are 8 updates and 160 steps apart, and the count starts at the first.
    assert (survey.after, survey.all_steps, survey.updates) == ("save", 240, 12)


@pytest.mark.parametrize(
    ("names", "number"),
    [
        ("a0 a1 a2 a3", 2),
        ("a0 a1 a0 a1", 3),
        ("a0-8 a1-8 a2-8 a0-16 a1-16", 4),
        ("a b c d", 2),
    ],
)
def test_a_save_is_struck_only_when_there_is_an_earlier_one_of_its_kind(names, number):
    control = Learner()
    control.saves = False
    for name in names.split():
        control.learn(1).save(f"/run/{name}.pt")

    assert survey_of(control.learn(1).evidence, "/run").checkpoint.number == number


def test_a_save_is_torn_wherever_it_goes_but_under_writable():
    def lacks_with(*writable):
        control = Learner().add("protected", protection="private-view", writable=writable).learn(10)
        return {t.name: t.lack for t in trials_for(survey_of(control.evidence, "/elsewhere"))}

    lacks = lacks_with("/run")

    assert lacks_with("/other")["killed-in-save"] is None
    assert "--writable" in lacks["killed-in-save"]
    assert lacks["disk-full"] == lacks["killed-in-save"]
    assert lacks["driver-killed"] is None


def test_a_save_at_the_very_end_is_none_to_resume_from():
    control = Learner()
    control.saves = False

    assert survey_of(control.learn(10).save("/run/last.pt").exit().evidence, "/run").saves == 0


def test_a_moment_that_takes_long_to_reach_gets_a_longer_deadline():
    control = Learner()
    control.saves = False
    for number in range(3):
        control.learn(20).save(f"/run/{number}.pt")

    assert survey_of(control.learn(1).evidence, "/run").deadline > 150
    assert survey_of(Script().train(10).evidence, "/run").deadline is None


@pytest.mark.parametrize(
    ("survey", "expected"),
    [
        (saving([100]), ["offset=50"]),
        (saving([10, 100]), ["offset=60"]),
        (saving([100], number=None), []),
    ],
)
def test_with_no_restart_trial_the_largest_file_is_torn(survey, expected):
    assert points(survey) == expected


def test_nothing_is_torn_if_a_restart_reads_no_file():
    crashes = Crashes(lack="a restart reads nothing", reads_nothing=True)

    lacks = {trial.name: trial.lack for trial in trials_for(saving([100]), crashes=crashes)}

    assert lacks["killed-in-save"] == lacks["disk-full"]
    assert lacks["disk-full"].startswith("a restart reads nothing")


def test_a_power_cut_comes_last():
    assert list(tried(saving([100])).items())[-1] == ("power-cut", "power-cut:at=14,after=save")


def test_one_process_that_never_saves_is_not_crashed_in_twenty_ways():
    alone = msgspec.structs.replace(PLAIN, runners=1, runners_apart=False, learner="driver")

    raises = ["runner-raises", "runner-raises-twice", "runner-raises-often"]
    assert list(tried(alone)) == ["driver-killed", *raises]


def test_every_role_is_killed_hung_and_made_to_raise():
    whole = msgspec.structs.replace(
        saving([100]),
        learner="apart",
        supervised=True,
        algorithm="PPO",
        simulators=["sumo"],
        connections=["127.0.0.1:9"],
    )

    faults = tried(whole)

    roles, ways = ("runner", "learner", "driver"), ("killed", "hangs", "raises")
    assert {f"{role}-{way}" for role in roles for way in ways} <= set(faults)
    assert list(faults)[:3] == ["driver-killed", "pre-empted", "killed-in-save"]
    assert faults["runner-killed"] == "kill:at=7,after=save"
    assert faults["simulator-hangs"] == "freeze:target=simulator,at=14,after=save"
    assert faults["connection-refused"] == "refuse:on=step,at=14,after=save"
    for name, text in faults.items():
        assert Scenario.of(*text.split(" + "), name=name).faults


def test_a_tuner_is_not_asked_to_raise_nor_to_fail_more_than_it_allows():
    def names(allowed):
        return set(tried(msgspec.structs.replace(saving([100]), algorithm="PPO", **allowed)))

    plain, few, endless = map(names, [{}, {"failures_allowed": 2}, {"failures_allowed": -1}])

    assert plain - few == {"driver-raises", "runner-killed-often"}
    assert plain - endless == {"driver-raises"}


def killed(**fields):
    result = Script(Script().train(40)).train(2).kill().exit(1).result
    return attrs.evolve(result, name="runner-killed", **fields)


def test_a_second_fault_waits_for_a_recovery_to_strike_in():
    agenda = Agenda(trials_for(PLAIN), ["workers"], lambda trial: None)
    names = [trial.name for trial in agenda.trials]
    second = names.index("runner-killed-twice")

    def after(verdict):
        return {names.index("runner-killed"): killed(verdict=verdict, checks=[])}

    assert [agenda.may_start(second, x) for x in ({}, after("crashed"), after("recovered"))] == [
        False,
        False,
        True,
    ]
    left = agenda.not_tried(after("crashed"), "no time")
    assert left["runner-killed-twice"].startswith("runner-killed was not recovered, so no fault")
    assert left["runner-hangs"] == "no time"
    assert not {"runner-killed", "disk-full"} & set(left)


@pytest.mark.parametrize(("look", "starts"), [({"suspected": "9 pipes"}, True), ({}, False)])
def test_a_worker_is_killed_often_only_to_confirm_a_leak(look, starts):
    agenda = Agenda(trials_for(PLAIN), ["workers"], lambda trial: None)
    names = [trial.name for trial in agenda.trials]
    first = killed(verdict="recovered", checks=[{"name": "leaks", **look}])
    results = {names.index("runner-killed"): first}

    assert agenda.may_start(names.index("runner-killed-often"), results) == starts
    reason = agenda.not_tried(results, "no time")["runner-killed-often"]
    assert reason == ("no time" if starts else "runner-killed showed no sign of leaks")


def test_what_the_host_cannot_make_is_listed_with_the_reason():
    def lack(trial):
        return "no /dev/full" if trial.name == "disk-full" else None

    agenda = Agenda(trials_for(saving([100])), ["resources"], lack)

    assert [trial.name for trial in agenda.trials] == ["low-memory"]
    assert agenda.not_tried({}, "no time")["disk-full"] == "no /dev/full"


def test_a_connection_is_struck_unless_its_port_will_be_another_next_time():
    control = Script().add("connected", address="127.0.0.1:8813", own=True)
    control.add("connected", address="127.0.0.1:45123", own=True).train(10)

    trials = trials_for(survey_of(control.evidence, "/run"))

    assert [trial.intercept for trial in trials if "network" in trial.groups] == [
        "127.0.0.1:8813"
    ] * 3
