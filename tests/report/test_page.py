"""The HTML page and its timelines, from real histories."""

import html.parser
import json
import shutil
from pathlib import Path

import attrs
import pytest

from harness.core.history import encode, events
from harness.core.history.codec import from_fields
from harness.report.page import as_html
from harness.report.timeline import timeline_of
from harness.run import stored as runs

STORED = Path(__file__).with_name("format-1")
HOSTILE = '</pre></title><script>alert(1)</script><img src=x onerror="alert(2)">{{ 7 * 7 }}&amp;'


def stored(name):
    return runs.load(STORED / f"{name}-recommended")


def history(name):
    return runs.read(STORED / f"{name}-recommended")


class Page(html.parser.HTMLParser):
    def __init__(self, results):
        super().__init__()
        self.tags, self.text = [], ""
        self.source = as_html(results)
        self.feed(self.source)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data.replace("\xa0", " ")

    def values(self, name):
        return [attributes[name] for _, attributes in self.tags if name in attributes]


def test_a_run_is_shown_with_its_proof_cause_log_and_command():
    text = Page([stored("kill")]).text

    assert "✓ recovered 6.1 s warm" in text
    assert "runner (pid 21717) was killed" in text
    assert "worker-killed: a process ended abruptly" in text
    assert "line 9 [rl-harness] runner (pid 21717) died with no exception" in text
    assert "Bringing previously unhealthy, now-healthy actor 1 back" in text
    assert "rl-harness check --fault kill:at=25,after=iteration --profile recommended" in text
    assert "[36m" not in text


def test_the_page_explains_only_the_kind_of_time_that_it_has():
    warm, cold = (Page([stored(name)]).text for name in ("kill", "raylet-death"))

    assert ("Warm times" in warm, "Cold times" in warm) == (True, False)
    assert ("Warm times" in cold, "Cold times" in cold) == (False, True)


def test_every_link_stays_in_the_page_and_leads_somewhere():
    page = Page([stored("kill"), stored("freeze")])

    links = set(page.values("href")) - {"data:,"}
    assert {"#run-1", "#run-2"} <= links <= {f"#{name}" for name in page.values("id")}
    assert not page.values("src")
    assert "url(" not in page.source


def test_whatever_comes_from_a_user_or_a_log_stays_text(tmp_path):
    (tmp_path / "log").write_bytes(HOSTILE.encode() + b"\n\x00\xff\xe2\x80\xae")
    named = b"".join(map(encode, history("kill")))
    (tmp_path / "history").write_bytes(named.replace(b'"runner2"', json.dumps(HOSTILE).encode()))
    words = dict.fromkeys(["name", "reason", "cause", "repeat", "setup", "host", "ray"], HOSTILE)
    advice = {"tried": [], "snippet": HOSTILE, "guard": False, "recovery_seconds": 1.0}
    files = {"log": str(tmp_path / "log"), "history": str(tmp_path / "history")}
    lists = {"proofs": [HOSTILE], "cause_lines": [{"line": 1, "text": HOSTILE}]}
    lists["checks"] = [{"name": HOSTILE, "status": HOSTILE, "reason": HOSTILE}]
    hostile = attrs.evolve(stored("kill"), **words, **files, **lists, advice=advice)

    page = Page([hostile, attrs.evolve(hostile, settings={HOSTILE: HOSTILE}, name="\ud800")])

    assert not {"script", "img"} & {tag for tag, _ in page.tags}
    assert not page.values("onerror")
    assert f"{HOSTILE}\n\\x00�\\u202e" in page.text
    assert HOSTILE in page.values("aria-label")
    assert page.source.encode("utf-8")


def test_advice_is_shown_with_what_was_tried():
    tried = [{"set": {"sample_timeout_s": 5}, "guard": False, "verdict": "degraded"}]
    advice = {"tried": tried, "snippet": "harness.guard(a)", "guard": True, "recovery_seconds": 9}

    text = Page([attrs.evolve(stored("freeze"), advice=advice)]).text

    assert "tried sample_timeout_s=5: degraded" in text
    assert "recovered in 9 s" in text
    assert "harness.guard(a)" in text


@pytest.mark.parametrize("left", [None, b"", b"\xff", b'{"event":"run","t":0,"format":1}\n'])
def test_without_its_files_a_run_keeps_all_but_its_timeline_and_log(tmp_path, left):
    result = runs.load(shutil.copytree(STORED / "kill-recommended", tmp_path / "run"))
    Path(result.log).unlink()
    Path(result.history).unlink() if left is None else Path(result.history).write_bytes(left)

    text = Page([result]).text

    assert "No timeline, as its history could not be read" in text
    assert "The log is empty, or could not be read" in text
    assert "died with no exception" in text


def test_runs_of_one_cell_are_all_shown_and_two_rays_get_a_column_each():
    kill = stored("kill")

    page = Page([kill, kill, attrs.evolve(kill, ray="2.51.2")])

    assert page.values("data-column") == ["recommended, Ray 2.61.0", "recommended, Ray 2.51.2"]
    assert page.values("class").count("verdict recovered") == 2 * 3


def test_seventy_long_runs_with_huge_logs_make_a_small_page(tmp_path):
    told = history("kill")
    end = next(index for index, event in enumerate(told) if isinstance(event, events.End))
    storm = [
        {"event": kind, "t": 30 + n / 4, "counts": {"runner": 1 + n % 7}, "runner": "runner"}
        for n in range(300)
        for kind in ("steps", "exception")
    ]
    (tmp_path / "history").write_bytes(
        b"".join(map(encode, [*told[:end], *map(from_fields, storm)]))
    )
    (tmp_path / "log").write_bytes((b"x" * 999 + b"\n") * 5000)
    long = attrs.evolve(
        stored("kill"), history=str(tmp_path / "history"), log=str(tmp_path / "log")
    )

    page = as_html([attrs.evolve(long, name=f"s{n // 5}", setup=f"p{n % 5}") for n in range(70)])

    assert page.count("<figure>") == 70
    assert len(page.encode()) < 1_500_000


def test_a_killed_runner_has_a_gap_from_its_death_to_its_return():
    chart = timeline_of(history("kill"))

    killed, other = chart.runners
    [fault], (death, back) = chart.faults, killed.marks
    assert (death.label, back.label) == ("died at 0.0 s", "stepped again at 6.1 s")
    assert 0 < fault.x <= death.x < back.x < 100
    assert (fault.x, "0 s") in chart.ticks
    assert other.marks == []
    assert killed.total + other.total == stored("kill").steps
    gap = max(int(width.split("V")[0]) for width in killed.bars.split("V20h")[1:])
    assert gap / chart.bars * 100 == pytest.approx(back.x - death.x, abs=200 / chart.bars)


def test_a_runner_that_never_came_back_is_not_shown_to():
    frozen = timeline_of(history("freeze")).runners[0]

    assert "return" not in [mark.kind for mark in frozen.marks]


def test_a_crash_is_marked_among_the_iterations():
    assert [mark.kind for mark in timeline_of(history("raylet-death")).iterations.marks] == [
        "death"
    ]


def test_an_outage_is_as_wide_as_it_lasted():
    chart = timeline_of(history("outage-during-restart"))

    [(left, width)] = chart.spans
    at = {label: x for x, label in chart.ticks}
    assert (left, left + width) == pytest.approx((at["0 s"], at["20 s"]), abs=0.5)
    assert all(lane.marks[-1].x > left + width for lane in chart.runners)


def test_a_history_that_is_cut_off_anywhere_can_be_drawn():
    told = history("outage-during-restart")

    charts = [timeline_of(told[:count]) for count in range(1, len(told))]

    assert charts[0] is None
    assert all(0 <= x <= 100 for chart in charts if chart for x, _ in chart.ticks)


def test_a_resume_is_a_table_of_state_with_the_losses_first_and_drawn(tmp_path):
    course = [[(0, 1.0), (4, 0.2)], [(6, 1.0), (8, 0.6)]]
    suspects = [events.Variable(HOSTILE, "number", 0.2, 1.0, course=course)]
    kept = [events.Variable("agent.steps", "number", 400, 400)]
    compared = events.Compared("driver", 9, 1, 1, suspects=suspects, kept=kept, t=99)
    (path := tmp_path / "history.jsonl").write_bytes(
        b"".join(map(encode, [*history("kill"), compared]))
    )
    loss = {"name": HOSTILE, "before": 0.2, "after": 1, "proved": True, "where": "train.py:7"}
    reset = {"name": "scores", "before": 30, "after": 0, "tried": True}

    page = Page([attrs.evolve(stored("kill"), history=str(path), lost=[loss], reset=[reset])])

    assert [row["class"] for tag, row in page.tags if tag == "tr" and row][-3:] == [
        "lost",
        "reset",
        "kept",
    ]
    assert page.values("points") == ["0.0,0.0 60.0,24.0", "90.0,0.0 120.0,12.0"]
    assert "putting it back changes the updates; set at train.py:7" in page.text
    assert "script" not in dict(page.tags)
