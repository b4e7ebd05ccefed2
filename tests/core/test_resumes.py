"""What training comes back with, when its one process is started again."""

import pytest

from harness.core.judge import resumes
from harness.report import exploration, page, text, timeline
from tests.core.stories import Script, statuses


def parts_at(updates, **changed):
    """The state of a learner that has made so many updates."""
    parts = {
        "weights": {"digest": f"w{updates}"},
        "optimizer": {"digest": f"m{updates}" if updates else None, "level": updates},
        "schedule/rate": {"moves": "rate", "level": 1 / (1 + updates / 10)},
        "replay-buffer": {"moves": "count", "level": 20 * updates},
        "parameter:log_alpha/0": {"digest": f"a{updates}", "level": -updates / 8},
    }
    return {**parts, **{key: parts_at(when)[key] for key, when in changed.items()}}


class Learner(Script):
    """It makes four updates a second, and saves after every eighth."""

    def __init__(self, control=None, fault="kill", **options):
        super().__init__(control, fault, workers=1, **options)
        self.done, self.saves = 0, True
        self.show("start", parts_at(0), new=True)

    def learn(self, seconds):
        for _ in range(seconds * 4):
            self.train(0.25).done += 1
            self.add("updates", counts={self.pid: 1}).show("sample", parts_at(self.done))
            if self.saves and self.done % 8 == 0:
                self.save(f"/run/{self.done}.pt")
        return self

    def save(self, path, whole=True, size=100):
        name = f"{self.pid}/{self.t}"
        self.show("save", parts_at(self.done)).add("writing", save=name, path=path, pid=self.pid)
        return self.add("saved", save=name, paths=[path], size=size) if whole else self

    def restart(self, updates, start=None, **fields):
        self.kill().finish("driver").add("launched", after="SIGKILL").begin("driver")
        self.pid, self.done = self.pid + 1, updates
        if updates:
            self.add("loading", path=f"/run/{updates}.pt", pid=self.pid)
        return self.start().show("start", start or parts_at(updates), **fields)


@pytest.fixture(scope="module")
def control():
    return Learner().learn(40)


def struck(control, **options):
    """After 20 updates, with saves at 8 and 16."""
    return Learner(control, restart=1, **options).learn(5)


def test_going_back_to_the_newest_checkpoint_is_a_cost(control):
    result = struck(control).restart(16).learn(20).result

    assert (result.verdict, result.lost) == ("recovered", [])
    assert (result.updates_lost, result.steps_lost) == (4, 80)
    assert statuses(result)["learning"] == statuses(result)["saves"] == "passed"


@pytest.mark.parametrize("start", [None, {**parts_at(0), "weights": {"digest": "other"}}])
def test_from_scratch_is_regressed_with_or_without_a_fixed_seed(control, start):
    story = struck(control, allow_loss=["weights", "optimizer"]).restart(0, start, new=True)

    result = story.learn(20).result

    assert (result.verdict, result.updates_lost, result.steps_lost) == ("regressed", 20, 400)
    assert "from scratch, though it had saved /run/16.pt" in result.reason


def test_a_save_that_is_under_way_at_the_end_is_not_blamed_as_torn(control):
    result = struck(control).restart(8).learn(20).save("/run/28.pt", False).result

    assert [check["problem"] for check in result.checks if "problem" in check] == ["resume"]


def test_an_optimizer_that_is_read_before_it_is_loaded_was_not_saved_so(control):
    class Prepared(Learner):
        def show(self, moment, parts, **fields):
            if moment == "start" and self.done:
                super().show("save", parts_at(self.done, optimizer=0))
            return super().show(moment, parts, **fields)

    story = Prepared(control, restart=2).learn(5).restart(16).learn(1).restart(16)

    assert story.learn(30).result.lost == []


def test_so_is_an_older_checkpoint(control):
    result = struck(control).restart(8).learn(20).result

    assert (result.verdict, result.updates_lost) == ("regressed", 12)
    assert "older checkpoint than /run/16.pt" in result.reason


@pytest.mark.parametrize(("later", "verdict"), [(0, "recovered"), (2, "regressed")])
def test_unless_another_ranks_part_of_the_newer_one_is_torn(control, later, verdict):
    story = Learner(control, restart=1).learn(4).train(later)
    story.add("writing", save="other", path="/run/part.pt", pid=story.pid + 50)

    assert story.restart(8).learn(20).verdict == verdict


@pytest.mark.parametrize(
    "newer", [("/run/20.pt", False), ("/run/best.pt",), ("/run/policy.onnx", True, 20)]
)
def test_but_not_if_the_newer_file_is_torn_or_is_no_checkpoint(control, newer):
    assert struck(control).save(*newer).restart(16).learn(20).verdict == "recovered"


def test_a_start_from_scratch_names_the_scripts_model(control):
    story = struck(control)
    model = {"name": "agent.net", "kind": "model", "before": 0.4, "after": 0.1}

    story.add("compared", process="driver", values=9, restored=0, exactly=0, weights=model)
    story.restart(0, new=True).learn(20)

    assert "lost weights in agent.net: w20 before, w0 after" in text.check_lines(story.result)


@pytest.mark.parametrize(("untried", "status"), [(None, "passed"), ("it saved first", "warning")])
def test_what_a_load_built_otherwise_is_a_warning_if_it_could_not_be_tried(
    control, untried, status
):
    story = struck(control)
    table = {"name": "visits", "kind": "size", "before": 5, "after": 5, "is_passing": True}
    suspects = [{**table, "how": "has keys of str, not int"}]

    story.add("compared", process="driver", values=9, restored=1, exactly=1, suspects=suspects)
    story.add("tried", untried=untried).restart(16).learn(20)

    assert statuses(story.result)["learning"] == status


@pytest.mark.parametrize(("soon", "verdict"), [(8, "recovered"), (1, "regressed")])
def test_a_rate_that_came_back_is_lost_only_if_it_then_goes_most_of_the_way_to_its_start(
    control, soon, verdict
):
    story = struck(control).restart(16).train(0.1)

    story.show("sample", parts_at(16, **{"schedule/rate": soon}))

    assert story.learn(20).verdict == verdict


@pytest.mark.parametrize(
    ("key", "name", "before", "after"),
    [
        ("optimizer", "optimizer", 16, 0),
        ("replay-buffer", "replay-buffer", 320, 0),
        ("schedule/rate", "schedule", 0.384615385, 1),
        ("parameter:log_alpha/0", "parameter:log_alpha", -2, 0),
    ],
)
def test_a_lost_part_is_named_and_can_be_allowed(control, key, name, before, after):
    def result_with(*allowed):
        story = struck(control, allow_loss=allowed).restart(16, parts_at(16, **{key: 0}))
        return story.learn(20).result

    results = [result_with(), result_with(name), result_with(name.partition(":")[0])]

    assert [result.verdict for result in results] == ["regressed", "recovered", "recovered"]
    for result in results:
        assert [(x["name"], x["before"], x["after"]) for x in result.lost] == [
            (name, before, after)
        ]
        unit = {"optimizer": " steps", "replay-buffer": " entries"}.get(name, "")
        assert f"lost {name}: {before:.4g}{unit} before, {after} after" in text.check_lines(result)


def test_a_part_that_changes_between_updates_is_still_lost_if_it_starts_anew():
    restless = Learner().learn(2).show("next", parts_at(8, optimizer=9)).learn(38)

    result = struck(restless).restart(16, parts_at(16, optimizer=0)).learn(20).result

    assert (result.verdict, [loss["name"] for loss in result.lost]) == ("regressed", ["optimizer"])


def test_a_tensor_under_another_name_is_not_lost(control):
    start = {key.replace("log_alpha", "p"): part for key, part in parts_at(16).items()}

    assert struck(control).restart(16, start).learn(20).verdict == "recovered"


def test_weights_from_somewhere_unseen_are_not_checked(control):
    result = struck(control).restart(100).learn(20).result

    assert (result.verdict, statuses(result)["learning"]) == ("inconclusive", "not checked")
    assert result.updates_lost is None


def test_state_that_cannot_be_read_never_passes(control):
    story = struck(control).restart(16).show("sample", {}, "odd", unreadable="TypeError: odd")

    [learning] = [x for x in story.learn(20).result.checks if x["name"] == "learning"]

    assert learning["status"] == "not checked"
    assert "TypeError: odd" in learning["reason"]


def test_a_resume_that_never_saves_again_is_stalled(control):
    story = struck(control).restart(16)
    story.saves = False

    assert "no save has been finished" in story.learn(40).result.reason


def test_the_page_draws_the_fall_back(control):
    story = struck(control).save("/run/20.pt", whole=False).restart(8).learn(20)

    chart = timeline.timeline_of(story.stored())

    assert {mark.kind for mark in chart.updates.marks} == {"save", "torn", "load"}
    [(left, width)] = chart.undone
    assert left == pytest.approx(chart.updates.marks[0].x, abs=0.3)
    assert left + width == pytest.approx(chart.faults[0].x, abs=0.3)
    assert 'class="verdict regressed"' in page.as_html([story.result])


@pytest.mark.parametrize(
    "start", [parts_at(16, optimizer=0), {**parts_at(0), "weights": {"digest": "x"}}]
)
def test_a_save_before_the_first_update_hides_nothing(control, start):
    story = struck(control).kill().finish("driver").add("launched", after="SIGKILL").begin("driver")
    story.pid, new = 2, start["weights"]["digest"] == "x"

    story.start().show("save", start, new=new).show("start", start, new=new)

    assert story.learn(20).verdict == "regressed"


@pytest.mark.parametrize(("error", "torn"), [("FileNotFoundError", True), ("KeyError", False)])
def test_a_file_that_a_cut_off_save_never_wrote_is_laid_to_that_save(control, error, torn):
    story = struck(control).save("/run/20.pt", whole=False).kill().finish("driver")
    story.add("launched", after="SIGKILL").begin("driver")

    story.add("finished", life=story.others.pop("driver"), how="died", summary=f"{error}: x")

    result = story.exit(1).result
    assert (result.verdict, "/run/20.pt was left torn" in result.reason) == ("crashed", torn)


@pytest.mark.parametrize("holder", [1, 2])
@pytest.mark.parametrize(("moments", "verdict"), [(16, "recovered"), (0, "regressed")])
def test_a_load_with_no_update_since_the_save_is_still_compared(control, holder, moments, verdict):
    """The old optimizer is still there at the load, and has the very weights that are loaded."""
    story = Learner(control, "raise").learn(4).fire().add("exception", runner="runner")
    story.show("load", parts_at(16)).add("loading", path="/run/16.pt", pid=1).pid = holder

    story.show("start", parts_at(16, optimizer=moments))

    assert story.learn(20).verdict == verdict


@pytest.mark.parametrize(("generators", "status"), [([], "not checked"), (["key"], "warning")])
def test_a_part_that_cannot_be_told_hides_no_warning(generators, status):
    class Noisy(Learner):
        def show(self, moment, parts, **fields):
            level = 0 if moment == "start" or self.done % 2 else 9
            noise = {"module:noise": {"moves": "drift", "level": level}}
            return super().show(moment, {**parts, **noise}, **fields)

    story = Noisy(Noisy().learn(40), restart=1).learn(5).restart(16).learn(2)
    story.add("compared", process="driver", values=9, restored=1, exactly=1, generators=generators)

    result = story.learn(20).result
    assert (result.verdict, statuses(result)["learning"]) == ("recovered", status)


def test_a_second_trial_whose_first_update_follows_the_fault_did_not_start_from_scratch(control):
    story = struck(control)
    for name in ("first", "second"):
        story.add("trainer", trainer=name, runners=[f"{name}/local"])
    story.add("state", moment="start", holder="9/trial", shape="trial", pid=9, framework="rllib")
    story.learn(1).fire()

    own = {"holder": "9/adam", "shape": "adam", "pid": 9, "framework": "torch", "new": True}
    story.add("state", moment="start", parts=parts_at(0), **own)

    assert resumes.of(story.evidence) == []


@pytest.mark.parametrize(("alpha", "lost"), [(7, []), (3, ["parameter:log_alpha"])])
def test_a_members_second_optimizer_is_compared_with_its_own(control, alpha, lost):
    def look(story, moment, number, parts):
        holder = {"holder": f"{story.pid}/{number}", "shape": str(sorted(parts)), "pid": story.pid}
        story.add("state", moment=moment, parts=parts, framework="torch", **holder)

    def weights(digest):
        return {"weights": {"digest": digest}}

    def of_alpha(level):
        return {"parameter:log_alpha/0": {"digest": f"a{level}", "level": level}}

    story = struck(control)
    members = {1: weights("one"), 2: of_alpha(3), 3: weights("two"), 4: of_alpha(7)}
    for moment in ("sample", "save"):
        for number, parts in members.items():
            # The last look comes late, so the first member's is the nearer to the second's weights.
            story.t += 0.01 * (number == 4)
            look(story, moment, number, parts)
    story.save("/run/20.pt").restart(20)
    for number, parts in {**members, 4: of_alpha(alpha)}.items():
        story.t += 0.05 * (number == 3)
        look(story, "start", number, parts)

    assert [loss["name"] for loss in story.learn(20).result.lost] == lost


def test_a_restart_that_hangs_is_not_called_a_loop(control):
    story = struck(control).kill().finish("driver").add("launched", after="SIGKILL").begin("driver")

    result = story.train(60).result

    assert result.verdict == "crashed"
    assert result.reason.endswith("what was started in its place has not trained")


@pytest.mark.parametrize("reads", [False, True])
def test_with_no_update_seen_a_restart_is_inconclusive(reads):
    def saving(story, seconds):
        for _ in range(seconds):
            name = str(story.train(1).t)
            story.add("writing", save=name, path="/run/a.npz", pid=1)
            story.add("saved", save=name, paths=["/run/a.npz"])
        return story

    story = saving(Script(saving(Script(workers=1), 40), workers=1, restart=1), 3)
    story.kill().finish("driver").add("launched", after="SIGKILL").begin("driver")
    if reads:
        story.add("loading", path="/run/a.npz", pid=2)

    result = saving(story.start(), 20).result

    assert (result.verdict, result.missing_evidence) == ("inconclusive", ["learning"])
    assert ("so it may have lost all" in result.reason) == (not reads)
    assert exploration.cost_of(result).startswith("the job ended, and had to be started again")


def test_a_seeded_start_is_from_scratch_though_it_saved_something_before_it_trained(control):
    story = Learner(control, restart=1).save("/run/settings.yaml", size=5).learn(5)

    result = story.restart(0, new=True).learn(20).result

    assert result.reason.startswith("training started again from scratch")


def test_an_older_checkpoint_is_seen_where_the_weights_are_known_only_after_an_update(control):
    class Late(Learner):
        def show(self, moment, parts, **fields):
            arrays = {"weights/0": {"moves": "drift", "level": parts["optimizer"]["level"]}}
            return super().show(moment, arrays, late=True)

    story = Late(Late().learn(40), restart=1).learn(5)

    assert "older checkpoint than /run/16.pt" in story.restart(8).learn(20).result.reason


def test_a_normaliser_that_is_used_before_the_load_is_judged_after_it(control):
    def normaliser(story, moment, count):
        parts = {"normaliser:obs_rms": {"moves": "count", "level": count}}
        told = {"holder": f"{story.pid}/2", "shape": "wrapper", "framework": "gymnasium"}
        return story.add("state", moment=moment, pid=story.pid, parts=parts, **told)

    story = normaliser(Learner(control, restart=1), "start", 0).learn(2)
    normaliser(story, "save", 160).learn(1).kill().finish("driver").add("launched", after="SIGKILL")
    story.begin("driver").pid += 1
    normaliser(normaliser(story, "start", 0), "load", 2)
    story.add("loading", path="/run/8.pt", pid=story.pid).done = 8
    normaliser(story.start(), "start", 160).show("start", parts_at(8))

    assert story.learn(20).result.verdict == "recovered"
