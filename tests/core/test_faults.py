"""Faults as values, and their text form."""

import math
import pickle

import attrs
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.core.errors import UsageError
from harness.core.faults import KINDS, host, keys_of, network, next_due, parse_fault

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=20)
every_kind = pytest.mark.parametrize("name", KINDS)

SECONDS = st.floats(1e-9, 1e8)
SIZES = st.integers(1, 10**4) | st.integers(1, 512).map(lambda millions: millions * 10**6)
#: Values for every key of every kind. One that a kind turns down is left out.
VALUES = {
    "on": st.sampled_from(["create", "reset", "step", "any", "connect", "update", "save", "load"]),
    "at": st.integers(1, 2**62),
    "probability": st.floats(0.0001, 1),
    "seed": st.integers(0, 2**62),
    "times": st.integers(1, 99) | st.just("always"),
    "after": st.sampled_from(["iteration", "save", *KINDS]) | SECONDS,
    "method": st.sampled_from(["get", "M-SEARCH"]),
    "path": st.sampled_from(["*", "/a/*", "/a=b:c", "/[!a]?"]),
    "phase": st.sampled_from(network.PHASES),
    "offset": SIZES | st.integers(0, 2**62),
    "for": SECONDS | st.just(math.inf),
    "jitter": SECONDS,
    "gap": SECONDS,
    "rate": SIZES | st.integers(1, 2**62),
    "size": SIZES,
    "status": st.integers(400, 599),
    "target": st.sampled_from(["runner1", "runner12", "all-runners", "server", "gcs", "node"]),
    "before": st.integers(1, 99) | st.just("rename"),
    "in": st.sampled_from(["observation", "reward"]),
    "grace": SECONDS,
    "signal": st.sampled_from(["TERM", "usr1", "SIGUSR2"]),
    "code": st.integers(0, 255),
}


@st.composite
def faults_of(draw, kind):
    fault = kind()
    for name, field in keys_of(kind).items():
        if draw(st.booleans()):
            try:
                fault = attrs.evolve(fault, **{field.name: draw(VALUES[name])})
            except UsageError:
                continue
    return fault


@every_kind
def test_a_bare_kind_is_its_defaults(name):
    fault = parse_fault(name)
    assert (fault, str(fault)) == (KINDS[name](), name)
    assert (fault.at, fault.times, fault.after) == (1, 1, None)
    usual = "any" if fault.family == "network" else "save" if name == "disk-full" else "step"
    assert fault.on == usual


@every_kind
@seeded
@given(data=st.data())
def test_text_and_pickle_round_trip(name, data):
    fault = data.draw(faults_of(KINDS[name]))
    for copy in (parse_fault(str(fault)), pickle.loads(pickle.dumps(fault))):
        assert (copy, hash(copy), str(copy)) == (fault, hash(fault), str(fault))


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("refuse", network.Refuse(duration=2)),
        ("hang", network.Hang(duration=math.inf, phase="after-request")),
        ("block", host.Block(duration="forever", target="runner")),
        (" delay : for = 1.5m , at = 2 ", network.Delay(duration=90, at=2)),
        ("throttle:rate=1KiB,method=put", network.Throttle(rate=1024, method="PUT")),
        ("raise:on=create,after=kill", host.Raise(on="create", after="kill")),
        ("kill:after=500ms,target=runner1", host.Kill(after=0.5)),
        ("reset:probability=0.1", network.Reset(probability=0.1, times="always")),
    ],
)
def test_what_text_means(text, fault):
    assert parse_fault(text) == fault


@pytest.mark.parametrize(
    ("text", "same"),
    [
        ("delay:for=1,5s", "delay:for=1500ms"),
        ("delay:at=2,for=0,250 S,jitter=12,25ms", "delay:at=2,for=250ms,jitter=12.25ms"),
        ("refuse:after=1,5,for=1234,567", "refuse:after=1.5s,for=1234.567s"),
        ("throttle:rate=1,5MB,probability=0,125", "throttle:rate=1500kB,probability=0.125"),
    ],
)
def test_a_decimal_comma_is_read(text, same):
    assert parse_fault(text) == parse_fault(same)


def test_a_fault_shows_only_what_differs_from_the_defaults():
    fault = parse_fault("hang:for=0.5,phase=after-request,at=3,on=step")
    assert str(fault) == "hang:on=step,at=3,for=500ms"
    assert repr(fault) == "Hang(on='step', at=3, duration=0.5)"


def test_a_fault_cannot_change_and_equals_no_other_kind():
    with pytest.raises(AttributeError):
        network.Reset().at = 2
    assert network.Reset() != network.Abort()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("kil", "unknown kind 'kil'; did you mean 'kill'?"),
        ("KILL", "did you mean 'kill'?"),
        ("access_violation", "did you mean 'access-violation'?"),
        ("", "choose from"),
        ("reset:phaze=x", "did you mean 'phase'?"),
        ("reset:phase=mid-reponse", "did you mean 'mid-response'?"),
        ("kill:target=rayet", "did you mean 'raylet'?"),
        ("kill:after=iterations", "did you mean 'iteration'?"),
        ("kill:on=steps", "did you mean 'step'?"),
        ("hang:duration=2s", "unknown key 'duration'"),
        ("kill:at", "expected key=value"),
        ("kill:at=", "expected key=value"),
        ("kill:at=1,at=2", "given twice"),
        ("kill:at=0", "at: 0 is not a whole number from 1"),
        ("kill:at=1.5", "not a whole number"),
        ("kill:times=often", "or 'always'"),
        ("kill:seed=3", "only together with probability"),
        ("kill:probability=nan", "not a probability"),
        ("kill:on=connect", "on: unknown value 'connect'"),
        ("raise:target=gcs", "raise does not apply to 'gcs'"),
        ("delay:for=0s", "above zero"),
        ("delay:for=forever", "not a duration"),
        ("refuse:for=2 weeks", "not a duration"),
        ("delay:for=1,500s", "comma may mark thousands or decimals: write 1500s or 1.500s"),
        ("throttle:rate=64,000kB,at=2", "write 64000kB or 64.000kB"),
        ("delay:for=1,5,5s", "'1,5,5s' is not a duration"),
        ("kill:at=1,5", "'1,5' is not a whole number"),
        ("slice:size=1TB", "not a size"),
        ("memory-pressure:size=1GB", "to 512000000"),
    ],
)
def test_a_mistake_is_named(text, cause):
    with pytest.raises(UsageError) as caught:
        parse_fault(text)
    assert str(caught.value).startswith(f"fault {text!r}: ")
    assert cause in str(caught.value)


@every_kind
def test_another_kinds_key_does_not_apply(name):
    foreign = VALUES.keys() - keys_of(KINDS[name]).keys()
    assert ("target" if KINDS[name].family == "network" else "phase") in foreign
    for key in foreign:
        with pytest.raises(UsageError, match=f"'{key}' does not apply to {name}"):
            parse_fault(f"{name}:{key}=1")


@pytest.mark.parametrize(
    "values", [{"at": True}, {"at": 1.0}, {"at": None}, {"duration": -1}, {"path": "/a,b"}]
)
def test_python_values_are_checked_too(values):
    with pytest.raises(UsageError):
        network.Hang(**values)


@settings(seeded, max_examples=300)
@given(st.sampled_from(list(KINDS)), st.sampled_from(list(VALUES)), st.text(max_size=12))
def test_any_text_is_a_fault_or_one_line_of_error(kind, key, value):
    try:
        shown = str(parse_fault(f"{kind}:{key}={value}"))
    except UsageError as error:
        shown = str(error)
    assert shown.isprintable()


def due(text, events):
    fault, fired = parse_fault(text), []
    for seen in range(events):
        if next_due(fault, seen, len(fired)) == seen + 1:
            fired.append(seen + 1)
    return fired


def test_at_and_times_pick_events_in_a_row():
    assert due("kill:at=3,times=2", 9) == [3, 4]
    assert due("kill:at=7,times=always", 9) == [7, 8, 9]


def test_chance_has_its_rate_and_follows_its_seed():
    picked = due("kill:probability=0.25,at=101", 4100)
    assert min(picked) >= 101
    assert 900 < len(picked) < 1100
    assert due("kill:probability=0.25,at=101,times=3", 200) == picked[:3]
    assert due("kill:probability=0.25,at=101,seed=1", 4100) != picked
