"""Which of the well-known parts of learning a variable is, going by what the script calls it.

That never clears a variable. It keeps one loss from being named twice, lets `--allow-loss` take
either name, and is the last resort where restarts do not repeat.
"""

from __future__ import annotations

import re

from harness.core.history.events import Variable

_WORDS = {
    "optimizer": r"opt|optim|optimi[sz]ers?|adam",
    "normaliser": r"\w*norm(ali[sz]\w*)?|rms|scaler",
    "replay-buffer": r"buffers?|memory|replay|rb",
    "schedule": r"eps|epsilon|exploration|lr|schedul\w*",
}


def part_of(variable: Variable) -> str | None:
    if variable.kind == "optimizer":
        return "optimizer"
    words = re.findall(r"[a-z]+", variable.name.lower())
    for part, pattern in _WORDS.items():
        if any(re.fullmatch(pattern, word) for word in words):
            return part
    return None


def is_the_part(variable: Variable, part: str) -> bool:
    """`part` is such as `replay-buffer` or `parameter:log_alpha`."""
    kind, _, name = part.partition(":")
    if name and re.search(rf"(?<![^\W_]){re.escape(name)}\b", variable.name):
        return True
    return kind == part_of(variable) or (kind == "module" and variable.kind == "model")
