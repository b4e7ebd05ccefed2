"""An instance on the server, and the journals from which another can be built in its place.

The journals are the truth. An instance is used only while it is known to agree with them: after a
call that may have changed it unseen, and in any copy of the client, the next call builds a new one.
"""

from __future__ import annotations

import copy
import numbers
import os
import time
from collections.abc import Mapping, Sequence
from typing import Any
from urllib.parse import quote

import numpy as np

from rl4rs_env import wire
from rl4rs_env.client.dialects import Frames, Json
from rl4rs_env.client.journal import Journal, Order, Outcome, Step
from rl4rs_env.client.link import Link, OutcomeUnknown, log
from rl4rs_env.client.replay import TOO_LARGE, Checks, Replay
from rl4rs_env.errors import EnvServerError, Rejected
from rl4rs_env.wire import exact, values

#: In one call. More would mean that the call itself kills the server.
_MOST_LOSSES = 8
#: Seconds that a replay may take even if `patience` is less.
_LEAST_PATIENCE = 1.0


class Session:
    def __init__(
        self,
        link: Link,
        env_id: str,
        config: Mapping[str, Any] | None,
        num_envs: int | None,
        binary: bool,
    ) -> None:
        self._link, self._env_id = link, env_id
        exact.check("config", config)
        self._order: dict[str, Any] = {
            "env_id": env_id,
            "config": copy.deepcopy(dict(config or {})),
        }
        if num_envs is not None:
            self._order["num_envs"] = num_envs
        self._pid = os.getpid()
        #: The path of the instance that this process must close, and whether it can be trusted.
        self._instance: str | None = None
        self._sound = False
        self._closed = False
        self._ignored: list[str] = []
        try:
            self._dialect = self._open(num_envs, binary)
            if "exact" not in link.features:
                exact.check("config", self._order["config"], in_json=True)
        except BaseException:
            self.close()
            raise
        self.layout = self._dialect.layout
        if isinstance(self._dialect, Frames):  # Older servers name them only here.
            self._ignored = self._dialect.ignored_config
        if self.layout.rows not in (None, (config or {}).get("batch_size")):
            self._ignored.append("batch_size")  # `num_envs` has taken its place.
        warn_of_ignored([name for name in self._ignored if name in (config or {})])
        copies = 1 if self.layout.rows is not None else num_envs or 1
        self._journals = [Journal(copies) for _ in range(copies)]
        #: When this call's replays must end, once one has begun.
        self._limit: float | None = None
        self._sound = True

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_instance": None, "_sound": False}

    def play(self, orders: Sequence[Order]) -> list[Outcome]:
        """Carry out one order on each env, exactly once."""
        if self._closed:
            raise EnvServerError("the env is closed")
        self._notice_fork()
        self._limit = None
        for losses in range(1, _MOST_LOSSES + 1):
            try:
                return self._play(orders)
            except (Rejected, OutcomeUnknown) as error:
                self._accept_loss(error, losses)
        raise AssertionError("the last loss raises")

    def close(self) -> None:
        self._notice_fork()
        self._closed = True
        self._release()
        self._link.close()

    def _open(self, num_envs: int | None, binary: bool) -> Frames | Json:
        batched = num_envs is not None or self._env_id in wire.SLATE_IDS
        rows = (num_envs or self._order["config"].get("batch_size", 1)) if batched else None
        rows = int(rows) if isinstance(rows, numbers.Integral) else rows
        if self._env_id in wire.SLATE_IDS or (batched and not binary):
            # v1 knows batches only by this name.
            self._order["config"]["batch_size"] = rows
            self._order.pop("num_envs", None)
        for losses in range(1, _MOST_LOSSES + 1):
            try:
                instance = self._create()
                if binary and "frames" in self._link.features:
                    return Frames(self._link, instance)
                if batched and self._order["config"].get("batch_size") != rows:
                    return self._open(num_envs, binary=False)
                return Json(self._link, instance, rows)
            except Rejected as error:
                self._accept_loss(error, losses)
        raise AssertionError("the last loss raises")

    def _create(self) -> str:
        self._release()
        body = values.dumps(exact.protect(self._order))
        name, self._ignored = self._link.call("/v1/envs/", body, _created)
        self._instance = f"/v1/envs/{name}/"
        return self._instance

    def _release(self) -> None:
        instance, self._instance = self._instance, None
        if instance is not None:
            self._link.tell(f"{instance}close/")

    def _notice_fork(self) -> None:
        """A child leaves its parent's connection and instance alone."""
        if self._pid != os.getpid():
            inherited, self._link = self._link, copy.copy(self._link)
            inherited.close()
            self._pid, self._instance, self._sound = os.getpid(), None, False

    def _accept_loss(self, error: Rejected | OutcomeUnknown, losses: int) -> None:
        """Return if the error means that the instance is lost, and another is worth a try."""
        if isinstance(error, Rejected):
            if not _is_unknown_instance(error):
                raise error
            self._instance = None
        if losses == _MOST_LOSSES:
            raise EnvServerError(
                f"{self._link.address.base} lost {self._env_id} {losses} times in one call, which "
                f"may be what makes it fail; check its log. The last time: {error}"
            ) from error
        log.warning("rebuilding %s at %s: %s", self._env_id, self._link.address.base, error)

    def _play(self, orders: Sequence[Order]) -> list[Outcome]:
        calls = self._calls_for(orders)
        if not self._sound:
            self._rebuild(orders)
            calls = self._calls_for(orders)
        route = "step" if Step in map(type, orders) else "reset"
        was_sound, self._sound = self._sound, False
        try:
            answers = self._send(route, calls)
        except EnvServerError as error:
            self._sound = was_sound and error._harmless
            raise
        outcomes = [
            journal.note(order, call, answer)
            if call and answer
            else journal.unasked(order, self.layout.rows)
            for journal, order, call, answer in zip(self._journals, orders, calls, answers)
        ]
        self._sound = was_sound
        return outcomes

    def _calls_for(self, orders: Sequence[Order]) -> list[bytes | None]:
        return [journal.call_for(order) for journal, order in zip(self._journals, orders)]

    def _send(self, route: str, calls: Sequence[bytes | None]) -> Sequence[Outcome | None]:
        assert self._instance is not None
        if not any(calls):
            return [None] * len(calls)
        return self._dialect.play(self._link, self._instance, route, calls)

    def _rebuild(self, orders: Sequence[Order]) -> None:
        """Replay on a new instance. A failure spoils it, so the next way is tried on another."""
        ways = {env: journal.starts() for env, journal in enumerate(self._journals)}
        for env in [env for env, starts in ways.items() if not starts]:
            self._give_up(env)
        while True:
            self._create()
            patience = max(self._link.patience, _LEAST_PATIENCE)
            self._limit = self._limit or time.monotonic() + patience
            starts = {env: each[0] for env, each in ways.items() if each}
            replay = Replay(self._journals, starts, self._replay)
            failed = replay.run(self._limit)
            for env, why in failed.items():
                del ways[env][0]
                if not starts[env] and env not in replay.too_slow:
                    ways[env].clear()  # A short replay could only miss what the whole one found.
                if not ways[env]:
                    self._give_up(env, why)
                elif env in replay.too_slow:
                    self._limit = None
            if not failed or not any(self._calls_for(orders)):
                break
        for env in starts.keys() - failed.keys():
            self._journals[env].doubt = replay.doubt(env)
        for doubt in {journal.doubt for journal in self._journals} - {None}:
            log.warning("%s: %s", self._env_id, doubt)
        self._sound = not failed

    def _give_up(self, env: int, why: str | None = None) -> None:
        journal = self._journals[env]
        journal.give_up(", and ".join(filter(None, [why, journal.why_not_whole()])))
        log.warning("%s: %s", self._env_id, journal.broken)

    def _replay(self, envs: Sequence[int], calls: Sequence[bytes], seconds: float) -> Checks:
        assert self._instance is not None
        try:
            if "batches" not in self._link.features:
                return self._replay_one_turn(envs, calls)
            places = {call: place for place, call in enumerate(dict.fromkeys(calls))}
            batch = {
                "calls": list(places),
                "order": np.array([places[call] for call in calls], np.int32),
                "envs": np.array(envs, np.int32),
                # The answer must come before the request is taken for lost.
                "seconds": min(seconds, self._link.timeout / 4, 1),
            }
            return self._dialect.replay(self._link, self._instance, batch)
        except Rejected as error:
            if _is_unknown_instance(error) or (error.status == TOO_LARGE and len(calls) > 1):
                raise
            return Checks([], {}, str(error), None)

    def _replay_one_turn(self, envs: Sequence[int], calls: Sequence[bytes]) -> Checks:
        """Other servers take one call for each env at a time."""
        turn: dict[int, bytes] = {}
        for env, call in zip(envs, calls):
            if env in turn:
                break
            turn[env] = call
        answers = self._send("replay", [turn.get(env) for env in range(len(self._journals))])
        return Checks([answer.checksum for env in turn if (answer := answers[env])], {})


def _is_unknown_instance(error: Rejected) -> bool:
    return error.code == wire.UNKNOWN_INSTANCE if error.code else "Instance_id" in str(error)


def _created(body: bytes) -> tuple[str, list[str]]:
    fields = values.loads(body)
    return quote(str(fields["instance_id"]), safe=""), list(fields.get("ignored_config", ()))


def warn_of_ignored(names: list[str]) -> None:
    if names:
        log.warning("the server ignored these keys of config: %s", names)
