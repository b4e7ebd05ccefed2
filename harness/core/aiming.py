"""Finds, among a run's file operations, the one at which a fault with a `path` strikes."""

from __future__ import annotations

import os
from collections.abc import Callable

from harness.core import operations as kinds
from harness.core.faults import next_due
from harness.core.faults.host import TearingFault
from harness.core.operations import Operation
from harness.core.shapes import shape

_MAKING = (kinds.OPEN, kinds.MAKE, kinds.LINK)
_MOVING = (kinds.RENAME, kinds.EXCHANGE)


class Aim:
    """It counts the saves that have a chosen file."""

    def __init__(self, fault: TearingFault, is_chosen: Callable[[str], bool]) -> None:
        self.fault, self._is_chosen = fault, is_chosen
        self.saves, self._fired, self._due = 0, 0, next_due(fault, 0, 0)
        #: Whether this save is to be struck, and has not been yet.
        self.is_due = False
        self._save: int | None = None
        #: How many chosen files this save has made, and how many renames.
        self.files = self.renames = 0
        #: The drafts that were given a chosen name.
        self._drafts: set[object] = set()

    def counts(self, operation: Operation) -> bool:
        if self.fault.before == "removal":
            return operation.kind == kinds.REMOVE and self._is_chosen(operation.path)
        if operation.kind in _MOVING:
            return any(map(self._is_chosen, operation.paths))
        path = operation.paths[-1]
        is_draft = bool(self._drafts) and not self._drafts.isdisjoint(_likenesses(path))
        return operation.kind in _MAKING and (is_draft or self._is_chosen(path))

    def is_missed(self, save: int) -> bool:
        """Whether the save to strike has ended without coming to the point."""
        return self.is_due and save != self._save

    def meets(self, operation: Operation, save: int) -> str | None:
        """For an operation that counts: the point in words, if the strike comes just before it."""
        if save != self._save:
            self._save, self.saves, self.files, self.renames = save, self.saves + 1, 0, 0
            if is_due := self.saves == self._due:
                self._fired += 1
                self._due = next_due(self.fault, self.saves, self._fired)
            self.is_due = is_due
        before, path = self.fault.before, operation.paths[-1]
        if operation.kind in _MOVING:
            self.renames += 1
            if not self._is_chosen(operation.path):
                self._drafts.update(_likenesses(operation.path))
            name = f"rename{self.renames}" if self.renames > 1 else "rename"
            # A file that has only now got its name can be struck at no earlier point.
            is_met = before == name or not (self.files or isinstance(before, str))
            point = f"before the rename to {path}"
        elif operation.kind == kinds.REMOVE:
            is_met, point = True, f"before the removal of {path}"
        else:
            self.files += 1
            is_met, point = before == self.files, f"before it opened {path}"
        return point if is_met and self.is_due else None


def _likenesses(draft: str) -> list[object]:
    """The next save's draft has the same shape, or if its name is random, the same length."""
    folder, name = os.path.split(draft)
    return [shape(draft), (shape(folder), len(name), name[:3])]
