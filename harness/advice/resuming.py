"""What to change when a restart does not go on from the newest checkpoint."""

from __future__ import annotations

import ast
import contextlib
import functools
import glob
import os
import re
import shlex
from pathlib import Path

from harness.advice import flow, parts, snippets
from harness.advice.patch import Edits, Patch
from harness.advice.scene import RESUME_KEYWORDS, Remedy, Scene
from harness.advice.source import Unfit, argument, calls_in, first, name_of, receiver, shown
from harness.core.options import RUN

SAVE = "save regularly, and resume from the newest whole checkpoint at the start"
RESUME = "resume from the newest whole checkpoint at the start: the script saves, but never loads"


def remedy(scene: Scene, is_older: bool) -> Remedy:
    if not scene.writes:
        return Remedy(SAVE)
    if scene.reads and is_older:
        sentence = "choose the newest checkpoint by its time or its number: as text, 9 is after 10"
        return Remedy(sentence, functools.partial(_sort_by_time, scene))
    if scene.reads:
        return Remedy(
            "the checkpoint is read, but training does not use it: see that no error is swallowed, "
            "and that the model is not built or initialised again afterwards"
        )
    if loads := scene.loads:
        return Remedy(
            f"the load at {loads[0][0].place(loads[0][1])} did not read it: keep checkpoints in "
            "the same place at each start, and look for them there. If the script resumes only "
            f"when it is told to, give {_option(scene, '--YOUR-FLAG', True)}"
        )
    return Remedy(RESUME, functools.partial(_resume, scene))


def by_a_flag(scene: Scene) -> Remedy | None:
    """For a script whose load depends on an option that the restart was not given."""
    if scene.reads or scene.evidence.plan.experiment.resume or not scene.writes:
        return None
    given = {word.partition("=")[0] for word in scene.evidence.plan.workload.command}
    for source, load in scene.loads:
        way = [x for each in flow.way_to(source, load) for x in source.ancestors(each)]
        tests = [each.test for each in way if isinstance(each, ast.If)]
        tests += filter(None, [argument(load, None, *RESUME_KEYWORDS)])
        used = {getattr(x, "attr", None) for test in tests for x in flow.origins(source, test)}
        options = (x for each in scene.sources for x in calls_in(each.tree, "add_argument"))
        for option in options:
            flags = [str(x.value) for x in option.args if isinstance(x, ast.Constant)]
            flag = max(flags, key=len, default="")
            name = getattr(
                argument(option, None, "dest"), "value", flag.strip("-").replace("-", "_")
            )
            default = getattr(argument(option, None, "default"), "value", None)
            if flag[:1] == "-" and name in used and not default and not given & set(flags):
                words = _option(scene, flag, not argument(option, None, "action"))
                return Remedy(
                    f"the load at {source.place(load)} runs only with {flag}. Have your scheduler "
                    f"add that at each restart, and here give {words}"
                )
    return None


def _option(scene: Scene, flag: str, takes_a_path: bool) -> str:
    """The pattern matches the file or folder of each save."""
    top = shown(os.path.commonpath(scene.save[1]) or scene.save[1][0])
    # A run's own folder, with whatever is above it.
    top = re.sub(r"^.*[\\/]run(?=[\\/])", RUN, top) if _has_a_folder(scene) else top
    above, name = os.path.split(top)
    pattern = Path(above, re.sub(r"\d+", "*", glob.escape(name)))
    return "--resume=" + shlex.quote(f'{flag} "{{newest:{pattern}}}"' if takes_a_path else flag)


def _has_a_folder(scene: Scene) -> bool:
    plan = scene.evidence.plan
    return any(RUN in word for word in (*plan.workload.command, plan.workload.cwd or ""))


def _sort_by_time(scene: Scene, patch: Patch) -> None:
    read = first(scene.reads)
    listing = read.listing()
    around = (x for x in read.source.ancestors(listing) if isinstance(x, ast.Call))
    choice = first(call for call in around if name_of(call) in ("sorted", "max"))
    if choice.args[0] is not listing:
        raise Unfit
    key = "os.path.getmtime"
    if name_of(listing) == "listdir":
        key = f"lambda x: {key}(Path({read.source.code(first(listing.args))}, x))"
    patch[read.source].set_keyword(choice, "key", key)


def _resume(scene: Scene, patch: Patch) -> None:
    """Before the training loop, put back each thing that the save holds."""
    site = first(scene.writes)
    source, edits = site.source, patch[site.source]
    saved, loop = parts.payload(site), flow.training_loop(source, site.call)
    if len(scene.writes) > 1 or source.uses("resumed"):
        raise Unfit
    held = parts.entries(source, saved)
    values = {f'resumed["{key}"]': value for key, value in held.items()} or {"resumed": saved}
    lines = []
    for item, value in values.items():
        value = flow.before_loop(source, value, loop)
        if isinstance(value, ast.Call) and parts.is_a_state_dict(value):
            lines.append(f"{ast.unparse(receiver(value))}.load_state_dict({item})")
        elif isinstance(loop, ast.For) and ast.unparse(value) == ast.unparse(loop.target):
            parts.count_on(edits, loop, f"resumed.get({item[8:-1]}, {{}})")
        elif isinstance(value, (ast.Name, ast.Attribute)):
            lines.append(f"{ast.unparse(value)} = {item}")
    writer = first(calls_in(site.statement, "dumps", "dump", "save"))
    module = source.code(receiver(writer))
    reading = (
        f"{module}.load({{}})"
        if name_of(writer) == "save"
        else f"{module}.loads(Path({{}}).read_bytes())"
    )
    header, path = _newest(edits, flow.before_loop(source, _final_name(scene), loop), loop)
    body = "\n    ".join([header, f"resumed = {reading.format(path)}", first(lines), *lines[1:]])
    edits.before(loop, f"resumed = {{}}\n{body}")


def _final_name(scene: Scene) -> ast.expr:
    site = first(scene.writes)
    return site.target if site.path in scene.save[1] else site.renaming()[2]


def _newest(edits: Edits, path: ast.expr, loop: ast.stmt) -> tuple[str, str]:
    """A line that finds the checkpoint if there is one, and the name that it then has."""
    changing = {
        ast.unparse(x) for x in ast.walk(loop) if isinstance(getattr(x, "ctx", None), ast.Store)
    }

    def changes(node: ast.AST) -> bool:
        return any(isinstance(x, ast.expr) and ast.unparse(x) in changing for x in ast.walk(node))

    if not changes(path):
        return f"if os.path.exists({ast.unparse(path)}):", ast.unparse(path)
    for text in ast.walk(path):
        if isinstance(text, ast.JoinedStr):
            text.values = [ast.Constant("*") if changes(x) else x for x in text.values]
    if changes(path):
        raise Unfit
    found = f"sorted(glob.glob(str({ast.unparse(path)})), key=os.path.getmtime)[-1:]"
    return f"for {(name := edits.fresh('newest'))} in {found}:", name


def save_and_resume(stateful: list[flow.Binding], update: ast.Call, patch: Patch) -> None:
    """For a torch script that never saves. `update` is the call of its optimizer's step."""
    source = stateful[0].source
    edits, loop = patch[source], flow.training_loop(source, update)
    names = list(dict.fromkeys(each.name for each in stateful))
    if source.uses("resumed") or not all(
        flow.home(source, x.partition(".")[0], loop) for x in names
    ):
        raise Unfit
    items = {name: f"{name}.state_dict()" for name in names}
    if isinstance(loop, ast.For) and isinstance(loop.target, ast.Name):
        with contextlib.suppress(Unfit):
            parts.count_on(edits, loop, f'resumed.get("{loop.target.id}", {{}})')
            items[loop.target.id] = loop.target.id
    path, due, draft = map(edits.fresh, ("checkpoint", "save_due", "draft"))
    start = [
        f'{path}, resumed = Path("checkpoint.pt"), {{}}',
        f"if {path}.exists():",
        f"    resumed = torch.load({path})",
        *(f'    {name}.load_state_dict(resumed["{name}"])' for name in names),
        f"{due} = 0",
    ]
    state = ", ".join(f'"{key}": {value}' for key, value in items.items())
    end = [
        f"if time.monotonic() > {due}:",
        f"    with written_whole({path}) as {draft}:",
        f"        torch.save({{{state}}}, {draft})",
        f"    {due} = time.monotonic() + 5  # Seconds. Save less often once this is checked.",
    ]
    edits.define(snippets.SYNC, snippets.WRITTEN_WHOLE)
    edits.before(loop, "\n".join(start))
    edits.after(loop.body[-1], "\n".join(end))
