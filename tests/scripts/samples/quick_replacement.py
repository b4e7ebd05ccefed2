"""Two workers. One that exits is replaced so quickly that it is not yet gone."""

import multiprocessing
import os
import time

import gymnasium


def work(dying, replaced, is_replacement):
    def linger(status, leave=os._exit):
        dying.set()
        replaced.wait()
        leave(status)

    os._exit = linger
    if is_replacement:
        replaced.set()
    env = gymnasium.make("CartPole-v1")
    env.reset()
    while True:
        time.sleep(0.002)
        if any(env.step(0)[2:4]):
            env.reset()


if __name__ == "__main__":
    dying, replaced = multiprocessing.Event(), multiprocessing.Event()

    def start(is_replacement):
        multiprocessing.Process(
            target=work, args=[dying, replaced, is_replacement], daemon=True
        ).start()

    start(False)
    start(False)
    dying.wait()
    start(True)
    time.sleep(3600)
