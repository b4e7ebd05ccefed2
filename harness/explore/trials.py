"""The faults worth trying on a script, the most costly first, and why any cannot apply."""

from __future__ import annotations

from collections.abc import Iterator

import attrs

from harness.core.judge.checks import leaks
from harness.explore.crashes import Crashes
from harness.explore.survey import Checkpoint, Survey

GROUPS = ("workers", "checkpoints", "network", "resources")

_HANGS = ("block", "freeze", "hang")
_NO_SAVES = "no save was seen"
_ENDS_IT = "it would end the driver, which has no save to go back to"


@attrs.frozen
class Trial:
    name: str
    groups: tuple[str, ...]
    #: What it strikes: `runner`, `learner`, `driver`, `save`, `simulator` or `connection`.
    role: str
    faults: tuple[str, ...] = ()
    #: Why it cannot apply.
    lack: str | None = None
    #: The trial that must have recovered, for there to be a recovery to strike in.
    follows: str | None = None
    #: The check that must have had a suspicion in that trial.
    confirms: str | None = None
    intercept: str | None = None
    #: Whether its fault is a model, so that what it shows is only a warning.
    is_a_model: bool = False

    @property
    def hangs(self) -> bool:
        return any(fault.startswith(_HANGS) for fault in self.faults)


def trials_for(
    survey: Survey, has_server: bool = False, crashes: Crashes | None = None
) -> list[Trial]:
    """What can lose a whole run comes before what loses a worker. Variants come last."""
    crashes = crashes or Crashes()
    killed, *preempted = _of_the_job(survey)
    in_a_save = list(_in_a_save(survey.checkpoint, crashes))
    confirms = any(kill.failure for kill in crashes.kills)
    trials = [
        killed,
        *(in_a_save + preempted if confirms else preempted + in_a_save),
        *_of_runners(survey),
        *_of_simulators(survey, has_server),
        *_of_resources(survey, crashes),
        *_of_connections(survey),
        *_of_the_learner(survey),
        *_of_the_driver(survey),
        *_during_recovery(survey),
        *_of_a_lost_node(survey),
    ]
    # With no env, its runners are its learners, and it has no simulator or connection to miss.
    absent = ("learner", "simulator", "connection") * survey.has_no_env
    return [
        t for t in trials if t.role not in absent or (t.name.startswith("server") and not t.lack)
    ]


def _at(survey: Survey, kind: str, target: str = "runner") -> str:
    """A runner's faults count its own steps, a learner's its updates, and the rest all steps."""
    count, aim = {
        "runner": (survey.runner_steps, []),
        "learner": (survey.updates, ["on=update"]),
        "job": (survey.all_steps, []),
        "connection": (survey.all_steps, ["on=step"]),
    }.get(target, (survey.all_steps, [f"target={target}"]))
    after = [f"after={survey.after}"] * bool(survey.after)
    return f"{kind}:{','.join([*aim, f'at={count}', *after])}"


def _of_the_job(survey: Survey) -> Iterator[Trial]:
    both = ("checkpoints", "workers")
    yield Trial("driver-killed", both, "driver", (_at(survey, "kill", "driver"),))
    lack = None if survey.saves else _NO_SAVES
    yield Trial("pre-empted", ("checkpoints",), "driver", (_at(survey, "preempt", "job"),), lack)
    for name in survey.checkpoint.signals if survey.checkpoint else ():
        fault = f"{_at(survey, 'preempt', 'job')},signal={name}"
        yield Trial(f"pre-empted-{name.lower()}", ("checkpoints",), "driver", (fault,))


def _tearing_lack(checkpoint: Checkpoint | None, crashes: Crashes) -> str | None:
    if checkpoint is None:
        return _NO_SAVES
    if checkpoint.shared:
        return f"it saves to {checkpoint.paths[0]}, which --writable makes a real file"
    if crashes.reads_nothing:
        return f"{crashes.lack}, so there is no checkpoint to tear"
    return None if checkpoint.number else "only one save was seen; save more often"


def _middle(save: Checkpoint) -> str:
    """Of its largest file, for where no restart trial could show which are read."""
    place = save.sizes.index(max(save.sizes))
    return f"at={save.number},offset={sum(save.sizes[:place]) + save.sizes[place] // 2}"


def _in_a_save(save: Checkpoint | None, crashes: Crashes) -> Iterator[Trial]:
    """Restart trials try each point. These real kills confirm what they have shown."""
    for kill in crashes.kills:
        yield Trial(kill.name, ("checkpoints",), "save", (kill.fault,))
    if not crashes.kills:
        faults = (f"kill:on=save,{_middle(save)}",) if save else ()
        yield Trial(
            "killed-in-save", ("checkpoints",), "save", faults, _tearing_lack(save, crashes)
        )


def _of_a_lost_node(survey: Survey) -> Iterator[Trial]:
    if survey.saves and not survey.saves_for_all:
        fault, first = _at(survey, "power-cut", "job"), "driver-killed"
        yield Trial("power-cut", ("checkpoints",), "save", (fault,), None, first, is_a_model=True)


def _alone(survey: Survey) -> bool:
    """Whether the driver is the only runner, with nothing to go back to if it ends."""
    return survey.steps_in_one_place and not survey.saves


def _of_runners(survey: Survey) -> Iterator[Trial]:
    same = (
        None if survey.runners_apart else "runners are in the driver's process: see driver-killed"
    )
    for name, kind, lack in (
        ("killed", "kill", same),
        ("raises", "raise", None),
        ("hangs", "block", _ENDS_IT if _alone(survey) else None),
    ):
        yield Trial(f"runner-{name}", ("workers",), "runner", (_at(survey, kind),), lack)


def _of_simulators(survey: Survey, has_server: bool) -> Iterator[Trial]:
    for target in ["simulator"] * bool(survey.simulators) + ["server"] * has_server:
        for name, kind in (("killed", "kill"), ("hangs", "freeze")):
            yield Trial(f"{target}-{name}", ("workers",), "simulator", (_at(survey, kind, target),))
    if not (survey.simulators or has_server):
        lack = "no env was seen to start a program"
        yield Trial("simulator-killed", ("workers",), "simulator", lack=lack)


def _of_resources(survey: Survey, crashes: Crashes) -> Iterator[Trial]:
    save, both = survey.checkpoint, ("resources", "checkpoints")
    if crashes.disk_full:
        yield Trial("disk-full", both, "save", (crashes.disk_full,))
    else:
        faults = (f"disk-full:{_middle(save)}",) if save else ()
        yield Trial("disk-full", both, "save", faults, _tearing_lack(save, crashes))
    lack = _ENDS_IT if _alone(survey) else None
    yield Trial("low-memory", ("resources",), "runner", (_at(survey, "low-memory"),), lack)


def _of_connections(survey: Survey) -> Iterator[Trial]:
    if not survey.connections:
        lack = "no env was seen to connect to this machine; name another with --intercept"
        if survey.fleeting:
            lack = (
                "its simulator seems to get a new port in each run; fix one, and give --intercept"
            )
        yield Trial("connection-reset", ("network",), "connection", lack=lack)
    for address in survey.connections:
        port = f"-{address.rpartition(':')[2]}" * (len(survey.connections) > 1)
        for name, kind in (("reset", "reset"), ("refused", "refuse"), ("hangs", "hang")):
            fault = _at(survey, kind, "connection")
            yield Trial(
                f"connection{port}-{name}", ("network",), "connection", (fault,), intercept=address
            )


def _of_the_learner(survey: Survey) -> Iterator[Trial]:
    if survey.learner is None:
        yield Trial("learner-killed", ("workers",), "learner", lack="no update was seen")
        return
    same = f"the learner is in the {survey.learner}'s process: see {survey.learner}-killed"
    apart = survey.learner == "apart"
    for name, kind, lack in (
        ("killed", "kill", None if apart else same),
        ("raises", "raise", None if apart or survey.saves or survey.helpers else _ENDS_IT),
        ("hangs", "block", None if apart or survey.supervised else _unwatched("learner")),
    ):
        fault = _at(survey, kind, "learner")
        yield Trial(f"learner-{name}", ("workers",), "learner", (fault,), lack)


def _of_the_driver(survey: Survey) -> Iterator[Trial]:
    lack = None if survey.supervised else _unwatched("driver")
    yield Trial("driver-hangs", ("workers",), "driver", (_at(survey, "freeze", "driver"),), lack)
    # With no iterations of its own, a driver raises only where a runner or the learner in it does.
    if survey.algorithm and survey.failures_allowed is None:
        fault, lack = _at(survey, "raise", "driver"), None if survey.saves else _ENDS_IT
        yield Trial("driver-raises", ("workers",), "driver", (fault,), lack)


def _unwatched(role: str) -> str:
    return f"nothing supervises the {role}, so nothing could notice"


def _during_recovery(survey: Survey) -> Iterator[Trial]:
    kind, name = ("kill", "killed") if survey.runners_apart else ("raise", "raises")
    faults = _at(survey, kind), f"{kind}:on=any,after={kind}"
    first, allowed = f"runner-{name}", survey.failures_allowed
    yield Trial(f"{first}-twice", ("workers",), "runner", faults, follows=first)
    often = (f"{_at(survey, kind)},times={leaks.FIRINGS}",)
    lack = f"its trials may fail {allowed} times" if allowed in range(leaks.FIRINGS) else None
    yield Trial(f"{first}-often", ("workers",), "runner", often, lack, first, confirms="leaks")
    if survey.saves:
        faults = _at(survey, "kill", "driver"), "kill:on=load,after=kill"
        yield Trial("killed-in-load", ("checkpoints",), "save", faults, follows="driver-killed")
