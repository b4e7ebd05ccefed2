"""What one run showed of a script's checkpoints, and the lines of the script that make them."""

from __future__ import annotations

import ast
import contextlib
import re
import textwrap
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from harness.advice import flow
from harness.advice.patch import Patch
from harness.advice.source import (
    Source,
    Unfit,
    argument,
    calls_in,
    first,
    name_of,
    position,
    receiver,
    shown,
)
from harness.core.evidence import Evidence
from harness.core.history import events

WRITES = (
    *("open", "write_bytes", "write_text", "save", "savez", "savez_compressed", "save_file"),
    *("dump", "save_replay_buffer"),
)
READS = ("open", "read_bytes", "read_text", "load", "load_file", "restore", "load_replay_buffer")
_PATH_KEYWORDS = ("f", "file", "filename", "path", "directory", "checkpoint_id")
#: Their functions take what is saved first, and the path second.
_PATH_SECOND = ("torch", "safetensors", "joblib")
_LOADS = ("load", "loads", "load_file", "restore", "restore_from_path", "from_checkpoint")
#: With these, a trainer is told to load.
RESUME_KEYWORDS = ("resume_from_checkpoint", "ckpt_path")
_SETTINGS_READERS = ("json", "yaml", "toml", "tomllib", "OmegaConf")
_LISTINGS = ("glob", "iglob", "rglob", "iterdir", "listdir", "scandir")


class Remedy(NamedTuple):
    sentence: str
    #: Makes the changes to the script. It raises `Unfit` if it cannot.
    mend: Callable[[Patch], object] | None = None
    #: Lines to adapt, for a script that no patch fits.
    example: str = ""

    def diff(self) -> str:
        # A module may be registered under a name that Python cannot spell.
        with contextlib.suppress(Unfit, SyntaxError):
            if self.mend:
                self.mend(patch := Patch())
                return patch.diff()
        return ""

    def text(self, places: str, diff: str) -> str:
        lead = "As a patch:" if diff else "For example:" * bool(self.example)
        code = textwrap.indent(diff or self.example, "    ")
        return "\n".join(filter(None, [self.sentence, f"{places} {lead}".strip(), code]))


class Site:
    """A line of the script that writes or reads a checkpoint's file."""

    def __init__(self, scene: Scene, event: events.Writing | events.Loading) -> None:
        file, _, line = str(event.where).rpartition(":")
        self.scene, self.file, self.line = scene, Path(file), int(line)
        self.library, self.path = event.library, event.path
        self._verbs = WRITES if isinstance(event, events.Writing) else READS

    def __str__(self) -> str:
        return f"{shown(self.file)}:{self.line}" + f" (by {self.library})" * bool(self.library)

    @property
    def source(self) -> Source:
        return self.scene.source(self.file)

    def called(self, *names: str) -> ast.Call:
        calls = self.source.calls_at(self.line)
        return first(call for name in names for call in calls if name_of(call) == name)

    @property
    def call(self) -> ast.Call:
        return self.called(*self._verbs)

    @property
    def statement(self) -> ast.stmt:
        return self.source.statement(self.call)

    @property
    def target(self) -> ast.expr:
        """The expression of the path."""
        call, name = self.call, name_of(self.call)
        is_method = isinstance(call.func, ast.Attribute)
        is_of_a_module = is_method and self.source.is_imported(ast.unparse(receiver(call)))
        if name.startswith(("read_", "write_")) or (name == "open" and is_method > is_of_a_module):
            return receiver(call)
        place = int(self.library in _PATH_SECOND and name.startswith(("save", "dump")))
        return first(filter(None, [argument(call, place, *_PATH_KEYWORDS)]))

    def renaming(self) -> tuple[ast.Call, ast.expr, ast.expr]:
        """The call that renames what this line wrote, with the old name and the new."""
        for call in calls_in(self.source.scope(self.call), "replace", "rename", "move"):
            if position(call) > position(self.call):
                if ast.unparse(call.func).startswith(("os.", "shutil.")) and call.args[1:]:
                    return call, call.args[0], call.args[1]
                if len(call.args) == 1:
                    return call, receiver(call), call.args[0]
        raise Unfit

    def listing(self, target: ast.expr | None = None) -> ast.Call:
        """The call that lists the checkpoints from which this one is chosen."""
        origins = flow.origins(self.source, target or self.target)
        return first(x for x in origins if isinstance(x, ast.Call) and name_of(x) in _LISTINGS)


class Scene:
    def __init__(self, evidence: Evidence) -> None:
        self.evidence = evidence
        self._runs = [run for run in (evidence, evidence.control) if run]
        self._sources: dict[Path, Source] = {}
        #: Those whose state was seen.
        self.frameworks = {snapshot.framework for snapshot in evidence.all(events.State)}

    def source(self, path: Path) -> Source:
        if path not in self._sources:
            self._sources[path] = Source(path)
        return self._sources[path]

    @cached_property
    def sources(self) -> list[Source]:
        """The files that save or load, those that the command names, and their own imports."""
        named = [
            Path(word).absolute()
            for word in self.evidence.plan.workload.command
            if word[-3:] == ".py"
        ]
        paths, found = [*(site.file for site in (*self.writes, *self.reads)), *named], {}
        for path in paths:
            with contextlib.suppress(Unfit):
                if path not in found:
                    found[path] = self.source(path)
                    paths += _imported_beside(found[path])
        return list(found.values())

    def bindings(self) -> Iterator[flow.Binding]:
        return (each for source in self.sources for each in flow.bindings(source))

    def made_by(self, pattern: str) -> list[flow.Binding]:
        """The variables that are given what a call returns, by the end of its dotted name."""
        return [
            each
            for each in self.bindings()
            if isinstance(each.value, ast.Call)
            and re.search(rf"(^|\.)({pattern})$", ast.unparse(each.value.func))
        ]

    @cached_property
    def save(self) -> tuple[list[events.Writing], list[str]]:
        """One that stands for all: how its files were opened, and the names that they ended with.

        It is a whole one that the same line began as the torn save, or else as the one that a
        restart read, or else the one with the most files.
        """
        saves = [
            ([each for each in run.all(events.Writing) if each.save == name], save)
            for run in self._runs
            for name, save in run.saves.items()
        ]
        read = [self.evidence.save_read_by(load) for load in self._loads]
        torn = self.evidence.torn_saves()
        lines = {opened[0].where for opened, save in saves if any(save is x for x in torn or read)}
        opened, save = max(
            saves,
            key=lambda x: (x[0][0].where in lines, x[1].ended is not None, len(x[0])),
            default=([], None),
        )
        return opened, save.paths if save else []

    @cached_property
    def _loads(self) -> list[events.Loading]:
        return [x for x in self.evidence.all(events.Loading) if x.t > self.evidence.struck]

    @cached_property
    def writes(self) -> list[Site]:
        return self._sites(self.save[0])

    @cached_property
    def reads(self) -> list[Site]:
        """Since the fault. A file that a torn save had renamed is known only by its name."""
        kinds, saved = set(map(kind_of, self.save[1])), self.evidence.save_read_by
        return self._sites([x for x in self._loads if saved(x) or kind_of(x.path) in kinds])

    @cached_property
    def loads(self) -> list[tuple[Source, ast.Call]]:
        """The calls that would read a checkpoint, whether or not they ran."""
        return [
            (source, call)
            for source in self.sources
            for call in calls_in(source.tree)
            if name_of(call) in _LOADS or argument(call, None, *RESUME_KEYWORDS)
            if ast.unparse(call.func).partition(".")[0] not in _SETTINGS_READERS
            and not source.function_of(call)
        ]

    @property
    def reader(self) -> Site:
        """The first line that reads, though the restart may have failed before it opened a file."""
        places = (f"{source.path}:{call.lineno}" for source, call in self.loads)
        return first(self.reads or (Site(self, events.Loading("", 0, x)) for x in places))

    def _sites(self, seen: Sequence[events.Writing | events.Loading]) -> list[Site]:
        """Each line once, in the order in which they ran."""
        lines = {event.where: event for event in reversed(seen) if event.where}
        return [Site(self, event) for event in sorted(lines.values(), key=seen.index)]

    def written_by(self, *libraries: str) -> Site | None:
        return next((site for site in self.writes if site.library in libraries), None)

    def places(self) -> str:
        said = [
            f"{verb} at {' and '.join(map(str, sites))}"
            for verb, sites in (("written", self.writes), ("read", self.reads))
            if sites
        ]
        if said and not self.reads and self.loads:
            said.append(f"would be read at {self.loads[0][0].place(self.loads[0][1])}")
        return f"The checkpoint is {', and '.join(said)}." * bool(said)


def kind_of(path: str) -> str:
    """What a file's name has in common with that of the same file in another save."""
    return re.sub(r".*[\\/]|\d+", "", path)


def _imported_beside(source: Source) -> Iterator[Path]:
    for node in source.nodes:
        if isinstance(node, (ast.Import, ast.ImportFrom)):
            module = getattr(node, "module", None)
            for name in [module] if module else [each.name for each in node.names]:
                yield source.path.parent / f"{name.replace('.', '/')}.py"
