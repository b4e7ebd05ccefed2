"""What differs between one library's envs and another's. Gymnasium's ways are the default."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any


class Family:
    #: The library's packages, each with a dot.
    packages: tuple[str, ...] = ()
    #: The event that each method counts as.
    methods: Mapping[str, str] = {"__init__": "create", "reset": "reset", "step": "step"}
    #: The names of its classes that only pass calls on to other envs. So do their subclasses.
    go_betweens: Collection[str] = ()
    #: Whether an env stops being counted once its own processes turn out to step envs.
    yields_to_workers = True

    def owns(self, cls: type) -> bool:
        return cls.__module__.startswith(self.packages)

    def is_go_between(self, cls: type) -> bool:
        return any(c.__name__ in self.go_betweens and self.owns(c) for c in cls.__mro__)

    def is_shared(self, owner: type) -> bool:
        """Whether go-betweens may inherit from this class too, so that it must be left alone."""
        return self.owns(owner)

    def is_traced(self) -> bool:
        """Whether a compiler is reading the call, which could not follow ours."""
        return False

    def read(self, env: Any, result: Any) -> tuple[Any, Any]:
        """The observation and the reward of a step. None for what it does not show."""
        return result[:2] if isinstance(result, tuple) else (None, None)

    def ends_episode(self, result: Any) -> bool:
        """Of a single env."""
        flags = result[2:-1] if isinstance(result, tuple) else ()
        return any(flag is True or (getattr(flag, "shape", None) == () and flag) for flag in flags)

    def sample(self, env: Any, result: Any) -> Any:
        """Its observation, or enough of it to show a change, in numpy's arrays."""
        return self.read(env, result)[0]

    def write(self, env: Any, result: Any, observation: Any, reward: Any) -> Any:
        """What the step is to return, with these in the place of its own."""
        return (observation, reward, *result[2:])
