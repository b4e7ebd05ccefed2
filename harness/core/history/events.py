"""Every kind of event, with its name in a history and its fields.

Stored histories must open in every later release. So a name never changes, and a field that is
added has a default.
"""

# msgspec evaluates the annotations, and Python 3.9 has no `|` for types.
# ruff: noqa: UP045
from __future__ import annotations

from typing import Any, Optional

import msgspec

from harness.core.plan import Plan


class Event(msgspec.Struct, tag_field="event", kw_only=True, omit_defaults=True):
    #: Seconds since the run began. It rises strictly up to `End`.
    t: float = 0.0


class Run(Event, tag="run"):
    """The first event, which describes the run."""

    plan: Plan
    #: From 2 on, a finished run's history holds its verdict.
    rules: int = 1
    started: Optional[str] = None
    host: Optional[str] = None
    environment: dict[str, Optional[str]] = {}
    supervisor: Optional[int] = None
    #: The harness's.
    version: Optional[str] = None


class Protected(Event, tag="protected"):
    """How the user's files are kept from the run."""

    #: `private-view`, `stop-any-writer` or `stop-python-writers`.
    protection: str
    #: The real paths under which `--writable` lets the run change files.
    writable: list[str] = []


class Control(Event, tag="control"):
    """The history of the fault-free run that this one is compared with. A later one replaces it."""

    events: list[Any]


class Launched(Event, tag="launched"):
    """The command was started."""

    #: How its last attempt ended, if the harness started it again.
    after: Optional[str] = None
    pid: Optional[int] = None


class Allowance(Event, tag="allowance"):
    """The seconds that a framework may take before a fault, or a recovery, shows."""

    #: One iteration's longest wait for a silent runner.
    silence: float = 0.0
    restart_delay: float = 0.0
    #: Until it has noticed the fault.
    unnoticed: float = 0.0
    #: For which it can go on as if unharmed.
    settle: float = 0.0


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


class Iteration(Event, tag="iteration"):
    trainer: str
    counters: dict[str, Any] = {}
    #: The runners whose samples reached it. None if that cannot be seen.
    arrived: Optional[list[str]] = None


class Updates(Event, tag="updates"):
    """How many updates each process has made since the last such event, by its id."""

    counts: dict[int, int]


class Part(msgspec.Struct, omit_defaults=True):
    """One piece of what learning builds up: never its values, beyond a single number."""

    #: `exact` changes only in an update. The others move by themselves: a `count` grows, a `rate`
    #: follows a schedule, and a `drift` wanders.
    moves: str = "exact"
    digest: Optional[str] = None
    level: Optional[float] = None
    finite: bool = True


class State(Event, tag="state"):
    """A look at one holder of learnt state: an optimizer, or an algorithm of some framework."""

    holder: str
    #: Holders that have the same shape can take over from each other.
    shape: str
    #: `start` is before its first update, or its first after a load. `next` is before its first
    #: after a save. The others are `save`, `load` and `sample`.
    moment: str
    pid: int
    framework: str
    parts: dict[str, Part] = {}
    #: Its weights were never loaded, nor updated, since they were made.
    new: bool = False
    #: Its weights are in memory that other processes have too.
    shared: bool = False
    #: It is looked at only after its updates, so no look shows a checkpoint as it was loaded.
    late: bool = False
    #: Why it has no parts.
    unreadable: Optional[str] = None


class Variable(msgspec.Struct, omit_defaults=True):
    """One that had been building up before a restart, and is back where it began."""

    #: In the script's own words, such as `agent.memory`.
    name: str
    #: `number`, the `size` of a container, `array`, or `model` for the tensors of a torch module.
    kind: str
    #: The number, the size, or the mean size of an array's values.
    before: float
    after: float
    #: The file and the line that first set it.
    where: Optional[str] = None


class Compared(Event, tag="compared"):
    """The snapshot after the run's last restart, held against that of its checkpoint."""

    process: str
    #: How many were compared; how many of those are arrays that built up and are not lost; and how
    #: many of these are the same as at the save, bit for bit.
    values: int
    restored: int
    exactly: int
    suspects: list[Variable] = []
    unread: list[str] = []
    #: Those that repeat what they drew at the first start.
    generators: list[str] = []
    #: The first array that differs after the next updates. Empty if none does; None if unknown.
    difference: Optional[str] = None


class Tried(Event, tag="tried"):
    """Restart trials have put the suspects' saved values back."""

    #: Those that changed the next updates, and those that did not.
    proved: list[str] = []
    harmless: list[str] = []
    #: Why that could not be told.
    untried: Optional[str] = None
    #: False if two restarts with nothing put back made different updates.
    repeats: bool = True


class Writing(Event, tag="writing"):
    """A file, or a folder, of a save is about to be written."""

    save: str
    path: str
    pid: int


class Saved(Event, tag="saved"):
    """A save is whole, under these names."""

    save: str
    paths: list[str]
    size: int = 0
    #: How long ago its last byte was written.
    ago: float = 0.0
    #: Of the first files that its own process wrote, in the order of writing.
    sizes: list[int] = []
    #: Whether its process has a handler for the notice of a pre-emption.
    handles_notice: bool = False
    #: For each of its renames: how many of its files had been opened by then.
    renames: list[int] = []
    #: The other signals that its process handles, of those that schedulers give notice with.
    signals: list[str] = []


class Removing(Event, tag="removing"):
    """A save is whole, and the script goes on to remove an older file. Only the first is told."""

    save: str
    path: str


class Loading(Event, tag="loading"):
    path: str
    pid: int


class WroteOutside(Event, tag="wrote-outside"):
    """The script has made a real file, such as a log, that a run beside it would also want."""

    path: str


class Replacing(Event, tag="replacing"):
    """The script writes over or removes an older file. Only unprotected runs recorded this."""

    path: str


class Acting(Event, tag="acting"):
    """A digest of the weights that a runner chooses its actions with."""

    runner: str
    weights: str


class Repeats(Event, tag="repeats"):
    """One env has returned the same observation at this many looks in a row. 0 ends that."""

    runner: str
    env: str
    looks: int


class Seeded(Event, tag="seeded"):
    """The first seed that a runner, in this life, has given to an env."""

    runner: str
    seed: int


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
    #: Where no framework numbers the runners: the function that it runs.
    pool: Optional[str] = None
    #: It came to take over from a worker that still had its name.
    spare: bool = False
    #: When it was started, which can be well before its first env call.
    born: Optional[float] = None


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


class Fired(Event, tag="fired"):
    fault: int
    proof: str
    runner: Optional[str] = None
    #: Whether an `Ended` will follow.
    lasting: bool = False
    #: When the strike began. `t` is when it was proved.
    begun: Optional[float] = None
    pids: list[int] = []
    unsent: Optional[int] = None


class Ended(Event, tag="ended"):
    """A fault's `for` ran out, or its grace is over."""

    fault: int
    #: Whether the grace ran out, so that processes had to be killed.
    forced: bool = False


class Applied(Event, tag="applied"):
    """How many steps the server has applied unseen, and why more could have gone unnoticed."""

    unseen: int
    unchecked: Optional[str]


class Corrupted(Event, tag="corrupted"):
    reason: str


class Reused(Event, tag="reused"):
    """The workload read a file that an earlier run had written."""

    path: str


class Crashed(Event, tag="crashed"):
    """Training failed, and nothing is left that could start it again."""

    reason: str


class Exited(Event, tag="exited"):
    """The command ended, for the last time."""

    status: int
    how: str


class Obstacle(Event, tag="obstacle"):
    """Why the run can show nothing."""

    reason: str
    #: The script asks for something that no run may do.
    refused: bool = False


class End(Event, tag="end"):
    """The moment that is judged. What happens while the run is torn down does not count."""

    timing: Optional[dict[str, float]] = None
    load: Optional[float] = None
    memory: Optional[int] = None


class Cause(Event, tag="cause"):
    cause: str
    lines: list[dict[str, Any]] = []


class Shutdown(Event, tag="shutdown"):
    hung: bool
    seconds: float


class Verdict(Event, tag="verdict"):
    """Written once, when nothing can change it. It is never worked out again."""

    verdict: str
    reason: str
    checks: list[dict[str, Any]] = []
    #: Fields of the report that were worked out with it, by their names there.
    figures: dict[str, Any] = {}


class Advice(Event, tag="advice"):
    advice: dict[str, Any]


class Node(Event, tag="node"):
    """The machine of a cluster that made the run."""

    name: str
