"""What a fault-free run shows a script to be made of, and where a fault would cost it most."""

# msgspec evaluates the annotations, and Python 3.9 has no `|` for types.
# ruff: noqa: UP045
from __future__ import annotations

import re
from collections.abc import Collection
from pathlib import PurePath
from typing import Optional

import msgspec

from harness.core import pools
from harness.core.evidence import Evidence
from harness.core.history import events
from harness.core.roles import Save
from harness.core.timing import timing_of
from harness.core.units import parse_address

#: With no save to wait for, a fault strikes this long after the first step.
_UNDER_WAY = 1.5
#: The most saves that are looked through for one that follows the first.
_LONGEST_ROUND = 16
#: From here up are the ports that a system gives to a server that asks for any.
_CHOSEN_PORTS = 32768


class Checkpoint(msgspec.Struct, frozen=True):
    """The second save of one kind, of something learnt; or else the only one."""

    #: Its place among all the run's saves, from 1. None if it is the only one.
    number: Optional[int]
    paths: list[str]
    #: Of each file that can be torn, in the order of writing.
    sizes: list[int]
    #: How many renames it takes.
    renames: int
    #: Whether it lies under `--writable`, where every run would write.
    shared: bool
    #: Whether the process that wrote it has a handler for SIGTERM.
    handles_notice: bool
    size: int = 0
    #: The other notices that the process which wrote it handles, such as `USR1`.
    signals: list[str] = []


class Survey(msgspec.Struct, frozen=True, kw_only=True):
    #: The seconds until the first step, and from there to the last.
    startup: float
    seconds: float
    #: Whether the script came to its own end.
    ended: bool
    algorithm: Optional[str] = None
    #: Set if it trains in trials, apart from the driver. Below 0, there is no limit.
    failures_allowed: Optional[int] = None
    runners: int
    #: Whether the runners have processes other than the driver's.
    runners_apart: bool
    #: The process that makes the updates: `driver`, `runner`, or `apart`.
    learner: Optional[str] = None
    #: Whether another process of the command runs above the driver.
    supervised: bool = False
    packages: list[str] = []
    helpers: list[str] = []
    simulators: list[str] = []
    #: The addresses that its envs connect to; and those of them that no later run will have.
    connections: list[str] = []
    fleeting: list[str] = []
    #: How many saves training went on after.
    saves: int = 0
    checkpoint: Optional[Checkpoint] = None
    #: The moment to strike: so many steps of the first runner or of all, or updates, `after` this.
    after: Optional[str] = None
    runner_steps: int
    all_steps: int
    updates: int = 1
    #: A deadline that leaves the time to get there, if the usual one does not.
    deadline: Optional[float] = None
    #: Whether it steps no env, so that its updates count as steps.
    has_no_env: bool = False
    #: How the user's files were kept from the run.
    protection: Optional[str] = None

    @property
    def save_unseen(self) -> bool:
        """Whether it may yet save, later than it was watched for."""
        return not (self.saves or self.ended)

    @property
    def saves_for_all(self) -> bool:
        """Whether every run would save to the same place."""
        return bool(self.checkpoint and self.checkpoint.shared)

    @property
    def steps_in_one_place(self) -> bool:
        """Whether the driver is the only runner."""
        return self.runners == 1 and not self.runners_apart

    def is_like(self, short: Evidence) -> bool:
        """Whether a run that has only begun to train has the same kind of learner."""
        if not any(runner.steps.total for runner in pools.trainees(short)):
            return False
        other = survey_of(short, "")
        return (self.learner, self.algorithm) == (other.learner, other.algorithm)


def survey_of(control: Evidence, own_folder: str) -> Survey:
    """`own_folder` is what `{run}` stood for."""
    first, last = control.first_step or 0.0, control.steps.last
    runners = [runner for runner in pools.trainees(control) if runner.steps.total]
    drivers = {life.pid for life in control.lives("driver") if life.trains}
    stepping = {life.pid for life in pools.lives_of(runners)}
    learnt = _after_an_update(control)
    saves = [save for save in learnt if control.steps.after(save.ended or last)]
    second = _second_of_a_kind(saves)
    after, since, moment = _moment(control, saves, second)
    set_up, launched = control.first(events.SetUp), control.first(events.Launched)
    named, met = control.plan.workload.intercept, control.all(events.Connected)
    usual, needed = timing_of(control).deadline, 3 * (moment - first)
    return Survey(
        startup=round(first - (launched.t if launched else 0.0), 1),
        seconds=round(last - first, 1),
        ended=control.exited is not None,
        algorithm=set_up.algorithm if set_up else None,
        failures_allowed=next((e.max_failures for e in control.all(events.TrialMade)), None),
        runners=len([runner for runner in runners if not runner.spare]),
        runners_apart=bool(stepping - drivers) or len(drivers) > 1,
        learner=_learner(control, drivers, stepping),
        supervised=bool(launched and launched.pid and launched.pid not in drivers),
        packages=sorted(x for each in control.all(events.Imported) for x in each.to_import_ahead),
        helpers=_works(control, "helper", but=stepping - drivers),
        simulators=_works(control, "simulator"),
        connections=[named] if named else [each.address for each in met if not _is_fleeting(each)],
        fleeting=[each.address for each in met if _is_fleeting(each) and not named],
        saves=len(saves),
        checkpoint=_checkpoint(control, learnt[: second + 1], own_folder) if saves else None,
        after=after,
        runner_steps=max(1, runners[0].steps.between(since, moment)),
        all_steps=max(2, control.steps.between(since, moment)),
        updates=max(1, sum(tally.between(since, moment) for tally in control.updates.values())),
        has_no_env=control.plan.measured.progress == "updates",
        protection=next((each.protection for each in control.all(events.Protected)), None),
        deadline=round(usual + needed) if needed > usual else None,
    )


def _after_an_update(control: Evidence) -> list[Save]:
    """A save of first weights has nothing in it to lose."""
    snapshots = (
        snapshot.t for snapshot in control.all(events.State) if "weights" in snapshot.parts
    )
    began = min(snapshots, default=0.0)
    return [save for save in control.saves_of_training() if save.began > began]


def _second_of_a_kind(saves: list[Save]) -> int:
    """Its index. Where members or ranks save in turn, the second save is only another's first."""
    whole = [set(save.paths) for save in saves[:_LONGEST_ROUND]]
    uncounted = [{re.sub(r"\d+(?=\D*$)", "", path) for path in paths} for paths in whole]
    for kinds in (whole, uncounted):
        if kinds and kinds[0] in kinds[1:]:
            return kinds.index(kinds[0], 1)
    return 1


def _moment(control: Evidence, saves: list[Save], second: int) -> tuple[str | None, float, float]:
    """The event to count from, its time, and the time to strike."""
    first, last = control.first_step or 0.0, control.steps.last
    if saves:
        # After the second, there is also an older one to resume from by mistake.
        made = saves[: second + 1][-1].ended or 0.0
        later = (save.began for save in saves[second + 1 :])
        following = min(later, default=min(last, made + _UNDER_WAY))
        return "save", control.saves_of_training()[0].ended or 0.0, (made + following) / 2
    if iteration := control.first(events.Iteration):
        halfway = (iteration.t + (control.all(events.Iteration)[:2][-1].t)) / 2
        return "iteration", iteration.t, halfway
    return None, 0.0, first + min(_UNDER_WAY, (last - first) / 4)


def _learner(control: Evidence, drivers: set[int | None], stepping: set[int | None]) -> str | None:
    if not control.updates:
        return None
    pid = max(control.updates, key=lambda pid: control.updates[pid].total)
    return "driver" if pid in drivers else "runner" if pid in stepping else "apart"


def _works(control: Evidence, role: str, but: Collection[int | None] = ()) -> list[str]:
    return sorted({life.work for life in control.lives(role) if life.pid not in but})


def _is_fleeting(connection: events.Connected) -> bool:
    return connection.own and parse_address(connection.address)[1] >= _CHOSEN_PORTS


def _checkpoint(control: Evidence, saves: list[Save], own_folder: str) -> Checkpoint:
    save, names = saves[-1], list(control.saves)
    name = next(name for name in names if control.saves[name] is save)
    told = [event for event in control.all(events.Saved) if event.save == name][-1]
    number = names.index(name) + 1
    writable = [root for each in control.all(events.Protected) for root in each.writable]
    inside = [path for path in map(PurePath, save.paths) if path.is_relative_to(own_folder)]
    return Checkpoint(
        number=number if saves[1:] else None,
        paths=[str(path.relative_to(own_folder)) for path in inside] or save.paths,
        sizes=told.sizes or [save.size],
        renames=len(told.renames),
        shared=any(PurePath(path).is_relative_to(root) for path in save.paths for root in writable),
        handles_notice=told.handles_notice,
        size=save.size,
        signals=told.signals,
    )
