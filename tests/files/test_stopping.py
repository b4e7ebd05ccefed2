"""With no private view, a run is stopped before it changes a real file."""

import json
import sys

import pytest

HOSTS = ["stop-any-writer:root", "stop-any-writer:ordinary", "stop-python-writers:ordinary"]
pytestmark = pytest.mark.parametrize("host", HOSTS, indirect=True)

#: Each piece of code, and what the message must say of which path.
BY_PYTHON = {
    "write": ("open('results.csv', 'w')", "changed", "results.csv"),
    "append": ("open('ckpt/../results.csv', 'a')", "changed", "results.csv"),
    "truncate": ("os.truncate('ckpt/1.pt', 0)", "changed", "ckpt/1.pt"),
    "prune": ("shutil.rmtree('ckpt')", "removed", "ckpt/1.pt"),
    "move": ("os.rename('ckpt', 'old')", "moved", "ckpt"),
    "replace": (
        "open('a.log', 'w').close(); os.replace('a.log', 'results.csv')",
        "changed",
        "results.csv",
    ),
    "link": ("os.link('ckpt/1.pt', r'{run}/mine')", "made a hard link to", "ckpt/1.pt"),
    "save": ("open('ckpt/2.pt', 'wb')", "saved to", "ckpt/2.pt"),
    "move-out": (
        "os.mkdir(d := r'{run}/d'); open(d + '/w.pt', 'w').close(); os.rename(d, 'd')",
        "saved to",
        "d/w.pt",
    ),
    "database": ("import sqlite3; sqlite3.connect('results.csv')", "changed", "results.csv"),
    "child": (
        "subprocess.run([sys.executable, '-c', 'import os; os.remove(\"results.csv\")'])",
        "removed",
        "results.csv",
    ),
    "caught": ("try: os.remove('results.csv')\nexcept OSError: pass", "removed", "results.csv"),
}
THROUGH_LINKS = {
    "symlink": (
        "os.symlink(os.path.abspath('ckpt'), '{run}/c'); open('{run}/c/1.pt', 'w')",
        "changed",
        "ckpt/1.pt",
    ),
    "descriptor": (
        "os.open('1.pt', os.O_WRONLY, dir_fd=os.open('ckpt', 0))",
        "changed",
        "ckpt/1.pt",
    ),
}
BY_OTHERS = {
    "shell": ("os.system('echo > results.csv')", "changed", "results.csv"),
    "rm": ("os.system('rm -rf ckpt')", "removed", "ckpt/1.pt"),
    "compiled": (
        "import ctypes; ctypes.CDLL(None).fopen(b'ckpt/1.pt', b'w')",
        "changed",
        "ckpt/1.pt",
    ),
}
HARMLESS = """
os.makedirs('ckpt', exist_ok=True); os.makedirs('logs/today')
Path('logs/today/progress.csv').write_text('1'); Path('logs/config.json').write_text('{}')
tempfile.mkstemp(); open(os.devnull, 'w'); Path(r'{run}', 'model.pt').touch(); import helper
for fails in (lambda: open('ckpt/1.pt', 'x'), lambda: os.remove('absent')):
    try: fails()
    except OSError: pass
import multiprocessing; multiprocessing.Lock()
"""


def attempts(host, codes, **options):
    status, said = host.run(host.sample("attempts"), json.dumps(codes), json.dumps(options))
    assert status == 0, said
    return json.loads(said)


@pytest.fixture(autouse=True)
def _real_files(host):
    host.give({host.project / name: "1" for name in ("results.csv", "ckpt/1.pt", "helper.py")})


def test_each_change_stops_the_run_first_and_is_named(host):
    cases = {**BY_PYTHON, **(THROUGH_LINKS if sys.platform != "win32" else {})}
    cases.update(BY_OTHERS if host.protection == "stop-any-writer" else {})
    before = host.digest()

    ends = attempts(host, {name: case[0] for name, case in cases.items()})

    assert host.digest() == before
    for name, (_, verb, path) in cases.items():
        assert f"stopped before the script {verb} {host.project / path}," in ends[name]
        assert all(way in ends[name] for way in ("{run}", "--cwd", "--writable"))


def test_logs_and_new_folders_are_allowed_and_end_in_the_runs_folder(host):
    before = host.digest()

    ends = attempts(host, {"logs": f"sys.path.insert(0, os.getcwd()){HARMLESS}"})

    assert ends == {"logs": "passed"}
    assert host.digest() == before
    assert host.kept("control", host.project / "logs/today/progress.csv").read_text() == "1"


def test_writable_allows_a_real_change_there_alone(host):
    codes = {"inside": "os.remove('ckpt/1.pt')", "beside": "os.remove('results.csv')"}

    ends = attempts(host, codes, writable="ckpt")

    assert ends["inside"] == "passed"
    assert "was stopped" in ends["beside"]
    assert not (host.project / "ckpt/1.pt").exists()
    assert (host.project / "results.csv").exists()
