"""Has a script save when it is told that it will be pre-empted."""

from __future__ import annotations

import ast
import functools

from harness.advice import flow, snippets
from harness.advice.patch import Patch
from harness.advice.scene import Remedy, Scene
from harness.advice.source import LOOPS, Source, Unfit, calls_in, first
from harness.core.history import events

SAVE = "save at the next safe point after SIGTERM, and exit with a status other than 0"
_EXAMPLE = (
    f"{snippets.NOTICES}\n\nif notices:  # After each update.\n"
    f"    ...  # Save.\n    {snippets.EXIT}"
)


def remedy(scene: Scene, has_saved: bool) -> Remedy:
    if has_saved:
        sentence = "after the save that follows the signal, exit with a status other than 0"
        return Remedy(sentence, functools.partial(_exit_with_an_error, scene), snippets.EXIT)
    if any(saved.handles_notice for saved in scene.evidence.all(events.Saved)):
        return Remedy(
            "the script handles SIGTERM, but no save was finished in time: look at its flag after "
            "each update and save at once, or ask the scheduler for a longer grace"
        )
    sentence = SAVE + "; all the ranks must agree on when" * _has_ranks(scene)
    return Remedy(sentence, functools.partial(save_on_notice, scene, ""), _EXAMPLE)


def save_on_notice(scene: Scene, waiting: str, patch: Patch) -> str:
    """`waiting` is a line that waits for a save in the background. Returns the flag's name."""
    site = first(reversed(scene.writes))
    source, edits = site.source, patch[site.source]
    if source.uses("notices"):
        raise Unfit
    conditions, last = _conditions(source, site.call)
    edits.define(snippets.NOTICES)
    # A notice that comes after the conditions were asked must not end the script unsaved.
    outermost = conditions[-1] if conditions else last
    end, asking = outermost if conditions else source.block(last)[-1], "bool"
    leaving = ""
    if _has_ranks(scene):
        # Every rank must ask, and a function or a condition may be for one of them alone.
        if not isinstance(source.parents[last], LOOPS):
            raise Unfit
        edits.define(snippets.AGREED)
        edits.define(snippets.LEAVING_TOGETHER)
        leaving = "leave_together()"
        outermost, end, asking = last, last if conditions else end, "any_rank_has"
    edits.before(outermost, f"{(told := edits.fresh('pre_empted'))} = {asking}(notices)")
    for condition in conditions:
        edits.surround(condition.test, f"{told} or {{}}")
    ending = "\n    ".join(filter(None, [f"if {told}:", waiting, leaving, snippets.EXIT]))
    edits.after(end, ending)
    return told


def _has_ranks(scene: Scene) -> bool:
    """Several, that train with torch."""
    joins = scene.evidence.all(events.Joined)
    return "torch" in scene.frameworks and any(joined.rank for joined in joins)


def _conditions(source: Source, call: ast.Call) -> tuple[list[ast.If], ast.stmt]:
    """The `if` that makes a save periodic, and the statement of the loop that leads to the save."""
    for each in flow.way_to(source, call):
        statement, found = source.statement(each), []
        for outer in source.ancestors(statement):
            if isinstance(outer, (*LOOPS, ast.FunctionDef, ast.Module)):
                break
            # Others choose the rank that saves, or whether to save at all.
            if isinstance(outer, ast.If) and statement in outer.body and _is_periodic(outer.test):
                found.append(outer)
            statement = outer if isinstance(outer, ast.stmt) else statement
        if found or isinstance(outer, LOOPS):
            return found, statement
    raise Unfit


def _is_periodic(test: ast.expr) -> bool:
    if any(isinstance(node, ast.BoolOp) for node in ast.walk(test)) and "rank" in ast.unparse(test):
        raise Unfit
    return any(isinstance(node, (ast.Mod, ast.Gt, ast.GtE, ast.Lt)) for node in ast.walk(test))


def _exit_with_an_error(scene: Scene, patch: Patch) -> None:
    """Only an exit that a condition or a handler leads to: the script's last is for its end."""
    source = first(scene.writes).source
    handlers = {ast.unparse(call.args[-1]) for call in calls_in(source.tree, "signal") if call.args}
    for call in calls_in(source.tree, "exit", "_exit", "SystemExit"):
        is_success = [ast.unparse(each) for each in call.args] in ([], ["0"])
        in_handler = getattr(source.scope(call), "name", "") in handlers
        if is_success and (in_handler or flow.loops_around(source, call)):
            patch[source].replace(call, f"{source.code(call.func)}(143)")
