"""No run changes remote storage or a tracker's project: real libraries, and a mock server."""

import http.server
import importlib.util
import json
import os
import re
import subprocess
import threading
from pathlib import Path
from urllib.parse import unquote

import pytest

from harness.core.errors import UsageError
from harness.observer.remote import is_allowed
from harness.run.client import config
from harness.run.client.keywords import plan_of

pytestmark = pytest.mark.libraries

FAULT = "raise:at=5"
NEEDS = {"fsspec": ["fsspec", "requests"], "awscrt": ["boto3", "awscrt"]}
LIBRARIES = ["boto3", "awscrt", "pyarrow", "fsspec", "s3fs"]


class Storage(http.server.BaseHTTPRequestHandler):
    """Enough of S3 and WebHDFS for a client to go on. Every file is there, and holds `old`."""

    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self.server.asked.set()
        if "GETFILESTATUS" in self.path:
            self.reply(json.dumps({"FileStatus": {"type": "FILE", "length": 3}}))
        elif "list-type" in self.path:
            self.reply("<ListBucketResult><KeyCount>0</KeyCount></ListBucketResult>")
        elif re.match("/bucket|/webhdfs", self.path):
            self.reply("old", **{"Content-Range": "bytes 0-2/3"})
        else:
            self.reply("{}", 404)

    def do_PUT(self):
        self.server.asked.set()
        self.server.changes.append(f"{self.path} {self.body()[:300]}")
        if self.path.startswith("/webhdfs"):
            self.reply("{}", Location=f"http://{self.server.address}{self.path}")
        elif self.path.startswith("/bucket"):
            kind = "CompleteMultipartUploadResult" if "uploadId" in self.path else "Result"
            result = f"<{kind}><UploadId>1</UploadId><ETag>1</ETag></{kind}>"
            self.reply(result * (self.command == "POST" or "x-amz-copy-source" in self.headers))
        else:
            self.reply("{}", 401)

    do_HEAD, do_POST, do_DELETE = do_GET, do_PUT, do_PUT

    def body(self):
        if self.headers["Transfer-Encoding"] != "chunked":
            return self.rfile.read(int(self.headers["Content-Length"] or 0))
        body = b""
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size + 2)
        self.rfile.readline()
        return body

    def reply(self, text, status=200, **headers):
        self.send_response(status)
        for name, value in {"Content-Length": len(text), "ETag": '"1"', **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(text.encode() * (self.command != "HEAD"))

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch, tmp_path):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Storage) as server:
        server.address = f"127.0.0.1:{server.server_port}"
        server.changes, server.asked = [], threading.Event()
        for name in [n for n in os.environ if n.startswith(("AWS_", "WANDB", "MLFLOW", "COMET"))]:
            monkeypatch.delenv(name)
        variables = {
            "HOME": str(tmp_path),
            "NO_PROXY": "127.0.0.1",
            "AWS_ACCESS_KEY_ID": "dummy-id",
            "AWS_SECRET_ACCESS_KEY": "dummy-key",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "WANDB_API_KEY": "0123456789" * 4,
            "WANDB_BASE_URL": f"http://{server.address}",
            "WANDB_ERROR_REPORTING": "false",
            "MLFLOW_DISABLE_TELEMETRY": "true",
            "COMET_URL_OVERRIDE": f"http://{server.address}/clientlib/",
            "COMET_API_KEY": "dummy-key",
            "COMET_ERROR_TRACKING_ENABLE": "0",
            "COMET_AUTO_LOG_ENV_DETAILS": "0",
        }
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        monkeypatch.chdir(tmp_path)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def require(library):
    for package in NEEDS.get(library, [library]):
        if not importlib.util.find_spec(package):
            pytest.skip(f"{package} is not installed")


def folder_of(library, server):
    return f"webhdfs://{server.address}/bucket/runs" if library == "fsspec" else "s3://bucket/runs"


@pytest.mark.parametrize("library", LIBRARIES)
def test_the_first_change_stops_the_run(library, server, training_check, script):
    require(library)
    command, folder = script("remote_writer", library, server.address), folder_of(library, server)

    with pytest.raises(UsageError, match=re.escape(folder) + r"/\w+, .*{run}.*--writable URL"):
        training_check(FAULT, command=command, writable=f"{folder}-other")

    assert server.changes == []


@pytest.mark.parametrize("library", LIBRARIES)
def test_each_change_arrives_only_if_it_is_allowed(library, server, training_check, script):
    require(library)
    command = script("remote_writer", library, server.address, "list")
    folder = folder_of(library, server)

    log = Path(training_check(FAULT, command=command).log).read_text("utf-8")

    refused = dict(re.findall(r"(?m)^refused (\w+) .* changed (\S+),", log))
    assert refused == {name: f"{folder}/{name}" for name in refused}
    assert "read b'old'" in log
    assert server.changes == []

    log = Path(training_check(FAULT, command=command, writable=folder).log).read_text("utf-8")

    assert re.findall(r"(?m)^made (\w+)", log) == list(refused)
    assert refused
    assert [name for name in refused if f"runs/{name}" not in unquote(str(server.changes))] == []


@pytest.mark.rllib
@pytest.mark.parametrize(("how", "path"), [("tune", "job"), ("worker", "from-a-worker")])
def test_a_job_on_ray_is_stopped(how, path, server, training_check, script):
    require("pyarrow")
    if not pytest.importorskip("ray").__version__.startswith("2."):
        pytest.skip("Ray 1 has no storage_path")

    with pytest.raises(UsageError, match=f"s3://bucket/runs/{path}"):
        training_check(FAULT, command=script("remote_tune", how, server.address))

    assert server.changes == []


@pytest.mark.parametrize(
    ("url", "writable", "allowed"),
    [
        ("s3://bucket/runs/a", "s3://bucket/runs/", True),
        ("s3://bucket/runs/a", "S3A://bucket", True),
        ("gcs://bucket/a", "gs://bucket", True),
        ("abfs://box/a", "abfss://box@account.example/a", True),
        ("sftp://host/runs/a", "sftp://me:hunter2@host/runs", True),
        ("s3://bucket/runs-2/a", "s3://bucket/runs", False),
        ("s3://bucket/runs*", "s3://bucket/runs", False),
        ("s3://bucket", "s3://bucket/runs", False),
        ("gs://bucket/a", "s3://bucket", False),
        ("sftp://host/runs/../real", "sftp://host/runs", False),
        ("s3://bucket/a", "/", False),
    ],
)
def test_a_url_covers_what_is_under_it(url, writable, allowed):
    assert is_allowed(url, [writable]) == allowed


def test_only_the_folders_that_lead_to_a_writable_one_may_be_made():
    assert is_allowed("s3://bucket/runs", ["s3://bucket/runs/ci"], makes_folder=True)
    assert not is_allowed("s3://bucket/real", ["s3://bucket/runs/ci"], makes_folder=True)


def test_a_url_stays_a_url_on_its_way(server, rl_harness, script):
    require("pyarrow")
    url, command = "s3://bucket/runs", script("remote_writer", "pyarrow", server.address)
    Path("other.toml").write_text(f'[tool.rl-harness]\nwritable = "{url}"', "utf-8")

    rl_harness("check", f"--fault={FAULT}", "--hold=1s", "--writable", url, "--", *command)

    assert "runs/dataset" in str(server.changes)
    assert config.load(Path("other.toml")).request.workload.writable == (url,)
    assert plan_of(FAULT, command=command, writable=url).workload.writable == (url,)


@pytest.mark.parametrize(
    ("tracker", "files"),
    [
        ("wandb", "wandb/offline-run-*/*.wandb"),
        ("mlflow", "mlruns/*/*/params/words"),
        ("comet_ml", "comet/*.zip"),
    ],
)
def test_a_tracker_logs_to_the_folder_of_the_run(tracker, files, server, training_check, script):
    require(tracker)
    command = script("tracked", tracker, f"http://{server.address}", "--token=hunter2")

    logs = Path(training_check(FAULT, command=command).log).with_name("trackers")

    assert list(logs.glob(files))
    assert not server.asked.is_set()
    kept = [path for path in logs.rglob("*") if path.is_file() and not path.is_symlink()]
    assert [path for path in kept if b"hunter2" in path.read_bytes()] == []

    subprocess.run(command, capture_output=True, timeout=200)

    assert server.asked.is_set()


def test_a_tracker_whose_variable_is_set_is_left_alone(server, training_check, script, monkeypatch):
    require("mlflow")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", url := f"http://{server.address}")

    result = training_check(FAULT, command=script("tracked", "mlflow", url), must_fire=False)

    assert "experiments/create" in server.changes[0]
    assert result.verdict == "inconclusive"
