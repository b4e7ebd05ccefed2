import importlib.util
import sys

import pytest

from faults.stacks import RAY
from tests.remote_env.support import HERE

EXAMPLE = HERE.parent.parent / "examples" / "slate_ppo.py"

pytestmark = [
    pytest.mark.rllib,
    pytest.mark.skipif(
        not all(map(importlib.util.find_spec, ["ray", "torch"])), reason="needs Ray and torch"
    ),
]


def test_ppo_on_a_vector_env_beats_a_random_policy(url, managed_process):
    training = managed_process([sys.executable, EXAMPLE, url])
    if RAY.startswith("2.51."):
        assert training.wait(800) == 1
        assert training.output.rstrip().endswith("entry point. Ray 2.61 can.")
        pytest.skip("RLlib 2.51 cannot train on a vector env's own entry point")
    assert training.wait(800) == 0, training.output
    assert "iteration 30: " in training.output
