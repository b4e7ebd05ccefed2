"""Makes the journals' calls again on a new instance, in batches, and compares every result."""

from __future__ import annotations

import collections
import itertools
import math
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, Optional

from rl4rs_env.client.journal import Journal
from rl4rs_env.errors import Rejected

#: The env's index, the call's number, the call, and the checksum and fingerprint to expect.
Entry = tuple[int, int, bytes, int, Optional[str]]

_FIRST_BATCH, _LARGEST_BATCH = 2048, 16384
_MOST_BYTES = 4 * 2**20
TOO_LARGE = 413
_DOUBT = "the server lost the env. Its replacement repeated each result, but may differ later: {}"
_OTHER_DATA = (
    "it holds other data. That is harmless if it is a time or an id. It is not if the env draws "
    "from a source that no seed controls"
)
_SHORT = "only its latest episodes could be replayed, and it may remember earlier ones"
CANNOT_TELL = "the server cannot tell where it keeps its state"


class Checks(NamedTuple):
    """Of the first calls of a batch: the server may stop early."""

    checksums: list[int]
    #: By the call's place in the batch.
    fingerprints: dict[int, str | None]
    #: Why the next call failed.
    error: str | None = None
    #: Where the envs may have state that their own calls do not rebuild.
    outside: str | None = CANNOT_TELL


#: Takes the envs' indices, their calls, and the seconds after which the server is to answer.
Send = Callable[[Sequence[int], Sequence[bytes], float], Checks]


class Replay:
    """One attempt, for each env from the call whose number is in `starts`."""

    def __init__(self, journals: Sequence[Journal], starts: dict[int, int], send: Send) -> None:
        self._journals, self._starts, self._send = journals, starts, send
        self._failed: dict[int, str] = {}
        #: The envs that failed only for lack of time.
        self.too_slow: set[int] = set()
        self._outside: str | None = None
        self._holds_other_data: set[int] = set()
        self._left = {env: journals[env].length(start) for env, start in starts.items()}
        self._most_calls, self._most_bytes = _FIRST_BATCH, _MOST_BYTES
        #: Seconds a call, in each of the latest batches.
        self._paces: collections.deque[float] = collections.deque([0.0] * 3, maxlen=3)

    def run(self, limit: float) -> dict[int, str]:
        """Returns why each env failed that did. `limit` is a time on the monotonic clock."""
        entries = self._entries()
        waiting: list[Entry] = []
        while True:
            waiting = self._fill(waiting, entries)
            if not waiting:
                return self._failed
            now = time.monotonic()
            # There is no point in using up the time on what clearly cannot be finished.
            if now + min(self._paces) * sum(self._left.values()) / 2 > limit:
                for env in [env for env, count in self._left.items() if count]:
                    calls = self._journals[env].length(self._starts[env])
                    self.too_slow.add(env)
                    self._fail(env, f"a replay of its {calls} calls takes longer than `patience`")
                return self._failed
            if made := self._make(waiting[: self._most_calls], limit - now):
                self._paces.append((time.monotonic() - now) / made)
                self._most_calls = min(4 * made, _LARGEST_BATCH)
                del waiting[:made]

    def doubt(self, env: int) -> str | None:
        """Why an env that did not fail may still not be the one that was lost."""
        journal, start = self._journals[env], self._starts[env]
        reasons = [
            start and not journal.has_complete_fingerprint() and _SHORT,
            self._outside,
            env in self._holds_other_data and _OTHER_DATA,
            journal.length(start) and not journal.has_fingerprint() and CANNOT_TELL,
        ]
        return next((_DOUBT.format(reason) for reason in reasons if reason), None)

    def _entries(self) -> Iterator[Entry]:
        """The envs take turns, as they did the first time."""
        rows = [self._entries_of(env) for env in self._starts]
        turns = itertools.chain.from_iterable(itertools.zip_longest(*rows))
        return rows[0] if len(rows) == 1 else filter(None, turns)

    def _entries_of(self, env: int) -> Iterator[Entry]:
        for number, call, checksum, fingerprint in self._journals[env].replay(self._starts[env]):
            if env in self._failed:
                return
            yield env, number, call, checksum, fingerprint

    def _fill(self, waiting: list[Entry], entries: Iterator[Entry]) -> list[Entry]:
        waiting = [entry for entry in waiting if entry[0] not in self._failed]
        room = self._most_bytes - sum(len(entry[2]) for entry in waiting)
        while len(waiting) < self._most_calls and room > 0 and (entry := next(entries, None)):
            if entry[0] not in self._failed:
                waiting.append(entry)
                room -= len(entry[2])
        return waiting

    def _make(self, batch: list[Entry], seconds: float) -> int:
        """Returns how many of the calls are dealt with."""
        envs, _, calls, _, _ = zip(*batch)
        try:
            checks = self._send(envs, calls, seconds)
        except Rejected as error:
            if error.status != TOO_LARGE:
                raise
            self._most_calls = len(batch) // 2
            self._most_bytes = math.ceil(sum(map(len, calls)) / 2)
            return 0
        self._outside = self._outside or checks.outside
        for place, (entry, checksum) in enumerate(zip(batch, checks.checksums)):
            if checksum != entry[3] or entry[4]:
                self._compare(entry, checksum, checks.fingerprints.get(place))
        made = len(checks.checksums)
        for env, count in collections.Counter(envs[:made]).items():
            self._left[env] = max(0, self._left[env] - count)
        if checks.error is None:
            return made
        env, number, *_ = batch[made]
        self._fail(env, f"{self._journals[env].name(number)} failed this time: {checks.error}")
        return made + 1

    def _compare(self, entry: Entry, checksum: int, fingerprint: Any) -> None:
        env, number, _, *expected = entry
        journal = self._journals[env]
        if checksum != expected[0]:
            cause = "the env is not deterministic, or remembers what a replay cannot restore"
            self._fail(env, f"{journal.name(number)} gave another result, so {cause}")
        elif fingerprint != expected[1] and self._starts[env]:
            self._fail(env, "it holds something from its earlier episodes")
        elif fingerprint != expected[1]:
            self._holds_other_data.add(env)

    def _fail(self, env: int, why: str) -> None:
        self._failed.setdefault(env, why)
        self._left[env] = 0
