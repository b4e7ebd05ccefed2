"""A run's folder, from outside: making one, reading it, and adding what was learnt later."""

from __future__ import annotations

import contextlib
import itertools
import json
import re
from pathlib import Path

from harness import migrate
from harness.core import history
from harness.core.errors import UsageError
from harness.core.evidence import Evidence
from harness.core.history import Event, codec
from harness.core.plan import Plan
from harness.core.result import Result, summarise
from harness.run.recorder import HISTORY, LOG


def new_folder(root: Path, plan: Plan) -> Path:
    # A script may search its whole path for the name that a fault's `path` has, such as `step-`.
    name = re.sub(r"\bpath=[^,\s]*", "", plan.name)
    words = " ".join(filter(None, [name[:48], plan.workload.profile]))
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


class History:
    """A run's history, which is parsed once however often it is asked and added to."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._events = folder, read(folder)
        self._evidence: Evidence | None = None

    @property
    def evidence(self) -> Evidence:
        self._evidence = self._evidence or Evidence.of(self._events)
        return self._evidence

    def append(self, event: Event) -> None:
        event.t = self._events[-1].t
        with (self.folder / HISTORY).open("ab") as file:
            file.write(line := history.encode(event))
        # As any later reader will find it, with lists for its tuples.
        self._events.append(codec.from_fields(json.loads(line)) or event)
        # The judge remembers its answers for each `Evidence`, so more events need a new one.
        self._evidence = None

    def result(self) -> Result:
        return summarise(self._events, str(self.folder / HISTORY), str(self.folder / LOG))


def load(folder: Path) -> Result:
    return History(folder).result()
