"""What the observer and the supervisor agree on.

The counts are a file that both map: 64-bit cells, one slot of them for each runner in each process,
and one, a trainer's, for each process that updates, saves or loads.
The observer counts there, and speaks only when a count reaches the mark that the supervisor set.
Messages are lines of JSON on a loopback connection, and each one is answered. Their types are in
`harness.run.supervisor.messages`.
"""

import os

#: Environment variables: the run's description, and what a process inherits from its parent.
RUN = "RL_HARNESS_RUN"
BOOT = "RL_HARNESS_BOOT"
TRIAL = "RL_HARNESS_TRIAL"
ROLE = "RL_HARNESS_ROLE"
PROGRAM = "RL_HARNESS_PROGRAM"
DRIVER = "RL_HARNESS_DRIVER"
IDENTITY = "RL_HARNESS_IDENTITY"
LAUNCH = "RL_HARNESS_LAUNCH"
FORK_SERVER = "RL_HARNESS_FORK_SERVER"

ENV_CALLS = ("create", "reset", "step")
#: The first cells of a slot count these as they begin.
EVENTS = (*ENV_CALLS, "update", "save", "load")
#: As many more hold the count at which each must be reported.
MARKS = len(EVENTS)
#: Steps that returned. In a trainer's slot, updates that did.
STEPS = 2 * MARKS
#: Not zero while an env call is under way.
BUSY = STEPS + 1
#: How many steps had returned when the runner last passed steps on, and at its last reset.
SENT = STEPS + 2
EPISODE = STEPS + 3

SLOT = STEPS + 4
SLOTS = 16384
SIZE = SLOTS * SLOT * 8
NEVER = 2**62

#: How many of the addresses that envs connect to are recorded.
MOST_ADDRESSES = 16


def stamp(status: os.stat_result) -> str:
    """It differs once a file has been written or replaced, even if its time was then put back."""
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
