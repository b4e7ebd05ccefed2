"""What mends a checkpoint that a fault in mid-save cost: each cause has its own remedy."""

from __future__ import annotations

import ast
import contextlib
import functools
import os
import re
from pathlib import Path

from harness.advice import flow, snippets
from harness.advice.patch import Edits, Patch
from harness.advice.scene import Remedy, Scene, Site
from harness.advice.source import Unfit, argument, calls_in, first, name_of, position, receiver
from harness.core.shapes import shape

RENAME = "write each checkpoint under another name, and rename it when it is whole"
PASS_OVER = "pass over the folder of a save that was not finished"
REMOVE_LAST = "remove the old checkpoint last, once the new one is whole"
TOGETHER = (
    "a save's files are replaced one by one, so a restart can find only some of them new: put "
    "them in one file, or in a new folder that is renamed when it is whole"
)
_FALL_BACK = "if the newest checkpoint cannot be read, fall back to the one before"
_SYNC = "sync each checkpoint to disk before it is renamed, and its folder afterwards"
_EXAMPLE = (
    f"{snippets.SYNC}\n\n{snippets.WRITTEN_WHOLE}\n\n"
    "with written_whole(path) as draft:\n    ...  # Write to draft, in place of path."
)


def remedy(scene: Scene) -> Remedy:
    files, mend = scene.save[1], functools.partial
    if not scene.reads and _early_removals(scene):
        return Remedy(REMOVE_LAST, mend(_remove_last, scene))
    if has_a_folder_each(scene) and len(files) > 1:
        last = Path(files[-1]).relative_to(os.path.commonpath(files)).as_posix()
        sentence = f"{PASS_OVER}: a whole one has {last}, which is written last"
        return Remedy(sentence, mend(_pass_over, scene, last))
    if _could_fall_back(scene):
        return Remedy(_FALL_BACK, mend(_fall_back, scene))
    if _in_place(scene) or not scene.writes:
        return Remedy(RENAME, mend(_rename, scene), _EXAMPLE)
    if not scene.reads:
        return Remedy(f"{REMOVE_LAST}: the restart read none")
    if len(files) > 1:
        return Remedy(TOGETHER)
    sentence = "do not resume from a draft: the restart read one that was never renamed"
    return Remedy(sentence, mend(_pass_over_drafts, scene))


def for_a_power_cut(scene: Scene) -> Remedy:
    if _in_place(scene):
        return Remedy(f"{RENAME} and on disk", functools.partial(_rename, scene), _EXAMPLE)
    return Remedy(_SYNC, functools.partial(_sync, scene), snippets.SYNC)


def has_a_folder_each(scene: Scene) -> bool:
    """Whether one save's folder differs from another's in a number."""
    own = {str(Path(save.paths[0]).parent) for save in scene.evidence.saves.values()}
    return len(own) > len(set(map(shape, own)))


def _in_place(scene: Scene) -> list[Site]:
    return [site for site in scene.writes if site.path in scene.save[1]]


def _rename(scene: Scene, patch: Patch, together: bool = True) -> None:
    """Neighbouring writes are all finished before any is renamed, and the first is renamed last."""
    sites = _in_place(scene)
    if any(Path(site.path).is_dir() for site in sites):
        raise Unfit
    groups: list[list[Site]] = []
    for site in sites:
        block, former = site.source.block(site.statement), groups and groups[-1][-1].statement
        follows = former in block and block.index(former) + 1 == block.index(site.statement)
        if not (together and follows):
            groups.append([])
        groups[-1].append(site)
    for group in groups:
        edits = patch[group[0].source]
        edits.define(snippets.SYNC, snippets.WRITTEN_WHOLE)
        items = [_drafted(edits, site) for site in group]
        edits.put_under(f"with {', '.join(items)}:", [site.statement for site in group])
    for site in scene.reads if sites and together else ():
        with contextlib.suppress(Unfit):
            listing = site.listing()
            pattern = ast.unparse(listing.args[0]) if listing.args else ""
            if name_of(listing) != "glob" or re.search(r"['/]\*'|\*\*|\*/", pattern):
                form = '[x for x in {} if ".unfinished" not in str(x)]'
                patch[site.source].replace(listing, form.format(site.source.code(listing)))


def _drafted(edits: Edits, site: Site) -> str:
    edits.replace(site.target, draft := edits.fresh("draft"))
    return f"written_whole({site.source.code(site.target)}) as {draft}"


def _pass_over(scene: Scene, last: str, patch: Patch) -> None:
    _rename(scene, patch, together=False)
    only_finished(scene, scene.reader, None, last, patch)


def only_finished(
    scene: Scene, read: Site, target: ast.expr | None, last: str, patch: Patch
) -> None:
    """Have the script choose among the folders that hold the file which is written last."""
    source, listing = read.source, read.listing(target)
    folder = "x"
    if name_of(listing) == "listdir":
        folder = f"{source.code(first(listing.args))}, x"
    elif inner := re.search(r"\*[^/']*((?:/[^/']+)+)'", ast.unparse(listing)):
        folder += ', ".."' * inner[1].count("/")
        folder = f"os.path.normpath(os.path.join({folder}))"
    found = f'[x for x in {source.code(listing)} if Path({folder}, "{last}").exists()]'
    patch[source].replace(listing, found)
    # The save that was cut off is made again, in the same folder.
    for write in scene.writes[:1]:
        for call in calls_in(write.source.scope(write.call), "mkdir", "makedirs"):
            if ast.unparse(call.func) == "os.mkdir":
                patch[write.source].replace(call.func, "os.makedirs")
            if not argument(call, None, "exist_ok"):
                patch[write.source].set_keyword(call, "exist_ok", "True")


def _could_fall_back(scene: Scene) -> bool:
    """Whether the script got over the torn file, and an older one of another name was whole."""
    with contextlib.suppress(Unfit):
        read = first(scene.reads)
        read.listing()
        way = flow.way_to(read.source, read.call)
        is_caught = any(isinstance(x, ast.Try) for each in way for x in read.source.ancestors(each))
        older = any(not save.holds(read.path) for save in scene.evidence.whole_saves())
        return is_caught and older and len(scene.save[1]) == 1 and not scene.evidence.crash
    return False


def _fall_back(scene: Scene, patch: Patch) -> None:
    read = first(scene.reads)
    source, listing = read.source, read.listing()
    load = first(calls_in(read.statement, "load", "loads", "load_file"))
    reading, target = ast.unparse(load), ast.unparse(read.target)
    if isinstance(read.statement, ast.With) and load is not read.call:
        reading = f'{ast.unparse(load.func)}(open({target}, "rb"))'
    if name_of(listing) == "listdir":
        raise Unfit
    reading = reading.replace(f"({target}", "(x", 1)
    patch[source].define(snippets.READABLE)
    patch[source].surround(listing, f"up_to_the_newest_readable({{}}, lambda x: {reading})")


def _sync(scene: Scene, patch: Patch) -> None:
    renames = {found[0]: (site, *found) for site in scene.writes for found in [site.renaming()]}
    for site, call, old, new in renames.values():
        edits, code, statement = patch[site.source], site.source.code, site.source.statement(call)
        edits.define(snippets.SYNC)
        if len(scene.save[0]) > len(renames):
            each = f'[*Path({code(old)}).rglob("*"), {code(old)}]'
            name = edits.fresh("written")
            edits.before(statement, f"for {name} in {each}:\n    sync_to_disk({name})")
        else:
            edits.before(statement, f"sync_to_disk({code(old)})")
        edits.after(statement, f"sync_to_disk(Path({code(new)}).parent)")


def _pass_over_drafts(scene: Scene, patch: Patch) -> None:
    read, (opened, files) = first(scene.reads), scene.save
    draft, name = Path(opened[0].path).name, Path(files[0]).name
    if Path(draft).suffix == Path(name).suffix:
        raise Unfit
    form = f'[x for x in {{}} if Path(x).suffix == "{Path(name).suffix}"]'
    patch[read.source].surround(read.listing(), form)


def _early_removals(scene: Scene) -> list[tuple[ast.Call, ast.expr]]:
    """The calls that remove a file before the new checkpoint has its name, each with the path."""
    with contextlib.suppress(Unfit):
        site = first(scene.writes)
        end = site.call if _in_place(scene) else site.renaming()[0]
        calls = calls_in(site.source.scope(end), "remove", "unlink", "rmtree")
        loops = flow.loops_around(site.source, end)[:1]
        return [
            (call, call.args[0] if call.args else receiver(call))
            for call in calls
            if position(call) < position(end) and set(loops) <= set(site.source.ancestors(call))
            if name_of(call) != "remove" or ast.unparse(call.func) == "os.remove"
        ]
    return []


def _remove_last(scene: Scene, patch: Patch) -> None:
    site, removals = first(reversed(scene.writes)), _early_removals(scene)
    source, edits = site.source, patch[site.source]
    end, _, new = (site.call, None, site.target) if _in_place(scene) else site.renaming()
    if any(name_of(call) == "rmtree" for call, _ in removals) or len(scene.save[1]) > 1:
        raise Unfit
    olds = edits.fresh("old_checkpoints")
    edits.before(source.beside(removals[0][0], end), f"{olds} = []")
    for call, old in removals:
        edits.replace(call, f"{olds}.append(Path({source.code(old)}))")
    _rename(scene, patch)
    if name_of(end) == "rename" and isinstance(end.func, ast.Attribute):
        # Windows does not rename onto a file.
        edits.replace(end.func, f"{source.code(end.func.value)}.replace")
    others = f"set({olds}) - {{Path({source.code(new)})}}"
    old_one = edits.fresh("old")
    removal = f"for {old_one} in {others}:\n    {old_one}.unlink(missing_ok=True)"
    edits.after(source.statement(end), removal)


def in_new_folders(
    write: Site, written: ast.expr, read: Site, wanted: ast.expr, form: str, patch: Patch
) -> None:
    """For a library that writes over one folder. `form` has `{}` for the call that keeps it."""
    edits, folder = patch[write.source], write.source.code(written)
    edits.define(snippets.SYNC, snippets.NEW_FOLDER)
    edits.replace(written, f"draft_of({folder})")
    edits.after(write.statement, form.format(f"keep_draft({folder})"))
    patch[read.source].define(snippets.NEWEST_FOLDER)
    patch[read.source].surround(wanted, "newest_in({})")
