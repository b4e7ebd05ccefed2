"""Histories that are made up line by line, and judged as a supervisor would judge them."""

import itertools

from harness.core import history
from harness.core.evidence import Evidence
from harness.core.history import codec, events
from harness.core.judge import verdict
from harness.core.plan import Plan
from harness.core.result import summarise
from harness.core.timing import pause_of
from harness.frameworks.rllib import timeouts

BOTH = ("runner", "runner2")


def statuses(result):
    return {check["name"]: check["status"] for check in result.checks}


class _Told:
    """Like a run, it ends at the first verdict, and what is told after that is left out."""

    def __init__(self, plan, judged=True):
        self.events = [events.Run(plan, rules=2)]
        self.evidence, self.t, self.judgement = Evidence.of(self.events), 0.0, None
        self._judged = judged

    def add(self, kind, **fields):
        return self.record(codec.from_fields({"event": kind, **fields}))

    def record(self, event):
        event.t = self.t = self.t + 0.001
        if not self.judgement:
            self.events.append(event)
            self.evidence.add(event)
        return self

    def look(self):
        if self._judged and not self.judgement:
            judgement = verdict.decide(self.evidence, self.t + 0.001)
            if judgement:
                self.add("end").record(verdict.as_event(self.evidence, judgement))
            self.judgement = judgement
        return self

    def fire(self, index=0, runner="runner", **fields):
        return self.add("fired", fault=index, runner=runner, proof="seen", **fields)

    def exit(self, status=0):
        return self.add("exited", status=status, how=f"exit status {status}").look()

    def stored(self):
        return history.decode(map(history.encode, self.look().events))

    @property
    def verdict(self):
        return self.look().judgement and self.judgement.verdict

    @property
    def result(self):
        return summarise(self.stored())


class Story(_Told):
    """An algorithm whose two runners have trained for a second."""

    def __init__(self, *faults, deadline=20, first=BOTH, workers=0, judged=True, **rllib):
        plan = Plan.of(name="story", faults=faults, deadline=deadline, workers=workers)
        super().__init__(plan, judged)
        self.add("trainer", trainer="trainer", runners=list(BOTH), settings=rllib)
        self.record(timeouts.allowance(self.evidence))
        for name in BOTH:
            self.join(name)
        self.train(1, first)

    def join(self, name, occasional=False):
        return self.add("joined", runner=name, trainer="trainer", occasional=occasional, pid=1)

    def kill(self, **fields):
        return self.fire().add("died", runner="runner", **fields)

    def train(self, seconds, runners=BOTH, iterations=True, arrived=None):
        for _ in range(seconds * 2):
            self.t += 0.5
            if runners:
                self.add("steps", counts=dict.fromkeys(runners, 10))
            if iterations:
                self.add("iteration", trainer="trainer", arrived=arrived)
            self.look()
        return self


class Script(_Told):
    """A user's script with workers of its own. With no `control`, it is a control itself."""

    def __init__(self, control=None, fault="kill", workers=2, **options):
        if control:
            options.update(faults=[fault], pool="act", workers=workers)
            options.update(pause=pause_of(control.evidence))
        super().__init__(Plan.of(name="story", command=["train"], **options), judged=bool(control))
        if control:
            self.record(events.Control(control.events))
        #: Gives a digest, and whether it is finite, for an update each quarter of a second.
        self.weights, self.pid = None, 1
        self._numbers, self.others, self.working = itertools.count(1), {}, {}
        self.add("launched").begin("driver").add("trainer", trainer="script")
        for number in range(workers):
            self.start(f"runner{number + 1}" if number else "runner")

    def begin(self, work):
        self.others[work] = number = next(self._numbers)
        role = "driver" if work == "driver" else "helper"
        return self.add("began", life=number, role=role, work=work, pid=number)

    def finish(self, work, how="died"):
        return self.add("finished", life=self.others.pop(work), how=how)

    def start(self, name="runner", pace=20, age=0):
        self.working[name] = pace
        driver = self.others["driver"]
        told = {"trainer": "script", "pool": "act", "driver": driver, "born": self.t + 0.0005 - age}
        return self.add("joined", runner=name, **told)

    def stop(self, name="runner", how="died", **fields):
        del self.working[name]
        return self.add(how, runner=name, **fields)

    def learning(self, how):
        """`well`, `in vain`, `nan`, or not at all."""
        self.weights = {
            "well": ((f"{self.t}/{n}", True) for n in itertools.count()),
            "in vain": itertools.repeat(("same", True)),
            "nan": itertools.repeat(("nan", False)),
        }.get(how)
        return self

    def show(self, moment, parts, holder="adam", **fields):
        own = {"holder": f"{self.pid}/{holder}", "shape": holder, "pid": self.pid}
        return self.add("state", moment=moment, parts=parts, framework="torch", **own, **fields)

    def kill(self, **fields):
        return self.fire().stop(**fields)

    def train(self, seconds, asleep=(), waited=0.0, handed=False):
        for _ in range(round(seconds * 4)):
            self.t += 0.25
            if self.working:
                self.add("steps", counts=dict(self.working), handed=handed)
            if self.weights:
                digest, finite = next(self.weights)
                parts = {"weights": {"digest": digest, "finite": finite}}
                self.show("sample", parts).add("updates", counts={self.pid: 1})
            lives = {
                state: [life for work, life in self.others.items() if (work in asleep) == sleeps]
                for state, sleeps in (("awake", False), ("asleep", True))
            }
            self.add("activity", **lives, ran=0.01, waited=waited).look()
        return self

    def rest(self, seconds):
        working, self.working = self.working, {}
        self.train(seconds).working = working
        return self
