"""No byte that a command writes holds a secret, however the command ends."""

import hashlib
import json
import os
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from harness.plugin.ports import claim_port
from harness.system import native

SAMPLES = Path(__file__).parents[1] / "scripts" / "samples"
WORDS = ["--wandb-key", "SECRET-1", "--token=SECRET-2", "--db", "redis://me:SECRET-3@host"]
DIGEST = hashlib.sha256(" ".join([*WORDS, "SECRET-4"]).encode()).hexdigest()
SCRIPT = ["--", sys.executable, str(SAMPLES / "indiscreet.py"), DIGEST, *WORDS]
HARNESS = [sys.executable, "-m", "harness"]
OPTIONS = ["--hold=500ms", "--out=runs", "--json=r.json", "--junit=r.xml", "--html=r.html"]
PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HF_TOKEN", "SECRET-4")


def leaks():
    files = (path for path in Path().rglob("*") if path.is_file())
    return [path for path in files if b"SECRET" in os.fsencode(path) + path.read_bytes()]


def until_it_has_started(command):
    log = Path("runs/control/output.log")
    while not (log.exists() and b"starting with" in log.read_bytes()):
        assert command.poll() is None
        time.sleep(0.005)


def test_a_check(rl_harness):
    with claim_port() as claim:
        port = claim.getsockname()[1]
        serve = f"print('SECRET-5'); import http.server as s; s.test(port={port}, bind='127.0.0.1')"
        server = shlex.join([sys.executable, "-c", serve, "--api-key", "SECRET-5"])
        own_server = [f"--server={server}", f"--intercept=127.0.0.1:{port}"]

        status, out, err = rl_harness("check", "--fault=raise:at=5", *own_server, *OPTIONS, *SCRIPT)

    [run] = json.loads(Path("r.json").read_bytes())["runs"]
    assert (status, run["verdict"]) == (1, "crashed")
    assert "cannot log in with --wandb-key *** --token=***" in run["reason"]
    assert run["repeat"].endswith("--db 'redis://me:***@host'")
    assert b"starting with --wandb-key ******** --token=" in Path(run["log"]).read_bytes()
    assert leaks() == []
    assert "SECRET" not in out + err


def test_an_exploration_that_is_killed_and_resumed():
    command = [*HARNESS, "explore", "--only=workers", "--jobs=1", "--restart=0", *OPTIONS, *SCRIPT]
    with subprocess.Popen(command, **PIPES) as first:
        assert any(line.startswith(b"[1/") for line in first.stdout)
        native.kill(psutil.Process(first.pid))

    done = subprocess.run(command, timeout=280, **PIPES)

    assert b"Resuming runs: 1 of" in done.stdout
    assert "--token=***" in json.loads(Path("r.json").read_bytes())["exploration"]["gate"]
    assert leaks() == []
    assert b"SECRET" not in done.stdout


@pytest.mark.skipif(sys.platform == "win32", reason="Ctrl-C there goes to the whole console")
@pytest.mark.parametrize("how", ["Ctrl-C", "the supervisor is killed"])
def test_a_check_that_is_cut_short(how):
    command = [*HARNESS, "check", "--fault=raise:at=99999", *OPTIONS, *SCRIPT]
    with subprocess.Popen(command, **PIPES) as check:
        until_it_has_started(check)
        if how == "Ctrl-C":
            check.send_signal(signal.SIGINT)
        else:
            header = Path("runs/control/history.jsonl").read_bytes().splitlines()[0]
            native.kill(psutil.Process(json.loads(header)["supervisor"]))
        said = check.communicate(timeout=100)[0]

    assert check.returncode == (130 if how == "Ctrl-C" else 4)
    assert leaks() == []
    assert b"SECRET" not in said


@pytest.mark.parametrize("words", [["--", "MY_TOKEN=SECRET-1", "train"], ["--config=bad.toml"]])
def test_a_message_about_a_mistake(words, rl_harness):
    Path("bad.toml").write_text('[tool.rl-harness]\ncommand = "a --token SECRET-1 \'b"', "utf-8")

    status, _, err = rl_harness("check", "--fault=raise", *words)

    assert (status, "***" in err, "SECRET" in err) == (2, True, False)
