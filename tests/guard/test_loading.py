"""A checkpoint that is not whole is refused, by name, before any of it is loaded."""

import json
import pickle
import shutil

import pytest

from harness.guard import CorruptCheckpointError, manifest
from tests.guard.toy import POLICY, Buffer, Toy, guarded, loaded

FILES = ["algorithm_state.pkl", "rllib_checkpoint.json", POLICY, "guard_manifest.json"]


def cut(path):
    path.write_bytes(path.read_bytes()[:-5])


def flip(path):
    path.write_bytes(bytes([path.read_bytes()[0] ^ 1]) + path.read_bytes()[1:])


def remove(path):
    shutil.rmtree(path) if path.is_dir() else path.unlink()


@pytest.mark.parametrize("damage", [cut, flip, remove])
@pytest.mark.parametrize("name", FILES)
def test_any_damage_to_any_file_is_named(tmp_path, name, damage):
    guarded().train().save(tmp_path)
    damage(tmp_path / name)
    toy = guarded()

    with pytest.raises(CorruptCheckpointError, match=f"is not whole: {name} [^;]*$"):
        toy.load_checkpoint(tmp_path)

    assert (toy.iteration, toy.layers) == (0, [0, 0])


@pytest.mark.parametrize("writer", [guarded, Toy])
def test_a_missing_folder_is_named_once_where_it_would_load_in_silence(tmp_path, writer):
    writer().train().save(tmp_path)
    remove(tmp_path / "policies")

    assert loaded(tmp_path, Toy) == [1, 0, 0]
    with pytest.raises(CorruptCheckpointError, match=r"is not whole: policies is missing$"):
        loaded(tmp_path)


@pytest.mark.parametrize("name", ["algorithm_state.pkl", POLICY])
def test_a_torn_file_of_a_plain_checkpoint_is_named(tmp_path, name):
    Toy().train().save(tmp_path)
    cut(tmp_path / name)

    with pytest.raises(CorruptCheckpointError, match=f"{name} is cut short"):
        loaded(tmp_path)


def test_a_manifest_that_lists_no_weights_does_not_make_a_checkpoint_whole(tmp_path):
    guarded().train().save(tmp_path)
    remove(tmp_path / "policies")
    manifest.write(tmp_path)

    with pytest.raises(CorruptCheckpointError, match=r"is not whole: policies is missing$"):
        loaded(tmp_path)


def test_a_plain_save_over_a_guarded_one_is_not_held_to_its_manifest(tmp_path):
    guarded().train().save(tmp_path)
    Toy().train().train().save(tmp_path)

    assert loaded(tmp_path) == [2, 2, 2]


def test_a_folder_that_is_not_there_gives_the_algorithms_own_error(tmp_path):
    with pytest.raises(FileNotFoundError):
        loaded(tmp_path / "none")


def test_a_later_format_asks_for_an_upgrade(tmp_path):
    guarded().save(tmp_path)
    (tmp_path / manifest.NAME).write_text('{"format": 2}')

    with pytest.raises(RuntimeError, match=r"has format 2.*upgrade rl4rs-harness"):
        loaded(tmp_path)


def test_the_manifest_as_the_docs_give_it_is_read(tmp_path):
    (tmp_path / "a").write_bytes(b"123456789")
    files = {"a": {"size": 9, "crc32": 0xCBF43926}}
    text = json.dumps({"format": 1, "saved": 1800000000.0, "files": files})
    (tmp_path / "guard_manifest.json").write_text(text)

    assert (manifest.flaws(tmp_path), manifest.saved(tmp_path)) == ([], 1800000000.0)


@pytest.mark.parametrize(
    ("on_save", "on_load", "steps"), [(True, True, [0, 1]), (False, True, []), (True, False, [])]
)
def test_the_replay_buffer_comes_back_unless_it_is_left_out(tmp_path, on_save, on_load, steps):
    guarded(replay_buffer=on_save).train().train().save(tmp_path)
    toy = guarded(replay_buffer=on_load)

    toy.load_checkpoint(tmp_path)

    assert (toy.iteration, toy.local_replay_buffer.steps) == (2, steps)


def test_a_buffer_of_another_capacity_is_left_empty_with_a_warning(tmp_path, caplog):
    guarded().train().save(tmp_path)
    toy = guarded()
    toy.local_replay_buffer = Buffer(capacity=7)

    toy.load_checkpoint(tmp_path)

    assert (toy.iteration, toy.local_replay_buffer.steps) == (1, [])
    assert "(Buffer of 100) does not fit this one (Buffer of 7)" in caplog.text


def test_the_error_travels_under_its_public_name():
    assert b"errors" not in pickle.dumps(CorruptCheckpointError("torn"))
