"""A checkpoint is what a restart reads, whatever it is called and whoever writes it."""

import importlib.util
import sys
from pathlib import Path

import pytest

from harness.core.evidence import Evidence
from harness.core.history import events
from harness.files.protection import PYTHON_WRITERS, on_this_host
from harness.run import stored

sees_every_writer = pytest.mark.skipif(
    sys.platform != "linux" or on_this_host()[0] == PYTHON_WRITERS,
    reason="this host shows only Python's own writes",
)


@pytest.fixture
def check(training_check, script):
    def run(fault, way, restart=1, **options):
        command = script("writers", "{run}", way)
        result = training_check(fault, command=command, restart=restart, hold="300ms", **options)
        return result, Path(result.history).with_name("run")

    return run


def test_the_file_that_a_restart_reads_is_struck_and_not_the_one_named_as_a_model(check):
    result, folder = check("kill:on=save,at=2,offset=1kB", "in-place")

    assert result.verdict == "crashed"
    assert (folder / "episode.pkl").stat().st_size == 1000


def test_a_file_that_is_written_past_python_is_struck_before_its_first_byte(check):
    result, folder = check("kill:on=save,at=2", "by-a-descriptor", restart=0)

    assert result.proofs[0].endswith(f"0 bytes into {folder / 'episode.pkl'}")
    assert (folder / "episode.pkl").stat().st_size == 0


def test_a_full_disk_that_such_a_write_does_not_meet_is_no_fault(check):
    result, _ = check("disk-full:at=2", "by-a-descriptor", restart=0, must_fire=False)

    assert result.verdict == "inconclusive"
    assert result.reason.endswith("that save made no write that could be failed")


def test_to_survive_a_torn_file_that_no_restart_reads_is_no_pass(check):
    result, folder = check("kill:on=save,at=3,offset=1kB,path=model.*", "in-place")

    assert result.proofs[0].endswith(f"1000 bytes into {folder / 'model.pkl'}")
    assert result.verdict == "inconclusive"
    assert f"no restart reads {folder / 'model.pkl'}" in result.reason


def test_a_path_finds_the_draft_that_is_later_given_that_name(check):
    result, folder = check("kill:on=save,at=2,offset=1kB,path=episode.pkl", "renamed")

    assert result.proofs[0].endswith(f"1000 bytes into {folder / 'episode.new'}")
    assert (result.verdict, result.updates_lost) == ("recovered", 10)
    assert "episode" not in folder.parent.name


@pytest.mark.parametrize(("way", "size"), [("few-shards", 100), ("many-shards", 5000)])
def test_a_save_is_whole_only_with_all_its_shards(check, way, size):
    result, _ = check("kill:on=update,at=35", way, restart=0)

    saves = Evidence.of(stored.read(Path(result.history).parent)).all(events.Saved)
    assert [each.size for each in saves if "step-" in each.paths[0]] == [size] * 3


@sees_every_writer
def test_a_save_whose_write_was_failed_from_outside_is_not_whole(check):
    result, _ = check("disk-full:at=2,offset=1kB,path=episode.pkl", "in-place")

    saves = Evidence.of(stored.read(Path(result.history).parent)).torn_saves()
    assert [Path(each.paths[-1]).name for each in saves] == ["episode.pkl"]
    assert (result.verdict, "left torn" in result.reason) == ("crashed", True)


@sees_every_writer
def test_another_programs_write_is_torn_at_the_very_byte(check):
    result, folder = check("kill:on=save,at=2,offset=1kB", "by-a-program")

    assert (folder / "episode.pkl").stat().st_size == 1000
    assert (result.verdict, "left torn" in result.reason) == ("crashed", True)


@sees_every_writer
@pytest.mark.parametrize(("way", "verdict"), [("renamed", "crashed"), ("synced", "recovered")])
def test_only_what_was_synced_outlives_a_power_cut(check, way, verdict):
    result, folder = check("power-cut:after=save,at=2", way)

    assert result.verdict == verdict
    assert "a model of a power cut then dropped" in result.proofs[0]
    assert (
        (folder / "episode.pkl").stat().st_size > 0 if way == "synced" else "torn" in result.reason
    )


@sees_every_writer
def test_a_power_cut_shortens_no_real_file(training_check, script, tmp_path):
    command = script("writers", tmp_path, "renamed")

    result = training_check("power-cut:after=save,at=2", command=command, writable=[str(tmp_path)])

    assert result.proofs[0].endswith("dropped no byte")
    assert (tmp_path / "episode.pkl").stat().st_size > 8000


@sees_every_writer
@pytest.mark.smoke
@pytest.mark.skipif(not importlib.util.find_spec("safetensors"), reason="it needs safetensors")
def test_a_frozen_compiled_writer_goes_on_to_write_its_whole_file(training_check, script):
    from safetensors.numpy import load_file

    command = script("saving", "{run}", "safetensors", "in-place")

    result = training_check(
        "freeze:on=save,at=2,offset=1kB,for=200ms", command=command, hold="300ms"
    )

    assert "was suspended, 1000 bytes into" in result.proofs[0]
    assert result.verdict == "recovered"
    assert len(load_file(Path(result.history).with_name("run") / "checkpoint")["state"]) == 1000
