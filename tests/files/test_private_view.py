"""In a private view, a script finds the files as usual, and the real ones stay as they were."""

import json
import os
import socket
import subprocess
import sys

import pytest

BOTH = ["private-view:root", "private-view:ordinary"]
pytestmark = pytest.mark.parametrize("host", BOTH, indirect=True)


def attempts(host, codes, before=(), **options):
    words = host.sample("attempts"), json.dumps(codes), json.dumps(options)
    status, said = host.run(*before, *words)
    assert status == 0, said
    return json.loads(said)


def furnish(host):
    project, store = host.project, host.store
    names = ["results.csv", "config.json", "ckpt/1.pt", "ckpt/deep/2.pt", "one/a", "two/b"]
    names += ["logs/0.log", "trash/x/y", "mounted/top.txt", "mounted/other.txt"]
    names += ["mounted/folder/file", "mounted/trash/file", "mounted/disk/hidden"]
    stored = [
        "model.pt",
        "best.pt",
        "old/a/b",
        "team/run/ckpt.pt",
        "team/run/theirs.pt",
        "closed/x",
    ]
    files = [*(project / name for name in names), *(store / name for name in stored)]
    (project / "linked").symlink_to(store)
    host.give({path: f"real {path.name}" for path in [*files, host.home / "notes.txt"]})
    (store / "closed").chmod(0o555)
    if os.geteuid() == 0:
        # As on a cluster: they are a colleague's, and ours to change through a second group.
        for path in [store / "team", *(store / "team").rglob("*")]:
            os.chown(path, 54000, 54322)
            path.chmod(0o2775 if path.is_dir() else 0o664)


def test_every_change_works_as_on_the_real_files_and_reaches_none(host):
    furnish(host)
    mount = host.sample("with_a_mount"), host.project / "mounted/disk"
    script, own = host.sample("operations"), host.out / "view/control/run"
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(host.store / "socket"))
        (host.store / "socket").chmod(0o777)
        server.listen()
        before = host.digest()
        words = [sys.executable, str(script), str(host.root), "{run}/seen.json"]

        ends = attempts(host, {"view": f"subprocess.run({words}, check=True)"}, before=mount)

        assert ends == {"view": "passed"}
        assert host.digest() == before
        assert host.run(*mount, script, host.root, own / "real.json") == (0, "")
    seen, real = (json.loads((own / f"{name}.json").read_text()) for name in ("seen", "real"))
    assert seen.pop("everything") == (files := real.pop("everything"))
    assert seen == real
    assert files["project/ckpt.older/deep/2.pt"] == "real 2.pt"
    assert real["move_to_another_disk"] == "EXDEV"
    assert host.kept("control", host.project / "results.csv").read_text() == "new"


def test_only_what_is_writable_is_really_changed(host):
    host.give({host.store / "old": "real", host.project / "results.csv": "real"})
    code = (
        f"Path({str(host.store)!r}, 'old').unlink(); Path({str(host.store)!r}, 'new').touch()\n"
        "os.mkdir('made'); Path('made/file').write_text('new'); Path('other').touch()\n"
        "Path('draft').write_text('new'); os.replace('draft', 'results.csv')"
    )

    ends = attempts(host, {"w": code}, writable=[str(host.store), "made", "results.csv"])

    assert ends == {"w": "passed"}
    assert [path.name for path in host.store.iterdir()] == ["new"]
    assert [(host.project / name).read_text() for name in ("made/file", "results.csv")] == [
        "new"
    ] * 2
    assert not (host.project / "other").exists()


def test_a_real_file_in_shared_memory_stops_the_run(host, tmp_path):
    real = f"/dev/shm/{os.urandom(8).hex()}"
    assert host.run("-c", f"open({real!r}, 'w').write('real')") == (0, "")
    try:
        codes = {mode: f"open({real!r}, {mode!r})" for mode in ("w", "r+")}
        ends = attempts(host, codes)
        assert [f"changed {real}, which was there" in end for end in ends.values()] == [True, True]
        assert subprocess.check_output(["cat", real]) == b"real"
    finally:
        os.unlink(real)  # noqa: PTH108


def test_memory_that_another_program_shares_may_be_attached(host):
    real = f"/dev/shm/{os.urandom(8).hex()}"
    keep = f"import subprocess, sys; kept = open({real!r}, 'w+'); subprocess.run(sys.argv[1:])"
    try:
        ends = attempts(host, {"shm": f"open({real!r}, 'r+')"}, ["-c", keep, sys.executable])
    finally:
        os.unlink(real)  # noqa: PTH108
    assert ends == {"shm": "passed"}


def test_caches_are_built_once_and_checkpoints_among_them_are_not_shared(host):
    code = (
        "cache = Path.home() / '.cache'\n"
        "for name in ('triton/kernel', 'some-tool/model', 'mine/ckpt.pt'):\n"
        "    print(name, (cache / name).exists())\n"
        "    (cache / name).parent.mkdir(parents=True, exist_ok=True)\n"
        "(cache / 'some-tool/model').touch()\n"
        "import gymnasium, time; env = gymnasium.make('CartPole-v1'); env.reset(); env.step(0)\n"
        "time.sleep(0.5); (cache / 'triton/kernel').touch(); (cache / 'mine/ckpt.pt').touch()"
    )
    before = host.digest()

    host.harness("check", "--fault=raise:at=5", script=["runs_code", code])

    [log] = host.out.glob("*/raise-at-5/output.log")
    found = ["triton/kernel True", "some-tool/model True", "mine/ckpt.pt False"]
    assert log.read_text().splitlines()[:3] == found
    assert host.digest() == before
    assert not list(host.out.glob("*/.caches*"))
