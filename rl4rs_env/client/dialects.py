"""The two ways to speak to an instance: frames with our server, and v1 JSON with any."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from gymnasium.spaces import Space

from rl4rs_env import wire
from rl4rs_env.client.journal import Outcome
from rl4rs_env.client.link import Link
from rl4rs_env.client.replay import CANNOT_TELL, Checks
from rl4rs_env.wire import exact, frames, spaces, values

Calls = Sequence["bytes | None"]
_NO_CALL = frames.pack(None)


class Layout(NamedTuple):
    """The spaces are those of one env, or of one user in a batch."""

    observation_space: Space[Any]
    action_space: Space[Any]
    #: The size of the batch, if one env on the server steps a batch.
    rows: int | None


class Frames:
    def __init__(self, link: Link, instance: str) -> None:
        [frame] = link.call(instance, None, _one_frame, encoding=wire.FRAMES)
        described = frame.value
        built = [spaces.build(described[name]) for name in ("observation_space", "action_space")]
        self.layout = Layout(built[0], built[1], described["batch_size"])
        self.ignored_config: list[str] = described["ignored_config"]

    def play(self, link: Link, instance: str, route: str, calls: Calls) -> list[Outcome | None]:
        def read(body: bytearray) -> list[Outcome | None]:
            found = frames.unpack(body)[::-1]
            outcomes = [
                None if call is None else _outcome(found.pop(), found.pop()) for call in calls
            ]
            if found:
                raise ValueError("it has too many frames")
            return outcomes

        body = b"".join([call or _NO_CALL for call in calls])
        return link.call(f"{instance}{route}/", body, read, encoding=wire.FRAMES, harmless=False)

    def replay(self, link: Link, instance: str, batch: dict[str, Any]) -> Checks:
        def read(body: bytearray) -> Checks:
            return _checks(_one_frame(body)[0].value, batch)

        body = frames.pack(batch)
        return link.call(f"{instance}replay/", body, read, encoding=wire.FRAMES, harmless=False)


def _checks(fields: dict[str, Any], batch: dict[str, Any]) -> Checks:
    outside = fields.get("outside", CANNOT_TELL)
    checks = Checks(
        list(fields["checksums"]), dict(fields["fingerprints"]), fields["error"], outside
    )
    if not 0 < len(checks.checksums) + (checks.error is not None) <= len(batch["order"]):
        raise ValueError("it does not fit the calls that were sent")
    return checks


def _one_frame(body: bytearray) -> list[frames.Frame]:
    [frame] = frames.unpack(body)
    return [frame]


def _outcome(result: frames.Frame, extras: frames.Frame) -> Outcome:
    rest = extras.value
    info = rest["info"]
    return Outcome(result.value, info, result.checksum, rest.get("start"), rest.get("fingerprint"))


class Json:
    def __init__(self, link: Link, instance: str, rows: int | None) -> None:
        built = [
            link.call(f"{instance}{name}/", None, lambda body: values.loads(body)["info"])
            for name in ("observation_space", "action_space")
        ]
        self.layout = Layout(spaces.build(built[0]), spaces.build(built[1]), rows)

    def play(self, link: Link, instance: str, route: str, calls: Calls) -> list[Outcome | None]:
        [frame] = calls
        assert frame is not None
        call = _v1_call(link, frame)
        route = call.pop("call")
        if "batches" in link.features:
            call["checksum"] = True
        else:
            call.pop("fingerprint", None)
        body = values.dumps(call)
        fields = link.call(f"{instance}{route}/", body, _v1_reply, harmless=route == "reset")
        result, info = read_v1(self.layout, fields, stepped=route == "step")
        checksum = fields["checksum"] if "checksum" in fields else frames.checksum(result)
        return [Outcome(result, info, checksum, None, fields.get("fingerprint"))]

    def replay(self, link: Link, instance: str, batch: dict[str, Any]) -> Checks:
        def read(body: bytes) -> Checks:
            return _checks(values.loads(body), batch)

        body = values.dumps({**batch, "calls": [_v1_call(link, call) for call in batch["calls"]]})
        return link.call(f"{instance}replay/", body, read, harmless=False)


def _v1_call(link: Link, frame: bytes) -> dict[str, Any]:
    call = frames.unpack(frame)[0].value
    if "spare_seed" in call:
        call["seed"] = call.pop("spare_seed")
    if "exact" not in link.features:
        exact.check("options", call.get("options"), in_json=True)
    return exact.protect({key: value for key, value in call.items() if value is not None})


def _v1_reply(body: bytes) -> dict[str, Any]:
    fields: dict[str, Any] = values.loads(body)
    if "observation" not in fields:
        raise ValueError("it has no observation")
    return fields


def read_v1(
    layout: Layout, fields: dict[str, Any], *, stepped: bool
) -> tuple[tuple[Any, ...], Any]:
    """A v1 reply in Gymnasium's terms. The info of a batch is a list."""
    rows = layout.rows
    try:
        observation = values.conform(layout.observation_space, fields["observation"], rows)
    except ValueError as error:
        hint = "" if rows is None else f"; in JSON, the env itself must step a batch of {rows}"
        raise ValueError(f"the observation does not fit its space: {error}{hint}") from None
    info = fields.get("info") or ({} if rows is None else [{} for _ in range(rows)])
    if not stepped:
        return (observation,), info
    rewards = values.array(fields["reward"], np.dtype(float)).reshape(rows or 1)
    terminated = np.array(fields["done"], bool).reshape(rows or 1)
    truncated = np.zeros_like(terminated)
    for row, row_info in enumerate(info if isinstance(info, list) else [info]):
        if row_info and wire.TIME_LIMIT in row_info and terminated[row]:
            truncated[row], terminated[row] = True, not row_info.pop(wire.TIME_LIMIT)
    if rows is None:
        return (observation, float(rewards[0]), bool(terminated[0]), bool(truncated[0])), info
    return (observation, rewards, terminated, truncated), info
