"""How a script keeps the statistics of Gymnasium's normalising wrappers."""

from __future__ import annotations

from collections.abc import Set

from harness.frameworks import snippets
from harness.frameworks.outside import Knowledge

#: Plain numbers, as `torch.load` refuses other objects. A vector env has no `get_wrapper_attr`.
SNIPPET = """\
def save(state, env):
    wrapper = env  # keeps normaliser
    while "obs_rms" not in vars(wrapper): wrapper = wrapper.env  # keeps normaliser
    state["obs_rms"] = {k: np.asarray(v).tolist() for k, v in vars(wrapper.obs_rms).items()}  # keeps normaliser

def resume(state, env):
    wrapper = env  # keeps normaliser
    while "obs_rms" not in vars(wrapper): wrapper = wrapper.env  # keeps normaliser
    vars(wrapper.obs_rms).update({k: np.asarray(v) for k, v in state["obs_rms"].items()})  # keeps normaliser"""  # noqa: E501


class Framework(Knowledge):
    package, modules, is_always_warm = "gymnasium", ("gymnasium.envs.classic_control",), True

    def remedy(self, problem: str, frameworks: Set[str]) -> str | None:
        kind, _, name = problem.partition(":")
        if kind != "normaliser" or not name or "gymnasium" not in frameworks:
            return None
        return snippets.advice(SNIPPET.replace("obs_rms", name), problem)
