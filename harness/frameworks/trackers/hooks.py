"""Keeps a tracker local when the script's code, which outranks the variables, names a server.

A tracker is left alone if its variable does not ask for local logging as this process starts.
"""

from __future__ import annotations

import functools
import os
from typing import Any

from ...observer.imports import when_imported
from ...observer.patching import StandIn
from ...observer.saves import names

IN_SERVERS = True


def install() -> None:
    names.bystanders.add("comet_ml")
    if os.environ.get("WANDB_MODE") == "offline":
        when_imported("wandb", lambda module: StandIn(module, "init", _init_wandb))
    if (local := os.environ.get("MLFLOW_TRACKING_URI", "")).startswith("file:"):
        patch = functools.partial(_patch_mlflow, local)
        when_imported("mlflow.tracking._tracking_service.utils", patch)
    if os.environ.get("COMET_START_ONLINE") == "0":
        when_imported("comet_ml", _patch_comet)


def _init_wandb(init: Any, *args: Any, **kwargs: Any) -> Any:
    settings = kwargs.get("settings")
    in_settings = (
        settings.get("mode") if isinstance(settings, dict) else getattr(settings, "mode", "")
    )
    disabled = "disabled" in (kwargs.get("mode"), in_settings, os.environ.get("WANDB_MODE"))
    return init(mode="disabled" if disabled else "offline")


def _patch_mlflow(local: str, module: Any) -> None:
    def resolve(usual: Any, *args: Any, **kwargs: Any) -> Any:
        uri = str(usual())
        on_a_server = "://" in uri and not uri.startswith(("file:", "sqlite:"))
        return local if on_a_server or uri == "databricks" else uri

    for name in ("get_tracking_uri", "_resolve_tracking_uri"):
        StandIn(module, name, resolve)


def _patch_comet(module: Any) -> None:
    """Only `comet_ml.start` reads the variable. The older classes are always online."""
    os.makedirs(os.environ.get("COMET_OFFLINE_DIRECTORY", "."), exist_ok=True)  # noqa: PTH103
    offline = {
        module.Experiment: (module.OfflineExperiment, ("api_key", "project_name", "workspace")),
        module.ExistingExperiment: (
            module.ExistingOfflineExperiment,
            ("api_key", "previous_experiment"),
        ),
    }

    def new(cls: type, /, *args: Any, **kwargs: Any) -> Any:
        if cls not in offline:
            return object.__new__(cls)
        make, keywords = offline[cls]
        return make(**dict(zip(keywords, args)), **kwargs)

    module.Experiment.__new__ = staticmethod(new)
    if hasattr(module, "start"):
        StandIn(module, "start", lambda start, *args, **kwargs: start(online=False))
