"""DeepProbLog's example programs and queries, read from its checkout."""

import gc
import os
import random
from itertools import product

import torch

from abl_logic import load_program
from benchmarks.harness import Peer, Row, agree, comparison, fastest, once, sized

DEEPPROBLOG = Peer("DeepProbLog", "deepproblog==2.1.0 pysdd")
CHECKOUT = Peer("DeepProbLog's examples", checkout="ML-KULeuven/deepproblog")
BATCH = 32


def addition(length):
    def query(chance):
        first, second = (",".join(f"{side}{at}" for at in range(length)) for side in "ab")
        total = chance.randrange(10**length) + chance.randrange(10**length)
        return f"multi_addition([{first}],[{second}],{total})", f"{first},{second}".split(",")

    return query


def formula(length):
    def query(chance):
        text = "".join(chance.choice("+-*/" if at % 2 else "123456789") for at in range(length))
        names = [f"i{at}" for at in range(length)]
        return f"expression([{','.join(names)}],{float(eval(text))})", names

    return query


def coins(chance):
    return f"game(a,{chance.choice(['win', 'loss'])})", ["a"]


def poker(chance):
    return f"game([a,b,c,d],{chance.choice(['win', 'loss', 'draw'])})", "abcd"


def from_file(name):
    return lambda chance: (chance.choice((examples() / name).read_text().splitlines()).strip()[:-1], [])


def examples():
    return CHECKOUT.folder / "src" / "deepproblog" / "examples"


# The program, how many values each network has, and a query with the names of its images.
FORTH, PROBLEM = (
    {"neural1": 10, "neural2": 2},
    {"rnn": 0, "nn_permute": 6, "nn_op1": 4, "nn_swap": 2, "nn_op2": 4},
)
EXAMPLES = {
    **{
        f"addition of {n} digits": ("MNIST/models/addition.pl", {"mnist_net": 10}, addition(n))
        for n in (1, 2)
    },
    **{f"formula of {n}": ("HWF/model.pl", {"net1": 10, "net2": 4}, formula(n)) for n in (3, 5)},
    "coins": ("Coins/model.pl", {"net1": 2, "net2": 2}, coins),
    **{
        f"Forth addition of {n}": (
            "Forth/Add/choose.pl",
            FORTH,
            from_file(f"Forth/Add/data/train{n}_test8_train.txt"),
        )
        for n in (2, 8)
    },
    **{
        f"sorting of {n}": (
            "Forth/Sort/compare.pl",
            {"swap_net": 2},
            from_file(f"Forth/Sort/data/train{n}_test8_train.txt"),
        )
        for n in (3, 4, 5, 6)
    },
    "poker": ("Poker/model.pl", {"net1": 4}, poker),
    "word problems": ("Forth/WAP/wap.pl", PROBLEM, from_file("Forth/WAP/data/train.pl")),
}


def batch_of(name, size, shape=None):
    chance, (program, widths, query) = random.Random(0), EXAMPLES[name]
    torch.manual_seed(0)
    queries, names = zip(*(query(chance) for _ in range(size)), strict=True)
    inputs = [{each: torch.randn(shape or (10,)) for each in mine} for mine in names]
    return examples() / program, widths, queries, inputs


class Slight(torch.nn.Module):
    """Next to no network: a softmax of the input plus a bias, or for digits a row that is ready."""

    def __init__(self, width):
        super().__init__()
        self.width, self.bias = width, torch.nn.Parameter(torch.zeros(width or 10))
        self.table = {}

    def forward(self, first, *more):
        if isinstance(first, torch.Tensor):
            return (first[..., : self.width] + self.bias).softmax(-1)
        if not self.width:
            return self.bias.detach() + len(first.value) / 200 * torch.arange(10)
        return self.table[int(first), *map(int, more)]


def slight(widths):
    """The networks, and what has a gradient."""
    torch.manual_seed(0)
    networks = {name: Slight(width) for name, width in widths.items()}
    for name, sizes in {"neural1": (10, 10, 2), "neural2": (10, 10, 2), "swap_net": (10, 10)}.items():
        for key in product(*map(range, sizes)) if name in networks else ():
            networks[name].table[key] = torch.randn(widths[name]).softmax(0).requires_grad_()
    return networks, [leaf for each in networks.values() for leaf in each.table.values() or [each.bias]]


def stepping(log_prob, leaves):
    """A step, and a function from what it returns to its probabilities and gradients."""
    torch.set_num_threads(1)

    def step():
        (-(found := log_prob()).mean()).backward()
        return found

    def outcome(found):
        gradients = [torch.zeros_like(each) if each.grad is None else each.grad for each in leaves]
        for each in leaves:
            each.grad = None
        return found.exp().detach(), *gradients

    return step, outcome


def ours(path, widths, queries, inputs, ready=None):
    networks, leaves = ready or slight(widths)
    program = load_program(path, networks)
    program.log_prob(["true"])  # Its process has started.
    return stepping(lambda: program.log_prob(queries, inputs), leaves)


def theirs(path, widths, queries, inputs, ready=None):
    """With its exact engine and its cache of circuits, as in its own scripts."""
    from deepproblog.engines import ExactEngine
    from deepproblog.model import Model
    from deepproblog.network import Network
    from deepproblog.query import Query
    from problog.logic import Term
    from problog.program import PrologString

    networks, leaves = ready or slight(widths)
    model = Model(path, [Network(each, name, batching=any(inputs)) for name, each in networks.items()])
    model.set_engine(ExactEngine(model), cache=True)
    source, batch = {}, []
    model.add_tensor_source("given", source)
    for row, (query, given) in enumerate(zip(queries, inputs, strict=True)):
        source |= {(Term(f"{name}_{row}"),): tensor for name, tensor in given.items()}
        names = {Term(name): Term("tensor", Term("given", Term(f"{name}_{row}"))) for name in given}
        batch.append(Query(next(iter(PrologString(query + "."))), names))
    return stepping(
        lambda: torch.stack([sum(each.result.values()) for each in model.solve(batch)]).log(), leaves
    )


def same(one, other):
    agree(one[0], other[0], rtol=1e-5)
    agree(one[1:], other[1:], rtol=1e-5, atol=1e-5)


def own_networks(name):
    """Those of its scripts, from the checkout, and the shape of an image."""
    import deepproblog.examples

    deepproblog.examples.__path__ = [str(examples())]
    from deepproblog.examples.Forth import EncodeModule
    from deepproblog.examples.HWF.network import SymbolClassifier, SymbolEncoder
    from deepproblog.examples.MNIST.network import MNIST_Net
    from deepproblog.utils.standard_networks import SmallNet

    if name == "word problems":
        os.chdir(examples() / "Forth" / "WAP")
        from deepproblog.examples.Forth.WAP.wap_network import get_networks

        return {name: network for network, name, _ in get_networks(0.1, 0.5)}, None
    encoder = SymbolEncoder()
    return {
        "addition": ({"mnist_net": MNIST_Net()}, (1, 28, 28)),
        "formula": (
            {"net1": SymbolClassifier(encoder, 10), "net2": SymbolClassifier(encoder, 4)},
            (1, 45, 45),
        ),
        "coins": ({name: SmallNet(2, (64, 64)) for name in ("net1", "net2")}, (3, 64, 64)),
        "Forth": (
            {"neural1": EncodeModule(30, 50, 10, "tanh"), "neural2": EncodeModule(22, 10, 2, "tanh")},
            None,
        ),
        "sorting": ({"swap_net": EncodeModule(20, 20, 2)}, None),
    }[name.split()[0]]


def both_on_own_networks(name):
    torch.manual_seed(0)
    networks, shape = own_networks(name)
    leaves = [*torch.nn.ModuleDict(networks).eval().parameters()]
    batch = batch_of(name, 3, shape)
    same(
        *(outcome(step()) for step, outcome in (side(*batch, (networks, leaves)) for side in (ours, theirs)))
    )


def timed(side, *batch):
    step, outcome = side(*batch)
    gc.collect()  # The last program's garbage is not this one's cost.
    first = once(step)
    return first._replace(answer=outcome(first.answer)), fastest(step).seconds


@comparison
def agreement():
    """Probabilities and gradients, to 1e-5, on DeepProbLog's own networks."""
    names = [
        "addition of 1 digits",
        "formula of 3",
        "coins",
        "Forth addition of 8",
        "sorting of 4",
        "word problems",
    ]
    for name in names:
        DEEPPROBLOG.call(both_on_own_networks, name)
    yield Row("example programs that agree", f"of {len(names)}", len(names), "programs")


@comparison
def step():
    """The logic of a training step, for each query: the first time, and once it is compiled."""
    warm = batch_of("coins", 2)
    timed(ours, *warm), DEEPPROBLOG.call(timed, theirs, *warm)
    slow = {"addition of 2 digits": 4, "formula of 5": 2, "sorting of 5": 4, "sorting of 6": 2, "poker": 4}
    for name in [each for each in EXAMPLES if each not in sized(slow, ())]:
        batch = batch_of(name, size := slow.get(name, BATCH))
        (first, later), (their_first, their_later) = (
            timed(ours, *batch),
            DEEPPROBLOG.call(timed, theirs, *batch),
        )
        same(first.answer, their_first.answer)
        for what, mine, other in (
            ("first pass", first.seconds, their_first.seconds),
            ("later", later, their_later),
        ):
            yield Row(
                f"a step, {what}", f"{name}, batch {size}", mine / size, "s", DEEPPROBLOG.name, other / size
            )


@comparison
def long_sorting():
    """A step on lists of six, for each query. `step --full` has DeepProbLog beside it."""
    timed(ours, *batch_of("coins", 2))
    first, later = timed(ours, *batch_of("sorting of 6", BATCH))
    assert first.answer[0].all()
    for what, seconds in ("first pass", first.seconds), ("later", later):
        yield Row(f"a step, {what}", f"sorting of 6, batch {BATCH}", seconds / BATCH)
