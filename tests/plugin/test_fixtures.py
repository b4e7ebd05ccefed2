"""The plugin as another repo meets it: a test file, and no conftest."""

import re
import subprocess
import sys
import time
import xml.etree.ElementTree as ET

import psutil
import pytest

from harness.system import native

HEADER = """
import os, sys, time, pytest, requests

def get(url):
    with requests.Session() as session:
        session.trust_env = False
        return session.get(url + "/v1/envs/", timeout=60)
"""
SUITE = """
def test_fired(env_server, fault_proxy):
    proxy = fault_proxy(env_server.url)
    proxy.inject("reset:at=2")
    assert get(proxy.url).ok
    with pytest.raises(requests.ConnectionError):
        get(proxy.url)
    assert len(proxy.fired) == 1

def test_never_fired(env_server, fault_proxy):
    get(fault_proxy(env_server.url, "abort:at=9").url)

def test_need_not_fire(env_server, fault_proxy):
    fault_proxy(env_server.url, "abort:at=9", must_fire=False)
    fault_proxy(env_server.url).inject("abort:at=9", must_fire=False)

def test_own_failure(env_server, fault_proxy, managed_process):
    code = "import time; print('<b>' + chr(27) + '[2J'); time.sleep(600)"
    managed_process([sys.executable, "-c", code], ready="2J", name="worker").crash()
    get(fault_proxy(env_server.url, "abort", "reset:at=9").url)

def test_skips(env_server, fault_proxy):
    fault_proxy(env_server.url, "abort")
    pytest.skip("not today")

@pytest.mark.faults("reset", ["abort"], pytest.param("reset:at=9", marks=pytest.mark.xfail))
def test_marked(env_server, fault_proxy, fault):
    with pytest.raises(requests.ConnectionError):
        get(fault_proxy(env_server.url, fault).url)

@pytest.mark.faults("reset")
def test_marked_but_forgotten(env_server, fault_proxy, fault):
    assert get(fault_proxy(env_server.url, "abort:at=9", must_fire=False).url).ok

@pytest.mark.faults("kill")
@pytest.mark.parametrize("remembered", [True, False])
def test_marked_process(managed_process, fault, remembered):
    worker = managed_process([sys.executable, "-c", "import time; time.sleep(600)"])
    if remembered:
        worker.crash(fault)

@pytest.mark.parametrize("harm", ["crash", "freeze", "thaw"])
def test_the_shared_server_is_mended(env_server, harm):
    assert get(env_server.url).ok
    getattr(env_server, harm)()

@pytest.mark.rllib
def test_nothing_heavy_is_loaded():
    assert not {"ray", "torch", "tensorflow"} & set(sys.modules)
"""


@pytest.fixture(scope="module", params=["serial", "xdist"])
def cases(request, tmp_path_factory):
    """Run the suite above once, and return its JUnit cases by name."""
    folder = tmp_path_factory.mktemp("downstream")
    (folder / "test_suite.py").write_text(HEADER + SUITE, encoding="utf-8")
    command = [sys.executable, "-m", "pytest", "--strict-markers", "--junitxml=out.xml", "-Werror"]
    if request.param == "xdist":
        pytest.importorskip("xdist")
        command += ["-n", "2"]
    result = subprocess.run(command, cwd=folder, capture_output=True, check=False)
    assert result.returncode == 1, result
    return {case.get("name"): case for case in ET.parse(folder / "out.xml").iter("testcase")}


def properties(case):
    return [(each.get("name"), each.get("value")) for each in case.iter("property")]


def test_each_test_has_the_outcome_it_deserves(cases):
    outcomes = {
        name: [part.tag for part in case if part.tag not in ("properties", "system-out")]
        for name, case in cases.items()
    }
    assert outcomes == {
        "test_fired": [],
        "test_never_fired": ["failure"],
        "test_need_not_fire": [],
        "test_own_failure": ["failure"],
        "test_skips": ["skipped"],
        "test_marked[reset]": [],
        "test_marked[abort]": [],
        "test_marked[reset:at=9]": ["skipped"],
        "test_marked_but_forgotten[reset]": ["failure"],
        "test_marked_process[kill-True]": [],
        "test_marked_process[kill-False]": ["failure"],
        "test_the_shared_server_is_mended[crash]": [],
        "test_the_shared_server_is_mended[freeze]": [],
        "test_the_shared_server_is_mended[thaw]": [],
        "test_nothing_heavy_is_loaded": [],
    }


def test_a_fault_that_never_fired_is_named(cases):
    assert "fault never fired: abort:at=9" in cases["test_never_fired"].find("failure").text
    forgotten = cases["test_marked_but_forgotten[reset]"].find("failure").text
    assert "did not inject reset" in forgotten


def test_a_failure_keeps_its_own_error_and_shows_the_timeline(cases):
    error, timeline = cases["test_own_failure"].find("failure").text.split("fault timeline")
    assert "ConnectionError" in error
    assert "never fired" not in error
    assert re.search(
        r"(?s)worker: process \d+ started.*kill: worker.*s  abort fired.*never  reset:at=9",
        timeline,
    )
    assert r"<b>\x1b[2J" in timeline


def test_the_timeline_leaves_out_what_the_shared_server_said_in_earlier_tests(pytester):
    pytester.makepyfile(
        """
        def test_first(env_server): assert False
        def test_second(env_server): assert False
        """
    )
    result = pytester.runpytest_subprocess()
    result.assert_outcomes(failed=2)
    first, second = result.stdout.str().split("_ test_second _")
    assert "listening on" in first
    assert "listening on" not in second


def test_junit_has_the_faults_as_properties(cases):
    assert properties(cases["test_fired"]) == [("fault", "reset:at=2"), ("faults_fired", "1")]
    assert ("fault_never_fired", "abort:at=9") in properties(cases["test_never_fired"])
    assert properties(cases["test_nothing_heavy_is_loaded"]) == []


def test_junit_repeats_them_where_ci_shows_them(cases):
    assert cases["test_fired"].findtext("system-out") == "fault: reset:at=2\nfaults_fired: 1"
    assert cases["test_never_fired"].findtext("failure").endswith("fault_never_fired: abort:at=9")
    assert cases["test_nothing_heavy_is_loaded"].find("system-out") is None


@pytest.mark.parametrize(
    ("marker", "arguments", "message"),
    [
        ("'resett'", "fault", "did you mean 'reset'"),
        ("'reset'", "", "needs an argument named `fault`"),
        ("", "fault", "one or more faults"),
        ("[]", "fault", "one or more faults"),
        ("7", "fault", "a fault is text"),
    ],
)
def test_a_bad_marker_is_a_collection_error(pytester, marker, arguments, message):
    pytester.makepyfile(
        f"import pytest\n@pytest.mark.faults({marker})\ndef test_it({arguments}): pass"
    )
    result = pytester.runpytest()
    result.assert_outcomes(errors=1)
    result.stdout.fnmatch_lines([f"test_it: @pytest.mark.faults: *{message}*"])


def test_a_project_that_does_not_use_the_plugin_imports_none_of_its_needs(pytester):
    pytester.makepyfile(
        """
        import sys

        def test_it():
            assert "harness.plugin" in sys.modules
            heavy = {"gymnasium", "harness.core.faults", "numpy", "psutil", "requests", "rich"}
            assert not heavy & set(sys.modules)
        """
    )
    pytester.runpytest_subprocess().assert_outcomes(passed=1)


def test_a_managed_process_does_not_outlive_a_killed_pytest(pytester, managed_process):
    pytester.makepyfile(
        HEADER
        + """
def test_it(managed_process):
    child = managed_process([sys.executable, "-c", "import time; time.sleep(600)"])
    child.freeze()
    print("pids", os.getpid(), child.pid, "end")
    time.sleep(600)
"""
    )
    inner = managed_process([sys.executable, "-m", "pytest", "-s"], ready=" end\n")
    pids = re.search(r"pids (\d+) (\d+)", inner.output).groups()
    runner, child = (psutil.Process(int(pid)) for pid in pids)
    assert native.is_alive(child)

    runner.kill()

    limit = time.monotonic() + 60
    while native.is_alive(child):
        assert time.monotonic() < limit
        time.sleep(0.01)
