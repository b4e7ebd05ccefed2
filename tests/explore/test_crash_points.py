"""From a log of file operations to saves, crash images, and the kill that strikes each point."""

import os

import pytest

from harness.core import operations as kinds
from harness.core.aiming import Aim
from harness.core.evidence import Evidence
from harness.core.faults import parse_fault
from harness.core.history import events
from harness.core.operations import Operation
from harness.core.plan import Plan
from harness.core.shapes import shape
from harness.explore import points
from harness.explore.crashes import Crashes
from harness.explore.outcomes import Restart, outcome_of
from harness.explore.saving import Log

OWN = f"{os.sep}own"


def own(path):
    return os.path.join("{run}", *path.split("/"))  # noqa: PTH118


class Story:
    """A run's operations. Each file is whole by the time of the next."""

    def __init__(self):
        self.log, self.steps, self._sizes = [], 0, {}

    def train(self):
        self.steps += 10
        return self

    def do(self, kind, path, target=None):
        paths = (each and own(each).replace("{run}", OWN) for each in (path, target))
        self.log.append(Operation(kind, *paths, self.steps, self.steps, sizes=self._sizes))
        self._sizes = {}
        return self

    def write(self, path, size=100):
        self.do(kinds.OPEN, path)
        self._sizes = {len(self.log) - 1: size}
        return self

    def ended(self):
        last = Operation(kinds.SYNC, os.devnull, t=self.steps, sizes=self._sizes)
        return Log([*self.log, last], OWN, range(len(self.log)))


def in_two_halves():
    """Each half is written whole, into a folder for each step. The newest two are kept."""
    story = Story().write("settings.json")
    for step in range(10, 60, 10):
        story.train().write("best.pt", 7).train().do(kinds.MAKE_FOLDER, f"step-{step}")
        for name, size in (("rank0", 100), ("rank1", 40)):
            story.write(f"step-{step}/{name}.tmp", size)
            story.do(kinds.RENAME, f"step-{step}/{name}.tmp", f"step-{step}/{name}.pt")
        for name in ("rank0.pt", "rank1.pt") * (step > 20):
            story.do(kinds.REMOVE, f"step-{step - 20}/{name}")
    return story.ended()


READ = {own("step-#/rank#.pt")}


def sizes_in(log, image):
    files = (entry for entry in image.values() if entry.version >= 0)
    return {e.path: log.size_of(e.version) if e.size is None else e.size for e in files}


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("/a/step_9/x.pt", "/a/step_10/x.pt"),
        ("/a/tmpab_d3fgh", "/a/tmpzzzzzzzz"),
        ("/a/.tmpzH0cgk", "/a/.tmpAbcdef"),
        ("/a/d/0a1bc3de4f", "/a/d/ffe3b0c442"),
        ("/a/reward=-3.50.ckpt", "/a/reward=12.25.ckpt"),
    ],
)
def test_the_same_file_of_two_saves_has_one_shape(one, other):
    assert shape(one) == shape(other) != shape(f"{one}.bak")


def test_only_what_a_restart_reads_is_a_checkpoint():
    roles = in_two_halves().roles(READ, are_observed=True)

    drafts = {own("step-#/rank#.tmp"): "read"}
    assert roles == {own("step-#/rank#.pt"): "read", **drafts, own("best.pt"): "unread"}


def test_a_file_that_is_written_at_every_step_does_not_join_the_saves_into_one():
    story = Story()
    for step in range(1, 10):
        story.train().write("status.json")
        if step % 3 == 0:
            story.write("agent.pt")
    for operation in story.log:
        operation.t /= 10_000

    assert [len(save.made) for save in story.ended().saves] == [1, 1, 2] * 3


def test_a_folder_belongs_to_the_save_that_fills_it_while_training_goes_on():
    story = Story()
    for step in range(1, 4):
        story.train().do(kinds.MAKE_FOLDER, f"step-{step}").train().write(f"step-{step}/rank0.pt")

    first = Crashes.of(story.ended(), READ).tried[0].point

    assert (first.verb, first.path) == ("open", own("step-2/rank0.pt"))


def test_the_second_save_is_tried_and_the_first_that_removes_an_older_one():
    log = in_two_halves()

    tried = [min(save.made.values()) for save in points.saves_to_try(log, READ)]

    assert tried == [own("step-20/rank0.pt"), own("step-30/rank0.pt")]
    assert [each.point.verb for each in Crashes.of(log, READ).tried[8:]] == ["remove", "remove"]


def test_an_image_has_the_files_as_a_kill_would_leave_them():
    log = in_two_halves()
    every = points.points_of(log, points.saves_to_try(log, READ)[0])
    before = {own(path): size for path, size in [("settings.json", 100), ("best.pt", 7)]}
    before.update({own("step-10/rank0.pt"): 100, own("step-10/rank1.pt"): 40})

    images = [sizes_in(log, point.image(log)) for point in every]

    assert all(image.items() >= before.items() for image in images)
    new = [{path[-9:]: n for path, n in image.items() if path not in before} for image in images]
    first = [{}, {"rank0.tmp": 0}, {"rank0.tmp": 50}, {"rank0.tmp": 100}]
    whole = {f"{os.sep}rank0.pt": 100}
    second = [{}, {"rank1.tmp": 0}, {"rank1.tmp": 20}, {"rank1.tmp": 40}]
    assert new == first + [{**whole, **each} for each in second]


def struck_at(log, text):
    """The place in the log at which this fault strikes, or opens the file that it tears."""
    fault = parse_fault(text)
    aim = Aim(fault, lambda path: kinds.matches(path, fault.path))
    for save in log.all_saves:
        for place in save.places:
            operation = log.operations[place]
            if aim.counts(operation):
                is_met = aim.meets(operation, save.number)
                if is_met or (aim.is_due and fault.before is None):
                    return place
    return None


def test_each_points_fault_strikes_at_that_point():
    log = in_two_halves()
    every = [p for save in points.saves_to_try(log, READ) for p in points.points_of(log, save)]

    faults = {point: points.fault_at(log, point, "/elsewhere") for point in every}

    for point, fault in faults.items():
        assert struck_at(log, fault) == (point.cut[0] if point.cut else point.place)
    named = {fault.replace(os.sep, "/") for fault in faults.values()}
    assert "kill:on=save,at=2,offset=20,path=step-*/rank1.tmp" in named
    assert "kill:on=save,before=removal,path=step-*/rank1.pt" in named


def test_a_fault_has_no_date_that_another_start_would_lack():
    story = Story().do(kinds.MAKE_FOLDER, "seed7/2026-12-31")
    for step in range(1, 6):
        story.train().write(f"seed7/2026-12-31/at0215_{step}.pt")
    log = story.ended()

    fault = points.fault_at(log, points.points_of(log, log.saves[1])[-1], "/elsewhere")

    assert fault.replace(os.sep, "/").endswith(",at=2,offset=50,path=seed7/*-*-*/at*_*.pt")


def restart_on(image, *read, verdict="passed"):
    told = events.Read([own(path).replace("{run}", OWN) for path in read])
    history = [events.Run(Plan.of(name="restart")), told, events.Verdict(verdict, "its reason")]
    return Restart(image, Evidence.of(history), OWN)


def in_a_draft_folder():
    story = Story()
    for step in range(1, 5):
        story.train().do(kinds.MAKE_FOLDER, "draft").write("draft/a").write("draft/b")
        story.do(kinds.RENAME, "draft", f"step-{step}")
    return story.ended()


@pytest.mark.parametrize(
    ("read", "alike"), [([], 7), (["draft"], 7), (["draft/b"], 1), (["draft/a"], 3)]
)
def test_one_trial_stands_for_the_points_that_differ_only_in_what_it_did_not_read(read, alike):
    log = in_a_draft_folder()
    save = log.saves[1]
    images = [point.image(log) for point in points.points_of(log, save)]

    last = restart_on(images[-1], "step-1/a", *read)

    assert sum(last.stands_for(image, log.drafts_of(save)) for image in images) == alike
    assert not restart_on(images[0]).stands_for(images[-1], [])


@pytest.mark.parametrize(
    ("read", "outcome"),
    [
        ("step-3/a step-3/b", "resumes"),
        ("step-2/a step-2/b", "resumes"),
        ("step-3/a step-2/a step-2/b", "resumes"),
        ("step-3/a step-2/b", "mixes two saves"),
        ("step-3/a", "mixes two saves"),
        ("step-1/a step-1/b", "loses a whole checkpoint"),
        ("", "starts from scratch"),
    ],
)
def test_a_restart_that_trains_is_judged_by_the_files_that_it_read_last(read, outcome):
    log = in_a_draft_folder()
    save = log.saves[2]
    image = log.image(save.places[-1] + 1)
    whole = restart_on(image, "step-3/a", "step-3/b")

    found = outcome_of(restart_on(image, *read.split()), whole, whole.evidence, log, save)

    assert found[0] == outcome


@pytest.mark.parametrize(("new", "outcome"), [(True, "starts from scratch"), (False, "resumes")])
def test_a_restart_that_reads_its_files_and_loads_nothing_has_not_resumed(new, outcome):
    log = in_a_draft_folder()
    save = log.saves[2]
    restart = restart_on(log.image(save.places[-1] + 1), "step-3/a", "step-3/b")
    parts = {"weights": events.Part(digest="its own")}
    restart.evidence.add(events.State("1/1", "net", "start", 1, "torch", parts, new=new))

    assert outcome_of(restart, restart, restart.evidence, log, save)[0] == outcome


def test_a_file_that_is_read_of_every_checkpoint_mixes_none():
    log = in_a_draft_folder()
    save = log.saves[2]
    image = log.image(save.places[-1] + 1)
    restart = restart_on(image, "step-3/a", "step-2/a", "step-3/b")

    assert outcome_of(restart, restart, restart.evidence, log, save)[0] == "resumes"


def test_of_two_thousand_shards_a_few_are_tried_and_all_are_counted():
    story = Story()
    for _ in range(3):
        story.train()
        for shard in range(2000):
            story.write(f"shard{shard}.bin")

    crashes = Crashes.of(story.ended(), {own("shard#.bin")})

    assert (len(crashes.tried), len(crashes.waiting())) == (5999, 9)


@pytest.mark.parametrize(
    ("synced", "now", "kept"), [(False, 11, {0: 0}), (True, 11, {}), (False, 50, {})]
)
def test_a_power_cut_takes_what_is_neither_synced_nor_old(synced, now, kept):
    story = Story().train().write("a.tmp")
    if synced:
        story.do(kinds.SYNC, "a.tmp")
    story.do(kinds.RENAME, "a.tmp", "a.pt")

    assert kinds.durable_sizes(story.log, [0], now) == kept


@pytest.mark.parametrize(
    ("pattern", "found"),
    [
        ("*.pt", True),
        ("step-*", True),
        ("./step-1/a.pt", True),
        ("/x/*/a.pt", True),
        ("tep-1", False),
    ],
)
def test_a_pattern_names_a_file_or_its_folder_by_any_end_of_the_path(pattern, found):
    assert kinds.matches("/x/step-1/a.pt", pattern) == found


@pytest.mark.parametrize(("mapped", "struck"), [(False, "buffer"), (True, "weights")])
def test_the_real_kill_is_not_aimed_at_a_file_that_may_be_written_through_memory(mapped, struck):
    story = Story()
    for _ in range(4):
        story.train().write("weights", 100).write("buffer", 9000).log[-1].may_be_mapped = mapped
    log = story.ended()
    crashes = Crashes.of(log, {own("weights"), own("buffer")})

    crashes.plan_kills(log, OWN)

    assert [kill.fault.rpartition("=")[2] for kill in crashes.kills] == [struck]
