"""What a restart on a crash image came to. Anything but `resumes` is then tried by a real kill."""

from __future__ import annotations

import collections
import math
import os
from collections.abc import Collection

import attrs

from harness.core.evidence import Evidence
from harness.core.history import events
from harness.core.judge.table import PASSED
from harness.core.operations import FOLDER, GONE, Entry
from harness.explore.saving import Image, Log, Save, named

RESUMES, CRASHES, HANGS, SCRATCH = "resumes", "cannot start", "hangs", "starts from scratch"
OLDER, MIXED, NO_SAVE = "loses a whole checkpoint", "mixes two saves", "saves no more"
UNKNOWN, UNTRIED = "not known", "not tried"
#: The worst first.
FAILURES = (CRASHES, HANGS, SCRATCH, NO_SAVE, OLDER, MIXED)


@attrs.frozen
class Restart:
    """A finished trial."""

    image: Image
    evidence: Evidence
    own_folder: str

    @property
    def verdict(self) -> events.Verdict:
        judged = self.evidence.last(events.Verdict)
        assert judged is not None
        return judged

    @property
    def read(self) -> list[str]:
        read = self.evidence.last(events.Read)
        return [named(path, self.own_folder) for path in (read.paths if read else ())]

    def stands_for(self, other: Image, drafts: Collection[str]) -> bool:
        """Whether that image is the same in all that it has read.

        It may have asked whether a file is there, which is not seen. So the other must have the
        same names, and may only be less far on: inside a file, or in a draft folder of which
        it read no file. `drafts` are given only for an earlier point.
        """
        told, read = self.evidence.last(events.Read), set(self.read)
        files = [path for path in read if _content(self.image, path)[0] >= 0]
        inside = (draft + os.sep for draft in drafts)
        unused = tuple(each for each in inside if not any(f.startswith(each) for f in files))
        for path in self.image.keys() | other.keys():
            own, others = (_content(each, path) for each in (self.image, other))
            if own == others:
                continue
            if not (told and told.complete) or path in files:
                return False
            is_shorter = own[0] == others[0] and others[1] < own[1]
            if not (is_shorter or path.startswith(unused)):
                return False
        return True

    def has_saved_weights(self, control: Evidence) -> bool:
        """Whether each learner began with weights that the control had at a save."""
        saved = {
            _weights(snapshot)
            for snapshot in control.all(events.State)
            if snapshot.moment == "save"
        }
        began = set(map(_weights, self._learners_at_start()))
        return bool(began) and began <= saved

    def has_new_weights(self) -> bool:
        """Whether nothing had been loaded into any learner when it began."""
        starts = self._learners_at_start()
        return bool(starts) and all(each.new for each in starts)

    def _learners_at_start(self) -> list[events.State]:
        starts = {e.component: e for e in self.evidence.all(events.State) if e.moment == "start"}
        return list(filter(_weights, starts.values()))


def _content(image: Image, path: str) -> tuple[int, float]:
    """Its version and its size."""
    entry = image.get(path, Entry(path, GONE))
    return entry.version, math.inf if entry.size is None else entry.size


def _weights(snapshot: events.State) -> str | None:
    part = snapshot.parts.get("weights")
    return part.digest if part else None


def outcome_of(
    restart: Restart, whole: Restart, control: Evidence, log: Log, save: Save
) -> tuple[str, str]:
    """And the reason. `whole` is the restart on files that no crash had touched."""
    verdict, reason = restart.verdict.verdict, restart.verdict.reason
    if verdict == "stalled":
        return NO_SAVE if reason.endswith("save again") else HANGS, reason
    if verdict != PASSED:
        return CRASHES if verdict == "crashed" else UNKNOWN, reason
    can_tell = whole.has_saved_weights(control) or restart.has_new_weights()
    if can_tell and not restart.has_saved_weights(control):
        return SCRATCH, "its weights are those of no save"
    wanted = log.read_shapes(whole.image, whole.read) & save.shapes
    return _by_its_reads(restart, wanted - _read_of_each_save(whole, log) or wanted, log, save)


def _files_read(restart: Restart) -> list[Entry]:
    entries = (restart.image[path] for path in restart.read if path in restart.image)
    return [entry for entry in entries if entry.version not in (FOLDER, GONE)]


def _read_of_each_save(whole: Restart, log: Log) -> set[str]:
    """A manager of checkpoints may read each one's metadata, which says nothing of its choice."""
    saves = collections.defaultdict(set)
    for entry in _files_read(whole):
        if name := log.shape_of(entry.version):
            saves[name].add(log.save_of[entry.version].number)
    return {name for name, numbers in saves.items() if len(numbers) > 1}


def _by_its_reads(
    restart: Restart, wanted: Collection[str], log: Log, save: Save
) -> tuple[str, str]:
    """Of each of the checkpoint's files, the one that it read last is the one that it used."""
    used = {log.shape_of(entry.version): entry for entry in _files_read(restart)}
    whole = {
        name: log.save_of[entry.version].number
        for name, entry in used.items()
        if name in wanted and (entry.size is None or entry.size >= log.size_of(entry.version))
    }
    if not whole:
        return SCRATCH, "it read no whole file of a checkpoint"
    if lacking := sorted(set(wanted) - whole.keys()):
        return MIXED, f"it went on without {lacking[0]}"
    if len({number == save.number for number in whole.values()}) > 1:
        stale = min(name for name, number in whole.items() if name and number != save.number)
        return MIXED, f"it read {stale} of an earlier save than the rest"
    for other in log.saves:
        if any(
            name in other.shapes and n < other.number < save.number for name, n in whole.items()
        ):
            return OLDER, "it passed over the last save that was whole"
    return RESUMES, ""
