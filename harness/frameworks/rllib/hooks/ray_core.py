"""A run gets a Ray instance of its own, and that instance stays on loopback."""

from __future__ import annotations

import functools
import os
import sys
from collections.abc import Callable
from typing import Any

from ....observer import lifetime, link
from ....observer.imports import when_imported

_LOOPBACK = "127.0.0.1"


def install() -> None:
    when_imported("ray", _patch_ray)
    for name in ("ray._common.usage.usage_lib", "ray._private.usage.usage_lib"):
        when_imported(name, _no_cloud_lookup)
    when_imported("ray._private.services", _no_route_lookup)
    when_imported("ray.util.client", _no_client)


def version() -> str:
    return str(sys.modules["ray"].__version__)


def _no_cloud_lookup(module: Any) -> None:
    # Ray asks the clouds' metadata addresses where it is, even with usage statistics off.
    module.get_cloud_from_metadata_requests = lambda: "unknown"


def _no_route_lookup(module: Any) -> None:
    # Ray 1 learns its own address from the route to a public one. Ray 2 has a switch for that.
    if not hasattr(module.ray_constants, "ENABLE_RAY_CLUSTER"):
        module.node_ip_address_from_perspective = lambda address: _LOOPBACK
        module.resolve_ip_for_localhost = lambda address: address


def _no_client(module: Any) -> None:
    module._ClientContext.connect = lambda self, conn_str, *args, **kwargs: _refuse(conn_str)


def _refuse(address: str) -> None:
    reason = f"the script asks for an existing Ray cluster ({address}), which no fault may reach"
    link.record("obstacle", reason=reason, refused=True)
    os._exit(70)


def _patch_ray(ray: Any) -> None:
    init, shutdown = ray.init, ray.shutdown

    @functools.wraps(init)
    def private_init(address: str | None = None, **options: Any) -> Any:
        if ray.is_initialized():
            return init(address, **options)
        asked = address or os.environ.get("RAY_ADDRESS") or "local"
        if asked != "local":
            _refuse(asked)
        lifetime.become_driver()
        link.record("ray", version=version(), pid=os.getpid())
        if link.run()["nodes"]:
            return _init_with_nodes(init, options)
        # With no address, Ray 2 would look for a cluster that is already running.
        return init(None if version().startswith("1.") else "local", **options)

    @functools.wraps(shutdown)
    def observed_shutdown(*args: Any, **kwargs: Any) -> Any:
        if ray.is_initialized() and os.getpid() == link.driver():
            link.tell("stopping", everyone=True)
        return shutdown(*args, **kwargs)

    for module in (ray, sys.modules[init.__module__]):
        vars(module).update(init=private_init, shutdown=observed_shutdown)


_clusters: list[Any] = []


def _init_with_nodes(init: Callable[..., Any], options: dict[str, Any]) -> Any:
    """A head that takes no runners, and two nodes that could each hold them all."""
    from ray.cluster_utils import Cluster

    sizes = ("num_cpus", "num_gpus", "resources", "object_store_memory")
    node = {name: value for name in sizes if (value := options.pop(name, None)) is not None}
    node.setdefault("num_cpus", os.cpu_count())
    options.pop("include_dashboard", None)
    head = {"num_cpus": 0, "include_dashboard": False}
    cluster = Cluster(initialize_head=True, head_node_args=head)
    _clusters.append(cluster)
    # Joined while the head is alone. Ray 2.51 would otherwise put the driver on any node of this
    # machine, and a fault meant for a runner's node would end the driver too.
    context = init(cluster.address, **options)
    for _ in range(2):
        cluster.add_node(**node)
    return context
