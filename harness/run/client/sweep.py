"""Tries a restart on each crash point of a script's saves."""

from __future__ import annotations

import concurrent.futures
import time
from collections.abc import Callable
from pathlib import Path

from harness.core.history import events
from harness.core.judge.table import PASSED
from harness.explore import outcomes
from harness.explore.crashes import Crashes, Tried
from harness.explore.outcomes import Restart
from harness.run.client.restarts import Restarts
from harness.run.recorder import LOG

#: With more than this in a save, it takes too long to build the image of each.
_FEW_POINTS = 300

_Running = dict["concurrent.futures.Future[Restart]", Tried]


def crashes_of(restarts: Restarts) -> Crashes:
    """The points to try, once a restart on whole files has shown which are checkpoints."""
    whole, read = restarts.whole(), restarts.read_shapes()
    if whole.verdict.verdict != PASSED:
        return Crashes(lack=f"a restart on whole files did not train: {whole.verdict.reason}")
    if not read and whole.evidence.all(events.Loading):
        return Crashes(lack="this host does not show which files a restart reads")
    if not read:
        return Crashes(lack="a restart reads none of the files that it wrote", reads_nothing=True)
    crashes = Crashes.of(restarts.log, read)
    if not crashes.tried:
        crashes.lack = "no second save was seen, or the disk had no room to keep one"
    return crashes


class Sweep:
    def __init__(self, restarts: Restarts, crashes: Crashes, told: Callable[[Tried], None]) -> None:
        """`told` is called when a point has its outcome."""
        self._restarts, self._crashes, self._told = restarts, crashes, told
        self._log = restarts.log

    def go_on(
        self, jobs: int, may_start: Callable[[], bool], interrupt: Callable[[], None]
    ) -> None:
        """Until no point waits, or no trial may start. Those under way are finished."""
        running: _Running = {}
        began = time.monotonic()
        with concurrent.futures.ThreadPoolExecutor(jobs) as pool:
            try:
                while (tried := self._next(running, jobs, may_start)) or running:
                    if tried:
                        image = tried.point.image(self._log)
                        running[pool.submit(self._restarts.on, image, saves=True)] = tried
                        continue
                    first = concurrent.futures.FIRST_COMPLETED
                    for future in concurrent.futures.wait(running, return_when=first).done:
                        self._ended(running.pop(future), future.result())
            except BaseException:
                interrupt()
                raise
            finally:
                self._crashes.seconds += time.monotonic() - began

    def _next(self, running: _Running, jobs: int, may_start: Callable[[], bool]) -> Tried | None:
        if len(running) >= jobs or not may_start():
            return None
        under_way = [each.point for each in running.values()]
        return next((each for each in self._crashes.waiting() if each.point not in under_way), None)

    def _ended(self, tried: Tried, restart: Restart) -> None:
        """It also stands for each point whose image is the same in all that it asked for."""
        self._crashes.trials += 1
        restarts, log, point = self._restarts, self._log, tried.point
        save, control = log.all_saves[point.save], restarts.control.evidence
        outcome = outcomes.outcome_of(restart, restarts.whole(), control, log, save)
        alike, drafts = [tried], log.drafts_of(save)
        own = [each for each in self._crashes.tried if each.point.save == point.save]
        for other in own if outcome[0] != outcomes.UNKNOWN else ():
            if other is tried:
                drafts = []
            elif other.outcome == outcomes.UNTRIED and (other.is_chosen or len(own) < _FEW_POINTS):
                alike += [other] * restart.stands_for(other.point.image(log), drafts)
        for each in alike:
            each.outcome, each.reason = outcome
            each.log = str(Path(restart.own_folder).with_name(LOG))
        self._told(tried)
