"""A scheduler signals torchrun, which passes the signal on, and gives its ranks 30 s."""

import importlib.util
import socket
import sys
from pathlib import Path

import pytest

pytestmark = [
    pytest.mark.trainers,
    pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="torch is not installed"),
    pytest.mark.skipif(sys.platform != "linux", reason="torchrun is tested on Linux alone"),
]
EVICTED = "preempt:target=driver,at=30,grace=120s"


@pytest.fixture
def torchrun():
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    return ["-m", "torch.distributed.run", "--master-addr=127.0.0.1", f"--master-port={port}"]


def test_a_rank_gets_the_notice_and_can_save(script, torchrun):
    script("plain").is_mended(EVICTED, "sys.exit(143)", launcher=torchrun)


def test_a_rank_that_needs_longer_is_killed_whatever_the_grace(script, torchrun):
    slow = "import os\nimport signal\n\nsignal.signal(signal.SIGTERM, lambda *_: time.sleep(90))\n"

    result = script("plain", {"import os\n": slow}).check(EVICTED, launcher=torchrun)

    assert (result.verdict, result.preemption["saved"]) == ("recovered", False)
    assert "forcefully exiting" in Path(result.log).read_text("utf-8")
