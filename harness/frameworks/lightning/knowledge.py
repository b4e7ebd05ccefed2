"""Advice for Lightning.

It writes a checkpoint in the system's temporary folder and moves it, which is a copy in place where
that folder is on another disk. On SIGTERM it ends the step, saves nothing, and exits 0.
`ckpt_path="last"` needs `save_last`, and looks in a new `version_N` unless it has a `dirpath`.
"""

from __future__ import annotations

import functools

from harness.advice import notice, snippets, torn
from harness.advice.patch import Patch
from harness.advice.scene import Remedy, Scene, Site
from harness.advice.source import argument, calls_in, variable_called
from harness.frameworks.outside import Knowledge
from harness.frameworks.transformers import knowledge as transformers

_PACKAGES = {"lightning": "lightning.pytorch", "pytorch_lightning": "pytorch_lightning"}
_WRITER = """\
from {package}.plugins import TorchCheckpointIO


class WholeCheckpointIO(TorchCheckpointIO):
    def save_checkpoint(self, checkpoint, path, storage_options=None):
        with written_whole(path) as draft:
            torch.save(checkpoint, draft)"""
_CALLBACK = f"""\
from {{package}} import Callback


class SaveOnNotice(Callback):
    def on_exception(self, trainer, module, exception):
        if trainer.received_sigterm:
            saver = trainer.checkpoint_callback
            trainer.save_checkpoint(saver.last_model_path or Path(saver.dirpath, "last.ckpt"))
            {snippets.EXIT}"""
_RESUMING = """\
saver = ModelCheckpoint(dirpath="checkpoints", save_last=True)
Trainer(callbacks=[saver]).fit(model, ckpt_path="last")"""


class Framework(Knowledge):
    package, modules = "lightning", ("lightning",)
    # Its metrics import Transformers, if that is installed.
    reads_at_import = ("PL_", "LIGHTNING_", "MPL", *transformers.Framework.reads_at_import)

    def remedy(self, problem: str, scene: Scene) -> Remedy | None:
        if (site := scene.written_by(*_PACKAGES)) is None:
            return None
        package = _PACKAGES[str(site.library)]
        if problem == "resume":
            sentence = "keep a last.ckpt in the same folder at each start, and resume from it"
            return Remedy(sentence, functools.partial(_resume, site), _RESUMING)
        if problem == "notice":
            code, use = [_CALLBACK.format(package=package)], "{}.callbacks.append(SaveOnNotice())"
            sentence = f"{notice.SAVE}: Lightning does neither"
        else:
            code = [snippets.SYNC, snippets.WRITTEN_WHOLE, _WRITER.format(package=package)]
            use = "{}.strategy.checkpoint_io = WholeCheckpointIO()"
            sentence = (
                f"{torn.RENAME}: Lightning moves it from a folder that may be on another disk"
            )
        example = "\n\n".join([*code, use.format("trainer")])
        return Remedy(sentence, functools.partial(_before_fit, site, code, use), example)


def _before_fit(site: Site, code: list[str], use: str, patch: Patch) -> None:
    call, edits = site.called("fit"), patch[site.source]
    edits.define(*code)
    edits.before(site.source.statement(call), use.format(site.source.code(variable_called(call))))


def _resume(site: Site, patch: Patch) -> None:
    source, call, edits = site.source, site.called("fit"), patch[site.source]
    edits.set_keyword(call, "ckpt_path", '"last"')
    for saver in calls_in(source.tree, "ModelCheckpoint")[:1]:
        edits.set_keyword(saver, "save_last", "True")
        if not argument(saver, 0, "dirpath"):
            edits.set_keyword(saver, "dirpath", '"checkpoints"')
        return
    saver_of = f"{source.code(variable_called(call))}.checkpoint_callback"
    lines = f'{saver_of}.dirpath = os.path.abspath("checkpoints")\n{saver_of}.save_last = True'
    edits.before(source.statement(call), lines)
