"""The source files that a run's script imported, as they were then, and whether they still are."""

from __future__ import annotations

import json
from collections.abc import Mapping
from pathlib import Path

from harness.observer import wire

#: In a run's folder. Each line is a JSON object, of paths and their stamps.
SOURCES = "sources.jsonl"


class Sources:
    def __init__(self, folder: Path) -> None:
        self._path = folder / SOURCES
        self._known: set[str] = set()

    def add(self, stamps: Mapping[str, str]) -> None:
        if new := {path: stamp for path, stamp in stamps.items() if path not in self._known}:
            self._known.update(new)
            with self._path.open("a", encoding="ascii") as file:
                file.write(json.dumps(new) + "\n")

    def own(self) -> list[str]:
        """Those that are in no installed package. Any thread may ask."""
        return [path for path in self._known.copy() if "-packages" not in path]


def stamp_of(path: str) -> str | None:
    """None for what is not a file."""
    try:
        return wire.stamp(Path(path).stat()) if Path(path).is_file() else None
    except (OSError, ValueError):
        return None


def changed_since(root: Path, since: float) -> str | None:
    """A file that has been changed or removed, of those that the runs since then imported."""
    noted: set[tuple[str, str]] = set()
    for listing in root.glob(f"*/{SOURCES}"):
        try:
            lines = listing.read_bytes().splitlines() if listing.stat().st_mtime >= since else []
            noted.update(pair for line in lines for pair in json.loads(line).items())
        except (OSError, ValueError):
            return str(listing)
    return next((path for path, stamp in sorted(noted) if stamp_of(path) != stamp), None)
