"""Advice for Orbax.

It writes a checkpoint under another name and renames it, in the background. With `force=True` it
first removes the old one. A manager's `latest_step` passes over unfinished folders.
"""

from __future__ import annotations

import ast
import functools
from collections.abc import Sequence

from harness.advice import flow, notice, parts, resuming, torn
from harness.advice.patch import Patch
from harness.advice.scene import Remedy, Scene, Site
from harness.advice.source import Unfit, argument, calls_in, first, variable_called
from harness.frameworks.outside import Knowledge

_RESUMING = """\
if manager.latest_step() is not None:
    state = manager.restore(manager.latest_step(), args=ocp.args.StandardRestore(state))"""


class Framework(Knowledge):
    def remedy(self, problem: str, scene: Scene) -> Remedy | None:
        if (site := scene.written_by("orbax")) is None:
            return None
        has_a_manager = any(calls_in(x.tree, "CheckpointManager") for x in scene.sources)
        if problem == "notice":
            sentence = f"{notice.SAVE}, once wait_until_finished() has returned"
            return Remedy(sentence, functools.partial(_save_on_notice, scene, site, has_a_manager))
        if problem == "resume":
            if scene.loads or not has_a_manager:
                return None
            return Remedy(resuming.RESUME, functools.partial(_resume, site), _RESUMING)
        if any(argument(x, None, "force") for s in scene.sources for x in calls_in(s.tree, "save")):
            sentence = f"{torn.REMOVE_LAST}: with force=True, Orbax removes it first"
            return Remedy(sentence, functools.partial(_in_new_folders, scene, site))
        return Remedy(
            f"{torn.PASS_OVER}: a CheckpointManager's latest_step() does", None, _RESUMING
        )

    def remedy_for_losses(self, lost: Sequence[str], scene: Scene) -> Remedy | None:
        if not scene.written_by("orbax"):
            return None
        return Remedy(
            f"put {' and '.join(lost)} in the pytree that is saved, and restore all of it"
        )


def _waiting(site: Site) -> str:
    """Only a checkpointer that saves in the background has this method."""
    saver = site.source.code(variable_called(site.call))
    made = (ast.unparse(x) for x in flow.values(site.source, variable_called(site.call)))
    waits = any(
        kind in text for text in made for kind in ("Manager", "Async", "StandardCheckpointer")
    )
    return f"{saver}.wait_until_finished()" * waits


def _save_on_notice(scene: Scene, site: Site, has_a_manager: bool, patch: Patch) -> None:
    told = notice.save_on_notice(scene, _waiting(site), patch)
    # A manager skips the steps that its interval leaves out.
    if has_a_manager and not argument(site.call, None, "force"):
        patch[site.source].set_keyword(site.call, "force", told)


def _in_new_folders(scene: Scene, write: Site, patch: Patch) -> None:
    read, form = scene.reader, f"{_waiting(write)}\n{{}}".strip()
    torn.in_new_folders(write, write.target, read, read.target, form, patch)


def _resume(site: Site, patch: Patch) -> None:
    source, edits = site.source, patch[site.source]
    loop, saving = flow.training_loop(source, site.call), first(calls_in(site.call, "StandardSave"))
    manager = ast.unparse(flow.before_loop(source, variable_called(site.call), loop))
    saved = flow.before_loop(source, first(saving.args), loop)
    kind = source.code(saving.func).replace("StandardSave", "StandardRestore")
    restored = f"{manager}.restore({manager}.latest_step(), args={kind}({ast.unparse(saved)}))"
    lines = [f"{ast.unparse(saved)} = {restored}"]
    if isinstance(saved, ast.Dict):
        lines = [f"{(name := edits.fresh('resumed'))} = {restored}"]
        held = parts.entries(source, saved).items()
        lines += [f'{ast.unparse(value)} = {name}["{key}"]' for key, value in held]
    elif not isinstance(saved, (ast.Name, ast.Attribute)):
        raise Unfit
    # A manager saves no step that is not later than its last.
    if not isinstance(loop, ast.For) or ast.unparse(first(site.call.args)) != ast.unparse(
        loop.target
    ):
        raise Unfit
    edits.before(loop, "\n    ".join([f"if {manager}.latest_step() is not None:", *lines]))
    parts.count_on(edits, loop, f"max({manager}.all_steps(), default={{}})")
