"""Windows CPython on Linux, with this project and its test tools, installed once and cached.

    python -m tools.windows_python [--python 3.9] [--stack NAME] -- PYTHON_ARGUMENTS...

Needs uv in the Python that runs it. The cache is $RL_HARNESS_WINE_CACHE, or else .tox/.wine.
"""

from __future__ import annotations

import argparse
import contextlib
import fcntl
import hashlib
import os
import platform
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from tools import wine

PROJECT = Path(__file__).resolve().parents[1]
_SITE = Path(__file__).with_name("wine_site.py")

_NEEDED = {
    "wine": "sudo apt-get install --no-install-recommends wine wine64",
    "wineserver": "sudo apt-get install --no-install-recommends wine wine64",
    "ld": "sudo apt-get install binutils",
    "micromamba": "conda install -c conda-forge micromamba  (or: brew install micromamba)",
}


def run(version: str, stack: str | None, arguments: Sequence[str]) -> int:
    """Run Windows Python with these arguments. Returns its exit status."""
    _check_host()
    cache = Path(os.environ.get("RL_HARNESS_WINE_CACHE", PROJECT / ".tox/.wine")).resolve()
    prefix = cache / "prefix"
    # Every test then runs from a path with a space and a letter outside ASCII, as in many homes.
    home = cache / f"Pythön {version}" / (stack or "base")
    pins = [PROJECT / "constraints" / f"{stack}.txt"] if stack else []
    metadata = (PROJECT / "pyproject.toml").read_bytes().partition(b"\n[tool.")[0]
    recipe = [metadata, *(path.read_bytes() for path in (Path(__file__), _SITE, *pins))]
    with (
        _cached(prefix, _output("wine", "--version"), lambda: wine.make_prefix(prefix)),
        _cached(home, repr([PROJECT, recipe]), lambda: _install(prefix, home, version, pins)),
    ):
        return _python(prefix, home, arguments)


def _check_host() -> None:
    if sys.platform != "linux" or platform.machine() != "x86_64":
        sys.exit("Windows Python runs on Windows, or under Wine on x86-64 Linux; this is neither")
    absent = {
        how: program for program, how in reversed(_NEEDED.items()) if not shutil.which(program)
    }
    if absent:
        sys.exit(
            "\n".join(f"{name} is missing. Install it with: {how}" for how, name in absent.items())
        )


@contextlib.contextmanager
def _cached(folder: Path, recipe: str, make: Callable[[], None]) -> Iterator[None]:
    """Make a folder, unless it was made to the end by the same recipe, and keep it so meanwhile."""
    digest = hashlib.sha256(recipe.encode()).hexdigest()
    folder.parent.mkdir(parents=True, exist_ok=True)
    path = folder.parent / f"{folder.name}.made"

    def is_stale() -> bool:
        return path.read_text("ascii") != digest or not folder.exists()

    with path.open("a", encoding="ascii") as stamp:
        fcntl.flock(stamp, fcntl.LOCK_SH)
        if is_stale():
            print(f"preparing {folder}, once no other run uses it", flush=True)
            fcntl.flock(stamp, fcntl.LOCK_EX)
            if is_stale():
                stamp.truncate(0)
                with contextlib.suppress(FileNotFoundError):
                    shutil.rmtree(folder)
                make()
                path.write_text(digest, "ascii")
            fcntl.flock(stamp, fcntl.LOCK_SH)
        yield


def _install(prefix: Path, home: Path, version: str, pins: Sequence[Path]) -> None:
    channel = ["--platform", "win-64", "--override-channels", "--channel", "conda-forge"]
    _output("micromamba", "create", "--yes", *channel, "--prefix", home, f"python={version}")
    # On a file system that tells the two apart, `lib` would hide `Lib`.
    shutil.rmtree(home / "lib", ignore_errors=True)
    # Python 3.9 spells it so, and Wine searches folder by folder for a name in the wrong case.
    (home / "lib").symlink_to("Lib")
    # From 3.12, `platform` uses this if it is there, and it calls a function that Wine 8 lacks.
    (home / "DLLs/_wmi.pyd").unlink(missing_ok=True)
    packages = home / "Lib/site-packages"
    uv = [sys.executable, "-m", "uv"]
    # pip would choose dependencies for Linux, whatever its --platform says.
    target = ["--python-platform", "windows", "--python-version", version, "--target", packages]
    wanted = ["pip", "-r", PROJECT / "pyproject.toml", "--extra", "test"]
    wanted += [argument for path in pins for argument in ("-r", path)]
    _output(*uv, "pip", "install", "--only-binary", ":all:", *target, *wanted)
    with tempfile.TemporaryDirectory() as folder:
        # Only Windows pip makes a real rl-harness.exe.
        _output(*uv, "build", "--wheel", "--out-dir", folder, PROJECT)
        wheel = wine.windows_path(next(Path(folder).glob("*.whl")))
        pip = ["-m", "pip", "--isolated", "--disable-pip-version-check", "install", "--quiet"]
        if _python(prefix, home, [*pip, "--no-index", "--no-deps", "--no-compile", wheel]):
            sys.exit("Windows pip could not install the project")
    # The working tree takes the copies' place, so that an edit needs no new install.
    for package in ("harness", "rl4rs_env"):
        shutil.rmtree(packages / package)
    line = f"import sys; sys.path.append({wine.windows_path(PROJECT)!a})\n"
    (packages / "rl4rs_harness.pth").write_text(line, encoding="ascii")
    shutil.copy(_SITE, packages)
    (packages / "wine.pth").write_text(f"import {_SITE.stem}\n", encoding="ascii")


def _python(prefix: Path, home: Path, arguments: Sequence[str]) -> int:
    folders = (home, home / "Scripts", home / "Library/bin")
    return wine.run(
        prefix,
        [wine.windows_path(home / "python.exe"), *arguments],
        WINEPATH=";".join(map(wine.windows_path, folders)),
    )


def _output(*command: object) -> str:
    words = [str(word) for word in command]
    done = subprocess.run(words, capture_output=True, encoding="utf-8", errors="replace")
    if done.returncode:
        sys.exit(f"{' '.join(words)} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Run Windows Python under Wine.")
    parser.add_argument("--python", default="3.9")
    parser.add_argument("--stack", help="also install constraints/STACK.txt")
    parser.add_argument("arguments", nargs="+")
    options = parser.parse_args()
    sys.exit(run(options.python, options.stack, options.arguments))
