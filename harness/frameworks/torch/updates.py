"""Tells the observer when any torch optimizer is made, steps, is saved or is loaded."""

from __future__ import annotations

import contextlib
import sys
import weakref
from collections.abc import Callable
from typing import Any

from ...observer import learning
from ...observer.imports import when_imported
from ...observer.patching import around
from . import state
from .fingerprints import fingerprint, has_a_value
from .modules import is_being_recorded

#: Whether an optimizer's latest step was no update.
_setting_up: weakref.WeakKeyDictionary[Any, bool] = weakref.WeakKeyDictionary()


def install(module: Any) -> None:
    """`module` is `torch.optim.optimizer`, which has had these hooks since torch 2.0."""
    if hasattr(module, "register_optimizer_step_pre_hook"):
        module.register_optimizer_step_pre_hook(uncompiled(before_step))
        module.register_optimizer_step_post_hook(uncompiled(after_step))
        around(module.Optimizer, "__init__", _made)
        around(module.Optimizer, "state_dict", _saved)
        around(module.Optimizer, "load_state_dict", _loaded)


def install_schedules(module: Any) -> None:
    def made(method: Any, schedule: Any, /, *args: Any, **kwargs: Any) -> None:
        method(schedule, *args, **kwargs)
        state.schedules[schedule.optimizer] = weakref.ref(schedule)

    if hasattr(module, "LRScheduler"):
        around(module.LRScheduler, "__init__", made)


def uncompiled(hook: Callable[[Any], None]) -> Callable[..., None]:
    """Under `torch.compile`, it runs as Python at each step, between two graphs.

    torch's own optimizers end a graph before and after their step anyway.
    """
    plain = None

    def prepare(dynamo: Any) -> None:
        nonlocal plain
        plain = dynamo.disable(hook)

    def run(optimizer: Any, *_: Any) -> None:
        if not is_being_recorded() or _may_end_graph():
            (plain or hook)(optimizer)

    when_imported("torch._dynamo", prepare)
    return run


def _may_end_graph() -> bool:
    """Not under `fullgraph=True`, where that is an error, nor while a CUDA graph is captured."""
    try:
        tracer = sys.modules["torch._dynamo.symbolic_convert"].InstructionTranslator.current_tx()
        return not (tracer.one_graph or getattr(tracer, "error_on_graph_break", False))
    except Exception:
        return False


# As `torch.compiler.assume_constant_result` marks it: it is called while a step is traced.
_may_end_graph._dynamo_marked_constant = True  # type: ignore[attr-defined]


def before_step(optimizer: Any) -> None:
    _setting_up[optimizer] = _only_sets_up(optimizer)
    if not _setting_up[optimizer]:
        learning.before_update(optimizer, "torch", state.describe)


def after_step(optimizer: Any) -> None:
    if not _setting_up.get(optimizer):
        state.as_made.pop(optimizer, None)
        learning.after_update(optimizer)


def _only_sets_up(optimizer: Any) -> bool:
    """A first step with zero gradients makes the state that a load is to fill."""
    if optimizer not in state.as_made:
        return False
    has_a_rate = any(group.get("lr", 1) for group in optimizer.param_groups)
    if has_a_rate and (optimizer in _setting_up or optimizer.state):
        return False
    gradients = [each.grad for each in state.tensors_of(optimizer) if each.grad is not None]
    return bool(gradients) and not any(map(has_a_value, gradients))


def _made(method: Any, optimizer: Any, /, *args: Any, **kwargs: Any) -> None:
    method(optimizer, *args, **kwargs)
    learning.component_of(optimizer, "torch", state.describe)
    # Lazy layers have no values yet. If they still have none at a snapshot, it says so.
    with contextlib.suppress(Exception):
        state.as_made[optimizer] = fingerprint(state.tensors_of(optimizer))[0]


def _saved(method: Any, optimizer: Any, /, *args: Any, **kwargs: Any) -> Any:
    learning.saving()
    return method(optimizer, *args, **kwargs)


def _loaded(method: Any, optimizer: Any, /, *args: Any, **kwargs: Any) -> Any:
    learning.loading(optimizer)
    return method(optimizer, *args, **kwargs)
