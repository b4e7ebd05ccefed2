"""The run itself: its start, its faults, its end and its verdict."""

from __future__ import annotations

from typing import Any, Optional

from harness.core.history.events.base import Event
from harness.core.plan import Plan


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
