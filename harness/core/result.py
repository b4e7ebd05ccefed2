"""What a run showed, read from its history alone."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import attrs

from harness.core.evidence import Evidence
from harness.core.history import Event
from harness.core.history import events as kinds
from harness.core.timing import timing_of


@attrs.frozen(kw_only=True)
class Result:
    """One run. The fields are those of a run in the JSON report, where they are described."""

    name: str
    faults: list[str]
    verdict: str
    reason: str
    expected: list[str]
    fired: int
    proofs: list[str]
    unfired: list[str]
    cause: str
    cause_lines: list[dict[str, Any]]
    recovery_seconds: float | None
    steps: int
    steps_lost: int | None
    restarts: int
    iterations: int
    corruption_check: str
    hung_shutdown: bool | None
    load: float | None
    seconds: float
    deadline: float
    mode: str
    host: str | None
    ray: str | None
    command: list[str]
    setup: str
    profile: str | None
    set: dict[str, Any]
    settings: dict[str, Any]
    lacking: list[str]
    environment: dict[str, str | None]
    counters: dict[str, Any]
    advice: dict[str, Any] | None
    repeat: str
    history: str
    log: str
    checks: list[dict[str, Any]] = attrs.Factory(list)
    hold: float | None = None
    steps_lost_range: list[int] | None = None
    steps_lost_reason: str | None = None
    lost: list[dict[str, Any]] = attrs.Factory(list)
    updates_lost: int | None = None
    preemption: dict[str, Any] | None = None
    remedies: list[dict[str, Any]] = attrs.Factory(list)
    protection: str | None = None
    missing_evidence: list[str] = attrs.Factory(list)
    versions: dict[str, str] = attrs.Factory(dict)
    reset: list[dict[str, Any]] = attrs.Factory(list)
    compared: dict[str, Any] | None = None
    identical: bool | None = None
    first_difference: str | None = None

    @property
    def came_back(self) -> bool:
        """Whether it recovered, or would have but for a check that was owed and could not tell."""
        return self.verdict == "recovered" or bool(self.missing_evidence)

    @property
    def as_expected(self) -> bool:
        return self.verdict in self.expected

    def __str__(self) -> str:
        lines = [f"{self.name}: {self.verdict} ({self.reason})"]
        lines += [f"  fired: {proof}" for proof in self.proofs]
        notable = (check for check in self.checks if check["status"] in ("failed", "warning"))
        lines += [f"  {c['name']}: {c['reason']}" for c in notable if c["reason"] != self.reason]
        unseen = [check["name"] for check in self.checks if check["status"] == "not checked"]
        lines += [f"  not checked: {', '.join(unseen)}"] * bool(unseen)
        lines += [f"  root cause: {self.cause}", f"  history: {self.history}", f"  log: {self.log}"]
        return "\n".join(lines)

    __repr__ = __str__


_SHOWN_PROOFS = 5
_INTERRUPTED = kinds.Verdict("inconclusive", "the run was interrupted")
#: What a verdict brings with it, and what stands for each where there is none.
_FIGURES: dict[str, Any] = {
    "recovery_seconds": None,
    "restarts": 0,
    "steps_lost": None,
    "steps_lost_range": None,
    "steps_lost_reason": None,
    "updates_lost": None,
    "preemption": None,
}


def summarise(events: Sequence[Event], history: str = "", log: str = "") -> Result:
    evidence = Evidence.of(events)
    run, plan, end = evidence.run, evidence.plan, evidence.end
    judged = evidence.last(kinds.Verdict) or _INTERRUPTED
    trainer = next(iter(evidence.trainers.values()), None)
    settings, lacking = _settings(evidence)
    cause = evidence.last(kinds.Cause) or kinds.Cause("none")
    applied = evidence.last(kinds.Applied) or kinds.Applied(0, "no step passed through the proxy")
    ray, shutdown = evidence.last(kinds.RayStarted), evidence.last(kinds.Shutdown)
    advice, protected = evidence.last(kinds.Advice), evidence.last(kinds.Protected)
    figures = {name: value for name, value in judged.figures.items() if name in _FIGURES}
    return Result(
        name=plan.name,
        faults=list(plan.experiment.faults),
        verdict=judged.verdict,
        reason=judged.reason,
        checks=judged.checks,
        expected=list(plan.experiment.expect),
        fired=len(evidence.firings),
        proofs=_proofs(evidence),
        unfired=[
            text for i, text in enumerate(plan.experiment.faults) if not evidence.firings_of(i)
        ],
        cause=cause.cause,
        cause_lines=cause.lines,
        steps=evidence.steps.total,
        iterations=sum(len(each.iterations) for each in evidence.trainers.values()),
        corruption_check=f"not checked: {applied.unchecked}" if applied.unchecked else "checked",
        hung_shutdown=shutdown.hung if shutdown else None,
        load=end.load if end else None,
        seconds=round((end or events[-1]).t, 1),
        deadline=round(timing_of(evidence).deadline, 1),
        hold=round(timing_of(evidence).settle, 1),
        mode="warm" if plan.workload.warm else "cold",
        host=run.host,
        ray=ray.version if ray else None,
        command=list(plan.workload.command),
        setup=plan.describe_setup(),
        profile=plan.workload.profile,
        set=plan.workload.settings,
        settings=settings,
        lacking=lacking,
        environment=run.environment,
        counters=trainer.counters if trainer else {},
        advice=advice.advice if advice else None,
        repeat=plan.command_line(),
        history=history,
        log=log,
        lost=judged.figures.get("lost", []),
        remedies=judged.figures.get("remedies", []),
        protection=protected.protection if protected else None,
        missing_evidence=judged.figures.get("missing_evidence", []),
        versions=_versions(evidence),
        reset=judged.figures.get("reset", []),
        compared=judged.figures.get("compared"),
        identical=judged.figures.get("identical"),
        first_difference=judged.figures.get("first_difference"),
        **{**_FIGURES, **figures},
    )


def _settings(evidence: Evidence) -> tuple[dict[str, Any], list[str]]:
    """What the first trainer had, and what was asked for that it has no setting for."""
    trainer, set_up = next(iter(evidence.trainers.values()), None), evidence.last(kinds.SetUp)
    settings = dict(trainer.settings if trainer else {})
    if trial := evidence.last(kinds.TrialMade):
        settings["max_failures"] = trial.max_failures
    if not (trainer and set_up):
        return settings, []
    unknown = (name for name in evidence.plan.workload.settings if name not in settings)
    return settings, list(dict.fromkeys([*set_up.lacking, *unknown]))


def _versions(evidence: Evidence) -> dict[str, str]:
    """The harness's, and those of the script's Python and frameworks."""
    versions = {"rl4rs-harness": evidence.run.version} if evidence.run.version else {}
    for imported in evidence.all(kinds.Imported):
        versions.update(imported.versions)
    return versions


def _proofs(evidence: Evidence) -> list[str]:
    """The first few for each fault. The history has them all."""
    each = (evidence.firings_of(index)[:_SHOWN_PROOFS] for index in range(len(evidence.faults)))
    return [firing.proof for firings in each for firing in firings]
