"""What one env has been asked and has answered since it was made: enough to rebuild it.

An env may remember earlier episodes anywhere, so only a replay of all its calls can restore it. A
short one, from a recent reset, is the last resort, unless the env's fingerprint is complete.
"""

from __future__ import annotations

import copy
import functools
import hashlib
import secrets
from collections.abc import Iterator
from typing import Any, NamedTuple, Union

import numpy as np
from gymnasium.error import ResetNeeded

from rl4rs_env import wire
from rl4rs_env.client.tape import Tape
from rl4rs_env.wire import exact, frames

#: The key in `info` under which the client says why it could not go on as if nothing had happened.
REBUILD_FAILED = "rebuild_failed"
#: The same for an env that has repeated every result, and yet may not be the same as before.
REBUILD_UNVERIFIED = "rebuild_unverified"

#: Bytes, so that an env which runs for ever cannot use up memory.
_BUDGET = 64 * 2**20


class Reset(NamedTuple):
    seed: int | None = None
    options: dict[str, Any] | None = None


class Step(NamedTuple):
    action: Any


#: None leaves an env as it is.
Order = Union[Reset, Step, None]


class Outcome(NamedTuple):
    #: The observation, and after a step the reward, `terminated` and `truncated`.
    result: tuple[Any, ...]
    info: Any
    #: Of `result`. `info` is left out, as it may hold timings.
    checksum: int = 0
    #: After a reset, the arguments that repeat it.
    start: dict[str, Any] | None = None
    #: After some resets, a digest of all that the env holds.
    fingerprint: str | None = None


class _Mark(NamedTuple):
    """A reset that gave a fingerprint."""

    number: int
    fingerprint: str
    start: dict[str, Any] | None


class Journal:
    def __init__(self, siblings: int = 1) -> None:
        #: Why the episode cannot go on, once a rebuild has failed.
        self.broken: str | None = None
        #: For the next `info`.
        self.doubt: str | None = None
        self._siblings = siblings
        self._observation: Any = None
        self._started = self._told = False
        self._root: int | None = None
        self._resets = 0
        self._begin()

    def _begin(self) -> None:
        self._tape = Tape()
        #: The number of the call that began this episode.
        self._episode = 0
        #: The latest mark, and the latest before this episode. A short replay starts at that one:
        #: a whole earlier episode may show what no fingerprint covers, such as a file.
        self._latest: _Mark | None = None
        self._earlier: _Mark | None = None

    def call_for(self, order: Order) -> bytes | None:
        """The frame to send, or None if there is nothing to ask of the server."""
        if not isinstance(order, Reset):
            if not self._started:
                raise ResetNeeded("call reset before the first step, and before using reset_mask")
            if order is None or self.broken:
                return None
            return (_choice if isinstance(order.action, (int, np.integer)) else _step)(order.action)
        exact.check("options", order.options)
        call = {"call": "reset", "seed": order.seed, "options": order.options}
        if order.seed is None:
            call["seed" if self.broken else "spare_seed"] = self._spare_seed()
        return frames.pack({**call, "fingerprint": wire.IF_DUE})

    def note(self, order: Order, call: bytes, outcome: Outcome) -> Outcome:
        """Record a call that was answered, and return what the user is to see."""
        if isinstance(order, Reset):
            if self.broken and not self._told:  # After a truncation the user knows.
                outcome = outcome._replace(info=_with(outcome.info, REBUILD_FAILED, self.broken))
            if order.seed is not None:
                self._root, self._resets = order.seed, 0
            self._resets += 1
            self._episode, self._earlier = self._tape.end, self._latest
            if outcome.fingerprint:
                self._latest = _Mark(self._episode, outcome.fingerprint, outcome.start)
            self.broken, self._started = None, True
        if self.doubt:
            outcome = outcome._replace(info=_with(outcome.info, REBUILD_UNVERIFIED, self.doubt))
            self.doubt = None
        self._observation = outcome.result[0]
        if self._tape.append(call, outcome.checksum):
            recent = self._earlier.number if self._earlier else self._episode
            self._tape.shorten(_BUDGET // self._siblings, keeping=recent)
            self._tape.shorten(_BUDGET, keeping=self._tape.end)
        return outcome

    def starts(self) -> list[int]:
        """The numbers of the calls from which a replay could start, the best first."""
        marks = [mark.number for mark in (self._earlier, self._latest) if mark]
        short = [number for number in marks if number >= self._tape.start][:1]
        whole = [0] if self._tape.start == 0 else []
        ways = short + whole if self.has_complete_fingerprint() else whole + short
        return list(dict.fromkeys(ways))

    def has_fingerprint(self) -> bool:
        return self._latest is not None

    def has_complete_fingerprint(self) -> bool:
        """Whether an equal fingerprint shows that earlier episodes have left nothing behind."""
        return self._latest is not None and self._latest.fingerprint.startswith(wire.COMPLETE)

    def length(self, start: int) -> int:
        return self._tape.end - start

    def replay(self, start: int) -> Iterator[tuple[int, bytes, int, str | None]]:
        """Each call's number, the call, and the checksum and any fingerprint that it must give."""
        mark = (
            self._earlier if self._earlier and self._earlier.number == start > 0 else self._latest
        )
        marked = mark.number if mark else -1
        for number, call, checksum in self._tape.since(start):
            if number != marked:
                yield number, call, checksum, None
            elif mark:
                # On a new env, the reset must be told what the earlier episodes had drawn.
                again = {**frames.unpack(call)[0].value, **((start and mark.start) or {})}
                again["fingerprint"] = wire.NOW
                yield number, frames.pack(again), checksum, mark.fingerprint

    def name(self, number: int) -> str:
        if number < self._episode:
            return "a call in an earlier episode"
        return f"step {number - self._episode}" if number > self._episode else "the reset"

    def why_not_whole(self) -> str | None:
        kept = f"{_BUDGET // 2**20} MB that are kept"
        return f"its calls had outgrown the {kept}" if self._tape.start else None

    def give_up(self, why: str) -> None:
        self.broken = f"the server lost the env, and it could not be shown to be the same: {why}"
        self.doubt, self._told = None, False
        self._begin()

    def unasked(self, order: Order, rows: int | None) -> Outcome:
        """The outcome of an order that needed no call. A broken episode ends where it was seen."""
        observation = copy.deepcopy(self._observation)
        info: Any = {} if rows is None else [{}] * rows
        if order is None:
            return Outcome((observation,), info)
        self._told = True
        ending: tuple[Any, ...] = (0.0, False, True)
        if rows is not None:
            ending = tuple(np.full(rows, value) for value in ending)
        return Outcome((observation, *ending), _with(info, REBUILD_FAILED, str(self.broken)))

    def _spare_seed(self) -> int:
        """Follows from the user's latest seed and the resets since, whatever faults there were."""
        if self._root is None:
            self._root = secrets.randbits(128)
        digest = hashlib.sha256(f"{self._root} {self._resets}".encode()).digest()
        return int.from_bytes(digest[:4], "little") >> 1


def _step(action: Any) -> bytes:
    return frames.pack({"call": "step", "action": action})


#: The same few choices come again and again.
_choice = functools.lru_cache(maxsize=1024, typed=True)(_step)


def _with(info: Any, key: str, reason: str) -> Any:
    if isinstance(info, list):
        return [{**row, key: reason} for row in info]
    return {**info, key: reason}
