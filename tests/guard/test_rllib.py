"""The guard's checkpoints with real algorithms, each beside what RLlib does alone."""

import contextlib
import errno
import functools
import importlib.util
import os
import pickle
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from harness.frameworks.rllib import workload
from harness.guard import CorruptCheckpointError, _attach, guard, manifest
from tests.guard.toy import SIGTERM
from tests.ray_token import RAY_TOKEN

EXAMPLES = Path(__file__).parents[2] / "examples" / "resume"
MODULES = "learner_group/learner/rl_module"

pytestmark = [
    pytest.mark.rllib,
    pytest.mark.skipif(
        bool(workload.missing()) or workload.ray_version().startswith("1."),
        reason="RLlib 2 is not installed",
    ),
]
torch_only = pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="it needs torch")
posix = pytest.mark.skipif(sys.platform == "win32", reason="it needs POSIX's limits and signals")


@pytest.fixture(scope="module", autouse=True)
def cluster(tmp_path_factory):
    import ray

    with pytest.MonkeyPatch.context() as patch:
        for name in ("HOME", "USERPROFILE"):
            patch.setenv(name, str(tmp_path_factory.mktemp("home")))
        patch.setenv("OMP_NUM_THREADS", "1")
        patch.setenv("RAY_AUTH_TOKEN", RAY_TOKEN)
        patch.syspath_prepend(EXAMPLES)
        if importlib.util.find_spec("torch"):
            importlib.import_module("torch").set_num_threads(1)
        ray.init(num_cpus=2, include_dashboard=False, object_store_memory=100 * 2**20)
        yield ray.get_runtime_context().gcs_address
        ray.shutdown()


@pytest.fixture
def build():
    with contextlib.ExitStack() as stack:

        def build(config, iterations=0):
            algorithm = config.build_algo()
            stack.callback(algorithm.stop)
            for _ in range(iterations):
                algorithm.train()
            return algorithm

        yield build


def tiny(name="PPO"):
    from ray.rllib.connectors.env_to_module import MeanStdFilter
    from rllib_configs import tiny

    config = tiny(name)
    if name == "PPO":
        config.training(train_batch_size_per_learner=50, minibatch_size=25, kl_target=100)
        config.env_runners(env_to_module_connector=lambda *_, **__: MeanStdFilter())
    return config


def plain(value):
    """As built-in values, which can be compared."""
    if isinstance(value, dict):
        return {key: plain(each) for key, each in value.items()}
    if isinstance(value, (list, tuple)):
        return [plain(each) for each in value]
    return value.tolist() if hasattr(value, "tolist") else value


def learnt(algorithm):
    """Each part, read from the live objects."""
    learner, buffer = algorithm.learner_group._learner, algorithm.local_replay_buffer
    return plain(
        {
            "weights": learner.module["default_policy"].state_dict(),
            "optimizer": [
                each.state_dict()["state"] for each in learner._named_optimizers.values()
            ],
            "kl": [
                getattr(learner, name)["default_policy"] for name in vars(learner) if "_kl_" in name
            ],
            "alpha": [
                getattr(learner, name)["default_policy"]
                for name in vars(learner)
                if "alpha" in name
            ],
            "target clock": dict(getattr(learner, "last_update_ts_by_mid", {})),
            "buffer": [list(each.get_rewards()) for each in getattr(buffer, "episodes", ())],
            "priorities": None if buffer is None else buffer._sum_segment.sum(),
            "runner": acting(algorithm.env_runner),
            "counters": [algorithm.iteration, steps(algorithm)],
        }
    )


def acting(runner):
    names = ("rl_module", "env_to_module_connector", "num_env_steps_sampled_lifetime")
    state = runner.get_state(inference_only=True)
    return [state[name] for name in names]


def steps(algorithm):
    return int(algorithm.metrics.peek(("env_runners", "num_env_steps_sampled_lifetime"), default=0))


def lost(before, after):
    return {name for name in before if before[name] != after[name]}


@torch_only
@pytest.mark.smoke
@pytest.mark.parametrize(
    ("name", "dropped"),
    [
        ("PPO", {"kl"}),
        ("SAC", {"alpha", "buffer", "priorities", "target clock"}),
        ("DQN", {"buffer", "priorities", "target clock"}),
    ],
)
def test_what_rllib_drops_comes_back_and_training_goes_on(build, tmp_path, name, dropped):
    first = build(guard(tiny(name)), iterations=2)
    before, path = learnt(first), first.save_to_path(tmp_path / "guarded")
    bare, second = build(tiny(name)), build(guard(tiny(name)))

    bare.restore_from_path(path)
    second.restore_from_path(path)

    # Ray 2.51 has that clock among its metrics, and saves it with them.
    kept = {"target clock"} if workload.ray_version().startswith("2.51") else set()
    assert lost(before, learnt(bare)) == dropped - kept
    assert lost(before, learnt(second)) == set()
    second.train()
    assert (second.iteration, steps(second)) == (3, steps(first) * 3 // 2)
    assert "weights" in lost(before, learnt(second))


@torch_only
def test_save_and_restore_with_the_guard_that_the_flag_attaches(build, tmp_path):
    first, second = build(tiny()), build(tiny())
    _attach(first)
    _attach(second)
    first.train()

    saved = first.save(str(tmp_path / "checkpoint"))
    second.restore(saved)

    assert Path(saved.checkpoint.path) == tmp_path / "checkpoint"
    assert lost(learnt(first), learnt(second)) == set()


@torch_only
def test_the_stored_config_guards_from_checkpoint_and_can_leave_out_the_buffer(build, tmp_path):
    first = build(guard(tiny("SAC"), replay_buffer=False), iterations=1)

    second = type(first).from_checkpoint(first.save_to_path(tmp_path))

    assert lost(learnt(first), learnt(second)) == {"buffer", "priorities"}
    assert list(tmp_path.glob("*buffer*")) == []


@torch_only
def test_schedules_go_on_and_a_changed_setting_applies(build, tmp_path):
    from torch.optim.lr_scheduler import ExponentialLR

    def schedules(algorithm):
        learner = algorithm.learner_group._learner
        entropy = learner.entropy_coeff_schedulers_per_module["default_policy"]
        [[scheduler]] = learner._lr_schedulers.get("default_policy", {"": [None]}).values()
        return float(entropy.get_current_value()), scheduler and scheduler.last_epoch

    config = tiny().training(entropy_coeff=[[0, 0.5], [200, 0.0]])
    config.experimental(_torch_lr_scheduler_classes=[functools.partial(ExponentialLR, gamma=0.5)])
    first = build(guard(config), iterations=2)
    bare, second = build(config), build(guard(config).training(kl_coeff=0.75))

    for algorithm in (bare, second):
        algorithm.restore_from_path(first.save_to_path(tmp_path))

    assert [schedules(each) for each in (first, second, bare)] == [
        (0.25, 2),
        (0.25, 2),
        (0.5, None),
    ]
    assert learnt(second)["kl"] == [0.75]


@torch_only
@pytest.mark.parametrize("writer", [guard, lambda config: config], ids=["guarded", "plain"])
def test_a_partial_checkpoint_is_refused_where_rllib_keeps_random_weights(build, tmp_path, writer):
    first, bare, second = build(writer(tiny()), 1), build(tiny()), build(guard(tiny()))
    first.save_to_path(tmp_path)
    second.restore_from_path(tmp_path)
    assert lost(learnt(first), learnt(second)) <= {"kl"}

    for part in (f"{MODULES}/default_policy", MODULES, "learner_group"):
        shutil.rmtree(tmp_path / part)
        with pytest.raises(CorruptCheckpointError, match=f"not whole: {part} is missing$"):
            second.restore_from_path(tmp_path)
        bare.restore_from_path(tmp_path)
        assert "weights" in lost(learnt(first), learnt(bare))


@torch_only
def test_a_checkpoint_is_never_replaced_by_one_without_its_weights(build, tmp_path):
    first, second = build(guard(tiny()), iterations=1), build(guard(tiny()))
    path, runner = first.save_to_path(tmp_path / "checkpoint"), first.env_runner
    save_runner = runner.save_to_path

    def sweep_first(*args, **kwargs):
        [draft] = tmp_path.glob(".guard-draft-*")
        assert (draft / "draft" / MODULES).is_dir()
        shutil.rmtree(draft)
        return save_runner(*args, **kwargs)

    with pytest.raises(CorruptCheckpointError, match="learner_group is missing"):
        first.save_to_path(path, state=first.get_state(components="env_runner"))
    runner.save_to_path = sweep_first
    with pytest.raises(CorruptCheckpointError, match="not whole"):
        first.save_to_path(path)
    del runner.save_to_path

    second.restore_from_path(path)
    assert lost(learnt(first), learnt(second)) == set()
    # In a folder of its own, a part is saved as asked, and loads as a part.
    part = first.save_to_path(tmp_path / "part", state=first.get_state(components="env_runner"))
    second.restore_from_path(Path(part, "env_runner"), component="env_runner")
    with pytest.raises(CorruptCheckpointError, match="learner_group is missing"):
        second.restore_from_path(part)


@torch_only
def test_each_way_of_loading_reads_a_copy_that_a_kill_left_on_a_bucket(build, tmp_path):
    first, second = build(guard(tiny()), iterations=1), build(guard(tiny()))
    first.save_to_path(tmp_path / ".guard-copy")

    second.restore_from_path(tmp_path / "learner_group", component="learner_group")
    assert "weights" not in lost(learnt(first), learnt(second))
    second.restore(str(tmp_path))
    assert lost(learnt(first), learnt(second)) == set()
    assert lost(learnt(first), learnt(type(first).from_checkpoint(str(tmp_path)))) == set()


@torch_only
def test_each_way_of_loading_names_a_torn_file(build, tmp_path):
    algorithm = build(guard(tiny()))
    algorithm.save_to_path(tmp_path)
    part = {"path": tmp_path / "learner_group", "component": "learner_group"}
    algorithm.restore_from_path(**part)
    for name in ("class_and_ctor_args.pkl", "learner_group/state.pkl"):
        os.truncate(tmp_path / name, 10)

    for load in (
        lambda: type(algorithm).from_checkpoint(str(tmp_path)),
        lambda: algorithm.restore(str(tmp_path)),
        lambda: algorithm.restore_from_path(tmp_path.as_uri()),
        lambda: algorithm.restore_from_path(**part),
    ):
        with pytest.raises(CorruptCheckpointError, match=r"learner_group/state\.pkl has 10 bytes"):
            load()


@torch_only
def test_a_checkpoint_on_another_file_system_is_complete_and_checked(build, tmp_path):
    from pyarrow import fs

    bucket = fs.SubTreeFileSystem(str(tmp_path), fs.LocalFileSystem())
    first, second = build(guard(tiny()), iterations=1), build(guard(tiny()))

    second.restore_from_path(first.save_to_path("run", filesystem=bucket), filesystem=bucket)

    assert lost(learnt(first), learnt(second)) == set()
    shutil.rmtree(tmp_path / "run" / MODULES)
    with pytest.raises(CorruptCheckpointError, match=f"{MODULES} is missing"):
        second.restore_from_path("run", filesystem=bucket)


def save_within(limit, on_excess, algorithm, path):
    """The exit status of a fork that saves, with files of at most `limit` bytes."""
    import resource

    if child := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    try:
        signal.signal(signal.SIGXFSZ, on_excess)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))
        algorithm.save_to_path(path)
        os._exit(0)
    except OSError as error:
        os._exit(error.errno)
    finally:
        os._exit(1)


@posix
@torch_only
@pytest.mark.parametrize("dies", [True, False], ids=["killed", "write fails"])
def test_a_save_that_is_cut_short_leaves_the_last_one(build, tmp_path, dies):
    how, status = (signal.SIG_DFL, -signal.SIGXFSZ) if dies else (signal.SIG_IGN, errno.EFBIG)
    first, bare, second = (
        build(guard(tiny("DQN")), 1),
        build(tiny("DQN")),
        build(guard(tiny("DQN"))),
    )
    before, path = learnt(first), first.save_to_path(tmp_path / "checkpoint")
    first.train()

    for limit in (0, 1000, (Path(path) / "guard_replay_buffer.pkl").stat().st_size - 1):
        assert save_within(limit, how, first, path) == status
        second.restore_from_path(path)
        assert lost(before, learnt(second)) == set()

    assert save_within(1000, how, bare, path) == status
    # Ray 2.51 hides the first error, and fails later.
    with pytest.raises((pickle.UnpicklingError, AttributeError)):
        type(bare).from_checkpoint(path)


@torch_only
def test_remote_runners_and_learners_go_back_to_the_checkpoint(build, tmp_path):
    def look():
        kl = algorithm.learner_group.foreach_learner(
            lambda learner: float(learner.curr_kl_coeffs_per_module["default_policy"])
        )
        [state] = algorithm.env_runner_group.foreach_env_runner(
            lambda runner: runner.get_state(inference_only=True), local_env_runner=False
        )
        [filter_] = state["env_to_module_connector"].values()
        return plain(
            {"kl": [each.get() for each in kl], "weights": state["rl_module"], "filter": filter_}
        )

    algorithm = build(guard(tiny().env_runners(num_env_runners=1).learners(num_learners=1)), 1)
    before, path = look(), algorithm.save_to_path(tmp_path / "checkpoint")
    algorithm.train()
    assert lost(before, look()) == {"kl", "weights", "filter"}

    type(algorithm).restore_from_path(algorithm, path)
    # Whether RLlib's own request with the filter is sent depends on how quick the runner is.
    assert lost(before, look()) - {"filter"} == {"kl", "weights"}
    algorithm.restore_from_path(path)
    assert lost(before, look()) == set()

    # RLlib would log this, and return as if it had saved.
    algorithm.learner_group.foreach_learner(lambda learner: setattr(learner, "save_to_path", None))
    with pytest.raises(TypeError, match="not callable"):
        algorithm.save_to_path(path)
    assert manifest.flaws(Path(path)) == []
    assert (algorithm.train()["training_iteration"], steps(algorithm)) == (2, 100)


@torch_only
def test_a_trial_that_is_terminated_goes_on_from_that_moment(build, tmp_path):
    from ray import tune

    def terminate_once(*, algorithm, result, **_):
        buffer = algorithm.local_replay_buffer
        result["buffered"] = buffer.get_num_timesteps()
        if algorithm.iteration == 3 and not (tmp_path / "terminated").exists():
            (tmp_path / "terminated").touch()
            signal.raise_signal(number)

    # As a trial restarts, Tune writes its last synced `result.json` over the newer one.
    class Rows(tune.Callback):
        def on_trial_result(self, result, **_):
            rows.append([result["training_iteration"], result["buffered"]])

    rows, number, config = [], SIGTERM, tiny("DQN").callbacks(on_train_result=terminate_once)
    run = tune.RunConfig(
        callbacks=[Rows()],
        storage_path=str(tmp_path / "tune"),
        stop={"training_iteration": 4},
        checkpoint_config=tune.CheckpointConfig(checkpoint_frequency=2),
        failure_config=tune.FailureConfig(max_failures=1),
        verbose=0,
    )
    guarded = guard(config, checkpoints=tmp_path / "ours")

    [result] = tune.Tuner("DQN", param_space=guarded, run_config=run).fit()

    assert rows == [[1, 64], [2, 128], [4, 256]]
    saved = Path(result.checkpoint.path)
    assert saved.stat().st_mode == saved.parent.stat().st_mode
    later = build(guard(tiny("DQN")))
    later.restore(result.checkpoint)
    assert later.local_replay_buffer.get_num_timesteps() == 256


@posix
@torch_only
def test_the_guarded_example_saves_on_sigterm(build, cluster, tmp_path):
    script = "import ray, runpy, sys; init = ray.init; ray.init = lambda **_: init(); "
    script += "sys.argv.pop(0); runpy.run_path(sys.argv[0])"
    command = [sys.executable, "-c", script, EXAMPLES / "rllib_guarded.py", tmp_path, "DQN"]
    paths = os.pathsep.join([str(EXAMPLES), *sys.path])
    environment = {**os.environ, "RAY_ADDRESS": cluster, "PYTHONPATH": paths}
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert "saved iteration 2\n" in process.stdout
        finally:
            process.terminate()
        assert process.wait() == SIGTERM

    shutil.rmtree(tmp_path / "checkpoint")
    resumed = build(guard(tiny("DQN"), checkpoints=tmp_path))
    assert resumed.local_replay_buffer.get_num_timesteps() == steps(resumed) >= 128


@pytest.mark.smoke
def test_the_old_api_stack_keeps_its_replay_buffer(build, tmp_path):
    from ray.rllib.algorithms.dqn import DQN, DQNConfig

    def state(algorithm):
        weights, buffer = algorithm.get_policy().get_weights(), algorithm.local_replay_buffer
        return plain({"iteration": algorithm.iteration, "weights": weights, "buffer": len(buffer)})

    class Mended(DQN):
        def _create_local_replay_buffer_if_necessary(self, config):
            """RLlib's own fails on the old API stack."""
            return config["replay_buffer_config"]["type"]()

    config = DQNConfig(Mended).environment("CartPole-v1")
    config.framework("torch" if importlib.util.find_spec("torch") else "tf")
    config.api_stack(enable_rl_module_and_learner=False, enable_env_runner_and_connector_v2=False)
    config.training(num_steps_sampled_before_learning_starts=0, model={"fcnet_hiddens": [8]})
    config.training(replay_buffer_config={"type": "MultiAgentReplayBuffer"}, hiddens=[8])
    config.reporting(min_sample_timesteps_per_iteration=8, min_time_s_per_iteration=0)
    first, bare = build(guard(config), iterations=1), build(config)
    path = first.save(str(tmp_path / "checkpoint")).checkpoint.path

    bare.restore(path)
    second = build(guard(config, checkpoints=tmp_path))

    assert lost(state(first), state(bare)) == {"buffer"}
    assert lost(state(first), state(second)) == set()
    assert second.train()["training_iteration"] == 2
    shutil.rmtree(Path(path, "policies", "default_policy"))
    with pytest.raises(CorruptCheckpointError, match="policies/default_policy is missing"):
        second.restore(path)
