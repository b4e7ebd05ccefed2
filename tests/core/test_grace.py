"""A pre-empted script has used its grace only if it saved what it then resumes from."""

import pytest

from tests.core.stories import Script, statuses


def save(story, name, path):
    story.add("writing", save=name, path=path, pid=1)
    return story.add("saved", save=name, paths=[path])


@pytest.mark.parametrize(("in_grace", "status"), [("a.pt", "passed"), ("log.npy", "warning")])
def test_a_file_that_the_restart_does_not_read_is_no_checkpoint(in_grace, status):
    story = save(Script(Script().train(40), "preempt", restart=1).train(1), "1", "a.pt")
    save(story.fire(runner=None, lasting=True), "2", in_grace).add("ended", fault=0)

    result = story.add("loading", path="a.pt", pid=2).train(60).result

    assert (statuses(result)["grace"], result.preemption["saved"]) == (status, status == "passed")
