"""Advice for Stable-Baselines3.

A model's zip holds neither its replay buffer nor its `VecNormalize`. `CheckpointCallback` writes
those beside it, each in place, with the zip first. `learn` counts from 0 again unless it is told
not to, and then adds the steps that are done to its total.
"""

from __future__ import annotations

import ast
import functools
from collections.abc import Sequence

from harness.advice import notice, resuming, snippets, torn
from harness.advice.flow import bindings
from harness.advice.patch import Patch
from harness.advice.scene import Remedy, Scene, Site
from harness.advice.source import Source, Unfit, argument, calls_in, first, variable_called
from harness.core.history.events import State
from harness.frameworks.outside import Knowledge

_WHOLE = """\
class WholeCheckpointCallback(CheckpointCallback):
    def _on_step(self):
        if self.n_calls % self.save_freq == 0:
            folder = self.save_path
            self.save_path = drafts = Path(folder, ".unfinished")
            shutil.rmtree(drafts, ignore_errors=True)
            drafts.mkdir()
            super()._on_step()
            self.save_path = folder
            for draft in sorted(drafts.iterdir(), key=lambda x: x.suffix == ".zip"):  # Model last.
                sync_to_disk(draft)
                draft.replace(Path(folder, draft.name))
            drafts.rmdir()
            sync_to_disk(folder)
        return True"""
_ON_NOTICE = f"""\
class SaveOnNotice({{parent}}):
    def _on_step(self):
        if notices:
            self.save_freq = 1
            super()._on_step()
            {snippets.EXIT}
        return super()._on_step()"""
#: The count of steps ties each file to its model, so that a kill between them mixes no two saves.
_BESIDE = """\
def beside(model_path, kind, model):
    prefix = re.sub(r"(\\d+_steps)?(\\.zip)?$", "", str(model_path), count=1)
    return Path(f"{prefix}{kind}_{model.num_timesteps}_steps.pkl")"""
_REMOVE_OLDER = """\
def remove_older(model_path, kind, model):
    prefix = glob.escape(str(model_path).removesuffix(".zip"))
    for path in map(Path, glob.glob(f"{prefix}{kind}_*_steps.pkl")):
        if path != beside(model_path, kind, model):
            path.unlink()"""
_KEPT = {
    "replay-buffer": (
        "replay_buffer",
        "{0}.save_replay_buffer(draft)",
        "{0}.load_replay_buffer({1})",
    ),
    "normaliser": (
        "vecnormalize",
        "{0}.get_vec_normalize_env().save(draft)",
        "for name, value in vars(pickle.loads({1}.read_bytes())).items():\n"
        '        if name.endswith("_rms"):\n'
        "            setattr({0}.get_vec_normalize_env(), name, value)",
    ),
}
_LEARN = "model.learn(total_steps - model.num_timesteps, reset_num_timesteps=False)"
_EXAMPLES = {
    "replay-buffer": "model.save_replay_buffer(path)\nmodel.load_replay_buffer(path)",
    "normaliser": "model.get_vec_normalize_env().save(path)\nenv = VecNormalize.load(path, env)",
    "counter": _LEARN,
    "schedule": _LEARN,
}


class Framework(Knowledge):
    package, modules = "stable_baselines3", ("stable_baselines3",)

    def remedy(self, problem: str, scene: Scene) -> Remedy | None:
        if "sb3" not in scene.frameworks:
            return None
        if problem == "resume" and not scene.loads:
            sentence = resuming.RESUME if scene.writes else resuming.SAVE
            example = f"model = type(model).load(path, model.get_env())\n{_LEARN}"
            return Remedy(sentence, functools.partial(_resume, scene), example)
        if problem == "resume" or not _callbacks(scene):
            return None
        if problem == "notice":
            return Remedy(notice.SAVE, functools.partial(_save_on_notice, scene))
        return Remedy(
            f"{torn.RENAME}: CheckpointCallback writes in place",
            functools.partial(_rename, scene),
        )

    def remedy_for_losses(self, lost: Sequence[str], scene: Scene) -> Remedy | None:
        kinds = [kind for kind in _EXAMPLES if any(name.startswith(kind) for name in lost)]
        if "sb3" not in scene.frameworks or not kinds:
            return None
        return Remedy(
            f"keep {', '.join(lost)} across a restart",
            functools.partial(_keep, scene, kinds),
            "\n".join(dict.fromkeys(_EXAMPLES[kind] for kind in kinds)),
        )


def _callbacks(scene: Scene) -> list[tuple[Source, ast.Call]]:
    names = ("CheckpointCallback", "WholeCheckpointCallback", "SaveOnNotice")
    return [(source, call) for source in scene.sources for call in calls_in(source.tree, *names)]


def _rename(scene: Scene, patch: Patch) -> None:
    source, call = _callbacks(scene)[0]
    if source.code(call.func) != "CheckpointCallback":
        raise Unfit
    patch[source].define(snippets.SYNC, _WHOLE)
    patch[source].replace(call.func, "WholeCheckpointCallback")


def _save_on_notice(scene: Scene, patch: Patch) -> None:
    source, call = _callbacks(scene)[0]
    patch[source].define(snippets.NOTICES)
    patch[source].before(
        source.statement(call), _ON_NOTICE.format(parent=source.code(call.func)) + "\n"
    )
    patch[source].replace(call.func, "SaveOnNotice")


def _learning(scene: Scene) -> tuple[Source, ast.Call]:
    return first((x, call) for x in scene.sources for call in calls_in(x.tree, "learn"))


def _count_on(scene: Scene, patch: Patch) -> None:
    source, call = _learning(scene)
    total = first(filter(None, [argument(call, 0, "total_timesteps")]))
    if "num_timesteps" not in source.code(total):
        patch[source].surround(total, f"{{}} - {source.code(variable_called(call))}.num_timesteps")
    patch[source].set_keyword(call, "reset_num_timesteps", "False")


def _keep(scene: Scene, kinds: Sequence[str], patch: Patch) -> None:
    if {"counter", "schedule"} & set(kinds):
        _count_on(scene, patch)
    for kind in filter(_KEPT.__contains__, kinds):
        read = first(site for site in scene.reads if site.path.endswith(".zip"))
        model = first(x.name for x in bindings(read.source) if x.value is read.call)
        if kind == "normaliser" and not argument(read.call, 1, "env"):
            raise Unfit
        patch[read.source].define(_BESIDE)
        patch[read.source].after(
            read.statement, _loading(kind, model, read.source.code(read.target))
        )
        for source, call in _callbacks(scene):
            patch[source].set_keyword(call, f"save_{_KEPT[kind][0]}", "True")
        if not _callbacks(scene):
            _save_beside(first(scene.writes), kind, patch)


def _loading(kind: str, model: str, path: str) -> str:
    name, _, load = _KEPT[kind]
    beside = f'beside({path}, "{name}", {model})'
    return f"if {beside}.exists():\n    {load.format(model, beside)}"


def _save_beside(write: Site, kind: str, patch: Patch) -> None:
    (name, save, _), code = _KEPT[kind], write.source.code
    if write.path not in write.scene.save[1] or write.source.uses("draft"):
        raise Unfit
    patch[write.source].define(snippets.SYNC, snippets.WRITTEN_WHOLE, _BESIDE, _REMOVE_OLDER)
    model = code(variable_called(write.call))
    arguments = f'{code(write.target)}, "{name}", {model}'
    header = f"with written_whole(beside({arguments})) as draft:"
    patch[write.source].before(write.statement, f"{header}\n    {save.format(model)}")
    patch[write.source].after(write.statement, f"remove_older({arguments})")


def _resume(scene: Scene, patch: Patch) -> None:
    """From the files of the script's `CheckpointCallback`."""
    (source, learn), (own, callback) = _learning(scene), first(_callbacks(scene))
    if own is not source:
        raise Unfit
    edits, model = patch[source], source.code(variable_called(learn))
    folder = source.code(first(filter(None, [argument(callback, 1, "save_path")])))
    newest = edits.fresh("newest")
    found = f'sorted(Path({folder}).glob("*_steps.zip"), key=os.path.getmtime)[-1:]'
    lines = [f"{model} = type({model}).load({newest}, {model}.get_env())"]
    parts = (name for snapshot in scene.evidence.all(State) for name in snapshot.parts)
    for kind in sorted({name.partition(":")[0] for name in parts} & set(_KEPT)):
        edits.define(_BESIDE)
        edits.set_keyword(callback, f"save_{_KEPT[kind][0]}", "True")
        lines += _loading(kind, model, newest).splitlines()
    edits.before(source.statement(learn), "\n    ".join([f"for {newest} in {found}:", *lines]))
    _count_on(scene, patch)
