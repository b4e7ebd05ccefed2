"""For the drivers that apply a remedy: a file that is whole before it has its name."""

import contextlib
import os
from pathlib import Path


@contextlib.contextmanager
def draft_of(path):
    path = Path(path)
    draft = path.with_name(f"draft{path.suffix}")
    yield str(draft)
    with draft.open("rb+") as file:
        os.fsync(file.fileno())
    draft.replace(path)
