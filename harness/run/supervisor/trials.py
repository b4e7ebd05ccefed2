"""Which restart trials to make, and in which order, to name the suspects that matter."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from typing import Any

import attrs

from harness.core.history import events
from harness.core.judge import differences, narrowing
from harness.core.judge.narrowing import Outcome
from harness.core.judge.suspects import Suspect
from harness.core.thresholds import TRIAL_SECONDS
from harness.run.supervisor import comparing
from harness.run.supervisor.trial_runs import Answer, Orders, TrialRuns, Untried


def _is_a_lost_count(part: Suspect) -> bool:
    value = part.course.value
    return value.kind == "integer" and not value.within and part.course.starts_anew


class Trials:
    def __init__(self, runs: TrialRuns, compared: comparing.Compared, may_save: bool) -> None:
        self._runs, self._suspects = runs, compared.suspects
        #: Those that are put back only after the first updates.
        self._later = self._where(lambda part: part.when == "later")
        self._orders = Orders(
            compared.event.process,
            compared.watched,
            may_save=may_save,
            loads_late=compared.loads_late,
            puts_back_later=bool(self._later),
            stalls=bool(compared.event.stall) or compared.updates_go_elsewhere,
        )
        self._went_another_way = bool(compared.event.difference)
        self._can_watch = bool(compared.watched) or compared.observes
        self._offsets = self._where(lambda part: part.is_an_offset)
        #: Those that were put back in a trial whose updates stayed the same.
        self._harmless: set[str] = set()
        #: Those that an env's `reset` was seen to set.
        self._in_flight: list[str] = []
        #: Those that only differ.
        self._differing = self._where(lambda part: part.only_differs)

    def _where(self, test: Callable[[Suspect], bool]) -> list[str]:
        """The suspects whose parts all pass the test, in every place."""
        return [
            name
            for name, places in self._suspects.items()
            if all(test(part) for own in places.values() for part in own)
        ]

    def run(self, has_failed: bool, known: list[str]) -> events.Tried:
        """With `has_failed`, trials can only add to a verdict that is certain, so they are few.

        `known` are the suspects that another run of the same control has proved.
        """
        tried = self._run(has_failed, known)
        tried.in_flight = self._in_flight
        return tried

    def _run(self, has_failed: bool, known: list[str]) -> events.Tried:
        limit = time.monotonic() + TRIAL_SECONDS
        names = [name for name in self._suspects if name not in (*known, *self._differing)]
        further = [] if known else self._differing
        if not (names or further):
            return events.Tried(known)

        def within_the_limit(group: Sequence[str]) -> Outcome:
            is_late = has_failed and time.monotonic() > limit
            return Outcome.UNKNOWN if is_late else self._outcome(group)

        try:
            if not self._can_watch:
                raise Untried("no weights were seen that a trial could watch")
            sources = {
                place: {x.target: x.restored_as or x.target for x in own}
                for place, own in self._parts(names + further).items()
            }
            self._runs.keep(self._orders.watcher, sources)
            if (outcome := self._first_outcome(names)) is None:
                why = "two restarts from one checkpoint do not make the same updates"
                return events.Tried(known, untried=why, repeats=bool(known))
            names, further = self._still_suspected(names), self._still_suspected(further)
            found = narrowing.culprits(names, outcome, within_the_limit)
            if found.proved:
                # Most differences follow from those. A count that starts anew does not.
                further = [name for name in self._where(_is_a_lost_count) if name in further]
            matter = found.proved + self._differences_that_matter(further, within_the_limit)
            seeds = self._seeds_among(matter)
            proved = known + [name for name in matter if name not in seeds]
            ahead = [] if has_failed or known or matter else self._counts_that_matter_later()
        except Untried as reason:
            return events.Tried(known, untried=str(reason))
        harmless = self._harmless.difference(matter, found.unknown, ahead)
        why_not = "no trial with them put back came to an update" * bool(found.unknown)
        listed = [name for name in names if name in harmless]
        return events.Tried(proved + ahead, listed, ahead, seeds, why_not or None)

    def _differences_that_matter(
        self, names: list[str], trial: Callable[[Sequence[str]], Outcome]
    ) -> list[str]:
        """They are put back beside the harmless ones, which they may be counted from."""
        beside = [name for name in self._suspects if name in self._harmless]

        def outcome(group: Sequence[str]) -> Outcome:
            return trial([*beside, *group])

        try:
            if not names or (together := outcome(names)) is Outcome.SAME:
                return []
            if self._outcome([]) is Outcome.DIFFERS:
                return []
            if (lasting := self._outlasting_a_batch(names)) != names:
                together = outcome(lasting) if lasting else Outcome.SAME
        except Untried:
            return []
        return narrowing.culprits(lasting, together, outcome).proved

    def _outlasting_a_batch(self, names: list[str]) -> list[str]:
        own = ((name, self._suspects[name].get(self._orders.watcher, [])) for name in names)
        courses = {name: [part.course for part in parts] for name, parts in own}
        followed = [each.name for parts in courses.values() for each in parts]
        answer = self._runs.run(attrs.evolve(self._orders, followed=followed))
        return differences.outlasting(courses, answer.anew, self._where(lambda part: part.wanders))

    def _first_outcome(self, names: list[str]) -> Outcome | None:
        """With all of them put back. None if trials differ anyway."""
        alone = all(list(places) == [self._orders.watcher] for places in self._suspects.values())
        own = self._parts(list(self._suspects)).get(self._orders.watcher, [])
        of_envs = [each.target for each in own if each.course.value.within == "env"]
        for clock in (None, time.time()):
            self._orders = attrs.evolve(self._orders, clock=clock, may_fork=alone and not clock)
            try:
                self._take_a_baseline(of_envs)
            except Untried:
                if clock:
                    return None
                raise
            self._leave_out(self._baseline.anew.at_a_reset)
            names = self._still_suspected(names)
            outcome = self._outcome(names) if names else Outcome.SAME
            # With nothing put back, a trial that fails too is the end of them all.
            if outcome is Outcome.SAME or self._outcome([]) is not Outcome.DIFFERS:
                return outcome
        return None

    def _take_a_baseline(self, of_envs: Sequence[str] = ()) -> None:
        self._baseline = self._runs.run(attrs.evolve(self._orders, of_envs=list(of_envs)))
        if len(set(self._baseline.digests.values())) < 2 and not self._orders.stalls:
            raise Untried("a restart makes no update before it saves")

    def _leave_out(self, targets: Sequence[str]) -> None:
        """They belong to the episode in flight."""
        watcher, left = self._orders.watcher, {}
        for name, places in self._suspects.items():
            own = [each for each in places.get(watcher, []) if each.target not in targets]
            if rest := {place: x for place, x in {**places, watcher: own}.items() if x}:
                left[name] = rest
        self._in_flight += [name for name in self._suspects if name not in left]
        self._suspects = left

    def _still_suspected(self, names: list[str]) -> list[str]:
        return [name for name in names if name in self._suspects]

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
            earlier={place: self._saved(own, False) for place, own in parts},
            otherwise={place: self._saved(own, True) for place, own in parts},
            shifts={place: self._shifts(own) for place, own in parts},
            again={place: [x.target for x in own if x.again] for place, own in parts},
            shared={place: [x.target for x in own if x.is_shared] for place, own in parts},
            joined={place: {x.target: dict(x.left_behind) for x in own} for place, own in parts},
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
            later = [name for name in names if name in self._later]
            if 0 < len(later) < len(names) and self._harmless.isdisjoint(later):
                # One of the others has ended that trial before their moment.
                return self._outcome(later)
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

    def _saved(self, parts: list[Suspect], as_a_last_resort: bool) -> dict[str, Any]:
        """The values of the save that was compared, as far as its snapshot has them."""
        own = (each for each in parts if each.target == each.course.name and each.saved is not None)
        return {x.target: x.saved for x in own if self._is_a_last_resort(x) is as_a_last_resort}

    def _shifts(self, parts: list[Suspect]) -> dict[str, int]:
        return {x.target: x.shortfall for x in parts if x.shortfall and self._went_another_way}

    def _is_a_last_resort(self, part: Suspect) -> bool:
        """Counts that may add up stay together, and a snapshot has only some of an array."""
        kind = part.course.value.kind
        may_add_up = kind == "integer" and bool(self._offsets)
        return may_add_up or kind in ("array", "size") or part.course.starts_unset()

    def _seeds_among(self, proved: list[str]) -> list[str]:
        """Those that have another value at each start from one checkpoint."""
        drawn = [*self._offsets, *self._differing]
        if not (names := [name for name in proved if name in drawn]):
            return []
        # With a baseline that cannot be followed, a trial ends at once.
        orders = Orders(self._orders.watcher, [], report=self._targets(names), baseline=[(0, 0)])
        orders = attrs.evolve(orders, loads_late=self._orders.loads_late)
        one, other = (self._runs.run(attrs.evolve(orders, seed=n)).started_with for n in (1, 2))
        parts = (
            (x, part.target) for x in names for own in self._parts([x]).values() for part in own
        )
        return list(dict.fromkeys(name for name, x in parts if one.get(x) != other.get(x)))

    def _counts_that_matter_later(self) -> list[str]:
        """Those that end training, or change its updates, once they have grown large."""
        harmless = [x for x in self._suspects if x in self._harmless and x not in self._differing]
        counts = [x for x in self._where(lambda part: part.may_matter_later) if x in harmless]
        # An offset such as `start_step` may carry a count over, which then has to start anew.
        if self._offsets or not (self._orders.may_save and counts):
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
