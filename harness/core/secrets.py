"""Finds the tokens and passwords in a command and an environment, and masks them in any text."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any
from urllib.parse import quote, unquote

from harness.core.options import RUN
from harness.core.plan import Plan

MASK = "***"

#: A shorter value would match ordinary text, so it is masked only in the command that holds it.
_SHORTEST = 4
#: A word or a number that is shorter than this is not masked as a part of a longer word.
_SHORTEST_PART = 8

#: These match how a name ends, once it is in lower case with `_` between its words.
_PASSWORD = re.compile(
    r"(password|passwd|passphrase|secret|credentials?|(db|user|mysql)_(pass|pwd))$"
)
_TOKEN = re.compile(
    r"(token|(api|access|secret|private|auth|account|licen[cs]e|wandb|comet|hf|openai)_?key(_id)?)$"
)
_OF_A_VOCABULARY = re.compile(r"(^|_)(bos|eos|pad|unk|sep|cls|mask|start|stop|end|per)_token$")
#: These name a secret only if the value looks random, so that `--key reward` is left alone.
_PERHAPS = re.compile(r"(^|_)(key|pass|pwd|pat|auth|authorization|bearer|login|sig|signature)$")

_NOT_A_SECRET = re.compile(
    r"(?i)true|false|yes|no|on|off|none|null|auto|\d{0,3}|\*+|\$[{(]?\w+[})]?"
)
_PATH = re.compile(r"(~|\.{0,2})/.*|[A-Za-z]:[\\/].*|.*\.(py|sh)")
_RANDOM = re.compile(
    r"(?=[A-Za-z]*\d)(?=\d*[A-Za-z])[A-Za-z\d]{16}|^[A-Za-z\d+/]{40}$|^[\da-f]{8}-[\da-f-]{27}$"
)
#: Tokens that say what they are: Hugging Face's, GitHub's, GitLab's, W&B's, OpenAI's and Slack's.
_SELF_EVIDENT = re.compile(
    r"\b(?:(?:hf|gh[pousr])_[A-Za-z\d]{30,}|(?:github_pat_|glpat-|wandb_v1_|xox[abp]-)[\w-]{20,}"
    r"|sk-[\w-]{32,})|(?<=\bBearer )[\w.~+/=-]{8,}"
)
_IN_A_URL = re.compile(r"://([^\s/:@]*)(?::([^\s/]*))?@")
#: `name=value` or `"name": "value"` anywhere, as in a query, a list of variables, JSON or code.
_PAIR = re.compile(
    r"""(?<![\w.-])([\w.-]+)(?=["']?\s*[=:]\s*(?:"([^"]*)"|'([^']*)'|([^\s"'&,;)}]+)))"""
)
_ASSIGNMENT = re.compile(r"(?s)([\w.+-]+)=(.*)")
_SHELL_WORD = re.compile(r"""(?:"(?:\\.|[^"\\])*"|'[^']*'|\\.|[^\s;&|()<>])+""")
_QUOTING = re.compile(r""""((?:\\.|[^"\\])*)"|'([^']*)'|\\(.)""")


class Secrets:
    """The values that nothing written about a run may hold."""

    def __init__(self, words: Sequence[str], environ: Mapping[str, str]) -> None:
        given = set(_in_command(words))
        values = {*given, *(each for pair in environ.items() for each in _in_variable(*pair))}
        spelt = {each for value in values for each in _spellings(value) if len(each) >= _SHORTEST}
        #: Each way in which a secret may be printed, and the pattern that finds it.
        self.patterns = {text: _pattern(text) for text in sorted(spelt, key=len, reverse=True)}
        self._anywhere = _any_of(spelt)
        self._in_command = _any_of(spelt | given)

    @classmethod
    def of(cls, plan: Plan, environ: Mapping[str, str]) -> Secrets:
        settings = (f"{name}={value!r}" for name, value in plan.workload.settings.items())
        return cls(
            [
                *plan.workload.command,
                *plan.experiment.resume,
                "",
                *plan.workload.server,
                "",
                *plan.workload.writable,
                *settings,
            ],
            environ,
        )

    def masked(self, value: Any) -> Any:
        """A text, or a copy of any value that JSON can hold."""
        if isinstance(value, str):
            return self._anywhere.sub(MASK, value)
        if isinstance(value, dict):
            return {name: self.masked(each) for name, each in value.items()}
        if isinstance(value, (list, tuple)):
            return type(value)(map(self.masked, value))
        return value

    def masked_plan(self, plan: Plan) -> Plan:
        """To be stored and shown. It cannot be run."""
        fields = plan.flat()
        commands: dict[str, Any] = {
            name: [self._in_command.sub(MASK, word) for word in fields[name]]
            for name in ("command", "resume", "server", "writable")
        }
        others = {n: self.masked(fields[n]) for n in ("cwd", "overrides", "settings")}
        return plan.changed(**commands, **others)


def _in_command(words: Sequence[str]) -> Iterator[str]:
    for before, word in zip(["", *words], words):
        is_script = re.fullmatch(r"-[a-z]*c", before)
        is_value = (before[:1] == "-" or before == "login") and not re.match(r"--|-\w$", word)
        if is_value and "=" not in before and _is_secret(before, word):
            yield word
        value = word
        while not is_script and (assigned := _ASSIGNMENT.fullmatch(value)):
            name, value = assigned.groups()
            if _is_secret(name, value):
                yield value
        yield from _in_text(word)
        if len(inner := _SHELL_WORD.findall(value)) > 1:
            # As the shell will pass them on, and as they stand in this word.
            yield from _in_command([_QUOTING.sub(lambda m: m[m.lastindex or 0], w) for w in inner])
            yield from _in_command([re.sub(r"""^(["'])(.*)\1$""", r"\2", w) for w in inner])


def _in_variable(name: str, value: str) -> Iterator[str]:
    if _is_secret(name, value):
        yield value
    yield from _in_text(value)


def _in_text(text: str) -> Iterator[str]:
    yield from _SELF_EVIDENT.findall(text)
    for user, password in _IN_A_URL.findall(text):
        if _is_secret("password" if password else "auth", password or user):
            yield password or user
    for name, *values in _PAIR.findall(text):
        if _is_secret(name, value := "".join(values)):
            yield value


def _is_secret(name: str, value: str) -> bool:
    name = re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", "_", name).lower()
    if _NOT_A_SECRET.fullmatch(value.strip("\"'")) or RUN in value:
        return False
    is_random = bool(_RANDOM.search(value))
    if _PATH.fullmatch(value) and not is_random:
        return False
    if _TOKEN.search(name):
        is_count = value.isdigit() and len(value) < _SHORTEST_PART
        return is_random or not (is_count or _OF_A_VOCABULARY.search(name))
    return bool(_PASSWORD.search(name) or (is_random and _PERHAPS.search(name)))


def _spellings(value: str) -> set[str]:
    """As it is, without the line end that a pasted one has, in Python, in JSON and in a URL."""
    encoded = quote(value, safe="", errors="surrogateescape")
    long_lines = (line for line in value.splitlines() if len(line) > 2 * _SHORTEST_PART)
    escaped = repr(value)[1:-1], json.dumps(value)[1:-1]
    return {value.strip(), encoded, unquote(value).strip(), *escaped, *long_lines}


def _pattern(text: str) -> str:
    is_plain = len(text) < _SHORTEST or text.isalpha() or text.isdigit()
    whole_word = is_plain and len(text) < _SHORTEST_PART
    return rf"(?<!\w){re.escape(text)}(?!\w)" if whole_word else re.escape(text)


def _any_of(texts: Iterable[str]) -> re.Pattern[str]:
    """The longest comes first, as one secret may hold another."""
    return re.compile("|".join(map(_pattern, sorted(texts, key=len, reverse=True))) or "(?!)")
