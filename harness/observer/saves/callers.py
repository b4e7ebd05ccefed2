"""Which line of the script writes or reads a file, and through which library."""

from __future__ import annotations

import os
import sys
from types import FrameType

from .. import helpers

_ROOT = __name__.partition(".")[0]
_OURS = os.path.dirname(os.path.dirname(os.path.dirname(__file__))) + os.sep
#: The frameworks whose hooks are in a folder that is not named as their package is.
_PACKAGES = {"rllib": "ray", "sb3": "stable_baselines3"}


def describe() -> dict[str, str | None]:
    """The `where` and the `library` of an event, from this thread's stack.

    Where libraries call each other, it is the outermost: the one that the script's line called.
    """
    library = None
    frame: FrameType | None = sys._getframe(1)
    while frame:
        file, module = frame.f_code.co_filename, str(frame.f_globals.get("__name__")).split(".")
        if file.startswith(_OURS):
            # A hook stands in for the library's function, which may have no frame of its own.
            if module[:2] == [_ROOT, "frameworks"]:
                library = _PACKAGES.get(module[2], module[2])
        elif helpers.is_own(file) and not file.startswith("<"):
            return {"where": f"{os.path.abspath(file)}:{frame.f_lineno}", "library": library}
        elif "-packages" in file and module != ["__main__"]:
            library = module[0]
        frame = frame.f_back
    return {"where": None, "library": library}
