"""What a run printed."""

from pathlib import Path


def log_of(run):
    return Path(run.log).read_text(encoding="utf-8", errors="replace")
