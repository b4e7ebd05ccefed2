"""Everything that defines one run, in a form that can be sent to another process.

A plan has three parts: what to run, what to do to it, and what earlier runs measured. No two of
their fields have the same name, so a plan is built, changed and stored by those names alone.
"""

from __future__ import annotations

import math
import shlex
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import attrs

from harness.core.options import OPTIONS


def own_folder(folder: Path) -> Path:
    """What `{run}` stands for in the run that has this folder. It is kept, with all it holds."""
    return folder.resolve() / "run"


def _texts(values: Iterable[str]) -> tuple[str, ...]:
    return tuple(values)


@attrs.frozen(kw_only=True)
class Workload:
    """What to run. Plans that have the same share a control."""

    #: The user's script, or nothing for the built-in workload.
    command: tuple[str, ...] = attrs.field(default=(), converter=_texts)
    cwd: str | None = None
    #: Paths, and URLs of remote storage, under which the run may really change files.
    writable: tuple[str, ...] = attrs.field(default=(), converter=_texts)
    runners: int = 2
    client: str = "reference"
    #: Whether the built-in workload saves checkpoints, and resumes from them.
    saves: bool = False
    profile: str | None = None
    #: What the user set on top of the profile, and the two together.
    overrides: dict[str, Any] = attrs.Factory(dict)
    settings: dict[str, Any] = attrs.Factory(dict)
    guard: bool = False
    intercept: str | None = None
    server: tuple[str, ...] = attrs.field(default=(), converter=_texts)
    warm: bool = False
    #: What a warm start imports, if the script is known to use only these frameworks.
    packages: tuple[str, ...] = attrs.field(default=(), converter=_texts)
    #: Whether Ray gets several nodes, so that one can be lost.
    nodes: bool = False


@attrs.frozen(kw_only=True)
class Experiment:
    """What to do to the workload, and what counts as surviving that."""

    #: As text. A plan with none is a control.
    faults: tuple[str, ...] = attrs.field(default=(), converter=_texts)
    #: The verdicts that meet the expectation. A survey has none.
    expect: tuple[str, ...] = attrs.field(default=(), converter=_texts)
    deadline: float | None = None
    hold: float | None = None
    #: How often a command that fails is started again.
    restart: int = 0
    #: What is added to it then.
    resume: tuple[str, ...] = attrs.field(default=(), converter=_texts)
    #: Whether a resume must repeat, bit for bit, the updates that followed its save.
    exact: bool = False
    #: The parts of the learnt state that may be lost, by kind or by whole name.
    allow_loss: tuple[str, ...] = attrs.field(default=(), converter=_texts)
    #: The checks that may stay `not checked`, though a fault makes them owed.
    allow_unchecked: tuple[str, ...] = attrs.field(default=(), converter=_texts)
    #: Why a restart cannot be judged, if an exploration did not see the script save in time.
    no_save: str | None = None


@attrs.frozen(kw_only=True)
class Measured:
    """What the control, and its restart trials, have shown of the workload."""

    #: Its longest iteration and pause, and the memory that it used.
    pace: float | None = None
    pause: float | None = None
    memory: int | None = None
    #: For a script's own pool: the function that its workers run, and how many they are.
    pool: str | None = None
    workers: int = 0
    #: What shows that it trains: env `steps`, or `updates`, which then count as steps.
    progress: str = "steps"
    #: The control's history, if the run is to be compared with it.
    baseline: str | None = None
    #: The `time.time()` at which the first run of this command began, if this is a later one.
    since: float | None = None
    #: By the shape of each file that the control wrote: whether a restart reads it. See `shapes`.
    checkpoints: dict[str, str] = attrs.Factory(dict)


@attrs.frozen(kw_only=True)
class Reach:
    """How far a control must go. Seconds are counted from its first step."""

    iterations: int = 2
    #: Of its busiest runner. They are waited for no longer than `patience`.
    steps: int = 0
    patience: float | None = None
    seconds: float = 0.0
    #: Whole saves, which are waited for no longer than `patience` either.
    saves: int = 0
    #: Whether it then goes on for as long as a recovery must hold. It is stored as `lingers`.
    adds_hold: bool = False
    #: The user's `--deadline`. A start that shows no progress is waited for at least so long.
    startup: float | None = None

    def joined(self, other: Reach) -> Reach:
        """As far as either goes."""
        both = zip(attrs.astuple(self), attrs.astuple(other))
        most = (max((x for x in pair if x is not None), default=None) for pair in both)
        return _reach(dict(zip(attrs.fields_dict(Reach), most)))

    def widened(self) -> Reach:
        """A little further, as no two runs keep the same pace."""
        return attrs.evolve(self, steps=math.ceil(1.1 * self.steps), seconds=self.seconds + 1)


def _reach(value: Reach | dict[str, Any]) -> Reach:
    return value if isinstance(value, Reach) else Reach(**_renamed(value, "lingers", "adds_hold"))


@attrs.frozen(kw_only=True)
class RestartTrial:
    """The command starts on a crash image, and ends once it is seen to train."""

    #: The file that lists the image.
    image: str
    #: The seconds that it may take to its first step, and from there to all that it has to show.
    startup: float
    patience: float
    #: Whether it has to show an update, and one more save.
    updates: bool = False
    saves: bool = False
    #: How long it trains for at least.
    seconds: float = 0.0


def _trial(value: RestartTrial | dict[str, Any] | None) -> RestartTrial | None:
    return RestartTrial(**value) if isinstance(value, dict) else value


@attrs.frozen(kw_only=True)
class Plan:
    name: str
    workload: Workload = attrs.Factory(Workload)
    experiment: Experiment = attrs.Factory(Experiment)
    measured: Measured = attrs.Factory(Measured)
    #: How far it must go, if it is a control.
    reach: Reach = attrs.field(factory=Reach, converter=_reach)
    #: Set if this is no run of its own, but a restart trial for a control.
    trial: RestartTrial | None = attrs.field(default=None, converter=_trial)

    @classmethod
    def of(cls, name: str, **fields: Any) -> Plan:
        return cls(name=name).changed(**fields)

    def changed(self, **fields: Any) -> Plan:
        """With these fields replaced, each in the part that has it."""
        for name in _PARTS:
            part = getattr(self, name)
            own = {key: fields.pop(key) for key in attrs.fields_dict(type(part)) if key in fields}
            fields[name] = attrs.evolve(fields.get(name, part), **own)
        return attrs.evolve(self, **fields)

    def flat(self) -> dict[str, Any]:
        """Every field by its name, whichever part has it."""
        fields = attrs.asdict(self, recurse=False)
        for name in _PARTS:
            fields.update(attrs.asdict(fields.pop(name), recurse=False))
        return fields

    def as_json(self) -> dict[str, Any]:
        fields = {name: list(x) if isinstance(x, tuple) else x for name, x in self.flat().items()}
        reach = _renamed(attrs.asdict(self.reach), "adds_hold", "lingers")
        return {**fields, "reach": reach, "trial": self.trial and attrs.asdict(self.trial)}

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Plan:
        return cls.of(**{name: fields[name] for name in _DEFAULTS if name in fields})

    @property
    def compares(self) -> bool:
        """Whether a run is held against its control. The built-in workload is known without."""
        return bool(self.workload.command or self.experiment.hold)

    @property
    def keeps_images(self) -> bool:
        """Whether it is a control of a script, from whose files restart trials can be made."""
        return bool(self.workload.command) and not (self.experiment.faults or self.trial)

    def unmeasured(self) -> Plan:
        """As it was asked for, before its control was run."""
        return attrs.evolve(self, measured=Measured())

    def control(self) -> Plan:
        """The same workload with no fault. It goes on for the same hold."""
        hold = Experiment(hold=self.experiment.hold)
        return Plan(name="control", workload=self.workload, experiment=hold)

    def options(self) -> dict[str, Any]:
        """The values that a user would have to give for it, by the names of their options."""
        fields = self.flat()
        return {
            name: fields[name]
            for name, option in OPTIONS.items()
            if option.opposite or fields[name] != _DEFAULTS[name]
        }

    def describe_setup(self) -> str:
        """In a few words, what sets this apart from other runs of the same faults."""
        own, restart, losses = self.workload, self.experiment.restart, self.experiment.allow_loss
        words = [own.profile or "own settings"]
        words += [f"{len(own.overrides)} set"] * bool(own.overrides) + ["guard"] * own.guard
        words += [f"restart={restart}"] * bool(restart)
        words += [f"may lose {' and '.join(losses)}"] * bool(losses)
        words += [f"runners={own.runners}"] * (own.runners != _DEFAULTS["runners"])
        return ", ".join(words + ["plain client"] * (own.client == "plain"))

    def command_line(self) -> str:
        """The command that makes this run again."""
        words = [word for fault in self.experiment.faults for word in ("--fault", fault)]
        for name, value in self.options().items():
            words += ["--", *value] if name == "command" else OPTIONS[name].words(value)
        return shlex.join(["rl-harness", "check", *words])


_PARTS = ("workload", "experiment", "measured")
_DEFAULTS = Plan(name="").flat()


def _renamed(fields: dict[str, Any], old: str, new: str) -> dict[str, Any]:
    return {new if name == old else name: value for name, value in fields.items()}
