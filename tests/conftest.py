import functools
import signal
import sys

import pytest

from harness import cli
from tools import loopback_only

#: Their tests start many whole runs, or many processes, by other means than `training_check`.
SLOW = (
    *("tests/cli/test_check", "tests/cli/test_explore", "tests/cli/test_resuming"),
    *("tests/cli/test_secrets", "tests/run/test_leaves_nothing", "tests/advice/test_any_script"),
    *("tests/files/test_commands", "tests/files/test_stopping", "tests/guard/test_buckets"),
    "tests/corpus/test_corpus.py::test_the_verdict_is_the_truth",
)
#: These whole runs are short, and stay among the quick tests.
QUICK = ("tests/scripts/test_writers",)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        starts_a_run = "training_check" in item.fixturenames or item.nodeid.startswith(SLOW)
        if starts_a_run and not item.nodeid.startswith(QUICK):
            item.add_marker(pytest.mark.slow)


def pytest_runtest_setup(item):
    if item.get_closest_marker("rllib") and loopback_only.is_needed():
        pytest.skip("it may start Ray; put `python -m tools.loopback_only` before the command")


@pytest.fixture
def training_check(training_check):
    """With a short hold for scripts, unless a test asks for another. The corpus has the default."""

    @functools.wraps(training_check)
    def check(*faults, **options):
        return training_check(
            *faults, **{"hold": "500ms" if "command" in options else None, **options}
        )

    return check


@pytest.fixture
def rl_harness(tmp_path, monkeypatch, capsys):
    """Runs a command in this process, and gives its exit status, its output and its errors."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("COLUMNS", raising=False)

    def run(*words):
        monkeypatch.setattr(sys, "argv", ["rl-harness", *map(str, words)])
        with pytest.raises(SystemExit) as ended:
            cli.main()
        return (ended.value.code or 0, *capsys.readouterr())

    # A command ignores these once it is writing its reports. Later tests' children must not.
    names = [name for name in ("SIGHUP", "SIGBREAK", "SIGTERM") if hasattr(signal, name)]
    handlers = {signal.Signals[name]: signal.getsignal(signal.Signals[name]) for name in names}
    yield run
    for number, handler in handlers.items():
        signal.signal(number, handler)
