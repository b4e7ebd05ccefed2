"""What restart trials have shown, kept in the control's folder for the other runs of that control.

Whether a variable matters is a fact about the script, and finding it out can take many start-ups.
"""

from __future__ import annotations

from collections.abc import Collection
from pathlib import Path

import msgspec

from harness.core.history import events
from harness.core.plan import Plan


class _Proof(msgspec.Struct):
    #: What a restart added to the command, and the variables that it seemed to lose.
    resume: tuple[str, ...]
    suspects: frozenset[str]
    tried: events.Tried


def _folder_of(plan: Plan) -> Path:
    return Path(plan.measured.baseline or "") / "proofs"


def _kept(plan: Plan) -> dict[str, _Proof]:
    """By the run that made it."""
    paths = sorted(_folder_of(plan).glob("*.json"))
    found = {path.stem: msgspec.json.decode(path.read_bytes(), type=_Proof) for path in paths}
    return {run: proof for run, proof in found.items() if proof.resume == plan.experiment.resume}


def proved_among(plan: Plan, suspects: Collection[str]) -> list[str]:
    """Those that need no trial, though this run has others that do."""
    tried = [proof.tried for proof in _kept(plan).values()]
    proved = {name for each in tried for name in each.proved if name not in each.far_ahead}
    return [name for name in suspects if name in proved]


def earlier(plan: Plan, suspects: Collection[str]) -> events.Tried | None:
    """From a run that had all these suspects, and no loss that this one lacks."""
    for run, proof in _kept(plan).items():
        if set(proof.tried.proved) <= set(suspects) <= proof.suspects:
            harmless = [name for name in proof.tried.harmless if name in suspects]
            return msgspec.structs.replace(proof.tried, harmless=harmless, by=run)
    return None


def keep(plan: Plan, run: str, suspects: Collection[str], tried: events.Tried) -> None:
    """Unless a trial came to no answer, which it may in another run."""
    if tried.untried and tried.repeats:
        return
    proof, folder = _Proof(plan.experiment.resume, frozenset(suspects), tried), _folder_of(plan)
    folder.mkdir(exist_ok=True)
    (draft := folder / f"{run}.draft").write_bytes(msgspec.json.encode(proof))
    draft.replace(folder / f"{run}.json")
