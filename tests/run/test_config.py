"""`[tool.rl-harness]`, as people write it and get it wrong."""

from pathlib import Path

import pytest

from harness.core.errors import UsageError
from harness.core.options import split_command
from harness.run.client import config

SAMPLE = Path(__file__).with_name("scenarios.toml")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le"])
@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_format_1_opens_whole(tmp_path, encoding, mark, newline):
    path = tmp_path / "pyproject.toml"
    path.write_bytes((mark + SAMPLE.read_text("utf-8")).replace("\n", newline).encode(encoding))

    stored = config.load(path)

    assert stored.request.workload.command == ("python", "train.py", "--name", "my run")
    assert stored.request.workload.server == ("python", r"sim\server.py")
    assert (stored.request.workload.intercept, stored.request.experiment.deadline) == (
        "127.0.0.1:5000",
        90,
    )
    assert stored.request.workload.overrides == {"sample_timeout_s": 10}
    lost, hang = stored.scenarios.values()
    assert (lost.name, lost.expect) == ("lost-runner", ("recovered",))
    assert list(map(str, lost.faults)) == ["kill:at=200", "refuse:after=kill,for=5s"]
    assert hang.expect == ("degraded", "stalled")
    own = {"profile": "ignore", "guard": True, "overrides": {"max_failures": 2}, "deadline": 30}
    assert hang.options == own


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("[tool.rl-harness]\ncomand = 'x'", "tool.rl-harness: unknown key 'comand'.*'command'"),
        ("[tool.rl-harness]\ncommand = 3", "tool.rl-harness.command: 3 is not a text"),
        ("[tool.rl-harness]\ncommand = 'a \"b'", "command: .* quote that is not closed"),
        ("[tool.rl-harness]\nprofile = 'recomended'", "profile: .*did you mean 'recommended'"),
        ("[tool.rl-harness]\nset = {sample_timeout = 1}", "set: unknown setting"),
        ("[tool.rl-harness]\nformat = 2", "format: this release reads format 1"),
        ("[tool.rl-harness]\nintercept = 5000", "intercept: 5000 is not an address"),
        ("[tool.rl-harness.scenarios.a]\nfaults = ['kil']", "scenarios.a.faults: .*'kill'"),
        ("[tool.rl-harness.scenarios.a]\nexpect = 'crashed'", "scenarios.a: .* at least one fault"),
        ("[tool.rl-harness.scenarios.a]\nexpect = 'crash'", "scenarios.a.expect: .*'crashed'"),
        ("[tool.rl-harness.scenarios]\na = 'kill'", "scenarios.a: 'kill' is not a table"),
        ("[[tool.rl-harness.scenarios]]\nname = 'a'", "not a table of scenarios by name"),
        ("[tool.rl_harness]", r"the table is called \[tool.rl-harness\]"),
        ("[[tool.rlharness]]", r"the table is called \[tool.rl-harness\]"),
        ("[tool.rl-harness", "pyproject.toml: Expected"),
        ("[tool.rl-harness]\nformat =\xa01", r"line 2, column 9\): 'format =\\xa01'"),
        ("[tool.rl-harness]\rformat = 1", r"line 1, .*harness\]\\rformat"),
        ("[project]", r"has no \[tool.rl-harness\] table"),
    ],
)
def test_a_mistake_names_its_key_and_its_cause(tmp_path, text, complaint):
    path = tmp_path / "pyproject.toml"
    path.write_text(text, "utf-8")
    with pytest.raises(UsageError, match=complaint):
        config.load(path)


@pytest.mark.parametrize(
    ("table", "keys"),
    [
        ("tool.rlharness", "anything = 1"),
        ("tool.RL-Harness", ""),
        ("tool.rl4rs_harness", ""),
        ("tool.rl.harness", "command = 'x'"),
        ('tool."rl\u2013harness"', "command = 'x'"),
        ('"tool.rl-harness"', "command = 'x'"),
        ("tool-rl-harness", "command = 'x'"),
        ("tools.rl-harness", "command = 'x'"),
        ("Tool.rl-harness", "command = 'x'"),
        ("tol.rl-harness", "command = 'x'"),
        ("rl-harness", "command = 'x'"),
        ("tool.rl-harnes", "comand = 'x'"),
        ("tool.rl-hraness", "scenarios.a.faults = 'kill'"),
        ("tool.harness", "command = 'x'"),
        ("tool.rl4rs", "deadline = 5"),
    ],
)
@pytest.mark.parametrize("beside", ["", "[tool.rl-harness]\n"])
def test_a_misspelt_table_is_not_passed_over(tmp_path, monkeypatch, table, keys, beside):
    monkeypatch.chdir(tmp_path)
    Path("pyproject.toml").write_text(f"{beside}[{table}]\n{keys}", "utf-8")
    with pytest.raises(UsageError) as caught:
        config.load(None)
    assert str(caught.value) == (
        f"pyproject.toml: unknown table [{table}]; the table is called [tool.rl-harness]"
    )


@pytest.mark.parametrize(
    "text",
    [
        "[tool.harness]\naccount = 'a'",
        "[tool.lm-harness]\ntasks = ['a']\ncommand = 'x'",
        "[tool.rl4rs]\ndata = 'a'",
        "[tool.ruff]\nformat = {}",
        "[tool.isort]\nprofile = 'black'",
        "[tool.tasks.harness]\ncommand = 'x'",
        "[tool.uv.sources]\nrl4rs-harness = { path = '..' }",
        "[tool.poetry.dependencies.rl4rs-harness]\nversion = '1'",
        "[project.scripts]\nrl-harness = 'harness.cli:main'",
        "[dependency-groups]\nrl-harness = ['rl4rs-harness']",
    ],
)
def test_the_tables_of_other_tools_are_not_accused(tmp_path, monkeypatch, text):
    monkeypatch.chdir(tmp_path)
    Path("pyproject.toml").write_text(text, "utf-8")
    assert config.load(None) == config.Config()


def test_a_legacy_code_page_is_not_guessed_at(tmp_path):
    path = tmp_path / "pyproject.toml"
    path.write_text("[tool.rl-harness]\ncommand = 'python entraîner.py'", "cp1252")
    with pytest.raises(UsageError, match="line 2 is not UTF-8; save the file as UTF-8"):
        config.load(path)


@pytest.mark.parametrize("space", ["\xa0", "\u202f", "\u3000"])
def test_a_pasted_space_splits_a_command_except_within_quotes(space):
    pasted = "python train.py 'my run'".replace(" ", space)
    assert split_command(pasted) == ["python", "train.py", f"my{space}run"]


def test_the_format_may_be_given_as_text(tmp_path):
    path = tmp_path / "pyproject.toml"
    path.write_text("[tool.rl-harness]\nformat = '1'\nrunners = 3", "utf-8")
    assert config.load(path).request.workload.runners == 3


def test_a_project_file_that_is_not_about_us_is_not_judged(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("pyproject.toml").write_text("[broken", "utf-8")
    assert config.load(None).scenarios == {}
