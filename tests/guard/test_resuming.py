"""The option `checkpoints`: a save on SIGTERM, and a start from the newest whole checkpoint."""

import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.guard import CorruptCheckpointError, _attach, guard
from tests.guard.toy import POLICY, SIGTERM, Toy, guarded, loaded


def terminate():
    signal.raise_signal(SIGTERM)


@pytest.mark.parametrize("path", ["", "s3://bucket/run", __file__, 3, True])
def test_checkpoints_must_be_a_folder(path):
    with pytest.raises(ValueError, match="checkpoints must be the path of a folder"):
        guard({}, checkpoints=path)


def test_replay_buffer_must_be_true_or_false():
    with pytest.raises(TypeError, match="replay_buffer must be True or False, not 'no'"):
        guard({}, replay_buffer="no")


def test_with_nothing_saved_it_starts_anew(tmp_path):
    (tmp_path / "logs").mkdir()

    assert guarded(checkpoints=tmp_path).iteration == 0
    assert guarded(checkpoints=tmp_path / "none").iteration == 0


@pytest.mark.parametrize("newest", ["9", "11", ".", "saves/by-iteration/9"])
def test_it_starts_from_the_newest_whatever_its_name(tmp_path, newest):
    toy = guarded()
    toy.train().save(tmp_path / "10")
    toy.train().save(tmp_path / newest)

    assert guarded(checkpoints=tmp_path).layers == [2, 2]


def test_it_starts_from_a_plain_checkpoint(tmp_path):
    Toy().train().save(tmp_path / "plain")

    assert guarded(checkpoints=tmp_path).layers == [1, 1]


def test_it_passes_over_a_torn_one_and_says_so(tmp_path, caplog):
    toy = guarded()
    toy.train().save(tmp_path / "a")
    toy.train().save(tmp_path / "b")
    (tmp_path / "b" / POLICY).write_bytes(b"")

    assert guarded(checkpoints=tmp_path).layers == [1, 1]
    assert f"{POLICY} has 0 bytes" in caplog.text


def test_it_never_starts_anew_when_all_are_torn(tmp_path):
    guarded().train().save(tmp_path / "a")
    (tmp_path / "a" / POLICY).unlink()

    with pytest.raises(CorruptCheckpointError, match=f"no whole checkpoint\n.*{POLICY} is missing"):
        guarded(checkpoints=tmp_path)


@pytest.mark.parametrize(("kind", "iteration"), [("guarded", 2), ("bare", 1)])
def test_a_process_ends_by_the_signal_as_it_would_have(start_toy, tmp_path, kind, iteration):
    process = start_toy(kind, "go on", "terminate")

    assert process.wait() == (3 if sys.platform == "win32" else -SIGTERM)
    assert guarded(checkpoints=tmp_path).layers == [iteration] * 2


def test_between_iterations_it_saves_at_once(tmp_path, signals):
    toy = guarded(checkpoints=tmp_path).train()

    terminate()

    assert (loaded(tmp_path / "preempted"), signals) == ([toy.iteration, 1, 1], [SIGTERM])


def test_in_an_update_the_save_and_the_scripts_handler_wait(tmp_path, signals):
    toy, early = guarded(checkpoints=tmp_path), []
    toy.in_update = lambda: (terminate(), early.extend([*signals, *tmp_path.iterdir()]))

    toy.train()

    assert (early, loaded(tmp_path / "preempted"), signals) == ([], [1, 1, 1], [SIGTERM])


def test_a_save_under_way_is_finished_first(tmp_path, signals):
    toy, early = guarded(checkpoints=tmp_path).train(), []

    def once():
        toy.in_save = lambda: None
        terminate()
        early.extend(signals)

    toy.in_save = once
    toy.save(tmp_path / "own")

    assert (early, loaded(tmp_path / "own"), signals) == ([], [1, 1, 1], [SIGTERM])


def test_half_an_update_is_never_saved(tmp_path, signals):
    toy = guarded(checkpoints=tmp_path)
    toy.in_update = lambda: (terminate(), 1 / 0)

    with pytest.raises(ZeroDivisionError):
        toy.train()

    assert (list(tmp_path.iterdir()), signals) == ([], [SIGTERM])


def test_a_failed_save_is_logged_and_the_signal_goes_on(tmp_path, signals, caplog):
    toy = guarded(checkpoints=tmp_path).train()
    toy.in_save = lambda: 1 / 0

    terminate()

    assert (list(tmp_path.iterdir()), signals) == ([], [SIGTERM])
    assert "could not save" in caplog.text


def test_an_old_checkpoint_that_was_only_loaded_does_not_become_the_newest(tmp_path):
    toy = guarded(checkpoints=tmp_path)
    toy.train().save(tmp_path / "old")
    toy.train().save(tmp_path / "new")
    toy.load_checkpoint(tmp_path / "old")

    terminate()

    assert guarded(checkpoints=tmp_path).iteration == 2


def test_a_later_handler_that_calls_the_guards_runs_once(tmp_path, signals):
    toy, calls = guarded(checkpoints=tmp_path), []
    ours = signal.signal(SIGTERM, lambda *given: (calls.append("theirs"), ours(*given)))
    toy.train()

    terminate()

    assert (loaded(tmp_path / "preempted"), calls, signals) == ([1, 1, 1], ["theirs"], [SIGTERM])


def test_each_algorithm_of_a_process_is_saved_unless_it_was_stopped(tmp_path, signals):
    toys = [guarded(checkpoints=tmp_path / name).train() for name in "abc"]
    toys[2].cleanup()
    toys[0].in_update = terminate

    toys[0].train()

    assert [guarded(checkpoints=tmp_path / name).iteration for name in "abc"] == [2, 1, 0]
    assert signals == [SIGTERM]


def test_the_flag_on_a_script_that_has_the_guard_keeps_its_options(tmp_path):
    toy = guarded(checkpoints=tmp_path, replay_buffer=False)
    _attach(toy)
    toy.train()

    terminate()

    again = guarded(checkpoints=tmp_path)
    assert (again.iteration, again.local_replay_buffer.steps) == (1, [])


def test_off_the_main_thread_it_warns(tmp_path, caplog):
    with ThreadPoolExecutor() as pool:
        pool.submit(guarded, checkpoints=tmp_path).result()

    assert "only the main thread can catch SIGTERM" in caplog.text
