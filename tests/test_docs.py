"""The manual names only what is there, and all that is public."""

import importlib
import re
from pathlib import Path

import attrs
import click
import pytest

from harness import cli
from harness.core.history import events
from harness.core.judge.checks import CHECKS
from harness.core.result import Result
from harness.explore.summary import Summary

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def anchors_of(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text("utf-8"))
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_each_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)# ]*)#?([^) ]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page

        assert target.exists()
        assert not anchor or anchor in anchors_of(target), f"{path}#{anchor}"


def test_the_index_has_every_page():
    index = PAGES[0].read_text("utf-8")

    assert [page.name for page in PAGES[1:] if f"(docs/{page.name}" not in index] == []


def test_each_public_name_is_there():
    rows = re.findall(
        r"(?m)^\| `([\w.]+)` \| (`.*?`) \|", (ROOT / "docs/api.md").read_text("utf-8")
    )

    assert len(rows) > 10
    for module, names in rows:
        if module != "rl4rs_env.old_gym" or importlib.util.find_spec("gym"):
            assert set(re.findall(r"\w+", names)) <= set(dir(importlib.import_module(module)))


def missing_from(page, names):
    text = (ROOT / "docs" / page).read_text("utf-8")
    return [name for name in names if f"`{name}`" not in text]


@pytest.mark.parametrize("name", cli.COMMANDS)
def test_each_option_is_described(name):
    manual = "".join(page.read_text("utf-8") for page in PAGES)
    parameters = importlib.import_module(f"harness.cli.{name}").command.params
    options = [each for each in parameters if isinstance(each, click.Option)]
    flags = {flag for each in options for flag in (*each.opts, *each.secondary_opts)}

    assert flags - set(re.findall(r"--[\w-]+", manual)) == set()


def test_each_check_is_described():
    assert missing_from("verdicts.md", CHECKS) == []


def test_each_field_and_event_is_described():
    kinds = [each for each in vars(events).values() if isinstance(each, type(events.Event))]
    tags = {each.__struct_config__.tag for each in kinds if not each.__subclasses__()} - {None}
    fields = [*attrs.fields_dict(Result), *attrs.fields_dict(Summary)]

    assert len(tags) > 40
    assert missing_from("reports.md", [*fields, *tags]) == []
