"""What a plain torch script must keep, and how `torch.distributed.checkpoint` is made safe."""

from __future__ import annotations

import ast
import contextlib
import functools
import os

from harness.advice import flow, resuming, torn
from harness.advice.parts import BY_STATE_DICT, Part, named
from harness.advice.patch import Patch
from harness.advice.scene import Remedy, Scene, Site
from harness.advice.source import Unfit, argument, calls_in, first, receiver

_OPTIMIZERS = r"optim\.[A-Z]\w+|SGD|RMSprop|\w*Adam\w*|Ada(grad|delta|factor)|Muon"
_SCHEDULES = r"lr_scheduler\.\w+|\w+LR|\w+OnPlateau|\w+WarmRestarts|get_\w*schedule\w*"
_BY_RANK_0 = (
    "if not torch.distributed.is_initialized() or torch.distributed.get_rank() == 0:\n    {}\n"
    "if torch.distributed.is_initialized():\n    torch.distributed.barrier()"
)


def _models(scene: Scene) -> list[flow.Binding]:
    """Those whose parameters an optimizer is given."""
    origins = (x for each in scene.made_by(_OPTIMIZERS) for x in calls_in(each.value, "parameters"))
    names = [ast.unparse(call.func).removesuffix(".parameters") for call in origins]
    return [each for each in scene.bindings() if each.name in names]


def parts(lost: str, scene: Scene) -> list[Part]:
    """Of several, those that the script never loads."""
    kind, _, name = lost.partition(":")
    if kind == "parameter":
        made = next(named(scene, name), None)
        keep = "{name}.detach()", "{name}.data.copy_({saved})"
        return [Part(made.name if made else name, *keep, made)]
    made_by = {"optimizer": _OPTIMIZERS, "schedule": _SCHEDULES}
    found = scene.made_by(made_by[kind]) if kind in made_by else []
    found += _models(scene) if kind in ("weights", "module") else []
    loaded = {
        ast.unparse(call.func).split(".")[-2]
        for source in scene.sources
        for call in calls_in(source.tree, "load_state_dict")
        if isinstance(call.func, ast.Attribute)
    }
    unloaded = {each.name: each for each in found if each.name.split(".")[-1] not in loaded}
    return [Part(each.name, *BY_STATE_DICT, each) for each in unloaded.values()]


def remedy(problem: str, scene: Scene) -> Remedy | None:
    if problem == "resume" and not scene.save[0] and scene.made_by(_OPTIMIZERS):
        return Remedy(resuming.SAVE, functools.partial(_save_and_resume, scene))
    shards = [path for path in scene.save[1] if path.endswith(".distcp")]
    # A save in the background has no line of the script on its stack.
    if problem != "torn" or not shards or all(each.library != "torch" for each in scene.save[0]):
        return None
    if torn.has_a_folder_each(scene):
        sentence = f"{torn.PASS_OVER}: torch.distributed.checkpoint writes .metadata last"
        return Remedy(sentence, functools.partial(_pass_over, scene))
    return Remedy(
        f"torch.distributed.checkpoint writes over the shards in {os.path.dirname(shards[0])}: "  # noqa: PTH120
        "write each checkpoint to a new folder, and rename it when it is whole",
        functools.partial(_in_new_folders, scene),
    )


def _save_and_resume(scene: Scene, patch: Patch) -> None:
    optimizers = scene.made_by(_OPTIMIZERS)
    source, name = optimizers[0].source, optimizers[0].name.split(".")[-1]
    steps = calls_in(source.tree, "step")
    update = first(x for x in steps if ast.unparse(receiver(x)).split(".")[-1] == name)
    stateful = [first(_models(scene)), *_models(scene), *optimizers, *scene.made_by(_SCHEDULES)]
    resuming.save_and_resume(stateful, update, patch)


def _folder(site: Site) -> ast.expr:
    call = site.called("save", "load")
    with contextlib.suppress(Unfit):
        return first(first(calls_in(call, "FileSystemWriter", "FileSystemReader")).args)
    return first(filter(None, [argument(call, None, "checkpoint_id")]))


def _pass_over(scene: Scene, patch: Patch) -> None:
    read = scene.reader
    torn.only_finished(scene, read, _folder(read), ".metadata", patch)


def _in_new_folders(scene: Scene, patch: Patch) -> None:
    write, read = first(scene.writes), scene.reader
    torn.in_new_folders(write, _folder(write), read, _folder(read), _BY_RANK_0, patch)
