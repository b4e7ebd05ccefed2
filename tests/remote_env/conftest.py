import contextlib

import pytest

from harness.plugin.process import ManagedProcess
from tests.remote_env.support import OPTIONS, SERVE, V1

MODULES = [f"--allow-module={name}_envs" for name in ("sample", "remembering", "sharing")]


@pytest.fixture(scope="session")
def monitor_dir(tmp_path_factory):
    return tmp_path_factory.mktemp("monitor")


@pytest.fixture(scope="session")
def url(monitor_dir, tmp_path_factory):
    """Of a server that the tests share, and that knows their envs."""
    command = [*SERVE, *MODULES, "--monitor-dir", monitor_dir]
    env = {**OPTIONS["env"], "COUNTS_FOLDER": str(tmp_path_factory.mktemp("counts"))}
    with contextlib.closing(ManagedProcess(command, **{**OPTIONS, "env": env})) as server:
        server.restart()
        yield server.url


@pytest.fixture
def v1(url):
    return V1(url)


@pytest.fixture
def forget(v1):
    with v1.amnesia() as forget:
        yield forget


@pytest.fixture
def serve(managed_process):
    """Starts a server of the test's own."""

    def start(*arguments, **options):
        command = [*SERVE, *MODULES, *arguments]
        return managed_process(command, **{**OPTIONS, **options})

    return start
