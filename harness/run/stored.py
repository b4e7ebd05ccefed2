"""A run's folder, from outside: making one, reading it, and adding what was learnt later."""

from __future__ import annotations

import contextlib
import itertools
import re
from pathlib import Path

from harness import migrate
from harness.core import history
from harness.core.errors import UsageError
from harness.core.history import Event
from harness.core.plan import Plan
from harness.core.result import Result, summarise
from harness.run.recorder import HISTORY, LOG


def new_folder(root: Path, plan: Plan) -> Path:
    words = " ".join(filter(None, [plan.name[:48], plan.workload.profile]))
    stem = "-".join(re.findall(r"[a-z0-9]+", words.lower())) or "run"
    try:
        root.mkdir(parents=True, exist_ok=True)
        for number in itertools.count(1):
            folder = root.absolute() / (stem if number == 1 else f"{stem}.{number}")
            with contextlib.suppress(FileExistsError):
                folder.mkdir()
                break
    except OSError as error:
        raise UsageError(f"cannot write in {root}: {error.strerror}") from None
    return folder


def read(folder: Path) -> list[Event]:
    path = folder / HISTORY
    try:
        with path.open("rb") as file:
            return migrate.upgraded(history.decode(file))
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from None
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        # Its events do not fit together, as when one names a runner that never joined.
        raise UsageError(f"{path}: the history is damaged ({error!r})") from None


def append(folder: Path, event: Event) -> None:
    event.t = read(folder)[-1].t
    with (folder / HISTORY).open("ab") as file:
        file.write(history.encode(event))


def load(folder: Path) -> Result:
    return summarise(read(folder), str(folder / HISTORY), str(folder / LOG))
