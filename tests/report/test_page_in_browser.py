"""The page as headless Chromium lays it out: wide and narrow, light and dark."""

import html
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import attrs
import pytest

from harness.core.judge.table import VERDICTS
from harness.frameworks.rllib.settings import PROFILES
from harness.report.page import as_html
from harness.run import stored as runs

STORED = Path(__file__).with_name("format-1")
MARKUP = "<img src=x onerror='document.title=1'><script>document.title=1</script>" + "w" * 150
VIEWS = [f"{scheme} {width}" for scheme in ("light", "dark") for width in (1200, 900, 360)]

#: A frame gives the page its width and its colour scheme, and the script measures it from outside.
MEASURE = """
function luminance(colour) {
  const pen = document.createElement("canvas").getContext("2d");
  pen.fillStyle = colour;
  pen.fillRect(0, 0, 1, 1);
  const bytes = [...pen.getImageData(0, 0, 1, 1).data];
  const [r, g, b] = bytes.map(v => ((v / 255 + .055) / 1.055) ** 2.4);
  return .2126 * r + .7152 * g + .0722 * b;
}
function measure(frame) {
  const page = frame.contentDocument, style = e => frame.contentWindow.getComputedStyle(e);
  const all = selector => [...page.querySelectorAll(selector)];
  const middle = e => (box => box.width && box.left + box.width / 2)(e.getBoundingClientRect());
  const contrast = (ink, paper) => {
    const pair = [style(ink).color, style(paper).backgroundColor].map(c => luminance(c) + .05);
    return Math.max(...pair) / Math.min(...pair);
  };
  all("details").forEach(e => e.open = true);
  return {
    title: page.title,
    paper: luminance(style(page.body).backgroundColor),
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    loaded: frame.contentWindow.performance.getEntriesByType("resource").length,
    cells: all(".grid a").map(e => e.innerText),
    contrast: Math.min(...all(".grid a, .grid small").map(e => contrast(e, e.closest("a")))),
    marks: ["fault", "death", "return"].map(k => middle(page.querySelector(`#run-1 .chart .${k}`))),
    log: page.querySelector("#run-1 .log").innerText,
  };
}
onload = () => document.querySelector("output").textContent = JSON.stringify(
  Object.fromEntries([...document.querySelectorAll("iframe")].map(f => [f.name, measure(f)])));
"""


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    browser = next(filter(None, map(shutil.which, ["chromium", "chromium-browser"])), None)
    if browser is None:
        pytest.skip("there is no chromium on PATH")
    folder = tmp_path_factory.mktemp("browser")
    (folder / "log").write_text(MARKUP, encoding="utf-8")
    kill = attrs.evolve(runs.load(STORED / "kill-recommended"), log=str(folder / "log"))
    grid = [
        attrs.evolve(kill, name=f"outage-during-{verdict}", verdict=verdict, setup=profile)
        for verdict in VERDICTS
        for profile in PROFILES
    ]
    page = html.escape(as_html(grid))
    frames = "".join(
        '<iframe name="{0} {1}" style="color-scheme:{0}" width="{1}" '.format(*view.split())
        + f'srcdoc="{page}"></iframe>'
        for view in VIEWS
    )
    outer = (
        f"<!doctype html><meta charset=utf-8><output></output>{frames}<script>{MEASURE}</script>"
    )
    (folder / "outer.html").write_text(outer, encoding="utf-8")
    command = [browser, "--headless", "--disable-gpu", "--no-first-run", "--disable-quic"]
    command += ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
    command += ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND"]
    command += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command += [
        f"--user-data-dir={folder / 'data'}",
        "--dump-dom",
        (folder / "outer.html").as_uri(),
    ]
    done = subprocess.run(command, capture_output=True, timeout=280)
    measured = re.search(rb"<output>(.+?)</output>", done.stdout)
    assert measured, done.stderr.decode(errors="replace")
    return json.loads(html.unescape(measured[1].decode("utf-8")))


def test_the_page_is_laid_out_for_reading(seen):
    """One test, so that one browser is started however the tests are spread."""
    assert list(seen) == VIEWS
    for name, view in seen.items():
        assert (view["paper"] < 0.1) == name.startswith("dark"), name
        assert view["overflow"] == 0, name
        assert view["contrast"] >= 4.5, name
        signs = {tuple(cell.split()[:2]) for cell in view["cells"]}
        assert {word for _, word in signs} == set(VERDICTS), name
        assert len({sign for sign, _ in signs}) == len(VERDICTS), name
        fault, death, back = view["marks"]
        assert 0 < fault <= death < back < int(name.split()[1]), name
        assert (view["log"], view["loaded"]) == (MARKUP, 0), name
        assert view["title"].startswith("rl-harness"), name
