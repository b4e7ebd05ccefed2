"""Shows which suspects matter, by restarts that put their saved values back.

Once the run is judged, it goes on to its next save, where the suspects' values are kept. Each trial
then starts the command on those files, and is held against one that put nothing back.
"""

from __future__ import annotations

from collections.abc import Callable

from harness.core.judge import resumes, variables
from harness.core.judge.table import Judgement
from harness.core.thresholds import MOMENT
from harness.core.timing import timing_of
from harness.run.supervisor import comparing, proofs
from harness.run.supervisor.saves import Saves
from harness.run.supervisor.snapshots import Snapshots
from harness.run.supervisor.trial_runs import TrialRuns
from harness.run.supervisor.trials import Trials
from harness.run.supervisor.workload import WorkloadProcess


def compare_and_try(
    judgement: Judgement,
    snapshots: Snapshots,
    workload: WorkloadProcess,
    saves: Saves,
    serve: Callable[[], bool],
) -> bool:
    """Compare the state around the last restart. True if trials have ended the workload."""
    evidence = snapshots.recorder.evidence
    trains = judgement.verdict in ("recovered", "regressed") or judgement.missing_evidence
    updates = judgement.results.get("updates")
    stalls = updates is not None and judgement.verdict == updates.row == "stalled"
    if not ((trains or stalls) and (last := snapshots.last_restart())):
        return False
    compared = comparing.compare(last, evidence, saves.exports)
    compared.event.stall = judgement.reason if stalls else None
    # An optimizer that holds the first weights looks like a start from scratch.
    is_anew = any(resume.from_scratch for resume in resumes.of(evidence))
    if is_anew and judgement.verdict == "regressed" and not compared.event.detached:
        snapshots.recorder.record(comparing.of_a_start_from_scratch(compared.event))
        return False
    snapshots.recorder.record(compared.event)
    if variables.need_no_trial(evidence) or not compared.suspects:
        return False
    if tried := proofs.earlier(evidence.plan, compared.suspects):
        snapshots.recorder.record(tried)
        return False
    saves.let_begin()
    timing = timing_of(evidence)
    patience = timing.deadline + timing.settle
    is_quick = timing.pause < MOMENT
    runs = TrialRuns(snapshots.folder, workload, serve, saves.under_way, patience, is_quick)
    # What a trial has changed must not get into a checkpoint of the user's.
    trials = Trials(runs, compared, may_save=not evidence.plan.workload.writable)
    has_failed = judgement.verdict in ("regressed", "stalled")
    tried = trials.run(has_failed, proofs.proved_among(evidence.plan, compared.suspects))
    snapshots.recorder.record(tried)
    # After a failure, trials leave out what only a run that passes needs.
    if tried.proved or not has_failed:
        proofs.keep(evidence.plan, snapshots.recorder.folder.name, compared.suspects, tried)
    return True
