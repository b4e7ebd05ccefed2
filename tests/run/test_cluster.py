"""`matrix --ray-address`, against a real cluster of several nodes on this machine."""

import contextlib
import http.server
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

import psutil
import pytest

from harness.frameworks.rllib import workload
from harness.inject import capabilities
from harness.plugin.process import ManagedProcess
from harness.run.cluster import task
from harness.run.supervisor import launch
from harness.system import machine, native
from tests.run.waiting import wait_for

HERE = Path(__file__).parent
WORKERS = ["--hold", "500ms", "--", sys.executable, str(HERE / "workers.py")]
OUTPUTS = ["--out", "out", "--json", "grid.json"]


def named(processes, pattern):
    found = []
    for process in processes:
        with contextlib.suppress(psutil.Error):
            found += [process] * bool(re.search(pattern, " ".join(process.cmdline()[:1])))
    return found


def object_stores(process):
    return {mapped.path for mapped in process.memory_maps() if "/plasma" in mapped.path}


def kill_node(raylet):
    for process in [raylet, *raylet.children()]:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()


class Host:
    def __init__(self, process, temp, env):
        self.temp, self.env = temp, {**os.environ, **env}
        self.address = re.search(r"the cluster is at (\S+)\.", process.output)[1]
        self._pid = process.pid

    def services(self):
        children = filter(native.is_alive, psutil.Process(self._pid).children())
        return set(named(children, "/(raylet|gcs_server)$"))

    def busy_nodes(self):
        return [s for s in self.services() if named(s.children(), "^ray::rl_harness_cell")]

    def node_of(self, caller):
        """A driver maps the object store of the node that it joined."""
        [driver] = psutil.Process(caller.pid).children()
        [raylet] = [s for s in self.services() if object_stores(s) & object_stores(driver)]
        return raylet

    def faults_fired(self, caller):
        assert caller.poll() is None, caller.stderr.read()
        found = []
        for path in self.temp.glob("rlh-cell-*/*/history.jsonl"):
            with contextlib.suppress(OSError):
                found += [path] * (b'"fired"' in path.read_bytes())
        return len(found)

    def leftovers(self, cwd):
        """Every process of a run is in the caller's folder, even once it is an orphan."""
        inside = [p for p in psutil.process_iter(["cwd"]) if p.info["cwd"] == str(cwd)]
        return [*filter(native.is_alive, inside), *self.temp.glob("rlh-*")]

    @contextlib.contextmanager
    def matrix(self, cwd, *arguments, subcommand="matrix"):
        command = [sys.executable, "-m", "harness", subcommand, *OUTPUTS]
        command += ["--ray-address", self.address, *arguments]
        pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "encoding": "utf-8"}
        with subprocess.Popen(command, cwd=cwd, env=self.env, **pipes) as child:
            try:
                yield child
            finally:
                child.kill()


@contextlib.contextmanager
def new_host():
    if reason := capabilities.missing("linux"):
        pytest.skip(reason)
    if not (workload.ray_version() or "").startswith("2."):
        pytest.skip("needs Ray 2, as a cluster of Ray 1 cannot be kept on loopback")
    # Ray's sockets need a short path.
    temp = Path(tempfile.mkdtemp(prefix="h", dir=machine.temp_root()))
    # With this in its home folder, Ray does not ask the clouds' metadata addresses where it is.
    (temp / "ray_bootstrap_config.yaml").write_text("{}", encoding="utf-8")
    env = {name: value for name, value in launch.FIXED_CHANGES.items() if value}
    env.update(dict.fromkeys(["HOME", "TMPDIR", "RAY_TMPDIR"], str(temp)), RAY_AUTH_MODE="token")
    # The loss of a node is then noticed in 3 s, and not in 15.
    quick = {**env, "RAY_health_check_period_ms": "600"}
    command = [sys.executable, HERE / "host_cluster.py"]
    process = ManagedProcess(command, ready="the cluster is at", env=quick, timeout=300)
    try:
        process.restart()
        yield Host(process, temp, env if ray_has_tokens() else {**env, "RAY_AUTH_MODE": "disabled"})
    finally:
        process.close()
        shutil.rmtree(temp, ignore_errors=True)


@pytest.fixture(scope="module")
def host():
    with new_host() as shared:
        yield shared


def ray_has_tokens():
    return int(workload.ray_version().split(".")[1]) > 51


def finish(child):
    said = child.communicate()[1]
    assert child.returncode == 0, said
    return said


def runs_in(folder):
    return json.loads((folder / "grid.json").read_bytes())["runs"]


@pytest.mark.rllib
def test_killing_a_cells_raylet_leaves_the_host_cluster_whole(host, tmp_path):
    services = host.services()
    script = ["--hold", "500ms", "--", sys.executable, str(HERE / "ray_actor.py")]
    cell = ["--fault", "kill:target=raylet,at=5", "--profile", "rllib-defaults"]

    with host.matrix(tmp_path, *cell, "--html", "grid.html", *script) as child:
        finish(child)

    [run] = runs_in(tmp_path)
    assert (run["verdict"], run["fired"]) == ("crashed", 1)
    assert host.services() == services
    log = Path(run["log"]).read_text(encoding="utf-8")
    assert "nodes: 1\n" in log
    inherited = re.search("inherited:(.*)", log)[1].split()
    assert set(inherited) <= {*launch.FIXED_CHANGES, "RAY_TMPDIR", "RAY_CLIENT_MODE"}
    assert Path(run["history"]).is_relative_to(tmp_path)
    assert "No timeline" not in (tmp_path / "grid.html").read_text(encoding="utf-8")
    wait_for(lambda: not host.leftovers(tmp_path), 60)


@pytest.mark.rllib
@pytest.mark.skipif(bool(workload.missing()), reason=workload.missing() or "")
def test_the_built_in_workload_trains_on_the_nodes(host, tmp_path):
    profiles = ["--profile", "recommended", "--profile", "no-recovery"]

    with host.matrix(tmp_path, "--scenario", "kill", *profiles) as child:
        finish(child)

    assert [run["verdict"] for run in runs_in(tmp_path)] == ["recovered", "crashed"]
    wait_for(lambda: not host.leftovers(tmp_path), 60)


@pytest.mark.rllib
def test_an_exploration_makes_its_faulted_runs_on_the_nodes(host, tmp_path):
    saving = [sys.executable, str(HERE.parent / "scripts" / "samples" / "saving.py")]
    words = ["--only=checkpoints", "--hold=500ms", "--", *saving, "{run}", "pickle", "in-place"]

    with host.matrix(tmp_path, *words, subcommand="explore") as child:
        said = child.communicate()[1]

    assert child.returncode == 1, said
    runs = {run["name"]: run for run in runs_in(tmp_path)}
    verdicts = [runs[name]["verdict"] for name in ("driver-killed", "killed-in-save")]
    assert verdicts == ["recovered", "crashed"]
    assert all(b'"event":"node"' in Path(run["history"]).read_bytes() for run in runs.values())
    wait_for(lambda: not host.leftovers(tmp_path), 60)


@pytest.mark.rllib
def test_a_cell_whose_node_is_lost_runs_again_on_another(host, tmp_path):
    cell = ["--fault", "freeze:at=5", "--profile", "rllib-defaults", "--deadline"]
    (beside := tmp_path / "beside").mkdir()

    # Ray 2.51 joins a caller to any node of its machine, and puts a cell there if there is room.
    # An endless cell takes that room, so the node that is killed is never the caller's own.
    with host.matrix(beside, *cell, "1h", *WORKERS) as neighbour:
        wait_for(lambda: host.faults_fired(neighbour))
        [taken] = host.busy_nodes()
        with host.matrix(tmp_path, *cell, "6s", *WORKERS) as child:
            wait_for(lambda: host.faults_fired(child) == 2)
            [raylet] = set(host.busy_nodes()) - {taken}
            others = host.services() - {raylet}
            kill_node(raylet)
            said = finish(child)
        assert taken in host.busy_nodes()

    assert said.count("its node or its worker was lost") == 1
    assert [(run["verdict"], run["fired"]) for run in runs_in(tmp_path)] == [("degraded", 1)]
    assert host.services() == others
    wait_for(lambda: not host.leftovers(tmp_path), 60)
    wait_for(lambda: not host.leftovers(beside), 60)


@pytest.mark.rllib
def test_losing_the_callers_own_node_stops_the_grid_and_blames_no_cell(tmp_path):
    endless = ["--fault", "freeze:at=5", "--profile", "rllib-defaults", "--deadline", "1h"]

    with new_host() as host:
        with host.matrix(tmp_path, *endless, *WORKERS) as child:
            wait_for(lambda: host.faults_fired(child))
            kill_node(host.node_of(child))
            said = child.communicate(timeout=240)[1]

        assert child.returncode == 4, said
        assert f"the node of {host.address} that this command joined was lost" in said
        wait_for(lambda: not host.leftovers(tmp_path), 60)


@pytest.mark.rllib
@pytest.mark.parametrize("ending", ["SIGINT", "SIGKILL"])
def test_cells_run_side_by_side_and_end_with_their_caller(host, tmp_path, ending):
    profiles = ["--profile", "ignore", "--profile", "no-recovery", "--jobs", "2"]
    endless = ["--fault", "freeze:at=5", "--deadline", "1h"]

    with host.matrix(tmp_path, *profiles, *endless, *WORKERS) as child:
        wait_for(lambda: host.faults_fired(child) == 2)
        assert len(host.busy_nodes()) == 2
        child.send_signal(getattr(signal, ending))
        child.communicate()

    wait_for(lambda: not host.leftovers(tmp_path), 120)


@pytest.mark.rllib
def test_an_interrupted_grid_resumes_from_what_came_back(host, tmp_path):
    grid = ["--fault", "kill:at=5", "--profile", "ignore", "--profile", "no-recovery", *WORKERS]

    with host.matrix(tmp_path, *grid) as child:
        assert any("[1/2]" in line for line in child.stderr)
        child.send_signal(signal.SIGINT)
        child.communicate()
    [first] = runs_in(tmp_path)
    with host.matrix(tmp_path, *grid) as child:
        said = finish(child)

    assert "1 of 2 done" in said
    assert runs_in(tmp_path)[0] == first
    assert [run["verdict"] for run in runs_in(tmp_path)] == ["recovered", "recovered"]


def refusal(tmp_path, address):
    command = [sys.executable, "-m", "harness", "matrix", *OUTPUTS, "--ray-address", address]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, encoding="utf-8")
    assert done.returncode == 2
    assert not list(tmp_path.iterdir())
    [line] = done.stderr.splitlines()
    return line


def test_an_address_where_nothing_listens_gives_one_line(tmp_path):
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{held.getsockname()[1]}"

        assert f"cannot reach a Ray cluster at {address}" in refusal(tmp_path, address)


def test_a_web_server_such_as_the_dashboard_gives_one_line(tmp_path):
    with http.server.HTTPServer(("127.0.0.1", 0), http.server.BaseHTTPRequestHandler) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()

        assert "is not Ray's GCS" in refusal(tmp_path, f"127.0.0.1:{server.server_port}")


@pytest.mark.parametrize("address", ["", "auto", "http://127.0.0.1:8265"])
def test_what_is_no_address_gives_one_line(tmp_path, address):
    assert "is not HOST:PORT" in refusal(tmp_path, address)


def test_a_node_with_another_release_refuses_the_cell():
    with pytest.raises(RuntimeError, match=r"each node needs rl4rs-harness 0\.0\.0"):
        task.portable()({}, "0.0.0")


@pytest.mark.parametrize(("nodes", "asked"), [([0, 8], 2), ([1, 1], 1), ([0], 1)])
def test_a_cell_asks_for_no_more_than_a_node_has(nodes, asked):
    assert task.cpus_for_a_run(nodes) == asked
