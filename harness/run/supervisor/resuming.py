"""The words that `--resume` adds to a command at each restart."""

from __future__ import annotations

import glob
import os
from collections.abc import Sequence
from pathlib import Path

from harness.core.options import NEWEST, RUN


def words_for(resume: Sequence[str], cwd: Path, own: Path) -> list[str]:
    """None at all if a pattern matches nothing. `own` is what `{run}` stands for."""
    patterns = [pattern for word in resume for pattern in NEWEST.findall(word)]
    newest = {pattern: _newest(pattern, cwd, own) for pattern in patterns}
    if not all(newest.values()):
        return []
    return [NEWEST.sub(lambda found: newest[found[1]], word) for word in resume]


def _newest(pattern: str, cwd: Path, own: Path) -> str:
    """As `ls -td PATTERN | head -1` gives it."""
    pattern = os.path.expanduser(pattern).replace(RUN, glob.escape(str(own)))  # noqa: PTH111
    start = "" if Path(pattern).is_absolute() else f"{cwd}{os.sep}"
    found = sorted(glob.glob(glob.escape(start) + pattern))  # noqa: PTH207
    return max(found, key=lambda path: os.lstat(path).st_mtime_ns, default="").removeprefix(start)
