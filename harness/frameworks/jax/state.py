"""What the arguments of a JAX update hold of what has been learnt."""

from __future__ import annotations

import contextlib
import sys
from typing import Any

from ...observer import arrays

Shapes = tuple[tuple[int, ...], ...]


class Learner:
    def __init__(self, shapes: Shapes) -> None:
        #: Of its parameters, in order.
        self.shapes = shapes
        #: Only while an update begins, so that no array is kept alive.
        self.arguments: Any = None
        self.parts: dict[str, Any] = {}


class FirstCall:
    """Arguments that may be donated. They are still whole while the function is traced."""

    def __init__(self, arguments: Any) -> None:
        self._arguments = arguments
        self.parts: dict[str, Any] = {}

    def look(self, shapes: Shapes) -> None:
        learner = Learner(shapes)
        learner.arguments, self._arguments = self._arguments, None
        with contextlib.suppress(Exception), sys.modules["jax"].ensure_compile_time_eval():
            self.parts = self.parts or describe(learner)["parts"]


def shapes_of(tree: Any) -> Shapes:
    leaves = sys.modules["jax"].tree_util.tree_leaves(tree)
    return tuple(tuple(getattr(leaf, "shape", ())) for leaf in leaves)


def describe(learner: Learner) -> dict[str, Any]:
    """Between updates, it is as it was last seen."""
    if learner.arguments is not None:
        leaves_of = sys.modules["jax"].tree_util.tree_leaves
        found = leaves_of(learner.arguments, is_leaf=_is_optimizer)
        moments = leaves_of([each for each in found if _is_optimizer(each)])
        others = [each for each in found if not _is_optimizer(each)]
        weights = _matching(others, learner.shapes)
        if not weights:
            raise LookupError("the parameters are not among the arguments of the compiled update")
        learner.parts = arrays.parts_of({"weights": weights, "optimizer": moments})
    return {"shape": learner.shapes, "parts": learner.parts, "late": True}


def _is_optimizer(node: Any) -> bool:
    return type(node).__module__.startswith("optax.")


def was_donated(arguments: Any) -> bool:
    leaves = sys.modules["jax"].tree_util.tree_leaves(arguments)
    return any(getattr(leaf, "is_deleted", bool)() for leaf in leaves)


def _matching(leaves: list[Any], shapes: Shapes) -> list[Any]:
    """The first leaves in a row that have these shapes.

    Each `vmap` or `pmap` around an update hides a leading axis from it, the same for all leaves.
    """
    seen, count = shapes_of(leaves), len(shapes)
    for hidden in range(max(map(len, seen), default=0) + 1):
        for place, first in enumerate(seen):
            if seen[place : place + count] == tuple(first[:hidden] + each for each in shapes):
                return leaves[place : place + count]
    return []
