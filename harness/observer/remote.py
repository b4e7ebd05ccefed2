"""Keeps a run from changing remote storage. Each library's hooks call `before_write`."""

from __future__ import annotations

from . import link
from .refusing import stop_run

#: Other names of the same storage.
_SCHEMES = {"s3a": "s3", "gcs": "gs", "az": "abfs", "abfss": "abfs", "ssh": "sftp"}


def before_write(url: str, makes_folder: bool = False) -> None:
    """Returns only if `--writable` allows a change to this URL."""
    if not is_allowed(url, link.run()["writable"], makes_folder):
        stop_run(
            f"the run was stopped before the script changed {url}, which is remote storage. "
            "Have it write to {run}, a new folder for each run, "
            "or allow the change with --writable URL, which covers all that is under URL"
        )


def is_allowed(url: str, writable: list[str], makes_folder: bool = False) -> bool:
    """The folders that lead to a writable one may be made, too."""
    target = _parts(url)
    roots = (_parts(each) for each in writable if "://" in each)
    return ".." not in target and any(
        target[: len(root)] == root or (makes_folder and root[: len(target)] == target)
        for root in roots
    )


def _parts(url: str) -> list[str]:
    """The scheme, the bucket or host, and each name in the path."""
    scheme, _, rest = url.partition("://")
    scheme = _SCHEMES.get(scheme.lower(), scheme.lower())
    place, _, path = rest.partition("/")
    # Azure's URLs have `container@account` where others have `user:password@host`.
    place = place.partition("@")[0] if scheme == "abfs" else place.rpartition("@")[2]
    return [scheme, *filter(None, [place, *path.split("/")])]
