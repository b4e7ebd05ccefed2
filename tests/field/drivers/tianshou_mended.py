"""Tianshou's DQN, with all of its state and its counts in one file, which is renamed into place."""

from tianshou_dqn import FOLDER, make_algorithm, train

# isort: split
import torch
from drafts import draft_of
from tianshou.data import VectorReplayBuffer
from tianshou.utils.logger.logger_base import LazyLogger

CHECKPOINT = FOLDER / "checkpoint.pth"


class Counts(LazyLogger):
    """Gives the trainer the checkpoint's own counts, which a separate log may be behind."""

    def __init__(self, counts):
        super().__init__()
        self.counts = counts

    def save_data(self, epoch, env_step, update_step, save_checkpoint_fn):
        save_checkpoint_fn(epoch, env_step, update_step)

    def restore_data(self):
        return self.counts


def main():
    FOLDER.mkdir(exist_ok=True)
    algorithm, buffer, counts = make_algorithm(), VectorReplayBuffer(20_000, 1), (0, 0, 0)
    if CHECKPOINT.exists():
        state, algorithm._iter, buffer, counts = torch.load(CHECKPOINT, weights_only=False)
        algorithm.load_state_dict(state)

    def save(*counts):
        with draft_of(CHECKPOINT) as draft:
            torch.save((algorithm.state_dict(), algorithm._iter, buffer, counts), draft)

    def save_best(algorithm):
        # Each start calls its first policy the best, so each has a file of its own.
        torch.save(algorithm.policy.state_dict(), FOLDER / f"best_since_epoch_{counts[0]}.pth")

    train(algorithm, buffer, save, save_best, Counts(counts), resume=True)


if __name__ == "__main__":
    main()
