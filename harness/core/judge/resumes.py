"""Where training that started again came from: a checkpoint, nothing, or somewhere unseen.

Each component that has learnt state gets a snapshot as it starts, and at each save. Matching the
restarted state to an earlier snapshot shows which checkpoint was restored.
"""

from __future__ import annotations

import functools
import math

import attrs

from harness.core.evidence import Evidence
from harness.core.history import events
from harness.core.history.events import State
from harness.core.roles import Save
from harness.core.thresholds import SAME_SIZE

_AT_WORK = ("start", "next", "sample")


@attrs.frozen(eq=False)
class Resume:
    """A component takes over from another, or goes on after a load."""

    start: State
    #: The snapshots of the component that it follows, up to then.
    former: list[State]
    #: When the work was started again. Steps after that are no part of what was lost.
    again: float
    #: The snapshot whose state it has. None if it has none that was seen.
    origin: State | None = None
    from_scratch: bool = False

    @property
    def leads(self) -> bool:
        """Whether it has weights. Other components only go along with those that do."""
        return _has_weights(self.start)


def _has_weights(snapshot: State) -> bool:
    return snapshot.late or "weights" in snapshot.parts


def learners_at_work(run: Evidence) -> list[State]:
    """The snapshots of components with weights, taken as they made an update."""
    return [
        snapshot
        for snapshot in run.all(State)
        if snapshot.moment in _AT_WORK and _has_weights(snapshot)
    ]


def kept_its_weights(evidence: Evidence, resume: Resume) -> bool:
    """Whether only the optimizer is new: a worker's own, or one that the script often renews."""
    start, control = resume.start, evidence.control
    renews = start.pid == resume.former[-1].pid and start.shape in _routine(control)
    return _outlived(evidence, resume) or (renews and not (resume.origin or resume.from_scratch))


def _outlived(evidence: Evidence, resume: Resume) -> bool:
    """Shared weights live on in the driver, whatever becomes of a worker's optimizer."""
    drivers = [life for life in evidence.lives("driver") if life.born < resume.former[0].t]
    return resume.start.shared and any(life.ended > resume.start.t for life in drivers)


@functools.lru_cache(maxsize=4)
def _routine(control: Evidence | None) -> set[str]:
    """The shapes of the components that follow each other with no fault."""
    return {resume.start.shape for resume in _successions(control, 0.0)} if control else set()


def of(evidence: Evidence) -> list[Resume]:
    """Those since the first strike, but for what the script does anyway."""
    snapshots = len(evidence.all(State))
    return _of(evidence, evidence.control, snapshots) if evidence.firings else []


@functools.lru_cache(maxsize=4)
def _of(evidence: Evidence, control: Evidence | None, snapshots: int) -> list[Resume]:
    """The last two arguments tell the cache when the answer can have changed."""
    routine, troubles = _routine(control), _troubles(evidence)
    found = []
    for resume in _successions(evidence, evidence.struck):
        since = [t for t in troubles if _last_at_work(resume.former) < t < resume.start.t]
        if since or resume.start.shape not in routine:
            found.append(attrs.evolve(resume, again=max([resume.again, *since])))
    leaders = [_traced(evidence, resume) for resume in found if resume.leads]
    followers = [
        _beside(evidence, resume, leaders)
        for resume in found
        if not (resume.leads or _is_loaded_later(evidence, resume))
    ]
    return [resume for resume in (*leaders, *followers) if not _is_unmoved(resume)]


def _is_loaded_later(evidence: Evidence, resume: Resume) -> bool:
    """A script may reset its envs, and so use a normaliser, before it reads its checkpoint."""
    start = resume.start
    updates = (x.t for x in learners_at_work(evidence) if x.pid == start.pid)
    first_update = next(updates, math.inf)
    later = (x for x in evidence.snapshots[start.component] if start.t < x.t < first_update)
    return any(each.moment == "load" for each in later)


def _successions(run: Evidence, since: float) -> list[Resume]:
    restarts = [*run.all(events.Launched), *run.all(events.SetUp), *run.all(events.Loading)]
    found, followed = [], set()
    for start in run.all(State):
        if start.moment != "start" or start.t < since:
            continue
        own = [snapshot for snapshot in run.snapshots[start.component] if snapshot.t < start.t]
        own *= _last_at_work(own) > -math.inf
        vacant = [
            snapshots
            for name, snapshots in run.snapshots.items()
            if snapshots[0].shape == start.shape and name not in followed
            if -math.inf < _last_at_work(snapshots) < start.t
            and not _is_beside(run, start, snapshots)
        ]
        # Of twins, such as two critics, each follows the one that it resembles.
        former = own or max(vacant, key=lambda x: (_likeness(start, x), x[-1].t), default=[])
        if former:
            followed |= {former[0].component} - {start.component}
            again = max((event.t for event in restarts if event.t < start.t), default=0.0)
            found.append(Resume(start, former, max(again, _last_at_work(former))))
    return found


def _is_beside(run: Evidence, start: State, snapshots: list[State]) -> bool:
    """Another trial, whose process was at work before this one stopped, does not replace it."""
    if len(run.algorithms) < 2 or start.pid == snapshots[0].pid:
        return False
    return any(
        each[0].pid == start.pid and each[0].t < _last_at_work(snapshots)
        for each in run.snapshots.values()
    )


def _troubles(run: Evidence) -> list[float]:
    deaths = [event for event in run.all(events.Finished) if event.how == "died"]
    kinds: list[type[events.Event]] = [
        events.Fired,
        events.Ended,
        events.Raised,
        events.Died,
        events.Launched,
    ]
    return [life.t for life in deaths] + [event.t for kind in kinds for event in run.all(kind)]


def _last_at_work(snapshots: list[State]) -> float:
    return next(
        (snapshot.t for snapshot in reversed(snapshots) if snapshot.moment in _AT_WORK), -math.inf
    )


def _same(name: str, one: State, other: State) -> bool:
    parts = [snapshot.parts.get(name) for snapshot in (one, other)]
    digests = {part and part.digest for part in parts}
    return len(digests) == 1 and None not in digests


def _likeness(start: State, snapshots: list[State]) -> bool:
    return any(_same("weights", start, snapshot) for snapshot in snapshots)


def _earlier(evidence: Evidence, resume: Resume) -> list[State]:
    """The snapshots that it can have come from: not a new component's, before its first work."""
    start, since, found = resume.start, _last_at_work(resume.former), []
    for snapshots in evidence.snapshots.values():
        begun = next(
            (snapshot.t for snapshot in snapshots if snapshot.moment in _AT_WORK), math.inf
        )
        first = begun if snapshots[0].t > since else 0.0
        found += [
            snapshot
            for snapshot in snapshots
            if snapshot.shape == start.shape and first <= snapshot.t < start.t
        ]
    return sorted(found, key=lambda snapshot: snapshot.t)


def _traced(evidence: Evidence, resume: Resume) -> Resume:
    start = resume.start
    earlier = _earlier(evidence, resume)
    for name in ("weights", "optimizer"):
        # A run with fixed seeds comes to the same state in each life. The earliest life made it.
        if same := [snapshot for snapshot in earlier if _same(name, start, snapshot)]:
            origin = max(same, key=functools.partial(_nearness, evidence, start))
            untrained = _same("weights", origin, earlier[0])
            # Before it trains, a script may write a checkpoint, or only its settings.
            saved_since = any(x.moment == "save" and x not in same for x in earlier)
            untrained &= origin.moment != "save" or (start.new and saved_since)
            if untrained and not _same("weights", earlier[0], resume.former[-1]):
                return attrs.evolve(resume, from_scratch=True)
            return attrs.evolve(resume, origin=origin)
    if start.late:
        return _by_its_load(evidence, resume, earlier)
    return attrs.evolve(resume, from_scratch=start.new and not _outlived(evidence, resume))


def _nearness(evidence: Evidence, start: State, snapshot: State) -> tuple[bool, bool, bool, float]:
    """Of snapshots with the same weights, the one that a component has most likely come from."""
    own_load = snapshot.moment == "load" and snapshot.component == start.component
    # A library may ask a new optimizer for its state before it loads that, which is no save.
    earlier = [each for each in evidence.snapshots[snapshot.component] if each.t <= snapshot.t]
    has_worked = own_load or _last_at_work(earlier) > -math.inf
    moments = own_load or snapshot.moment == "save", snapshot.moment in ("save", "load")
    return (*moments, has_worked, snapshot.t)


def _by_its_load(evidence: Evidence, resume: Resume, earlier: list[State]) -> Resume:
    since, until = _last_at_work(resume.former), resume.start.t
    loads = [load for load in evidence.all(events.Loading) if since < load.t < until]
    read = [evidence.save_read_by(load) for load in loads]
    for save in reversed(read):
        if save and save.ended is not None:
            return attrs.evolve(resume, origin=_snapshot_at(save, earlier))
    # Without a load, only a new driver is sure to have had nothing handed to it.
    anew = any(since < life.born < until for life in evidence.lives("driver"))
    seen = None not in read and any(save.began < until for save in evidence.saves.values())
    return attrs.evolve(resume, from_scratch=anew and seen)


def _snapshot_at(save: Save, snapshots: list[State]) -> State | None:
    until = save.ended or save.began
    taken = [
        snapshot for snapshot in snapshots if snapshot.moment == "save" and snapshot.t <= until
    ]
    return taken[-1] if taken else None


def _beside(evidence: Evidence, resume: Resume, leaders: list[Resume]) -> Resume:
    start = resume.start
    leader = min(
        leaders, key=lambda x: (x.start.pid != start.pid, abs(x.start.t - start.t)), default=None
    )
    if leader is None:
        # No update had been made, or none yet, so only its load can tell.
        traced = _by_its_load(evidence, resume, _earlier(evidence, resume))
        return attrs.evolve(resume, origin=traced.origin)
    if leader.origin is None or leader.origin.moment != "save":
        return resume
    anchor = leader.origin
    saved = [snapshot for snapshot in _earlier(evidence, resume) if snapshot.moment == "save"]
    place = _made_after(start, leader.start)

    def distance(snapshot: State) -> tuple[bool, bool, float]:
        """Each member of a population has a component of this shape, and one save covers all."""
        return (
            snapshot.pid != anchor.pid,
            _made_after(snapshot, anchor) != place,
            abs(snapshot.t - anchor.t),
        )

    return attrs.evolve(resume, origin=min(saved, key=distance, default=None))


def _made_after(snapshot: State, other: State) -> int | None:
    """By how many components of their process, which numbers them as it meets them."""
    own, others = (each.component.rpartition("/")[2] for each in (snapshot, other))
    known = snapshot.pid == other.pid and own.isdigit() and others.isdigit()
    return int(own) - int(others) if known else None


def _is_unmoved(resume: Resume) -> bool:
    """A file was read, and the component went on as it was."""
    origin, start = resume.origin, resume.start
    if not origin or origin.moment != "load" or origin.component != start.component:
        return False
    exact = (name for name, part in origin.parts.items() if part.moves == "exact")
    kept = all(start.parts.get(name) == origin.parts[name] for name in exact)
    return kept and origin.t > _last_at_work(resume.former)


def save_of(evidence: Evidence, snapshot: State) -> Save | None:
    """The save that a snapshot was taken for."""
    later = [save for save in evidence.whole_saves() if (save.ended or 0.0) >= snapshot.t]
    own = [save for save in later if save.pid == snapshot.pid]
    return next(iter(own or later), None) if snapshot.moment == "save" else None


def passed_over(evidence: Evidence, resume: Resume) -> Save | None:
    """The newest whole checkpoint, if it resumed from an older one."""
    origin = resume.origin
    taken = origin and save_of(evidence, origin)
    # A member of a population may take over another's checkpoint by design.
    if not (origin and taken and (origin in resume.former or _likeness(origin, resume.former))):
        return None
    for save in reversed(evidence.whole_saves()):
        snapshot = _snapshot_at(save, resume.former)
        if save.pid == taken.pid or save.pid == resume.former[-1].pid:
            newer = snapshot and origin.t < snapshot.t and origin.parts != snapshot.parts
            newer = newer and snapshot and not _same("weights", origin, snapshot)
            # One that was under way with it is the same checkpoint, or another rank's part of it.
            if (
                newer
                and (taken.ended or 0.0) < save.began < resume.start.t
                and _can_stand_for(save, taken, evidence.struck)
                and not _lacks_a_part(evidence, save, taken)
            ):
                return save
    return None


def _lacks_a_part(evidence: Evidence, save: Save, earlier: Save) -> bool:
    """Whether another rank's part of it was torn: one begun nearer to it than any other save."""
    near = (save.began - earlier.began) / 2
    others = (torn for torn in evidence.torn_saves() if torn.pid != save.pid)
    return any(abs(torn.began - save.began) < near for torn in others)


def _can_stand_for(save: Save, other: Save, struck: float) -> bool:
    """An exported policy, or the best model so far, is not there to be resumed from.

    A save that answers a notice is, whatever its name.
    """
    is_as_large = abs(save.size - other.size) <= SAME_SIZE * other.size
    return save.kind >= other.kind or (save.began > struck and is_as_large)
