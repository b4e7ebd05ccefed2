"""The tables of docs/faults.md follow from the classes. Run this file to write them again."""

import re
from pathlib import Path

from harness.core.faults import KINDS, Fault, keys_of, parse_fault

PAGE = Path(__file__).parents[2] / "docs" / "faults.md"
TABLE = re.compile(r"(<!-- generated: (\w+) -->\n)(?:\|.*\n)*")


def default(kind, name):
    field = keys_of(kind)[name]
    value = getattr(kind(), field.name)
    return "" if value is None else field.metadata["show"](value)


def key_rows():
    meanings = {}
    for kind in KINDS.values():
        for name, field in keys_of(kind).items():
            meanings.setdefault(name, {}).setdefault(field.metadata["doc"], []).append(kind.kind)
    families = {"all": list(KINDS)}
    families["network"] = [name for name in KINDS if KINDS[name].family == "network"]
    families["all but network"] = [name for name in KINDS if name not in families["network"]]
    in_saves = ("process", "job", "storage")
    families["those that strike in saves"] = [x for x in KINDS if KINDS[x].family in in_saves]
    families["network, but for `refuse`"] = [x for x in families["network"] if x != "refuse"]
    yield "key", "meaning", "kinds"
    for name, docs in meanings.items():
        for doc, kinds in docs.items():
            group = [word for word, members in families.items() if members == kinds]
            yield f"`{name}`", doc, group[0] if group else ", ".join(f"`{k}`" for k in kinds)


def kind_rows(family):
    yield "kind", "what happens", "its own keys, with defaults"
    for kind in KINDS.values():
        if kind.family == family:
            common = {*keys_of(Fault), "method", "path", "target"}
            pairs = [(name, default(kind, name)) for name in keys_of(kind) if name not in common]
            own = ", ".join(f"`{name}={value}`" if value else f"`{name}`" for name, value in pairs)
            yield f"`{kind.kind}`", " ".join(kind.__doc__.split()), own


def table(match):
    head, *rows = key_rows() if match[2] == "keys" else kind_rows(match[2])
    lines = (head, ["---"] * len(head), *rows)
    return match[1] + "".join(f"| {' | '.join(cells)} |\n" for cells in lines)


def test_the_tables_are_in_step_with_the_classes():
    page = PAGE.read_text(encoding="utf-8")
    families = {kind.family for kind in KINDS.values()}
    assert {name for _, name in TABLE.findall(page)} == {"keys", *families}
    assert page == TABLE.sub(table, page), "run: python tests/core/test_faults_reference.py"


def test_what_the_page_says_of_classes_and_targets():
    def taking(target):
        hosts = (kind for kind in KINDS.values() if kind.family != "network")
        return {kind.kind for kind in hosts if target not in kind.excluded}

    assert all(kind.__name__ == name.title().replace("-", "") for name, kind in KINDS.items())
    assert taking("node") == {"kill", "freeze"}
    assert taking("runner") - taking("learner") == taking("runner") - taking("driver") == {"nan"}
    of_envs = {"raise", "block", "slow", "nan"}
    assert taking("runner") - taking("gcs") == of_envs | {"memory-pressure", "port-taken"}


def test_the_examples_are_valid():
    text = "".join(PAGE.with_name(n).read_text(encoding="utf-8") for n in ("faults.md", "proxy.md"))
    examples = re.findall(r"[`\"' ]([a-z-]+:[a-z]+=[^`\"'\s]+)", text)
    assert len(examples) > 10
    for example in examples:
        parse_fault(example)


if __name__ == "__main__":
    PAGE.write_bytes(TABLE.sub(table, PAGE.read_text(encoding="utf-8")).encode())
