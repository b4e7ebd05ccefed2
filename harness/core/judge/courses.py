"""How one variable moves: in the process that saved, and in the one that followed it."""

from __future__ import annotations

import functools
import math
import statistics
from collections.abc import Callable, Sequence

from harness.core.judge.snapshots import Numbers, Restart, Snapshot, Value, owners_of, path_to
from harness.core.thresholds import FEW_DRAWS, JUMP, NEAR, REPEATS, ROUNDING, SLOW, STEADY


def courses_of(restart: Restart) -> list[Course]:
    """Of the variables that both processes have."""
    saved, names = restart.saved, {**restart.saved.values, **restart.new[0].values}
    found = (Course(name, restart) for name in names if (x := saved.find(name)) and x.numbers)
    return [each for each in found if each.first and each.now]


class Course:
    """A variable that is `None`, or whose owner is `None` or empty, counts as zero."""

    def __init__(self, name: str, restart: Restart) -> None:
        self.name, self._restart = name, restart
        self.value = restart.saved.find(name) or restart.saved.values[name]
        self.saved = self.value.numbers
        self.first, self.now = self._at_start(restart.old), self._at_start(restart.new)
        self.first_later, self.now_later = (
            self.at(restart.later_than(life[0])) for life in (restart.old, restart.new)
        )

    def at(self, snapshot: Snapshot | None) -> Numbers | None:
        if snapshot is None or self._is_another(snapshot):
            return None
        value = snapshot.find(self.name)
        if value and len(value.numbers) == len(self.saved):
            return value.numbers
        # The contents of a container are sampled as one only once it has grown large.
        is_small = self.name.endswith("[:]") and self.name.removesuffix("[:]") in snapshot.values
        return [0.0] * len(self.saved) if is_small or self.unset_owner(snapshot) else None

    def _is_another(self, snapshot: Snapshot) -> bool:
        """A local has an outer variable's name until that one is first set."""
        root, both = path_to(self.name)[0], (snapshot, self._restart.saved)
        if len(scopes := {each.scopes.get(root) for each in both} - {None}) < 2:
            return False
        # An object may only have been passed on, unless a snapshot has the two side by side.
        inner = (f"{scope}:{root}" for scope in scopes)
        return root == self.name or any(x in each.scopes for x in inner for each in both)

    def unset_owner(self, snapshot: Snapshot) -> str | None:
        for name in path_to(self.name):
            value = (snapshot.find if name == self.name else snapshot.values.get)(name)
            if value and (value.kind == "unset" or self._is_yet_to_be_filled(name, value)):
                return name
        return None

    def _is_yet_to_be_filled(self, name: str, value: Value) -> bool:
        """A container that is emptied now and then holds a batch."""
        if name == self.name or value.kind != "size" or value.numbers[0]:
            return False
        for life in (self._restart.old, self._restart.new):
            sizes = [sum(each.values[name].numbers) for each in life if name in each.values]
            if sizes != sorted(sizes):
                return False
        return True

    def _at_start(self, life: Sequence[Snapshot]) -> Numbers | None:
        """Some are seen only after the first updates: an array that was donated to those, a
        generator's locals, and an attribute that is made when it is first needed.
        """
        found, owners = self.at(life[0]), owners_of(self.name)
        if self._is_another(life[0]):
            return None
        if found is None and life is self._restart.old and self._restart.new[0].loads_late:
            # The first process had nothing to load, so its first step may have been long before.
            return next(iter(self._series(life)), None)
        if found is None and (self.value.kind == "array" or owners):
            return self.at(self._restart.later_than(life[0]))
        return found

    def _series(self, snapshots: Sequence[Snapshot]) -> list[Numbers]:
        return [numbers for numbers in map(self.at, snapshots) if numbers is not None]

    @functools.cached_property
    def seen(self) -> list[Value]:
        snapshots = (*self._restart.old, *self._restart.new)
        return list(filter(None, (each.find(self.name) for each in snapshots)))

    @property
    def came_back_exactly(self) -> bool:
        """Whether it had moved by the save, and began again as it was then."""
        return self.now == self.saved != self.first

    @property
    def starts_anew(self) -> bool:
        """Whether it had moved by the save, and began again as it first did."""
        return self.now == self.first != self.saved

    def is_lost_for_good(self) -> bool:
        """Whether it stays at a wrong value, so that no later save has another to put back."""
        return self.now != self.saved and self.never_moves(self._restart.new)

    def differs_from(self, numbers: Numbers) -> bool:
        """Whether it began again with other numbers than these."""
        return self._differ(self.now or (), numbers)

    def _differ(self, one: Numbers, other: Numbers) -> bool:
        """A count is never rounded."""
        share = ROUNDING * (self.value.kind in ("number", "array", "optimizer"))
        return not all(math.isclose(a, b, rel_tol=share) for a, b in zip(one, other))

    @functools.cached_property
    def is_an_array(self) -> bool:
        """A large table is one too; but not a list that grows, which may as well be of scores."""
        old, container = self._restart.old, self.name.removesuffix("[:]")
        if self.value.kind != "array" or container == self.name:
            return self.value.kind == "array"
        size = Course(container, self._restart)
        is_a_table = bool(size.value.text) or size.never_moves(old)
        return is_a_table and self.keeps_moving()

    def keeps_moving(self) -> bool:
        old = self._restart.old
        return not self.never_moves(old[len(old) // 2 :])

    def starts_unset(self) -> bool:
        return self.unset_owner(self._restart.new[0]) is not None

    def is_a_clock(self) -> bool:
        return all(each.kind == "clock" for each in self.seen if any(each.numbers))

    def never_moves(self, life: Sequence[Snapshot]) -> bool:
        series = self._series(life)
        return all(numbers == series[0] for numbers in series)

    def may_build_up(self) -> bool:
        """Whether each snapshot of each life finds it further from its start."""
        lives = map(self._series, (self._restart.old, self._restart.new))
        ways = [[math.dist(life[0], each) for each in life] for life in lives]
        return all(each == sorted(each) for each in ways)

    def builds_up(self, surely: bool = False) -> bool:
        """Whether it moves steadily away from its start, and never comes back."""
        lives = (self._restart.old, self._restart.new[self.is_undone() :])
        if any(_comes_back(self._series(life)) for life in lives):
            return False
        spaced = [self._series(self._comparable(life)) for life in lives]
        if (of_its_way := _usual_move(spaced, lambda place: 0)) < SLOW:
            return True
        # Noise that happened to start far out has come a long way too, but it goes nowhere. At few
        # snapshots it may seem to by chance, so the `later` ones must agree.
        dense = spaced if self.value.within == "env" else [self._series(life) for life in lives]
        of_late = (_usual_move(each, lambda place: place // 2) for each in (spaced, dense))
        return not surely and max(of_its_way, *of_late) < STEADY

    def _comparable(self, life: Sequence[Snapshot]) -> list[Snapshot]:
        """An env's state can go far within an episode, so it is taken where episodes begin."""
        beginnings = [each for each in life if each.moment in ("start", "episode")]
        if self.value.within == "env" and len(beginnings) > REPEATS:
            return beginnings
        return [each for each in life if each.moment != "later"]

    def is_slow(self, pairs: Sequence[tuple[Snapshot, Snapshot]]) -> bool:
        """Whether it outlasts episodes and updates, as a place in the data does, or a rate that
        adapts. The weights changed within each of the `pairs`.
        """
        start, restart = self.first or [], self._restart
        moves = [(one, other) for one, other in self._moves(pairs) if one != start]
        slow = sum(math.dist(a, b) < SLOW * math.dist(start, a) for a, b in moves)
        if len({tuple(one) for one, _ in moves}) < REPEATS or slow < (1 - SLOW) * len(moves):
            return False
        if not restart.old[-1].resets:
            return True
        snapshots = (*restart.old, *restart.new)
        beginnings = self._series([each for each in snapshots if each.moment == "episode"])
        usual = statistics.median(math.dist(start, one) for one, _ in moves)
        away = sum(math.dist(start, each) > NEAR * usual for each in beginnings)
        return away >= max(REPEATS, len(beginnings) / 2)

    def repeats(self) -> bool:
        """Whether a generator is back within a few draws of its first start."""
        first, now = self.first or [], self.now or []
        if self.starts_unset():
            # It is made when it is first needed, as that of a Gymnasium space is.
            first, now = self.first_later or [], self.now_later or []
            if not (any(first) and any(now)):
                return False
        limit = min(FEW_DRAWS, abs(self.saved[0] - first[0]) / 2)
        return abs(now[0] - first[0]) < limit and now[1:] == first[1:]

    def begins_episodes(self) -> bool:
        """Whether later episodes begin with its first value, as with a seed that is given again."""
        return self.first in self._series([x for x in self._restart.old if x.moment == "episode"])

    def outlasts_episodes(self) -> bool:
        """Whether no later episode begins with its first value, however quickly it moves."""
        lives = (self._restart.old, self._restart.new)
        later = [[each for each in life if each.moment == "episode"] for life in lives]
        beginnings = [self._series(life[len(life) // 2 :]) for life in later]
        return all(len(each) >= REPEATS and self.first not in each for each in beginnings)

    def _moves(self, pairs: Sequence[tuple[Snapshot, Snapshot]]) -> list[tuple[Numbers, Numbers]]:
        found = ((self.at(one), self.at(other)) for one, other in pairs)
        return [(one, other) for one, other in found if one and other]

    def is_set_up(self) -> bool:
        """Whether the first updates give it its value, as a cache, or work it out from others."""
        if self.value.kind == "flag":
            # That is another matter: it has them do again what is to be done once.
            return False
        if self.saved == self.first_later:
            return True
        return self._is_near_saved(self.now_later) and not (
            self._is_near_saved(self.first_later) or self._is_near_saved(self.now)
        )

    def is_set_up_anew(self) -> bool:
        """Whether the first updates fix it for good, and at another value after the restart."""
        is_fixed = self.saved == self.first_later != self.first and self.now == self.first
        lives = (self._restart.old, self._restart.new)
        if not (is_fixed and self.now_later and self.value.kind in ("number", "array")):
            return False
        stays = all(self.never_moves(life[len(life) // 2 :]) for life in lives)
        return stays and self.value.within != "env" and self._differ(self.saved, self.now_later)

    def _is_near_saved(self, numbers: Numbers | None) -> bool:
        way = math.dist(self.first or [], self.saved)
        return numbers is not None and math.dist(numbers, self.saved) <= NEAR * way

    def went_back(self, numbers: Numbers | None) -> bool:
        """Whether these are more than halfway back to its start."""
        start = self.first or []
        return numbers is not None and math.dist(start, numbers) < math.dist(start, self.saved) / 2

    def is_undone(self) -> bool:
        """Whether it was loaded, and the first updates took it back to its start."""
        if not (self.now == self.saved and self.first_later and self.now_later):
            return False
        way = math.dist(self.first_later, self.saved)
        return math.dist(self.first_later, self.now_later) < NEAR * way

    def is_copied_from(self, other: Course) -> bool:
        """Whether the restart made it equal to one that it lagged, as a target network does."""
        if self.value.kind != "array" or self.now != other.saved:
            return False
        moves = [math.dist(a, b) for a, b in other._moves(self._restart.pairs)]
        return math.dist(self.saved, other.saved) > JUMP * statistics.median(moves or [math.inf])

    def jumped(self, is_in_step: bool) -> bool:
        """Whether the restart took it much further than it moves by itself.

        `is_in_step` says that the snapshot of the save is of the very update that was saved.
        """
        # After the restart it may be on its way back from the jump.
        again = self._restart.new[0].t
        moves = self._moves([pair for pair in self._restart.pairs if pair[0].t < again])
        # One that moves only now and then, as a target network does, may be due for a move.
        always_moves = 2 * sum(a != b for a, b in moves) > len(moves) >= REPEATS
        if not (is_in_step and always_moves):
            spaced = [each for each in self._restart.old if each.moment != "later"]
            place = sum(each.t < self._restart.saved.t for each in spaced)
            moves = [(self.saved, x) for x in self._series(spaced[max(0, place - 2) : place + 3])]
        # An array's mean is far steadier than its single values.
        for part in (slice(None), slice(-1, None)):
            usual = max((math.dist(a[part], b[part]) for a, b in moves), default=0.0)
            if math.dist(self.saved[part], (self.now or [])[part]) > JUMP * usual:
                return True
        return False


def _usual_move(lives: Sequence[Sequence[Numbers]], since: Callable[[int], int]) -> float:
    """From one snapshot to the next, as a share of the way from an earlier one."""
    shares = [
        math.dist(life[place - 1], life[place]) / way
        for life in lives
        for place in range(max(1, len(life) // 2), len(life))
        if (way := math.dist(life[since(place)], life[place]))
    ]
    return statistics.median(shares) if shares else math.inf


def _comes_back(series: Sequence[Numbers]) -> bool:
    ways, furthest = [math.dist(series[0], each) for each in series], 0.0
    for way in ways:
        furthest = max(furthest, way)
        if way <= NEAR * furthest and furthest >= max(ways) / 2 > 0:
            return True
    # A single number that keeps changing sides has passed its start between the snapshots.
    far = (each for each, way in zip(series, ways) if len(each) == 1 and way > NEAR * furthest)
    sides = [each[0] > series[0][0] for each in far]
    return sum(one != other for one, other in zip(sides, sides[1:])) >= REPEATS
