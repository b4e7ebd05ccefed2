"""The supervisor's side of the memory in which observers count. See `harness.observer.wire`."""

from __future__ import annotations

import mmap
from pathlib import Path

import attrs
import psutil

from harness.core.errors import HarnessError
from harness.observer import wire
from harness.system import native


@attrs.define(eq=False)
class Slot:
    """The counts of one process for one runner, for the server, or as a trainer."""

    number: int
    cells: memoryview
    process: psutil.Process | None
    pid: int
    runner: str | None
    #: Whether it may finish its work and leave. A framework's runner has no such end.
    may_leave: bool
    driver: int | None = None
    #: Whether it counts updates, saves and loads, and no env calls.
    learns: bool = False
    gone: bool = False
    #: Its process's variable RANK, which torchrun and accelerate set.
    rank: str | None = None
    #: The steps, or updates, and the resets that are already in the history.
    recorded: int = 0
    resets: int = 0
    #: The call that it was last seen in, and since when.
    call: tuple[int, ...] | None = None
    call_since: float = 0.0
    stuck: bool = False

    @classmethod
    def of_a_writer(cls, pid: int) -> Slot:
        """For a process that counts nothing, such as a program that the script has started."""
        cells = memoryview(bytes(8 * wire.SLOT)).cast("q")
        return cls(-1, cells, process_of(pid), pid, None, may_leave=True, learns=True)

    @property
    def label(self) -> str:
        return f"{self.runner or 'the server'} (pid {self.pid})"

    @property
    def updates(self) -> int:
        return self.cells[wire.STEPS] * self.learns

    def calls(self, event: str) -> int:
        return self.cells[wire.EVENTS.index(event)]

    def set_mark(self, event: str, count: int) -> None:
        self.cells[wire.MARKS + wire.EVENTS.index(event)] = min(count, wire.NEVER)

    def current_call(self) -> tuple[int, ...] | None:
        """Something that stays the same for as long as one call lasts."""
        busy = self.cells[wire.BUSY]
        return (busy, self.cells[busy - 1]) if busy else None

    def alive(self) -> bool:
        return self.process is not None and native.is_alive(self.process)


class Counts:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.slots: list[Slot] = []
        self._present: dict[Slot, None] = {}
        with path.open("w+b") as file:
            file.truncate(wire.SIZE)
            self._memory = mmap.mmap(file.fileno(), wire.SIZE)
        self._cells = memoryview(self._memory).cast("q")

    def add(self, pid: int, runner: str | None, may_leave: bool, driver: int | None = None) -> Slot:
        number = len(self.slots)
        if number == wire.SLOTS:
            raise HarnessError(f"the workload started more than {wire.SLOTS} workers")
        cells = self._cells[number * wire.SLOT : (number + 1) * wire.SLOT]
        slot = Slot(number, cells, process_of(pid), pid, runner, may_leave, driver)
        self.slots.append(slot)
        self._present[slot] = None
        return slot

    def present(self) -> list[Slot]:
        return list(self._present)

    def remove(self, slots: list[Slot]) -> None:
        for slot in slots:
            slot.gone = True
            self._present.pop(slot, None)

    def close(self) -> None:
        """Windows cannot delete a file that is mapped."""
        for slot in self.slots:
            slot.cells.release()
        self._cells.release()
        self._memory.close()


def process_of(pid: int) -> psutil.Process | None:
    """A handle that will never reach another process which is given the same id."""
    try:
        return psutil.Process(pid)
    except psutil.Error:
        return None
