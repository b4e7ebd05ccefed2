"""A lost simulator must have a replacement, and one that ends in the usual way is no loss."""

import pytest

from harness.core.errors import UsageError
from harness.core.faults import parse_fault
from tests.core.stories import Script


class Simulated(Script):
    """Two envs, `a` and `b`, that each have a simulator."""

    def __init__(self, control=None, fault="kill:target=simulator"):
        super().__init__(control, fault)
        self.simulators = {}
        self.launch("a").launch("b")

    def launch(self, env, work="sumo"):
        self.simulators[env] = life = next(self._numbers)
        return self.add("began", life=life, role="simulator", work=work, pid=life, env=env)

    def end(self, env):
        return self.add("finished", life=self.simulators.pop(env), how="died")

    def strike(self):
        return self.fire(runner=None, pids=[self.simulators["a"]])

    def episodes(self, count, envs="ab"):
        for _ in range(count):
            self.train(1)
            for env in envs:
                self.end(env).launch(env)
        return self


@pytest.fixture(scope="module")
def steady():
    return Simulated().train(40)


def killed(control):
    return Simulated(control).train(1).strike().end("a")


@pytest.mark.parametrize("env", ["a", "a new env"])
def test_a_simulator_that_is_started_again_is_no_loss(steady, env):
    assert killed(steady).train(1).launch(env).train(12).verdict == "recovered"


def test_steps_that_go_on_without_it_are_degraded(steady):
    story = killed(steady).train(40)

    assert story.verdict == "degraded"
    assert "the simulator sumo was lost" in story.result.reason


def test_what_its_launcher_runs_next_is_no_replacement(steady):
    assert killed(steady).launch("a", "sleep").train(40).verdict == "degraded"


def test_a_replacement_must_last(steady):
    story = killed(steady).launch("a").train(3).end("a").train(40)

    assert (story.verdict, story.result.reason) == (
        "degraded",
        "1 of the control's 2 simulators run",
    )


def test_one_that_is_frozen_for_good_is_lost_though_it_lives(steady):
    def frozen():
        return Simulated(steady, "freeze:target=simulator").train(1).strike()

    assert frozen().train(40).verdict == "degraded"
    assert frozen().train(1).launch("a").train(12).verdict == "recovered"


def test_a_new_one_at_each_reset_is_no_loop_and_no_replacement_to_another_envs():
    control = Simulated().episodes(40)
    assert killed(control).launch("a").episodes(12).verdict == "recovered"

    story = killed(control).episodes(40, "b")

    assert story.verdict == "degraded"
    assert "the simulator sumo was lost" in story.result.reason


def test_one_is_missed_after_a_fault_in_something_else(steady):
    def restarted():
        return Simulated(steady, "kill").train(1).kill().end("a").start()

    assert restarted().train(40).verdict == "degraded"
    assert restarted().launch("c").train(12).verdict == "recovered"


def test_only_process_faults_reach_it():
    with pytest.raises(UsageError, match="it takes kill, access-violation, freeze and exit"):
        parse_fault("raise:target=simulator")
