"""What existing v1 clients rely on."""

import contextlib
import http.client
import json
import socket
from urllib.parse import urlsplit

import gymnasium
import numpy as np
import pytest

from tests.remote_env.support import AS_GYMNASIUM_1, message

RL4RS = {
    "batch_size": 64,
    "action_size": 284,
    "max_steps": 9,
    "support_rllib_mask": True,
    "sample_file": "../dataset/rl4rs_dataset_a.csv",
    "model_file": "/no/such/model",
    "iteminfo_file": "C:\\no\\such\\items.csv",
    "remote_base": "http://127.0.0.1:5000",
    "hidden_units": 128,
}


def test_an_episode_is_that_of_the_local_env(v1):
    instance, local = v1.create("CartPole-v1", seed=0, config={}), gymnasium.make("CartPole-v1")
    first = local.reset(seed=0)[0].tolist()
    assert v1.send("POST", f"{instance}reset/").json() == {"observation": first}
    done = False
    while not done:
        seen, reward, done, _, _ = local.step(0)
        reply = v1.post(f"{instance}step/", {"action": 0, "render": True}).json()
        assert reply == {"observation": seen.tolist(), "reward": reward, "done": done, "info": {}}
    assert v1.post(f"{instance}reset/").json()["observation"] == local.reset()[0].tolist()


def test_instances_are_listed_until_they_are_closed(v1):
    instance = v1.create("CartPole-v1")
    name = instance.split("/")[3]
    assert v1.get("/v1/envs/").json()["all_envs"][name] == "CartPole-v1"
    assert v1.post(f"{instance}close/").status_code == 204
    assert name not in v1.instances()
    assert "Instance_id" in message(v1.post(f"{instance}reset/"))


@AS_GYMNASIUM_1
def test_spaces_have_the_old_form(v1):
    instance = v1.create("CartPole-v1")
    assert v1.get(f"{instance}action_space/").json() == {"info": {"name": "Discrete", "n": 2}}
    box = v1.get(f"{instance}observation_space/").json()["info"]
    assert sorted(box) == ["high", "low", "name", "shape"]
    assert (box["name"], box["shape"], box["low"][1], box["high"][1]) == ("Box", [4], -1e100, 1e100)


@AS_GYMNASIUM_1
def test_sample_and_contains(v1):
    instance = v1.create("CartPole-v1")

    def has(**description):
        return v1.post(f"{instance}observation_space/contains", description).json()["member"]

    assert v1.get(f"{instance}action_space/sample").json()["action"] in (0, 1)
    asked = ["0", "1", "2", "-1", "0.5", "x"]
    replies = [v1.get(f"{instance}action_space/contains/{x}").json() for x in asked]
    assert [reply["member"] for reply in replies] == [True, True, False, False, False, False]
    assert has(name="Box", shape=[4], high=[4.8, 1e100, 0.41887903, 1e100])
    assert not has(name="Box", shape=[3])
    assert not has(n=2)


def test_retired_ids_stand_for_the_newest_version(v1):
    lake = v1.create("FrozenLake-v0")
    assert v1.post(f"{lake}reset/").json()["observation"] == 0
    pendulum = v1.started("Pendulum-v0")
    assert type(v1.post(f"{pendulum}step/", {"action": [0]}).json()["reward"]) is float


def test_a_time_limit_is_marked_as_old_gym_marks_it(v1):
    instance = v1.started("CartPole-v1", config={"max_episode_steps": 1})
    reply = v1.post(f"{instance}step/", {"action": 0}).json()
    assert (reply["done"], reply["info"]) == (True, {"TimeLimit.truncated": True})


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({}, "env_id"),
        ({"env_id": ""}, "env_id"),
        ({"env_id": 3}, "env_id"),
        ({"env_id": "bad string"}, "malformed environment ID"),
        ({"env_id": "CartPole-v99"}, "malformed environment ID"),
        ({"env_id": "CartPoel-v1"}, "did you mean 'CartPole-v1'"),
        ({"env_id": "CartPole-v1", "config": []}, "config"),
        ({"env_id": "CartPole-v1", "seed": -1}, "seed"),
        ({"env_id": "SlateRecEnv-v0", "config": {"batch_size": 0}}, "batch_size"),
        ({"env_id": "SlateRecEnv-v0", "config": {"action_size": 5}}, "must be 284"),
        ({"env_id": "Echo-v0"}, "raised TypeError"),
        ([1], "JSON object"),
    ],
)
def test_a_bad_create_is_named_and_leaves_nothing(v1, fields, words):
    before = v1.instances()
    assert words in message(v1.post("/v1/envs/", fields))
    assert v1.instances() == before


@pytest.mark.parametrize("action", [None, "", "left", 8, -1, 0.5, [0, 1], {}, 10**30], ids=repr)
def test_a_bad_action_is_refused_before_the_env_sees_it(v1, action):
    instance = v1.started("Counter-v0")
    assert "action" in message(v1.post(f"{instance}step/", {"action": action}))
    assert v1.post(f"{instance}step/", {"action": 0.0}).json()["observation"][0] == 1


def test_other_mistakes_are_named(v1):
    instance = v1.create("CartPole-v1")
    assert "reset before" in message(v1.post(f"{instance}step/", {"action": 0}))
    assert "JSON" in message(v1.send("POST", "/v1/envs/", data=b"\xff{"))
    assert "no route" in message(v1.get(f"{instance}step/"), 404)


def test_upload_is_validated_and_then_refused(v1):
    assert "api_key" in message(v1.post("/v1/upload/", {"training_dir": "a", "api_key": ""}))
    assert "training_dir" in message(v1.post("/v1/upload/", {"api_key": "a"}))
    assert "no longer" in message(v1.post("/v1/upload/", {"training_dir": "a", "api_key": "a"}))


def test_json_never_holds_what_a_strict_parser_refuses(v1):
    instance = v1.create("Odd-v0", config={"dtype": "float32", "copies": 1})
    reply = json.loads(v1.post(f"{instance}reset/").text, parse_constant=pytest.fail)
    assert reply["observation"][:3] == [None, 1e100, -1e100]


def test_rl4rs_gets_columns_and_lists(v1):
    instance = v1.started("SlateRecEnv-v0", config=RL4RS)
    space = v1.get(f"{instance}observation_space/").json()["info"]
    assert (space["keys"], space["obs"]["shape"]) == (["action_mask", "obs"], [256])
    for number, item in enumerate([1, 2, 3, 40, 41, 42, 148, 149, 150], 1):
        reply = v1.post(f"{instance}step/", {"action": [item] * 64}).json()
        assert json.dumps(reply["done"]) == json.dumps([int(number == 9)] * 64)
    assert np.shape(reply["observation"]["action_mask"]) == (64, 284)
    assert np.shape(reply["observation"]["obs"]) == (64, 256)
    assert (len(reply["reward"]), reply["info"]) == (64, [{}] * 64)


def test_rl4rs_settings_do_not_trouble_another_env(v1):
    instance = v1.started("Counter-v0", config={**RL4RS, "data_file": "secret"})
    assert "data_file" in v1.get(instance).json()["ignored_config"]


def test_the_largest_real_batch_is_within_the_limits(v1):
    config = {"batch_size": 2048, "support_conti_env": True}
    instance = v1.started("SeqSlateRecEnv-v0", config=config)
    action = np.random.default_rng(0).uniform(-1, 1, (2048, 32)).tolist()
    assert np.shape(v1.post(f"{instance}step/", {"action": action}).json()["reward"]) == (2048,)
    v1.post(f"{instance}close/")


@pytest.mark.parametrize(
    ("route", "more", "status"),
    [("reset/", "", 200), ("nowhere/", "", 404), ("reset/", "Origin: null\r\n", 403)],
)
def test_http_1_0_with_a_late_body_ends_in_a_clean_close(v1, url, route, more, status):
    instance = v1.create("SlateRecEnv-v0", config=RL4RS)
    body = b"null".ljust(2**20)
    head = f"POST {instance}{route} HTTP/1.0\r\nConnection: keep-alive\r\n{more}"
    with socket.create_connection(("127.0.0.1", urlsplit(url).port), 60) as sock:
        sock.sendall(f"{head}Content-Length: {len(body)}\r\n\r\n".encode())
        v1.get("/v1/health/")  # By now the server has seen the head.
        sock.sendall(body)
        reply = b"".join(iter(lambda: sock.recv(2**16), b""))
        assert sock.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR) == 0
    assert int(reply.split()[1]) == status
    assert json.loads(reply.partition(b"\r\n\r\n")[2])


def test_an_http_1_0_client_is_told_that_the_connection_closes(v1, url):
    instance = v1.create("CartPole-v1")
    client = http.client.HTTPConnection("127.0.0.1", urlsplit(url).port, timeout=60)
    client._http_vsn, client._http_vsn_str = 10, "HTTP/1.0"  # As RL4RS's trainer does.
    with contextlib.closing(client):
        for _ in range(50):
            client.request("POST", f"{instance}reset/", "null", {"Connection": "keep-alive"})
            reply = client.getresponse()
            assert (reply.status, reply.headers.get_all("Connection")) == (200, ["close"])
            assert "observation" in json.load(reply)


@pytest.mark.parametrize("protocol", ["h2c", "websocket"])
@pytest.mark.parametrize("in_chunks", [False, True])
def test_an_offer_of_another_protocol_is_declined_and_the_body_is_read(url, protocol, in_chunks):
    offer = {"Connection": "Upgrade, HTTP2-Settings", "Upgrade": protocol, "HTTP2-Settings": "AA"}
    client = http.client.HTTPConnection("127.0.0.1", urlsplit(url).port, timeout=60)

    def post(path, body):
        client.request("POST", path, iter([body]) if in_chunks else body, offer)
        return json.load(client.getresponse())

    with contextlib.closing(client):
        name = post("/v1/envs/", b'{"env_id": "Counter-v0"}')["instance_id"]
        reply = post(f"/v1/envs/{name}/reset/", b'{"options": {"start": 7}}')
    assert reply["observation"][0] == 7


def test_replies_with_no_body_and_an_interim_reply_are_not_held_back(url):
    with socket.create_connection(("127.0.0.1", urlsplit(url).port), 60) as sock:
        sock.sendall(b"HEAD /v1/health/ HTTP/1.1\r\n\r\n")
        assert sock.recv(4096).startswith(b"HTTP/1.1 404 ")
        sock.sendall(b"POST /v1/envs/ HTTP/1.1\r\nExpect: 100-continue\r\n")
        sock.sendall(b"Content-Length: 2\r\n\r\n")
        assert sock.recv(4096).startswith(b"HTTP/1.1 100 ")
        sock.sendall(b"{}")
        assert sock.recv(4096).startswith(b"HTTP/1.1 400 ")


def test_the_monitor_records_under_the_owners_folder(v1, monitor_dir, tmp_path):
    def record(**options):
        instance = v1.create("Counter-v0")
        order = {"directory": str(tmp_path / ".." / "out"), "video_callable": False, **options}
        reply = v1.post(f"{instance}monitor/start/", order)
        for length in (3, 1):
            v1.post(f"{instance}reset/")
            for action in [0] * (length - 1) + [2]:
                v1.post(f"{instance}step/", {"action": action})
            assert v1.post(f"{instance}monitor/close/").status_code == 204
        lines = [line for f in monitor_dir.glob("*out*/*") for line in f.read_bytes().splitlines()]
        return reply.status_code, [(r["length"], r["return"]) for r in map(json.loads, lines)]

    assert record() == (204, [(3, 3.0)])
    assert record() == (400, [(3, 3.0)])
    assert record(resume=True) == (204, [(3, 3.0)] * 2)
    assert record(force=True) == (204, [(3, 3.0)])
    assert not (tmp_path.parent / "out").exists()
    assert "directory" in message(v1.post(f"{v1.create('Counter-v0')}monitor/start/", {}))
