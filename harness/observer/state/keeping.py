"""Keeps the values that restart trials will put back, once the judged run is over.

The supervisor and the script's processes talk through files in a private folder, which is removed
with the run. `keep.json` asks for values, each place leaves them in a pickle of its own, and
`kept.json` says that all are there.
"""

from __future__ import annotations

import contextlib
import io
import json
import marshal
import os
import sys
import time
import types
import zlib
from typing import Any, NoReturn

from .. import link, workers
from . import putting_back
from .variables import Walk


def place() -> str:
    """The same for a process and for the one that does its work after a restart."""
    return f"{workers.process_pool()} {link.rank() or ''}".strip()


def path_of(name: str, of_place: str | None = None) -> str:
    own = "" if of_place is None else f"-{zlib.crc32(ascii(of_place).encode())}"
    return f"{link.run()['snapshots']['folder']}{os.sep}{name}{own}"


def write(path: str, content: bytes) -> None:
    with io.BufferedWriter(io.FileIO(draft := f"{path}.{os.getpid()}.draft", "w")) as file:
        file.write(content)
    os.replace(draft, path)  # noqa: PTH105


def read(path: str) -> bytes:
    with io.FileIO(path) as file:
        return file.readall()


def wait_to_be_ended(answer: str) -> NoReturn:
    write(path_of(answer), b"{}")
    time.sleep(600)
    os._exit(70)


def keep_if_asked() -> None:
    """The process that saves then stops, so that the files and its values are of one save."""
    try:
        asked = json.loads(read(path_of("keep.json")))
    except FileNotFoundError:
        return
    if names := asked["names"].get(place()):
        _keep(names)
    others = (path_of("values", each) for each in asked["names"])
    if asked["saver"] == place() and all(map(os.path.exists, others)):
        wait_to_be_ended("kept.json")


def _keep(names: dict[str, str]) -> None:
    import pickle

    kept, found = {}, {each.name: each.value for each in Walk(names.values())}
    for name, source in names.items():
        # One that cannot be pickled is found to be missing, and is then not tried.
        with contextlib.suppress(Exception):
            kept[name] = _pickled(putting_back.to_keep(found[source]))
    write(path_of("values", place()), pickle.dumps(kept, -1))


def _pickled(value: Any) -> bytes:
    """Also if it holds a lambda or a local function, as a `defaultdict` often does."""
    import pickle

    class Pickler(pickle.Pickler):
        def reducer_override(self, each: Any) -> Any:
            if type(each) is not types.FunctionType or "<" not in each.__qualname__:
                return NotImplemented
            held = [cell.cell_contents for cell in each.__closure__ or ()]
            return _function, (
                marshal.dumps(each.__code__),
                each.__module__,
                each.__defaults__,
                held,
            )

    Pickler(file := io.BytesIO(), -1).dump(value)
    return file.getvalue()


def _function(code: bytes, module: str, defaults: Any, held: list[Any]) -> Any:
    cells = tuple(map(types.CellType, held))
    return types.FunctionType(marshal.loads(code), vars(sys.modules[module]), None, defaults, cells)


def kept_values(of_place: str | None) -> dict[str, Any]:
    import pickle

    kept = {}
    for name, pickled in pickle.loads(read(path_of("values", of_place))).items():
        with contextlib.suppress(Exception):
            kept[name] = pickle.loads(pickled)
    return kept
