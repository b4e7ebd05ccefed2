"""Patches for scripts as people write them, made from a short history and never run."""

import ast
import importlib.util
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from harness.advice.parts import as_python
from harness.core.evidence import Evidence
from harness.core.history import events
from harness.core.plan import Plan
from harness.run.client.remedies import remedies_for
from tests.advice.conftest import pasted

CORPUS = Path(__file__).parents[1] / "corpus" / "scripts"


def advice_for(path, problem=None, lost=(), writes="torch.save(", reads="torch.load(", more=()):
    """For a run in which the first lines with these words saved and loaded."""
    lines = path.read_text("utf-8-sig").splitlines()
    write, read = (
        next((f"{path}:{n}" for n, line in enumerate(lines, 1) if words and words in line), None)
        for words in (writes, reads)
    )
    history = [
        events.Run(Plan.of(name="story", faults=["kill"], command=["python", str(path)])),
        *more,
        events.State("a", "b", "start", 1, "torch"),
        events.Writing("1", "/a.pt", 1, write, "torch"),
        events.Saved("1", ["/a.pt"]),
        events.Fired(0, "it was killed"),
        *[events.Loading("/a.pt", 2, read, "torch")] * bool(read),
    ]
    for time, event in enumerate(history):
        event.t = time
    losses = [{"name": name, "before": 1, "after": 0, "framework": "torch"} for name in lost]
    checks = [{"problem": problem, "reason": ""}] * bool(problem)
    figures = {"lost": losses, "preemption": {"saved": False}}
    [remedy] = remedies_for(Evidence.of(history), events.Verdict("regressed", "", checks, figures))
    return remedy


@pytest.fixture
def written(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(text, **options):
        (path := tmp_path / "train.py").write_bytes(textwrap.dedent(text).encode(**options))
        return path

    return write


def mended(path, *args, **options):
    return pasted(path.read_text("utf-8"), advice_for(path, *args, **options)["text"])


def test_statements_that_share_a_line_are_split(written):
    path = written("""\
        import torch
        for n in range(9):
            if n % 3 == 0: print("é"); torch.save(n, "a.pt"); print(n)  # Often.
        torch.load("a.pt")
        """)

    assert mended(path, "torn").endswith("""\
for n in range(9):
    if n % 3 == 0:
        print("é")
        with written_whole("a.pt") as draft:
            torch.save(n, draft)
        print(n)  # Often.
torch.load("a.pt")
""")


def test_a_bare_state_dict_loads_without_what_was_added_to_it(written):
    path = written("""\
        import torch
        class Agent:
            def __init__(self):
                self.opt = torch.optim.SGD(self.net.parameters())
        agent = Agent()
        agent.net.load_state_dict(torch.load("a.pt"))
        torch.save(agent.net.state_dict(), "a.pt")
        """)

    assert mended(path, lost=["optimizer"]).endswith("""\
state_2 = torch.load("a.pt")
if "opt" in state_2:
    agent.opt.load_state_dict(state_2.pop("opt"))
agent.net.load_state_dict(state_2)
state = agent.net.state_dict()
state["opt"] = agent.opt.state_dict()
torch.save(state, "a.pt")
""")


def test_what_is_saved_already_is_only_restored_and_once_it_is_made(written):
    path = written("""\
        import torch
        old = torch.load("a.pt")
        opt = torch.optim.Adam(net.parameters())
        torch.save({"moments": opt.state_dict()}, "a.pt")
        """)

    assert mended(path, lost=["optimizer"]).endswith("""\
if "moments" in old:
    resumed["moments"] = old["moments"]
opt = torch.optim.Adam(net.parameters())
if "moments" in resumed:
    opt.load_state_dict(resumed.pop("moments"))
torch.save({"moments": opt.state_dict()}, "a.pt")
""")


def test_where_no_patch_fits_the_example_has_the_scripts_names(written):
    path = written("""\
        net, = torch.load("a.pt")
        opt = torch.optim.Adam(net.parameters())
        torch.save((net,), "a.pt")
        """)

    remedy = advice_for(path, lost=["optimizer"])

    assert remedy["patch"] is None
    assert "opt (set at train.py:2)" in remedy["text"]
    assert "written at train.py:3 (by torch), and read at train.py:1" in remedy["text"]
    assert 'opt.load_state_dict(state["opt"])' in remedy["text"]


def test_a_file_that_cannot_be_parsed_still_gets_advice(written):
    remedy = advice_for(written('torch.save(1, "a.pt")\ntorch.load("a.pt"\n'), "torn")

    assert remedy["patch"] is None
    assert "with written_whole(path) as draft" in remedy["text"]


def test_a_key_beside_a_changed_line_is_masked(written):
    key = "9f8e7d6c5b4a39281706f5e4d3c2b1a0deadbeef"
    path = written(f"""\
        import os, torch
        os.environ["WANDB_API_KEY"] = "{key}"
        torch.save(torch.load("a.pt"), "a.pt")
        """)

    told = str(advice_for(path, "torn"))

    assert ("WANDB_API_KEY" in told, key in told) == (True, False)


@pytest.mark.skipif(not shutil.which("patch"), reason="there is no patch program here")
def test_the_patch_program_takes_the_advice_as_it_is_shown(written):
    path = written((Path(__file__).parents[2] / "examples/tutorial/train.py").read_text("utf-8"))
    text, expected = advice_for(path, "torn")["text"], mended(path, "torn")

    subprocess.run(["patch", "-p0"], input=f"{text}\n".encode(), check=True)

    assert path.read_text("utf-8") == expected


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no SIGTERM to handle")
@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_a_worker_still_ends_when_it_is_told_to(written, method):
    path = written(f"""\
        import multiprocessing, time
        def work(ready):
            ready.send(True)
            time.sleep(20)
        def train():
            while True:
                torch.save(1, "a.pt")
        if __name__ == "__main__":
            here, there = multiprocessing.Pipe()
            worker = multiprocessing.get_context("{method}").Process(target=work, args=[there])
            worker.start(), here.recv(), worker.terminate(), worker.join()
            print(worker.exitcode)
        """)
    path.write_text(mended(path, "notice"), "utf-8")

    assert subprocess.check_output([sys.executable, path]).strip() == b"-15"


@pytest.mark.trainers
@pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="torch is not installed")
@pytest.mark.skipif(sys.platform != "linux", reason="ranks are tested on Linux alone")
def test_all_ranks_save_and_leave_together_when_one_gets_the_notice(written):
    path = written("""\
        import os, sys, torch
        rank = int(sys.argv[1])
        torch.distributed.init_process_group(
            "gloo", f"file://{os.getcwd()}/group", rank=rank, world_size=2
        )
        for step in range(1, 50):
            torch.distributed.barrier()
            if (rank, step) == (1, 7):
                os.kill(os.getpid(), 15)
            if rank == 0:
                if step % 100 == 0:
                    torch.save(step, "step.pt")
                    print(step)
        """)
    more = [events.SetUp("script"), events.Joined("runner", "script", pid=1, rank=1)]
    path.write_text(mended(path, "notice", more=more), "utf-8")

    ranks = [subprocess.Popen([sys.executable, path, n], stdout=subprocess.PIPE) for n in "01"]

    ends = [(each.communicate()[0].split()[-1:], each.returncode) for each in ranks]
    assert (ends[0], ends[1][1]) == (([b"7"], 143), 143)


@pytest.mark.parametrize("problem", ["torn", "resume", "notice", None])
def test_a_save_with_no_line_of_the_script_on_its_stack_still_gets_advice(written, problem):
    path = written("""\
        import glob, torch
        for old in sorted(glob.glob("step-*"))[-1:]:
            torch.load(old + "/a.pt")
        """)
    saves = [events.Writing(f"{n}", f"/step-{n}/a.pt", 1) for n in (8, 9)]
    saves.insert(1, events.Saved("8", ["/step-8/a.pt", "/step-8/b.pt"]))
    saves.insert(1, events.Writing("8", "/step-8/b.pt", 1))

    remedy = advice_for(path, problem, ["optimizer"] * (not problem), writes=None, more=saves)

    assert remedy["text"]
    assert ("b.pt" in (remedy["patch"] or "")) == (problem in ("torn", "resume"))


def test_any_patch_for_any_script_of_the_corpus_is_python():
    kinds = [("torn", ()), ("notice", ()), ("resume", ()), (None, ["optimizer"])]
    made = 0
    for path in CORPUS.glob("*.py"):
        for problem, lost in kinds * ("torch.save(" in path.read_text("utf-8")):
            remedy = advice_for(path, problem, lost)
            if remedy["patch"]:
                made += bool(ast.parse(pasted(path.read_text("utf-8"), remedy["text"])))
    assert made > 3


@pytest.mark.parametrize(
    ("name", "spelt"),
    [("net.0.weight.requires_grad", "net[0].weight.requires_grad"), ("x['a.0'].1", "x['a.0'][1]")],
)
def test_a_layer_is_named_as_a_script_has_to_name_it(name, spelt):
    assert as_python(name) == spelt
