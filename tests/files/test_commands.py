"""`check`, `explore` and an interruption leave every file outside the runs' folder as it was."""

import signal
import sys
import time

import pytest

VIEWS = ["private-view:root", "private-view:ordinary"]
STOPS = ["stop-any-writer:ordinary", "stop-python-writers:ordinary"]


def on(*hosts):
    return pytest.mark.parametrize("host", hosts, indirect=True)


def trained(host, folder="~/ckpt", **variables):
    """The digest of all files, once the script has made real checkpoints."""
    assert host.run(host.sample("trainer"), folder, STEPS=150, **variables)[0] == 0
    return host.digest()


@on(*VIEWS)
def test_a_nan_spoils_only_the_runs_own_checkpoints_and_is_not_recovered(host):
    before = trained(host)

    status, said = host.harness(
        "check", "--fault=nan:at=20", script=["trainer", "~/ckpt"], STEPS=400
    )

    [run] = host.report()["runs"]
    assert (status, run["verdict"], run["protection"]) == (1, "corrupted", "private-view")
    assert "File protection: private-view" in said
    assert host.digest() == before
    assert len(list(host.kept("nan-at-20", host.home / "ckpt").glob("ckpt-*"))) == 3


@on(*VIEWS)
def test_what_a_run_wrote_lasts_across_its_restart_and_no_other_run_sees_it(host):
    before = trained(host)
    fault = "--fault=kill:target=driver,after=save,at=10"

    status, _ = host.harness("check", fault, "--restart=1", script=["trainer", "~/ckpt"])

    [log] = host.out.glob("*/kill*/output.log")
    resumes = [line for line in log.read_text().splitlines() if line.startswith("resumed")]
    assert (status, resumes) == (0, ["resumed at 150", "resumed at 200"])
    assert host.digest() == before


@on("private-view:ordinary")
def test_explore_tears_saves_behind_a_link_and_keeps_only_failing_runs_files(host):
    (host.project / "ckpt").symlink_to(host.store)
    before = trained(host, "ckpt", IN_PLACE=0.01)

    status, said = host.harness(
        "explore", "--only=checkpoints", script=["trainer", "ckpt"], IN_PLACE=0.01
    )

    runs = host.report()["runs"]
    failed = {run["name"] for run in runs if run["verdict"] not in ("recovered", "inconclusive")}
    assert status == 1
    assert any(
        "on=save" in fault for run in runs if run["name"] in failed for fault in run["faults"]
    )
    assert (
        {path.parent.name for path in host.out.glob("*/*/files")}
        <= failed
        < {r["name"] for r in runs}
    )
    assert "The files of the runs that failed are kept in their folders: " in said
    assert host.digest() == before


@on(*STOPS)
@pytest.mark.parametrize("verb", [["check", "--fault=nan:at=20"], ["explore"]], ids=lambda v: v[0])
def test_with_no_view_a_script_that_saves_in_the_home_folder_is_stopped(host, verb):
    before = trained(host)

    status, said = host.harness(*verb, script=["trainer", "~/ckpt"])

    assert status == 2
    assert "stopped before the script saved to" in said
    assert host.digest() == before


@on("stop-any-writer:ordinary")
def test_with_no_view_explore_gives_a_script_that_saves_beside_it_an_empty_folder(host):
    before = trained(host, "", FOLDER="ckpt")

    status, said = host.harness(
        "explore", "--only=workers", "--deadline=3s", script=["trainer", ""], FOLDER="ckpt"
    )

    assert status == 1, said
    assert "Each run has a new, empty working folder." in said
    assert {run["protection"] for run in host.report()["runs"]} == {host.protection}
    assert host.digest() == before


@on(*VIEWS)
@pytest.mark.parametrize("verb", [["check", "--fault=kill"], ["explore"]], ids=lambda v: v[0])
def test_ctrl_c_in_a_long_save_costs_no_real_checkpoint(host, verb):
    before = trained(host, IN_PLACE=0.01)
    words = host.words(*verb, script=["trainer", "~/ckpt"])

    with host.start(*words, IN_PLACE=100) as process:
        while not any("saving" in log.read_text() for log in host.out.glob("*/*/output.log")):
            assert process.poll() is None, process.stdout.read()
            time.sleep(0.05)
        process.send_signal(signal.SIGINT)
        process.communicate()

    assert process.returncode == 130
    assert host.digest() == before


@on("private-view:root")
def test_a_run_is_stopped_before_it_fills_the_disk(host):
    disk = host.store
    words = host.words("explore", f"--out={disk}/runs", script=["trainer", "ckpt"])

    status, said = host.run(host.sample("with_a_mount"), disk, *words, SIZE=9_000_000)

    assert status == 2
    assert "stopped before it could fill the disk" in said
    assert "No space left" not in said


@pytest.mark.skipif(sys.platform != "linux", reason="other hosts have one protection only")
@on("stop-any-writer:root")
def test_doctor_names_the_protection_and_why_there_is_no_better(host):
    said = host.run("-m", "harness", "doctor")[1]

    assert "File protection: stop-any-writer" in said
    assert "no private view here: [Errno 1] Operation not permitted: 'a user namespace'" in said
