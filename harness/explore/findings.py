"""What went wrong across many runs: grouped by cause, the worst first, each with what to change."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs

from harness.core.judge.table import VERDICTS
from harness.core.plan import own_folder
from harness.core.result import Result
from harness.explore.survey import Survey
from harness.explore.trials import Trial

WARNING = "warning"
_WITHOUT_ONE = ("stalled", "degraded")
_OF_FILES = ("folder", "checkpoint", "best-model")
_NO_RESUME, _TORN = ("regressed", "resume"), ("regressed", "torn")

_NEVER_SAVED = (
    "no checkpoint was seen before its end, so whatever ends the script loses all its work"
)
_ONE_WORKER = "the loss of one worker ends the whole script"
_BY_A_MODEL = "by a model of a power cut, in which what was not synced is lost"

_SYNC = (
    "flush each file of a checkpoint and call os.fsync on it, before it gets its name and before "
    "an older one is removed"
)
_ANEW = "save and restore these if training depends on them; if it does not, give --allow-loss"
_REPLACE = "watch each {role}, and start a new one for each that is lost"
_REBUILD = "catch the env's error, and build the env again"
_TIMEOUT = "put a time limit on each wait for the {role}; then end it, and start a new one"
WATCHDOG = (
    "have a watchdog end the script when no step is taken for long, and start it again. For "
    "example, put this in the training loop, with more seconds than one turn of it can take:\n"
    "    faulthandler.dump_traceback_later(5, exit=True)"
)
_CLIENT = "give the client timeouts, and retries that never step twice, as rl4rs_env.RemoteEnv has"
_SAVE = "save regularly, and resume from the newest whole checkpoint at the start"
_RESTART = "make what runs after a restart work from the checkpoint alone; the log has the error"
#: By the name of the check that failed or warned.
_CHANGES = {
    "crash-loop": "clear what a dead process leaves behind, such as locks, before the next starts",
    "data": _CLIENT,
    "folder": "put {run} in the command, or give --cwd {run}, so that each run has its own files",
    "following": "send the current weights to each runner that is started again",
    "leaks": "close and remove all that a lost worker had, before you start the next",
    "learning": _SAVE,
    "normal-end": "do not treat a failure as the end of training: go on, or exit with an error",
    "observations": "do not swallow the env's error: build the env again, or let it raise",
    "pace": "start the replacement with the same settings as the first had",
    "saves": "see why no save is finished after a restart; its error may be swallowed",
    "seeds": "put the count of restarts, or fresh entropy, into each worker's seed",
    "updates": "after a restart, see that the learner runs, past any warm-up, on the live weights",
    "weights": "skip a batch whose loss is not finite",
}


@attrs.frozen
class Problem:
    #: The runs' verdict, or `warning`.
    verdict: str
    reason: str
    #: The names of the runs that show it. The first is the one to repeat.
    runs: list[str]
    change: str


def findings_of(
    survey: Survey,
    trials: Mapping[str, Trial],
    results: Sequence[Result],
    likely: Callable[[Result], str | None],
) -> list[Problem]:
    """`likely` gives a framework's own guess at what mends a run."""
    found: dict[object, Problem] = {}

    def note(cause: object, result: Result, verdict: str, reason: str, change: str) -> None:
        finding = Problem(verdict, briefly(reason, result), [], change)
        found.setdefault(cause, finding).runs.append(result.name)

    for result in _but_models(results, trials):
        trial = trials[result.name]
        if trial.role == "save" and survey.learner == "apart" and result.verdict in _WITHOUT_ONE:
            # The job went on, without the process that saves.
            trial = attrs.evolve(trial, role="learner")
        remedy = "\n".join(each["text"] for each in result.remedies)
        if result.verdict in ("crashed", "regressed") and survey.ended and not survey.saves:
            note(None, result, result.verdict, _NEVER_SAVED, remedy or _SAVE)
        elif result.verdict not in ("recovered", "inconclusive"):
            failed = (check for check in result.checks if check["reason"] == result.reason)
            check = next(failed, {"name": ""})
            change = remedy or likely(result) or _change(check["name"], trial, result, survey)
            cause = _cause(result, trial, check)
            # A torn save is not to blame, if a whole one is not resumed from either.
            cause = _NO_RESUME if cause == _TORN and _NO_RESUME in found else cause
            note(cause, result, result.verdict, result.reason, change)
        elif survey.save_unseen and _ended_by_a_worker(survey, trial, result):
            note("worker", result, WARNING, _ONE_WORKER, _REPLACE.format(role=trial.role))
        for check, change in _warnings_of(result):
            note(check["name"], result, WARNING, check["reason"], change)
    if unsaved := found.get(None):
        found[None] = attrs.evolve(unsaved, change=_with_fewer_ends(unsaved, trials, survey))
    order = (*VERDICTS, WARNING)
    real = sorted(found.values(), key=lambda finding: order.index(finding.verdict))
    return [*real, *_of_models(results, trials)]


def _but_models(results: Sequence[Result], trials: Mapping[str, Trial]) -> list[Result]:
    return [result for result in results if not trials[result.name].is_a_model]


def _of_models(results: Sequence[Result], trials: Mapping[str, Trial]) -> Iterator[Problem]:
    for result in results:
        if trials[result.name].is_a_model and result.verdict not in ("recovered", "inconclusive"):
            reason = f"{_BY_A_MODEL}: {briefly(result.reason, result)}"
            remedy = "\n".join(each["text"] for each in result.remedies)
            yield Problem(WARNING, reason, [result.name], remedy or _SYNC)


def _warnings_of(result: Result) -> Iterator[tuple[dict[str, Any], str]]:
    """Each with what to change. Those that are about files hold whatever the verdict."""
    for check in result.checks:
        if check["status"] == WARNING and (result.came_back or check["name"] in _OF_FILES):
            remedy = "\n".join(
                r["text"] for r in result.remedies if check.get("problem") in r["for"]
            )
            own = _ANEW if check["name"] == "learning" else _CHANGES.get(check["name"], "")
            yield check, remedy or own


def briefly(text: str, result: Result) -> str:
    """With the run's own files named as the script names them."""
    return text.replace(f"{own_folder(Path(result.history).parent)}{os.sep}", "")


def _ended_by_a_worker(survey: Survey, trial: Trial, result: Result) -> bool:
    ended = any(c["name"] == "driver" and c["status"] == "failed" for c in result.checks)
    return ended and trial.role == "runner" and not survey.steps_in_one_place


def _with_fewer_ends(unsaved: Problem, trials: Mapping[str, Trial], survey: Survey) -> str:
    """Saving is the first thing to do, but no lost worker or connection need end a script."""
    roles = dict.fromkeys(trials[name].role for name in unsaved.runs)
    mendable = {"connection": _CLIENT, "simulator": _REPLACE, "runner": _REPLACE}
    if survey.steps_in_one_place:
        mendable["runner"] = _REBUILD
    more = [mendable[role].format(role=role) for role in roles if role in mendable]
    return "\n".join([unsaved.change, *(f"also {change}" for change in more)])


def _cause(result: Result, trial: Trial, check: dict[str, Any]) -> object:
    """Runs that have the same one are mended by the same change."""
    if "problem" in check:
        return result.verdict, check["problem"]
    if result.verdict == "regressed":
        return frozenset(loss["name"] for loss in result.lost)
    if check["name"] in _CHANGES:
        return check["name"]
    return result.verdict, trial.role, trial.hangs


def _change(check: str, trial: Trial, result: Result, survey: Survey) -> str:
    if check in _CHANGES:
        return _CHANGES[check]
    if trial.role == "connection":
        return _CLIENT
    if result.verdict == "regressed" or (trial.role == "driver" and not survey.saves):
        return _SAVE
    if trial.hangs and trial.role != "simulator" and survey.steps_in_one_place:
        return WATCHDOG
    if trial.hangs:
        return _TIMEOUT.format(role=trial.role)
    if trial.role == "runner" and survey.steps_in_one_place:
        return _REBUILD
    return _RESTART if trial.role in ("driver", "save") else _REPLACE.format(role=trial.role)
