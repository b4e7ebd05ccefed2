"""Reports are written whatever becomes of the terminal, or of another report."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from harness.inject import capabilities
from tests.run.waiting import wait_for

HARNESS = [sys.executable, "-m", "harness"]
WORKERS = ["--hold=500ms", "--", sys.executable, str(Path(__file__).parents[1] / "run/workers.py")]
FULL = Path("/dev/full")
#: Makes its standard input its controlling terminal, as a login does. It also heeds SIGHUP, which
#: it would go on ignoring if the tests were started under `nohup`.
LOGIN = (
    "import fcntl, os, signal, sys, termios; os.setsid(); fcntl.ioctl(0, termios.TIOCSCTTY, 0); "
    "signal.signal(signal.SIGHUP, signal.SIG_DFL); os.execv(sys.argv[1], sys.argv[1:])"
)

pytestmark = pytest.mark.skipif(
    bool(capabilities.missing("posix")), reason=capabilities.missing("posix") or ""
)
needs_full = pytest.mark.skipif(not FULL.exists(), reason="no device here is always full")


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@contextlib.contextmanager
def no_reader():
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "wb") as pipe:
        yield pipe


@contextlib.contextmanager
def started(command, **options):
    with subprocess.Popen(command, **options) as child:
        try:
            yield child
        finally:
            child.kill()


def verdicts(path="r.json"):
    return [(run["name"], run["verdict"]) for run in json.loads(Path(path).read_bytes())["runs"]]


@pytest.fixture(scope="module")
def hung_up(tmp_path_factory):
    """A check that was run under `nohup`, with nobody to read it, and was sent SIGHUP."""
    folder = tmp_path_factory.mktemp("nohup")
    words = ["check", "--scenario", "kill", "--out", "out", "--json", "r.json", *WORKERS]
    command = [shutil.which("nohup"), *HARNESS, *words]
    with no_reader() as pipe, started(command, cwd=folder, stdout=pipe, stderr=pipe) as child:
        wait_for(lambda: child.poll() is not None or list(folder.glob("out/*")))
        child.send_signal(signal.SIGHUP)
        return folder, child.wait(300)


def test_under_nohup_and_unread_a_check_goes_on_to_its_verdict(hung_up):
    folder, status = hung_up
    assert status == 0, json.loads((folder / "r.json").read_bytes())["runs"][0]["reason"]
    assert verdicts(folder / "r.json") == [("kill", "recovered")]


@pytest.mark.parametrize("words", [["check"], ["matrix", "--profile", "rllib-defaults"]])
def test_closing_the_terminal_keeps_what_had_finished(words):
    scenarios = ["--scenario", "raise", "--scenario", "freeze", "--deadline", "10m"]
    command = [*HARNESS, *words, *scenarios, "--json", "r.json", *WORKERS]
    window, terminal = os.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
    with started([sys.executable, "-c", LOGIN, *command], **streams) as child:
        os.close(terminal)
        with os.fdopen(window, "rb", buffering=0) as screen:
            shown = b""
            while b"[1/2]" not in shown:
                shown += screen.read(65536)
        # A shell passes the signal on as well, so it comes more than once.
        wait_for(lambda: child.send_signal(signal.SIGHUP) or child.poll() is not None)

    assert child.returncode == 130
    assert verdicts() == [("raise", "recovered")]


def test_sigterm_keeps_what_had_finished_however_often_it_is_sent():
    scenarios = ["--scenario", "raise", "--scenario", "freeze", "--deadline", "10m"]
    command = [*HARNESS, "check", *scenarios, "--json", "r.json", "--html", "r.html", *WORKERS]
    with started(command, stderr=subprocess.PIPE, text=True) as child:
        assert any("[1/2]" in line for line in child.stderr)
        wait_for(lambda: child.terminate() or child.poll() is not None)

    assert child.returncode == 130
    assert verdicts() == [("raise", "recovered")]
    assert "recovered" in Path("r.html").read_text("utf-8")


def report(hung_up, *words, **options):
    command = [*HARNESS, "report", str(hung_up[0] / "out"), *words]
    return subprocess.run(command, stderr=subprocess.PIPE, text=True, check=False, **options)


@needs_full
def test_reports_that_cannot_be_written_are_all_named_and_lose_no_other(hung_up):
    Path("r.xml").symlink_to("missing/r.xml")
    done = report(hung_up, "--json", str(FULL), "--junit", "r.xml", "--html", "r.html")

    assert done.returncode == 2
    assert done.stderr == (
        "rl-harness: cannot write /dev/full: No space left on device; "
        "cannot write r.xml: No such file or directory\n"
    )
    assert "recovered" in Path("r.html").read_text("utf-8")


@needs_full
def test_standard_output_on_a_full_disk_is_named_and_loses_no_report(hung_up):
    with FULL.open("wb") as full:
        done = report(hung_up, "--json", "r.json", stdout=full)

    assert done.returncode == 2
    assert done.stderr == "rl-harness: cannot write standard output: No space left on device\n"
    assert verdicts() == [("kill", "recovered")]


def test_a_reader_that_has_gone_is_no_failure(hung_up):
    with no_reader() as pipe:
        done = report(hung_up, "--json", "r.json", stdout=pipe)

    assert (done.returncode, done.stderr) == (0, "")
    assert verdicts() == [("kill", "recovered")]
