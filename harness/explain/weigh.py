"""From evidence to findings: which of it counts, and which cause is the deepest."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from harness.core.causes import NONE
from harness.explain.frameworks import FRAMEWORKS
from harness.explain.results import Explanation, Finding, Quote
from harness.explain.scan import Clue, Scan

#: Evidence under this depth says that something failed, but not why.
SYMPTOM = 40
#: Healthy runs print evidence under this depth too, so it counts only if there is nothing else.
_FAINT = 10
#: The depth of an exception that points to no cause.
_RAISED = 5
#: From this depth, evidence is a failure of its own, and not an echo of an earlier one.
_FAILURE = 32
#: So many lines of progress show that training outlived what came before them.
_OUTLIVED = 2
_DEATHS = {"worker-killed", "node-death", "ipc-peer-exited"}
_QUOTES = 3
_AT_A_START = "corrupt-checkpoint"

#: What each cause can bring about. Anything else in the same log is a finding of its own.
_LOST_WORKER = {"worker-exception", "worker-killed", "worker-hang", "ipc-peer-exited"}
_LOST_SERVER = {f"connection-{how}" for how in ("refused", "reset", "aborted", "timeout")}
_LOST_ANYTHING = _LOST_WORKER | _LOST_SERVER | {"node-death"}
_LEADS_TO = {
    "out-of-memory": _LOST_ANYTHING
    | {"access-violation", "missing-dependency", "gpu-error", "preempted"},
    "shared-memory-full": _LOST_ANYTHING | {"access-violation", "out-of-memory"},
    "too-many-open-files": _LOST_ANYTHING | {"access-violation", "missing-dependency"},
    "disk-full": _LOST_ANYTHING | {"corrupt-checkpoint", "preempted"},
    "nan": _LOST_ANYTHING | {"gpu-error"},
    "gpu-error": _LOST_ANYTHING | {"access-violation"},
    "missing-main-guard": _LOST_ANYTHING | {"address-in-use"},
    **dict.fromkeys(_LOST_SERVER, _LOST_WORKER | _LOST_SERVER),
}


class _Weighed(NamedTuple):
    depth: int
    file: str | None
    evidence: Clue
    outlived: bool

    def quote(self) -> Quote:
        return Quote(self.evidence.line, self.evidence.text, self.file)


def weigh(scans: Mapping[str | None, Scan]) -> Explanation:
    """The explanation of one log, or of several by their names."""
    shown = {
        each.case.cause
        for scan in scans.values()
        for each in scan.evidence
        if _is_firm(each) and each.case.depth >= _FAINT
    }
    counted: list[_Weighed] = []
    harmless: dict[str, Quote] = {}
    for file, scan in scans.items():
        finished = max((e.begins for e in scan.evidence if e.case.cause == "finished"), default=0)
        failed = max((e.begins for e in scan.evidence if _is_firm(e)), default=0)
        kept = []
        for each in scan.evidence:
            went_on = scan.progress > each.progress or finished > each.begins
            if each.case.tentative and (went_on or failed > each.begins):
                continue
            if not _is_harmless(each, shown, went_on):
                kept.append(each)
            elif each.case.cause != NONE and each.case.depth >= _FAINT:
                harmless.setdefault(each.case.cause, Quote(each.line, each.text, file))
        counted += _depths(file, [e for e in kept if e.case.cause != "finished"], scan.progress)

    # The sort is stable, so of two that are equally deep the earlier stays first.
    counted.sort(key=lambda each: -each.depth)
    counted = [each for each in counted if not _is_faint(each)] or counted
    by_cause: dict[str, list[_Weighed]] = {}
    for weighed in counted:
        by_cause.setdefault(weighed.evidence.case.cause, []).append(weighed)
    unexplained = by_cause.pop(NONE, [])
    cause = next(iter(by_cause), NONE)
    last = max(unexplained, key=lambda each: (each.depth, each.evidence.begins), default=None)
    frameworks = {name for scan in scans.values() for name in scan.frameworks}
    named = (each.evidence.checkpoint for each in counted)
    return Explanation(
        cause=cause,
        findings=tuple(_fold(group, by_cause[cause][0]) for group in by_cause.values()),
        notes=tuple(_notes(by_cause[cause])) if by_cause else (),
        harmless=tuple(quote for name, quote in harmless.items() if name not in by_cause),
        last_error=last.quote() if last else None,
        raised_at=last.evidence.raised_at if last else None,
        frameworks=tuple(name for name in FRAMEWORKS if name in frameworks),
        checkpoint=next(filter(None, named), None),
    )


def _is_faint(weighed: _Weighed) -> bool:
    return weighed.depth < _FAINT and weighed.evidence.case.cause != NONE


def _is_firm(evidence: Clue) -> bool:
    """Whether this shows a failure, and is more than a warning or a complaint."""
    case = evidence.case
    return case.depth >= _RAISED and not (case.needs or case.survivable or case.tentative)


def _is_harmless(evidence: Clue, shown: set[str], went_on: bool) -> bool:
    case = evidence.case
    if case.needs and shown.isdisjoint(case.needs):
        return True
    return case.survivable and went_on and shown.isdisjoint(_DEATHS)


def _depths(file: str | None, evidence: list[Clue], progress: int) -> Iterator[_Weighed]:
    """Each piece of one log's evidence, at the depth that its place in that log leaves it."""
    last_failure = max((e.progress for e in evidence if e.case.depth >= _FAILURE), default=0)
    deepest: dict[str, Clue] = {}
    for each in evidence:
        case, depth = each.case, each.case.depth
        if case.late is not None and any(
            other.case.depth > case.late and each.progress - other.progress < _OUTLIVED
            for cause, other in deepest.items()
            if cause != case.cause
        ):
            depth = case.late
        # A warning about resources stays true while training goes on; an error is over.
        if last_failure - each.progress >= _OUTLIVED and not case.needs:
            depth = min(depth, 12)
        known = deepest.setdefault(case.cause, each)
        if case.depth >= known.case.depth or each.progress - known.progress >= _OUTLIVED:
            deepest[case.cause] = each
        yield _Weighed(depth, file, each, progress - each.progress >= _OUTLIVED)


def _fold(group: list[_Weighed], root: _Weighed) -> Finding:
    """One finding for all the evidence of a cause, the deepest first."""
    best = group[0]
    cause, root_cause = best.evidence.case.cause, root.evidence.case.cause
    if best is root:
        role = "cause"
    elif cause in _LEADS_TO.get(root_cause, _LOST_ANYTHING) and not _over_before(best, root):
        role = "consequence"
    else:
        role = "other"
    # One failure prints several phrases, so the commonest phrase counts the failures best.
    lines: Counter[str] = Counter()
    quotes: dict[str, Quote] = {}
    for each in group:
        lines[each.evidence.phrase] += each.evidence.lines
        new = all((q.file, q.line) != (each.file, each.evidence.line) for q in quotes.values())
        if new and len(quotes) < _QUOTES:
            wording = "".join(filter(str.isalpha, each.evidence.text))
            quotes.setdefault(wording, each.quote())
    processes = dict.fromkeys(e.evidence.process for e in group if e.evidence.process)
    return Finding(
        cause=cause,
        line=best.evidence.line,
        text=best.evidence.text,
        file=best.file,
        role=role,
        repeats=max(lines.values()),
        processes=tuple(processes),
        evidence=tuple(quotes.values()),
    )


def _over_before(one: _Weighed, root: _Weighed) -> bool:
    # A checkpoint is loaded at a start, so any failure above that is an earlier attempt's.
    earlier = root.evidence.case.cause == _AT_A_START and one.evidence.line < root.evidence.begins
    outlived = root.evidence.progress - one.evidence.progress >= _OUTLIVED
    return one.file == root.file and (earlier or outlived)


def _notes(group: list[_Weighed]) -> Iterator[str]:
    case = group[0].evidence.case
    if case.note:
        yield case.note
    elif case.cause in ("worker-killed", "worker-hang", "ipc-peer-exited", "node-death"):
        yield "The log does not show why."
    elif case.depth < SYMPTOM:
        yield "The evidence is weak: this may follow from something that the log does not show."
    if all(each.outlived for each in group):
        yield "Training went on after this."
