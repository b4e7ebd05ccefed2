"""Checks a checkpoint by RLlib's layout.

One of plain RLlib's has no manifest, and a manifest lists only what was there to be listed.
"""

from __future__ import annotations

import json
import pickletools
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from . import manifest

_CONSTRUCTOR, _MODULES = "class_and_ctor_args.pkl", "learner_group/learner/rl_module"
_ENDINGS = (".pkl", ".msgpack", ".msgpck")
_TOP = ("learner_group", "env_runner", "env_to_module_connector", "policies")
_STATES = ("algorithm_state", "state", "module_state", "policy_state")


def is_begun(folder: Path) -> bool:
    """Whether a folder holds any part of an algorithm's checkpoint."""
    signs = (manifest.METADATA, manifest.NAME, "algorithm_state.pkl", "learner_group")
    return any((folder / name).exists() for name in signs)


def flaws(folder: Path, algorithm: Any) -> list[str]:
    # The constructor's arguments are needed only by `from_checkpoint`, which reads them first.
    states = [folder / "algorithm_state.pkl"]
    states += [path for top in _TOP for path in sorted((folder / top).rglob("*.pkl"))]
    torn = [
        f"{path.relative_to(folder).as_posix()} is cut short"
        for path in states
        if path.stem in _STATES and path.is_file() and _strings(path) is None
    ]
    return list(dict.fromkeys(_named(folder, _absent(folder, _needed(folder, algorithm))) + torn))


def lacks_weights(folder: Path, algorithm: Any) -> list[str]:
    """Unless a subclass saves in a layout of its own, or the script chose some of the modules."""
    if not any(folder.glob("algorithm_state.*")):
        return []
    # RLlib writes that file first, so with it nothing has been lost since.
    if (folder / manifest.METADATA).exists() and any(folder.glob(f"{_MODULES}/*/*state.*")):
        return []
    return omitted_weights(folder, algorithm)


def omitted_weights(folder: Path, algorithm: Any, kept_in: Path | None = None) -> list[str]:
    """Those that the folder lacks: all, or only the ones that another checkpoint has."""
    stems = _weights(kept_in or folder, algorithm)
    if kept_in:
        stems = [stem for stem in stems if not _absent(kept_in, [stem])]
    return _named(folder, _absent(folder, stems))


def _absent(folder: Path, stems: Iterable[str]) -> list[str]:
    return [s for s in stems if not any((folder / (s + ending)).is_file() for ending in _ENDINGS)]


def _named(folder: Path, stems: list[str]) -> list[str]:
    return list(dict.fromkeys(manifest.missing(folder, f"{stem}.pkl") for stem in stems))


def _needed(folder: Path, algorithm: Any) -> Iterator[str]:
    new_stack = algorithm.config.enable_rl_module_and_learner
    yield "algorithm_state"
    if new_stack:
        yield from ("learner_group/state", "learner_group/learner/state")
    yield from _weights(folder, algorithm)
    if new_stack and algorithm.config.is_online:
        yield from _connectors(folder, algorithm)


def _weights(folder: Path, algorithm: Any) -> list[str]:
    if not algorithm.config.enable_rl_module_and_learner:
        return [f"policies/{name}/policy_state" for name in _policies(folder)]
    modules = {*algorithm.config.policies, *(path.name for path in folder.glob(f"{_MODULES}/*/"))}
    homes = [_MODULES, *(f"{_MODULES}/{name}" for name in _had(folder / _MODULES, modules))]
    return [f"{home}/{_state_name(folder / home)}" for home in homes]


def _connectors(folder: Path, algorithm: Any) -> Iterator[str]:
    """Those that keep statistics. They are at the top if the algorithm had no local runner."""
    runner = algorithm.env_runner
    ours = runner._env_to_module if runner else algorithm.env_to_module_connector
    pipeline = "env_to_module_connector"
    if not (folder / pipeline).exists():
        pipeline = f"env_runner/{pipeline}"
    if stateful := set(ours.get_state()):
        yield f"{pipeline}/state"
        yield from (f"{pipeline}/{name}/state" for name in _had(folder / pipeline, stateful))


def _had(component: Path, parts: set[str]) -> list[str]:
    """The parts that a component had when it was saved: the script may have added more since."""
    named = _strings(component / _CONSTRUCTOR) if (component / _CONSTRUCTOR).is_file() else None
    return sorted(parts & (named or {path.name for path in component.glob("*") if path.is_dir()}))


def _state_name(component: Path) -> str:
    return str(_field(component / "metadata.json", "state_file") or "module_state")


def _policies(folder: Path) -> list[str]:
    return list(_field(folder / manifest.METADATA, "policy_ids") or ())


def _field(path: Path, name: str) -> Any:
    try:
        return json.loads(path.read_bytes()).get(name)
    except (FileNotFoundError, ValueError):
        return None


def _strings(path: Path) -> set[str] | None:
    """The strings in a pickle, found without running it. None if it does not reach its end."""
    with path.open("rb") as file:
        try:
            return {value for _, value, _ in pickletools.genops(file) if isinstance(value, str)}
        except ValueError:
            return None
