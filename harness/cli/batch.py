"""One command's runs, which share their controls and one display, and stop together."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from harness.cli import hangup
from harness.core.history import Event
from harness.core.judge.table import VERDICTS
from harness.core.plan import Plan, Reach
from harness.core.result import Result
from harness.report.progress import Progress
from harness.run.client import grid
from harness.run.client.advice import advised
from harness.run.client.checker import Checker, Follower
from harness.run.client.controls import Control
from harness.run.cluster import Cluster


class Batch:
    def __init__(self, root: Path, cluster: Cluster | None, keeps_all_files: bool) -> None:
        self._root, self._cluster = root, cluster
        self.checker, self.progress = Checker(root, keeps_all_files), Progress()

    def say(self, line: str) -> None:
        self.progress.say(line)

    def interrupt(self) -> None:
        self.checker.interrupt()
        if self._cluster:
            self._cluster.interrupt()

    def control(self, plan: Plan, reach: Reach, why: str, follower: Follower) -> Control:
        with self.progress.following(f"a fault-free run, {why}", named=True) as show:

            def follow(event: Event) -> None:
                follower(event)
                show(event)

            try:
                return self.checker.control(plan, reach, follow)
            except KeyboardInterrupt:
                self.interrupt()
                raise

    def carry_out(
        self,
        plans: Sequence[Plan],
        results: dict[int, Result],
        room: grid.Room,
        *,
        advise: bool = False,
        ready: grid.Ready = lambda number: True,
        found: Callable[[Result], None] = lambda result: None,
    ) -> None:
        """Run each plan that has no result yet. `results` keeps what finished, whatever happens."""
        labels, progress, run = _labels(plans), self.progress, self.checker.run

        def cell(number: int, follower: Follower) -> Result:
            plan, label = plans[number], labels[number]
            with progress.following(label) as show:
                if self._cluster:
                    return self._cluster.run(
                        plan, self._root, lambda said: progress.say(f"{label}: {said}")
                    )

                def follow(event: Event) -> None:
                    follower(event)
                    show(event)

                result = run(plan, follow)
                return advised(plan, result, lambda p: run(p, follow)) if advise else result

        missing = [number for number in range(len(plans)) if number not in results]
        cells = grid.run_cells(missing, cell, room, self.interrupt, ready)
        with contextlib.closing(cells):
            for number, result in cells:
                results[number] = result
                is_one = len(result.expected) < len(VERDICTS) and result.verdict != "recovered"
                meant = ", as expected" * (result.as_expected and is_one)
                done = f"[{len(results)}/{len(plans)}]"
                progress.say(f"{done} {labels[number]}: {result.verdict}{meant}")
                found(result)


@contextlib.contextmanager
def started(
    root: Path, of_a_script: bool, cluster: Cluster | None = None, keeps_all_files: bool = True
) -> Iterator[Batch]:
    batch = Batch(root, cluster, keeps_all_files)
    with hangup.as_ctrl_c(), batch.progress, contextlib.closing(batch.checker):
        if of_a_script:
            batch.progress.say(
                "Each run really starts your script, but is not allowed to change your files."
            )
        try:
            yield batch
        except KeyboardInterrupt:
            batch.interrupt()
            raise


def in_order(results: Mapping[int, Result]) -> list[Result]:
    return [results[number] for number in sorted(results)]


def _labels(plans: Sequence[Plan]) -> list[str]:
    varied = len({plan.workload.profile for plan in plans}) > 1
    return [
        f"{p.name}, {p.workload.profile}" if varied and p.workload.profile else p.name
        for p in plans
    ]
