"""NeurASP's programs, against stable models that plain clingo lists and plain Python weighs."""

import copy
import math
import random

import clingo
import pytest
import torch
from torch import nn

from abl_logic import BudgetError, InputError, KnowledgeError, Limits, load_program
from abl_logic.dialects import stable_models
from abl_logic.dialects.neurasp_service import NeurAspService
from abl_logic.dialects.neurasp_text import read_neurasp
from abl_logic.engines.diagram.diagram import FREE

DICE = """
die(left; right).
nn(face(1, D), [1, 2, 3]) :- die(D).  % nn(comment(1, x), [a, b]).
total(A + B) :- face(0, left, A), face(0, right, B).
"""
LAMPS = "nn(lamp(4, room), [on, off]).\n"
CHOICES = "nn(v(3, x), [0, 1, 2]).\n0.3 a; 0.7 b.\n"


def same(tensor):
    return tensor


@pytest.fixture
def load(tmp_path):
    def load(text, networks=None, **options):
        (path := tmp_path / "program.lp").write_text(text, encoding="utf-8")
        return load_program(path, networks or dict.fromkeys(["face", "lamp", "v"], same), **options)

    return load


def doubles(*numbers):
    return torch.tensor(numbers, dtype=torch.float64)


def counted_models(rules, choices):
    """Each with its weight. `choices` is a list of {atom: probability}."""
    control, found = clingo.Control(["0", "--opt-mode=enum", "--warn=none", "--eq=0"]), []
    control.add(rules + "".join(f"1 {{ {'; '.join(choice)} }} 1." for choice in choices))
    control.ground()
    control.solve(on_model=lambda model: found.append((model.cost, set(map(str, model.symbols(atoms=True))))))
    least = min((cost for cost, _ in found), default=[])
    weights = [pair for choice in choices for pair in choice.items()]
    return [
        (atoms, math.prod(weight for atom, weight in weights if atom in atoms))
        for cost, atoms in found
        if cost == least
    ]


def random_rules(chance, count):
    atoms = ["a", "b", "p", "q", "r", "-p", *(f"v({at},x,{value})" for at in range(3) for value in range(2))]

    def body():
        return ", ".join(
            chance.choice(["", "not "]) + chance.choice(atoms) for _ in range(chance.randint(1, 2))
        )

    def head():
        return chance.choice(atoms[1:7])

    forms = [
        lambda: f"{head()} :- {body()}.",
        lambda: f"{head()} :- {body()}.",
        lambda: f"{{ {head()}; {head()} }} :- {body()}.",
        lambda: f"{head()}; {head()} :- {body()}.",
        lambda: f"p :- not q, {body()}. q :- not p.",
        lambda: f"{{ r }} :- 2 <= #count {{ I : v(I,x,1); 9 : {head()} }}.",
        lambda: f":- {body()}.",
        lambda: f":- {body()}.",
        lambda: f":~ {body()}. [{chance.randint(-2, 2)}@{chance.randrange(2)}, {chance.randrange(9)}]",
    ]
    return "\n".join(chance.choice(forms)() for _ in range(count)) + "\n"


def random_case(seed):
    chance = random.Random(seed)
    rows = torch.rand(3, 3, generator=torch.manual_seed(seed), dtype=torch.float64).softmax(1)
    choices = [
        {f"v({at},x,{value})": p for value, p in enumerate(row)} for at, row in enumerate(rows.tolist())
    ]
    observations = [random_rules(chance, count) for count in (0, 1, 1, 2, 3)] + [":- not p. :- q."]
    return random_rules(chance, 5), observations, rows, [*choices, {"a": 0.3, "b": 0.7}]


@pytest.mark.parametrize("seed", range(12))
def test_random_programs_weigh_and_choose_as_the_oracle_does(load, seed):
    rules, observations, rows, choices = random_case(seed)
    program, inputs = load(CHOICES + rules), [{"x": rows}] * len(observations)
    answers = program.log_prob(observations, inputs).exp().tolist(), program.best_models(observations, inputs)
    for observation, probability, best in zip(observations, *answers, strict=True):
        models = counted_models(rules + observation, choices)
        assert probability == pytest.approx(sum(weight for _, weight in models))
        most = max((weight for _, weight in models), default=0)
        likeliest = [atoms for atoms, weight in models if weight > most * (1 - 1e-6)]
        assert set(best) in likeliest if models else best is None


@pytest.mark.parametrize("seed", range(12, 40))
def test_compiling_counts_each_stable_model_once(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(stable_models, "_EARLY_TURNS", ((1, 1 << 17),))
    rules, observations, _, choices = random_case(seed)
    (path := tmp_path / "program.lp").write_text(CHOICES + rules, encoding="utf-8")
    service = NeurAspService(read_neurasp(path)[0], Limits())
    for observation in observations:
        (diagram,) = service.diagrams([observation])
        paths = diagram.assignments(torch.full((len(diagram.order),), FREE).numpy(), len(diagram.order))
        assert paths == len(counted_models(rules + observation, choices))


def test_models_too_many_to_list_are_summed(load):
    program = load("nn(lamp(40, room), [on, off]).\n{ spare(1..20) }.\n:~ lamp(0, room, on). [1]\n")
    observation = ":- #count { I : lamp(I, room, on) } != 10."
    found = program.log_prob([observation], [{"room": torch.full((40,), 0.25, dtype=torch.float64)}])
    assert found.item() == pytest.approx(math.log(2**20 * math.comb(39, 10) * 0.25**10 * 0.75**30))


def test_weak_constraints_compare_models_across_labellings(load):
    program = load(LAMPS + "lit(I) :- lamp(I, room, on).\n:~ lit(I). [1, I]\n")
    inputs = [{"room": doubles(0.9, 0.8, 0.5, 0.5)}] * 2
    observations = ["", ":- not lit(0), not lit(1)."]
    assert program.log_prob(observations, inputs).exp().tolist() == pytest.approx([0.005, 0.065])
    assert [atom for atom in program.best_models(observations, inputs)[1] if "lit" in atom] == ["lit(0)"]


def test_gradients_are_true_and_finite_at_zero(load):
    program = load(DICE + "@0.2 fair; @0.2 bent; 0.5 lost.\n{ lucky } :- fair.\n")
    observations = [":- not total(4). :- lost.", "want(3). :- want(S), not total(S). :- not fair."]

    def log_prob(rows, logits):
        inputs = [{"left": left, "right": right} for left, right in rows]
        return torch.func.functional_call(program, {"rules.0.logits": logits}, (observations, inputs))

    rows = torch.rand(2, 2, 3, generator=torch.manual_seed(0), dtype=torch.float64) * 0.8 + 0.1
    assert torch.autograd.gradcheck(log_prob, (rows.requires_grad_(), doubles(0.1, -0.4).requires_grad_()))
    sure = doubles([[1, 0, 0], [0, 0, 1]], [[1, 0, 0], [1, 0, 0]]).requires_grad_()
    found = log_prob(sure, doubles(0, 0))
    found.sum().backward()
    assert found.exp().tolist() == pytest.approx([0.75, 0]) and sure.grad.isfinite().all()


def test_learnable_probabilities_share_what_the_fixed_ones_leave(load):
    program = load("@0.0 sun; @0.9 rain;\n  0.2 -calm.\n")
    optimiser = torch.optim.Adam(program.parameters(), 0.5)
    for _ in range(150):
        optimiser.zero_grad()
        (-program.log_prob([":- not sun."] * 3 + [":- not rain."]).sum()).backward()
        optimiser.step()
    found = copy.deepcopy(program).log_prob([":- not sun.", ":- not rain.", ":- not -calm."]).exp()
    assert found.tolist() == pytest.approx([0.6, 0.2, 0.2], abs=0.01)


def test_inputs_are_named_by_terms_and_outputs_are_normalised(load):
    program = load('#const k = 7.\nbox(k, b0).\nnn(v(1, I, B), ["a.b", "c", "d"]) :- box(I, B).\n')
    inputs = [{"k, b0": doubles(0.3, 0.1, 0)}, {"7,b0": (doubles(0, 0, 0), {"v": 1})}]
    found = program.log_prob([':- not v(0, k, b0, "a.b").'] * 2, inputs)
    assert found.exp().tolist() == pytest.approx([0.75, 1 / 3])


def test_a_program_needs_no_choices_and_keeps_its_cardinality_rules(load):
    program = load("1 { a; b; c } 1.\nn(1..2). #external e. [free]\n")
    assert program.log_prob(["", ":- a.", ":- not nothing."]).exp().tolist() == pytest.approx([6, 4, 0])


class Mixing(nn.Module):
    def forward(self, rows):
        return (rows - rows.mean(0)).softmax(-1)


@pytest.mark.parametrize("network", [nn.Softmax(1), Mixing()])
def test_batching_never_changes_what_a_network_gives(load, network):
    rows = torch.rand(4, 3, 3, generator=torch.manual_seed(0))
    program = load("nn(v(3, x), [0, 1, 2]).\n", {"v": network})
    found = program.log_prob([":- not v(1, x, 2)."] * 4, [{"x": each} for each in rows])
    assert torch.allclose(found.exp(), torch.stack([network(each)[1, 2] for each in rows]))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("nn(v(yolo, x), [a, b]).", "yolo is not supported"),
        ("nn(v(1, x), [a]).", ":1: .*at least two values"),
        ("nn(v(1, x), [0..9, 11]).", "one by one"),
        ("nn(v(1, x), [a, a, b]).", "twice"),
        ("nn(v(1, x), [a, b]). nn(v(2, x), [a, b]).", "declares v twice"),
        ("c.\n0.3 a.", ":2: a probabilistic rule"),
        ("0.3 a; 0.7 b :- c.", "no body"),
        ("0.3 a(1..2); 0.7 b.", "several atoms"),
        ("0.3 a(1/0); 0.7 b.", "undefined"),
        ("0.3 a(X); 0.7 b.", "unsafe"),
        ("0.8 a; 0.7 b; @0.1 c.", "leave none"),
        ("0.3 a;\n0.7 b.\nc :- d e.", ":3: syntax error"),
    ],
)
def test_what_is_not_supported_is_refused(load, text, message):
    with pytest.raises(KnowledgeError, match=message):
        load(text)


def test_bad_queries_and_networks_are_named(load):
    program, good = load(LAMPS), {"room": torch.full((4,), 0.5)}
    for observation, inputs, message in [
        (":- not lamp(0", good, "the observation ':- not lamp.0': syntax error"),
        ("0.5 a; 0.5 b.", good, "belong in the program"),
        ("", {"hall": good["room"]}, "needs an input for 'room'"),
        ("", {"room": torch.full((4, 2), 0.5)}, "must give 4 probabilities"),
        ("", {"room": torch.full((4,), -2.0)}, "must give probabilities"),
        ("", {"room": torch.full((4,), math.nan)}, "must give probabilities"),
    ]:
        with pytest.raises(InputError, match=message):
            program.log_prob([observation], [inputs])
    with pytest.raises(InputError, match=r"needs networks=.*lamp"):
        load(LAMPS, {"light": same})
    with pytest.raises(BudgetError, match=r"#edge.*over 3 stable models"):
        load(LAMPS + "#edge (1, 2).", limits=Limits(labellings=3)).log_prob([""], [good])
