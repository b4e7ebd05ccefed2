"""Which files are parts of a checkpoint: those that a restart trial was seen to read.

Names are only a first guess, for the control that comes before the trial, and for a script that
reads nothing at a restart. Libraries' own files never count.
"""

from __future__ import annotations

import os
import re
import sys

from ...core import shapes

#: Packages that write and read files of their own. Frameworks add to them.
bystanders = {"matplotlib", "mlflow", "numba", "tensorboard", "tensorboardX", "wandb", "filelock"}
#: By a file's shape: what a restart trial has shown of it.
roles: dict[str, str] = {}

_PLACES = re.compile(
    r"^/(dev(?!/shm/.*/)|proc|sys)/|[\\/](__pycache__|\.cache|(site|dist)-packages)[\\/]"
)
_LOGS = re.compile(
    r"\.(log|csv|tsv|jsonl|out|err|png|jpe?g|gif|mp4|svg|pdf|html|lock|pid|pyc?|so|wandb)$|tfevents"
)
_FIGURES = re.compile(
    r"(?<![a-z])(log|metric|result|reward|return|score|eval|evaluation|progress|history|loss|losse"
    r"|heartbeat|monitor|curve|rollout|trajectory|trajectorie|episode|video|frame)s?(?![a-z])"
)
_CHECKPOINT = re.compile(r"ckpt|checkpoint|snapshot|state|weights|model|\.(pt|pth|safetensors)$")
_DRAFT = re.compile(r"(?<![a-z])(tmp|temp|part(?![-_]?\d)|partial|incomplete)(?![a-z])|^tmp")
_STANDARD_LIBRARY = (os.path.dirname(os.__file__), "<frozen")
_OURS = os.path.dirname(os.path.dirname(os.path.dirname(__file__)))


def full(path: object) -> str:
    return os.path.abspath(os.fsdecode(path))  # type: ignore[arg-type]


def _name(path: str) -> str:
    return os.path.basename(path).lower()


def _is_read(path: str) -> bool | None:
    """None if no trial has shown it."""
    role = roles and roles.get(shapes.shape(os.path.realpath(path)))
    return {shapes.READ: True, shapes.MISSED: True, shapes.UNREAD: False}.get(role or "")


def says_checkpoint(path: str) -> bool:
    known = _is_read(path)
    return bool(_CHECKPOINT.search(_name(path))) if known is None else known


def may_be_saved(path: str) -> bool:
    if (known := _is_read(path)) is not None:
        return known
    if _PLACES.search(path) or _LOGS.search(_name(path)):
        return False
    return says_checkpoint(path) or not _FIGURES.search(_name(path))


def is_draft(path: str) -> bool:
    """Whether it is named as a file that is yet to be renamed."""
    # A folder from `mkdtemp` may well be where a script keeps its checkpoint.
    kept = re.fullmatch(r"tmp\w{8}", _name(path)) and os.path.isdir(path)
    return bool(_DRAFT.search(_name(path))) and not kept


def pattern_of(paths: list[str]) -> set[str]:
    """The same for each save of a series."""
    return {re.sub(r"\d+", "", path) for path in paths}


def is_for_a_bystander() -> bool:
    """Whether the nearest caller that is neither ours nor Python's is such a package.

    So is any installed package while it is imported, and `tempfile` as it tries out a folder.
    """
    frame = sys._getframe(1)
    while frame.f_back:
        file = frame.f_code.co_filename
        installed = "-packages" in file
        if frame.f_code.co_name == "_get_default_tempdir":
            return True
        if not (file.startswith(_OURS) or (file.startswith(_STANDARD_LIBRARY) and not installed)):
            break
        frame = frame.f_back
    module = f"{frame.f_globals.get('__name__')}."
    if "-packages" in frame.f_code.co_filename and frame.f_code.co_name == "<module>":
        return module != "__main__."
    return any(module.startswith(f"{package}.") for package in bystanders)
