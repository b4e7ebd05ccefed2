"""An env gets what it was given, or the caller is told. No path gets through."""

import collections
import enum
import math
from pathlib import Path

import numpy as np
import pytest

from rl4rs_env import Rejected, RemoteEnv, RemoteVectorEnv
from rl4rs_env.server.config import arguments_for
from rl4rs_env.server.messages import Refusal
from tests.remote_env.sample_envs import Mirror
from tests.remote_env.support import any_client, message

SETTINGS = {
    "profile": "fast",
    "wind_dir": 270,
    "flight_path": "circle",
    "max_files": 3,
    "log_file": None,
    "pairs": ["BTC/USD", "BRK.B", "1/2", "0.5"],
    "render_mode": "ansi",
    "by_level": {1: (2, 3), None: b"\xff", 0.5: []},
    "limits": [math.nan, math.inf, -math.inf, 1e100, -0.0, 2**70],
    "weights": np.arange(2, dtype=np.float32),
}


@any_client
def test_settings_arrive_as_they_were_given(url, client, caplog):
    with client(url, "Mirror-v0", SETTINGS) as env:
        assert env.reset(options=SETTINGS)[1] == dict.fromkeys(
            ["config", "options"], repr(SETTINGS)
        )
    assert caplog.text == ""


def test_a_rebuilt_env_gets_them_too(url, forget):
    with RemoteEnv(url, "Mirror-v0", SETTINGS) as env:
        assert forget() == 1
        assert env.reset()[1]["config"] == repr(SETTINGS)


def test_an_old_clients_long_integer_is_not_rounded(v1):
    instance = v1.create("Mirror-v0", config={"n": 2**70 + 1})
    assert v1.post(f"{instance}reset/").json()["info"]["config"] == repr({"n": 2**70 + 1})


@any_client
def test_what_cannot_arrive_unchanged_is_named(url, client):
    odd = [{1}, {(0, 1): 2}, Path("a"), len, enum.IntEnum("E", "A").A, collections.defaultdict(int)]
    with client(url, "Mirror-v0") as env:
        for value in odd:
            with pytest.raises(ValueError, match=r"config\['odd'\] is .* would arrive changed"):
                client(url, "Mirror-v0", {"fine": 1, "odd": [value]})
            with pytest.raises(ValueError, match=r"options\['odd'\]"):
                env.reset(options={"odd": value})
    with pytest.raises(ValueError, match="keys of config must be text, not 1"):
        client(url, "Mirror-v0", {1: 2})


@any_client
@pytest.mark.parametrize(
    ("env_id", "dropped"),
    [
        ("Mirror-v0", {"model_file": "../m", "remote_base": "http://a", "render_mode": "human"}),
        ("CartPole-v1", {"gravity": 1}),
        ("SlateRecEnv-v0", {"support_d3rl_mask": True, "support_onehot_action": True}),
    ],
)
def test_the_caller_is_warned_of_what_is_dropped(url, client, caplog, env_id, dropped):
    client(url, env_id, dropped).close()
    assert caplog.messages == [f"the server ignored these keys of config: {sorted(dropped)}"]


def test_numpys_numbers_set_up_a_slate_env_and_num_envs_overrides_with_a_warning(url, caplog):
    config = {"batch_size": np.int64(3), "max_steps": np.int32(1), "support_rllib_mask": np.True_}
    env = RemoteVectorEnv(url, "SlateRecEnv-v0", 2, config)
    assert env.reset()[0]["obs"].shape == (2, 256)
    assert env.step([1, 1])[2].all()
    env.close()
    assert caplog.messages == ["the server ignored these keys of config: ['batch_size']"]


@pytest.mark.parametrize(
    "text", ["/a", "a/../b", "..\\b", "items.csv", "C:b", "~", "$HOME/a", "s3://a", "file:a"]
)
def test_a_path_reaches_no_env(v1, text):
    order = {"env_id": "Counter-v0", "config": {"source": [text]}}
    assert "config.source" in message(v1.post("/v1/envs/", order))
    reset = v1.post(f"{v1.create('Counter-v0')}reset/", {"options": {"start": text}})
    assert "may not name paths" in message(reset)


@pytest.mark.parametrize("hidden", [np.array(["/a"]), (b"/a",), {"/a": 1}, {"in": {"file": "a"}}])
def test_a_path_is_found_wherever_it_lies(url, hidden):
    with pytest.raises(Rejected, match=r"config\.deep.*may not name paths"):
        RemoteEnv(url, "Mirror-v0", {"deep": hidden})


@pytest.mark.parametrize(
    "config", [{"log_dir": "out"}, {"logdir": "out"}, {"path": "out"}, {"dump_path": "a/b"}]
)
def test_a_client_cannot_choose_a_new_place_to_write_to(config):
    assert arguments_for(Mirror, config) == {}


def test_a_word_is_a_path_if_it_names_something_of_the_servers(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    harmless = {"pair": "BTC/USD", "name": "secret", "mode": "BTC", "dump_dir": "BTC"}
    assert arguments_for(Mirror, harmless) == harmless

    Path("BTC").mkdir()
    Path("secret").touch()
    for name in ("pair", "name"):
        with pytest.raises(Refusal, match=f"config.{name} is .* looks like a path"):
            arguments_for(Mirror, {name: harmless.pop(name)})
    opened = {"log_file": "new", "module": "os", "data_file": 3, "profile": "secret"}
    assert arguments_for(Mirror, {**harmless, **opened}) == {"mode": "BTC"}


@pytest.mark.parametrize("damaged", ["?", "AAAA", 5])
def test_a_damaged_exact_field_is_refused(v1, damaged):
    assert "'exact'" in message(v1.post("/v1/envs/", {"env_id": "Mirror-v0", "exact": damaged}))
