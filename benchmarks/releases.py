"""The source of an earlier release, for a benchmark to run beside today's."""

from __future__ import annotations

import contextlib
import os
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

TODAY = Path(__file__).parents[1].absolute()


@contextlib.contextmanager
def source_at(commit: str) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.check_output(["git", "archive", commit], cwd=TODAY)
        subprocess.run(["tar", "x", "-C", folder], input=archive, check=True)
        yield Path(folder)


def environment_for(source: Path) -> dict[str, str]:
    """In which `python -m harness` runs that source."""
    return {**os.environ, "PYTHONPATH": str(source)}
