"""`ConstraintLayer`, against a softmax over the listed labellings."""

import copy
import itertools
import math
import pickle

import pytest
import torch
from torch.nn.functional import one_hot

from abl_logic import AspKB, ConstraintLayer, InputError, KBBase, hierarchy_kb, load_kb

LINKS = [("cat", "pet"), ("dog", "pet"), ("pet", "animal"), ("cat", "hunter"), ("hunter", "animal")]
CLASSES = ["cat", "dog", "pet", "hunter", "animal"]
ACCEPTED = torch.tensor(
    [
        row
        for row in itertools.product([0, 1], repeat=5)
        if all(row[CLASSES.index(child)] <= row[CLASSES.index(parent)] for child, parent in LINKS)
    ]
)
RISING = torch.tensor(list(itertools.combinations(range(4), 3)))


@pytest.fixture(scope="module", params=["compiled", "solver"])
def layer(request):
    return ConstraintLayer(hierarchy_kb(CLASSES, LINKS, engine=request.param))


def randn(*shape):
    return torch.randn(*shape, dtype=torch.float64, generator=torch.Generator().manual_seed(0))


def check(layer, logits, accepted, features, **options):
    """`features` has a row for each accepted labelling, shaped like one example's logits."""
    logits, flat = logits.clone().requires_grad_(), features.flatten(1).double()
    log_probs = (logits.flatten(1) @ flat.T).log_softmax(1)
    picked = torch.arange(len(logits)) % len(accepted)
    labels, partial = accepted[picked], accepted[picked].double()
    partial[:, 0], partial[::2, 1] = -1, math.nan
    agreeing = ((accepted == partial[:, None]) | ~(partial[:, None] >= 0)).all(2)
    for ours, theirs in [
        (layer(logits, **options), (log_probs.exp() @ flat).view_as(logits)),
        (layer.loss(logits, labels, **options), -log_probs[range(len(logits)), picked].mean()),
        (layer.loss(logits, partial, **options), -log_probs.where(agreeing, -math.inf).logsumexp(1).mean()),
    ]:
        torch.testing.assert_close(ours, theirs)
        direction = randn(ours.numel()).view_as(ours)
        gradients = (torch.autograd.grad(each, logits, direction, True) for each in (ours, theirs))
        torch.testing.assert_close(*gradients)
    assert layer.decode(logits, **options).equal(accepted[log_probs.argmax(1)])


@pytest.mark.parametrize("scale", [1, 50, 1e4])
@pytest.mark.parametrize("examples", [3, 20])
def test_attributes(layer, scale, examples):
    check(layer, randn(examples, 5) * scale, ACCEPTED, ACCEPTED)


@pytest.mark.parametrize("scale", [1, 1e3])
def test_concepts_in_every_language(asp, prolog, engine, scale):
    class Rising(KBBase):
        def logic_forward(self, labels):
            return labels[0] < labels[1] < labels[2]

    logits, features = randn(4, 3, 4) * scale, one_hot(RISING)
    kb = asp("concept(v, 5..8). inputs(3). :- v(I, A), v(I + 1, B), A >= B.")
    check(ConstraintLayer(kb), logits, RISING, features)
    facts = "concept(v, 5). concept(v, 6). concept(v, 7). concept(v, 8). inputs(3).\n"
    kb = prolog(facts + "logic_forward([A, B, C], ok) :- A < B, B < C.", engine=engine)
    check(ConstraintLayer(kb, approximate=True), logits, RISING, features)
    kb = Rising([5, 6, 7, 8], lengths=[3], engine=engine)
    check(ConstraintLayer(kb), logits, RISING, features, results=[True] * 4)


def test_groups_facts_priors_and_attributes_that_are_not_shown(asp):
    layer = ConstraintLayer(
        asp("""concept(c, 0..2). attribute(p; q). inputs(2). shows(0..1, (c; p)). shows(0, q).
        unknown(u, (a; b)). #external strict.
        :- c(I, 0), p(I), chosen(u, a).  :- q(0), not p(1).  :- strict, c(0, V), c(1, V).""")
    )
    labels = {
        "c": [[0, 1], [2, -100]],
        "attributes": torch.tensor([[[1, 1], [1, 0]], [[0, 0], [0, 1]]]).bool(),
    }

    def both(c, attributes, prior):
        logits, options = (
            {"attributes": attributes, "c": c},
            {"facts": [["strict"], []], "priors": {"u": prior}},
        )
        return *layer(logits, **options).values(), layer.loss(logits, labels, **options)

    c, attributes, prior = inputs = randn(2, 2, 3), randn(2, 2, 2), randn(2, 2).softmax(1)
    assert torch.autograd.gradcheck(both, [each.requires_grad_() for each in inputs])
    probs = {"c": c.softmax(2), "attributes": attributes.sigmoid()}
    expected = layer.kb.marginals(probs, facts=[["strict"], []], priors={"u": prior})
    torch.testing.assert_close(both(*inputs)[:2], tuple(expected.values()))
    with pytest.raises(InputError, match=r"example 1: .* forbid c\[0\]=2 and c\[1\]=2$"):
        layer.loss(probs, labels | {"c": [[1, 1], [2, 2]]}, facts=[[], ["strict"]])


@pytest.mark.parametrize("leading", [(), (0,), (6, 1), (2, 3)])
def test_any_leading_axes(layer, leading):
    logits = randn(*leading, 5).requires_grad_()
    labels, flat = layer.decode(logits), logits.view(-1, 5)
    assert labels.equal(layer.decode(flat).view_as(logits))
    assert layer(logits).equal(layer(flat).view_as(logits))
    assert layer.loss(logits, labels) == layer.loss(flat, labels.view(-1, 5))
    assert torch.autograd.grad(layer(logits).sum() + layer.loss(logits, labels), logits)[0].isfinite().all()


def test_a_formula_keeps_its_own_shape(tmp_path):
    (tmp_path / "grid.sympy").write_text("shape [2, 3]\nX0.0 ^ X1.2")
    labels = ConstraintLayer(load_kb(tmp_path / "grid.sympy")).decode(randn(4, 5, 2, 3))
    assert (labels[..., 0, 0] != labels[..., 1, 2]).all()


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32])
def test_types_are_kept_and_infinite_logits_are_certain(layer, dtype):
    logits = torch.tensor(
        [[math.inf, 0, -9, -9, -9], [9, 0, -math.inf, 0, 9]], dtype=dtype, requires_grad=True
    )
    probs, loss = layer(logits), layer.loss(logits, [[1, 0, 1, 1, 1], [0, 0, 0, 0, 1]])
    expected = torch.tensor([[1, 0.5, 1, 1, 1], [0, 0, 0, 0.5, 1]], dtype=dtype)
    torch.testing.assert_close(probs, expected, atol=1e-3, rtol=0)
    assert loss.item() == pytest.approx(math.log(2), abs=1e-3)
    assert torch.autograd.grad(probs.sum() + loss, logits)[0].isfinite().all()
    assert layer.decode(logits)[:, [0, 2, 4]].tolist() == [[1, 1, 1], [0, 0, 1]]


def test_masks_on_a_concept():
    layer = ConstraintLayer(AspKB.from_text("concept(v, 0..2). inputs(2). :- v(0, V), v(1, V)."))
    logits = torch.tensor([[math.inf, 0, 0], [5, 0, -math.inf]])
    assert layer(logits).tolist() == [[1, 0, 0], [0, 1, 0]] and layer.loss(logits, [1, 0]) == math.inf


def test_it_is_copied_and_saved_like_any_module(layer):
    network = torch.nn.Sequential(torch.nn.Linear(2, 5), layer).double()
    assert list(network.state_dict()) == ["0.weight", "0.bias"]
    for twin in copy.deepcopy(network), pickle.loads(pickle.dumps(network)):
        assert twin(randn(3, 2)).equal(network(randn(3, 2)))


@pytest.mark.parametrize(
    "logits, labels, message",
    [
        (
            randn(2, 5),
            [[0] * 5, [1, 0, 1, 0, 1]],
            "example 1: its labels break .* forbid cat=1 and hunter=0$",
        ),
        (randn(5), [-1, 1, -1, 0, 0], "forbid dog=1 and animal=0$"),
        (randn(5), [0, 0, 0, 0, 0.9], "is 0.9; it must be 0 or 1"),
        (randn(5), [0, 0, 0, 0, 2], "is 2; it must be 0 or 1"),
        (randn(2, 5), [0, 1], r"must be numbers in the shape \[2, 5\]"),
        (randn(2, 4), None, r"must have the shape \[..., 5\], not \[2, 4\]"),
        (randn(2, 5).numpy(), None, "must be a tensor of floats"),
        ({"cat": randn(5)}, None, "a dict with an entry for each of: attributes"),
        (randn(2, 5).sqrt(), None, "hold NaN"),
        (torch.tensor([math.inf, 0, 0, 0, -math.inf]), None, "none that infinite logits leave"),
    ],
)
def test_mistakes(layer, logits, labels, message):
    with pytest.raises(InputError, match=message):
        layer.loss(logits, labels) if labels else layer.decode(logits)
