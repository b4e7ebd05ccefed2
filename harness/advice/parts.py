"""Adds what a resume lost to the script's own checkpoint, and nothing else."""

from __future__ import annotations

import ast
import contextlib
import functools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from harness.advice import flow
from harness.advice.flow import Binding
from harness.advice.patch import Edits, Patch
from harness.advice.scene import Remedy, Scene, Site, kind_of
from harness.advice.source import Source, Unfit, calls_in, first, name_of, position
from harness.core.history import events

BY_STATE_DICT = "{name}.state_dict()", "{name}.load_state_dict({saved})"
AS_IT_IS = "{name}", "{name} = {saved}"
#: `torch.load` refuses most objects by default, and numpy's numbers too. It takes bytes.
_AS_BYTES = "pickle.dumps({name})", "{name} = pickle.loads({saved})"
_SAVEZ = ("savez", "savez_compressed")
_SHARED_GENERATORS = {
    "random": (
        "random",
        "pickle.dumps(random.getstate())",
        "random.setstate(pickle.loads({saved}))",
    ),
    "numpy.random": (
        "numpy_random",
        "pickle.dumps(numpy.random.get_state())",
        "numpy.random.set_state(pickle.loads({saved}))",
    ),
    "torch's generator": (
        "torch_random",
        "torch.get_rng_state()",
        "torch.set_rng_state({saved}.cpu())",
    ),
}


class Part(NamedTuple):
    """Something to keep. `save` is an expression and `load` a statement, with `{name}` in them."""

    name: str
    save: str
    load: str
    #: Where it gets its first value. It must be restored after that.
    made: Binding | None = None
    key: str = ""
    #: A function that `save` and `load` call.
    helper: str = ""

    @property
    def label(self) -> str:
        return self.key or re.findall(r"\w+", self.name)[-1]


def of_a_variable(scene: Scene, lost: events.Variable) -> Part:
    name, made = as_python(lost.name.rpartition(":")[2]), _binding_at(scene, lost)
    if lost.kind in ("model", "optimizer") and "torch" in scene.frameworks:
        return Part(name, *BY_STATE_DICT, made)
    if _named_arrays(scene):
        # Whatever else it is given comes back as an array, or not at all.
        return Part(name, *_AS_BYTES, made)
    if not scene.written_by("torch") and not any(x.library == "torch" for x in scene.reads):
        return Part(name, *AS_IT_IS, made)
    kind = type(getattr(made and made.value, "value", None))
    if (
        lost.kind == "number"
        and made
        and (kind in (int, float) or isinstance(made.statement, ast.For))
    ):
        whole = kind is not float and float(lost.before or 0).is_integer()
        return Part(name, f"{'int' if whole else 'float'}({{name}})", AS_IT_IS[1], made)
    return Part(name, *_AS_BYTES, made)


def _named_arrays(scene: Scene) -> tuple[Site, ast.Call] | None:
    """The call of numpy's `savez` that writes the checkpoint, if there is one."""
    calls = ((x, call) for x in scene.writes for call in calls_in(x.statement, *_SAVEZ))
    with contextlib.suppress(Unfit):
        return first(calls)
    return None


def as_python(name: str) -> str:
    """torch calls the first layer of `net` `net.0`, and a script has to call it `net[0]`."""
    return re.sub(r"('[^']*')|\.(\d+)", lambda found: found[1] or f"[{found[2]}]", name)


def _binding_at(scene: Scene, lost: events.Variable) -> Binding | None:
    file, _, line = (lost.where or "").rpartition(":")
    alike = list(named(scene, lost.name))
    there = (x for x in alike if x.source.name.endswith(file) and str(x.statement.lineno) == line)
    return next(there, alike[0] if alike else None)


def named(scene: Scene, name: str) -> Iterator[Binding]:
    """The places that set a variable, or an attribute, with the same last word."""
    words = re.findall(r"\w+", name)[-1:]
    return (each for each in scene.bindings() if re.findall(r"\w+", each.name)[-1:] == words)


def of_a_generator(scene: Scene, name: str) -> Part:
    if name not in _SHARED_GENERATORS:
        return Part(name, *_AS_BYTES, next(named(scene, name), None) or _seeding(scene, "seed="))
    key, save, load = _SHARED_GENERATORS[name]
    pattern = {"random": r"^random\.seed", "numpy.random": r"\.random\.seed"}.get(
        name, "manual_seed"
    )
    return Part("", save, load, _seeding(scene, pattern), key)


def _seeding(scene: Scene, pattern: str) -> Binding | None:
    seeds = [
        Binding(source, "", call, source.statement(call))
        for source in scene.sources
        for call in calls_in(source.tree, "seed", "manual_seed", "reset")
        if re.search(pattern, ast.unparse(call)) and not flow.loops_around(source, call)
    ]
    return seeds[-1] if seeds else None


def remedy(scene: Scene, parts: Sequence[Part]) -> Remedy:
    names = [
        " of ".join(filter(None, [part.key.replace("_random", "'s generator"), part.name]))
        + (f" (set at {part.made.source.place(part.made.statement)})" if part.made else "")
        for part in parts
    ]
    them = "it" if len(parts) == 1 else "them"
    labels = [part.label for part in parts]
    items = [f"state[{_quoted(x.label if labels.count(x.label) == 1 else x.name)}]" for x in parts]
    saves = [f"{item} = {x.save.format(name=x.name)}" for x, item in zip(parts, items)]
    loads = [x.load.format(name=x.name, saved=item) for x, item in zip(parts, items)]
    helpers = dict.fromkeys(f"{part.helper}\n" for part in parts if part.helper)
    return Remedy(
        f"save {', '.join(dict.fromkeys(names))} with the checkpoint, and restore {them}",
        functools.partial(_keep, scene, parts),
        "\n".join([*helpers, "# As it saves:", *saves, "# As it resumes:", *loads]),
    )


def payload(site: Site) -> ast.expr:
    """The expression whose value a line saves. That of a helper's caller, if it has only one."""
    source = site.source
    found = first(first(calls_in(site.statement, "dumps", "dump", "save")).args)
    scope = source.scope(found)
    is_given = isinstance(found, ast.Name) and found.id in flow.parameters(scope)
    return first(given) if is_given and len(given := flow.values(source, found)) == 1 else found


def entries(source: Source, saved: ast.expr) -> dict[str, ast.expr]:
    """Those that the text shows of a dict."""
    found: dict[str, ast.expr] = {}
    if isinstance(saved, ast.Name):
        found = entries(source, first(flow.values(source, saved)))
        for each in flow.bindings(source):
            if key := re.fullmatch(rf"{saved.id}\['(.+)'\]", each.name):
                found.update(
                    {key[1]: each.value}
                    if each.statement in source.block(source.statement(saved))
                    else {}
                )
    elif isinstance(saved, ast.Dict):
        pairs = zip(saved.keys, saved.values)
        found = {str(key.value): value for key, value in pairs if isinstance(key, ast.Constant)}
    elif isinstance(saved, ast.Call) and name_of(saved) == "dict":
        found = {each.arg: each.value for each in saved.keywords if each.arg}
    elif not (isinstance(saved, ast.DictComp) or is_a_state_dict(saved)):
        raise Unfit
    return found


def is_a_state_dict(node: ast.expr) -> bool:
    return isinstance(node, ast.Call) and name_of(node) == "state_dict"


def _keep(scene: Scene, parts: Sequence[Part], patch: Patch) -> None:
    if found := _named_arrays(scene):
        return _keep_as_keywords(scene, *found, parts, patch)
    write, read = _pair(scene)
    saved = payload(write)
    held = entries(write.source, saved)
    edits, statement = patch[write.source], write.source.statement(saved)
    if isinstance(write.statement, ast.With) and write.statement in write.source.ancestors(saved):
        statement = write.statement
    # The text may not show all of the dict's keys, as when `update` adds some.
    around = ast.walk(write.source.scope(statement))
    taken = {
        *held,
        *(x.arg if isinstance(x, ast.keyword) else getattr(x, "value", None) for x in around),
    }
    keys: list[str] = []
    lines = []
    for part in parts:
        value = part.save.format(name=_reach(scene, part, patch, write.source, statement))
        plain = ast.unparse(ast.parse(value))
        key = next((key for key, x in held.items() if ast.unparse(x) == plain), None)
        if key is None:
            key = part.label if part.label not in (*taken, *keys) else f"kept {part.name}"
            lines.append(f"[{_quoted(key)}] = {value}")
        keys.append(key)
        for source in (write.source, read.source):
            patch[source].define(*filter(None, [part.helper]))
    if lines:
        state = _as_a_name(edits, saved, statement)
        edits.before(statement, "\n".join(state + line for line in lines))
    # A model's own state dict may hold nothing else when it is loaded.
    is_bare = any(map(is_a_state_dict, [saved, *flow.values(write.source, saved)]))
    return _restore(scene, read, dict(zip(keys, parts)), is_bare, patch)


def _keep_as_keywords(
    scene: Scene, write: Site, call: ast.Call, parts: Sequence[Part], patch: Patch
) -> None:
    keys = [f"kept_{part.label}" for part in parts]
    if len(scene.writes) + len(scene.reads) != 2 or len(set(keys)) < len(keys):
        raise Unfit
    for key, part in zip(keys, parts):
        name = _reach(scene, part, patch, write.source, call)
        patch[write.source].set_keyword(call, key, part.save.format(name=name))
    _restore(scene, first(scene.reads), dict(zip(keys, parts)), False, patch)


def _pair(scene: Scene) -> tuple[Site, Site]:
    """A line that writes a dict, and the line that reads the same file."""
    for write in scene.writes:
        with contextlib.suppress(Unfit):
            entries(write.source, payload(write))
            if len(scene.writes) == len(scene.reads) == 1:
                return write, scene.reads[0]
            return write, first(x for x in scene.reads if kind_of(x.path) == kind_of(write.path))
    raise Unfit


def _quoted(key: str) -> str:
    return repr(key) if '"' in key else f'"{key}"'


def _as_a_name(edits: Edits, node: ast.expr, statement: ast.stmt) -> str:
    if isinstance(node, ast.Name):
        return node.id
    edits.before(statement, f"{(name := edits.fresh('state'))} = {edits.source.code(node)}")
    edits.replace(node, name)
    return name


def _restore(scene: Scene, read: Site, parts: dict[str, Part], is_bare: bool, patch: Patch) -> None:
    source, edits = read.source, patch[read.source]
    load = first(calls_in(read.statement, "loads", "load"))
    statement = source.statement(load)
    assigned = [x.name for x in flow.bindings(source) if x.value is load]
    state = assigned[0] if assigned else edits.fresh("state")
    lines, waiting = [], ""
    for key, part in parts.items():
        saved = f"{state}.pop({_quoted(key)})" if is_bare else f"{state}[{_quoted(key)}]"
        if late := _late_place(scene, part, source, statement):
            if not waiting:
                edits.define(f"{(waiting := edits.fresh('resumed'))} = {{}}")
            _restore_late(edits, part, late, waiting, _quoted(key))
            line = f"{waiting}[{_quoted(key)}] = {saved}"
        else:
            name = _reach(scene, part, patch, source, statement)
            line = part.load.format(name=name, saved=saved)
        lines.append(f"if {_quoted(key)} in {state}:\n    {line}")
    if assigned:
        # A file that a `with` has loaded is closed at its end.
        last = statement.body[-1] if isinstance(statement, ast.With) else statement
        edits.after(last, "\n".join(lines))
    else:
        edits.before(statement, "\n".join([f"{state} = {source.code(load)}", *lines]))
        edits.replace(load, state)


def _late_place(scene: Scene, part: Part, source: Source, load: ast.stmt) -> ast.stmt | None:
    """The statement after which to restore a part, if that cannot be done where it is read."""
    made = part.made
    if made is None or made.source is not source:
        return None
    ways = [list(flow.way_to(source, each)) for each in (made.statement, load)]
    meetings = ((x, y) for x in ways[0] for y in ways[1] if source.scope(x) is source.scope(y))
    making, loading = next(meetings, (made.statement, None))
    if loading is None:
        return None
    if position(making) > position(loading):
        return made.statement
    rebinds = part.load.startswith("{name} =") and part.name.isidentifier()
    if rebinds and loading is not load:
        if making is not made.statement or flow.loops_around(source, loading):
            raise Unfit
        return source.beside(loading, making)
    return None


def _restore_late(edits: Edits, part: Part, place: ast.stmt, waiting: str, key: str) -> None:
    assert part.made is not None
    if isinstance(place, ast.For) and place is part.made.statement:
        count_on(edits, place, f"{waiting}.get({key}, {{}})")
    elif isinstance(place, (ast.For, ast.While)):
        raise Unfit
    else:
        is_same = re.findall(r"\w+", part.made.name)[-1:] == re.findall(r"\w+", part.name)[-1:]
        name = part.made.name if is_same else part.name
        line = part.load.format(name=name, saved=f"{waiting}.pop({key})")
        edits.after(place, f"if {key} in {waiting}:\n    {line}")


def count_on(edits: Edits, loop: ast.For, last: str) -> None:
    """Have a loop go on after its saved counter. `last` has `{}` for the value if there is none."""
    numbers = first(calls_in(loop.iter, "range", "trange"))
    if len(numbers.args) == 1:
        edits.surround(numbers.args[0], f"{last.format(-1)} + 1, {{}}")
    elif len(numbers.args) == 2:
        start = edits.source.code(numbers.args[0])
        before = str(int(start) - 1) if start.isdigit() else f"{start} - 1"
        before = before.removesuffix(" + 1 - 1")
        edits.replace(numbers.args[0], f"{last.format(before)} + 1")
    else:
        raise Unfit


def _reach(scene: Scene, part: Part, patch: Patch, source: Source, at: ast.AST) -> str:
    """What a part is called at a place. If it is out of reach there, the callers pass it in."""
    if not part.name:
        return ""
    enclosed = (x for each in scene.sources for x in each.nodes if isinstance(x, ast.Nonlocal))
    if "." in part.name and any(part.label in each.names for each in enclosed):
        # A closure's variable is named as an attribute, but cannot be reached as one.
        raise Unfit
    root, rest = first(re.findall(r"^(\w+)(.*)", part.name))
    instances = {
        x.name: name_of(x.value) for x in scene.bindings() if isinstance(x.value, ast.Call)
    }
    owner = instances.get(root)
    if root == "self" and part.made:
        owner = part.made.source.class_of(part.made.statement)
    if owner and owner == source.class_of(at):
        return f"self{rest}"
    if root == "self":
        outside = first(name for name, kind in instances.items() if kind == owner)
        root, rest = first(re.findall(r"^(\w+)(.*)", outside + rest))
    return _passed_in(patch[source], root, at) + str(rest)


def _passed_in(edits: Edits, name: str, at: ast.AST) -> str:
    source, scope = edits.source, edits.source.scope(at)
    if flow.home(source, name, at):
        return name
    callers = source.callers(scope)
    if isinstance(scope, ast.Module) or not callers:
        raise Unfit
    for parameter in flow.parameters(scope):
        given = [flow.passed(source, scope, call, parameter) for call in callers]
        if all(each and ast.unparse(each) == name for each in given):
            return parameter
    if not all(flow.home(source, name, call) for call in callers):
        raise Unfit
    edits.add_parameter(scope, name)
    for call in callers:
        edits.set_keyword(call, name, name)
    return name
