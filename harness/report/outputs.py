"""Where a command's runs and reports go. Each place is checked before anything is run."""

from __future__ import annotations

import contextlib
import json
import os
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import attrs
import msgspec

from harness.core.errors import UsageError
from harness.core.result import Result
from harness.explore.summary import Summary
from harness.report import documents, markdown
from harness.run.client.config import REPORTS

RUNS = Path("rl-harness-runs")
_SUMMARY = "exploration.json"


@attrs.frozen
class Reports:
    files: dict[str, Path]

    @classmethod
    def take(cls, options: dict[str, Any]) -> Reports:
        """Takes the names of their files out of a command's options, or a call's keywords."""
        given = {kind: options.pop(kind, None) for kind in REPORTS}
        files = {kind: Path(name) for kind, name in given.items() if name is not None}
        if len({path.resolve() for path in files.values()}) < len(files):
            raise UsageError("two reports cannot go to one file")
        for kind, path in files.items():
            existing = next(p for p in (path, *path.absolute().parents) if os.path.exists(p))  # noqa: PTH110
            if os.path.isdir(existing) == (existing == path):  # noqa: PTH112
                what = "is a folder" if existing == path else "is not a folder"
                raise UsageError(f"--{kind} {path}: {existing} {what}")
            if not os.access(existing, os.W_OK):
                raise UsageError(f"--{kind} {path}: {existing} cannot be written")
        return cls(files)

    def write(
        self, results: Sequence[Result], summary: Summary | None = None, lost: OSError | None = None
    ) -> None:
        """Each output is tried, whatever became of the others. `lost` is standard output's."""
        failures: list[Exception] = []
        if lost:
            failures.append(UsageError(f"cannot write standard output: {lost.strerror}"))
        for kind, path in self.files.items():
            try:
                write(path, _render(kind, results, summary).encode("utf-8", "backslashreplace"))
            except Exception as error:
                failures.append(error)
        if ours := [error for error in failures if not isinstance(error, UsageError)]:
            raise ours[0]
        if failures:
            raise UsageError("; ".join(map(str, failures)))


def write(path: Path, content: bytes) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from None


def keep(root: Path, summary: Summary) -> None:
    """Beside the histories, which do not say what was left untried."""
    write(root / _SUMMARY, json.dumps(attrs.asdict(summary)).encode())


def kept(root: Path) -> Summary | None:
    try:
        return msgspec.convert(json.loads((root / _SUMMARY).read_bytes()), Summary)
    except FileNotFoundError:
        return None
    except (OSError, ValueError) as error:
        raise UsageError(f"cannot read {root / _SUMMARY}: {error}") from None


def _render(kind: str, results: Sequence[Result], summary: Summary | None) -> str:
    if kind == "html":
        from harness.report.page import as_html

        return as_html(results, summary)
    forms = {"json": documents.as_json, "junit": documents.as_junit}
    return forms.get(kind, markdown.as_markdown)(results, summary)


def new_root(command: str) -> Path:
    """A new folder for one command's histories and logs."""
    prefix = f"{command}-{time.strftime('%Y%m%d-%H%M%S')}-"
    try:
        RUNS.mkdir(exist_ok=True)
        with contextlib.suppress(FileExistsError), (RUNS / ".gitignore").open("xb") as ignored:
            ignored.write(b"*\n")
        return Path(tempfile.mkdtemp(prefix=prefix, dir=RUNS))
    except OSError as error:
        raise UsageError(f"cannot write in {RUNS}: {error.strerror}; use --out") from None
