import copy
import multiprocessing
import pickle

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence

from harness.inject.capabilities import missing
from rl4rs_env import EnvServerError, PlainEnv, Rejected, RemoteEnv, RemoteVectorEnv
from tests.remote_env.sample_envs import ODD_NUMBERS, SPACES, Counter
from tests.remote_env.support import AS_GYMNASIUM_1, any_client, exact, trajectory


@any_client
@pytest.mark.parametrize("name", SPACES)
def test_every_space_travels_both_ways(url, client, name):
    space = copy.deepcopy(SPACES[name])
    space.seed(0)
    with client(url, "Echo-v0", {"space": name}) as env:
        assert env.observation_space == space == env.action_space
        assert env.reset(seed=0)[0] in space
        for action in [space.sample() for _ in range(3)]:
            seen = env.step(action)[0]
            assert seen in space
            assert data_equivalence(*(gymnasium.spaces.flatten(space, x) for x in (seen, action)))
            if isinstance(action, np.ndarray):
                assert exact(seen) == exact(action)


@any_client
@pytest.mark.parametrize(("dtype", "copies"), [("float32", 1), ("float64", 1), ("float32", 999)])
def test_nan_and_infinities_are_kept(url, client, dtype, copies):
    with client(url, "Odd-v0", {"dtype": dtype, "copies": copies}) as env:
        env.reset()
        assert exact(env.step(0)[:2]) == exact((np.array(ODD_NUMBERS * copies, dtype), -np.inf))


@any_client
def test_terminated_is_apart_from_truncated(url, client):
    def ending(*actions):
        env.reset()
        return [env.step(action)[2:4] for action in actions][-1]

    with client(url, "Counter-v0", {"max_episode_steps": 2}) as env:
        assert ending(Counter.ENDS) == (True, False)
        assert ending(0, 0) == (False, True)
        assert ending(0, Counter.ENDS) == (True, True)


@pytest.mark.filterwarnings("ignore::UserWarning")  # Its advice on CartPole's own bounds.
@pytest.mark.parametrize(
    ("env_id", "config"),
    [
        ("CartPole-v1", {}),
        ("Blackjack-v1", {}),
        ("SlateRecEnv-v0", {"support_rllib_mask": True}),
        ("SeqSlateRecEnv-v0", {"support_conti_env": True}),
    ],
)
def test_gymnasiums_checker_passes(url, env_id, config):
    with RemoteEnv(url, env_id, config) as env:
        check_env(env, skip_render_check=True)


@pytest.mark.parametrize("env_id", ["CartPole-v1", "Pendulum-v1", "FrozenLake-v1"])
def test_the_trajectory_is_that_of_the_local_env(url, env_id):
    local = gymnasium.make(env_id, max_episode_steps=20)
    local.action_space.seed(0)
    actions = [local.action_space.sample() for _ in range(70)]
    actions = [a.item() if np.ndim(a) == 0 else a for a in actions]
    remote = RemoteEnv(url, env_id, {"max_episode_steps": 20})
    assert trajectory(remote, actions) == trajectory(local, actions)


@AS_GYMNASIUM_1
def test_copies_behave_as_gymnasiums_own_vector_env(url):
    remote, local = RemoteVectorEnv(url, "FrozenLake-v1", 3), gymnasium.make_vec("FrozenLake-v1", 3)
    assert (remote.observation_space, remote.action_space) == (
        local.observation_space,
        local.action_space,
    )
    assert exact(remote.reset(seed=5)) == exact(local.reset(seed=5))
    for actions in np.random.default_rng(0).integers(0, 4, (60, 3)):
        assert exact(remote.step(actions)) == exact(local.step(actions))
    remote.close()


@pytest.mark.parametrize("lost", [False, True])
@AS_GYMNASIUM_1
def test_reset_mask_resets_only_the_chosen_envs(url, forget, lost):
    env = RemoteVectorEnv(url, "Counter-v0", 3)
    env.reset(seed=0)
    before = env.step([Counter.ENDS, 0, Counter.ENDS])[0]
    options = {"reset_mask": np.array([True, False, False]), "start": 10}
    assert not lost or forget()
    seen, info = env.reset(options=options)
    assert (seen[0, 0], exact(seen[1:])) == (10, exact(before[1:]))
    assert info["_options"].tolist() == [True, False, False]
    assert (list(info["options"]), list(options)) == (["start", "_start"], ["reset_mask", "start"])
    assert not lost or forget()
    # The first is not reset again, and the last still owes the reset after its end.
    assert env.step([0, 0, 0])[0][:, 0].tolist() == [11, 2, 0]
    env.close()


def test_a_reset_mask_that_cannot_be_obeyed_is_an_error(url):
    copies, users = (RemoteVectorEnv(url, name, 2) for name in ("CartPole-v1", "SlateRecEnv-v0"))
    first = {"reset_mask": np.array([True, False])}
    with pytest.raises(gymnasium.error.ResetNeeded):
        copies.reset(options=first)
    for mask in ([0, 1], [True], [False, False]):
        with pytest.raises(ValueError, match="reset_mask must be 2 booleans"):
            copies.reset(options={"reset_mask": np.array(mask)})
    assert exact(users.reset(seed=0, options={"reset_mask": np.ones(2, bool)})) == exact(
        users.reset(seed=0)
    )
    with pytest.raises(Rejected, match="must choose every user"):
        users.reset(options=first)
    copies.close()
    users.close()


def test_a_batch_is_the_same_in_both_encodings_and_resets_itself(url):
    def play(binary):
        env = RemoteVectorEnv(url, "SlateRecEnv-v0", 8, {"support_rllib_mask": True}, binary=binary)
        seen = [env.reset(seed=0)]
        for _ in range(10):
            seen.append(env.step(seen[-1][0]["action_mask"].argmax(axis=1)))
        env.close()
        assert [step[2].all() for step in seen[1:]] == [False] * 8 + [True, False]
        assert all(step[0] in env.observation_space for step in seen)
        return exact(seen[:-1])

    assert play(binary=True) == play(binary=False)


def test_options_and_info_travel(url):
    with RemoteEnv(url, "Counter-v0") as env:
        options = {"start": 5, "more": (np.float32(1), None)}
        assert exact(env.reset(options=options)[1]) == exact({"options": options})
        seen, *_, info = env.step(0)
        assert (seen[0], exact(info["array"])) == (6, exact(np.arange(2)))
        assert info["object"].startswith("<object object")


def test_mistakes_are_named_and_cost_nothing(url, v1, caplog):
    before = v1.instances()
    with pytest.raises(ValueError, match="use RemoteVectorEnv"):
        RemoteEnv(url, "SlateRecEnv-v0", {"batch_size": 2})
    with RemoteEnv(url, "Counter-v0", {"suorce": "os"}) as env:
        assert "ignored these keys of config: ['suorce']" in caplog.text
        with pytest.raises(gymnasium.error.ResetNeeded):
            env.step(0)
        env.reset()
        with pytest.raises(Rejected, match="bad action"):
            env.step(99)
        with pytest.raises(Rejected, match="RuntimeError: as asked"):
            env.step(Counter.RAISES)
        assert env.step(0)[0][0] == 1
    with pytest.raises(EnvServerError, match="closed"):
        env.reset()
    assert v1.instances() == before


@pytest.mark.parametrize("client", [RemoteEnv, PlainEnv])
def test_one_connection_is_used_and_no_proxy(url, fault_proxy, monkeypatch, client):
    proxy = fault_proxy(url, "reset:on=connect,at=2", must_fire=False)
    trap = fault_proxy(url, "reset:on=connect,times=always", must_fire=False)
    for name in ("NO_PROXY", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
    for name in ("HTTP_PROXY", "http_proxy", "ALL_PROXY"):
        monkeypatch.setenv(name, trap.url)
    trajectory(client(proxy.url, "CartPole-v1"), [0] * 20)
    assert proxy.fired == trap.fired == []


def test_a_pickled_copy_goes_on_by_itself(url):
    with RemoteEnv(url, "Counter-v0") as env:
        env.reset()
        env.step(0)
        with pickle.loads(pickle.dumps(env)) as twin:
            ahead = [twin.step(0)[0].tolist() for _ in range(2)]
        assert [env.step(0)[0].tolist() for _ in range(2)] == ahead


@pytest.mark.skipif(bool(missing("posix")), reason="there is no fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_leaves_its_parent_alone(url, caplog):
    def child():
        with env:
            results.put([env.step(0)[0].tolist() for _ in range(2)])

    context = multiprocessing.get_context("fork")
    results = context.Queue()
    with RemoteEnv(url, "Counter-v0") as env:
        env.reset()
        process = context.Process(target=child)
        process.start()
        ahead = results.get(timeout=60)
        process.join()
        assert [env.step(0)[0].tolist() for _ in range(2)] == ahead
    assert caplog.text == ""
