"""How a script keeps the statistics of Gymnasium's normalising wrappers."""

from __future__ import annotations

import ast

from harness.advice.parts import Part
from harness.advice.scene import Scene
from harness.frameworks.outside import Knowledge

#: A vector env has no `get_wrapper_attr`. Its envs may each have a wrapper, as in CleanRL.
STATISTICS = """\
def statistics_of(env, name):
    if name in vars(env):
        return [vars(getattr(env, name))]
    inner = vars(env).get("envs") or [env.env]
    return [found for each in inner for found in statistics_of(each, name)]"""


class Framework(Knowledge):
    package, modules, is_always_warm = "gymnasium", ("gymnasium.envs.classic_control",), True

    def parts(self, lost: str, scene: Scene) -> list[Part]:
        kind, _, name = lost.partition(":")
        if kind != "normaliser" or not name or "gymnasium" not in scene.frameworks:
            return []
        wrapped = [x for x in scene.bindings() if "Normalize" in ast.unparse(x.value)]
        envs = scene.made_by("SyncVectorEnv") or wrapped
        # As bytes, since `torch.load` refuses numpy's arrays.
        own = f'statistics_of({{name}}, "{name}")'
        load = f"for now, then in zip({own}, pickle.loads({{saved}})): now.update(then)"
        made = envs[-1] if envs else None
        env = made.name if made else "env"
        return [Part(env, f"pickle.dumps({own})", load, made, name, STATISTICS)]
