"""Looking at a torch model never changes it, breaks it, or copies it."""

import importlib.util

import pytest

from harness.frameworks.torch import hooks, state, updates
from harness.frameworks.torch.fingerprints import fingerprint
from harness.guard.learners import attach_state
from harness.observer import link, wire
from harness.observer.state import variables
from harness.observer.state.putting_back import put_back

pytestmark = [
    pytest.mark.smoke,
    pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="torch is not installed"),
]
DTYPES = ["float64", "float32", "float16", "bfloat16", "float8_e4m3fn", "complex64", "int8"]


@pytest.fixture
def torch():
    return importlib.import_module("torch")


@pytest.fixture(params=["cpu", "cuda"])
def device(request, torch):
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("there is no CUDA device")
    return request.param


@pytest.fixture
def told(torch, monkeypatch):
    """What the supervisor would be told, with the hook in place."""
    events, cells = [], [0] * wire.SLOT
    monkeypatch.setattr(link, "record", lambda event, **fields: events.append(fields))
    monkeypatch.setattr(link, "run", lambda: {"progress": "steps"})
    monkeypatch.setattr(link, "count", lambda event: {})
    monkeypatch.setattr(link, "slot", lambda identity: (0, cells))
    steps = importlib.import_module("torch.optim.optimizer")
    with (
        steps.register_optimizer_step_pre_hook(updates.uncompiled(updates.before_step)),
        steps.register_optimizer_step_post_hook(updates.uncompiled(updates.after_step)),
    ):
        yield events


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_fingerprint_follows_the_values_in_any_type(torch, device, dtype):
    def weights(value):
        return [torch.full((30, 50), value, device=device).to(getattr(torch, dtype))]

    assert fingerprint(weights(1)) == fingerprint(weights(1)) != fingerprint(weights(2))


@pytest.mark.parametrize("shape", ["scalar", "empty", "transposed", "expanded", "sliced", "sparse"])
def test_and_in_any_layout(torch, device, shape):
    def weights(value):
        full = torch.full((9, 40), value, device=device)
        laid = {
            "scalar": full[3, 3],
            "empty": full[:0],
            "transposed": full.T,
            "expanded": full[:1, :1].expand(10**6, 10**6),
            "sliced": full[5:, 30:],
            "sparse": full.to_sparse(),
        }
        return [laid[shape], full[0]]

    assert fingerprint(weights(1.0))[0] != fingerprint(weights(2.0))[0]
    assert [fingerprint(weights(value))[1] for value in (1.0, torch.nan)] == [True, False]


def test_updates_are_told_of_rarely_and_without_their_values(torch, device, told):
    weight = torch.nn.Parameter(torch.ones(3, device=device))
    optimizer, weight.grad = torch.optim.SGD([weight], lr=0.25), torch.ones(3, device=device)

    optimizer.step()
    optimizer.step()

    assert [event["moment"] for event in told] == ["start"]
    levels = {name: part["level"] for name, part in told[0]["parts"].items()}
    assert levels == {"weights": None, "optimizer": 0, "schedule/rate": 0.25}
    assert weight.tolist() == [0.5] * 3


@pytest.mark.parametrize(("gradient", "seen"), [(0.0, [0, 1]), (1.0, [1, 1])])
def test_one_step_with_no_gradient_only_makes_the_state_for_a_load(torch, told, gradient, seen):
    weight = torch.nn.Parameter(torch.ones(1000))
    optimizer, weight.grad = torch.optim.Adam([weight], lr=0.25), torch.zeros(1000)
    weight.grad[1], state.as_made[optimizer], starts = gradient, "a digest", []

    for _ in range(2):
        optimizer.step()
        starts.append(sum(event["moment"] == "start" for event in told))

    assert starts == seen


def test_a_checkpoint_has_the_same_fingerprints_on_another_device(torch, device, told):
    def trained(place):
        model = torch.nn.Linear(5, 3).to(place)
        log_alpha = torch.zeros((), device=place, requires_grad=True)
        optimizer = torch.optim.Adam([*model.parameters(), log_alpha])
        (model(torch.ones(5, device=place)).sum() + log_alpha).backward()
        optimizer.step()
        return model, optimizer

    (model, optimizer), (other, resumed) = trained(device), trained("cpu")
    before = state.describe(resumed)["parts"]
    other.load_state_dict(model.state_dict())
    resumed.load_state_dict(optimizer.state_dict())

    parts = [state.describe(each)["parts"] for each in (optimizer, resumed)]
    assert parts[0]["weights"] == parts[1]["weights"] != before["weights"]
    assert parts[0]["optimizer"] == parts[1]["optimizer"]
    assert parts[1]["parameter:log_alpha/2"]["level"] == pytest.approx(-0.001)


def test_weights_that_cannot_be_read_are_said_to_be_so(torch, told):
    torch.optim.SGD([torch.nn.Parameter(torch.ones(3, device="meta"))]).step()

    assert "meta" in told[0]["unreadable"]


def test_a_cuda_graph_can_still_be_captured(torch, told):
    if not torch.cuda.is_available():
        pytest.skip("there is no CUDA device")
    weight = torch.nn.Parameter(torch.ones(3, device="cuda"))
    optimizer, weight.grad = torch.optim.SGD([weight], lr=0.25), torch.ones(3, device="cuda")

    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        optimizer.step()
    graph.replay()

    assert (weight.tolist(), told) == ([0.75] * 3, [])


def updates_seen():
    return link.slot(link.TRAINER)[1][wire.STEPS]


def graphs_of_five_updates(torch, device):
    weight, graphs = torch.nn.Parameter(torch.ones(3, device=device)), []
    optimizer = torch.optim.SGD([weight], lr=0.25)

    def keep(graph, inputs):
        graphs.append([str(node.target) for node in graph.graph.nodes])
        return graph

    @torch.compile(backend=keep)
    def update(inputs):
        optimizer.zero_grad()
        (weight * inputs).sum().backward()
        optimizer.step()

    torch.compiler.reset()
    for _ in range(5):
        update(torch.ones(3, device=device))
    assert weight.tolist() == [-0.25] * 3
    return graphs


def test_each_compiled_update_is_seen_and_has_the_graphs_that_it_had(torch, device, request):
    bare = graphs_of_five_updates(torch, device)
    told = request.getfixturevalue("told")

    observed = graphs_of_five_updates(torch, device)

    assert (updates_seen(), told[0]["moment"]) == (5, "start")
    assert observed == bare
    assert any("add_" in target for graph in bare for target in graph)


def test_a_step_that_must_be_one_graph_still_compiles(torch, device, told):
    class Descent(torch.optim.Optimizer):
        @torch.no_grad()
        def step(self):
            weight.sub_(0.25)

    optimizer = Descent([weight := torch.nn.Parameter(torch.ones(3, device=device))], {})

    torch.compiler.reset()
    torch.compile(lambda: optimizer.step(), backend="eager", fullgraph=True)()

    assert (weight.tolist(), updates_seen()) == ([0.75] * 3, 0)


def test_a_rank_that_no_launcher_started_is_known_from_its_process_group(torch, monkeypatch):
    monkeypatch.delenv("RANK", raising=False)
    monkeypatch.setattr(link, "ranks", [hooks._rank])
    groups = importlib.import_module("torch.distributed")
    if not (groups.is_available() and hasattr(groups, "HashStore")):
        pytest.skip("this torch has no process groups in memory")
    before = link.rank()

    groups.init_process_group("gloo", store=groups.HashStore(), rank=0, world_size=1)
    try:
        assert (before, link.rank()) == (None, "0")
    finally:
        groups.destroy_process_group()


def test_whether_a_layer_is_frozen_is_a_variable_that_can_be_put_back(torch):
    layer = torch.nn.Linear(2, 2).requires_grad_(False)
    inside = {
        each.name: each for each in variables._inside(variables.Variable("trunk", layer, {}, 0))
    }

    put_back(inside["trunk.weight.requires_grad"], True)

    assert inside["trunk.weight.requires_grad"].value is False
    assert [each.requires_grad for each in layer.parameters()] == [True, False]


def test_the_guard_gives_moments_that_were_loaded_with_no_owner_to_their_parameters(torch):
    weights = torch.nn.Parameter(torch.ones(3))
    optimizer, weights.grad = torch.optim.Adam([weights]), torch.ones(3)
    optimizer.step()
    saved = optimizer.state_dict()
    saved["param_groups"][0]["params"] = [torch.tensor(0)]
    optimizer.load_state_dict(saved)
    assert weights not in optimizer.state

    attach_state(optimizer)

    assert optimizer.state[weights]["step"] == 1
