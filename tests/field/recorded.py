"""What was stored of each case: the histories of its runs, and what its crash points led to."""

import json
import lzma
import re
from pathlib import Path
from typing import NamedTuple

import attrs

from harness.core import history
from harness.core.evidence import Evidence
from harness.core.history import events
from harness.core.judge import verdict
from harness.core.result import summarise
from harness.core.shapes import shape
from tests.corpus.recorded import portable

FOLDER = Path(__file__).with_name("histories")


class Stored(NamedTuple):
    #: As today's checks judge them, by their names.
    runs: dict
    #: Of its saves' crash points: how many were `survived` and `tried`, and all its `points`.
    crashes: dict


def path_of(library, case):
    words = re.findall(r"[a-z0-9]+", f"{library.package} {case.name}".lower())
    return FOLDER / f"{'-'.join(words)}.json.xz"


def store(library, case, report, folder):
    """`report` is that of the runs in `folder`. One file holds all, as they have much in common."""
    explored = report.get("exploration", {"saves": []})
    texts = {run["name"]: portable(Path(run["history"])).decode() for run in report["runs"]}
    place = "|".join(re.escape(each) for each in (str(folder), shape(str(folder))))
    stored = {
        "histories": {name: re.sub(place, "/case", text) for name, text in texts.items()},
        "crashes": {
            count: sum(save[count] for save in explored["saves"])
            for count in ("survived", "tried", "points")
        },
    }
    path_of(library, case).write_bytes(lzma.compress(json.dumps(stored).encode()))


def read(library, case):
    stored = json.loads(lzma.decompress(path_of(library, case).read_bytes()))
    runs = {name: {**_judged(text), "name": name} for name, text in stored["histories"].items()}
    return Stored(runs, stored["crashes"])


def _judged(text):
    lines = history.decode(text.encode().splitlines(keepends=True))
    facts = [event for event in lines if not isinstance(event, events.Verdict)]
    evidence = Evidence.of(facts)
    return attrs.asdict(summarise([*facts, verdict.as_event(evidence, verdict.judge(evidence))]))
