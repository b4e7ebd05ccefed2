"""Everything that defines one run, in a form that can be sent to another process."""

from __future__ import annotations

import math
import re
import shlex
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import attrs

from harness.core.units import show_duration

#: In a command, or as its working folder: a new, empty folder for each run.
RUN = "{run}"
#: In the words of `--resume`: the match of a pattern that was changed last.
NEWEST = re.compile(r"\{newest:((?:[^{}]|\{run\})+)\}")


def own_folder(folder: Path) -> Path:
    """What `RUN` stands for in the run that has this folder. It is kept, with all that it holds."""
    return folder.resolve() / "run"


def _texts(values: Iterable[str]) -> tuple[str, ...]:
    return tuple(values)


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
    #: Whether it then goes on for as long as a recovery must hold.
    lingers: bool = False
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
    return value if isinstance(value, Reach) else Reach(**value)


@attrs.frozen(kw_only=True)
class RestartTrial:
    """A restart trial: the command starts on a crash image, and ends once it is seen to train."""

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
    #: As text. A plan with none is a control.
    faults: tuple[str, ...] = attrs.field(default=(), converter=_texts)
    #: The verdicts that meet the expectation. A survey has none.
    expect: tuple[str, ...] = attrs.field(default=(), converter=_texts)
    #: The user's script, or nothing for the built-in workload.
    command: tuple[str, ...] = attrs.field(default=(), converter=_texts)
    runners: int = 2
    client: str = "reference"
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
    deadline: float | None = None
    hold: float | None = None
    #: How often a command that fails is started again.
    restart: int = 0
    #: What is added to it then.
    resume: tuple[str, ...] = attrs.field(default=(), converter=_texts)
    #: Whether a resume must repeat, bit for bit, the updates that followed its save.
    exact: bool = False
    cwd: str | None = None
    #: The parts of the learnt state that may be lost, by kind or by whole name.
    allow_loss: tuple[str, ...] = attrs.field(default=(), converter=_texts)
    #: The checks that may stay `not checked`, though a fault makes them owed.
    allow_unchecked: tuple[str, ...] = attrs.field(default=(), converter=_texts)
    #: Paths, and URLs of remote storage, under which the run may really change files.
    writable: tuple[str, ...] = attrs.field(default=(), converter=_texts)
    #: Why a restart cannot be judged, if an exploration did not see the script save in time.
    no_save: str | None = None
    #: Whether the built-in workload saves checkpoints, and resumes from them.
    saves: bool = False
    #: How far a control must go.
    reach: Reach = attrs.field(factory=Reach, converter=_reach)
    #: Measured in the control: its longest iteration and pause, and the memory that it used. For
    #: a script's own pool, also the function that its workers run, and how many they are.
    pace: float | None = None
    pause: float | None = None
    memory: int | None = None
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
    #: Set if this is no run of its own, but a restart trial for a control.
    trial: RestartTrial | None = attrs.field(default=None, converter=_trial)

    @property
    def compares(self) -> bool:
        """Whether a run is held against its control. The built-in workload is known without."""
        return bool(self.command or self.hold)

    @property
    def keeps_images(self) -> bool:
        """Whether it is a control of a script, from whose files restart trials can be made."""
        return bool(self.command) and not (self.faults or self.trial)

    def as_json(self) -> dict[str, Any]:
        return attrs.asdict(self, value_serializer=lambda _, __, v: _listed(v))

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Plan:
        return cls(**{name: fields[name] for name in attrs.fields_dict(cls) if name in fields})

    def unmeasured(self) -> Plan:
        """As it was asked for, before its control was run."""
        return attrs.evolve(
            self,
            pace=None,
            pause=None,
            memory=None,
            pool=None,
            workers=0,
            progress="steps",
            baseline=None,
            since=None,
            checkpoints={},
        )

    def describe_setup(self) -> str:
        """In a few words, what sets this apart from other runs of the same faults."""
        words = [self.profile or "own settings"]
        words += [f"{len(self.overrides)} set"] * bool(self.overrides) + ["guard"] * self.guard
        words += [f"restart={self.restart}"] * bool(self.restart)
        words += [f"may lose {' and '.join(self.allow_loss)}"] * bool(self.allow_loss)
        words += [f"runners={self.runners}"] * (self.runners != 2)
        return ", ".join(words + ["plain client"] * (self.client == "plain"))

    def command_line(self) -> str:
        """The command that makes this run again."""
        built_in = not self.command
        options = [
            *(("--fault", fault) for fault in self.faults),
            ("--profile", self.profile),
            *(("--set", f"{name}={value!r}") for name, value in self.overrides.items()),
            ("--runners", str(self.runners) if built_in and self.runners != 2 else None),
            ("--client", self.client if self.client != "reference" else None),
            ("--deadline", self.deadline and show_duration(self.deadline)),
            ("--hold", self.hold and show_duration(self.hold)),
            ("--restart", self.restart),
            ("--resume", shlex.join(self.resume)),
            ("--cwd", self.cwd),
            *(("--allow-loss", name) for name in self.allow_loss),
            *(("--allow-unchecked", name) for name in self.allow_unchecked),
            *(("--writable", path) for path in self.writable),
            ("--intercept", self.intercept),
            ("--server", shlex.join(self.server)),
        ]
        words = [word for option in options if option[1] for word in map(str, option)]
        words += (
            ["--exact"] * self.exact
            + ["--guard"] * self.guard
            + ["--warm" if self.warm else "--cold"]
        )
        words += ["--", *self.command] if self.command else []
        return shlex.join(["rl-harness", "check", *words])

    def control(self) -> Plan:
        """The same workload with no fault."""
        plain = attrs.evolve(self.unmeasured(), name="control", faults=(), expect=())
        plain = attrs.evolve(plain, allow_loss=(), allow_unchecked=(), no_save=None)
        return attrs.evolve(plain, deadline=None, restart=0, resume=(), exact=False)


def _listed(value: Any) -> Any:
    return list(value) if isinstance(value, tuple) else value
