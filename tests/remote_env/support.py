import contextlib
import functools
import os
import sys
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import requests

from rl4rs_env import PlainEnv, RemoteEnv

HERE = Path(__file__).parent
SERVE = [sys.executable, "-m", "harness", "serve", "--port", "{port}"]
OPTIONS = {
    "ready": "listening on",
    "env": {"PYTHONPATH": os.pathsep.join([str(HERE), str(HERE.parent.parent)])},
}
AS_GYMNASIUM_1 = pytest.mark.skipif(
    gymnasium.__version__.startswith("0."),
    reason="it compares with Gymnasium's own vector envs or CartPole, which differ before 1.0",
)
CLIENTS = {
    "binary": RemoteEnv,
    "json": functools.partial(RemoteEnv, binary=False),
    "plain": PlainEnv,
}
any_client = pytest.mark.parametrize("client", CLIENTS.values(), ids=CLIENTS)


class V1:
    """A client that knows only what the protocol says."""

    def __init__(self, url):
        self.url = url

    def send(self, method, path, **options):
        with requests.Session() as session:
            session.trust_env = False
            return session.request(method, self.url + path, timeout=120, **options)

    def get(self, path, **options):
        return self.send("GET", path, **options)

    def post(self, path, fields=None, key=None, **headers):
        headers.update({"Idempotency-Key": key} if key else {})
        body = {"data": "null"} if fields is None else {"json": fields}
        return self.send("POST", path, headers=headers, **body)

    def create(self, env_id, **fields):
        reply = self.post("/v1/envs/", {"env_id": env_id, **fields})
        assert reply.status_code == 200, reply.text
        return f"/v1/envs/{reply.json()['instance_id']}/"

    def started(self, env_id, **fields):
        instance = self.create(env_id, **fields)
        assert self.post(f"{instance}reset/").status_code == 200
        return instance

    def instances(self):
        return set(self.get("/v1/envs/").json()["all_envs"])

    @contextlib.contextmanager
    def amnesia(self):
        """Gives a function that makes the server forget newer instances, as a crash would."""
        older = self.instances()

        def forget():
            newer = self.instances() - older
            for name in newer:
                self.post(f"/v1/envs/{name}/close/")
            return len(newer)

        yield forget


def message(reply, status=400):
    assert reply.status_code == status, reply.text
    return reply.json()["message"]


def exact(value):
    """A form in which values are equal only if their types and bits are."""
    if isinstance(value, dict):
        return {key: exact(item) for key, item in value.items()}
    if isinstance(value, (tuple, list)):
        return type(value), [exact(item) for item in value]
    if isinstance(value, np.ndarray) and value.dtype == object:
        return value.shape, [exact(item) for item in value.flat]
    if isinstance(value, (np.ndarray, np.generic)):
        return np.isscalar(value), value.dtype.str, value.shape, value.tobytes()
    return type(value), repr(value)


def trajectory(env, actions, before_each=lambda number: None):
    """All but `info`, with a seed for the first episode only."""
    seen = [env.reset(seed=0)[0]]
    for number, action in enumerate(actions):
        before_each(number)
        seen.append(env.step(action)[:4])
        if np.ndim(seen[-1][2]) == 0 and any(seen[-1][2:]):
            before_each(number)
            seen.append(env.reset()[0])
    env.close()
    return exact(seen)
