"""The built-in workload, from outside: what it needs, and how it is started."""

from __future__ import annotations

import importlib.metadata
import importlib.util
import sys
from pathlib import Path

from harness.core.options import RUN

CLIENTS = ("reference", "plain")

_TESTED = ("2.61", "2.51", "1.12")
_SCRIPT = Path(__file__).with_name("scripts") / "ppo.py"


def command(url: str, runners: int, client: str, saves: bool = False) -> list[str]:
    options = [f"--runners={runners}", f"--client={client}", *[f"--checkpoint={RUN}"] * saves]
    return [sys.executable, str(_SCRIPT), url, *options]


def untested(version: str | None) -> str | None:
    """A warning, for a version of Ray that the harness has never been run on."""
    if version is None or ".".join(version.split(".")[:2]) in _TESTED:
        return None
    return f"Ray {version} is untested, so verdicts may be wrong. Tested: {', '.join(_TESTED)}."


def missing() -> str | None:
    """Why this Python cannot train the built-in workload."""
    frameworks = [importlib.util.find_spec(name) for name in ("torch", "tensorflow")]
    # Ray without its `rllib` extra has the package, but not what that imports.
    if not (ray_version() and importlib.util.find_spec("tree") and any(frameworks)):
        return "the built-in workload needs Ray and torch: pip install 'rl4rs-harness[rllib]'"
    return None


def ray_version() -> str | None:
    try:
        return importlib.metadata.version("ray")
    except importlib.metadata.PackageNotFoundError:
        return None
