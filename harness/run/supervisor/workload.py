"""The workload's command: started when its server is ready, and again if it may be restarted."""

from __future__ import annotations

import contextlib
import os
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

import psutil

from harness.core.faults.host import PowerCut, Preempt
from harness.core.history import events
from harness.core.options import RUN
from harness.core.plan import Plan, own_folder
from harness.inject import host
from harness.observer import wire
from harness.run.recorder import Recorder
from harness.run.supervisor import resuming
from harness.run.supervisor.files import Files
from harness.system import native


def start(
    command: Sequence[str],
    env: Mapping[str, str],
    recorder: Recorder,
    files: Files,
    cwd: str | None = None,
) -> subprocess.Popen[bytes]:
    def filled(word: str) -> str:
        if RUN not in word:
            return word
        own = own_folder(recorder.folder)
        own.mkdir(exist_ok=True)
        return word.replace(RUN, str(own))

    program, *words = map(filled, command)
    # Left to itself, Windows would look beside our own Python before it looked on PATH.
    program = os.path.abspath(shutil.which(program) or program)  # noqa: PTH100
    folder = None if cwd is None else Path(filled(cwd))
    if folder:
        for place, word in enumerate(words):
            # The script was named from the folder in which the command was typed.
            if word.endswith((".py", ".sh")) and Path(word).is_file():
                words[place] = word if (folder / word).exists() else str(Path(word).absolute())
                break
    log, options = recorder.log, files.start_options(folder)
    try:
        return subprocess.Popen(
            [program, *words], env=env, stdin=subprocess.DEVNULL, stdout=log, stderr=log, **options
        )
    except subprocess.SubprocessError:
        raise OSError(f"{program} could not be started in {folder or Path.cwd()}") from None


class WorkloadProcess:
    def __init__(
        self, command: Sequence[str], env: Mapping[str, str], recorder: Recorder, files: Files
    ) -> None:
        self._command, self._env, self._recorder, self._files = command, env, recorder, files
        self._plan: Plan = recorder.evidence.plan
        self._restarts = 0
        #: The run's server, and what warm processes are forked from.
        self._older = set(native.descendants(os.getpid())) if self._is_watched_whole() else set()
        self.launch(None)

    def launch(self, after: str | None) -> None:
        self._restarts += after is not None and not self._was_preempted()
        warned = any(isinstance(fault, Preempt) for fault in self._recorder.evidence.faults)
        with native.open_to_notice() if warned else contextlib.nullcontext():
            self.start(resumes=after is not None or self._plan.trial is not None)
        self._recorder.record(events.Launched(after, self.child.pid))

    def start(self, resumes: bool, **variables: str) -> None:
        """With nothing recorded."""
        words, own = (
            self._plan.experiment.resume if resumes else (),
            own_folder(self._recorder.folder),
        )
        cwd = Path((self._plan.workload.cwd or "").replace(RUN, str(own))).absolute()
        added = (
            self._files.as_workload(lambda: resuming.words_for(words, cwd, own)) if words else []
        )
        command, env = [*self._command, *added], {**self._env, **variables}
        self.child = start(command, env, self._recorder, self._files, self._plan.workload.cwd)

    def may_restart(self, failed: bool = True) -> bool:
        """A failure that comes before any fault is the script's own."""
        allowed = self._restarts < self._plan.experiment.restart and bool(
            self._recorder.evidence.firings
        )
        return self._was_preempted() or (failed and allowed)

    def processes(self, but_warm: bool = False) -> list[psutil.Process]:
        """The command's own process first. A warm one is passed any signal that its stub gets."""
        found = [p for p in native.descendants(os.getpid()) if self._is_remnant(p)]
        for older in self._older if but_warm else ():
            with contextlib.suppress(psutil.Error):
                forked = older.children()
                found = [process for process in found if process not in forked]
        return sorted(found, key=lambda process: process.pid != self.child.pid)

    def _is_watched_whole(self) -> bool:
        faults = self._recorder.evidence.faults
        return bool(self._plan.experiment.restart) or any(
            fault.family == "job" or isinstance(fault, PowerCut) for fault in faults
        )

    def _was_preempted(self) -> bool:
        """Since it was last started."""
        evidence = self._recorder.evidence
        since = max((event.t for event in evidence.all(events.Launched)), default=0.0)
        return any(
            firing.t > since and isinstance(evidence.faults[firing.fault], Preempt)
            for firing in evidence.firings
        )

    def is_last_chance(self) -> bool:
        """Whether the command is a Python, so that no shell is there to start it again, or we."""
        return Path(self._command[0]).name.lower().startswith("python") and not self.may_restart()

    def end_remains(self) -> None:
        """As a scheduler would, before it starts the command again."""
        host.end_after(0, [], self.processes)

    def _is_remnant(self, process: psutil.Process) -> bool:
        with contextlib.suppress(psutil.Error):
            return process not in self._older and process.environ().get(wire.ROLE) != "server"
        return False
