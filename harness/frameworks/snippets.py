"""Code that saves and resumes, from which advice quotes the lines that a problem calls for."""

from __future__ import annotations

import re
import textwrap

#: Beside lost parts: what can be wrong with a script's checkpoints, and what mends it.
PROBLEMS = {
    "resume": "save regularly, and resume from the newest whole checkpoint",
    "torn": "write each checkpoint under another name, and rename it when it is whole",
    "notice": "save at the next safe point after SIGTERM",
}

#: Ends a line that keeps a part, and names that part.
_TAG = re.compile(r"  # keeps (.*)")
NOTICE = """\
notices = []
signal.signal(signal.SIGTERM, lambda *_: notices.append(True))
if hasattr(os, "register_at_fork"):  # A forked worker must still end when it is told to.
    os.register_at_fork(after_in_child=lambda: signal.signal(signal.SIGTERM, signal.SIG_DFL))

def exit_if_pre_empted(save_checkpoint):  # Call this after each update.
    if notices:
        save_checkpoint()
        sys.exit(143)  # A scheduler would take 0 for finished work."""


def kept_by(line: str) -> list[str]:
    return found[1].split() if (found := _TAG.search(line)) else []


def advice(snippet: str, problem: str) -> str | None:
    """A sentence and some code. None for a part that the snippet does not keep."""
    lines = snippet.splitlines()
    if problem not in PROBLEMS:
        names = {problem, problem.partition(":")[0]}
        lines = [line.strip() for line in lines if names.intersection(kept_by(line))]
    code = NOTICE if problem == "notice" else _TAG.sub("", "\n".join(lines))
    sentence = PROBLEMS.get(problem, f"save and restore {problem}")
    sentence += ", as this example does" * (problem in ("resume", "torn"))
    return f"{sentence}:\n{textwrap.indent(code, '    ')}" if lines else None
