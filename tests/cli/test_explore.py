"""`explore` from the command line, on a script that needs no Ray."""

import json
import re
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import psutil
import pytest

from harness.plugin.ports import claim_port
from harness.system import native

EXPLORE = [sys.executable, "-m", "harness", "explore", "--hold", "500ms", "--json", "r.json"]
SAVING = [sys.executable, Path(__file__).parents[1] / "scripts" / "samples" / "saving.py"]
TEXT = {"encoding": "utf-8", "errors": "replace"}


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def explore(*words):
    done = subprocess.run([*EXPLORE, *words], capture_output=True, timeout=280, **TEXT)
    return done, json.loads(Path("r.json").read_bytes()) if done.returncode != 2 else None


def test_it_finds_a_save_in_place_even_if_it_is_interrupted_on_the_way():
    words = ["--only=checkpoints", "--junit=j.xml", "--", *SAVING, "{run}", "pickle", "in-place"]
    pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    with subprocess.Popen([*EXPLORE, *words], **pipes) as first:
        assert any(line.startswith(b"[1/") for line in first.stderr)
        native.kill(psutil.Process(first.pid))

    done, report = explore(*words)

    assert done.returncode == 1
    assert "Resuming" in done.stderr
    assert "made of" not in done.stderr
    verdicts = {run["name"]: run["verdict"] for run in report["runs"]}
    assert (verdicts["driver-killed"], verdicts["killed-in-save"]) == ("recovered", "crashed")
    worst = report["exploration"]["findings"][0]
    assert (worst["runs"][0], "rename" in worst["change"]) == ("killed-in-save", True)
    assert "as a scheduler would" in done.stdout
    [strip] = report["exploration"]["saves"]
    marks = {mark["point"]: (mark["outcome"], mark["verdict"]) for mark in strip["marks"]}
    assert marks["half written: checkpoint"] == ("cannot start", "crashed")
    assert marks["half written: returns.npy"] == ("resumes", None)
    assert strip["tried"] == strip["points"] > strip["survived"]
    assert "FAILS  half written: checkpoint" in done.stdout
    power = next(f for f in report["exploration"]["findings"] if f["runs"] == ["power-cut"])
    assert (power["verdict"], "a model" in power["reason"]) == ("warning", True)
    assert ElementTree.parse("j.xml").find("*/testcase[@name='killed-in-save']/failure") is not None

    [root] = Path("rl-harness-runs").glob("explore-*")
    again = [sys.executable, "-m", "harness", "report", root, "--json", "again.json"]
    page = subprocess.run(again, capture_output=True, check=True, **TEXT).stdout
    assert json.loads(Path("again.json").read_bytes())["exploration"] == report["exploration"]
    assert page.split("Recovered")[0] == done.stdout.split("Recovered")[0]


def test_it_finds_the_simulator_and_its_connection_unaided():
    client = SAVING[1].with_name("simulator_client.py")
    with claim_port() as claim:
        port = claim.getsockname()[1]
        words = ["--deadline=2s", "--", sys.executable, client, "tcp", str(port), "impatient"]

        _, report = explore(*words)

    runs = {run["name"]: run for run in report["runs"]}
    assert f"Its envs connect to 127.0.0.1:{port}." in report["exploration"]["seen"]
    assert "simulator.py" in runs["simulator-killed"]["proofs"][0]
    assert f"--intercept 127.0.0.1:{port}" in runs["connection-reset"]["repeat"]
    ways = ("simulator-hangs", "connection-reset", "connection-hangs")
    assert [runs[name]["verdict"] for name in ways] == ["stalled", "crashed", "stalled"]


def test_what_the_budget_leaves_out_is_listed_and_no_pass():
    Path("mine").mkdir()
    options = ["--budget=2s", "--deadline=2s", "--writable=mine"]

    done, report = explore(*options, "--", *SAVING, "mine", "pickle")

    assert (done.returncode, report["runs"]) == (3, [])
    left = report["exploration"]["not_tried"]
    assert left["driver-killed"].startswith("the budget of 2s ran out; the same command goes on")
    assert re.search(r"--budget \d+m should be enough", left["driver-killed"])
    assert "which --writable makes a real file" in left["killed-in-save"]


def test_a_script_that_fails_by_itself_is_inconclusive():
    done, report = explore("--", sys.executable, "-c", "import nonesuch")

    assert (done.returncode, report["runs"][0]["verdict"]) == (3, "inconclusive")
    assert "No module named 'nonesuch'" in done.stdout


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ([], "give the command"),
        (["--only=worker", "--", sys.executable], "did you mean 'workers'"),
        (["--budget=soon", "--", sys.executable], "--budget: 'soon' is not a duration"),
    ],
)
def test_bad_usage_is_named(words, complaint):
    done, _ = explore(*words)

    assert (done.returncode, complaint in done.stderr) == (2, True)
