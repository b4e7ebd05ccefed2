"""How a script keeps the statistics of Gymnasium's normalising wrappers."""

from __future__ import annotations

from collections.abc import Set

from harness.frameworks import snippets
from harness.frameworks.outside import Knowledge

SNIPPET = """\
def save(state, env):
    state["obs_rms"] = env.get_wrapper_attr("obs_rms")  # keeps normaliser

def resume(state, env):
    vars(env.get_wrapper_attr("obs_rms")).update(vars(state["obs_rms"]))  # keeps normaliser"""


class Framework(Knowledge):
    package, modules, is_always_warm = "gymnasium", ("gymnasium.envs.classic_control",), True

    def remedy(self, problem: str, frameworks: Set[str]) -> str | None:
        kind, _, name = problem.partition(":")
        if kind != "normaliser" or not name or "gymnasium" not in frameworks:
            return None
        return snippets.advice(SNIPPET.replace("obs_rms", name), problem)
