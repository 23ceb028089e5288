"""`split_model`, against brute force and against PyTorch's own tracing."""

import itertools
import random

import pytest

from ucc_rs import split_model

torch = pytest.importorskip("torch")
pipelining = pytest.importorskip("torch.distributed.pipelining")
nn = torch.nn

TOKENS = (torch.arange(6).reshape(2, 3),)
VECTORS = (torch.ones(2, 8),)


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.attention = nn.MultiheadAttention(8, 2, batch_first=True)
        self.mlp = Custom(lambda it, x: it.down(it.up(x).relu()), up=nn.Linear(8, 16), down=nn.Linear(16, 8))

    def forward(self, x):
        x = x + self.attention(x, x, x, need_weights=False)[0]
        return x + self.mlp(x)


class Backwards(nn.Module):
    """A transformer whose modules are registered from last to first."""

    def __init__(self, vocabulary=10, depth=4):
        super().__init__()
        self.head = nn.Linear(8, vocabulary, bias=False)
        self.blocks = nn.ModuleList(Block() for _ in range(depth))
        self.embed = nn.Embedding(vocabulary, 8)

    def forward(self, tokens):
        x = self.embed(tokens)
        for block in self.blocks:
            x = block(x)
        return self.head(x)


class Custom(nn.Module):
    def __init__(self, run, **modules):
        super().__init__()
        self.run = run
        for name, module in modules.items():
            setattr(self, name, module)

    def forward(self, x):
        return self.run(self, x)


def linear():
    return nn.Linear(8, 8)


def chain(modules, x):
    for module in modules:
        x = module(x)
    return x


def assert_pipeline_agrees(model, split, inputs):
    """Each traced stage has the parameters of the layers planned for it, and together they are the model."""

    def values(modules):
        return {tuple(it.flatten().tolist()) for module in modules for it in module.parameters()}

    wanted = model(*inputs)
    held = [values(map(model.get_submodule, stage)) for stage in split.stages]
    pipe = pipelining.pipeline(model, inputs, split_spec=split.split_spec)
    assert [values([pipe.get_stage_module(at)]) for at in range(pipe.num_stages)] == held
    torch.testing.assert_close(pipe(*inputs)[0], wanted)


def test_the_dearest_stage_is_the_cheapest_possible():
    for seed in range(200):
        rng = random.Random(seed)
        costs = [rng.randint(1, 400) / 8 for _ in range(rng.randint(1, 9))]
        n_stages = rng.randint(1, len(costs))
        model = nn.Sequential(*(nn.Identity() for _ in costs))
        split = split_model(model, n_stages, costs={str(at): cost for at, cost in enumerate(costs)})
        best = min(
            max(sum(costs[first:end]) for first, end in itertools.pairwise((0, *cuts, len(costs))))
            for cuts in itertools.combinations(range(1, len(costs)), n_stages - 1)
        )
        assert max(split.costs) == best and len(split.stages) == n_stages, seed
        assert list(itertools.chain(*split.stages)) == [str(at) for at in range(len(costs))], seed
        assert list(split.split_spec) == [stage[0] for stage in split.stages[1:]], seed


def test_a_transformer_is_cut_between_blocks_in_the_order_that_it_runs():
    model = Backwards(vocabulary=140)
    split = split_model(model, 4, TOKENS)
    assert split.stages == [["embed"], ["blocks.0", "blocks.1"], ["blocks.2", "blocks.3"], ["head"]]
    # Attention has 4 * (64 + 8) parameters, and the MLP 2 * 128 + 16 + 8.
    assert split.costs == [1120, 1136, 1136, 1120] and split.tied == []
    assert_pipeline_agrees(model, split, TOKENS)


def test_without_an_example_it_says_that_the_order_is_a_guess():
    with pytest.warns(UserWarning, match="pass example_args"):
        assert split_model(Backwards(), 2).stages[0] == ["head", "blocks.0", "blocks.1"]


@pytest.mark.parametrize("cut_inside", [Block, "blocks.0", ["blocks.0.mlp"]])
def test_a_block_is_cut_only_on_request(cut_inside):
    model = Backwards(depth=1)
    assert len(split_model(model, 3, TOKENS).stages) == 3
    with pytest.raises(ValueError, match="4 stages are too many for the 3 parts"):
        split_model(model, 4, TOKENS)
    split = split_model(model, 2, TOKENS, cut_inside=cut_inside)
    assert split.stages[0] == ["embed", "blocks.0.attention"]
    assert_pipeline_agrees(model, split, TOKENS)


def test_repeated_blocks_are_known_wherever_they_are():
    def layers(model):
        return split_model(model, 1, VECTORS).stages[0]

    def mlp():
        return nn.Sequential(linear(), nn.ReLU())

    def stack():
        return nn.Sequential(Block(), Block())

    assert layers(nn.Sequential(mlp(), mlp(), linear())) == ["0", "1", "2"]
    assert layers(Custom(lambda it, x: it.b(it.a(x)), a=Block(), b=Block())) == ["a", "b"]
    assert layers(Custom(lambda it, x: it.b(it.a(x)), a=stack(), b=stack())) == ["a.0", "a.1", "b.0", "b.1"]
    encoder = nn.TransformerEncoder(nn.TransformerEncoderLayer(8, 2, 8, batch_first=True), 2)
    assert layers(encoder) == ["layers.0", "layers.1"]


def test_a_block_without_a_forward_is_entered_at_its_first_call():
    pairs = nn.ModuleList(nn.ModuleList([linear(), linear()]) for _ in range(2))
    model = Custom(lambda it, x: chain([part for pair in it.pairs for part in reversed(pair)], x), pairs=pairs)
    split = split_model(model, 2, VECTORS)
    assert list(split.split_spec) == ["pairs.1.1"]
    assert_pipeline_agrees(model, split, VECTORS)


def test_tied_weights_count_in_each_stage_and_are_reported():
    model = Backwards(depth=2)
    model.head.weight = model.embed.weight
    with pytest.warns(UserWarning, match="sum their gradients: embed.weight and head.weight"):
        split = split_model(model, 2, TOKENS)
    assert split.costs == [648, 648] and split.tied == [["embed.weight", "head.weight"]]
    assert_pipeline_agrees(model, split, TOKENS)


def test_no_stage_begins_at_a_module_that_runs_twice_or_never():
    model = Custom(
        lambda it, x: chain([it.a, it.twice, it.twice, it.b], x), a=linear(), never=linear(), twice=linear(), b=linear()
    )
    assert split_model(model, 2, VECTORS).stages == [["a", "never", "twice"], ["b"]]
    shared = nn.ReLU()
    model = nn.Sequential(linear(), shared, linear(), shared)
    assert split_model(model, 2, costs=lambda name, module: 9 if name == "0" else 1).stages == [["0", "1"], ["2", "3"]]


def test_the_models_own_parameters_count_for_its_first_layer():
    model = Custom(lambda it, x: it.b(it.a(x + it.offset)), b=linear(), a=linear(), offset=nn.Parameter(torch.ones(8)))
    assert split_model(model, 2, VECTORS).costs == [80, 72]


def test_costs_by_name_count_for_the_layer_around():
    costs = {"blocks.0.mlp": 2, "blocks.0.attention": torch.tensor(1.5), "blocks.1": 1, "blocks.3": 1, "head": 1}
    split = split_model(Backwards(), 2, example_kwargs={"tokens": TOKENS[0]}, costs=costs)
    assert split.stages[0] == ["embed", "blocks.0"] and split.costs == [3.5, 3]


def test_the_example_run_leaves_no_trace():
    model = nn.Sequential(linear(), nn.BatchNorm1d(8), nn.Dropout(), linear())
    state, random_state = {name: it.clone() for name, it in model.state_dict().items()}, torch.get_rng_state()
    split_model(model, 2, VECTORS)
    torch.testing.assert_close(dict(model.state_dict()), state)
    assert torch.equal(torch.get_rng_state(), random_state)
    assert not any(it._forward_hooks or it._forward_pre_hooks for it in model.modules())


def test_a_model_on_the_meta_device():
    with torch.device("meta"):
        model = Backwards(vocabulary=10**10)
    assert split_model(model, 2, (TOKENS[0].to("meta"),)).costs == [8 * 10**10 + 1136] * 2


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"model": [1]}, TypeError, "model is of type list"),
        ({"model": nn.ReLU()}, ValueError, "a ReLU, has no submodules"),
        ({"n_stages": 0}, ValueError, "n_stages is 0"),
        ({"n_stages": 2.0}, TypeError, "n_stages is 2.0"),
        ({"example_args": TOKENS[0]}, TypeError, "example_args is of type Tensor"),
        ({"cut_inside": "block"}, ValueError, "cut_inside has 'block', which names no module"),
        ({"cut_inside": True}, TypeError, "cut_inside has True"),
        ({"costs": [1, 2]}, TypeError, "costs is of type list"),
        ({"costs": {"tail": 1}}, ValueError, "costs has 'tail', which names no module"),
        ({"costs": {"blocks": 1}}, ValueError, "costs has 'blocks', which may be cut"),
        ({"costs": {"head": -1}}, ValueError, "layer 'head' has the cost -1"),
        ({"costs": {"head": 10**400}}, ValueError, "layer 'head' has the cost inf"),
        ({"costs": {"head": torch.ones(2)}}, TypeError, "layer 'head' has the cost"),
        ({"costs": lambda name, module: None}, TypeError, "layer 'embed' has the cost None"),
        ({"costs": lambda name, module: 1e308}, ValueError, "with layer 'blocks.0', the costs overflow"),
    ],
)
def test_bad_input_is_named(arguments, error, message):
    with pytest.raises(error, match=message):
        split_model(**{"model": Backwards(), "n_stages": 2, "example_args": TOKENS, **arguments})
