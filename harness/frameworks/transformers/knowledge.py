"""Advice for `Trainer`.

It writes each checkpoint in place, in a folder of its own, with `trainer_state.json` last.
`resume_from_checkpoint=True` takes the folder with the highest number, whole or not, and raises
if there is none. `enable_jit_checkpoint` saves on SIGTERM, but then returns as if it were done.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence

from harness.advice import notice, snippets, torn
from harness.advice.patch import Patch
from harness.advice.scene import Remedy, Scene, Site
from harness.advice.source import argument, calls_in, variable_called
from harness.frameworks.outside import Knowledge

_LIBRARIES = ("transformers", "trl")
_NEWEST = """\
def newest_whole_checkpoint(folder):
    steps = [0]
    for state in Path(folder).glob("checkpoint-*/trainer_state.json"):  # It is written last.
        with contextlib.suppress(ValueError):
            steps.append(json.loads(state.read_bytes())["global_step"])
    return os.path.join(folder, f"checkpoint-{max(steps)}") if max(steps) else None"""
_CALLBACK = f"""\
class SaveOnNotice(transformers.TrainerCallback):
    def on_step_end(self, args, state, control, **_):
        control.should_save |= bool(notices)

    def on_save(self, args, state, control, **_):
        if notices:
            {snippets.EXIT}"""


class Framework(Knowledge):
    package, modules = "transformers", ("transformers.trainer",)
    reads_at_import = ("HF_", "HUGGING", "TRANSFORMERS_", "XDG_", "USE_", "DISABLE_", "DO_NOT_")

    def remedy(self, problem: str, scene: Scene) -> Remedy | None:
        site = scene.written_by(*_LIBRARIES)
        if site is None or not any("trainer_state.json" in path for path in scene.save[1]):
            return None
        if problem == "notice":
            example = f"{snippets.NOTICES}\n\n{_CALLBACK}\n\ntrainer.add_callback(SaveOnNotice())"
            return Remedy(notice.SAVE, functools.partial(_save_on_notice, site), example)
        sentence = "resume from the newest whole checkpoint, if there is one"
        if problem == "torn":
            sentence = f"{torn.PASS_OVER}: Trainer resumes from the newest, whole or not"
        call = "trainer.train(resume_from_checkpoint=newest_whole_checkpoint(output_dir))"
        return Remedy(sentence, functools.partial(_resume, site), f"{_NEWEST}\n\n{call}")

    def remedy_for_losses(self, lost: Sequence[str], scene: Scene) -> Remedy | None:
        calls = [(x, call) for x in scene.sources for call in calls_in(x.tree)]
        given = [(x, call) for x, call in calls if argument(call, None, "save_only_model")]
        if not (given and scene.written_by(*_LIBRARIES)):
            return None
        source, call = given[0]
        return Remedy(
            f"save_only_model, at {source.place(call)}, leaves out {' and '.join(lost)}",
            lambda patch: patch[source].set_keyword(call, "save_only_model", "False"),
        )


def _resume(site: Site, patch: Patch) -> None:
    call, edits = site.called("train"), patch[site.source]
    newest = f"newest_whole_checkpoint({site.source.code(variable_called(call))}.args.output_dir)"
    edits.define(_NEWEST)
    if call.args:
        edits.replace(call.args[0], newest)
    else:
        edits.set_keyword(call, "resume_from_checkpoint", newest)


def _save_on_notice(site: Site, patch: Patch) -> None:
    call, edits = site.called("train"), patch[site.source]
    edits.define(snippets.NOTICES, _CALLBACK)
    adding = f"{site.source.code(variable_called(call))}.add_callback(SaveOnNotice())"
    edits.before(site.source.statement(call), adding)
