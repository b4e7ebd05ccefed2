"""Each remedy is pasted into a script that has the fault. The finding goes, and no other comes."""

import shlex
import sys

import pytest

from harness.explore.findings import WATCHDOG

TORN = "kill:on=save,at=3,offset=1kB"
KILLED = "kill:target=driver,at=5,after=save"
WRITE = """\
    with open("draft", "wb") as file:
        pickle.dump(state, file)
    os.replace("draft", "agent.pkl")
"""
IN_PLACE = '    Path(f"agent{step:06}.pkl").write_bytes(pickle.dumps(state))\n'
READ = "        state = pickle.loads(path.read_bytes())\n"
posix = pytest.mark.skipif(sys.platform == "win32", reason="Windows has no SIGTERM to handle")


def test_write_and_rename(script):
    broken = script("plain", {WRITE: WRITE.replace("draft", "agent.pkl").rpartition("    os.")[0]})
    places = f"written at {broken.line_of('with open')}, and read at {broken.line_of('loads')}"

    broken.is_mended(TORN, "rename it when it is whole", places, "os.fsync")


def test_a_script_that_renames_is_told_to_pass_over_unfinished_folders(script):
    write = """\
    os.mkdir(f"agent{step:06}")
    for name in state:
        Path("draft").write_bytes(pickle.dumps([state[name], bytes(2000)]))
        os.replace("draft", f"agent{step:06}/{name}.pkl")
"""
    read = """\
        names = ("weights", "step")
        state = {x: pickle.loads((path / f"{x}.pkl").read_bytes())[0] for x in names}
"""
    broken = script("plain", {WRITE: write, READ: read, "agent*.pkl": "agent*"})

    advice = broken.is_mended("kill:on=save,at=3,offset=6kB", "pass over", "step.pkl")

    assert "rename" not in advice


@pytest.mark.parametrize(("before", "mixes"), [("rename", False), ("rename2", True)])
def test_files_that_are_replaced_one_by_one_are_to_be_put_together(script, before, mixes):
    write = """\
    for name in state:
        Path("draft").write_bytes(pickle.dumps(state[name]))
        os.replace("draft", f"agent_{name}.pkl")
"""
    read = """\
        names = ("weights", "step")
        state = {x: pickle.loads(Path(f"agent_{x}.pkl").read_bytes()) for x in names}
"""
    split = script("plain", {WRITE: write, READ: read})

    result = split.check(f"kill:on=save,at=3,before={before}")

    [check] = [each for each in result.checks if each["name"] == "checkpoint"]
    assert check["status"] == ("warning" if mixes else "passed"), result
    assert ("agent_weights.pkl of the save that was cut off" in check["reason"]) is mixes
    assert ["in one file" in remedy["text"] for remedy in result.remedies] == [True] * mixes


def test_remove_the_old_one_last(script):
    removal = '    for old in Path().glob("agent*.pkl"): old.unlink()\n'
    broken = script("plain", {WRITE: removal + WRITE.replace('"agent.pkl"', 'f"agent{step}.pkl"')})

    broken.is_mended(TORN, "remove the old checkpoint last")


def test_fall_back_to_the_one_before(script):
    forgiving = f"        try:\n    {READ}        except Exception:\n            break\n"

    script("plain", {WRITE: IN_PLACE, READ: forgiving}).is_mended(TORN, "fall back")


def test_do_not_resume_from_a_draft(script):
    write = WRITE.replace('"draft"', 'f"agent{step:06}.tmp"')
    write = write.replace('"agent.pkl"', 'f"agent{step:06}.pkl"')

    script("plain", {WRITE: write, "agent*.pkl": "agent*"}).is_mended(TORN, "from a draft")


@pytest.mark.skipif(sys.platform != "linux", reason="it takes a private view")
def test_a_script_that_renames_is_told_to_sync(script):
    script("plain").is_mended("power-cut:at=5,after=save", "sync each", 'sync_to_disk("draft")')


def test_choose_the_newest_by_its_time(script):
    broken = script("plain", {WRITE: IN_PLACE.replace(":06", ""), "% 20": "% 40"})

    broken.is_mended("kill:target=driver,at=90,after=save", "by its time")


def test_give_the_scripts_own_flag(script):
    options = """\
import argparse
parser = argparse.ArgumentParser()
parser.add_argument("-c", "--continue-from")
args = parser.parse_known_args()[0]
"""
    loop = 'for path in sorted(Path().glob("agent*.pkl"))[-1:]:'
    changes = {"import os\n": f"import os\n{options}", WRITE: IN_PLACE}
    broken = script(
        "plain", {**changes, loop: "if path := args.continue_from:", "path.r": "Path(path).r"}
    )

    [remedy] = broken.check(KILLED).remedies
    option = shlex.split(remedy["text"].partition("here give ")[2])[0]

    assert option.replace("\\", "/") == '--resume=--continue-from "{newest:{run}/agent*.pkl}"'
    assert broken.check(KILLED, resume=option.partition("=")[2]).verdict == "recovered"


def test_a_script_that_never_loads_gets_a_resume(script):
    load = f'    for path in sorted(Path().glob("agent*.pkl"))[-1:]:\n{READ}'
    load += '        return state["weights"], state["step"]\n'

    script("plain", {load: "", WRITE: IN_PLACE}).is_mended(KILLED, "never loads")


def test_lost_variables_and_generators_are_kept_by_their_own_names(script):
    broken = script(
        "plain",
        {
            "    weights, done =": "    rate = 1.0\n    weights, done =",
            "weights + 1 / step": "weights + (rate := rate * 0.99)",
        },
    )

    broken.is_mended(KILLED, f"rate (set at {broken.line_of('rate = 1.0')})")


@pytest.mark.parametrize("opening", ["with np.load(path) as state:", "state = np.load(path)"])
def test_a_script_that_saves_named_arrays_gets_further_keywords(script, opening):
    returning = 'saved = state["weights"], int(state["step"])'
    read = f"        {opening}\n        {'    ' * opening.endswith(':')}{returning}\n"
    changes = {
        WRITE: '    np.savez("draft", **state)\n    os.replace("draft.npz", "agent.npz")\n',
        "agent*.pkl": "agent*.npz",
        READ: read,
        'return state["weights"], state["step"]': "return saved",
        "def save(": "tuning = {'rate': 1.0}\n\n\ndef save(",
        "weights + 1 / step": "weights + tuning['rate']\n        tuning['rate'] *= 0.999",
    }

    script("plain", changes).is_mended(KILLED, "kept_rate=")


def test_a_watchdog_turns_a_hang_into_a_restart(script):
    hanging, fault = script("plain"), "block:on=update,at=5,after=save"
    assert hanging.check(fault, deadline="8s").verdict == "stalled"
    pasted = f"    {WATCHDOG.splitlines()[-1]}\n        time.sleep"

    watched = script(
        "plain", {"import os": "import faulthandler, os", "        time.sleep": pasted}
    )

    assert watched.check(fault, deadline=None).verdict == "recovered"


def test_the_best_score_is_kept(script):
    scoring = """\
        if step % 7 == 0 and (score := min(step, 60 - step)) > best:
            best = score
            np.save("best.npy", weights)
        if step % 20"""
    changes = {
        "    weights, done =": "    best = -10**6\n    weights, done =",
        "        if step % 20": scoring,
    }

    script("plain", changes).is_mended("kill:target=driver,at=70", "best (set at")


def test_a_generator_is_restored_after_it_is_seeded(script):
    seeded = "done = load()\n    np.random.seed(0)"
    broken = script("plain", {"done = load()": seeded, "1 / step": "np.random.rand()"})

    broken.is_mended(KILLED, "numpy's generator")


@posix
def test_save_on_notice(script):
    script("plain").is_mended("preempt:at=30", "sys.exit(143)")


@posix
def test_exit_with_an_error_after_the_notice(script):
    handler = "import signal, sys\ntold = []\nsignal.signal(15, lambda *_: told.append(1))\n"
    leaving = "        if told:\n            save(weights, step)\n            sys.exit()\n"
    changes = {
        "import os\n": f"import os\n{handler}",
        "        if step %": f"{leaving}        if step %",
    }

    assert "notices" not in script("plain", changes).is_mended("preempt:at=30", "sys.exit(143)")
