"""Each library as it was stored, its source where it is installed, and three of them live."""

import importlib.metadata

import pytest

from tests.field import recorded
from tests.field.cases import libraries

LIBRARIES = libraries()
CASES = [
    pytest.param(library, case, id=f"{name}-{number}")
    for name, library in LIBRARIES.items()
    for number, case in enumerate(library.case)
]


@pytest.mark.parametrize(("library", "case"), CASES)
def test_todays_checks_give_each_stored_run_its_truth(library, case):
    runs = recorded.read(library, case).runs

    assert runs
    assert {name: case.errors_in(run) for name, run in runs.items()} == {name: [] for name in runs}


@pytest.mark.parametrize(
    ("change", "error"),
    [
        ({"verdict": "recovered"}, "recovered, and not regressed"),
        ({"lost": []}, "missed *._iter"),
        ({"lost": [{"name": "algorithm._iter"}, {"name": "scores"}]}, "accused scores"),
        ({"lost": [{"name": "algorithm._iter"}, {"name": "weights"}]}, "from scratch, and not"),
        ({"checks": [{"name": "leaks", "status": "warning", "reason": "it leaks"}]}, "warned"),
    ],
)
def test_a_wrong_detail_is_not_taken_for_right(change, error):
    library = LIBRARIES["tianshou"]
    run = recorded.read(library, library.case[0]).runs["driver-killed"]

    [found] = library.case[0].errors_in({**run, **change})

    assert found.startswith(error)


def test_a_script_that_catches_its_error_and_exits_is_seen_to_have_been_started_again():
    library = LIBRARIES["sheeprl"]
    run = recorded.read(library, library.case[0]).runs["runner-killed"]

    assert [check["launches"] for check in run["checks"] if check["name"] == "driver"] == [2]


@pytest.mark.field
@pytest.mark.parametrize("name", LIBRARIES)
def test_the_lines_that_a_truth_cites_are_there(name):
    library = LIBRARIES[name]
    if reason := library.lack():
        pytest.skip(reason)

    for source in library.source:
        path = importlib.metadata.distribution(library.package).locate_file(source.file)
        lines = path.read_text("utf-8").splitlines()[source.lines[0] - 1 : source.lines[1]]
        assert source.word in "\n".join(lines), source


@pytest.mark.field
@pytest.mark.parametrize(
    ("name", "fault"),
    [("trl", "killed-in-save"), ("sb3", "pre-empted"), ("torchrl", "driver-killed")],
)
def test_a_live_run_has_its_truth(tmp_path, name, fault):
    library = LIBRARIES[name]
    if reason := library.lack():
        pytest.skip(reason)

    [run] = library.case[0].check(tmp_path, only=[fault])["runs"]

    assert library.case[0].errors_in(run) == []
