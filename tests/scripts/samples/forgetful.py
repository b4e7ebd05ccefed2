"""Says which of its objects outlive their last use, with the collector off. Then it steps."""

import gc
import multiprocessing
import subprocess
import sys
import threading
import time
import weakref

import gymnasium

alive = weakref.WeakValueDictionary()


class Thing:
    pass


def fail():
    alive["a failed thread's variable"] = thing = Thing()  # noqa: F841
    raise ValueError


def start_and_forget():
    alive["a starter's variable"] = thing = Thing()  # noqa: F841
    alive["a process"] = process = multiprocessing.Process(target=int)
    for worker in (process, threading.Thread(target=fail)):
        worker.start()
        worker.join()
    subprocess.run([sys.executable, "-S", "-c", ""], check=True)


if __name__ == "__main__":
    env = gymnasium.make("CartPole-v1")
    gc.disable()
    start_and_forget()
    print("still alive:", sorted(alive))
    while True:
        env.reset()
        env.step(0)
        time.sleep(0.01)
