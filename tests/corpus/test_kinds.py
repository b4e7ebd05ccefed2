"""A pair of each kind of training loop, live: no env, JAX, several ranks, a compiled update."""

import pytest

from tests.corpus.cases import scripts

SCRIPTS = {script.path.stem: script for script in scripts()}
PAIRS = [
    pytest.param("lightning_scratch", marks=pytest.mark.trainers),
    pytest.param("accelerate", marks=pytest.mark.trainers),
    pytest.param("compiled_scratch", marks=pytest.mark.trainers),
    pytest.param("jax_scan", marks=pytest.mark.libraries),
]


@pytest.mark.parametrize("twin", ["ok", "bug"])
@pytest.mark.parametrize("pair", PAIRS)
def test_the_verdict_is_the_truth(tmp_path, pair, twin):
    script = SCRIPTS[f"{pair}_{twin}"]
    if reason := script.lack():
        pytest.skip(reason)

    run = script.check(tmp_path, "--hold", "1s")

    assert script.is_right(run), run["reason"]
