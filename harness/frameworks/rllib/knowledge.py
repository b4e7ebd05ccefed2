"""Answers a supervisor's questions about Ray and RLlib."""

from __future__ import annotations

import os
import secrets
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import psutil

from harness.advice.scene import Remedy, Scene
from harness.core.evidence import Evidence
from harness.core.history.events import Allowance
from harness.core.plan import Plan
from harness.frameworks.outside import Knowledge
from harness.frameworks.rllib import (
    checkpoints,
    logs,
    memory,
    preload,
    services,
    settings,
    timeouts,
    workload,
)


def _own_token(scratch: Path) -> dict[str, str]:
    """Ray would otherwise write one into the home folder, which a run may not do."""
    given = {"RAY_AUTH_TOKEN", "RAY_AUTH_TOKEN_PATH"} & os.environ.keys()
    if given or os.path.exists(os.path.expanduser("~/.ray/auth_token")):  # noqa: PTH110, PTH111
        return {}
    (path := scratch / "ray-token").write_text(secrets.token_hex(32), "ascii")
    return {"RAY_AUTH_TOKEN_PATH": str(path)}


class Framework(Knowledge):
    package, is_always_warm = "ray", True

    def can_be_warm(self) -> bool:
        return preload.works()

    def preload(self) -> None:
        preload.import_all()

    def after_fork(self) -> None:
        preload.after_fork()

    def before_script(self, script: Path) -> None:
        preload.before_script(script)

    def variables(self) -> dict[str, str | None]:
        return {
            "RAY_ADDRESS": None,
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            # At Ray's default of 15, a recovery on a busy machine looks like a failure.
            "RAY_worker_niceness": "0",
            # There, Ray 1 also kills an agent or a worker that has not started within 30 s.
            "RAY_agent_register_timeout_ms": "300000",
            "RAY_worker_register_timeout_seconds": "300",
            # Under `uv run`, Ray would copy the project and build an environment for its workers.
            "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
        }

    def variables_for(self, plan: Plan, scratch: Path) -> dict[str, str | None]:
        token = _own_token(scratch) if plan.workload.command else {}
        return {"RAY_TMPDIR": str(scratch), **token, **memory.changes(plan)}

    def briefing(self, plan: Plan) -> dict[str, Any]:
        told = {
            "nodes": plan.workload.nodes,
            "guard": plan.workload.guard,
            "settings": plan.workload.settings,
        }
        return {**told, "names": settings.FORMER_NAMES}

    def built_in_command(self, plan: Plan, url: str) -> Sequence[str]:
        return workload.command(
            url, plan.workload.runners, plan.workload.client, plan.workload.saves
        )

    def allowance(self, evidence: Evidence) -> Allowance:
        return timeouts.allowance(evidence)

    def processes(self, target: str, ancestors: Sequence[psutil.Process]) -> list[psutil.Process]:
        return services.find(target, ancestors)

    def remedy(self, problem: str, scene: Scene) -> Remedy | None:
        return Remedy(checkpoints.remedy(problem)) if "rllib" in scene.frameworks else None

    def remedy_for_losses(self, lost: Sequence[str], scene: Scene) -> Remedy | None:
        texts = dict.fromkeys(map(checkpoints.remedy, lost))
        return Remedy("\n".join(texts)) if "rllib" in scene.frameworks else None

    def logged(self, scratch: Path, pattern: str) -> list[str]:
        return [f"Ray logged {line!r}" for line in logs.find(scratch, pattern)]

    def last_words(self, scratch: Path, dead: Sequence[int]) -> list[tuple[str, str]]:
        return logs.last_words(scratch, dead)
