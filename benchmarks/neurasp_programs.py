"""NeurASP's example programs, read from its checkout, with next to no network."""

import ast
import random
from itertools import product
from pathlib import Path

import torch

from abl_logic import load_program
from benchmarks.harness import Peer, Row, agree, comparison, empty_cache, fastest, once, race, sized

NEURASP = Peer("NeurASP", checkout="azreasoners/NeurASP")
SOLVED = [(3 * (row % 3) + row // 3 + column) % 9 + 1 for row, column in product(range(9), repeat=2)]
BOXES = "box(img,b0,0,0,90,200). box(img,b1,100,150,140,210). box(img,b2,200,0,400,180).\n"


def digits(chance, count):
    return [chance.randrange(10) for _ in range(count)]


def add2x2(chance):
    a, b, c, d = digits(chance, 4)
    return f":- not add2x2({a + b},{c + d},{a + c},{b + d})."


def apply2x2(chance):
    a, b, c = digits(chance, 3)
    signs = chance.choices([int.__add__, int.__sub__, int.__mul__], k=4)
    results = [signs[second](signs[first](a, b), c) for first, second in ((0, 1), (2, 3), (0, 2), (1, 3))]
    return f":- not apply2x2{(a, b, c, *results)}.\ndigits{a, b, c}."


def member(chance):
    return f":- not member({(digit := chance.randrange(10))},{chance.randrange(2)}).\ncheck({digit})."


def ends(name, chance):
    return "".join(f"{name}(external, {node}).\n" for node in chance.sample(range(16), 2))


def costs(atom, count, among, chance):
    return "".join(f":~ {atom.format(at)}. [{chance.choice(among)}, {at}]\n" for at in range(count))


def clues(chance, count):
    shown = chance.sample(range(81), count)
    return [value if at in shown else "empty" for at, value in enumerate(SOLVED)]


def seen(chance):
    return "".join(f":- not identify({at}, img, {value}).\n" for at, value in enumerate(clues(chance, 38)))


def given(chance):
    cells = enumerate(clues(chance, 38))
    return "".join(f":- not sol({at}, config, {value}).\n" for at, value in cells if value != "empty")


# The script, its variables that make the program, the network, its outputs, and an observation like its own.
BOARD = "identify", {"img": (81, 10)}, seen
EXAMPLES = {
    "mnistAdd": ("mnistAdd/mnistAdd.py", "dprogram", "digit", dict.fromkeys(["i1", "i2"], (1, 10)),
                 lambda chance: f":- not addition(i1, i2, {sum(digits(chance, 2))})."),
    "mnistAdd2": ("mnistAdd/mnistAdd2.py", "dprogram", "digit", {f"i{at}": (1, 10) for at in range(1, 5)},
                  lambda chance: f":- not addition({chance.randrange(100) + chance.randrange(100)})."),
    "add2x2": ("add2x2/train.py", "dprogram", "digit", {"i": (4, 10)}, add2x2),
    "apply2x2": ("apply2x2/train.py", "dprogram", "op", {"i": (4, 3)}, apply2x2),
    "member3": ("member3/train.py", "dprogram", "digit", {"i": (3, 10)}, member),
    "member5": ("member5/train.py", "dprogram", "digit", {"i": (5, 10)}, member),
    "top_k": ("top_k/train.py", "nnRule constraint", "in", {"k": (10,)},
              lambda chance: costs("in({}, k, true)", 10, range(-9, 0), chance)),
    "shortest_path": ("shortest_path/train.py", "nnRule aspRule p r o", "sp", {"g": (24,)},
                      lambda chance: ":- mistake.\n" + ends("sp", chance)),
    "most_reliable_path": ("most_reliable_path/train.py", "dprogram aspProgram", "mrp", {"g": (24,)},
                 lambda chance: ends("mrp", chance) + costs("mrp({}, g, true)", 24, [2, 6], chance)),
    "solvingSudoku": ("solvingSudoku_70k/train.py", "dprogram", "sol", {"config": (81, 9)}, given),
    "sudoku": ("sudoku/train.py", "dprogram", *BOARD),
    "anti-knight sudoku": ("sudoku/infer.py", "dprogram normal anti-knight", *BOARD),
    "offset_sudoku": ("offset_sudoku/infer.py", "dprogram aspProgram", *BOARD),
    "toycar": ("toycar/infer.py", "dprogram aspProgram", "label", {f"img,b{at}": (1, 5) for at in range(3)},
               lambda chance: f":- not toy(img, b{chance.choice([0, 1])})."),
}  # fmt: skip


def program_of(name):
    """The strings that the script assigns, without running it."""
    script, variables = EXAMPLES[name][:2]
    strings = {}
    for node in ast.parse((NEURASP.folder / "examples" / script).read_text()).body:
        if isinstance(node, ast.Assign):
            key = ast.unparse(getattr(node.targets[0], "slice", node.targets[0])).strip("'")
            strings.setdefault(key, getattr(getattr(node.value, "right", node.value), "value", None))
    return "".join(map(strings.get, variables.split())) + BOXES * (name == "toycar")


class Biased(torch.nn.Module):
    """Next to no network. Its input is logits: a row for each event, or one number for a Boolean one."""

    def __init__(self, shape):
        super().__init__()
        self.bias, self.is_boolean = torch.nn.Parameter(torch.zeros(shape)), len(shape) == 1

    def forward(self, logits):
        return (logits + self.bias).sigmoid() if self.is_boolean else (logits + self.bias).softmax(-1)


def batch_of(name, size):
    chance, (network, shapes, observe) = random.Random(0), EXAMPLES[name][2:]
    torch.manual_seed(0)
    inputs = [{term: torch.randn(shape) for term, shape in shapes.items()} for _ in range(size)]
    networks = {network: Biased(next(iter(shapes.values())))}
    return program_of(name), networks, [observe(chance) for _ in inputs], inputs


def loaded(text, networks):
    empty_cache()
    Path("program.lp").write_text(text)
    return load_program("program.lp", networks)


def ours(text, networks, observations, inputs):
    torch.set_num_threads(1)
    program, (network,) = loaded(text, networks), networks.values()
    return lambda: torch.autograd.grad(-program.log_prob(observations, inputs).sum(), network.bias)[0]


def theirs(text, networks, observations, inputs, stored=False):
    from neurasp import NeurASP

    torch.set_num_threads(1)
    program, (network,) = NeurASP(text, networks, {}), networks.values()
    options = {"opt": ":~" in text + observations[0], "storeSM": stored}

    def step():
        network.zero_grad()
        program.learn(inputs, observations, 1, batchSize=len(inputs), **options)
        # Through a softmax, the rule that NeurASP learns by gives twice the gradient.
        return network.bias.grad / (1 if network.is_boolean else 2)

    return step


def theirs_stored(*batch):
    return theirs(*batch, stored=True)


def their_log_probs(text, networks, observations, inputs):
    from mvpp import MVPP
    from neurasp import NeurASP

    program, found = NeurASP(text, networks, {}), []
    exact = MVPP(program.mvpp["program"])
    for observation, data in zip(observations, inputs, strict=True):
        program.learn([dict(data)], [observation], 1, alpha=1)  # This only runs the network.
        rows = (
            [program.nnOutputs[m][t][i * program.n[m] + j] for m, i, t, j in rule]
            for rule in program.mvpp["nnProb"]
        )
        exact.parameters = [row if len(row) > 1 else [row[0], 1 - row[0]] for row in rows]
        if ":~" in text + observation:
            found.append(
                sum(map(exact.prob_of_interpretation, exact.find_all_opt_SM_under_obs_WC(observation)))
            )
        else:
            found.append(exact.inference_obs_exact(observation))
    return torch.tensor(found, dtype=torch.float64).log()


def their_best(text, networks, data):
    from neurasp import NeurASP

    program = NeurASP(text, networks, {})
    return program.infer(data, mvpp=program.mvpp["program_asp"])[0]


@comparison
def agreement():
    """The 14 programs: probabilities against NeurASP's exact inference, and best models against `infer`."""
    for name in EXAMPLES:
        text, networks, observations, inputs = batch = batch_of(name, 1 if name == "member5" else 3)
        program = loaded(text, networks)
        found = program.log_prob(observations, inputs)
        assert found.isfinite().all()
        agree(found, NEURASP.call(their_log_probs, *batch), rtol=1e-6, atol=1e-5)
        if name == "toycar" or "img" in inputs[0]:  # NeurASP uses these for inference.
            data, (network,) = inputs[0], networks
            for at, value in enumerate(clues(random.Random(0), 38) if "img" in data else ()):
                data["img"][at, 0 if value == "empty" else value] += 4
            models = program.best_models([""], [data])[0], NEURASP.call(their_best, text, networks, data)
            mine, other = ({atom for atom in model if atom.startswith(network)} for model in models)
            assert mine == other, mine ^ other
    yield Row("example programs that agree", f"of {len(EXAMPLES)}", len(EXAMPLES), "programs")


@comparison
def step():
    """The logic of a training step, for each example. NeurASP solves anew unless it is told to storeSM."""
    race("", "", ours, {NEURASP: theirs}, *batch_of("mnistAdd", 2), timer=once, check=False)  # Both load.
    for name in sized(["mnistAdd", "add2x2", "member3", "shortest_path"], list(EXAMPLES)[:10]):
        size = 2 if name == "member5" else 32
        batch, what = batch_of(name, size), f"{name}, batch {size}"
        options = {"per": size, "atol": 1e-3}
        yield from race("a step, first pass", what, ours, {NEURASP: theirs}, *batch, timer=once, **options)
        peers = {NEURASP: theirs, Peer("NeurASP, storeSM", checkout=NEURASP.checkout): theirs_stored}
        yield from race("a step, later", what, ours, peers, *batch, timer=fastest, **options)
