"""`torch.save` writes to a path from C++, where Python's `open` does not see it."""

from __future__ import annotations

import functools
import os
import sys
from typing import Any

from ...observer import link
from ...observer.saves import names, writing


def install(module: Any) -> None:
    """`module` is `torch.serialization`, from which `torch` has yet to import."""
    save = module.save

    @functools.wraps(save)
    def observed(obj: Any, f: Any, *args: Any, **kwargs: Any) -> Any:
        if not isinstance(f, (str, os.PathLike)) or names.is_for_a_bystander():
            return save(obj, f, *args, **kwargs)

        def write() -> Any:
            return save(obj, f, *args, **kwargs)

        if link.run()["listened"] or not names.may_be_saved(names.full(f)):
            return writing.compiled(f, write)
        # On this host, only a write of Python's can be stopped at a byte.
        with writing.declared(f) as under_way:
            if under_way.tear.is_planned or link.run()["aims"]:
                with open(f, "wb") as file:  # noqa: PTH123
                    return save(obj, file, *args, **kwargs)
            return write()

    module.save = observed
    # In a warm run, it has imported already.
    if getattr(torch := sys.modules["torch"], "save", None) is save:
        vars(torch)["save"] = observed
