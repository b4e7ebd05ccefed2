"""Importing Ray and RLlib ahead of time, in a process that is then forked."""

from __future__ import annotations

import hashlib
import importlib
import inspect
import os
import re
import sys
import time
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from harness.frameworks.outside import import_each
from harness.frameworks.rllib import workload

_OLDEST_RAY = [2, 61]
_AGENT = "_private/runtime_env/agent"
_agent_modules: dict[str, ModuleType] = {}

#: What a run's processes import between them, much of it only on first use.
_MODULES = (
    "ray",
    "ray.rllib.algorithms.ppo",
    "ray.rllib.algorithms.ppo.torch.default_ppo_torch_rl_module",
    "ray.rllib.algorithms.ppo.torch.ppo_torch_learner",
    "ray.rllib.connectors.module_to_env",
    "ray.rllib.core.models.torch.encoder",
    "ray.rllib.core.models.torch.heads",
    "ray.rllib.env.single_agent_env_runner",
    "ray.tune",
    "ray._private.arrow_serialization",
    "ray._private.authentication.http_token_authentication",
    "ray._private.gcs_pubsub",
    "ray._private.thirdparty.pynvml",
    "ray.autoscaler._private.monitor",
    "ray.dag",
    "ray.dashboard.agent",
    "ray.dashboard.head",
    "ray.dashboard.modules.reporter.reporter_models",
    "ray.dashboard.modules.task_events.task_event_query",
    "ray.dashboard.utils",
    "ray.job_submission",
    "ray.util.state",
    "aiohttp.web",
    "grpc.aio",
    "jsonschema",
    "numpy.testing",
    "pyarrow.json",
    "pydantic.v1",
    "harness.cli.serve",
    "rl4rs_env.client.env",
    "rl4rs_env.client.plain",
    "rl4rs_env.server.run",
    "uvicorn.protocols.http.httptools_impl",
)


def works() -> bool:
    """Workers of older Rays take their job from state that the import has already fixed."""
    version = workload.ray_version()
    return version is None or [int(n) for n in re.findall(r"\d+", version)[:2]] >= _OLDEST_RAY


def import_all() -> None:
    # It would make a folder on import. No child inherits this, as each has its own environment.
    if not Path("~/.keras").expanduser().exists():
        os.environ.setdefault("KERAS_HOME", os.devnull)
    import_each(_MODULES)
    _import_for_the_agent()
    _index_sources()
    if functions := sys.modules.get("ray._private.function_manager"):
        # Ray disassembles every class that it exports, for a warning about repeated exports.
        functions.FunctionActorManager.compute_collision_identifier = _by_name
    if services := sys.modules.get("ray._private.services"):
        vars(services)["get_node"] = _once_registered(services.get_node)


def _import_for_the_agent() -> None:
    """Ray's runtime env agent brings its own aiohttp, which no other process may find imported."""
    if "aiohttp" in sys.modules or not (ray := sys.modules.get("ray")):
        return
    folder = str(Path(ray.__file__ or "").parent / _AGENT / "thirdparty_files")
    sys.path.insert(0, folder)
    import_each(["aiohttp.web"])
    sys.path.remove(folder)
    for name, module in list(sys.modules.items()):
        if str(getattr(module, "__dict__", {}).get("__file__")).startswith(folder):
            _agent_modules[name] = sys.modules.pop(name)


def _by_name(manager: Any, exported: Any) -> bytes:
    return hashlib.sha256(f"{exported.__module__}.{exported.__name__}".encode()).digest()


def _once_registered(get_node: Callable[..., Any]) -> Callable[..., Any]:
    """`ray.init` asks for its node once a second, and a warm one is there in much less."""

    def patient(gcs_address: str, *args: Any, **kwargs: Any) -> Any:
        client = sys.modules["ray._raylet"].GcsClient(address=gcs_address)
        limit = time.monotonic() + 5
        while not client.get_all_node_info() and time.monotonic() < limit:
            time.sleep(0.02)
        return get_node(gcs_address, *args, **kwargs)

    return patient


def _index_sources() -> None:
    """RLlib calls `inspect.stack` for each connector that it builds.

    That reads the path of every module once, and then looks through them all again for each frame
    whose file is no module's. It was half of a warm run's processor time.
    """
    # Code of no known file, or the look would end before it had read them all.
    inspect.getmodule(compile("", "<none>", "exec"))
    # The observer is imported later under another name, and the fork server is run, not imported.
    ours = Path(__file__).parents[2]
    hooks = [*ours.glob("frameworks/*/hooks.py"), *ours.glob("frameworks/*/hooks/*.py")]
    later = [*ours.glob("observer/**/*.py"), *hooks, ours / "run/warm/fork_server.py"]
    for name in ("python/ray/_raylet.pyx", "<string>", "<frozen runpy>", *map(str, later)):
        inspect.modulesbyfile[name] = ""


def before_script(script: Path) -> None:
    inspect.modulesbyfile[str(script)] = "__main__"
    if script.parent.as_posix().endswith(_AGENT):
        sys.modules.update(_agent_modules)


def after_fork() -> None:
    # The raylet tells its agents, by their environment, how to watch it.
    if constants := sys.modules.get("ray.dashboard.consts"):
        importlib.reload(constants)
    if trainable := sys.modules.get("ray.tune.trainable.trainable"):
        vars(trainable)["DEFAULT_STORAGE_PATH"] = Path("~/ray_results").expanduser().as_posix()
