"""The fixtures, and the hooks that hold a test to its faults."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Callable, Generator, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from harness.plugin.markers import marked_fault

if TYPE_CHECKING:
    from harness.core.faults import Fault
    from harness.inject.proxy import FaultProxy
    from harness.plugin.process import ManagedProcess
    from harness.plugin.timeline import Timeline

_TIMELINE: pytest.StashKey[Timeline] = pytest.StashKey()
_ENV_SERVER: pytest.StashKey[ManagedProcess] = pytest.StashKey()


@pytest.fixture(scope="session")
def env_server(request: pytest.FixtureRequest) -> Iterator[ManagedProcess]:
    """The reference env server, at `env_server.url`, as a managed process.

    Tests share it. If one leaves it dead, frozen or capped, the next gets it restarted.
    """
    from harness.plugin.process import ManagedProcess

    command = [sys.executable, "-m", "harness", "serve", "--port", "{port}"]
    server = ManagedProcess(command, ready="listening on", name="env_server")
    with contextlib.closing(server):
        server.restart()
        request.config.stash[_ENV_SERVER] = server
        yield server
        del request.config.stash[_ENV_SERVER]


@pytest.fixture
def fault_proxy(request: pytest.FixtureRequest) -> Iterator[Callable[..., FaultProxy]]:
    """`fault_proxy(upstream_url, *faults)` starts a proxy that lasts until the test ends.

    The test fails if an injected fault never fired, unless it was given `must_fire=False`.
    """
    from harness.inject.proxy import FaultProxy

    timeline = _timeline(request.node)

    def start(
        upstream: str, *faults: str | Fault, must_fire: bool = True, **options: Any
    ) -> FaultProxy:
        proxy = stack.enter_context(FaultProxy(upstream, **options))
        timeline.proxies.append(proxy)
        for fault in faults:
            proxy.inject(fault, must_fire=must_fire)
        return proxy

    with contextlib.ExitStack() as stack:
        yield start


@pytest.fixture
def managed_process(request: pytest.FixtureRequest) -> Iterator[Callable[..., ManagedProcess]]:
    """`managed_process(command, ready=...)` starts a process to crash, freeze, cap or restart.

    Neither it nor anything that it starts outlives the test.
    """
    from harness.plugin.process import ManagedProcess

    timeline = _timeline(request.node)

    def start(command: Any, **options: Any) -> ManagedProcess:
        __tracebackhide__ = True
        process = stack.enter_context(contextlib.closing(ManagedProcess(command, **options)))
        timeline.processes.append(process)
        process.restart()
        return process

    with contextlib.ExitStack() as stack:
        yield start


def _timeline(item: pytest.Item) -> Timeline:
    from harness.plugin.timeline import Timeline

    return item.stash.setdefault(_TIMELINE, Timeline())


def _uses(item: pytest.Item, fixture: str) -> bool:
    return fixture in getattr(item, "fixturenames", ())


def _could_inject(item: pytest.Item, fault: Fault) -> bool:
    """Whether the timeline would know of this test's fault. A training run keeps its own record."""
    means = "fault_proxy" if fault.family == "network" else "managed_process"
    return _uses(item, means) and not _uses(item, "training_check")


def pytest_runtest_setup(item: pytest.Item) -> None:
    """Mend the shared server before any of this test's fixtures can talk to it."""
    if _uses(item, "env_server"):
        server = item.config.stash.get(_ENV_SERVER, None)
        if server is not None and not server.undisturbed:
            server.restart()
        _timeline(item)


@pytest.hookimpl(trylast=True)
def pytest_runtest_call(item: pytest.Item) -> None:
    """Coming last, this runs only once the test's body has passed."""
    __tracebackhide__ = True
    if (timeline := item.stash.get(_TIMELINE, None)) is None:
        return
    if unfired := timeline.unfired():
        pytest.fail(
            f"fault never fired: {'; '.join(map(str, unfired))}. The test proves nothing about it. "
            "Send traffic through proxy.url until it does, or inject it with must_fire=False.",
            pytrace=False,
        )
    fault = marked_fault(item)
    if fault is not None and _could_inject(item, fault) and not timeline.has_injected(fault):
        pytest.fail(f"fault never fired: the test did not inject {fault}.", pytrace=False)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(
    item: pytest.Item, call: pytest.CallInfo[None]
) -> Generator[None, Any, None]:
    report = (yield).get_result()
    if (timeline := item.stash.get(_TIMELINE, None)) is None:
        return
    server = item.config.stash.get(_ENV_SERVER, None)
    if server is not None and _uses(item, "env_server") and server not in timeline.processes:
        timeline.processes.append(server)
    if report.failed and (text := timeline.text()):
        if hasattr(report.longrepr, "addsection"):
            report.longrepr.addsection("fault timeline", text)
        else:
            report.sections.append(("fault timeline", text))
    if call.when == "teardown":  # The report from which JUnit takes the properties.
        properties = timeline.properties()
        item.user_properties.extend(properties)
        report.user_properties.extend(properties)
        del item.stash[_TIMELINE]


@pytest.hookimpl(trylast=True)
def pytest_sessionfinish(session: pytest.Session) -> None:
    """Put the faults where CI shows them. pytest has no public way to add to a case's output."""
    given = session.config.getoption("xmlpath", None)
    if not given or hasattr(session.config, "workerinput"):
        return
    path = session.config.invocation_params.dir / Path(os.path.expandvars(given)).expanduser()
    if path.is_file() and b'name="faults_fired"' in path.read_bytes():
        from xml.etree import ElementTree

        from harness.report.documents import show_properties

        document = ElementTree.parse(path)
        for case in document.findall(".//property[@name='faults_fired']/../.."):
            show_properties(case)
        document.write(path, encoding="utf-8", xml_declaration=True)
