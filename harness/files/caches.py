"""Compilers' and models' caches, which are too slow to be built again for each run.

In a private view, a control's cache files are shared with later runs, by hard links. With no view,
tools write to their real caches.
"""

from __future__ import annotations

import contextlib
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path

from harness.files import kept
from harness.files.changes import is_under

#: The folders of tools: under the user's folder for caches, under the home folder, and named by a
#: variable.
_IN_THE_CACHE_HOME = (
    *("huggingface", "torch", "torch_extensions", "triton", "jax", "numba", "warp", "vllm"),
    *("flashinfer", "matplotlib", "fontconfig", "mesa_shader_cache", "mesa_shader_cache_db"),
    *("nvidia", "pip", "uv", "wandb"),
)
_IN_THE_HOME = (".triton", ".nv", ".keras", ".matplotlib", ".cupy", ".config/matplotlib")
_VARIABLES = (
    *("HF_HOME", "HF_HUB_CACHE", "HF_DATASETS_CACHE", "TORCH_HOME", "TORCH_EXTENSIONS_DIR"),
    *("TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR", "JAX_COMPILATION_CACHE_DIR", "MPLCONFIGDIR"),
    *("NUMBA_CACHE_DIR", "CUDA_CACHE_PATH", "PYTHONPYCACHEPREFIX", "UV_CACHE_DIR"),
)
_BYTECODE = re.compile(r"[\\/]__pycache__([\\/]|$)")
_INSTALLED = re.compile(r"(?i)[\\/]((site|dist)-packages|lib[\\/]python3[\d.]*t?|(?-i:Lib))[\\/]")


class Caches:
    def __init__(self, environ: Mapping[str, str]) -> None:
        home = os.path.expanduser("~")
        self._home = os.path.realpath(environ.get("XDG_CACHE_HOME") or os.path.join(home, ".cache"))
        tools = [
            *(os.path.join(self._home, name) for name in _IN_THE_CACHE_HOME),
            *(os.path.join(home, name) for name in _IN_THE_HOME),
            *filter(None, map(environ.get, _VARIABLES)),
            inductor_folder(),
        ]
        # A variable may name a folder that holds far more than a cache.
        wider = [os.path.realpath(folder) for folder in (home, os.getcwd())]
        found = map(os.path.realpath, tools)
        self._tools = [tool for tool in found if not any(is_under(w, [tool]) for w in wider)]

    def of_a_tool(self, path: str) -> bool:
        return is_under(path, self._tools) or is_installed_bytecode(path)

    def may_be_one(self, path: str) -> bool:
        """Any program may keep a cache there, but also its checkpoints."""
        return is_under(path, [self._home])

    def take(self, files: Path, shared: Path | None, first_step: float) -> None:
        """Remove the caches from a view's files. With `shared`, later runs find them there."""
        for file, path in kept.listed(files):
            with contextlib.suppress(OSError):
                early = self.may_be_one(path) and file.lstat().st_mtime < first_step
                if is_installed_bytecode(path):
                    _install(file, Path(path))
                elif not (early or self.of_a_tool(path) or is_bytecode(path)):
                    continue
                elif shared and not path.endswith("lock"):
                    kept.link(file, kept.place_of(shared, path))
                file.unlink()


def give(shared: Path, files: Path, make_folder: Callable[[str], None]) -> None:
    """Put the shared caches among a new view's files."""
    for file, path in kept.listed(shared):
        with contextlib.suppress(OSError):
            make_folder(os.path.dirname(path))
            kept.link(file, kept.place_of(files, path))


def inductor_folder() -> str:
    """torch.compile's default, which would follow a run's own temporary folder."""
    import getpass

    try:
        user = getpass.getuser()
    except (KeyError, OSError, ImportError):
        user = "unknown"
    return os.path.join(tempfile.gettempdir(), f"torchinductor_{user}")


def is_bytecode(path: str) -> bool:
    return bool(_BYTECODE.search(path))


def is_installed_bytecode(path: str) -> bool:
    """Any Python that imports a package may write that, and it takes seconds for torch."""
    return is_bytecode(path) and bool(_INSTALLED.search(path))


def _install(file: Path, real: Path) -> None:
    """Not the draft of a process that was killed, nor for a package that only the run has."""
    if real.suffix == ".pyc" and real.parent.parent.is_dir() and not real.exists():
        real.parent.mkdir(exist_ok=True)
        draft = real.with_name(f"{real.name}.{os.getpid()}")
        shutil.copyfile(file, draft)
        draft.replace(real)
