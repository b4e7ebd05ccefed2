"""What watching an optimizer costs: `python benchmarks/update_cost.py [--device cuda]`.

For models of three sizes, it times one look at the state, which a run takes at most twice a
second. Then it times the hooks' share of whole updates; and, as a device works on after a hook has
returned, updates with and without them in pairs. It needs only torch.
"""

from __future__ import annotations

import argparse
import statistics
import sys
import time
from functools import partial
from pathlib import Path

import torch

sys.path.insert(0, str(Path(__file__).parents[1]))

from harness.frameworks.torch import modules, state, updates
from harness.observer import link, wire

#: Layers, and their width.
SIZES = [(4, 64), (10, 1024), (24, 2048)]


def timed(work, device: str, seconds: float) -> float:
    """The mean time of one call."""
    start, calls = time.perf_counter(), 0
    while time.perf_counter() < start + seconds:
        work()
        calls += 1
    if device == "cuda":
        torch.cuda.synchronize()
    return (time.perf_counter() - start) / calls


def measure(layers: int, width: int, device: str, pairs: int, seconds: float) -> str:
    model = torch.nn.Sequential(*(torch.nn.Linear(width, width) for _ in range(layers))).to(device)
    optimizer, batch = torch.optim.Adam(model.parameters()), torch.randn(32, width, device=device)
    weights = list(model.parameters())

    def update() -> None:
        optimizer.zero_grad()
        model(batch).square().mean().backward()
        optimizer.step()

    spent = {"hooks": 0.0, "all": 0.0}

    def counted(name: str, work, *args):
        start = time.perf_counter()
        result = work(*args)
        spent[name] += time.perf_counter() - start
        return result

    def watched() -> float:
        with (
            optimizer.register_step_pre_hook(partial(counted, "hooks", updates.before_step)),
            optimizer.register_step_post_hook(partial(counted, "hooks", updates.after_step)),
        ):
            return counted("all", timed, update, device, seconds)

    def ratio(order: int) -> float:
        halves = [watched, partial(timed, update, device, seconds)][::order]
        first, second = (half() for half in halves)
        return (first / second) ** order

    timed(update, device, seconds)
    state.describe(optimizer)
    with torch.profiler.profile(profile_memory=True) as profile:
        state.describe(optimizer)
    allocated = sum(
        max(0, each.self_cpu_memory_usage) + max(0, each.self_device_memory_usage)
        for each in profile.events()
    )
    look = timed(lambda: state.describe(optimizer), device, 0.3)
    ratios = [ratio((-1) ** pair) for pair in range(pairs)]
    return (
        f"{sum(map(torch.numel, weights)):>11,} weights: a look takes {look * 1e3:.2f} ms and "
        f"{allocated / 1e3:.0f} kB; the hooks take {spent['hooks'] / spent['all']:.2%}; "
        f"watched updates take {statistics.median(ratios):.3f} times as "
        f"long ({min(ratios):.3f} to {max(ratios):.3f})"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--pairs", type=int, default=12)
    parser.add_argument("--seconds", type=float, default=1, help="of each half of a pair")
    options = parser.parse_args()
    # There is no supervisor here to tell. `observer_cost.py` has that cost too.
    link.record = link.count = lambda event, **fields: {}
    link.slot = lambda identity: (0, [0] * wire.SLOT)
    modules.install(torch.nn.modules.module)
    for size in SIZES:
        print(measure(*size, options.device, options.pairs, options.seconds), flush=True)
