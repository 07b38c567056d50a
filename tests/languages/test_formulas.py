import itertools
import math
import random
import re

import pytest
import sympy
import torch

from abl_logic import KnowledgeError, SemanticLoss, load_kb

SCDB = """shape [8]

Equivalent(X0, And(X3, X4))
Equivalent(X1, And(X5, X4))
Equivalent(X2, And(X6, X5, X7))
"""
ASSIGNMENTS = torch.tensor(list(itertools.product([False, True], repeat=8)))
SCDB_MODELS = torch.stack(
    [x for x in ASSIGNMENTS if x[0] == x[3] & x[4] and x[1] == x[5] & x[4] and x[2] == x[6] & x[5] & x[7]]
)


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    def load(text, **options):
        path = tmp_path_factory.mktemp("formulas") / "rules.sympy"
        path.write_bytes(text.encode())
        return load_kb(path, **options)

    return load


@pytest.fixture(scope="module")
def scdb(load):
    return load(SCDB)


def assert_same_loss(kb, probs, expected):
    """`expected` gives each example's probability of meeting the constraints, as its logarithm."""
    ours, theirs = SemanticLoss(kb)(probs.requires_grad_()), -expected(probs).mean()
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(*(torch.autograd.grad(loss, probs)[0] for loss in (ours, theirs)))


def uniform(*shape):
    return torch.rand(shape, dtype=torch.float64, generator=torch.Generator().manual_seed(0))


def brute_force(models):
    def log_prob(probs):
        probs = probs.flatten(1)[:, None]
        return torch.where(models, probs, 1 - probs).prod(2).sum(1).log()

    return log_prob


@pytest.mark.parametrize("batch", [1, 2, 3, 7, 8, 9, 64, 257])
def test_the_scdb_loss_and_gradient_match_brute_force(scdb, batch):
    assert scdb.count(None) == len(SCDB_MODELS) == 32
    assert SemanticLoss(scdb)(torch.full((batch, 8), 0.5)).item() == pytest.approx(math.log(8))
    assert_same_loss(scdb, uniform(batch, 8), brute_force(SCDB_MODELS))


def test_the_lp_file_gives_the_same_loss():
    assert_same_loss(load_kb("scdb"), uniform(5, 1, 8), brute_force(SCDB_MODELS))


def test_a_thousand_variables_match_a_closed_form(load):
    """The probability is near 1e-220 or less, which single precision cannot hold."""
    lines = [f"Equivalent(X{at}, X{at + 1} & X{at + 2} & X{at + 3})" for at in range(0, 1000, 4)]
    kb = load("\n".join(["shape [1000]", *lines]))

    def closed_form(probs):
        whole, parts = probs[:, ::4], probs.view(-1, 250, 4)[..., 1:].prod(2)
        return (whole * parts + (1 - whole) * (1 - parts)).log().sum(1)

    for batch in (1, 3, 64):
        probs = uniform(batch, 1000)
        probs[:, ::4] = 1 - probs[:, ::4] / 100
        assert_same_loss(kb, probs, closed_form)


def test_a_chain_of_a_thousand_operators(load):
    kb = load("shape [1000]\n" + " | ".join(f"X{at}" for at in range(1000)))
    assert_same_loss(kb, uniform(2, 1000) / 1000, lambda probs: (1 - (1 - probs).prod(1)).log())


def random_formula(choose, depth):
    if not depth:
        return f"X{choose.randrange(2)}.{choose.randrange(3)}"
    a, b, c = (random_formula(choose, choose.randrange(depth)) for _ in range(3))
    calls = [f"{name}({a}, {b}, {c})" for name in ("And", "Or", "Xor", "Nand", "Nor", "ITE", "Equivalent")]
    operators = [f"({a} {x} {b} {y} ~{c})" for x, y in [choose.choices(["&", "|", "^", ">>", "<<"], k=2)] * 5]
    return choose.choice([*calls, *operators, f"Not({a})", f"Implies({a}, {b})", f"Or({a}, false, ~true)"])


@pytest.mark.parametrize("seed", range(12))
def test_random_formulas_mean_what_they_do_in_sympy(load, seed):
    formula = random_formula(random.Random(seed), 3)
    names = sympy.symbols("X0_0 X0_1 X0_2 X1_0 X1_1 X1_2")
    expression = sympy.parse_expr(formula.replace(".", "_"))
    rows = list(itertools.product([False, True], repeat=6))
    models = [row for row in rows if expression.xreplace(dict(zip(names, map(sympy.S, row), strict=True)))]
    kb, probs = load(f"shape [2,3]\n{formula}"), uniform(2, 2, 3)
    torch.testing.assert_close(kb.log_prob(probs), brute_force(torch.tensor(models).view(-1, 6))(probs))
    assert kb.marginals(probs).shape == probs.shape


def test_the_original_spelling(load):
    assert load("shape [3,]\nX.0 & X1 & ~X.2").consistent([[1, 1, 0]])
    kb = load("shape [ 2, 2 , ]\nX0.0 >> X.1.1\nXnor(X.0.0, X0.1, X.1.0)")
    for a, b, c, d in itertools.product([0, 1], repeat=4):
        assert kb.consistent([[a, b, c, d]]) == (a <= d and (a + b + c) % 2 == 0)
    assert load("shape [3]\nExclusive(X0, X1, X2)").count(None) == 4


def test_a_file_as_windows_saves_it_loads_the_same(load):
    text = "\ufeff# règles\n  shape [ 8 ]  # outputs\n" + SCDB.removeprefix("shape [8]").replace("Eq", "\tEq")
    assert load(text.replace("\n", "\r\n")).count(None) == 32


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", ":1: the file has no line such as"),
        ("X0 | X1", ":1: expected a line such as `shape [8]`"),
        ("shape [0]", ":1: `shape [0]` has 0 variables"),
        ("shape [9999,9999]", "the range is 1 to"),
        ("shape [2]\n\nX2", ":3: X2 is outside the shape [2]"),
        ("shape [2,2]\nX1", ":2: X1 is outside the shape [2, 2]"),
        ("shape [2]\nAnd(X0, X1", ":2: cannot read"),
        ("shape [2]\nX0 and X1", ":2: `X0 and X1` is not a formula"),
        ("shape [2]\nX0 | 1", ":2: `1` is not a formula"),
        ("shape [2]\nImplies(X0)", ":2: Implies takes 2, not 1"),
        ("shape [2]\n" + "~" * 5000 + "X0", ":2: the formula is nested too deeply"),
    ],
    ids=lambda value: value[:30],
)
def test_mistakes_name_their_line(load, text, message):
    with pytest.raises(KnowledgeError, match=re.escape(message)):
        load(text)


def test_nothing_is_evaluated(load, tmp_path):
    with pytest.raises(KnowledgeError, match="is not a formula"):
        load(f"shape [1]\nAnd(X0, open({str(tmp_path / 'made')!r}, 'w'))")
    assert not list(tmp_path.iterdir())
