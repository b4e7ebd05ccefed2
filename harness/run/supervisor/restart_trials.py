"""Shows which suspects matter, by restarts that put their saved values back.

Once the run is judged, it goes on to its next save, where the suspects' values are kept. Each trial
then starts the command on those files, and is held against one that put nothing back.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence

import attrs

from harness.core.evidence import Evidence
from harness.core.history import events
from harness.core.judge import narrowing, resumes
from harness.core.judge.narrowing import Outcome
from harness.core.judge.suspects import Suspect
from harness.core.judge.table import Judgement
from harness.core.thresholds import TRIAL_SECONDS
from harness.core.timing import timing_of
from harness.run.supervisor import comparing, proofs
from harness.run.supervisor.saves import Saves
from harness.run.supervisor.snapshots import Snapshots
from harness.run.supervisor.trial_runs import Answer, Orders, TrialRuns, Untried
from harness.run.supervisor.workload import WorkloadProcess


def compare_and_try(
    judgement: Judgement,
    snapshots: Snapshots,
    workload: WorkloadProcess,
    saves: Saves,
    serve: Callable[[], bool],
) -> bool:
    """Compare the state around the last restart. True if trials have ended the workload."""
    evidence = snapshots.recorder.evidence
    if not (_has_resumed(judgement, evidence) and (last := snapshots.last_restart())):
        return False
    compared = comparing.compare(last, evidence, saves.exports)
    snapshots.recorder.record(compared.event)
    if not compared.suspects:
        return False
    if tried := proofs.earlier(evidence.plan, compared.suspects):
        snapshots.recorder.record(tried)
        return False
    saves.let_begin()
    timing = timing_of(evidence)
    patience = timing.deadline + timing.settle
    runs = TrialRuns(snapshots.folder, workload, serve, saves.under_way, patience)
    # What a trial has changed must not get into a checkpoint of the user's.
    trials = _Trials(runs, compared, may_save=not evidence.plan.workload.writable)
    has_failed = judgement.verdict == "regressed"
    tried = trials.run(has_failed, proofs.proved_among(evidence.plan, compared.suspects))
    snapshots.recorder.record(tried)
    # After a failure, trials leave out what only a run that passes needs.
    if tried.proved or not has_failed:
        proofs.keep(evidence.plan, snapshots.recorder.folder.name, compared.suspects, tried)
    return True


def _has_resumed(judgement: Judgement, evidence: Evidence) -> bool:
    if judgement.verdict == "regressed":
        return not any(resume.from_scratch for resume in resumes.of(evidence))
    return judgement.verdict == "recovered" or bool(judgement.missing_evidence)


class _Trials:
    def __init__(self, runs: TrialRuns, compared: comparing.Compared, may_save: bool) -> None:
        self._runs, self._suspects = runs, compared.suspects
        self._orders = Orders(compared.event.process, compared.watched, may_save=may_save)
        self._constants = [each.name for each in compared.event.suspects if each.constant]
        #: Those that were put back in a trial whose updates stayed the same.
        self._harmless: set[str] = set()

    def run(self, has_failed: bool, known: list[str]) -> events.Tried:
        """With `has_failed`, trials can only add to a verdict that is certain, so they are few.

        `known` are the suspects that another run of the same control has proved.
        """
        limit = time.monotonic() + TRIAL_SECONDS
        if not (names := [name for name in self._suspects if name not in known]):
            return events.Tried(known)

        def within_the_limit(group: Sequence[str]) -> Outcome:
            is_late = has_failed and time.monotonic() > limit
            return Outcome.UNKNOWN if is_late else self._outcome(group)

        try:
            if not self._orders.watched:
                raise Untried("no weights were seen that a trial could watch")
            sources = {
                place: {x.target: x.restored_as or x.target for x in own}
                for place, own in self._parts(names).items()
            }
            self._runs.keep(self._orders.watcher, sources)
            if (outcome := self._first_outcome(names)) is None:
                why = "two restarts from one checkpoint do not make the same updates"
                return events.Tried(known, untried=why, repeats=bool(known))
            found = narrowing.culprits(names, outcome, within_the_limit)
            seeds = self._seeds_among(found.proved)
            proved = known + [name for name in found.proved if name not in seeds]
            ahead = (
                self._counts_that_matter_later()
                if not (has_failed or known or found.proved)
                else []
            )
        except Untried as reason:
            return events.Tried(known, untried=str(reason))
        harmless = self._harmless.difference(found.proved, found.unknown, ahead)
        why_not = "no trial with them put back came to an update" * bool(found.unknown)
        listed = [name for name in names if name in harmless]
        return events.Tried(proved + ahead, listed, ahead, seeds, why_not or None)

    def _first_outcome(self, names: list[str]) -> Outcome | None:
        """With all of them put back. None if trials differ anyway."""
        alone = all(list(places) == [self._orders.watcher] for places in self._suspects.values())
        for clock in (None, time.time()):
            self._orders = attrs.evolve(self._orders, clock=clock, may_fork=alone and not clock)
            try:
                self._take_a_baseline()
            except Untried:
                if clock:
                    return None
                raise
            outcome = self._outcome(names)
            # With nothing put back, a trial that fails too is the end of them all.
            if outcome is Outcome.SAME or self._outcome([]) is not Outcome.DIFFERS:
                return outcome
        return None

    def _take_a_baseline(self) -> None:
        self._baseline = self._runs.run(self._orders)
        if len(set(self._baseline.digests.values())) < 2:
            raise Untried("a restart makes no update before it saves")

    def _parts(self, names: Sequence[str]) -> dict[str, list[Suspect]]:
        """By place."""
        parts: dict[str, list[Suspect]] = {}
        for name in names:
            for place, own in self._suspects[name].items():
                parts.setdefault(place, []).extend(own)
        return parts

    def _targets(self, names: Sequence[str]) -> dict[str, list[str]]:
        return {place: [x.target for x in own] for place, own in self._parts(names).items()}

    def _outcome(self, names: Sequence[str], far_ahead: Sequence[str] = ()) -> Outcome:
        parts = self._parts(names).items()
        orders = attrs.evolve(
            self._orders,
            put_back={place: {x.target: x.when for x in own} for place, own in parts},
            earlier={place: self._earlier(own) for place, own in parts},
            far_ahead=self._targets(far_ahead),
            baseline=list(self._baseline.digests.items()),
        )
        answer = self._runs.run(orders)
        outcome = narrowing.outcome_of(self._baseline.digests, answer.digests, answer.status)
        if outcome is Outcome.SAME:
            self._harmless |= {
                name
                for name in names
                if any(map(answer.changed.intersection, self._targets([name]).values()))
                or self._comes_back(name, answer)
            }
        return outcome

    def _comes_back(self, name: str, answer: Answer) -> bool:
        """Whether it has moved since the restart, and the trial still got it from the checkpoint.

        It was suspected because its snapshot was not of the very save that the restart read.
        """
        parts = [part for own in self._suspects[name].values() for part in own]
        if not all(part.target in answer.same for part in parts):
            return False
        starts = ((answer.started_with[part.target], part.course.now) for part in parts)
        return any(sample and sample[1] != now for sample, now in starts)

    def _earlier(self, parts: list[Suspect]) -> dict[str, float | str]:
        """The single values of the save that was compared. Counts that may add up stay together."""
        kinds = ("number", "flag", "label") + ("integer",) * (not self._integers(self._constants))
        single = (x for x in parts if x.course.value.kind in kinds and x.target == x.course.name)
        return {
            x.target: x.course.value.text or x.course.saved[0]
            for x in single
            if not x.course.starts_unset()
        }

    def _integers(self, names: Sequence[str]) -> list[str]:
        def is_one(name: str) -> bool:
            parts = (part for own in self._suspects[name].values() for part in own)
            return all(part.course.value.kind == "integer" for part in parts)

        return list(filter(is_one, names))

    def _seeds_among(self, proved: list[str]) -> list[str]:
        """Constants that have another value at each start from one checkpoint."""
        if not (names := self._integers([name for name in proved if name in self._constants])):
            return []
        # With a baseline that cannot be followed, a trial ends at once.
        orders = Orders(self._orders.watcher, [], report=self._targets(names), baseline=[(0, 0)])
        one, other = (self._runs.run(attrs.evolve(orders, seed=n)).started_with for n in (1, 2))
        return [name for name in names if one.get(name) != other.get(name)]

    def _counts_that_matter_later(self) -> list[str]:
        """Those that end training, or change its updates, once they have grown large."""
        harmless = [name for name in self._suspects if name in self._harmless]
        # A constant such as `start_step` may carry a count over, which then has to start anew.
        is_safe = self._orders.may_save and not self._integers(self._constants)
        if not (is_safe and (counts := self._integers(harmless))):
            return []
        made: list[Outcome] = []

        def outcome(names: Sequence[str]) -> Outcome:
            if made and not self._runs.waiting:
                # That trial may have saved, and the next will start from there.
                self._take_a_baseline()
            made.append(self._outcome(harmless, far_ahead=names))
            return made[-1]

        try:
            return narrowing.culprits(counts, outcome(counts), outcome).proved
        except Untried:
            return counts if made[:1] == [Outcome.DIFFERS] else []
