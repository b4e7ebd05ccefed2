"""TRL's GRPO, which resumes from the newest folder whose last file is whole."""

import contextlib
import json
from pathlib import Path

from trl_grpo import make_trainer


def newest_whole():
    whole = {}
    for state in Path("out").glob("checkpoint-*/trainer_state.json"):
        with contextlib.suppress(ValueError):
            whole[json.loads(state.read_bytes())["global_step"]] = str(state.parent)
    return whole[max(whole)] if whole else None


if __name__ == "__main__":
    make_trainer().train(resume_from_checkpoint=newest_whole())
