import functools
import signal
import sys

import pytest

from harness import cli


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
