"""What runs inside a workload that uses torch."""

from __future__ import annotations

import sys
from typing import Any

from ...observer import changes, connections, env_sampling, lifetime, link
from ...observer.imports import when_imported
from ...observer.patching import around
from ...observer.saves import names
from . import acting, modules, saving, updates


def install() -> None:
    connections.leave_out(r"torch\.distributed")
    when_imported("torch.distributed.elastic.agent.server.api", _patch_torchrun)
    link.ranks.append(_rank)
    changes.ask_before("torch.serialization", "_open_zipfile_writer", "name_or_buffer", position=0)
    if link.run()["compares"]:
        when_imported("torch.optim.optimizer", updates.install)
        when_imported("torch.optim.lr_scheduler", updates.install_schedules)
        when_imported("torch.nn.modules.module", modules.install)
        when_imported("torch.nn", lambda _: env_sampling.acting.append(acting.begin))
        when_imported("torch.serialization", saving.install)
        names.bystanders |= {"torch._dynamo", "torch._inductor", "torch._functorch", "triton"}


def _rank() -> str | None:
    groups = sys.modules.get("torch.distributed.distributed_c10d")
    # It may be only half imported.
    if groups and hasattr(groups, "get_rank") and groups.is_initialized():
        return str(groups.get_rank())
    return None


def _patch_torchrun(module: Any) -> None:
    def run(method: Any, agent: Any, /, *args: Any, **kwargs: Any) -> Any:
        lifetime.become_launcher()
        return method(agent, *args, **kwargs)

    around(module.SimpleElasticAgent, "run", run)
