"""The state machine of strikes, with made-up processes and no clock."""

import itertools
from types import SimpleNamespace

import pytest

from harness.core.faults import parse_fault
from harness.core.history import events
from harness.inject.host import Injection
from harness.run.supervisor import strikes
from harness.run.supervisor.strike import Caller, State, Strike
from harness.run.supervisor.strikes import Do, Order, Resume, SearchLogs

KILLED = Injection(fatal="was killed")
FROZEN = Injection(proof="was suspended")
RAISE = Injection(order={"order": "raise"})
EXIT = Injection(order={"order": "exit"}, fatal="exited")
HOARD = Injection(order={"order": "hoard"}, sign="low on memory")
STARVED = Injection(sign="bad_alloc")


def caller(pid=7, **how):
    return Caller(pid, answer=None, **how)


def processes(*pids):
    return [SimpleNamespace(pid=pid) for pid in pids]


class Firing:
    """One strike at a call of a runner, whose pid is 7."""

    def __init__(self, fault, machine=None):
        self.machine, self.caller = machine or strikes.Strikes(), caller()
        self.strike = Strike(0, parse_fault(fault), SimpleNamespace(runner="runner"))

    def tell(self, given):
        return self.machine.handle(self.strike, given)

    def found(self, *pids):
        return self.tell(strikes.Found(self.caller, processes(*pids or [7])))

    def injected(self, injection, *pids, **logs):
        assert self.found(*pids) == [Do.INJECT]
        return self.tell(strikes.Injected(injection, **logs))

    def order(self, **fields):
        return Order(self.caller, {**fields, "id": self.strike.number})


def fired(proof, pids=(7,), runner="runner", lasting=False):
    return events.Fired(0, proof, runner, lasting, 0.0, list(pids), None)


def obstacle(fault, why):
    return events.Obstacle(f"{parse_fault(fault)} could not be made: {why}")


def test_a_kill_is_recorded_only_once_its_victim_is_dead_and_nobody_answers_the_dead():
    kill = Firing("kill")

    assert kill.injected(KILLED) == [Do.AWAIT_DEATH]
    assert kill.machine.are_striking
    proof = fired("runner (pid 7) was killed")
    assert kill.tell(strikes.Died()) == [proof, Do.UNDO, Do.TRIGGER, Do.SET_MARKS]
    assert not kill.machine.are_striking
    assert kill.machine.by_number(kill.strike.number) is None


def test_a_caller_that_is_not_the_victim_goes_on_after_the_proof_and_its_new_marks():
    kill = Firing("kill:target=driver")
    kill.injected(KILLED, 1, 2)

    proof, *_, marks, last = kill.tell(strikes.Died())

    assert proof == fired("driver (pid 1 and 1 more) was killed", [1, 2], runner=None)
    assert (marks, last) == (Do.SET_MARKS, Resume(kill.caller))


def test_the_next_mark_is_set_before_an_order_is_given():
    fault = Firing("raise")

    assert fault.injected(RAISE)[:2] == [Do.SET_MARKS, fault.order(order="raise")]


def test_an_order_has_fired_when_its_victim_says_so_and_that_message_need_not_wait():
    fault = Firing("raise")

    assert not any(isinstance(each, (events.Fired, Resume)) for each in fault.injected(RAISE))
    assert not fault.machine.are_striking
    assert fault.machine.by_number(fault.strike.number) is fault.strike
    assert fault.tell(strikes.Proved("it raised"))[0] == fired("it raised")


def test_an_order_that_was_not_carried_out_is_an_obstacle():
    fault = Firing("nan")
    fault.injected(Injection(order={"order": "nan"}))

    assert fault.tell(strikes.Missed("no floats")) == [obstacle("nan", "no floats")]
    assert fault.tell(strikes.Proved("too late")) == []


def test_an_order_to_exit_is_proved_by_the_death():
    fault = Firing("exit")

    assert fault.injected(EXIT) == [Do.SET_MARKS, fault.order(order="exit"), Do.AWAIT_DEATH]
    assert fault.machine.are_striking
    assert fault.tell(strikes.Died())[0] == fired("runner (pid 7) exited")


def test_a_victim_that_must_obey_is_summoned_while_the_caller_goes_on():
    fault, driver = Firing("raise:target=driver"), caller(1)

    assert fault.found(1) == [Resume(fault.caller)]
    assert fault.machine.summoned() == {1: fault.strike}
    assert not fault.machine.are_striking
    assert fault.tell(strikes.Asked(driver)) == [Do.INJECT]
    assert fault.machine.summoned() == {}
    assert fault.tell(strikes.Injected(RAISE))[1].caller is driver


def test_a_process_that_is_summoned_twice_gets_the_earlier_fault_first():
    first = Firing("raise:target=driver")
    second = Firing("block:target=driver", first.machine)
    first.found(1)
    second.found(1)

    assert first.machine.summoned() == {1: first.strike}
    first.tell(strikes.Asked(caller(1)))
    assert first.machine.summoned() == {1: second.strike}


def test_a_system_call_is_let_go_even_if_its_process_was_the_victim():
    kill = Firing("kill:on=save")
    kill.caller = caller(can_obey=False)
    kill.injected(KILLED)

    assert not kill.strike.caller_obeys
    assert kill.tell(strikes.Died())[-1] == Resume(kill.caller)


def test_a_fault_with_a_duration_is_undone_when_its_time_is_up():
    freeze = Firing("freeze:for=2s")

    proof, wait, *_ = freeze.injected(FROZEN)
    freeze.strike.ends_at = 12.0

    assert (proof, wait) == (fired("runner (pid 7) was suspended", lasting=True), Do.START_TIMER)
    assert (freeze.machine.ending(11.9), freeze.machine.ending(12)) == ([], [freeze.strike])
    assert freeze.tell(strikes.TimeUp()) == [events.Ended(0, False), Do.UNDO]
    assert freeze.machine.ending(99) == []


def test_one_that_lasts_for_ever_is_not_undone():
    freeze = Firing("freeze:for=forever")

    proof, *rest = freeze.injected(FROZEN)

    assert (proof.lasting, rest) == (False, [Do.TRIGGER, Do.SET_MARKS, Resume(freeze.caller)])


def test_a_notice_ends_with_its_grace_and_not_by_the_timer():
    notice = Firing("preempt:grace=5s")

    assert notice.injected(Injection(proof="was sent SIGTERM", notice=True))[1] == Do.GIVE_GRACE
    assert notice.machine.ending(1e9) == []
    assert notice.tell(strikes.TimeUp(forced=True))[0] == events.Ended(0, True)


def test_what_a_power_cut_dropped_is_recorded_before_anything_is_triggered():
    cut = Firing("power-cut")
    cut.injected(KILLED)
    cut.strike.shortened, cut.strike.where = ["a.pt"], "; it dropped 3 bytes"

    actions = cut.tell(strikes.Died())

    assert actions[0].proof.endswith("was killed; it dropped 3 bytes")
    assert actions.index(events.Cut("a.pt", unsynced=True)) < actions.index(Do.TRIGGER)


@pytest.mark.parametrize("line", ["a worker was killed", None])
def test_a_runner_holds_its_memory_until_the_logs_have_been_searched(line):
    fault, holder = Firing("memory-pressure"), caller()

    search, *rest = fault.injected(HOARD, signs=2, is_first=False)

    assert (search, fault.order(order="hoard") in rest) == (SearchLogs(skip=2), True)
    assert (fault.machine.are_searching, fault.machine.are_striking) == (True, False)
    assert (fault.machine.holding(7), fault.machine.holding(8)) == (fault.strike, None)
    assert fault.tell(strikes.Asked(holder)) == []
    first, *_, last = fault.tell(strikes.Searched(line))
    proof = fired(f"runner (pid 7) ran short, and {line}")
    assert first == (
        proof if line else obstacle("memory-pressure", "the memory monitor killed no worker")
    )
    assert (last, fault.machine.are_searching) == (Resume(holder), False)


def test_training_goes_on_while_the_logs_of_a_starved_service_are_searched():
    fault = Firing("low-memory:target=raylet")

    assert fault.injected(STARVED, 3) == [SearchLogs(0), Do.SET_MARKS, Resume(fault.caller)]
    assert fault.machine.holding(3) is None
    [said] = fault.tell(strikes.Searched(None))
    assert "raylet (pid 3) logged no failure" in said.reason


def test_a_sign_from_before_the_first_fault_spoils_the_run():
    fault = Firing("memory-pressure")

    said, last = fault.injected(HOARD, signs=1, is_first=True)

    assert ("the machine is not quiet" in said.reason, last) == (True, Resume(fault.caller))


@pytest.mark.parametrize("why", ["there is no driver", None])
def test_with_no_victim_the_caller_goes_on(why):
    kill = Firing("kill:target=driver")

    actions = kill.tell(strikes.NotFound(kill.caller, why))

    assert actions == [obstacle("kill:target=driver", why)] * bool(why) + [Resume(kill.caller)]


@pytest.mark.parametrize("why", ["pid 7 lived on", None])
@pytest.mark.parametrize("was_injected", [False, True])
def test_a_failure_is_no_firing_and_lets_the_messages_through(why, was_injected):
    kill = Firing("kill")
    kill.injected(KILLED) if was_injected else kill.found()

    actions = kill.tell(strikes.Failed(why))

    assert actions == [obstacle("kill", why)] * bool(why) + [Resume(kill.caller)]
    assert not kill.machine.are_striking


def test_messages_wait_until_both_of_two_strikes_at_once_are_proved():
    one = Firing("kill")
    other = Firing("kill:on=save", one.machine)
    one.injected(KILLED)
    other.found()

    one.tell(strikes.Died())

    assert one.machine.are_striking


def test_a_save_is_struck_once_at_its_point_though_two_threads_reach_it():
    kill, late = Firing("kill:on=save,offset=100"), caller()

    aimed = kill.tell(strikes.Saving(kill.caller, 100))

    assert aimed == [Do.SET_MARKS, kill.order(order="tear", offset=100, before=None)]
    assert kill.found() == [Do.INJECT]
    assert kill.tell(strikes.Found(late, processes(7))) == [Resume(late)]
    assert kill.strike.caller is kill.caller


def test_a_save_that_ends_before_its_point_is_an_obstacle():
    kill = Firing("kill:on=save")
    kill.tell(strikes.Saving(kill.caller, 100))

    assert kill.tell(strikes.Missed("too short")) == [obstacle("kill:on=save", "too short")]


@pytest.mark.parametrize(
    ("fault", "injection"),
    [("kill", KILLED), ("exit", EXIT), ("freeze:for=1s", FROZEN), ("memory-pressure", HOARD)],
)
def test_in_any_order_of_inputs_it_fires_at_most_once_and_no_caller_is_let_go_twice(
    fault, injection
):
    inputs = [
        lambda: strikes.Found(caller(), processes(7)),
        lambda: strikes.Injected(injection),
        lambda: strikes.Proved("seen"),
        lambda: strikes.Failed("why"),
        lambda: strikes.Searched("line"),
        strikes.Died,
        strikes.TimeUp,
    ]
    for order in itertools.permutations(inputs, 3):
        firing = Firing(fault)
        firing.found()
        actions = [action for make in order for action in firing.tell(make())]

        let_go = [each.caller for each in actions if isinstance(each, (Order, Resume))]
        assert len(let_go) == len(set(let_go))
        assert sum(isinstance(each, events.Fired) for each in actions) <= 1
        is_live = firing.machine.by_number(firing.strike.number) is not None
        assert is_live == (firing.strike.state is not State.DONE)
