"""Workers on pipes. One that is silent for too long is ended and replaced, like a dead one."""

import contextlib

from common import Learner, Worker

START, ROLLOUT = 60, 4  # The seconds that a worker may take for its first answer, and for others.


def answer_of(worker, patience):
    with contextlib.suppress(EOFError, OSError):
        if worker.pipe.poll(patience):
            return worker.pipe.recv()
    return None


def main(replace_silent):
    learner = Learner()
    workers = {Worker(): START, Worker(): START}
    while True:
        for worker in workers:
            with contextlib.suppress(OSError):
                worker.pipe.send(learner.weights)
        batch = []
        for worker, patience in workers.copy().items():
            if (gradient := answer_of(worker, patience)) is not None:
                batch.append(gradient)
                workers[worker] = ROLLOUT
                continue
            del workers[worker]
            if replace_silent or not worker.process.is_alive():
                worker.process.kill()
                worker.process.join()
                workers[Worker()] = START
        if batch:
            learner.update(batch)
