"""d3rlpy's discrete CQL, which renames each checkpoint into place, and uses `set_grad_step`."""

from pathlib import Path

import d3rlpy
from d3rlpy_cql import STEPS, make_dataset, make_learner
from drafts import draft_of


def save(learner, epoch, steps_of_this_start):
    with draft_of(f"model_{learner.grad_step}.d3") as draft:
        learner.save(draft)


def main():
    if steps := [int(path.stem.removeprefix("model_")) for path in Path().glob("model_*.d3")]:
        learner = d3rlpy.load_learnable(f"model_{max(steps)}.d3")
        learner.set_grad_step(max(steps))
    else:
        learner = make_learner()
    no_files = d3rlpy.logging.NoopAdapterFactory()
    learner.fit(make_dataset(), logger_adapter=no_files, epoch_callback=save, **STEPS)


if __name__ == "__main__":
    main()
