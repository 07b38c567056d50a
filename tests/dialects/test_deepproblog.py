"""DeepProbLog's programs, against sums over all worlds in plain Python."""

import copy
import math
from itertools import product

import pytest
import torch
from torch import nn

from abl_logic import InputError, KnowledgeError, load_program

DICE = """
nn(eye, [Image], Face, [1, 2, 3]) :: face(Image, Face).
total([], 0).
total([Die|Dice], Sum) :- face(Die, Face), total(Dice, Rest), Sum is Face + Rest.
some(Dice, Face) :- member(Die, Dice), face(Die, Face).
none(Dice, Face) :- \\+ some(Dice, Face).
"""
WALK = """
nn(move, [State, Sign], Next, [0, 1, 2]) :: step(State, Sign, Next).
walk(State, [], State).
walk(State, [Sign|Signs], End) :- step(State, Sign, Next), walk(Next, Signs, End).
"""
HOLDS = {
    "total([a, b], 4)": lambda a, b: a and b and a + b == 4,
    "total([b, b], 4).": lambda a, b: b == 2,
    "some([a, b], 3)": lambda a, b: 3 in (a, b),
    "none([b, a], 1)": lambda a, b: 1 not in (a, b),
    "total([a], 9)": lambda a, b: False,
    "total([], 0)": lambda a, b: True,
}


def same(tensor):
    return tensor


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    def load(text, **networks):
        (path := tmp_path_factory.mktemp("program") / "model.pl").write_text(text, encoding="utf-8")
        return load_program(path, networks)

    return load


@pytest.fixture(scope="module")
def dice(load):
    return load(DICE, eye=same)


def random(*shape):
    return torch.rand(*shape, generator=torch.manual_seed(0), dtype=torch.float64)


def by_worlds(holds, *rows):
    """The value 0 is none of the faces."""
    weights = [[1 - row.sum(), *row] for row in rows]
    worlds = (world for world in product(range(4), repeat=len(rows)) if holds(*world))
    return sum(
        (math.prod(each[at] for each, at in zip(weights, world, strict=True)) for world in worlds),
        0 * rows[0][0],
    )


@pytest.mark.parametrize("mass", [1, 0.8])
def test_probabilities_and_gradients_are_those_of_all_worlds(dice, mass):
    rows = (mass * random(len(HOLDS), 2, 3).softmax(2)).requires_grad_()
    found = dice.log_prob([*HOLDS], [{"a": a, "b": b} for a, b in rows]).exp()
    wanted = torch.stack([by_worlds(holds, *pair) for holds, pair in zip(HOLDS.values(), rows, strict=True)])
    assert torch.allclose(found, wanted) and found[4] == 0
    assert torch.allclose(*(torch.autograd.grad(each @ random(6), rows)[0] for each in (found, wanted)))


def test_gradients_pass_gradcheck_and_are_finite_at_zero(dice):
    def log_prob(rows):
        return dice.log_prob([*HOLDS][:4], [{"a": a, "b": b} for a, b in rows])

    assert torch.autograd.gradcheck(log_prob, random(4, 2, 3).softmax(2).requires_grad_())
    sure = torch.tensor([1.0, 0, 0]).repeat(4, 2, 1).requires_grad_()
    (found := log_prob(sure)).sum().backward()
    assert found.tolist() == [-math.inf] * 4 and sure.grad.isfinite().all()


def test_rounding_leaves_nothing_for_none_of_the_values(dice):
    rows = torch.tensor([[30.0, 0, 0], [0.3, 0.1, 0.7]]).softmax(1)
    found = dice.log_prob(["none([a], 1)", "\\+ face(a, _)"], [{"a": row} for row in rows])
    assert found.tolist() == pytest.approx([math.log(2) - 30, -math.inf]) and found.dtype == torch.float32


class Moves(nn.Module):
    def __init__(self):
        super().__init__()
        self.logits, self.calls = nn.Parameter(4 * random(3, 2, 3)), []

    def forward(self, state, sign):
        self.calls.append((state.value, str(sign)))
        return self.logits[int(state), ["up", "down"].index(sign)].softmax(0)


def test_a_symbolic_call_is_one_choice_and_is_made_once(load):
    program = load(WALK, move=(moves := Moves()))
    found = program.log_prob(["walk(0, [up, down, up, up], 2)", "walk(1, [down, up], 2)"]).exp()
    assert len(moves.calls) == len(set(moves.calls)) == 6
    table, wanted = moves.logits.softmax(2), torch.zeros(2, dtype=torch.float64)
    for world in product(range(3), repeat=6):
        up, down = world[:3], world[3:]
        weight = table[range(3), 0, up].prod() * table[range(3), 1, down].prod()
        wanted = wanted + weight * torch.tensor([up[up[down[up[0]]]] == 2, up[down[1]] == 2])
    assert torch.allclose(found, wanted)
    assert torch.allclose(*(torch.autograd.grad(each.sum(), moves.logits)[0] for each in (found, wanted)))


def test_answers_are_the_likeliest_instances(dice):
    rows = random(2, 3).softmax(1)
    inputs = [{"left": rows[0], "img(2)": rows[1]}]
    sums = {
        total: by_worlds(lambda a, b, s=total: a and b and a + b == s, *rows).item() for total in range(2, 7)
    }
    wanted = [(f"total([left, img(2)],{total})", sums[total]) for total in sorted(sums, key=sums.get)[::-1]]
    for k in 1, 3, None:
        (found,) = dice.answers(["total([left, img(2)], Sum)"], inputs, k)
        assert found == pytest.approx(dict(wanted[:k])) and [*found] == [*dict(wanted[:k])]
    assert dice.answers(["total([left], S), S > 3"], inputs) == [{}]


def test_answers_may_keep_only_the_likeliest_values(load):
    program = load(WALK, move=(moves := Moves()))
    signs, table = ["up", "down", "down"] * 20, moves.logits.softmax(2)
    found = program.answers([f"walk({start}, [{', '.join(signs)}], End)" for start in range(3)], values=1)
    assert len(moves.calls) == len(set(moves.calls))
    for state, ((text, probability),) in enumerate(map(dict.items, found)):
        used = {}
        for sign in signs:
            used[state, sign], state = (
                (row := table[state, int(sign == "down")]).max().item(),
                int(row.argmax()),
            )
        assert text.endswith(f",{state})") and probability == pytest.approx(math.prod(used.values()))
    query = ["walk(0, [up, down], End)"]
    assert program.answers(query, k=None, values=3)[0] == pytest.approx(program.answers(query, k=None)[0])
    assert sum(program.answers(query, k=None, values=2)[0].values()) < 1
    assert program.log_prob(["walk(0, [up, down], _)"]).item() == pytest.approx(0, abs=1e-9)


def test_embeddings_facts_and_parameters_work_together(load):
    program = load(
        """
        nn(encode, [Text, Scale], Vector) :: encoded(Text, Scale, Vector).
        nn(mood, [Vector], Mood, [glad, sad]) :: mood(Vector, Mood).
        nn(loud, [Vector]) :: loud(Vector).
        t(0.25) :: lying.
        cheers(Text) :- encoded(Text, 0.5, V), mood(V, glad), \\+ loud(V), \\+ lying.
        """,
        encode=lambda text, scale: texts.append(text.value) or weights * scale * len(text.value.strip('"')),
        mood=nn.Softmax(-1),
        loud=lambda vector: vector[..., :1].sigmoid(),
    )
    texts, weights = [], random(2).requires_grad_()
    found = program.log_prob(['cheers("Oh, A")', 'cheers("no")', 'cheers("no")'])
    vectors = weights * torch.tensor([[2.5], [1], [1]])
    wanted = (vectors.softmax(1)[:, 0] * (1 - vectors[:, 0].sigmoid()) * 0.75).log()
    assert torch.allclose(found, wanted) and texts == ['"Oh, A"', '"no"']
    (logits,) = program.parameters()
    gradients = torch.autograd.grad(found.sum(), [weights, logits])
    assert torch.allclose(gradients[0], torch.autograd.grad(wanted.sum(), weights)[0])
    assert gradients[1].tolist() == pytest.approx([-0.75, 0.75])


@pytest.mark.parametrize(
    ("network", "calls"),
    [
        (lambda x: x.softmax(-1), [[8, 3]]),
        (lambda x: x.softmax(1), [[8, 3]]),  # for batches only
        (lambda x: x.softmax(0), [[3]] * 8),  # for one input only, though it takes a batch without complaint
        (lambda x: x.view(3).softmax(0), [[3]] * 8),
    ],
)
def test_calls_are_batched_where_that_changes_nothing(load, network, calls):
    shapes, images = [], [*random(8, 3)]
    program = load(DICE, eye=lambda x: shapes.append([*x.shape]) or network(x))
    inputs = [{"a": a, "b": b} for a, b in zip(images, images[1:] + images[:1], strict=True)]
    for batch in inputs[:1], inputs, inputs:
        shapes.clear()
        found = program.log_prob(["total([a, b], 2)"] * len(batch), batch)
        assert torch.allclose(
            found, torch.stack([sum(x.log_softmax(0)[0] for x in each.values()) for each in batch])
        )
    assert shapes == calls
    assert program.log_prob(["face(a, 1)"], inputs[:1]).item() == pytest.approx(
        images[0].log_softmax(0)[0].item()
    )


def test_a_network_may_ask_for_lists_and_keeps_its_modes(load):
    def pick(rows, places):
        return torch.stack([row.roll(-place) for row, place in zip(rows, places, strict=True)])

    pick.batching = True
    eye = nn.Sequential(nn.BatchNorm1d(3), nn.Dropout().eval(), nn.Softmax(1))
    program = load(DICE + "nn(pick, [X, At], Y, [u, v, w]) :: picked(X, At, Y).", eye=eye, pick=pick)
    rows = random(2, 3).softmax(1).float()
    found = program.log_prob(["picked(a, 1, u)", "total([a, b], 3)"], [{"a": rows[0], "b": rows[1]}] * 2)
    assert found[0].exp().item() == pytest.approx(rows[0, 1].item())
    assert [each.training for each in eye] == [True, False, True] and eye[0].num_batches_tracked == 1


def test_names_of_the_program_and_tensor_terms_can_be_inputs(load):
    program = copy.deepcopy(load(DICE + "mine(F) :- face(own, F).\nsame(X) :- X = own.", eye=same))
    row = random(3).softmax(0)
    found = program.log_prob(
        ["mine(2), same(own)", "face(tensor(train(7)), 2)"], [{"own": row}, {"tensor(train(7))": row}]
    )
    assert found.exp().tolist() == pytest.approx([row[1].item()] * 2)


def test_inputs_keep_their_names_where_the_program_can_tell(load):
    rules = "least(Dice, Die) :- sort(Dice, [Die|_]).\nfirst(Dice, F) :- least(Dice, Die), face(Die, F)."
    program, (a, b) = load(DICE + rules, eye=same), random(2, 3).softmax(1)
    queries = ["first([b, a], 1)", "first([a, b], 1)", "face(img(2), 1), img(2) = img(_)"]
    found = program.log_prob(queries, [{"a": a, "b": b, "img(2)": a}] * 3)
    assert found.exp().tolist() == pytest.approx([a[0].item()] * 3)


def test_examples_that_differ_in_names_alone_are_compiled_once(load, monkeypatch):
    program, row = load(DICE, eye=same), random(3).softmax(0)
    program.log_prob(["total([a, b], 3)"], [{"a": row, "b": row}])
    monkeypatch.setattr(program._model, "_worker", None)
    found = program.log_prob(["total([img(7), a], 3)"], [{"a": row, "img(7)": row}])
    assert found.exp().item() == pytest.approx(2 * (row[0] * row[1]).item())


REFUSED = {
    "nn(eye, [X], Y, [a, b], c) :: p(X, Y).": ":1: nn/5 is not supported",
    "nn(eye, [X]) :: p(X); 0.5 :: q.": "nn in a disjunction",
    "nn(eye, [X], Y, Values) :: p(X, Y, Values).": "must be written as a list",
    "nn(eye, [X], a, [a, b]) :: p(X, a).": "must be a variable",
    "nn(Net, [X]) :: p(Net, X).": "a network's name",
    "nn(eye, X) :: p(X).": "must be a list, not a",
    "nn(eye, [X]) :: q(X).\np(X) :- one_hot(1, 3, T), q(T).": ":2: .*builtin one_hot/3",
    "nn(eye, [X], Y) :: q(X, Y).\np(X) :- q(X, [_, _]).": ":2: .*output of nn/3 apart",
    "nn(eye, [X], Y) :: q(X, Y).\np(X) :- q(X, L), member(_, L).": ":2: .*output of nn/3 apart",
    "nn(eye, [X], Y) :: q(X, Y).\nr(X, Y) :- q(X, Y).\np(X) :- r(X, L), L = [_|_].": ":3: .*nn/3 apart",
    "nn(eye, [X], Y) :: q(X, Y).\nw([_|_]).\nv(L) :- w(L).\np(X) :- q(X, L), v(L).": ":4: .*nn/3 apart",
    "nn(eye, [X], Y) :: q(X, Y).\nP :: r(P).\np(X) :- q(X, P), r(P).": ":2: a tensor as a number",
    "nn(eye, [X], Y, [a, b]) :: q(X, Y).\np(_) :- q(_, a).": ":1: .*not ground",
}


@pytest.mark.parametrize(("text", "message"), REFUSED.items())
def test_what_is_not_supported_is_refused(load, text, message):
    with pytest.raises(KnowledgeError, match=message):
        load(text, eye=same).log_prob(["p(a)"])


def test_bad_inputs_and_networks_are_named(load, dice):
    for query, inputs, message in [
        ("face(a, 1)", {"a": torch.ones(4) / 4}, "must give 3 probabilities"),
        ("face(a, 1)", {"a": torch.ones(3)}, "add up to 3"),
        ("face(a, 1)", {"a": -torch.ones(3)}, "must give probabilities"),
        ("face(a, 1)", {"A": torch.ones(3)}, "lower case"),
        ("face(tensor(test(1)), 1)", {}, "needs an input for 'tensor"),
    ]:
        with pytest.raises(InputError, match=message):
            dice.log_prob([query], [inputs])
    with pytest.raises(InputError, match="names such as b, for which inputs has no tensor"):
        load(DICE, eye=nn.Linear(3, 3)).log_prob(["face(b, 1)"], [{"a": torch.ones(3)}])
    with pytest.raises(InputError, match=r"needs networks=.*eye"):
        load(DICE, ear=same)
    with pytest.raises(InputError, match="k must be"):
        dice.answers(["face(a, F)"], k=0)
