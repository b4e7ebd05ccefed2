"""What a supervisor asks of each framework. It names none of them itself."""

from __future__ import annotations

import contextlib
import functools
import importlib
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import Any

import psutil

from harness import frameworks
from harness.advice.parts import Part
from harness.advice.scene import Remedy, Scene
from harness.core.evidence import Evidence
from harness.core.history.events import Allowance
from harness.core.plan import Plan


class Knowledge:
    """A framework's `knowledge` module has a subclass, `Framework`, which answers what it can."""

    #: What a script imports to use it, and the modules that are worth having ready for that.
    package = ""
    modules: Sequence[str] = ()
    #: How the names begin of the environment variables that it reads as it is imported. It is not
    #: imported ahead for a script that sets one.
    reads_at_import: tuple[str, ...] = ()
    #: Whether it is imported for every warm run, and not only if the script was seen to use it.
    is_always_warm = False
    #: Whether other frameworks import it. Its own `preload` must then come before theirs.
    underlies_others = False

    def can_be_warm(self) -> bool:
        return True

    def preload(self) -> None:
        """In the process that warm ones are forked from."""
        import_each(self.modules)

    def after_fork(self) -> None:
        """Redo what its import did that must differ from one process to the next."""

    def before_script(self, script: Path) -> None:
        """A warm process is about to run this file."""

    def variables(self) -> dict[str, str | None]:
        """What every run's environment needs. None removes a variable."""
        return {}

    def variables_for(self, plan: Plan, scratch: Path) -> dict[str, str | None]:
        """What this run's needs, given its temporary folder."""
        return {}

    def defaults(self, logs: Path) -> dict[str, str]:
        """Variables that a script gets unless the user has set them, given a folder for logs."""
        return {}

    def briefing(self, plan: Plan) -> dict[str, Any]:
        """What its hooks are told, in `link.run()`."""
        return {}

    def built_in_command(self, plan: Plan, url: str) -> Sequence[str] | None:
        """The workload of a plan that has no command."""
        return None

    def allowance(self, evidence: Evidence) -> Allowance:
        return Allowance()

    def processes(self, target: str, ancestors: Sequence[psutil.Process]) -> list[psutil.Process]:
        """Those of a target of its own, as near as can be to a runner with these ancestors."""
        return []

    def remedy(self, problem: str, scene: Scene) -> Remedy | None:
        """For `torn`, `resume` or `notice`, where the remedy for any script would not do."""
        return None

    def remedy_for_losses(self, lost: Sequence[str], scene: Scene) -> Remedy | None:
        """For the parts that a resume lost, if it is this framework that writes the checkpoint."""
        return None

    def parts(self, lost: str, scene: Scene) -> list[Part]:
        """How a script that writes its own checkpoint keeps a part of this framework's."""
        return []

    def logged(self, scratch: Path, pattern: str) -> list[str]:
        """A sentence for each match in the logs of its services."""
        return []

    def last_words(self, scratch: Path, dead: Sequence[int]) -> list[tuple[str, str]]:
        """Titles and texts from its own logs that the script's output leaves out."""
        return []


def import_each(modules: Iterable[str]) -> None:
    for name in modules:
        # What is broken here is broken in a cold run too, and is reported there.
        with contextlib.suppress(Exception):
            importlib.import_module(name)


def warmed_for(packages: Sequence[str]) -> list[Knowledge]:
    """What a warm start imports for a script that uses these packages, if they are known."""
    used = [k for k in known() if (k.package in packages if packages else k.is_always_warm)]
    return sorted(used, key=lambda each: not each.underlies_others)


def configured_by(variables: Collection[str], packages: Collection[str]) -> list[str]:
    """Those of the packages that read one of these environment variables as they are imported."""
    used = (each for each in known() if each.package in packages)
    return [k.package for k in used if any(x.startswith(k.reads_at_import) for x in variables)]


@functools.cache
def known() -> list[Knowledge]:
    return [importlib.import_module(name).Framework() for name in frameworks.having("knowledge")]
