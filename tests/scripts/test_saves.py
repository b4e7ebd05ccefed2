"""Faults in saves, and pre-emption, on a real script. The files on disk are the proof."""

import importlib.util
import json
import pickle
import re
import sys
from pathlib import Path

import pytest

AGAIN = {"restart": 2, "deadline": "30s"}


@pytest.fixture
def saving(training_check, script):
    def check(*faults, writer="pickle", words="", folder="{run}", **options):
        command = script("saving", folder, writer, *words.split())
        result = training_check(*faults, command=command, **options)
        return result, Path(result.history).with_name("run")

    return check


def callers(result, kind):
    """The script's function, and the library, of each such event."""
    found = set()
    for event in map(json.loads, Path(result.history).read_bytes().splitlines()):
        if event["event"] == kind:
            file, line = event["where"].rsplit(":", 1)
            above = "\n".join(Path(file).read_text("utf-8").splitlines()[: int(line)])
            found.add((re.findall(r"def (\w+)", above)[-1], event.get("library")))
    return found


def reason_of(result, name):
    return next(check["reason"] for check in result.checks if check["name"] == name)


@pytest.mark.parametrize(
    "writer", ["pickle", "numpy", "zip", "json", pytest.param("torch", marks=pytest.mark.smoke)]
)
def test_the_file_is_torn_at_the_very_byte(saving, writer):
    if writer == "torch" and not importlib.util.find_spec("torch"):
        pytest.skip("torch is not installed")

    result, folder = saving("kill:on=save,at=2,offset=1kB", writer=writer, words="in-place")

    assert (folder / "checkpoint").stat().st_size == 1000
    assert result.proofs[0].endswith(f"was killed, 1000 bytes into {folder / 'checkpoint'}")


@pytest.mark.smoke
@pytest.mark.parametrize("writer", ["torch", "safetensors"])
def test_a_write_of_compiled_code_really_fails(saving, writer):
    if not importlib.util.find_spec(writer):
        pytest.skip(f"{writer} is not installed")

    result, _ = saving("disk-full:at=2,offset=1kB", writer=writer)

    assert (result.verdict, result.cause) == ("crashed", "disk-full")
    assert "failed with ENOSPC" in result.proofs[0]
    assert callers(result, "writing") == {("write", writer)}


@pytest.mark.parametrize(
    ("point", "words", "left"),
    [
        ("before=rename", "", {"checkpoint", "checkpoint.tmp"}),
        ("before=2", "two-files", {"checkpoint"}),
    ],
)
def test_a_save_is_struck_between_its_parts(saving, point, words, left):
    at = 1 if words else 2

    _, folder = saving(f"kill:on=save,at={at},{point}", words=words)

    assert {path.name for path in folder.iterdir()} == {"returns.npy", *left}
    assert pickle.loads((folder / max(left)).read_bytes())[0] == 10 * at


def test_a_save_is_struck_between_two_renames(saving):
    _, folder = saving("kill:on=save,at=2,before=rename2", words="two-renames")

    left = [pickle.loads((folder / name).read_bytes())[0] for name in ("checkpoint", "optimizer")]
    assert left == [20, 10]


def test_a_whole_save_is_struck_before_it_removes_an_older_one(saving):
    result, folder = saving("kill:on=save,at=2,before=removal", words="numbered")
    never, _ = saving("kill:on=save,at=2,before=removal", must_fire=False)

    assert sorted(path.name[-2:] for path in folder.glob("checkpoint-*")) == ["10", "20", "30"]
    assert result.proofs[0].endswith(f"before the removal of {folder / 'checkpoint-10'}")
    assert (never.verdict, "no older file was removed" in never.reason) == ("inconclusive", True)


def test_a_copy_is_torn_too(saving):
    size = len(pickle.dumps(importlib.import_module("numpy").zeros(1000)))

    _, folder = saving(f"kill:on=save,at=2,offset={size + 100}", words="copies")

    assert [(folder / name).stat().st_size for name in ("newest", "checkpoint")] == [size, 100]


def test_an_offset_counts_through_the_files_and_no_further(saving):
    size = len(pickle.dumps(importlib.import_module("numpy").zeros(1000)))

    _, folder = saving(f"kill:on=save,offset={size + 7}", words="two-files")
    beyond, _ = saving("kill:on=save,offset=1MB", words="two-files", must_fire=False)

    assert (folder / "extra.bin").stat().st_size == 7
    assert beyond.verdict == "inconclusive"
    assert f"after {size + 500} bytes in 2 files" in beyond.reason


@pytest.mark.parametrize("words", ["", "descriptor"])
def test_a_rename_survives_a_kill_in_mid_save(saving, words):
    result, _ = saving("kill:on=save,at=2,offset=1kB", words=words, **AGAIN)

    assert (result.verdict, result.updates_lost, result.steps_lost) == ("recovered", 10, 10)
    assert reason_of(result, "learning") == "training resumed with every part as it was saved"


def test_writing_in_place_does_not(saving):
    result, folder = saving("kill:on=save,at=2,offset=1kB", words="in-place", **AGAIN)

    assert (result.verdict, result.cause) == ("crashed", "corrupt-checkpoint")
    assert str(folder / "checkpoint") in result.reason
    assert "os.replace" in result.remedies[0]["text"]
    assert callers(result, "writing") == {("write", None)}
    assert callers(result, "loading") == {("main", None)}


def test_a_load_can_be_struck(saving):
    result, _ = saving("kill:on=update,at=15", "kill:on=load,after=kill", **AGAIN)

    assert (result.verdict, result.fired, result.updates_lost) == ("recovered", 2, 4)


def test_a_full_disk_fails_that_save_or_each_for_a_time(saving):
    once, _ = saving("disk-full:at=2", words="tolerant")
    lasting, _ = saving("disk-full:at=2,for=2s", words="tolerant")
    bare, _ = saving("disk-full:at=2")

    assert [run.verdict for run in (once, lasting, bare)] == ["recovered", "recovered", "crashed"]
    assert "raised OSError: [Errno 28] No space left on device" in once.proofs[0]
    failures = [Path(run.log).read_text("utf-8").count("could not save") for run in (once, lasting)]
    assert failures[0] == 1 < failures[1]
    assert bare.cause == "disk-full"


@pytest.mark.parametrize(
    ("words", "saved", "killed"),
    [
        ("saves-on-notice", True, False),
        ("saves-in-handler", True, False),
        ("", False, False),
        ("deaf", True, True),
    ],
)
def test_a_pre_empted_job_is_started_again_whatever_its_status(saving, words, saved, killed):
    grace = "1s" if killed else "30s"

    result, _ = saving(f"preempt:at=5,after=save,grace={grace}", words=words, deadline="30s")

    assert result.verdict == "recovered", result
    assert result.cause == "preempted"
    assert (result.preemption["saved"], result.preemption["killed"]) == (saved, killed)
    assert (result.updates_lost == 0) == words.startswith("saves") or killed


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no shell that can `exec`")
@pytest.mark.parametrize(("start", "saved"), [('exec "$@"', True), ('"$@"; exit $?', False)])
def test_kubernetes_gives_notice_only_to_the_process_that_it_started(
    training_check, script, start, saved
):
    command = ["sh", "-c", start, "sh", *script("saving", "{run}", "pickle", "saves-on-notice")]

    result = training_check(
        "preempt:at=2,after=save,target=driver", command=command, deadline="30s"
    )

    assert (result.verdict, result.preemption["saved"]) == ("recovered", saved)
    assert ("exited 0" if saved else "without saving") in reason_of(result, "grace")


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no SIGUSR1")
@pytest.mark.parametrize(("signal", "saved"), [("USR1", True), ("TERM", False)])
def test_the_notice_can_be_another_signal(saving, signal, saved):
    fault = f"preempt:at=2,after=save,signal={signal}"

    result, _ = saving(fault, words="saves-on-notice usr1", deadline="30s")

    assert result.proofs[0].endswith(f"was sent SIG{signal}")
    assert result.preemption["saved"] == saved
    assert '"signals":["USR1"]' in Path(result.history).read_text("utf-8")


def test_the_end_of_a_run_waits_for_a_save(training_check, script):
    result = training_check("slow:at=3,for=100ms", command=script("slow_saver", "{run}"))

    folders = Path(result.history).parents[1].glob("*/run/slow.ckpt")
    assert {path.read_bytes() for path in folders} == {b"first half, second half"}


def test_settings_that_are_written_before_training_are_no_save_to_wait_for(saving):
    result, _ = saving("kill:after=save,at=2", words="settings", restart=1)

    assert (result.verdict, result.updates_lost) == ("recovered", 1)


def test_an_open_that_fails_and_is_tried_again_is_one_save(saving):
    _, folder = saving("kill:on=save,at=2,offset=1kB", words="second-try")

    assert (folder / "20" / "checkpoint").stat().st_size == 1000
