"""`check` and `matrix` from the command line, on a script that needs no Ray."""

import json
import shlex
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import psutil
import pytest

from harness.frameworks.rllib import workload
from harness.system import native

HARNESS = [sys.executable, "-m", "harness"]
WORKERS = [sys.executable, str(Path(__file__).parents[1] / "run" / "workers.py")]
SHORT = ["--hold", "500ms"]


@pytest.fixture
def as_a_process(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*words):
        options = {"capture_output": True, "encoding": "utf-8", "errors": "replace"}
        return subprocess.run([*HARNESS, *words], timeout=600, check=False, **options)

    return run


def runs_in(path="r.json"):
    report = json.loads(Path(path).read_bytes())
    assert report["format"] == 1
    return report["runs"]


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ("check --fault kil", "did you mean 'kill'"),
        ("check --fault kill:phase=mid-response", "does not apply to kill"),
        ("check --fault raise:after=kill", "no 'kill' fault comes before it"),
        ("check --fault kill:target=runner3", "there is no runner3"),
        ("check --scenario raylet", "did you mean 'raylet-death'"),
        ("check --profile recomended", "did you mean 'recommended'"),
        ("check --set sample_timeout=3", "did you mean 'sample_timeout_s'"),
        ("check --set ignore_worker_failures=true", "now called 'ignore_env_runner_failures'"),
        ("check --set restart_failed_env_runners=maybe", "not true or false"),
        ("check --set sample_timeout_s", "KEY=VALUE"),
        ("check --deadline soon", "--deadline: 'soon' is not a duration"),
        ("check --hold soon", "--hold: 'soon' is not a duration"),
        ("check --restart -1 -- PYTHON", "restart: -1 is not a count"),
        ("check --cwd nowhere -- PYTHON", "--cwd nowhere: there is no such folder"),
        ("check --client naive", "unknown client"),
        ("check --json .", "is a folder"),
        ("check --intercept nowhere -- PYTHON", "not an address"),
        ("check --fault reset -- PYTHON", "needs --intercept"),
        ("check --runners 3 -- PYTHON", "--runners is for the built-in workload"),
        ("check -- no-such-program", "cannot run 'no-such-program'"),
        ("matrix --profile nope", "unknown profile"),
    ],
)
def test_bad_input_gets_one_line_and_starts_nothing(rl_harness, words, complaint):
    status, out, err = rl_harness(*(w.replace("PYTHON", sys.executable) for w in words.split()))

    assert (status, out) == (2, "")
    assert len(err.splitlines()) == 1
    assert complaint in err
    assert not list(Path().iterdir())


@pytest.mark.skipif(not workload.missing(), reason="Ray is installed")
def test_without_ray_it_names_the_extra(as_a_process):
    done = as_a_process("check")

    assert done.returncode == 2
    assert "rl4rs-harness[rllib]" in done.stderr


def test_a_run_is_reported_and_its_command_repeats_it(as_a_process):
    reports = ["--json", "r.json", "--junit", "deep/r.xml"]
    done = as_a_process("check", "--fault", "exit:at=5", *reports, *SHORT, "--", *WORKERS)

    assert done.returncode == 0, done.stderr
    [run] = runs_in()
    assert (run["faults"], run["verdict"], run["fired"]) == (["exit:at=5"], "recovered", 1)
    assert run["proofs"][0] in done.stdout
    assert "PYTHONPATH" in run["environment"]
    assert "PYTHONPATH" not in done.stdout
    assert run["hold"] == 0.5 < run["seconds"]
    assert "learning: not checked" in done.stdout
    assert "really starts your script" in done.stderr
    assert Path(run["history"]).is_file()
    assert ElementTree.parse("deep/r.xml").find("testsuite").get("failures") == "0"
    assert shlex.split(run["repeat"])[1:] == [
        "check",
        "--fault",
        "exit:at=5",
        *SHORT,
        "--cold",
        "--",
        *WORKERS,
    ]


def test_a_repository_gates_on_its_own_scenarios(as_a_process):
    Path("pyproject.toml").write_text(
        f"""
        [tool.rl-harness]
        command = {json.dumps(WORKERS)}
        hold = "500ms"
        [tool.rl-harness.scenarios."<known>"]
        faults = "kill:target=driver"
        expect = "crashed"
        [tool.rl-harness.scenarios.hoped]
        faults = "kill:target=driver"
        [tool.rl-harness.scenarios.unreached]
        faults = "kill:target=gcs"
        """,
        "utf-8",
    )

    assert as_a_process("check", "--junit", "r.xml").returncode == 1
    cases = ElementTree.parse("r.xml").iter("testcase")
    outcomes = {c.get("name"): [e.tag for e in c if e.tag in ("failure", "skipped")] for c in cases}
    assert outcomes == {"<known>": [], "hoped": ["failure"], "unreached": ["skipped"]}
    assert as_a_process("check", "--scenario", "<known>").returncode == 0
    assert as_a_process("check", "--scenario", "unreached").returncode == 3


def test_where_no_setting_can_help_the_advice_says_what_does(as_a_process):
    done = as_a_process(
        "check", "--fault", "kill:target=driver", "--advise", *SHORT, "--", *WORKERS
    )

    assert done.returncode == 1
    assert "No setting helps. What does: checkpoints" in done.stdout


def test_an_interrupted_grid_keeps_its_finished_cells(as_a_process):
    scenarios = ["--scenario", "raise", "--scenario", "kill", "--profile", "rllib-defaults"]
    words = ["matrix", *scenarios, *SHORT, "--json", "r.json", "--", *WORKERS]
    with subprocess.Popen([*HARNESS, *words], stderr=subprocess.PIPE) as first:
        assert any(line.startswith(b"[1/2] raise: recovered") for line in first.stderr)
        native.kill(psutil.Process(first.pid))
    [kept] = Path("rl-harness-runs").absolute().glob("*/raise*/history.jsonl")

    done = as_a_process(*words)

    assert done.returncode == 0, done.stderr
    assert [(run["name"], run["verdict"]) for run in runs_in()] == [
        ("raise", "recovered"),
        ("kill", "recovered"),
    ]
    assert kept.samefile(runs_in()[0]["history"])
    assert not list(Path("rl-harness-runs").glob("*/unfinished"))
