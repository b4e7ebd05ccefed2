"""However an update is compiled, each call of it is seen, and it is traced no more than before."""

import importlib.util

import pytest

from harness.frameworks.jax import hooks
from harness.observer import link, wire
from harness.observer.patching import StandIn

pytestmark = [
    pytest.mark.libraries,
    pytest.mark.skipif(not importlib.util.find_spec("optax"), reason="optax is not installed"),
]
#: From JAX, an update and its first argument, to the function that a script calls in its loop.
FORMS = {
    "jit": lambda jax, update, state: jax.jit(update),
    "jit at each call": lambda jax, update, state: lambda state: jax.jit(update)(state),
    "ahead of time": lambda jax, update, state: jax.jit(update).lower(state).compile(),
    "after eval_shape": lambda jax, update, state: (
        jax.eval_shape(update, state) and jax.jit(update)
    ),
    "scan": lambda jax, update, state: scanned(jax, update),
    "scan of jit": lambda jax, update, state: scanned(jax, jax.jit(update)),
    "jit of scan": lambda jax, update, state: jax.jit(scanned(jax, update)),
    "fori_loop": lambda jax, update, state: looped(jax, update),
    "seeds: jit of vmap": lambda jax, update, state: jax.jit(jax.vmap(update)),
    "seeds: vmap of jit": lambda jax, update, state: jax.vmap(jax.jit(update)),
    "seeds: pmap": lambda jax, update, state: jax.pmap(update),
}


def scanned(jax, update):
    def body(state, _):
        return update(state), None

    return lambda state: jax.lax.scan(body, state, length=3)[0]


def looped(jax, update):
    def body(_, state):
        return update(state)

    return lambda state: jax.lax.fori_loop(0, 3, body, state)


class Training:
    def __init__(self, monkeypatch):
        self.jax, self.optax = map(importlib.import_module, ("jax", "optax"))
        self.told, self.cells, self.traces = [], [0] * wire.SLOT, 0
        self.adam, self.monkeypatch = self.optax.adam(0.1), monkeypatch

    def observe(self):
        def stand_in(module, name, observe):
            self.monkeypatch.setattr(module, name, getattr(module, name))
            StandIn(module, name, observe)

        self.monkeypatch.setattr(link, "record", lambda event, **fields: self.told.append(fields))
        self.monkeypatch.setattr(link, "run", lambda: {"progress": "steps", "compares": True})
        self.monkeypatch.setattr(link, "count", lambda event: {})
        self.monkeypatch.setattr(link, "slot", lambda identity: (0, self.cells))
        self.monkeypatch.setattr(hooks, "_shared", {})
        self.monkeypatch.setattr(hooks, "StandIn", stand_in)
        hooks.install()

    def start(self):
        weights = {"layer": self.jax.numpy.ones(3)}
        return weights, self.adam.init(weights)

    def update(self, state):
        self.traces += 1
        change, moments = self.adam.update(state[0], state[1])
        return self.optax.apply_updates(state[0], change), moments

    def run(self, form):
        """The weights after five calls, and how often the update was traced."""
        state, self.traces = self.start(), 0
        if form.startswith("seeds"):
            state = self.jax.tree.map(lambda leaf: leaf[None], state)
        call = FORMS[form](self.jax, lambda state: self.update(state), state)
        for _ in range(5):
            state = call(state)
        return state[0]["layer"].tolist(), self.traces


@pytest.fixture
def training(monkeypatch):
    return Training(monkeypatch)


@pytest.mark.parametrize("form", FORMS)
def test_each_call_is_one_update_of_one_learner(training, form):
    bare = training.run(form)
    training.observe()

    assert training.run(form) == bare
    assert training.cells[wire.STEPS] == 5
    [start] = [event for event in training.told if event["moment"] == "start"]
    assert {name.partition("/")[0] for name in start["parts"]} == {"weights", "optimizer"}


@pytest.mark.parametrize("size", [3, 2**19])
@pytest.mark.parametrize("compile_", ["jit", "pmap"])
def test_arguments_that_are_donated_are_seen_as_they_were_given(training, compile_, size):
    """Or an optimizer that starts anew would pass for one that was saved after one update."""
    training.observe()
    jax = training.jax
    weights = {"layer": jax.numpy.ones(size)}
    state = jax.tree.map(lambda leaf: leaf[None].copy(), (weights, training.adam.init(weights)))
    update = training.update if compile_ == "pmap" else jax.vmap(training.update)

    getattr(jax, compile_)(update, donate_argnums=0)(state)

    assert state[0]["layer"].is_deleted()
    [start] = [event["parts"] for event in training.told if event["moment"] == "start"]
    assert (start["weights/0"]["level"], start["optimizer/0"]["level"]) == (1, 0)
    assert training.traces == 1


def test_two_agents_that_each_compile_the_same_function_are_two_learners(training):
    training.observe()
    update = training.update
    agents = [training.jax.jit(update) for _ in range(2)]

    for agent in agents:
        agent(training.start())

    assert len({event["holder"] for event in training.told}) == 2


def test_what_is_only_traced_or_does_not_train_is_no_update(training):
    training.observe()
    jax, state = training.jax, training.start()

    jax.eval_shape(jax.jit(training.update), state)
    jax.make_jaxpr(scanned(jax, training.update))(state)
    jax.jit(training.update).lower(state).compile()
    scanned(jax, jax.vmap(jax.jit(jax.numpy.sin)))(state[0]["layer"])

    assert (training.cells[wire.STEPS], training.told) == (0, [])
