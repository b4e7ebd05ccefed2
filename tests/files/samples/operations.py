"""Changes files in each way that an overlay finds hard, and prints what came of it.

`operations.py ROOT REPORT`. Run on real files and in a private view, it must print the same.
"""

import ctypes
import errno
import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(sys.argv[1])
HOME, STORE = ROOT / "home", ROOT / "store"


def write_over():
    Path("results.csv").write_text("new")


def append_through_a_link():
    with Path("linked/model.pt").open("a") as file:
        file.write(" and more")


def rename_a_folder_that_was_there():
    Path("ckpt").rename("ckpt.old")


def rename_it_again_and_put_another_in_its_place():
    Path("ckpt.old").rename("ckpt.older")
    Path("ckpt").mkdir()


def rename_over_a_folder_that_is_not_empty():
    Path("ckpt.older").rename(STORE)


def exchange_two_folders():
    assert ctypes.CDLL(None).renameat2(-100, b"one", -100, b"two", 2) == 0


def move_from_the_temporary_folder():
    folder = Path(tempfile.mkdtemp())
    with (folder / "weights").open("w") as still_open:
        folder.rename(HOME / "moved")
        still_open.write("written after the move")


def move_to_and_from_the_runs_own_folder():
    own = Path(sys.argv[2]).parent
    (HOME / "notes.txt").rename(own / "notes.txt")
    (own / "notes.txt").write_text("changed")
    (own / "notes.txt").rename(STORE / "notes.txt")


def write_through_a_hard_link():
    os.link(STORE / "best.pt", "best.pt")
    Path("best.pt").write_text("through the link")


def remove_a_tree():
    shutil.rmtree(STORE / "old")


def change_times_and_modes():
    os.utime("config.json", (1, 1))
    Path("config.json").chmod(0o600)
    return Path("config.json").stat().st_mtime


def use_other_programs():
    subprocess.run("echo shell > shell.txt; mv logs logs.1; rm -r trash", shell=True, check=True)


def write_in_a_team_folder():
    (STORE / "team/run/ckpt.pt").write_text("mine")
    (STORE / "team/run/new").mkdir()
    (STORE / "team/run/theirs.pt").unlink()


def write_where_it_is_forbidden():
    (STORE / "closed/file").write_text("no")


def write_beside_a_mount():
    Path("mounted/top.txt").write_text("new")
    Path("mounted/other.txt").unlink()
    Path("mounted/folder").rename("mounted/renamed")
    shutil.rmtree("mounted/trash")
    Path("mounted/disk/file").write_text("new")


def move_to_another_disk():
    Path("mounted/top.txt").rename("mounted/disk/top.txt")


def talk_to_a_server():
    with socket.socket(socket.AF_UNIX) as line:
        line.connect(str(STORE / "socket"))


def share_memory():
    from multiprocessing import Lock, shared_memory

    block = shared_memory.SharedMemory(create=True, size=8)
    with Lock():
        block.close()
        block.unlink()


def be_who_we_were():
    return os.getuid(), os.getgid(), Path.cwd().name


def everything():
    found = {}
    for top, folders, names in os.walk(ROOT):
        folders[:] = [name for name in folders if name != "rl-harness-runs"]
        for path in (Path(top, name) for name in folders + names):
            found[str(path.relative_to(ROOT))] = path.read_text() if path.is_file() else None
    return found


outcomes = {}
for name, operation in list(globals().items()):
    if getattr(operation, "__module__", None) == __name__:
        try:
            outcomes[name] = operation()
        except OSError as error:
            outcomes[name] = errno.errorcode[error.errno]
Path(sys.argv[2]).write_text(json.dumps(outcomes))
