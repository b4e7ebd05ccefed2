"""Runs that end together, and each need a longer control."""

import threading
from concurrent.futures import ThreadPoolExecutor

from harness.core.plan import Plan, Reach
from harness.run.client import controls
from tests.core.stories import Script
from tests.run.waiting import wait_for

PLAN = Plan.of(name="any", command=["train"])


def test_those_that_wait_share_the_next_control_and_hold_up_no_other(monkeypatch, tmp_path):
    asked, may_end = [], threading.Event()

    def made(set_up, plan, reach, carry_out):
        asked.append(reach.seconds)
        assert reach.seconds < 5 or may_end.wait(30)
        story = Script().train(reach.seconds + 1).add("verdict", verdict="passed", reason="")
        return controls.Control(tmp_path, story.evidence)

    monkeypatch.setattr(controls._Shared, "make", made)
    shared = controls.Controls()

    def ask(seconds):
        return shared.reaching(PLAN, Reach(seconds=seconds), None)

    short = ask(1)
    with ThreadPoolExecutor(3) as pool:
        futures = [pool.submit(ask, 5)]
        wait_for(lambda: asked == [1, 5], 30)
        futures += [pool.submit(ask, seconds) for seconds in (10, 20)]
        wait_for(lambda: len(shared._of(PLAN).wanted) == 2, 30)
        assert ask(1) is short
        may_end.set()

    assert asked == [1, 5, 20]
    assert futures[1].result() is futures[2].result()
