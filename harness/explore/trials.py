"""The faults worth trying on a script, the most costly first, and why any cannot apply."""

from __future__ import annotations

from collections.abc import Iterator

import attrs

from harness.core.judge.checks import leaks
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

    @property
    def hangs(self) -> bool:
        return any(fault.startswith(_HANGS) for fault in self.faults)


def trials_for(survey: Survey, has_server: bool = False) -> list[Trial]:
    """What can lose a whole run comes before what loses a worker. Variants come last."""
    points, further = _in_a_save(survey.checkpoint)
    trials = [
        *_of_the_job(survey),
        *points[:3],
        *_of_runners(survey),
        *_of_simulators(survey, has_server),
        *_of_resources(survey),
        *_of_connections(survey),
        *_of_the_learner(survey),
        *_of_the_driver(survey),
        *points[3:],
        *_during_recovery(survey),
        *further,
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


def _tearing_lack(checkpoint: Checkpoint | None) -> str | None:
    if checkpoint is None:
        return _NO_SAVES
    if checkpoint.shared:
        return f"it saves to {checkpoint.paths[0]}, which --writable makes a real file"
    return None if checkpoint.number else "only one save was seen; save more often"


def _middle(checkpoint: Checkpoint, file: int) -> str:
    """Files are numbered from 1."""
    return f"offset={sum(checkpoint.sizes[: file - 1]) + checkpoint.sizes[file - 1] // 2}"


def _largest_first(checkpoint: Checkpoint) -> list[int]:
    """A small file is often one that no restore reads."""
    return sorted(range(1, len(checkpoint.sizes) + 1), key=lambda n: -checkpoint.sizes[n - 1])


def _in_a_save(save: Checkpoint | None) -> tuple[list[Trial], list[Trial]]:
    """Its main points, and those in and before each further file."""
    if save is None or _tearing_lack(save):
        return [Trial("killed-in-save", ("checkpoints",), "save", lack=_tearing_lack(save))], []

    def trial(name: str, point: str, at: int | None = save.number) -> Trial:
        return Trial(f"killed-{name}", ("checkpoints",), "save", (f"kill:on=save,at={at},{point}",))

    files = _largest_first(save)
    main = [trial("in-save", _middle(save, files[0]))]
    if save.staged:
        main.append(trial("in-copy", f"offset={save.staged + max(save.sizes) // 2}"))
    for number in range(1, save.renames + 1):
        name = f"rename{number}" if number > 1 else "rename"
        main.append(trial(f"before-{name}", f"before={name}"))
    if save.removes_at:
        main.append(trial("before-removal", "before=removal", save.removes_at))
    further = []
    # Until it is put in its place, a draft is as unfinished at any point as at any other.
    for file in () if save.at_once or save.staged else files:
        # An empty file cannot be torn.
        if file != files[0] and save.sizes[file - 1] > 1:
            further.append(trial(f"in-file-{file}", _middle(save, file)))
        if file > 1:
            further.append(trial(f"before-file-{file}", f"before={file}"))
    return main, further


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


def _of_resources(survey: Survey) -> Iterator[Trial]:
    save, both = survey.checkpoint, ("resources", "checkpoints")
    point = save and f"at={save.number},{_middle(save, _largest_first(save)[0])}"
    faults = (f"disk-full:{point}",) if point else ()
    yield Trial("disk-full", both, "save", faults, _tearing_lack(save))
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
