"""Training as it goes: its progress, and the lives of its workers."""

from __future__ import annotations

from typing import Any, Optional

import msgspec

from harness.core.history.events.base import Event


class RayStarted(Event, tag="ray"):
    version: str
    pid: Optional[int] = None


class TrialMade(Event, tag="tune"):
    max_failures: int


class SetUp(Event, tag="trainer"):
    """An algorithm was built, and should have these runners."""

    trainer: str
    runners: list[str] = []
    settings: dict[str, Any] = {}
    lacking: list[str] = []
    algorithm: Optional[str] = None
    version: Optional[str] = None
    driver: Optional[int] = None


class Starting(Event, tag="starting"):
    """What the run's processes have used so far, while it has shown no progress."""

    processes: int
    #: Seconds of a processor, and megabytes in memory and read.
    cpu: float
    memory: int
    read: int = 0
    #: Whether one is connected to a program that is not the harness.
    connected: bool = False
    #: Whether the script's own code has imports that may not have run yet.
    may_import: bool = False


class Library(Event, tag="library"):
    """The command's Python has imported a package in which progress can be seen."""

    package: str


class Iteration(Event, tag="iteration"):
    trainer: str
    counters: dict[str, Any] = {}
    #: The runners whose samples reached it. None if that cannot be seen.
    arrived: Optional[list[str]] = None


class Updates(Event, tag="updates"):
    """How many updates each process has made since the last such event, by its id."""

    counts: dict[int, int]


class Repeats(Event, tag="repeats"):
    """One env has returned the same observation at this many polls in a row. 0 ends that."""

    runner: str
    env: str
    polls: int = msgspec.field(name="looks")


class Seeded(Event, tag="seeded"):
    """The first seed that a runner, in this life, has given to an env."""

    runner: str
    seed: int
    #: A digest of that env's generator after its first step, if it has one of Gymnasium's.
    generator: Optional[int] = None
    #: It has given the same seed to a later episode too, so it means to repeat them.
    again: bool = False


class Connected(Event, tag="connected"):
    """An env connected to this `HOST:PORT` on loopback. Each address is recorded once."""

    address: str
    #: None if the env was no runner's yet, or several runners of its process were in a call.
    runner: Optional[str] = None
    #: Whether a process of the run serves that port.
    own: bool = False


class Imported(Event, tag="imported"):
    """A runner or a learner has these frameworks' packages. Each is recorded once."""

    packages: list[str]
    #: Of those that have one, and of `python`.
    versions: dict[str, str] = {}
    #: Those whose import depends on an environment variable that the script has set.
    configured: list[str] = []

    @property
    def to_import_ahead(self) -> list[str]:
        return [name for name in self.packages if name not in self.configured]


class Holdings(Event, tag="holdings"):
    """What the run's processes have together, and how many files of its saves are on disk."""

    processes: int
    descriptors: int
    memory: int
    files: int


class Stopping(Event, tag="stopping"):
    trainer: str


class Abandoned(Event, tag="abandoned"):
    """A framework gave up on a piece of work, such as a trial."""

    work: str
    reason: str


class TakenUp(Event, tag="taken-up"):
    """Work that had been abandoned was started again."""

    work: str


class Joined(Event, tag="joined"):
    """A process, thread or task began a life as this runner."""

    runner: str
    trainer: str
    occasional: bool = False
    pid: Optional[int] = None
    driver: Optional[int] = None
    #: Unless settings name it: the function that it runs.
    pool: Optional[str] = None
    #: It came to take over from a worker that still had its name.
    spare: bool = False
    #: When it was started, which can be well before its first env call.
    born: Optional[float] = None
    #: The `RANK` of its process.
    rank: Optional[int] = None


class Steps(Event, tag="steps"):
    """What was counted since the last such event."""

    counts: dict[str, int]
    resets: int = 0
    #: Whether a runner passed steps on to another process or thread.
    handed: bool = False


class OfRunner(Event, kw_only=True):
    runner: Optional[str] = None
    pid: Optional[int] = None
    #: The steps that it had taken since it last passed any on.
    unsent: Optional[int] = None


class Died(OfRunner, tag="died"):
    #: The exception that ended it, if one did.
    summary: Optional[str] = None


class Left(OfRunner, tag="left"):
    """It finished its work."""


class Dismissed(OfRunner, tag="dismissed"):
    """The script ended it, or its driver died."""


class Stuck(OfRunner, tag="stuck"):
    """One env call has lasted for seconds."""


class Raised(OfRunner, tag="exception"):
    """A runner's env raised, or a trainer did."""

    summary: str = ""
    trainer: Optional[str] = None
    #: The steps since the runner last reset an env.
    in_episode: Optional[int] = None


class Detour(OfRunner, tag="detour"):
    """It steps from other code than it did when its env raised, as an evaluation would."""

    over: bool = False


class Began(Event, tag="began"):
    """A life began as a `driver`, `simulator` or `helper`: any other process, thread or task."""

    life: int
    role: str
    work: str
    pid: int
    #: Stands for the env that started a simulator, if one of its calls did.
    env: Optional[str] = None


class Finished(Event, tag="finished"):
    life: int
    #: `left`, `dismissed` or `died`.
    how: str
    summary: Optional[str] = None


class Activity(Event, tag="activity"):
    """Since the last such event: which lives ran at all, and which did not."""

    awake: list[int] = []
    asleep: list[int] = []
    #: The seconds that the run's threads had a processor, and that they waited for one.
    ran: Optional[float] = None
    waited: Optional[float] = None
