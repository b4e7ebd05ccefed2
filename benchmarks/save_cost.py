"""What being observed costs a save that no fault strikes: `python benchmarks/save_cost.py`.

One observed script writes 500 MB in turns through the hooks and past them, with `torch.save` and
with pickle. A disk's own times vary far more than that, so set TMPDIR to a folder in memory.
Exits 1 if the median ratio is over 1.05.
"""

from __future__ import annotations

import argparse
import io
import json
import pickle
import statistics
import sys
import tempfile
import time
from pathlib import Path

TARGET = 1.05


def save_in_turns(folder: Path, pairs: int, megabytes: int) -> None:
    import gymnasium
    import torch

    model = torch.nn.Linear(1000, megabytes * 250)
    optimizer, env = torch.optim.SGD(model.parameters()), gymnasium.make("CartPole-v1")
    path, array = folder / "model.pt", model.weight.detach().numpy()

    def with_pickle(opener) -> None:
        with opener(path, "wb") as file:
            pickle.dump(array, file, protocol=5)

    writers = {
        "torch.save": lambda real: real(torch.save)(model.state_dict(), path),
        "pickle": lambda real: with_pickle(real(io.open)),
    }

    def timed(write, observed: bool) -> float:
        path.unlink(missing_ok=True)
        optimizer.step()
        start = time.perf_counter()
        write(lambda hook: hook if observed else hook.__wrapped__)
        # The end of a save is told of here, at the latest.
        env.reset()
        env.step(0)
        return time.perf_counter() - start

    ratios: dict[str, list[float]] = {name: [] for name in writers}
    for pair in range(pairs):
        for name, write in writers.items():
            both = {observed: timed(write, observed) for observed in (pair % 2 == 1, pair % 2 == 0)}
            ratios[name].append(both[True] / both[False])
    path.unlink()
    print("ratios:", json.dumps(ratios))


def measure(pairs: int, megabytes: int) -> int:
    from harness.core.scenarios import Scenario
    from harness.run.client.checker import Checker
    from harness.run.client.request import Request

    options = [f"--pairs={pairs}", f"--megabytes={megabytes}", "--folder={run}"]
    request = Request.of(command=[sys.executable, __file__, *options], deadline=3600)
    with tempfile.TemporaryDirectory() as scratch:
        result = Checker(Path(scratch)).run(request.plan(Scenario.of("kill:on=save,at=1000000")))
        if f"made {2 * pairs} saves" not in result.reason:
            sys.exit(f"the observer did not see exactly the observed saves:\n{result}")
        ratios = json.loads(Path(result.log).read_text("utf-8").partition("ratios:")[2])
    for name, each in ratios.items():
        spread = f"{min(each):.3f} to {max(each):.3f}"
        print(f"{name}: observed saves take {statistics.median(each):.3f} times as long ({spread})")
    return int(max(map(statistics.median, ratios.values())) > TARGET)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=15)
    parser.add_argument("--megabytes", type=int, default=500)
    parser.add_argument("--folder", type=Path, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.folder:
        save_in_turns(given.folder, given.pairs, given.megabytes)
    else:
        sys.exit(measure(given.pairs, given.megabytes))
