"""Every message that an observer can send. Its tag is the `kind` that `link.tell` is given.

A sender waits until it is answered. A `slot` is the number that it was given when it joined, and an
`id` is that of an order which it was given.
"""

from __future__ import annotations

import contextlib
import json
import socket
from typing import Any, ClassVar, Literal, Optional

import msgspec


class Message(msgspec.Struct, tag_field="kind", kw_only=True, dict=True, eq=False):
    pid: int
    #: The stamps of source files that its process has imported since its last message.
    sources: dict[str, str] = {}

    #: It cannot be mistaken for a reaction to a strike, and so need not wait for the proof.
    is_urgent: ClassVar[bool] = False
    #: It is handled after the end of the run, too.
    outlasts_the_run: ClassVar[bool] = False

    def __post_init__(self) -> None:
        #: Set by a handler that will answer later.
        self.held = False
        self.connection: socket.socket | None = None

    def answer(self, **fields: Any) -> None:
        """Only the first answer is sent."""
        connection, self.connection = self.connection, None
        if connection:
            with contextlib.suppress(OSError):
                connection.sendall(json.dumps(fields).encode() + b"\n")


class Malformed(Message, tag="malformed"):
    """Stands for a message of one of the run's processes that could not be read."""

    why: str
    is_urgent = True


class Sources(Message, tag="sources"):
    """It brings nothing else."""

    is_urgent = outlasts_the_run = True


class Record(Message, tag="event"):
    """An event for the history, as it is."""

    event: dict[str, Any]
    is_urgent = True


# Processes, threads and tasks


class Started(Message, tag="started"):
    """A Python that no other Python has started."""

    is_urgent = True


class Driver(Message, tag="driver"):
    is_urgent = True


class Launcher(Message, tag="launcher"):
    """It is a framework's launcher, and no driver."""


class Began(Message, tag="began"):
    work: str
    #: Its process's number for a thread or a task. 0 is the process itself.
    number: int
    thread: Optional[int]
    is_urgent = True


class Ended(Message, tag="ended"):
    number: int
    summary: Optional[str]


class Uncaught(Message, tag="uncaught"):
    summary: str


class Leaving(Message, tag="leaving"):
    pass


class Dismissed(Message, tag="dismissed"):
    """It is about to end the process with this id."""

    worker: int


class Launched(Message, tag="launched"):
    """An env has started a program. See `harness.observer.simulators`."""

    launch: str
    site: str
    envs: list[int]
    child: Optional[int]
    work: Optional[str] = None


class Works(Message, tag="works"):
    """That launch was of a worker, and of no simulator."""

    launch: str
    counts: bool


class Workers(Message, tag="workers"):
    """Asks whether the steps of any of these launches are counted."""

    launches: list[str]


# Runners


class Join(Message, tag="join"):
    """Asks for a slot."""

    role: Literal["runner", "worker", "trainer", "server"]
    driver: int
    rank: Optional[str] = None
    packages: list[str] = []
    #: The names of the environment variables that its process has set.
    variables: list[str] = []
    versions: dict[str, str] = {}
    #: Of a framework's runner: its trainer's key, its place there, and whether this process builds
    #: it, or only holds some of its envs.
    key: Optional[str] = None
    index: int = 0
    evaluates: bool = False
    builds: bool = False
    #: Of a script's own worker. A runner that a script builds by hand has no pool of its own.
    pool: str = "runners"
    age: float = 0.0
    outlasts_the_run = True


class OfSlot(Message):
    slot: int


class Raised(OfSlot, tag="exception"):
    summary: str
    text: str


class Finished(OfSlot, tag="finished"):
    """A thread or a task has ended."""

    summary: Optional[str]


class Detour(OfSlot, tag="detour"):
    over: bool


class Sampled(OfSlot, tag="sampled"):
    """An event for the history, which lacks only its runner's name."""

    event: dict[str, Any]


# A framework's trainers, each known by its `key`


class Trainer(Message, tag="trainer"):
    key: str
    work: Optional[str]
    remote_runners: int
    driver: int
    algorithm: str
    version: Optional[str]
    settings: dict[str, Any]
    lacking: list[str]


class Iteration(Message, tag="iteration"):
    key: Optional[str]
    counters: dict[str, int]
    #: The indexes of the runners whose samples reached it, if that can be seen.
    arrived: Optional[list[int]]


class Failure(Message, tag="failure"):
    key: Optional[str]
    summary: str


class Stopping(Message, tag="stopping"):
    key: Optional[str] = None
    everyone: bool = False


class Abandoned(Message, tag="abandoned"):
    work: str
    reason: str


# Faults


class Due(OfSlot, tag="due"):
    """A count has reached its mark, at a call of the env with this id if it is an env's."""

    event: str
    env: Optional[int] = None


class More(Message, tag="more"):
    """It has carried out an order, and asks what else is due at the same call."""

    slot: Optional[int]


class Proof(Message, tag="proof"):
    id: int
    #: None if the fault could not be made real.
    proof: Optional[str]


class Missed(Message, tag="missed"):
    id: int
    why: str


class Reached(Message, tag="reached"):
    """A save has come to the point at which it is to be struck."""

    id: int
    where: str
    path: str
    inside: bool


# Files


class Change(Message, tag="change"):
    """Asks whether a file may be changed, where the kernel cannot ask."""

    change: str
    path: str
    target: Optional[str]
    flags: int
    is_urgent = outlasts_the_run = True


class Refused(Message, tag="refused"):
    """It has seen a change coming that no run may make, and will end its process."""

    reason: str
    is_urgent = outlasts_the_run = True


class Writing(Message, tag="writing"):
    save: str
    path: str
    #: The real path, if a library is to write there.
    declared: Optional[str]
    where: Optional[str]
    library: Optional[str]
    outlasts_the_run = True


class Saved(Message, tag="saved"):
    """The fields are those of the event."""

    save: str
    paths: list[str]
    size: int
    ago: float
    sizes: list[int]
    handles_notice: bool
    renames: list[int]
    signals: list[str]
    outlasts_the_run = True


class Unsaved(Message, tag="unsaved"):
    """A save has failed, or has left only drafts."""

    save: str
    failed: bool
    outlasts_the_run = True


class CompiledBegins(Message, tag="compiled"):
    """Compiled code is about to write, and is to be stopped after `room` bytes."""

    save: str
    #: None if the disk is already full.
    id: Optional[int]
    room: int
    place: str
    thread: Optional[int]


class CompiledEnds(Message, tag="compiled-end"):
    save: str
    outlasts_the_run = True


class Loading(Message, tag="loading"):
    path: str
    #: Whether it is the first file of a load.
    begins: bool


class Snapshot(Message, tag="snapshot"):
    """Of a script's variables. See `Snapshot` and `Value` in `harness.core.judge.snapshots`."""

    moment: str
    variables: dict[str, list[Any]]
    resets: int
    number: int
    follows: Optional[int]
    saved_itself: bool
    progress: int
    is_in_an_episode: bool
    observation: list[float]
    loads_late: bool
    scopes: dict[str, str]
    place: str
    only_envs: bool
    unread: list[str]
    files: list[str]


# Connections


class Connected(Message, tag="connected"):
    host: str
    port: int
    #: False for a connection that a library has only been asked for.
    made: bool


class Connecting(Message, tag="connecting"):
    """Asks which port to use in place of the intercepted one."""


class ConnectionRefused(Message, tag="connection-refused"):
    is_urgent = True


class UnseenClient(Message, tag="unseen-client"):
    """Compiled code will connect to the proxy, and will not say when."""


_KINDS: dict[Any, type[Message]] = {
    kind.__struct_config__.tag: kind
    for kind in list(globals().values())
    if isinstance(kind, type) and issubclass(kind, Message) and kind not in (Message, OfSlot)
}


def from_fields(fields: dict[str, Any]) -> Message:
    """`Malformed` for one of no known kind, or with a field that is missing or wrong."""
    name = str(fields.get("kind"))
    if name not in _KINDS:
        return Malformed(f"there is no kind {name!r}", pid=0)
    try:
        return msgspec.convert(fields, _KINDS[name])
    except (msgspec.ValidationError, UnicodeError) as error:
        return Malformed(f"{name}: {error}", pid=0)
