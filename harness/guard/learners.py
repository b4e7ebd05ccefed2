"""What a torch learner builds up, and leaves out of its own state.

These functions run in the learner's process, which need not have the harness. The module is
pickled by value, so it imports nothing of the guard's.
"""

from __future__ import annotations

from typing import Any

#: Attributes with a number for each module, and the setting that each starts from.
_COEFFICIENTS = {"curr_kl_coeffs_per_module": "kl_coeff"}
#: Attributes with the step at which each module's target network was last updated.
_TARGET_CLOCKS = ("last_update_ts_by_mid", "_last_update_ts_by_mid")


def read(learner: Any) -> dict[str, Any]:
    connector = learner._learner_connector
    return {
        "parameters": {
            key: parameter.detach().cpu().numpy().copy()
            for key, parameter in _loose_parameters(learner).items()
        },
        "coefficients": {
            (name, module): (_setting(learner, module, setting), float(value))
            for name, setting in _COEFFICIENTS.items()
            for module, value in list(getattr(learner, name, {}).items())
        },
        "target_clocks": {name: dict(getattr(learner, name, {})) for name in _TARGET_CLOCKS},
        "connector": connector.get_state() if connector is not None else {},
        "lr_schedulers": {
            (module, name): [scheduler.state_dict() for scheduler in schedulers]
            for module, named in getattr(learner, "_lr_schedulers", {}).items()
            for name, schedulers in named.items()
        },
    }


def write(learner: Any, state: dict[str, Any], steps: int) -> None:
    for optimizer in learner._named_optimizers.values():
        attach_state(optimizer)
    for key, parameter in _loose_parameters(learner).items():
        if (value := state["parameters"].get(key)) is not None:
            parameter.data.copy_(parameter.new_tensor(value))
    for (name, module), (start, value) in state["coefficients"].items():
        known = hasattr(learner, name) and module in learner.module
        # A setting that has changed since, as under population-based training, is meant to apply.
        if known and start == _setting(learner, module, _COEFFICIENTS[name]):
            getattr(learner, name)[module].data.fill_(value)
    for name, clocks in state["target_clocks"].items():
        getattr(learner, name, {}).update(clocks)
    if learner._learner_connector is not None:
        learner._learner_connector.set_state(state["connector"])
    _wind_schedules(learner, steps)
    _write_lr_schedulers(learner, state["lr_schedulers"])


def attach_state(optimizer: Any) -> None:
    """Ray 2.51 loads the parameters' numbers as tensors, so torch finds no owner for any moment."""
    if any(isinstance(key, int) for key in optimizer.state):
        optimizer.load_state_dict(optimizer.state_dict())


def _loose_parameters(learner: Any) -> dict[tuple[str, int], Any]:
    """Those that an optimizer trains and no module holds, such as SAC's log alpha."""
    held = {
        id(parameter)
        for module in learner.module.values()
        for parameter in learner.get_parameters(module)
    }
    return {
        (name, index): parameter
        for name, optimizer in learner._named_optimizers.items()
        for index, parameter in enumerate(p for g in optimizer.param_groups for p in g["params"])
        if id(parameter) not in held
    }


def _setting(learner: Any, module: str, name: str) -> Any:
    return getattr(learner.config.get_config_for_module(module), name)


def _wind_schedules(learner: Any, steps: int) -> None:
    """RLlib moves a schedule only after an update, so the first would use its starting value."""
    schedules = list(learner._optimizer_lr_schedules.values())
    if (entropy := getattr(learner, "entropy_coeff_schedulers_per_module", None)) is not None:
        schedules += [entropy[module] for module in learner.module.keys()]  # noqa: SIM118
    for schedule in schedules:
        schedule.update(timestep=steps)


def _write_lr_schedulers(learner: Any, saved: dict[tuple[str, str], list[Any]]) -> None:
    """RLlib makes torch's schedulers at the first update, and making one changes the rate."""
    wanted = getattr(learner, "_lr_scheduler_classes", None) or []
    for (module, name), states in saved.items():
        classes = wanted.get(module, []) if isinstance(wanted, dict) else wanted
        optimizer = learner._named_optimizers.get(name)
        if optimizer is None or len(classes) != len(states):
            continue
        rates = [group["lr"] for group in optimizer.param_groups]
        schedulers = [make(optimizer) for make in classes]
        for scheduler, state in zip(schedulers, states):
            scheduler.load_state_dict(state)
        for group, rate in zip(optimizer.param_groups, rates):
            group["lr"] = rate
        learner._lr_schedulers.setdefault(module, {})[name] = schedulers
