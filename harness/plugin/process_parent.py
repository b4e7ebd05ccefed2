"""The keeper of one managed process.

It answers with `pid` or `error`, and later `status`. Its standard error is the pipe to which the
managed process writes.
"""

from __future__ import annotations

import os
import queue
import subprocess
import sys
import threading

from harness.system import keeper


def _keep(line: keeper.Line) -> None:
    try:
        child = subprocess.Popen(
            **line.orders["start"], stdin=subprocess.DEVNULL, stdout=sys.stderr, stderr=sys.stderr
        )
    except (OSError, ValueError) as error:
        keeper.tell(error=str(error))
        return
    # With our copy of the output pipe closed, its end means that the tree has written all it will.
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    # Unlike an event, this can be used from a signal's handler.
    released: queue.SimpleQueue[None] = queue.SimpleQueue()
    line.when_released(lambda: released.put(None))
    keeper.tell(pid=child.pid, keeper=os.getpid())
    waiter = threading.Thread(target=lambda: keeper.tell(status=child.wait()), daemon=True)
    waiter.start()
    released.get()
    child.kill()
    waiter.join()


if __name__ == "__main__":
    _keep(keeper.Line())
    keeper.leave()
