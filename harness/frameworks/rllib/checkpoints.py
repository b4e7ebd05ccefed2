"""How an RLlib script keeps what it has learnt."""

from __future__ import annotations

_GUARD = "    from harness.guard import guard\n    config = guard(config)"
_RESUME = """\
save regularly, and resume from the newest whole checkpoint. Under Tune:
    saves = tune.CheckpointConfig(checkpoint_frequency=5)
    run_config = tune.RunConfig(name=name, storage_path=folder, checkpoint_config=saves)
    if tune.Tuner.can_restore(path := f"{folder}/{name}"):
        tuner = tune.Tuner.restore(path, trainable, param_space=config, resume_errored=True)
or else, with the guard:
    config = guard(config, checkpoints=folder)"""


def remedy(problem: str) -> str:
    if problem == "resume":
        return _RESUME
    if problem == "notice":
        return "have the guard save on SIGTERM:\n    config = guard(config, checkpoints=folder)"
    if problem == "torn":
        return f"RLlib writes its checkpoints in place. The guard saves all or nothing:\n{_GUARD}"
    if problem.startswith(("replay-buffer", "parameter")):
        return f"RLlib's checkpoints leave some state out, which the guard keeps:\n{_GUARD}"
    return f"restore the whole algorithm, with {problem}:\n    algorithm.restore_from_path(path)"
