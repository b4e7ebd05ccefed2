"""A stored history of each script of the corpus, so that a change to a check is tried on all.

`python benchmarks/verdicts.py --record WORD...` makes those of the chosen scripts again.
"""

import json
import re
import sys
import zipfile
from pathlib import Path

from harness.core import history

ARCHIVE = Path(__file__).with_name("histories.zip")


def read(name):
    with zipfile.ZipFile(ARCHIVE) as archive:
        return history.decode(archive.read(name).splitlines(keepends=True))


def store(histories):
    """`histories` are paths, by the names of their scripts. The others stay as they are."""
    kept = {}
    if ARCHIVE.exists():
        with zipfile.ZipFile(ARCHIVE) as archive:
            kept = {name: archive.read(name) for name in archive.namelist()}
    kept.update({name: portable(Path(path)) for name, path in histories.items()})
    draft = ARCHIVE.with_suffix(".draft")
    with zipfile.ZipFile(draft, "w") as archive:
        for name in sorted(kept):
            archive.writestr(zipfile.ZipInfo(name), kept[name], zipfile.ZIP_LZMA)
    draft.replace(ARCHIVE)


def portable(path):
    """With no path or variable of the machine that made it."""
    lines = [_without_environment(json.loads(line)) for line in path.read_bytes().splitlines()]
    text = "".join(json.dumps(line, separators=(",", ":")) + "\n" for line in lines)
    places = {path.parents[1]: "/runs", Path(__file__).parents[2]: "/project", Path.home(): "/home"}
    places.update({Path(prefix): "/python" for prefix in (sys.prefix, sys.base_prefix)})
    for place in sorted(places, key=lambda place: -len(str(place))):
        text = text.replace(str(place), places[place])
    return re.sub(r'/[^\s"]*/site-packages', "/python", text).encode()


def _without_environment(event):
    event.pop("environment", None)
    return (
        {**event, "events": list(map(_without_environment, event["events"]))}
        if "events" in event
        else event
    )
