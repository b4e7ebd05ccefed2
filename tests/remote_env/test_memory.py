"""State that outlives an episode is restored, or the client says that it could not show that."""

import gymnasium
import numpy as np
import psutil
import pytest

from rl4rs_env import RemoteEnv, RemoteVectorEnv
from rl4rs_env.client import journal, replay, tape
from tests.remote_env.relay import relay
from tests.remote_env.remembering_envs import Forgetful
from tests.remote_env.support import AS_GYMNASIUM_1, V1, exact, trajectory

KINDS = ["Resets-v0", "Levels-v0", "Curriculum-v0", "Cursor-v0", "Closure-v0"]
#: The envs of `sharing_envs`, and what the client names when it has rebuilt one.
PLACES = {
    "InModule-v0": "changes sharing_envs.RESETS",
    "InSecondModule-v0": "changes shared_counts.resets",
    "InClosure-v0": "changes shared_counts.bump",
    "InClass-v0": "changes sharing_envs.InClass.resets",
    "InDefault-v0": "changes sharing_envs.InDefault.count",
    "InGlobalGenerator-v0": "changes random.random",
    "InNumpysGenerator-v0": "changes numpy.random.rand",
    "ByComputedName-v0": "uses the module shared_counts",
    "ImportedLate-v0": "uses the module shared_counts",
    "InCache-v0": "uses sharing_envs._singleton",
    "InExtension-v0": "uses _csv.field_size_limit",
    "InVariable-v0": "os.environ",
    "InFile-v0": "io.open",
    "InChild-v0": "uses subprocess.Popen",
}
UNSEEN = {"shown_from": 10**6}
EPISODE = [0] * 4 + [Forgetful.ENDS]


@pytest.fixture
def little_kept(monkeypatch):
    """As for an env that has run for hours: the earliest calls are gone."""
    monkeypatch.setattr(journal, "_BUDGET", 6000)
    monkeypatch.setattr(tape, "_PIECE", 100)


def rewards(env, episodes, **reset):
    seen = []
    for _ in range(episodes):
        assert env.reset(**reset)[1] == {}
        _, reward, *_, info = env.step(1)
        assert info == {}
        seen.append(reward)
    return seen


def test_a_killed_server_loses_nothing_that_envs_remember(serve):
    """The count first shows after the kill, so no replayed result would miss it."""
    server = serve("--restart")
    names = [name for name in PLACES if name != "InFile-v0" and "Generator" not in name]
    envs = {name: RemoteEnv(server.url, name, {"shown_from": 6}) for name in names}
    for env in envs.values():
        assert rewards(env, 4) == [0] * 4
    psutil.Process(V1(server.url).get("/v1/health/").json()["pid"]).kill()
    for name, env in envs.items():
        assert list(env.reset()[1]) == ["rebuild_unverified"], name
        assert rewards(env, 2) == [6, 7], name
        env.close()


@pytest.mark.parametrize("binary", [True, False])
@pytest.mark.parametrize("env_id", KINDS)
def test_each_kind_of_memory_is_restored(url, forget, env_id, binary):
    def play(before_each):
        return trajectory(RemoteEnv(url, env_id, binary=binary), EPISODE * 7, before_each)

    losses = []
    seen = play(lambda number: number in (11, 19, 22) and losses.append(forget()))
    assert losses == [1] * 4
    assert seen == (trajectory(gymnasium.make(env_id), EPISODE * 7) if binary else play(int))


@pytest.mark.parametrize("env_id", [*KINDS, "Forgetful-v0", "CartPole-v1", "Taxi-v3"])
def test_an_env_that_holds_all_its_state_is_rebuilt_with_no_doubt(url, forget, env_id):
    with RemoteEnv(url, env_id) as env:
        env.reset(seed=0)
        env.step(0)
        assert forget() == 1
        assert not [key for key in env.step(0)[-1] if key.startswith("rebuild")]


def test_a_seeded_reset_does_not_make_an_env_forget(url, forget):
    with RemoteEnv(url, "Resets-v0") as env:
        seen = rewards(env, 2, seed=0)
        forget()
        assert seen + rewards(env, 2, seed=0) == [1, 2, 3, 4]


@AS_GYMNASIUM_1
def test_each_env_of_a_vector_keeps_its_own_memory(url, forget):
    def play(env, before_each):
        return trajectory(env, np.random.default_rng(0).integers(0, 2, (40, 3)), before_each)

    seen = play(RemoteVectorEnv(url, "Levels-v0", 3), lambda number: number % 13 or forget())
    assert seen == play(gymnasium.make_vec("Levels-v0", 3, "sync"), int)


def live_long(env):
    env.reset(seed=0)
    for _ in range(60):
        env.step(0)
        env.step(1)
        env.reset()


@pytest.mark.parametrize(("env_id", "known"), [("Forgetful-v0", False), ("CartPole-v1", True)])
def test_a_replay_of_the_latest_episodes_is_sure_only_for_known_code(
    url, forget, little_kept, env_id, known
):
    local = gymnasium.make(env_id)
    with RemoteEnv(url, env_id) as env:
        for each in (env, local, env, local):
            live_long(each)
        assert env._session._journals[0].why_not_whole()
        assert forget() == 1
        seen = [env.step(0), env.reset()]
        if not known:
            assert "only its latest episodes" in seen[0][-1].pop("rebuild_unverified")
        assert exact(seen) == exact([local.step(0), local.reset()])


def test_a_whole_replay_that_is_too_slow_gives_way_to_a_short_one(url, forget, monkeypatch):
    run = replay.Replay.run
    monkeypatch.setattr(
        replay.Replay, "run", lambda self, limit: run(self, limit if self._starts[0] else 0)
    )
    local = gymnasium.make("Forgetful-v0")
    with RemoteEnv(url, "Forgetful-v0") as env:
        while len(env._session._journals[0].starts()) < 2:
            live_long(env)
        for each in (env, local):
            live_long(each)
        forget()
        *seen, info = env.step(0)
    assert "only its latest episodes" in info["rebuild_unverified"]
    assert exact(seen) == exact(list(local.step(0)[:4]))


@pytest.mark.parametrize("env_id", KINDS)
def test_memory_that_is_too_old_to_replay_is_reported(url, forget, little_kept, env_id):
    with RemoteEnv(url, env_id) as env:
        live_long(env)
        forget()
        *_, truncated, info = env.step(0)
        assert truncated
        assert "could not be shown to be the same" in info["rebuild_failed"]
        assert "outgrown" in info["rebuild_failed"]

        # It starts afresh, and from then on can be rebuilt again.
        seen = rewards(env, 3)
        forget()
        assert seen + rewards(env, 4) == rewards(gymnasium.make(env_id), 7)


def test_shared_state_that_a_replay_counts_twice_is_reported(url, forget):
    with RemoteEnv(url, "InModule-v0") as env:
        rewards(env, 2)
        forget()
        assert "another result" in env.reset()[1]["rebuild_failed"]


@pytest.mark.parametrize("binary", [True, False])
@pytest.mark.parametrize("env_id", PLACES)
def test_state_outside_the_env_is_told_once_before_it_shows(url, forget, env_id, binary):
    """The process lives on, so the replay counts each reset a second time."""
    with RemoteEnv(url, env_id, UNSEEN, binary=binary) as env:
        rewards(env, 2)
        forget()
        assert PLACES[env_id] in env.reset()[1]["rebuild_unverified"]
        assert env.step(0)[1:] == (0, False, False, {})


def test_state_that_another_env_changed_meanwhile_is_told(url, forget):
    with RemoteEnv(url, "Reader-v0") as env:
        rewards(env, 1)
        with RemoteEnv(url, "InSecondModule-v0") as other:
            other.reset()
        forget()
        assert "holds other data" in env.reset()[1]["rebuild_unverified"]


def test_a_difference_that_has_not_shown_is_told_once(url, forget):
    with RemoteEnv(url, "Clock-v0") as env:
        rewards(env, 2)
        forget()
        assert "rebuild_unverified" in env.reset()[1]
        assert env.step(0)[1:] == (3, False, False, {})


def test_a_server_that_cannot_look_into_an_env_leaves_a_doubt(url, forget):
    with relay(url, features="idempotency") as server, RemoteEnv(server.url, "Resets-v0") as env:
        rewards(env, 2)
        forget()
        assert "cannot tell" in env.reset()[1]["rebuild_unverified"]
        assert env.step(0)[1] == 3
