"""From a line on the supervisor's port to its handler, and the answer back."""

import contextlib
import json
import queue
import re
import socket
from pathlib import Path

import pytest

import harness
from harness.core.history import codec, events
from harness.core.plan import Plan
from harness.run.recorder import Recorder
from harness.run.supervisor import messages
from harness.run.supervisor.counts import Counts
from harness.run.supervisor.dispatch import Dispatcher
from harness.run.supervisor.inbox import Listener


class Supervisor:
    def __init__(self, recorder, counts):
        self.inbox, self.evidence = queue.SimpleQueue(), recorder.evidence
        self.listener, self.handled, self.sources = Listener(self.inbox), [], {}
        self.is_striking = self.is_over = False
        states = (lambda: self.is_striking, lambda: self.is_over)
        self.dispatcher = Dispatcher(self.inbox, recorder, counts, self.sources.update, *states)
        self.dispatcher.add([self.on_uncaught, self.on_refused, self.on_due, self.on_event])

    def on_uncaught(self, message: messages.Uncaught):
        self.handled.append(message.summary)

    def on_refused(self, message: messages.Refused):
        self.handled.append(message.reason)

    def on_due(self, message: messages.Due):
        self.handled.append(message.slot)

    def on_event(self, message: messages.Record):
        self.handled.append(codec.from_fields(message.event))

    def take(self, kind, **fields):
        self.inbox.put(messages.from_fields({"kind": kind, "pid": 1, **fields}))
        self.dispatcher.serve(0)

    def connect(self):
        return socket.create_connection(("127.0.0.1", self.listener.port), 30)

    def answer_to(self, **fields):
        with self.connect() as line:
            line.sendall(json.dumps({"token": self.listener.token, **fields}).encode() + b"\n")
            self.inbox.put(self.inbox.get(timeout=30))
            self.dispatcher.serve(0)
            return line.recv(100)


@pytest.fixture
def supervisor(tmp_path):
    recorder, counts = Recorder(tmp_path, Plan.of("any")), Counts(tmp_path / "counts")
    with contextlib.closing(recorder), contextlib.closing(counts):
        yield Supervisor(recorder, counts)


def test_the_observers_send_just_the_kinds_that_have_a_type():
    root = Path(harness.__file__).parent
    paths = [*root.glob("observer/**/*.py"), *root.glob("frameworks/**/*.py")]
    call = re.compile(r'(?:\blink\.|(?<![\w.]))tell\(\s*"([\w-]+)"')

    sent = {kind for path in paths for kind in call.findall(path.read_text("utf-8"))}

    assert sent == messages._KINDS.keys() - {"malformed"}


def test_a_message_is_handled_and_answered_even_with_a_name_that_is_not_utf_8(supervisor):
    name = "caf\udce9.py"

    answer = supervisor.answer_to(kind="uncaught", pid=1, summary=name, sources={name: "1"})

    assert (answer, supervisor.handled, supervisor.sources) == (b"{}\n", [name], {name: "1"})


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"kind": "gossip", "pid": 1}, "there is no kind 'gossip'"),
        ({"kind": ["due"], "pid": 1}, "there is no kind"),
        ({"pid": 1}, "there is no kind"),
        ({"kind": "uncaught", "summary": "no pid"}, "missing required field `pid`"),
        ({"kind": "uncaught", "pid": 1, "summary": None}, "Expected `str`, got `null`"),
        ({"kind": "due", "pid": 1, "slot": 5, "event": "step"}, "there is no slot 5"),
        ({"kind": "event", "pid": 1, "event": {"event": "library"}}, "missing required field"),
    ],
)
def test_a_malformed_message_is_answered_and_leaves_the_run_without_a_verdict(
    supervisor, fields, said
):
    assert supervisor.answer_to(**fields) == b"{}\n"

    [obstacle] = supervisor.evidence.all(events.Obstacle)
    assert (said in obstacle.reason, supervisor.handled) == (True, [])


@pytest.mark.parametrize("text", [b"GET / HTTP/1.1", b"[1]", b"{}", b'{"token": "a guess"}'])
def test_a_line_that_is_not_from_the_run_is_hung_up_on(supervisor, text):
    with supervisor.connect() as line:
        line.sendall(text + b"\n")

        assert line.recv(100) == b""
    assert supervisor.inbox.empty()


def test_during_a_strike_all_but_urgent_messages_wait_and_keep_their_order(supervisor):
    supervisor.is_striking = True
    supervisor.take("uncaught", summary="first")
    supervisor.take("uncaught", summary="second")
    supervisor.take("refused", reason="urgent")
    assert supervisor.handled == ["urgent"]

    supervisor.inbox.put(lambda: setattr(supervisor, "is_striking", False))
    supervisor.take("uncaught", summary="third")

    assert supervisor.handled == ["urgent", "first", "second", "third"]


def test_after_the_end_only_what_outlasts_the_run_is_handled(supervisor):
    supervisor.is_over = True

    assert supervisor.answer_to(kind="uncaught", pid=1, summary="late") == b"{}\n"
    supervisor.take("refused", reason="a write")

    assert supervisor.handled == ["a write"]
